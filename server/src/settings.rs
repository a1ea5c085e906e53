//! The configuration of a receiver.

use std::{fmt, num::NonZeroU32, time::Duration};

use chrono::{DateTime, FixedOffset, Local};
use url::Url;

use crate::{AttachmentSettings, Clock, SyncTokens, domain::catalog::MAX_PAGE_BYTES, rules::Rules};

/// How a [`Receiver`](crate::Receiver) behaves. Set what differs, and take the rest from `Settings::default()`.
#[derive(Clone)]
pub struct Settings {
    /// The source of every time that the receiver stores or compares.
    pub clock: Clock,
    /// The source of sync tokens. By default, the system's randomness.
    pub sync_tokens: SyncTokens,
    /// The site's time zone, in which lessons are timetabled and times are shown. By default, this machine's.
    pub utc_offset: FixedOffset,
    /// The business rules. By default, the warehouse's and the school's.
    pub rules: Rules,
    /// Where alerts are posted. Without one they are only listed in the console.
    pub webhook: Option<Url>,
    /// The signing secret of a DingTalk or Feishu webhook, if its bot requires one.
    pub webhook_secret: Option<String>,
    /// How long a terminal with documents waiting may be silent before an alert. By default, 30 minutes.
    pub silence: Duration,
    /// Requests that one terminal or feed reader may make each second of `clock`. By default, any number.
    pub requests_per_second: Option<NonZeroU32>,
    /// Where attachments are kept, and their quotas.
    pub attachments: AttachmentSettings,
    /// The bytes of rows in a page of a catalog, before gzip. By default and at most, 1 MiB.
    pub catalog_page_bytes: usize,
}

impl Settings {
    /// Converts `time_ms` to the site's time zone. `None` if it is out of the calendar's range.
    pub(crate) fn to_local_time(&self, time_ms: i64) -> Option<DateTime<FixedOffset>> {
        Some(DateTime::from_timestamp_millis(time_ms)?.with_timezone(&self.utc_offset))
    }

    /// A terminal whose last request was before the returned time is silent.
    pub(crate) fn get_silence_threshold(&self, now: i64) -> i64 {
        now.saturating_sub(self.silence.as_millis().try_into().unwrap_or(i64::MAX))
    }
}

/// Omits `webhook_secret`, and `webhook`, whose URL holds a token.
impl fmt::Debug for Settings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Settings")
            .field("utc_offset", &self.utc_offset)
            .field("rules", &self.rules)
            .field("silence", &self.silence)
            .field("requests_per_second", &self.requests_per_second)
            .field("attachments", &self.attachments)
            .field("catalog_page_bytes", &self.catalog_page_bytes)
            .finish_non_exhaustive()
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            clock: Clock::default(),
            sync_tokens: SyncTokens::default(),
            utc_offset: *Local::now().offset(),
            rules: Rules::default(),
            webhook: None,
            webhook_secret: None,
            silence: Duration::from_mins(30),
            requests_per_second: None,
            attachments: AttachmentSettings::default(),
            catalog_page_bytes: MAX_PAGE_BYTES,
        }
    }
}
