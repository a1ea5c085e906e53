//! Console users. There are none until one is added, and there is no default password.

use super::{
    Context,
    password::{hash_password, verify_password},
};
use crate::{
    Error, Result, Role,
    domain::{
        audit::{AuditAction, AuditChanges, AuditEntry, ValueChange},
        secret,
        user::{Actor, MIN_PASSWORD_CHARS, normalize_name},
    },
    repository::{Lock, Transaction, audit, sessions, users},
};

/// 64 bits in hex, which can still be typed on a phone.
const GENERATED_PASSWORD_CHARS: usize = 16;

/// Adds a user, or sets the role of an existing one. Returns their new random password.
pub(crate) async fn set_user(context: &Context, actor: &Actor, name: &str, role: Role) -> Result<String> {
    issue_password(context, actor, name, AuditAction::SetUser, |_, _| Ok(role)).await
}

/// Refuses a name that exists. Returns the user's random password.
pub(crate) async fn add_user(context: &Context, actor: &Actor, name: &str, role: Role) -> Result<String> {
    let select_role = |name: &str, old_role: Option<Role>| {
        let (zh, en) = (format!("用户 {name} 已存在"), format!("The user {name} already exists"));
        old_role.map_or(Ok(role), |_| Err(Error::refused(zh, en)))
    };
    issue_password(context, actor, name, AuditAction::AddUser, select_role).await
}

/// Keeps the user's role, and returns their new random password.
pub(crate) async fn reset_password(context: &Context, actor: &Actor, name: &str) -> Result<String> {
    issue_password(context, actor, name, AuditAction::ResetPassword, require_user).await
}

/// `select_role` takes the normalized name and its current role, if the user exists.
async fn issue_password(
    context: &Context,
    actor: &Actor,
    name: &str,
    action: AuditAction,
    select_role: impl FnOnce(&str, Option<Role>) -> Result<Role>,
) -> Result<String> {
    let name = authorize_user_change(actor, name)?;
    let mut password = secret::generate()?;
    password.truncate(GENERATED_PASSWORD_CHARS);
    let password_hash = hash_password(&password).await?;

    let mut tx = context.database.begin(Lock::Administration).await?;
    let old_role = users::find_role(tx.connection(), &name).await?;
    let role = select_role(&name, old_role)?;
    users::upsert_user(&mut tx, &name, role, &password_hash).await?;
    let entry = AuditEntry { actor: &actor.name, action, subject: &name, detail: "" };
    commit_user_change(context, tx, entry, [old_role, Some(role)]).await?;
    Ok(password)
}

pub(crate) async fn change_role(context: &Context, actor: &Actor, name: &str, role: Role) -> Result<()> {
    let name = authorize_user_change(actor, name)?;
    let mut tx = context.database.begin(Lock::Administration).await?;
    let old_role = require_user(&name, users::find_role(tx.connection(), &name).await?)?;
    if old_role == role {
        return Err(Error::refused(format!("{name} 已是这个角色"), format!("{name} already has this role")));
    }
    users::set_role(&mut tx, &name, role).await?;
    let entry = AuditEntry { actor: &actor.name, action: AuditAction::ChangeRole, subject: &name, detail: "" };
    commit_user_change(context, tx, entry, [Some(old_role), Some(role)]).await
}

pub(crate) async fn remove_user(context: &Context, actor: &Actor, name: &str) -> Result<()> {
    let name = authorize_user_change(actor, name)?;
    let mut tx = context.database.begin(Lock::Administration).await?;
    let old_role = require_user(&name, users::find_role(tx.connection(), &name).await?)?;
    users::delete_user(&mut tx, &name).await?;
    let entry = AuditEntry { actor: &actor.name, action: AuditAction::RemoveUser, subject: &name, detail: "" };
    commit_user_change(context, tx, entry, [Some(old_role), None]).await
}

fn require_user(name: &str, role: Option<Role>) -> Result<Role> {
    role.ok_or_else(|| Error::refused(format!("没有用户 {name}"), format!("There is no user {name}")))
}

/// Changes the password of the user who has just given their current one.
pub(crate) async fn change_password(context: &Context, user: &VerifiedUser, password: &str) -> Result<()> {
    if password.chars().count() < MIN_PASSWORD_CHARS {
        return Err(Error::refused(
            format!("密码至少 {MIN_PASSWORD_CHARS} 位"),
            format!("A password needs at least {MIN_PASSWORD_CHARS} characters"),
        ));
    }
    let (name, password_hash) = (&user.name, hash_password(password).await?);
    let mut tx = context.database.begin(Lock::Administration).await?;
    user.check_password_is_current(&mut tx).await?;
    users::set_password_hash(&mut tx, name, &password_hash).await?;
    let entry = AuditEntry { actor: name, action: AuditAction::ChangePassword, subject: name, detail: "" };
    commit_user_change(context, tx, entry, [None; 2]).await
}

/// A user who has given the correct password.
pub(crate) struct VerifiedUser {
    pub(super) name: String,
    password_hash: String,
}

impl VerifiedUser {
    /// Verification is slow and holds no lock, so an administrator may have reset the password meanwhile.
    pub(super) async fn check_password_is_current(&self, tx: &mut Transaction) -> Result<()> {
        let stored_hash = users::find_password_hash(tx.connection(), &self.name).await?;
        (stored_hash.as_ref() == Some(&self.password_hash))
            .ok_or_else(|| Error::refused("密码已被修改，请重新登录", "The password has been changed: sign in again"))
    }
}

/// `None` if `name` or `password` is wrong.
pub(crate) async fn verify_credentials(context: &Context, name: &str, password: &str) -> Result<Option<VerifiedUser>> {
    let stored_hash = users::find_password_hash(&mut *context.database.read().await?, name).await?;
    let Some(password_hash) = stored_hash else {
        // Takes as long as a wrong password, so that timing does not reveal which names exist.
        return hash_password(password).await.map(|_| None);
    };
    let is_correct = verify_password(password, &password_hash).await?;
    Ok(is_correct.then(|| VerifiedUser { name: name.to_owned(), password_hash }))
}

pub(crate) async fn list_users(context: &Context, actor: &Actor) -> Result<Vec<(String, Role)>> {
    actor.require_role(Role::Admin)?;
    users::list_users(&mut *context.database.read().await?).await
}

/// Returns the normalized `name`. Administrators change only other users, so the last one cannot lock everyone out.
fn authorize_user_change(actor: &Actor, name: &str) -> Result<String> {
    actor.require_role(Role::Admin)?;
    let name = normalize_name(name)?;
    if name == actor.name {
        return Err(Error::refused(
            "不能添加、修改或删除自己的账号",
            "You cannot add, change or remove your own account",
        ));
    }
    Ok(name)
}

/// Any change to a user ends their sessions. `roles` are the old and the new one.
async fn commit_user_change(
    context: &Context,
    mut tx: Transaction,
    entry: AuditEntry<'_>,
    roles: [Option<Role>; 2],
) -> Result<()> {
    sessions::delete_user_sessions(&mut tx, entry.subject).await?;
    let [old, new] = roles.map(|role| role.map_or("", Role::as_str));
    let changes = AuditChanges::from_iter([ValueChange::new("", "role", old, new)]);
    audit::insert_entry_with_changes(&mut tx, entry, &changes, context.now_ms()).await?;
    tx.commit().await
}
