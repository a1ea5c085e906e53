//! Signing in, and returning to the page and the input that needed it.

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use chrono::TimeDelta;
use maud::{Markup, html};

use crate::{
    Message,
    domain::user::normalize_name,
    http::{
        console::{
            HOME,
            error::{PageError, PageResult},
            form::{Draft, Fields, FormOutcome, RESULT_PARAMETER},
            language::Language,
            layout,
            page_url::PageUrl,
            session::{BrowserSecret, ConsoleUser, SIGN_IN},
            widgets::render_error_notice,
        },
        rate_limit::RateLimiter,
    },
    service::{
        Context,
        accounts::{self, VerifiedUser},
        sessions,
    },
};

/// Passwords that may be tried for one name in a minute.
const MAX_ATTEMPTS_PER_MINUTE: u32 = 10;

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new().route(SIGN_IN, get(show_page).post(handle_sign_in)).route_layer(create_attempt_limiter())
}

pub(super) fn create_attempt_limiter() -> Extension<Arc<RateLimiter>> {
    Extension(Arc::new(RateLimiter::new(MAX_ATTEMPTS_PER_MINUTE, TimeDelta::minutes(1))))
}

/// The sign-in page, which then continues to `page` with `draft` in its form.
pub(in crate::http::console) fn format_link(page: &str, draft: Option<&Draft>) -> String {
    let url = PageUrl::new(SIGN_IN).with_parameter("next", if page == HOME { "" } else { page });
    url.with_parameter("draft", &draft.filter(|draft| draft.has_input()).map(Draft::encode).unwrap_or_default())
        .to_string()
}

pub(super) async fn check_password(
    context: &Context,
    attempts: &RateLimiter,
    name: &str,
    password: &str,
) -> PageResult<Option<VerifiedUser>> {
    if !attempts.try_acquire(name, context.now_ms()) {
        let (zh, en) = ("尝试次数过多，请一分钟后再试", "Too many attempts: wait a minute");
        return Err(PageError::new(StatusCode::TOO_MANY_REQUESTS, zh, en));
    }
    Ok(accounts::verify_credentials(context, name, password).await?)
}

async fn show_page(State(context): State<Context>, headers: HeaderMap, uri: Uri) -> PageResult<Response> {
    let (url, language) = (PageUrl::from_uri(&uri), Language::from_headers(&headers));
    let browser = BrowserSecret::from_headers(&headers).map_or_else(BrowserSecret::new, Ok)?;
    let outcome = FormOutcome::find_recent(&context, &browser, url.get_parameter(RESULT_PARAMETER)).await?;
    let notice = html! {
        @if let Some(outcome) = outcome { (outcome.render_notice(language)) }
        @if !url.get_parameter("draft").is_empty() {
            p.notice.warn role="status" {
                (language.t("登录已过期。重新登录后会回到你填写的内容。", "Your session has expired. Sign in to return to your input."))
            }
        }
    };
    Ok(render_page(&headers, &browser, |name| url.get_parameter(name), notice))
}

async fn handle_sign_in(
    State(context): State<Context>,
    Extension(attempts): Extension<Arc<RateLimiter>>,
    request: Request,
) -> PageResult<Response> {
    let (parts, body) = request.into_parts();
    let (fields, headers) = (Fields::read(&parts, body, false).await?, &parts.headers);
    let next = PageUrl::parse_return_url(fields.get_value("next"));
    // Another site's request has no cookie, and a new one would replace the user's session.
    let Some(browser) = BrowserSecret::from_headers(headers) else {
        return Ok(Redirect::to(&format_link(&next.to_string(), None)).into_response());
    };
    let name = normalize_name(fields.get_value("name")).unwrap_or_default();
    let verification = if browser.is_valid_csrf_token(fields.get_value("csrf")) {
        check_password(&context, &attempts, &name, fields.get_value("password")).await
    } else if parts.extensions.get::<ConsoleUser>().is_some_and(|user| user.actor.name == name) {
        // The form was submitted twice, and the first response has replaced the cookie.
        return Ok(Redirect::to(&next.to_string()).into_response());
    } else {
        Err(PageError::new(StatusCode::FORBIDDEN, "页面已过期，请重试", "The page had expired: try again"))
    };
    let (status, message) = match verification {
        Ok(Some(user)) => {
            let browser = BrowserSecret(sessions::start_session(&context, &user).await?);
            let redirect = match Draft::decode(fields.get_value("draft")) {
                Some(draft) => {
                    FormOutcome::from_expired_form(&next, Some(draft)).save_as_new(&context, &browser).await?
                }
                None => Redirect::to(&next.to_string()).into_response(),
            };
            return Ok((browser.to_cookie_header(headers), redirect).into_response());
        }
        Ok(None) => (StatusCode::FORBIDDEN, Message::new("用户名或密码不对", "The name or password is wrong")),
        Err(error) => error.into_parts(),
    };
    let notice = render_error_notice(Language::from_headers(headers), &message);
    Ok((status, render_page(headers, &browser, |name| fields.get_value(name), notice)).into_response())
}

/// `get_value` gives the fields `name`, `next` and `draft`.
fn render_page<'a>(
    headers: &HeaderMap,
    browser: &BrowserSecret,
    get_value: impl Fn(&str) -> &'a str,
    notice: Markup,
) -> Response {
    let language = Language::from_headers(headers);
    let title = language.t("登录", "Sign in");
    let body = html! {
        main.narrow {
            form.card.stacked method="post" action=(SIGN_IN) {
                h1 { "Stowline" }
                (notice)
                (browser.render_csrf_field())
                @for name in ["next", "draft"] { input type="hidden" name=(name) value=(get_value(name)); }
                label {
                    (language.t("用户名", "Name"))
                    input name="name" value=(get_value("name")) autocomplete="username" autocapitalize="none" required autofocus;
                }
                label {
                    (language.t("密码", "Password"))
                    input name="password" type="password" autocomplete="current-password" required;
                }
                button.primary { (title) }
                p.hint { (language.t("没有账号或忘记密码？请找管理员。", "No account, or forgot your password? Ask an administrator.")) }
                (layout::render_language_link(language))
            }
        }
    };
    (browser.to_cookie_header(headers), layout::render_document(language, title, &body)).into_response()
}
