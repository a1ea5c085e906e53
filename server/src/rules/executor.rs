//! Passes a batch of mixed kinds through their rules, whose types differ.

use std::{
    any::Any,
    collections::{BTreeMap, HashMap, btree_map::Entry},
};

use async_trait::async_trait;

use super::{Case, Document, Judgement, Rule, Rules, Transaction};
use crate::{Error, Message, Result};

/// The documents of one transaction, each with its rule.
pub(crate) struct RuleExecutor {
    rules: Rules,
    runners: BTreeMap<usize, Box<dyn RuleRunner>>,
}

impl RuleExecutor {
    /// Parses the payloads. It needs no transaction, so a batch does it before taking the lock.
    pub(crate) fn parse<'d>(rules: &Rules, documents: impl IntoIterator<Item = &'d Document>) -> Self {
        let mut runners = BTreeMap::new();
        for document in documents {
            if let Some(rule) = rules.find_rule_index(&document.kind) {
                runners.entry(rule).or_insert_with(rules.0[rule].create_runner).parse(document);
            }
        }
        Self { rules: rules.clone(), runners }
    }

    /// Adds the documents that `other` has parsed under the same rules. Call it before [`load`](Self::load).
    pub(crate) fn merge(&mut self, other: Self) {
        for (rule, runner) in other.runners {
            match self.runners.entry(rule) {
                Entry::Vacant(entry) => _ = entry.insert(runner),
                Entry::Occupied(mut entry) => entry.get_mut().merge(runner),
            }
        }
    }

    pub(crate) async fn load(&mut self, tx: &mut Transaction) -> Result<()> {
        for runner in self.runners.values_mut() {
            runner.load(tx).await?;
        }
        Ok(())
    }

    pub(crate) fn judge(&mut self, case: &Case<'_>) -> Result<Judgement> {
        match self.rules.find_rule_index(&case.document.kind) {
            Some(rule) => self.runners.get_mut(&rule).ok_or_else(create_state_error)?.judge(case),
            None => Ok(self
                .rules
                .check_unregistered_kind(&case.document.kind)
                .map_or_else(Judgement::Reject, |()| Judgement::Apply(None))),
        }
    }

    pub(crate) async fn save(self, tx: &mut Transaction) -> Result<()> {
        for runner in self.runners.into_values() {
            runner.save(tx).await?;
        }
        Ok(())
    }
}

/// One rule and its documents in a batch, with the rule's types erased.
#[async_trait]
pub(super) trait RuleRunner: Any + Send {
    fn parse(&mut self, document: &Document);
    fn merge(&mut self, other: Box<dyn Any>);
    async fn load(&mut self, tx: &mut Transaction) -> Result<()>;
    fn judge(&mut self, case: &Case<'_>) -> Result<Judgement>;
    async fn save(self: Box<Self>, tx: &mut Transaction) -> Result<()>;
}

pub(super) fn create_runner<R: Rule>() -> Box<dyn RuleRunner> {
    Box::new(TypedRuleRunner::<R> { requests: HashMap::new(), state: None })
}

struct TypedRuleRunner<R: Rule> {
    /// By fingerprint.
    requests: HashMap<String, Result<R::Request, Message>>,
    state: Option<R>,
}

#[async_trait]
impl<R: Rule> RuleRunner for TypedRuleRunner<R> {
    fn parse(&mut self, document: &Document) {
        self.requests.insert(document.fingerprint.clone(), R::parse(document));
    }

    fn merge(&mut self, other: Box<dyn Any>) {
        // The requests of another rule stay unparsed, which `judge` reports.
        self.requests.extend(other.downcast::<Self>().into_iter().flat_map(|other| other.requests));
    }

    async fn load(&mut self, tx: &mut Transaction) -> Result<()> {
        let requests: Vec<_> = self.requests.values().flatten().collect();
        self.state = Some(R::load(tx, &requests).await?);
        Ok(())
    }

    fn judge(&mut self, case: &Case<'_>) -> Result<Judgement> {
        match self.requests.get(&case.document.fingerprint).zip(self.state.as_mut()).ok_or_else(create_state_error)? {
            (Ok(request), state) => state.judge(request, case),
            (Err(reason), _) => Ok(Judgement::Reject(reason.clone())),
        }
    }

    async fn save(self: Box<Self>, tx: &mut Transaction) -> Result<()> {
        self.state.ok_or_else(create_state_error)?.save(tx).await
    }
}

fn create_state_error() -> Error {
    Error::internal("RuleExecutor::judge or save was called before parse and load")
}
