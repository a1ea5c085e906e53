//! The options and commands for attachments. The comments of the options are their help.

use std::{env, io::Write};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use stowline_server::{AttachmentCopySummary, AttachmentLocation, AttachmentSettings, Receiver, S3Location};
use url::Url;

#[derive(Args)]
pub(crate) struct QuotaArgs {
    /// Refuse new attachments once all of them would exceed this size [default: no limit]
    #[arg(long, value_name = "MIB")]
    attachment_quota_mib: Option<u32>,
    /// The same limit for each terminal's attachments [default: no limit]
    #[arg(long, value_name = "MIB")]
    terminal_attachment_quota_mib: Option<u32>,
}

impl QuotaArgs {
    pub(crate) fn apply_to(&self, settings: AttachmentSettings) -> AttachmentSettings {
        let to_bytes = |mib| u64::from(mib) << 20;
        AttachmentSettings {
            quota_bytes: self.attachment_quota_mib.map(to_bytes),
            terminal_quota_bytes: self.terminal_attachment_quota_mib.map(to_bytes),
            ..settings
        }
    }
}

/// Parses a directory's path, or `s3://BUCKET/PREFIX?endpoint=URL&region=REGION&style=path|virtual-host`.
pub(crate) fn parse_location(text: &str) -> Result<AttachmentLocation> {
    ensure!(!text.is_empty(), "the location is empty");
    if !text.contains("://") {
        return Ok(AttachmentLocation::Directory(text.into()));
    }
    let url = Url::parse(text).ok().filter(|url| url.scheme() == "s3").context("not a directory or an s3:// URL")?;
    let (mut endpoint, mut region, mut is_virtual_hosted) = (None, "us-east-1".to_owned(), false);
    for (name, value) in url.query_pairs() {
        match (&*name, &*value) {
            ("endpoint", _) => endpoint = Url::parse(&value).ok(),
            ("region", _) => region = value.into_owned(),
            ("style", "path" | "virtual-host") => is_virtual_hosted = value == "virtual-host",
            _ => bail!("{name}={value} is not endpoint=URL, region=REGION, style=path or style=virtual-host"),
        }
    }
    // A key is literal text, which `url.path()` would percent-encode.
    let prefix = text.split('?').next().and_then(|location| location.splitn(4, '/').nth(3)).unwrap_or_default();
    let read_variable = |name| env::var(name).with_context(|| format!("the environment variable {name} is not set"));
    Ok(AttachmentLocation::S3(Box::new(S3Location {
        endpoint: endpoint.context("the URL needs the service's address, as in ?endpoint=https://HOST")?,
        region,
        bucket: url.host_str().context("the URL names no bucket")?.to_owned(),
        is_virtual_hosted,
        prefix: prefix.to_owned(),
        access_key_id: read_variable("AWS_ACCESS_KEY_ID")?,
        secret_access_key: read_variable("AWS_SECRET_ACCESS_KEY")?,
    })))
}

pub(crate) async fn copy_attachments(
    receiver: &Receiver,
    destination: &AttachmentLocation,
    out: &mut impl Write,
) -> Result<()> {
    let AttachmentCopySummary { copied_count, existing_count, unreadable_count, .. } =
        receiver.copy_attachments(destination).await?;
    writeln!(out, "copied {copied_count}, already present {existing_count}")?;
    ensure!(unreadable_count == 0, "missing or damaged attachments were not copied: {unreadable_count}");
    Ok(())
}
