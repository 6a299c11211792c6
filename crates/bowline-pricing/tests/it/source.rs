use std::time::{Duration, SystemTime};

use bowline_core::{ContextTier, CostConfig, Error, PriceSource};
use bowline_pricing::PriceTable;
use bowline_pricing::prices::source::{MAX_FACTOR, Refresh};
use serde_json::{Value, json};

use crate::assert_mentions;

/// A chat model at $2 and $10, with `more` fields.
pub fn entry(provider: &str, more: Value) -> Value {
    let mut entry = json!({"litellm_provider": provider, "mode": "chat", "input_cost_per_token": 2e-6, "output_cost_per_token": 1e-5});
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    entry
}

fn refresh(old: &PriceTable, source: &Value, days_into_2027: u64) -> Result<Refresh, Error> {
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_798_761_600 + days_into_2027 * 86_400);
    Refresh::new(old, &source.to_string(), now)
}

fn read(source: &Value) -> PriceTable {
    refresh(&PriceTable::default(), source, 0).unwrap().table
}

fn gpt(more: Value) -> Value {
    json!({"gpt-x": entry("openai", more)})
}

#[test]
fn both_ways_to_write_tiers_are_read_without_float_noise() {
    let range =
        |from, input| json!({"range": [from, 1e6], "input_cost_per_token": input, "output_cost_per_token": 4e-7});
    let suffixed = json!({
        "cache_read_input_token_cost": 1e-7, "input_cost_per_token_batches": 1e-6,
        "input_cost_per_token_above_200k_tokens": 4e-6, "output_cost_per_token_above_200k_tokens": 2e-5,
        "input_cost_per_token_above_100k_tokens_priority": 9e-6,
        "cache_creation_input_token_cost_above_1hr_above_200k_tokens": 8e-6,
    });
    let table = read(&json!({
        "claude-x": entry("anthropic", suffixed.clone()),
        "xai/grok-x": entry("xai", suffixed),
        "dashscope/qwen-x": entry("dashscope", json!({"tiered_pricing": [range(32e3, 1e-7), range(0.0, 5e-8)]})),
    }));
    let tiered = |above| {
        let tier = ContextTier::new(above, 4.0, 20.0).with_cache_write_1h(8.0);
        Some(CostConfig::new(2.0, 10.0).with_cache_read(0.1).with_context_tier(tier))
    };
    assert_eq!(table.price("anthropic", "claude-x"), tiered(200_000));
    assert_eq!(table.price("xai", "grok-x"), tiered(199_999));
    let ranged = CostConfig::new(0.05, 0.4).with_context_tier(ContextTier::new(32_000, 0.1, 0.4));
    assert_eq!(table.price("qwen", "qwen-x"), Some(ranged));
}

#[test]
fn only_priced_first_party_chat_models_are_taken() {
    let table = read(&json!({
        "sample_spec": {"litellm_provider": "one of", "mode": "one of", "input_cost_per_token": "text"},
        "alias": {"alias_of": "gemini/gemini-x"},
        "version": 3,
        "gemini/gemini-x": entry("gemini", json!({})),
        "gemini-x": entry("gemini", json!({"input_cost_per_token": 9e-6})),
        "gemini/music": entry("gemini", json!({"input_cost_per_token": 0, "output_cost_per_token": 0})),
        "half": entry("openai", json!({"output_cost_per_token": null})),
        "embed": entry("openai", json!({"mode": "embedding"})),
        "azure/gpt-x": entry("azure", json!({})),
    }));
    let listed = table.iter().filter(|(_, _, row)| row.source.as_deref() == Some("litellm"));
    let listed: Vec<_> = listed.map(|(provider, id, row)| (provider, id, row.cost.input_per_million)).collect();
    assert_eq!(listed, [("google", "gemini-x", 2.0)]);
}

#[test]
fn a_scheduled_price_applies_from_its_time_and_only_then_moves_the_date() {
    let source =
        gpt(json!({"scheduled_pricing": [{"effective_at": "2027-01-05T00:00:00Z", "input_cost_per_token": 3e-6}]}));
    let old = read(&source);
    assert_eq!(refresh(&old, &source, 3).unwrap().table, old);

    let after = refresh(&old, &source, 4).unwrap();
    assert_eq!(after.table.get("openai", "gpt-x").unwrap().date.as_deref(), Some("2027-01-05"));
    let lines: Vec<_> = after.changes.iter().map(ToString::to_string).collect();
    assert_eq!(lines, ["~ openai/gpt-x: input_per_million $2 -> $3 (+50.0%)"]);
}

