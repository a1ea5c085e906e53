//! Adding and removing console users, and changing their roles and passwords.

use axum::{
    Router,
    response::Response,
    routing::{get, post},
};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    Role,
    domain::user::{MAX_NAME_CHARS, normalize_name},
    http::console::{
        error::PageResult,
        form::{Completion, PostedForm},
        labels::Labeled,
        layout::USERS,
        list::{ACTION, Cell, Filter, List, list_cells},
        session::ConsoleUser,
        widgets::Label,
    },
    service::{Context, accounts},
};

const CHANGE_ROLE: &str = "/console/users/role";
const RESET_PASSWORD: &str = "/console/users/password";
const REMOVE: &str = "/console/users/remove";

const NAME: Label = ("用户名", "Name");
const ROLE: Label = ("角色", "Role");

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new()
        .route(USERS.path, get(show_page).post(handle_add))
        .route(CHANGE_ROLE, post(handle_role_change))
        .route(RESET_PASSWORD, post(handle_password_reset))
        .route(REMOVE, post(handle_remove))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RoleInput {
    name: String,
    role: Role,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NameInput {
    name: String,
}

async fn show_page(user: ConsoleUser) -> PageResult<Response> {
    let list = List::new(&user, "users", NAME, vec![Filter::Choice("role", ROLE, Role::list_choices())])?;
    let mut users = accounts::list_users(&user.context, &user.actor).await?;
    users.retain(|(name, role)| list.query.matches_search([name]) && list.query.matches_filter("role", role.as_str()));
    let page = list.query.select_page(users).map(|(name, role)| {
        list_cells![&name, user.translate(role), Cell::new("", render_actions(&user, &name, role))]
    });
    let form = user.create_form(USERS.path);
    let add_form = form.render(html! {
        (form.render_text_input(("新用户名（文字、数字或 . _ - @）", "New user's name (letters, digits or . _ - @)"), "name", MAX_NAME_CHARS))
        (form.render_select(ROLE, "role", &Role::list_choices(), Role::Viewer.as_str()))
        button.primary { (user.t("添加用户", "Add the user")) }
    });
    let roles = user.t(
        "查看者只能查看；组长还可处理单据、审批和对账；主管还可处理已转主管的单据、导入导出和查看操作记录；管理员还可管理终端和用户。",
        "A viewer only reads. A team lead also decides, approves and reconciles. A supervisor also decides escalated \
         documents, imports, exports and reads the audit log. An administrator also manages terminals and users.",
    );
    let wrap = |list| html! { section.card { (add_form) } p.hint { (roles) } (list) };
    list.respond((&USERS, None), &[NAME, ROLE, ACTION], page, wrap).await
}

fn render_actions(user: &ConsoleUser, name: &str, role: Role) -> Markup {
    let [role_form, reset_form, remove_form] =
        [CHANGE_ROLE, RESET_PASSWORD, REMOVE].map(|action| user.create_form(action).with_id("name", name));
    html! {
        @if name != user.actor.name {
            div.actions {
                (role_form.render_collapsed(("修改角色", "Change role"), role_form.render_select(ROLE, "role", &Role::list_choices(), role.as_str())))
                (reset_form.render_collapsed(("重置密码", "Reset password"), Markup::default()))
                (remove_form.render_collapsed(("删除", "Remove"), Markup::default()))
            }
        }
    }
}

async fn handle_add(PostedForm { user, input, .. }: PostedForm<RoleInput>) -> PageResult<Completion> {
    let password = accounts::add_user(&user.context, &user.actor, &input.name, input.role).await?;
    let (name, (zh, en)) = (normalize_name(&input.name)?, input.role.get_label());
    let (zh, en) = (format!("已添加 {name}（{zh}），密码是："), format!("Added {name} ({en}). The password is:"));
    Ok(Completion::new(USERS.path, zh, en).with_secret(password))
}

async fn handle_role_change(PostedForm { user, input, .. }: PostedForm<RoleInput>) -> PageResult<Completion> {
    accounts::change_role(&user.context, &user.actor, &input.name, input.role).await?;
    let (name, (zh, en)) = (input.name, input.role.get_label());
    Ok(Completion::new(
        USERS.path,
        format!("{name} 的角色已改为{zh}，密码不变。"),
        format!("{name} now has the role {en}, and the same password."),
    ))
}

async fn handle_password_reset(
    PostedForm { user, input: NameInput { name }, .. }: PostedForm<NameInput>,
) -> PageResult<Completion> {
    let password = accounts::reset_password(&user.context, &user.actor, &name).await?;
    let (zh, en) = (format!("{name} 的角色不变，新密码是："), format!("{name} keeps their role. The new password is:"));
    Ok(Completion::new(USERS.path, zh, en).with_secret(password))
}

async fn handle_remove(
    PostedForm { user, input: NameInput { name }, .. }: PostedForm<NameInput>,
) -> PageResult<Completion> {
    accounts::remove_user(&user.context, &user.actor, &name).await?;
    Ok(Completion::new(USERS.path, format!("已删除用户 {name}。"), format!("Removed the user {name}.")))
}
