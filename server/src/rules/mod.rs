//! Business rules: what a kind of document does, besides being stored and put in the feed.
//!
//! A [`Rule`] processes a batch of documents in four steps, so that a batch costs it a few statements however long it
//! is: it parses each payload, loads the rows that the batch uses, judges each document in memory, and saves what
//! changed. The last three happen under the write lock, in the transaction that stores the verdicts. A rule never sees
//! a replay. Batches that arrive together from several terminals reach it as one.

mod attendance;
mod executor;
mod payload;
mod stock;

use std::fmt;

use chrono::FixedOffset;

pub use self::{
    attendance::{Attendance, AttendanceRequest},
    payload::{check_id, read_payload},
    stock::{Movement, Stock},
};
pub(crate) use self::{
    executor::RuleExecutor,
    stock::{PostedLine, Posting},
};
use crate::{
    Message, Resolution, Result,
    domain::{hold::StockOverride, identifier::compute_match_key},
};
pub use crate::{
    domain::{document::Document, hold::Cause, verdict::Judgement},
    repository::{Connection, Transaction, Value},
};

/// The business rule for some kinds of document. A value of the type is the state that one batch works on.
pub trait Rule: Send + Sized + 'static {
    /// The kinds that it judges.
    const KINDS: &[&str];

    /// Whether it honours [`Resolution::Adjust`] and [`Resolution::Discrepancy`].
    const ADJUSTABLE: bool = false;

    /// Those of its kinds that can end a shortage, and so may pass a document that is held for [`Cause::Shortage`].
    const REPLENISHING_KINDS: &[&str] = &[];

    /// A parsed payload.
    type Request: Send + Sync;

    /// Parses a payload. An error rejects the document, and becomes the reason.
    fn parse(document: &Document) -> Result<Self::Request, Message>;

    /// Reads everything that judging these requests needs.
    fn load(tx: &mut Transaction, requests: &[&Self::Request]) -> impl Future<Output = Result<Self>> + Send;

    /// Judges one document, and updates `self` if it is applied. An error fails the whole batch.
    fn judge(&mut self, request: &Self::Request, case: &Case<'_>) -> Result<Judgement>;

    /// Writes what judging changed.
    fn save(self, tx: &mut Transaction) -> impl Future<Output = Result<()>> + Send;
}

/// The parsed payload, if `document` is of one of the rule's kinds and is valid.
pub(crate) fn parse_request<R: Rule>(document: &Document) -> Option<R::Request> {
    R::KINDS.contains(&document.kind.as_str()).then(|| R::parse(document).ok())?
}

/// The context in which a document is judged.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Case<'a> {
    /// The document.
    pub document: &'a Document,
    /// The user's decision, if the document was held. Unless the rule now applies it, it stays held and the
    /// user is shown the reason. A rule is not called for a rejection.
    pub resolution: Option<&'a Resolution>,
    /// The receiver's clock.
    pub now: i64,
    /// The site's time zone.
    pub utc_offset: FixedOffset,
    pub(crate) stock_override: Option<StockOverride>,
}

/// The registered rules. A kind that has none is applied by being stored, unless it has the prefix of a rule's kind.
#[derive(Clone)]
pub struct Rules(Vec<Registration>);

#[derive(Clone, Copy)]
struct Registration {
    kinds: &'static [&'static str],
    replenishing_kinds: &'static [&'static str],
    adjustable: bool,
    create_runner: fn() -> Box<dyn executor::RuleRunner>,
}

impl Rules {
    /// No rules at all.
    pub fn none() -> Self {
        Self(Vec::new())
    }

    /// Adds a rule, which overrides earlier rules for its kinds.
    #[must_use]
    pub fn with<R: Rule>(mut self) -> Self {
        self.0.push(Registration {
            kinds: R::KINDS,
            replenishing_kinds: R::REPLENISHING_KINDS,
            adjustable: R::ADJUSTABLE,
            create_runner: executor::create_runner::<R>,
        });
        self
    }

    pub(crate) fn can_adjust(&self, kind: &str) -> bool {
        self.find_rule_index(kind).is_some_and(|rule| self.0[rule].adjustable)
    }

    pub(crate) fn is_replenishing(&self, kind: &str) -> bool {
        self.find_rule_index(kind).is_some_and(|rule| self.0[rule].replenishing_kinds.contains(&kind))
    }

    /// Refuses a kind that has no rule but has the prefix of one that does, such as `stock.isue`.
    fn check_unregistered_kind(&self, kind: &str) -> Result<(), Message> {
        let get_prefix = |kind: &str| compute_match_key(kind).split_once('.').map(|(prefix, _)| prefix.to_owned());
        let Some(prefix) = get_prefix(kind) else { return Ok(()) };
        let registered_kinds = self.0.iter().flat_map(|rule| rule.kinds).copied();
        let known_kinds: Vec<_> =
            registered_kinds.filter(|known| get_prefix(known).as_ref() == Some(&prefix)).collect();
        if known_kinds.is_empty() {
            return Ok(());
        }
        Err(Message::new(
            format!("没有单据类型 {kind:?}，应为 {}", known_kinds.join("、")),
            format!("The kind {kind:?} is unknown: expected {}", known_kinds.join(", ")),
        ))
    }

    fn find_rule_index(&self, kind: &str) -> Option<usize> {
        self.0.iter().rposition(|rule| rule.kinds.contains(&kind))
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self::none().with::<Stock>().with::<Attendance>()
    }
}

impl fmt::Debug for Rules {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.0.iter().flat_map(|rule| rule.kinds)).finish()
    }
}
