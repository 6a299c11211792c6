//! The differences between two tables.

use std::collections::BTreeSet;
use std::fmt;

use bowline_core::CostConfig;

use crate::PriceTable;

/// One difference between two tables. `Display` gives a line for review. Rows are named `provider/model`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Change {
    /// The row of this name is new, and has these prices.
    Added(String, CostConfig),
    /// The row of this name is gone, and had these prices.
    Removed(String, CostConfig),
    /// What some tokens are billed at is different.
    Moved {
        /// The row's name.
        row: String,
        /// The rate's field, such as `input_per_million`.
        rate: &'static str,
        /// The threshold of the tier, or 0 for the base rates.
        above_prompt_tokens: u64,
        /// The rate before.
        old: f64,
        /// The rate now.
        new: f64,
        /// Whether the old rate only stood in for one that was not known, as the input rate does for a cache rate.
        was_unset: bool,
    },
}

impl Change {
    /// How many times higher or lower a price has become; at most 1 for a change that needs no limit.
    pub(super) fn factor(&self) -> f64 {
        match *self {
            Self::Moved { old, new, was_unset: false, .. } => (old / new).max(new / old),
            // A cache read that becomes known is rightly far below the input rate that stood in for it.
            Self::Moved { old, new, .. } if old > 0.0 => new / old,
            _ => 1.0,
        }
    }
}

pub(super) fn between(old: &PriceTable, new: &PriceTable) -> Vec<Change> {
    let keys: BTreeSet<_> = old.rows.keys().chain(new.rows.keys()).collect();
    let changes = keys.into_iter().flat_map(|key| match (old.rows.get(key), new.rows.get(key)) {
        (Some(old), Some(new)) => moves(key, &old.cost, &new.cost),
        (Some(old), None) => vec![Change::Removed(key.clone(), old.cost.clone())],
        (None, new) => new.map(|new| Change::Added(key.clone(), new.cost.clone())).into_iter().collect(),
    });
    changes.collect()
}

/// Compares what is billed just above each threshold of either, so a tier that comes, goes or shifts shows too.
fn moves(row: &str, old: &CostConfig, new: &CostConfig) -> Vec<Change> {
    let tiers = old.context_tiers.iter().chain(&new.context_tiers);
    let thresholds: BTreeSet<_> = tiers.map(|tier| tier.above_prompt_tokens).chain([0]).collect();
    let mut changes = Vec::new();
    for above_prompt_tokens in thresholds {
        let [(old_set, old), (new_set, new)] = [old, new].map(|cost| band(cost, above_prompt_tokens));
        for (index, ((rate, old), (_, new))) in old.into_iter().zip(new).enumerate() {
            if old != new && (old_set[index] || new_set[index]) {
                let (row, was_unset) = (row.into(), !old_set[index]);
                changes.push(Change::Moved { row, rate, above_prompt_tokens, old, new, was_unset });
            }
        }
    }
    changes
}

/// The rates just above `threshold`, and which of them are set rather than taken from another.
fn band(cost: &CostConfig, threshold: u64) -> ([bool; 5], [(&'static str, f64); 5]) {
    let rates = cost.rates_at(threshold.saturating_add(1)).rates();
    let [input, output, read, write, hour] = rates.map(|(_, rate)| rate);
    ([input > 0.0, output > 0.0, read != input, write != input, hour != write], rates)
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pair = |cost: &CostConfig| format!("${} in, ${} out", cost.input_per_million, cost.output_per_million);
        match self {
            Self::Added(row, cost) => write!(f, "+ {}: {}", row.escape_debug(), pair(cost)),
            Self::Removed(row, cost) => write!(f, "- {}: was {}", row.escape_debug(), pair(cost)),
            Self::Moved { row, rate, above_prompt_tokens, old, new, .. } => {
                write!(f, "~ {}: {rate}", row.escape_debug())?;
                if *above_prompt_tokens > 0 {
                    write!(f, " above {above_prompt_tokens} tokens")?;
                }
                write!(f, " ${old} -> ${new} ({:+.1}%)", (new / old - 1.0) * 100.0)
            }
        }
    }
}
