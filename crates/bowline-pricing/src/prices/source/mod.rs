//! Turning LiteLLM's public price list into a table. `cargo xtask prices` and [`enable_live`](super::enable_live) are
//! both made of these parts.

mod change;
mod corrections;
mod fetch;
mod litellm;

use std::time::SystemTime;

use bowline_core::{Error, ModelConfig};

pub use self::change::Change;
pub(super) use self::fetch::blocking;
pub use self::fetch::fetch;
use super::{PriceRow, PriceTable};

/// Where LiteLLM publishes its list.
pub const URL: &str = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";

/// A price that moves by more than this factor is taken for a mistake. A slipped decimal point moves it by ten.
pub const MAX_FACTOR: f64 = 8.0;

/// A table brought up to date, and how it differs from the old one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Refresh {
    /// The new table. A row whose prices are unchanged keeps its date.
    pub table: PriceTable,
    /// What differs from the old table.
    pub changes: Vec<Change>,
    /// Where a correction or a user's own row overrules the source, as changes from the source's price.
    pub overruled: Vec<Change>,
}

impl Refresh {
    /// Takes the prices in force at `now` from `source`, a text in LiteLLM's format.
    ///
    /// A bundled correction overrules them until its model's price moves there. The user's own rows in `old` always
    /// do: those whose `source` is not `litellm` and does not start with `correction:`.
    ///
    /// # Errors
    /// When the source is malformed, or prices no model.
    pub fn new(old: &PriceTable, source: &str, now: SystemTime) -> Result<Self, Error> {
        let listed = litellm::parse(source, now).map_err(|why| Error::config(format!("the price source {why}")))?;
        let mut own = old.clone();
        own.rows.retain(|_, row| !is_generated(row));
        let mut table = corrections::apply(listed.clone())?.overlaid_with(&own);

        for (key, row) in &mut table.rows {
            if let Some(same) = old.rows.get(key).filter(|old| old.cost == row.cost && old.source == row.source) {
                row.date.clone_from(&same.date);
            }
        }
        let mut overruled = change::between(&listed, &table);
        overruled.retain(|change| matches!(change, Change::Moved { .. }));
        Ok(Self { changes: change::between(old, &table), overruled, table })
    }

    /// Checks that every named preset still has a price.
    ///
    /// # Errors
    /// Names those that have none.
    pub fn check_presets(&self) -> Result<(), Error> {
        let presets = ModelConfig::presets().map(|(_, model)| model);
        let dropped = presets.filter(|model| self.table.get(&model.provider, &model.id).is_none());
        refuse_any("has no price for these presets", dropped.map(|model| format!("{}/{}", model.provider, model.id)))
    }

    /// Checks that no price rose or fell by more than `max_factor`.
    ///
    /// # Errors
    /// Names those that did.
    pub fn check_moves(&self, max_factor: f64) -> Result<(), Error> {
        if max_factor.is_nan() || max_factor < 1.0 {
            return Err(Error::config(format!("the largest factor must be 1 or more, but it is {max_factor}")));
        }
        // The margin is for a move of exactly the factor, which division may put a hair above it.
        let leaps = self.changes.iter().filter(|change| change.factor() > max_factor * (1.0 + 1e-9));
        refuse_any(&format!("moves these prices by more than a factor of {max_factor}"), leaps.map(Change::to_string))
    }
}

fn is_generated(row: &PriceRow) -> bool {
    row.source.as_deref().is_some_and(|source| source == litellm::NAME || source.starts_with("correction:"))
}

fn refuse_any(fault: &str, mut culprits: impl Iterator<Item = String>) -> Result<(), Error> {
    let mut shown: Vec<_> = culprits.by_ref().take(30).collect();
    match culprits.count() {
        0 if shown.is_empty() => return Ok(()),
        0 => {}
        more => shown.push(format!("and {more} more")),
    }
    Err(Error::config(format!("the price source {fault}:\n  {}", shown.join("\n  "))))
}
