//! When a catalog is refreshed without a request.

use std::time::Duration;

use crate::model::Uptime;

/// Lets a burst of uploads share one refresh, and lets the app's own request at start-up come first.
const MIN_PAUSE: Duration = Duration::from_secs(1);

/// After uploads, a catalog pauses for this multiple of its last refresh's duration, so that one that must be
/// downloaded whole takes at most a twentieth of the link's time.
const PAUSE_FACTOR: u32 = 20;

const FIRST_BACKOFF: Duration = Duration::from_secs(2);
const MAX_BACKOFF: Duration = Duration::from_mins(15);

#[derive(Clone, Debug)]
pub(crate) struct RefreshSchedule {
    interval: Option<Duration>,
    due_at: Option<Uptime>,
    /// The earliest time for a refresh that uploads cause.
    paused_until: Uptime,
    /// From `Retry-After`.
    forbidden_until: Uptime,
    failure_count: u32,
}

impl RefreshSchedule {
    /// `age` is `None` if there is no copy, or its age is unknown.
    pub(crate) fn new(interval: Option<Duration>, age: Option<Duration>, now: Uptime) -> Self {
        let get_delay = |interval: Duration| age.map_or(Duration::ZERO, |age| interval.saturating_sub(age));
        let due_at = interval.map(|interval| now + get_delay(interval).max(MIN_PAUSE.min(interval)));
        Self { interval, due_at, paused_until: now, forbidden_until: now, failure_count: 0 }
    }

    pub(crate) fn get_due_time(&self) -> Option<Uptime> {
        self.due_at.map(|due_at| due_at.max(self.forbidden_until))
    }

    pub(crate) fn get_failure_count(&self) -> u32 {
        self.failure_count
    }

    pub(crate) fn handle_uploads(&mut self, now: Uptime) {
        self.advance_due_time(self.paused_until.max(now + MIN_PAUSE));
    }

    /// A new network, or new credentials, may end the failures.
    pub(crate) fn handle_retry_hint(&mut self, now: Uptime) {
        if self.failure_count > 0 {
            self.advance_due_time(now + MIN_PAUSE);
        }
    }

    pub(crate) fn handle_success(&mut self, duration: Duration, now: Uptime) {
        self.failure_count = 0;
        self.paused_until = now + duration * PAUSE_FACTOR;
        self.due_at = self.interval.map(|interval| now + interval);
    }

    pub(crate) fn handle_failure(&mut self, retry_after: Option<Duration>, now: Uptime) {
        let backoff = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(self.failure_count)).min(MAX_BACKOFF);
        self.failure_count += 1;
        self.paused_until = now + backoff;
        self.forbidden_until = now + retry_after.unwrap_or_default().min(Duration::from_hours(24));
        self.due_at = Some(now + self.interval.map_or(backoff, |interval| backoff.min(interval)));
    }

    fn advance_due_time(&mut self, time: Uptime) {
        self.due_at = Some(self.due_at.map_or(time, |due_at| due_at.min(time)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    #[test]
    fn new_is_due_when_the_copy_reaches_the_interval() {
        for (interval, age, expected) in [
            (Some(600), None, Some(101)),
            (Some(600), Some(200), Some(500)),
            (Some(600), Some(900), Some(101)),
            (None, None, None),
        ] {
            let schedule = RefreshSchedule::new(interval.map(seconds), age.map(seconds), seconds(100));
            assert_eq!(schedule.get_due_time(), expected.map(seconds), "{interval:?} {age:?}");
        }
    }

    #[test]
    fn handle_uploads_pauses_in_proportion_to_the_last_refresh() {
        for (duration, expected) in [(0, 11), (5, 100), (60, 600)] {
            let mut schedule = RefreshSchedule::new(Some(seconds(600)), None, seconds(0));
            schedule.handle_success(seconds(duration), seconds(0));
            schedule.handle_uploads(seconds(10));
            assert_eq!(schedule.get_due_time(), Some(seconds(expected)), "{duration}");
        }
    }

    #[test]
    fn handle_failure_repeats_a_refresh_after_uploads_although_there_is_no_interval() {
        let mut schedule = RefreshSchedule::new(None, None, seconds(0));
        schedule.handle_uploads(seconds(0));
        schedule.handle_failure(None, seconds(1));
        assert_eq!(schedule.get_due_time(), Some(seconds(3)));
    }

    #[test]
    fn handle_failure_backs_off_until_a_hint_but_honours_retry_after() {
        let mut schedule = RefreshSchedule::new(Some(seconds(3600)), None, seconds(0));
        let due_times = [(); 11].map(|()| {
            schedule.handle_failure(None, seconds(0));
            schedule.get_due_time().unwrap().as_secs()
        });
        assert_eq!(due_times, [2, 4, 8, 16, 32, 64, 128, 256, 512, 900, 900]);

        schedule.handle_retry_hint(seconds(10));
        assert_eq!(schedule.get_due_time(), Some(seconds(11)));
        schedule.handle_failure(Some(seconds(120)), seconds(11));
        schedule.handle_retry_hint(seconds(12));
        assert_eq!(schedule.get_due_time(), Some(seconds(131)));
    }
}
