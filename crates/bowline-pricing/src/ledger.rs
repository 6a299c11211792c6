//! The record of what requests used and cost.

use bowline_core::{CostConfig, ModelConfig, Usage};
use serde::{Deserialize, Serialize};

use crate::SessionStats;

/// Why a request was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Purpose {
    /// A turn of the conversation.
    Turn,
    /// A summary, for compaction.
    Summary,
    /// Any request of a sub-agent.
    SubAgent,
}

/// One attempt at a request, whether it succeeded or not, priced when it was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LedgerEntry {
    /// Who served it.
    pub provider: String,
    /// The model that answered.
    pub model: String,
    /// Why it was made.
    pub purpose: Purpose,
    /// The tokens that the vendor reported.
    pub usage: Usage,
    /// What those tokens cost. `None` is unknown, not free.
    pub cost_usd: Option<f64>,
    /// How much less they cost than they would have with no cache. A request that only writes saves less than nothing.
    #[serde(default)]
    pub cache_savings_usd: f64,
    /// False if the request ended before its final usage was reported, so that it may have cost more.
    pub complete: bool,
}

impl LedgerEntry {
    /// Prices one request. Rates that fail [`CostConfig::validate`] give an unknown cost, and a warning is logged.
    pub fn new(
        provider: &str,
        model: &str,
        cost: Option<&CostConfig>,
        purpose: Purpose,
        usage: Usage,
        complete: bool,
    ) -> Self {
        let warn = |error: &_| tracing::warn!(provider, model, %error, "the cost of the request is unknown");
        let uncached = Usage::new(usage.prompt_tokens(), usage.output);
        let priced = cost
            .filter(|cost| cost.validate().inspect_err(warn).is_ok())
            .map(|cost| (cost.cost_usd(&usage), cost.cost_usd(&uncached)))
            .filter(|(paid, uncached)| paid.is_finite() && uncached.is_finite());
        Self {
            provider: provider.into(),
            model: model.into(),
            purpose,
            usage,
            cost_usd: priced.map(|(paid, _)| paid),
            cache_savings_usd: priced.map_or(0.0, |(paid, uncached)| uncached - paid),
            complete,
        }
    }

    /// Prices a finished turn at the rates of `model`.
    pub fn turn(model: &ModelConfig, usage: Usage) -> Self {
        Self::new(&model.provider, &model.id, model.cost.as_ref(), Purpose::Turn, usage, true)
    }
}

/// The sum of the requests to one model for one purpose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LedgerRow {
    /// Who served them.
    pub provider: String,
    /// The model that answered.
    pub model: String,
    /// Why they were made.
    pub purpose: Purpose,
    /// How many there were, failed attempts included.
    pub requests: u64,
    /// How many of them had no known price.
    pub unpriced_requests: u64,
    /// How many of them ended before their final usage was reported.
    pub incomplete_requests: u64,
    /// The tokens that were reported.
    pub usage: Usage,
    /// What the priced requests cost.
    pub known_cost_usd: f64,
    /// What caching saved on the priced requests, net of what writing cost.
    pub cache_savings_usd: f64,
}

impl LedgerRow {
    /// What the requests cost, or `None` if any of them had no known price.
    pub fn cost_usd(&self) -> Option<f64> {
        (self.unpriced_requests == 0).then_some(self.known_cost_usd)
    }

    fn empty(entry: &LedgerEntry) -> Self {
        Self {
            provider: entry.provider.clone(),
            model: entry.model.clone(),
            purpose: entry.purpose,
            requests: 0,
            unpriced_requests: 0,
            incomplete_requests: 0,
            usage: Usage::default(),
            known_cost_usd: 0.0,
            cache_savings_usd: 0.0,
        }
    }

    fn add(&mut self, entry: &LedgerEntry) {
        self.requests = self.requests.saturating_add(1);
        self.unpriced_requests = self.unpriced_requests.saturating_add(entry.cost_usd.is_none().into());
        self.incomplete_requests = self.incomplete_requests.saturating_add((!entry.complete).into());
        self.usage += entry.usage;
        self.known_cost_usd += entry.cost_usd.unwrap_or(0.0);
        self.cache_savings_usd += entry.cache_savings_usd;
    }
}

/// What a session has used and cost. It keeps sums, so it does not grow with the number of requests.
///
/// ```
/// use bowline_pricing::{CostConfig, Ledger, LedgerEntry, Purpose, Usage};
///
/// let cost = CostConfig::new(2.0, 10.0);
/// let mut ledger = Ledger::default();
/// ledger.record(&LedgerEntry::new("acme", "large", Some(&cost), Purpose::Turn, Usage::new(100_000, 5_000), true));
/// assert_eq!(ledger.stats().cost_usd, Some(0.25));
///
/// ledger.record(&LedgerEntry::new("acme", "new", None, Purpose::Summary, Usage::new(900, 80), true));
/// assert_eq!((ledger.stats().cost_usd, ledger.known_cost_usd()), (None, 0.25));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    rows: Vec<LedgerRow>,
}

impl Ledger {
    /// Adds one request.
    pub fn record(&mut self, entry: &LedgerEntry) {
        let matches = |row: &LedgerRow| {
            row.purpose == entry.purpose && row.model == entry.model && row.provider == entry.provider
        };
        let index = self.rows.iter().position(matches).unwrap_or_else(|| {
            self.rows.push(LedgerRow::empty(entry));
            self.rows.len() - 1
        });
        self.rows[index].add(entry);
    }

    /// The sums for each model and purpose, in order of first use.
    pub fn rows(&self) -> &[LedgerRow] {
        &self.rows
    }

    /// Every token that was reported.
    pub fn usage(&self) -> Usage {
        self.rows.iter().fold(Usage::default(), |sum, row| sum + row.usage)
    }

    /// What everything cost, or `None` if any request had no known price.
    pub fn cost_usd(&self) -> Option<f64> {
        self.rows.iter().try_fold(0.0, |sum, row| Some(sum + row.cost_usd()?))
    }

    /// What the priced requests cost.
    pub fn known_cost_usd(&self) -> f64 {
        self.rows.iter().fold(0.0, |sum, row| sum + row.known_cost_usd)
    }

    /// The totals, for people and for reports.
    pub fn stats(&self) -> SessionStats {
        SessionStats {
            usage: self.usage(),
            cost_usd: self.cost_usd(),
            known_cost_usd: self.known_cost_usd(),
            cache_savings_usd: self.rows.iter().fold(0.0, |sum, row| sum + row.cache_savings_usd),
            requests: self.rows.iter().fold(0, |sum, row| row.requests.saturating_add(sum)),
            complete: self.rows.iter().all(|row| row.incomplete_requests == 0),
            by_model: self.rows.clone(),
        }
    }
}
