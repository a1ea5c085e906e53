//! Credentials from an external program, for rotating tokens and signed requests.

use std::{path::PathBuf, process::Stdio};

use stowline::{Credentials, CredentialsRequest, HeadersFuture};
use tokio::{io::AsyncWriteExt, process::Command};

use crate::encryption::KEY_VARIABLE;

pub(crate) struct CredentialsProgram(pub PathBuf);

impl Credentials for CredentialsProgram {
    fn headers(&self, request: CredentialsRequest) -> HeadersFuture {
        let mut command = Command::new(&self.0);
        command
            .env("STOWLINE_OPERATOR", request.operator.unwrap_or_default())
            .env("STOWLINE_METHOD", request.method)
            .env("STOWLINE_URL", request.url)
            .env("STOWLINE_REFUSED", if request.refused { "1" } else { "0" })
            .env_remove(KEY_VARIABLE)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        Box::pin(async move {
            let mut child =
                command.spawn().inspect_err(|error| tracing::error!("cannot run the credentials program: {error}"))?;
            let mut stdin = child.stdin.take().ok_or("no standard input")?;
            // A program that does not sign need not read the body.
            let write_body = async move { _ = stdin.write_all(&request.body).await };
            let output = tokio::join!(child.wait_with_output(), write_body).0?;
            if !output.status.success() {
                return Err(output.status.to_string().into());
            }
            let parse_header = |line: &str| {
                let (name, value) = line.split_once(':').ok_or("expected `Name: value`")?;
                Ok((name.trim().to_owned(), value.trim().to_owned()))
            };
            str::from_utf8(&output.stdout)?.lines().filter(|line| !line.trim().is_empty()).map(parse_header).collect()
        })
    }
}
