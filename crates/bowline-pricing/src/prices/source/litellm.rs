//! Reads LiteLLM's `model_prices_and_context_window.json`, whose rates are in dollars per token.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use bowline_core::{ContextTier, CostConfig};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::prices::file::without_mark;
use crate::prices::table::{PROVIDERS, check, key};
use crate::prices::{PriceRow, PriceTable};

/// The `source` of the rows that are read here.
pub(super) const NAME: &str = "litellm";

const INPUT: &str = "input_cost_per_token";
const OUTPUT: &str = "output_cost_per_token";

type Fields = Map<String, Value>;

/// Enough of an entry to tell whether it is wanted. Most are not, and some are no model at all.
#[derive(Deserialize)]
struct Kind {
    litellm_provider: String,
    mode: String,
}

/// The priced chat models of the first-party providers. An error reads on from "the price source".
pub(super) fn parse(json: &str, now: SystemTime) -> Result<PriceTable, String> {
    let entries: BTreeMap<String, &RawValue> =
        serde_json::from_str(without_mark(json)).map_err(|why| format!("is not a JSON object of models: {why}"))?;
    let today: String =
        humantime::format_rfc3339(now.max(SystemTime::UNIX_EPOCH)).to_string().chars().take(10).collect();

    let mut table = PriceTable::default();
    for (name, entry) in &entries {
        let Ok(kind) = serde_json::from_str::<Kind>(entry.get()) else { continue };
        let Some(provider) = provider(&kind) else { continue };
        // A model may be listed with and without its provider's prefix. The entry with it is the one that counts.
        let prefix = format!("{}/", kind.litellm_provider);
        let id = match name.strip_prefix(&prefix) {
            Some(id) => id,
            None if entries.contains_key(&format!("{prefix}{name}")) => continue,
            None => name,
        };
        let malformed = |why| format!("has a bad entry `{}`: {why}", name.escape_debug());
        if let Some(cost) = cost(provider, entry, now).map_err(malformed)? {
            let (key, row) =
                (key(provider, id), PriceRow { cost, source: Some(NAME.into()), date: Some(today.clone()) });
            check(&key, &row).map_err(malformed)?;
            table.rows.insert(key, row);
        }
    }
    if table.is_empty() { Err("prices no model; is it in LiteLLM's format?".into()) } else { Ok(table) }
}

fn provider(kind: &Kind) -> Option<&'static str> {
    let name = match kind.litellm_provider.as_str() {
        "gemini" => "google",
        "dashscope" => "qwen",
        name => name,
    };
    PROVIDERS.into_iter().find(|provider| *provider == name && matches!(kind.mode.as_str(), "chat" | "responses"))
}

/// `None` if the entry lacks a rate for input or output. The list writes zero both for a free model and for one that is
/// not billed by the token, so zero is unknown too.
fn cost(provider: &str, entry: &RawValue, now: SystemTime) -> Result<Option<CostConfig>, String> {
    let fields = in_force(serde_json::from_str(entry.get()).map_err(|why| why.to_string())?, now)?;
    let mut bands = match fields.get("tiered_pricing").filter(|ranges| !is_empty(ranges)) {
        Some(ranges) => ranged_bands(ranges)?,
        None => suffixed_bands(&fields)?,
    };
    bands.sort_by_key(|band| band.above_prompt_tokens);
    let unpriced = bands.iter().any(|band| band.input_per_million == 0.0 || band.output_per_million == 0.0);
    let Some((base, tiers)) = bands.split_first().filter(|_| !unpriced) else { return Ok(None) };

    let flat = CostConfig::new(base.input_per_million, base.output_per_million)
        .with_cache_read(base.cache_read_per_million)
        .with_cache_write(base.cache_write_per_million)
        .with_cache_write_1h(base.cache_write_1h_per_million);
    Ok(Some(tiers.iter().copied().fold(flat, |cost, mut tier| {
        // xAI's long-context rates start at the threshold; everyone else's start above it.
        tier.above_prompt_tokens = tier.above_prompt_tokens.saturating_sub((provider == "xai").into());
        cost.with_context_tier(tier)
    })))
}

