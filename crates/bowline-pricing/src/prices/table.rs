//! Prices by provider and model.

use std::collections::BTreeMap;

use bowline_core::{CostConfig, Error, ModelConfig, PriceSource};
use serde::{Deserialize, Serialize};

/// The providers that are priced from a table. A row for any other could never apply, so it is taken for a slip.
pub(super) const PROVIDERS: [&str; 11] =
    ["anthropic", "deepseek", "google", "groq", "meta", "minimax", "mistral", "openai", "qwen", "xai", "zai"];

pub(super) const BUNDLED: &str = include_str!("../../prices/models.json");

/// Prices by provider and model id. An id must match whole, in any letter case: similar ids can cost very different sums.
///
/// ```
/// use bowline_pricing::{CostConfig, ModelConfig, PriceTable};
///
/// let mut table = PriceTable::default();
/// table.insert("anthropic", "claude-sonnet-5-5", CostConfig::new(1.8, 9.0).with_cache_read(0.09))?;
/// let model = ModelConfig::claude_sonnet_5_5().with_prices(&table);
/// assert_eq!(model.cost.unwrap().input_per_million, 1.8);
/// # Ok::<(), bowline_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PriceTable {
    /// By `provider/model`, in lower case.
    pub(super) rows: BTreeMap<String, PriceRow>,
}

/// One model's prices, and where they came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a `cost`")]
#[non_exhaustive]
pub struct PriceRow {
    /// The rates.
    pub cost: CostConfig,
    /// Who states them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The day that they were taken from there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date: Option<String>,
}

impl PriceTable {
    /// The table that ships with this crate.
    ///
    /// # Errors
    /// Only if the crate was built with a broken table.
    pub fn bundled() -> Result<Self, Error> {
        Self::from_json(BUNDLED)
    }

    /// Sets the prices of one model.
    ///
    /// # Errors
    /// When `cost` fails [`CostConfig::validate`], or `provider` is not one that is priced from a table.
    pub fn insert(&mut self, provider: &str, id: &str, cost: CostConfig) -> Result<(), Error> {
        let key = key(provider, id);
        let row = PriceRow { cost, source: None, date: None };
        check(&key, &row).map_err(|why| Error::config(format!("row `{key}`: {why}")))?;
        self.rows.insert(key, row);
        Ok(())
    }

    /// The row of one model.
    pub fn get(&self, provider: &str, id: &str) -> Option<&PriceRow> {
        self.rows.get(&key(provider, id))
    }

    /// Each provider, model id (in lower case) and row, sorted.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, &PriceRow)> {
        self.rows.iter().filter_map(|(key, row)| key.split_once('/').map(|(provider, id)| (provider, id, row)))
    }

    /// How many models have a price.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether no model has a price.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// This table with the rows of `other` added, each in place of any for the same model.
    #[must_use]
    pub fn overlaid_with(mut self, other: &Self) -> Self {
        self.rows.extend(other.rows.iter().map(|(key, row)| (key.clone(), row.clone())));
        self
    }
}

impl PriceSource for PriceTable {
    fn price(&self, provider: &str, id: &str) -> Option<CostConfig> {
        self.get(provider, id).map(|row| row.cost.clone())
    }
}

pub(super) fn key(provider: &str, id: &str) -> String {
    normalize(&[provider, id].join("/"))
}

pub(super) fn normalize(key: &str) -> String {
    key.trim().to_ascii_lowercase()
}

/// Why a row may not be in a table.
pub(super) fn check(key: &str, row: &PriceRow) -> Result<(), String> {
    match key.split_once('/') {
        Some((provider, id))
            if PROVIDERS.contains(&provider) && !id.is_empty() && !id.contains(char::is_whitespace) =>
        {
            // Few ids have an underscore, which every preset's name has.
            let preset = id.contains('_').then(|| ModelConfig::presets().find(|(name, _)| *name == id)).flatten();
            match preset {
                Some((_, model)) => Err(format!("that is a preset's name; a row is named by the id, {}", model.id)),
                None => row.cost.validate().map_err(|error| error.message().into()),
            }
        }
        _ => Err(format!("a row's name is `provider/model`, where the provider is one of {}", PROVIDERS.join(", "))),
    }
}
