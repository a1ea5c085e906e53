//! Alerts to mocks of DingTalk, WeCom and Feishu, which check a request as each service documents it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{Json, Router, extract::Query, routing::post};
use chrono::TimeDelta;
use serde_json::{Value, json};
use stowline_server::Settings;
use tokio::net::TcpListener;

use crate::support::*;

const SECRET: &str = "SECret";

/// The signatures for `SECRET` at `START`, computed independently with Python's `hmac`.
const DINGTALK_SIGNATURE: &str = "xntbpejiMFJOawruDUsZBBQpOvIjyVBAZpoZGI245A0=";
const FEISHU_SIGNATURE: &str = "6ZLabiRGLzp2IotdyIDFRPzB/cgKqWpBvj7UcG1SnqI=";

const EXPECTED_TEXT: &str = "[Stowline] 终端 WH0001 积压 500 单 / Terminal WH0001 has a backlog of 500";

type Parameters = HashMap<String, String>;

/// Returns the text that the chat shows, or the error response.
type CheckRequest = fn(&Parameters, &Value) -> Result<Value, Value>;

fn check_dingtalk_request(query: &Parameters, body: &Value) -> Result<Value, Value> {
    let parameter = |name: &str| query.get(name).map(String::as_str);
    if parameter("access_token") != Some("token") {
        Err(json!({ "errcode": 300001, "errmsg": "token is not exist" }))
    } else if (parameter("timestamp"), parameter("sign")) != (Some(&START.to_string()), Some(DINGTALK_SIGNATURE)) {
        Err(json!({ "errcode": 310000, "errmsg": "sign not match" }))
    } else if body["msgtype"] != "text" {
        Err(json!({ "errcode": 40035, "errmsg": "missing parameter msgtype" }))
    } else {
        Ok(body["text"]["content"].clone())
    }
}

fn check_wecom_request(query: &Parameters, body: &Value) -> Result<Value, Value> {
    if query.get("key").is_none_or(|key| key != "token") {
        Err(json!({ "errcode": 93000, "errmsg": "invalid webhook url" }))
    } else if body["msgtype"] != "text" {
        Err(json!({ "errcode": 40008, "errmsg": "invalid message type" }))
    } else {
        Ok(body["text"]["content"].clone())
    }
}

fn check_feishu_request(_: &Parameters, body: &Value) -> Result<Value, Value> {
    if body["timestamp"] != json!((START / 1000).to_string()) || body["sign"] != FEISHU_SIGNATURE {
        Err(json!({ "code": 19021, "msg": "sign match fail or timestamp is not within one hour from current time" }))
    } else if body["msg_type"] != "text" {
        Err(json!({ "code": 9499, "msg": "Bad Request" }))
    } else {
        Ok(body["content"]["text"].clone())
    }
}

/// Raises one alert, runs the jobs now and after the retry delay, and returns the outcome of each request.
async fn post_alert(path: &str, secret: &str, check: CheckRequest, success: Value) -> Vec<Result<Value, Value>> {
    let outcomes = Arc::new(Mutex::new(Vec::new()));
    let recorded_outcomes = outcomes.clone();
    let handler = async move |Query(query): Query<Parameters>, Json(body): Json<Value>| {
        let outcome = check(&query, &body);
        recorded_outcomes.lock().unwrap().push(outcome.clone());
        Json(outcome.err().unwrap_or(success))
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let webhook = format!("http://{}{path}", listener.local_addr().unwrap()).parse().ok();
    tokio::spawn(axum::serve(listener, Router::new().fallback(post(handler))).into_future());
    let settings = Settings { webhook, webhook_secret: Some(secret.into()), ..Settings::default() };
    let site = Site::open_with(TestDatabase::sqlite(), settings).await;
    let mut terminal = site.enroll_terminal("WH0001").await;
    terminal.report_backlog(500, START);
    terminal.send_hello(&site, &[], &[]).await;

    for _ in 0..2 {
        site.receiver.run_due_work().await.unwrap();
        site.advance(TimeDelta::minutes(1));
    }
    outcomes.lock().unwrap().clone()
}

#[tokio::test]
async fn each_service_gets_its_format_and_its_error_is_retried() {
    let errcode_ok = json!({ "errcode": 0, "errmsg": "ok" });
    let services: [(&str, CheckRequest, Value); 3] = [
        ("/robot/send?access_token=token", check_dingtalk_request, errcode_ok.clone()),
        ("/cgi-bin/webhook/send?key=token", check_wecom_request, errcode_ok),
        ("/open-apis/bot/v2/hook/token", check_feishu_request, json!({ "code": 0, "data": {}, "msg": "success" })),
    ];
    for (path, check, success) in services {
        assert_eq!(post_alert(path, SECRET, check, success.clone()).await, [Ok(json!(EXPECTED_TEXT))], "{path}");

        let refused = post_alert(&path.replace("key=token", "key=wrong"), "wrong", check, success).await;
        assert!(matches!(refused[..], [Err(_), Err(_)]), "{path}: {refused:?}");

        assert_eq!(post_alert(path, SECRET, check, json!("a captive portal")).await.len(), 2, "{path}");
    }
}

#[tokio::test]
async fn debug_output_of_receiver_has_no_webhook_credential() {
    let webhook = format!("http://127.0.0.1/robot/send?access_token={SECRET}").parse().ok();
    let settings = Settings { webhook, webhook_secret: Some(SECRET.into()), ..Settings::default() };

    let output = format!("{:?}", Site::open_with(TestDatabase::sqlite(), settings).await.receiver);

    assert!(output.contains("utc_offset") && !output.contains(SECRET), "{output}");
}