#[test]
fn a_malformed_source_is_refused() {
    for (source, cause) in [
        (json!([1]), "not a JSON object"),
        (json!({}), "prices no model"),
        (gpt(json!({"input_cost_per_token": -1})), "`gpt-x`: `input_cost_per_token` is -1"),
        (gpt(json!({"cache_read_input_token_cost": "1"})), "`gpt-x`: `cache_read_input_token_cost`"),
        (gpt(json!({"output_cost_per_token": 1e308})), "`gpt-x`: `output_per_million` is inf"),
        (gpt(json!({"tiered_pricing": [{}]})), "no `range`"),
        (gpt(json!({"scheduled_pricing": [{"effective_at": "soon"}]})), "`effective_at`"),
    ] {
        assert_mentions(&refresh(&PriceTable::default(), &source, 0).unwrap_err(), &[cause]);
    }
}

#[test]
fn a_leap_in_a_known_price_is_refused() {
    let check = |old, new| refresh(&read(&gpt(old)), &gpt(new), 0).unwrap().check_moves(MAX_FACTOR);
    let input = |rate: f64| json!({"input_cost_per_token": rate});
    let cached = || json!({"cache_read_input_token_cost": 1e-7});
    assert_mentions(&check(json!({}), input(2e-5)).unwrap_err(), &["factor of 8", "openai/gpt-x", "$2 -> $20"]);
    assert!(check(json!({}), input(2e-7)).is_err());
    assert!(check(json!({}), input(1.6e-5)).is_ok());
    assert!(check(json!({}), cached()).is_ok(), "a first cache rate is no move");
    assert!(check(cached(), json!({})).is_err(), "a lost one is");
    assert!(check(json!({}), json!({"cache_creation_input_token_cost": 2.5e-3})).is_err(), "and so is a dear one");
    let tier = json!({"input_cost_per_token_above_9k_tokens": 4e-5, "output_cost_per_token_above_9k_tokens": 2e-5});
    assert_mentions(&check(json!({}), tier).unwrap_err(), &["above 9000 tokens"]);
}

#[test]
fn corrections_and_a_users_own_rows_survive_a_refresh() {
    let mut old = PriceTable::default();
    old.insert("openai", "gpt-x", CostConfig::new(1.0, 10.0)).unwrap();
    let source = json!({"gpt-x": entry("openai", json!({})), "dashscope/qwen3.8-max": entry("dashscope", json!({"output_cost_per_token": 6e-6}))});
    let refresh = refresh(&old, &source, 0).unwrap();
    assert_eq!(refresh.table.get("openai", "gpt-x"), old.get("openai", "gpt-x"));
    assert_eq!(refresh.table.get("qwen", "qwen3.8-max"), PriceTable::bundled().unwrap().get("qwen", "qwen3.8-max"));
    assert_eq!(refresh.overruled[0].to_string(), "~ openai/gpt-x: input_per_million $2 -> $1 (-50.0%)");
    assert_mentions(&refresh.check_presets().unwrap_err(), &["anthropic/claude-sonnet-5-5"]);
}

#[test]
fn the_twelve_hour_write_stands_for_the_hour_that_openai_lacks() {
    let table = read(&gpt(json!({"cache_creation_input_token_cost_above_12hr": 5e-6})));
    assert_eq!(table.price("openai", "gpt-x"), Some(CostConfig::new(2.0, 10.0).with_cache_write_1h(5.0)));
    let bundled = PriceTable::bundled().unwrap().price("openai", "gpt-6-sol").unwrap();
    assert!(bundled.cache_write_1h_per_million > bundled.cache_write_per_million);
}

#[test]
fn a_correction_lapses_when_the_source_changes_the_price() {
    let dearer = entry("dashscope", json!({"input_cost_per_token": 4e-6, "output_cost_per_token": 12e-6}));
    let table = read(&json!({"dashscope/qwen3.8-max": dearer}));
    assert_eq!(table.price("qwen", "qwen3.8-max"), Some(CostConfig::new(4.0, 12.0)));
}

#[test]
fn an_empty_list_of_tiers_or_changes_is_none() {
    for empty in [json!(null), json!([])] {
        let table = read(&gpt(json!({"tiered_pricing": empty, "scheduled_pricing": empty})));
        assert_eq!(table.price("openai", "gpt-x"), Some(CostConfig::new(2.0, 10.0)));
    }
}
