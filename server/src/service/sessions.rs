//! Console sessions.

use chrono::TimeDelta;

use super::{Context, accounts::VerifiedUser};
use crate::{
    Result,
    domain::{
        audit::{AuditAction, AuditEntry},
        secret,
        user::Actor,
    },
    repository::{Lock, audit, sessions},
};

/// A shift, with overtime.
const SESSION_LIFETIME: TimeDelta = TimeDelta::hours(12);

/// Returns the secret of the new session.
pub(crate) async fn start_session(context: &Context, user: &VerifiedUser) -> Result<String> {
    let (name, session_secret, now) = (&user.name, secret::generate()?, context.now_ms());
    let expires_at = now + SESSION_LIFETIME.num_milliseconds();
    let mut tx = context.database.begin(Lock::Administration).await?;
    user.check_password_is_current(&mut tx).await?;
    sessions::delete_expired_sessions(&mut tx, now).await?;
    sessions::insert_session(&mut tx, &secret::compute_digest(&session_secret), name, expires_at).await?;
    let entry = AuditEntry { actor: name, action: AuditAction::SignIn, subject: name, detail: "" };
    audit::insert_entry(&mut tx, entry, now).await?;
    tx.commit().await?;
    Ok(session_secret)
}

pub(crate) async fn end_session(context: &Context, actor: &Actor, session_secret: &str) -> Result<()> {
    let mut tx = context.database.begin(Lock::Administration).await?;
    sessions::delete_session(&mut tx, &secret::compute_digest(session_secret)).await?;
    let entry = AuditEntry { actor: &actor.name, action: AuditAction::SignOut, subject: &actor.name, detail: "" };
    audit::insert_entry(&mut tx, entry, context.now_ms()).await?;
    tx.commit().await
}

pub(crate) async fn find_user(context: &Context, session_secret: &str) -> Result<Option<Actor>> {
    let digest = secret::compute_digest(session_secret);
    sessions::find_user(&mut *context.database.read().await?, &digest, context.now_ms()).await
}
