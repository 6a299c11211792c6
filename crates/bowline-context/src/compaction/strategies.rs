//! The two strategies that need no model.

use bowline_core::{CostConfig, Error, async_trait};

use super::plan::{Appetite, Plan};
use super::{Compaction, CompactionRequest, CompactionStrategy};
use crate::{CacheRates, Target, Trigger};

/// Keeps the working set whole and drops the rest, with a digest in its place. The same history always gives the
/// same bytes.
///
/// The working set is the last 20 calls or replies, and at least an eighth of the budget. Every later request pays to
/// read what is kept, so it keeps no more than that even when the target would allow it. For the same reason, a
/// conversation that has once been full is not left to fill again: see [`Trigger::WhenRegrown`].
#[derive(Clone, Copy, Debug, Default)]
pub struct DefaultCompaction;

impl DefaultCompaction {
    pub(super) fn appetite(target: Target) -> Appetite {
        Appetite { steps: 20, tokens: target.budget.min(target.tokens.saturating_mul(2)) / 8, digest: 1_000 }
    }
}

#[async_trait]
impl CompactionStrategy for DefaultCompaction {
    async fn compact(&self, request: CompactionRequest<'_>) -> Result<Compaction, Error> {
        Ok(Plan::new(request, Self::appetite(request.target)).await?.finish(None).await.into())
    }

    fn trigger(&self) -> Trigger {
        Trigger::WhenRegrown
    }
}

/// Compacts whenever that lowers the bill, down to `keep_recent` messages and at least the last 5 calls or replies.
///
/// It pays once the cache reads of what could go have cost as much as rewriting what stays, and before a dearer price
/// tier. The model sees far less of its past, and has to fetch or redo what it needs of the rest.
#[derive(Clone, Copy, Debug, Default)]
pub struct EconomyCompaction {
    rates: CacheRates,
}

impl EconomyCompaction {
    /// Economy at these rates. [`default`](Self::default) takes Claude's ratios.
    pub fn new(rates: CacheRates) -> Self {
        Self { rates }
    }

    /// Economy at a model's own prices.
    pub fn from_cost(cost: &CostConfig) -> Self {
        Self::new(cost.into())
    }
}

#[async_trait]
impl CompactionStrategy for EconomyCompaction {
    async fn compact(&self, request: CompactionRequest<'_>) -> Result<Compaction, Error> {
        Ok(Plan::new(request, Appetite { steps: 5, tokens: 0, digest: 500 }).await?.finish(None).await.into())
    }

    fn trigger(&self) -> Trigger {
        Trigger::Economy(self.rates)
    }
}
