//! Signing out, and changing one's password.

use std::sync::Arc;

use axum::{
    Extension, Router,
    routing::{get, post},
};
use maud::html;
use serde::Deserialize;

use super::sign_in;
use crate::{
    Message,
    domain::user::MIN_PASSWORD_CHARS,
    http::{
        console::{
            error::PageResult,
            form::{Completion, PostedForm},
            layout::ACCOUNT,
            session::{ConsoleUser, SIGN_IN},
        },
        rate_limit::RateLimiter,
    },
    service::{Context, accounts, sessions},
};

pub(in crate::http::console) const SIGN_OUT: &str = "/console/sign-out";

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new()
        .route(SIGN_OUT, post(handle_sign_out))
        .route(ACCOUNT.path, get(show_page).post(handle_password_change))
        .route_layer(sign_in::create_attempt_limiter())
}

async fn handle_sign_out(user: ConsoleUser) -> PageResult<Completion> {
    sessions::end_session(&user.context, &user.actor, &user.browser.0).await?;
    Ok(Completion::new(SIGN_IN, "已退出登录。", "You have signed out."))
}

async fn show_page(user: ConsoleUser) -> PageResult {
    let content = html! {
        p { strong { (user.actor.name) } " · " (user.translate(user.actor.role)) }
        h2 { (user.t("修改密码", "Change password")) }
        section.card {
            (user.create_form(ACCOUNT.path).render(html! {
                label {
                    (user.t("当前密码", "Current password"))
                    input name="current" type="password" autocomplete="current-password" required;
                }
                label {
                    (user.t(format!("新密码（至少 {MIN_PASSWORD_CHARS} 位）"), format!("New password (at least {MIN_PASSWORD_CHARS} characters)")))
                    input name="new" type="password" autocomplete="new-password" minlength=(MIN_PASSWORD_CHARS) required;
                }
                button.primary { (user.t("修改并重新登录", "Change, and sign in again")) }
            }))
        }
    };
    user.render_page(&ACCOUNT, content).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Passwords {
    current: String,
    new: String,
}

async fn handle_password_change(
    Extension(attempts): Extension<Arc<RateLimiter>>,
    PostedForm { user, input, .. }: PostedForm<Passwords>,
) -> PageResult<Completion> {
    let verified_user = sign_in::check_password(&user.context, &attempts, &user.actor.name, &input.current).await?;
    let verified_user = verified_user.ok_or_else(|| Message::new("当前密码不对", "The current password is wrong"))?;
    accounts::change_password(&user.context, &verified_user, &input.new).await?;
    Ok(Completion::new(SIGN_IN, "密码已修改，请用新密码登录。", "Your password is changed. Sign in with the new one."))
}
