//! When to compact, and to what size.

use std::fmt;

use bowline_core::CostConfig;
use serde::{Deserialize, Serialize};

/// The size that a compaction aims for, in the units of [`Message::tokens`](bowline_core::Message::tokens).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Target {
    /// The most that the history should hold afterwards, unless what must stay is [large](Self::around).
    pub tokens: usize,
    /// The most that it may hold in order to keep the newest turn uncut.
    pub budget: usize,
    /// The most that it may hold in order to keep the open task and the pinned messages.
    pub limit: usize,
    /// Why it is compacted.
    pub reason: CompactionReason,
}

impl Target {
    /// A target that may not be passed for any reason.
    pub fn new(tokens: usize, reason: CompactionReason) -> Self {
        Self { tokens, budget: tokens, limit: tokens, reason }
    }

    /// The size to aim for when what must stay, with the newest turn, takes `fixed` tokens.
    ///
    /// One large message must not push out all the rest while the budget has room. So the rest may have half the
    /// target in any case, but no more than half of that room. After an overflow the budget is in doubt.
    pub fn around(&self, fixed: usize) -> usize {
        let rest = self.tokens.min(self.budget.saturating_sub(fixed)) / 2;
        if self.reason == CompactionReason::Overflow || rest == 0 { self.tokens } else { self.tokens.max(fixed + rest) }
    }
}

/// Why a history is compacted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CompactionReason {
    /// It passed its budget.
    Full,
    /// The vendor refused it as too long.
    Overflow,
    /// It was full before, and has [grown again](Trigger::WhenRegrown).
    Regrown,
    /// A shorter one is cheaper from here on.
    Economy,
    /// The caller asked.
    Requested,
}

impl fmt::Display for CompactionReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Full => "full",
            Self::Overflow => "overflow",
            Self::Regrown => "regrown",
            Self::Economy => "economy",
            Self::Requested => "requested",
        })
    }
}

/// When a strategy wants to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Trigger {
    /// When the prompt passes its budget.
    WhenFull,
    /// Also, in a conversation that has been full before, when the history has grown to three times what was kept and
    /// to half the budget. This is the trigger of [`DefaultCompaction`](crate::DefaultCompaction).
    #[default]
    WhenRegrown,
    /// Also whenever it pays, at these rates.
    Economy(CacheRates),
}

/// What a prompt costs. Only the ratio of the two rates matters, so any unit will do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CacheRates {
    /// The price of a token that is read from the cache.
    pub read: f64,
    /// The price of a token that is not, with any charge for writing it there.
    pub write: f64,
    /// The prompt size above which every token costs more.
    pub dearer_above: Option<usize>,
}

impl Default for CacheRates {
    /// Claude's ratios to its input price.
    fn default() -> Self {
        Self { read: 0.1, write: 1.25, dearer_above: None }
    }
}

impl From<&CostConfig> for CacheRates {
    /// A model's own rates. One that costs nothing gets the default ratios.
    fn from(cost: &CostConfig) -> Self {
        let input = cost.input_per_million;
        if !(input.is_finite() && input > 0.0) {
            return Self::default();
        }
        let or_input = |rate: f64| if rate.is_finite() && rate > 0.0 { rate } else { input };
        let dearer = cost.context_tiers.iter().filter(|tier| tier.input_per_million > input);
        Self {
            read: or_input(cost.cache_read_per_million),
            write: or_input(cost.cache_write_per_million),
            dearer_above: dearer.filter_map(|tier| usize::try_from(tier.above_prompt_tokens).ok()).min(),
        }
    }
}
