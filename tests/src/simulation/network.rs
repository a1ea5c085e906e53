//! The simulated network between a terminal and the backend.

use std::time::Duration;

use stowline::simulation::Outcome;

use super::{
    scenario::Fault,
    simulator::{Event, Simulator},
};
use crate::{Reply, Request, challenge_reply, status_reply};

/// The state of the network path from one terminal to the backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NetworkCondition {
    Healthy,
    Down,
    CaptivePortal,
    Throttled,
    Lossy,
    ServerErrors,
    GatewayErrors,
}

impl Simulator {
    /// Sends `request` from a terminal, and returns the outcome that the terminal observes and its latency.
    pub(super) fn transmit(
        &mut self,
        terminal_index: usize,
        request: Request,
        deadline: Duration,
    ) -> (Outcome, Duration) {
        let request = self.terminals[terminal_index].decoder.decode_request(request);
        let latency = Duration::from_millis(self.rng.u64(5..900));
        let outcome_index = self.rng.u8(..10);
        let reply = match self.terminals[terminal_index].network_condition {
            NetworkCondition::Down => Reply::Refuse,
            NetworkCondition::CaptivePortal if outcome_index < 5 => status_reply(200, "<html>Sign in</html>"),
            NetworkCondition::CaptivePortal => status_reply(302, ""),
            NetworkCondition::Throttled => {
                status_reply(429, "").with_header("retry-after", &self.rng.u32(..90).to_string())
            }
            NetworkCondition::Lossy if outcome_index == 0 => Reply::Hang,
            NetworkCondition::Lossy if outcome_index == 1 => {
                let delay = deadline + Duration::from_secs(self.rng.u64(..120));
                self.delayed_request_count += 1;
                self.schedule(delay, Event::DelayedRequest(terminal_index, Box::new(request)));
                Reply::Hang
            }
            NetworkCondition::Lossy if outcome_index < 5 => {
                self.deliver(terminal_index, &request);
                if outcome_index == 2 { Reply::Disconnect } else { status_reply(200, r#"{"serverTime": 17, "verd"#) }
            }
            NetworkCondition::ServerErrors if !request.is_probe() => {
                if outcome_index == 0 {
                    self.deliver(terminal_index, &request);
                }
                self.generate_error_reply()
            }
            NetworkCondition::GatewayErrors => self.generate_error_reply(),
            NetworkCondition::Healthy | NetworkCondition::Lossy | NetworkCondition::ServerErrors => {
                self.deliver(terminal_index, &request)
            }
        };
        match reply {
            Reply::Http(response) => (Outcome::Response(response), latency),
            Reply::Refuse => (Outcome::NotConnected, Duration::from_millis(1)),
            Reply::Disconnect => (Outcome::ConnectionClosed, latency),
            Reply::Hang | Reply::EndlessBody(_) => (Outcome::TimedOut, deadline),
        }
    }

    /// A response with any status, and no verdict.
    fn generate_error_reply(&mut self) -> Reply {
        let (status, body) = match self.rng.u8(..8) {
            0 => (200, "<html>"),
            1 => (200, "{}"),
            2..5 => (self.rng.choice([400, 401, 403, 404, 408, 413, 429, 500, 502, 503]).unwrap(), "<html>"),
            _ => (self.rng.u16(100..600), ""),
        };
        self.has_refused_valid_credentials |= matches!(status, 401 | 403);
        status_reply(status, body)
    }

    /// Passes `request` to the backend, after the simulated authentication.
    pub(super) fn deliver(&mut self, terminal_index: usize, request: &Request) -> Reply {
        let user = request.header("x-user").unwrap();
        if self.terminals[terminal_index].expired_operator.as_deref() == Some(user) {
            return challenge_reply();
        }
        if !request.is_probe() {
            let text = request.text();
            let others = ["ann", "bo"].into_iter().filter(|operator| *operator != user);
            assert!(
                !others.into_iter().any(|other| text.contains(&format!("by {other}"))),
                "{user} sent a document of another operator"
            );
            if self.scenario.has(Fault::Poison) && text.contains("poison") {
                return status_reply(self.scenario.poison_status, "");
            }
        }
        self.backend.handle(request)
    }
}