fn is_empty(list: &Value) -> bool {
    list.is_null() || list.as_array().is_some_and(Vec::is_empty)
}

/// Applies the scheduled changes whose time has come. The list keeps an expired offer as the base price.
fn in_force(mut fields: Fields, now: SystemTime) -> Result<Fields, String> {
    let Some(schedule) = fields.remove("scheduled_pricing").filter(|schedule| !is_empty(schedule)) else {
        return Ok(fields);
    };
    let mut due = Vec::new();
    for change in Vec::<Fields>::deserialize(schedule).map_err(|why| format!("`scheduled_pricing`: {why}"))? {
        let start = change.get("effective_at").and_then(Value::as_str).unwrap_or_default();
        let start = humantime::parse_rfc3339(start).map_err(|why| format!("`effective_at`: {why}"))?;
        if start <= now {
            due.push((start, change));
        }
    }
    due.sort_by_key(|(start, _)| *start);
    fields.extend(due.into_iter().flat_map(|(_, change)| change));
    Ok(fields)
}

/// Tiers written as `tiered_pricing: [{range: [from, to], ..rates}]`.
fn ranged_bands(ranges: &Value) -> Result<Vec<ContextTier>, String> {
    let ranges = Vec::<Fields>::deserialize(ranges).map_err(|why| format!("`tiered_pricing`: {why}"))?;
    let read = |range: &Fields| {
        let from = range.get("range").and_then(|ends| ends.get(0)?.as_f64()).filter(|from| *from >= 0.0);
        band(range, from.ok_or("a tier of `tiered_pricing` has no `range`")? as u64, "")
    };
    ranges.iter().map(read).collect()
}

/// Tiers written as suffixes, such as `input_cost_per_token_above_272k_tokens`.
fn suffixed_bands(fields: &Fields) -> Result<Vec<ContextTier>, String> {
    let thousands = |field: &String| {
        let suffix = field.strip_prefix(INPUT).or_else(|| field.strip_prefix(OUTPUT))?;
        suffix.strip_prefix("_above_")?.strip_suffix("k_tokens")?.parse::<u32>().ok()
    };
    let thresholds: BTreeSet<_> = fields.keys().filter_map(thousands).collect();
    let tiers = thresholds.into_iter().map(|k| band(fields, u64::from(k) * 1_000, &format!("_above_{k}k_tokens")));
    std::iter::once(band(fields, 0, "")).chain(tiers).collect()
}

fn band(fields: &Fields, above_prompt_tokens: u64, suffix: &str) -> Result<ContextTier, String> {
    let rate = |stem| per_million(fields, &format!("{stem}{suffix}"));
    // OpenAI has no lifetime of an hour, so a request for one is given, and billed, twelve.
    let for_an_hour = match rate("cache_creation_input_token_cost_above_1hr")? {
        0.0 => rate("cache_creation_input_token_cost_above_12hr")?,
        listed => listed,
    };
    Ok(ContextTier::new(above_prompt_tokens, rate(INPUT)?, rate(OUTPUT)?)
        .with_cache_read(rate("cache_read_input_token_cost")?)
        .with_cache_write(rate("cache_creation_input_token_cost")?)
        .with_cache_write_1h(for_an_hour))
}

/// Zero if the field is absent. Rounding to nine decimals takes off the noise that the multiplication leaves.
fn per_million(fields: &Fields, field: &str) -> Result<f64, String> {
    let Some(value) = fields.get(field).filter(|value| !value.is_null()) else { return Ok(0.0) };
    let rate =
        value.as_f64().filter(|rate| *rate >= 0.0).ok_or_else(|| format!("`{field}` is {value}, which is no price"))?;
    Ok((rate * 1e15).round() / 1e9)
}
