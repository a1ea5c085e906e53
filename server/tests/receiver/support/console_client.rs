//! A console user's cookie and forms, without a browser.

use axum::{body::Body, http::Request};
use stowline_server::Role;
use url::{Position, Url};

use super::{Reply, Site};

pub(crate) struct ConsoleClient<'a> {
    site: &'a Site,
    pub(crate) cookie: String,
    /// From the latest page that had a form.
    pub(crate) csrf: String,
    /// The path and query of the latest page.
    pub(crate) page: String,
}

impl Site {
    /// Someone who has opened the sign-in page.
    pub(crate) async fn open_console(&self) -> ConsoleClient<'_> {
        let mut client = ConsoleClient { site: self, cookie: String::new(), csrf: String::new(), page: String::new() };
        client.get("/console/sign-in").await;
        client
    }

    /// A signed-in user, named after the role.
    pub(crate) async fn sign_in_as(&self, role: Role) -> ConsoleClient<'_> {
        let password = self.receiver.set_user(role.as_str(), role).await.unwrap();
        let mut client = self.open_console().await;
        assert_eq!(client.sign_in(role.as_str(), &password).await.status, 303);
        client.get("/console/account").await;
        client
    }
}

impl ConsoleClient<'_> {
    pub(crate) async fn sign_in(&mut self, name: &str, password: &str) -> Reply {
        self.post("/console/sign-in", &[("name", name), ("password", password)]).await
    }

    pub(crate) async fn is_signed_in(&mut self) -> bool {
        self.get("/console/account").await.status == 200
    }

    pub(crate) async fn get(&mut self, path: &str) -> Reply {
        path.clone_into(&mut self.page);
        self.call(Request::get(path).body(Body::empty()).unwrap()).await
    }

    /// Like `get`, and follows redirects.
    pub(crate) async fn open(&mut self, path: &str) -> Reply {
        let reply = self.get(path).await;
        self.follow_redirects(reply).await
    }

    /// Sends a new rendering of a form on the latest page.
    pub(crate) async fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let body = self.encode_form(fields);
        self.call(Request::post(path).body(body.into()).unwrap()).await
    }

    /// Like `post`, and returns the page that shows the result.
    pub(crate) async fn submit(&mut self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let reply = self.post(path, fields).await;
        assert_eq!(reply.status, 303, "{}", reply.text());
        self.follow_redirects(reply).await
    }

    pub(crate) fn encode_form(&self, fields: &[(&str, &str)]) -> String {
        let form_id = uuid::Uuid::new_v4().to_string();
        let reserved = [("csrf", self.csrf.as_str()), ("formId", &form_id), ("page", &self.page)];
        serde_urlencoded::to_string([&reserved, fields].concat()).unwrap()
    }

    /// Returns the preview.
    pub(crate) async fn upload(&mut self, table: &str, file: &[u8]) -> Reply {
        self.upload_to("/console/data", &[("table", table)], file).await
    }

    /// Like `upload`, for the form on the page `path`.
    pub(crate) async fn upload_to(&mut self, path: &str, fields: &[(&str, &str)], file: &[u8]) -> Reply {
        let part = |name, value| format!("--b\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n");
        let fields = [&[("csrf", &*self.csrf), ("page", path), ("encoding", "UTF-8")], fields].concat();
        let head = String::from_iter(fields.into_iter().map(|(name, value)| part(name, value)))
            + "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"upload.csv\"\r\n\r\n";
        let request = Request::post(path).header("content-type", "multipart/form-data; boundary=b");
        let reply = self.call(request.body([head.as_bytes(), file, b"\r\n--b--"].concat().into()).unwrap()).await;
        self.follow_redirects(reply).await
    }

    pub(crate) async fn follow_redirects(&mut self, mut reply: Reply) -> Reply {
        while let Some(location) = reply.headers.get("location") {
            reply = self.get(location.to_str().unwrap()).await;
        }
        reply
    }

    pub(crate) async fn call(&mut self, mut request: Request<Body>) -> Reply {
        request.headers_mut().insert("cookie", self.cookie.parse().unwrap());
        request.headers_mut().insert("accept-language", "en-GB".parse().unwrap());
        let request_url = Url::parse("http://receiver").unwrap().join(&request.uri().to_string()).unwrap();
        let mut reply = self.site.call(request).await;
        // Resolves a redirect as a browser does.
        if let Some(location) = reply.headers.get_mut("location") {
            *location = request_url.join(location.to_str().unwrap()).unwrap()[Position::BeforePath..].parse().unwrap();
        }
        if let Some(cookie) = reply.headers.get("set-cookie") {
            self.cookie = cookie.to_str().unwrap().split(';').next().unwrap().to_owned();
        }
        if let Some(csrf) = find_between(reply.text(), r#"name="csrf" value=""#, "\"") {
            self.csrf = csrf.to_owned();
        }
        reply
    }
}

pub(crate) fn find_between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

impl Reply {
    /// Asserts that the page reports a form's success.
    #[track_caller]
    pub(crate) fn assert_done(&self, containing: &str) {
        self.assert_result("notice good", containing);
    }

    #[track_caller]
    pub(crate) fn assert_not_done(&self, containing: &str) {
        self.assert_result("notice bad", containing);
    }

    #[track_caller]
    fn assert_result(&self, class: &str, containing: &str) {
        let notice = find_between(self.text(), &format!("<div class=\"{class}\" id=\"result\""), "</div>");
        assert!(
            notice.is_some_and(|notice| notice.contains(containing)),
            "no {class} has {containing:?}: {}",
            self.text()
        );
    }

    /// The value of the first field with this name.
    pub(crate) fn get_field(&self, name: &str) -> &str {
        find_between(self.text(), &format!("name=\"{name}\" value=\""), "\"")
            .unwrap_or_else(|| panic!("no {name}: {}", self.text()))
    }

    /// The table row that has `code` in a `code` element, from there on.
    pub(crate) fn find_row(&self, code: &str) -> &str {
        find_between(self.text(), &format!("<code>{code}</code>"), "</tr>")
            .unwrap_or_else(|| panic!("no {code}: {}", self.text()))
    }

    /// The text of each cell under `heading`.
    pub(crate) fn list_column(&self, heading: &str) -> Vec<String> {
        let cells =
            self.text().split(&format!("<td data-label=\"{heading}\">")).skip(1).map(str::to_owned).collect::<Vec<_>>();
        let strip_tags = |html: &str| {
            String::from_iter(html.split('<').map(|part| part.split_once('>').map_or(part, |(_, text)| text)))
        };
        cells.iter().map(|rest| strip_tags(rest.split("</td>").next().unwrap()).trim().to_owned()).collect()
    }
}
