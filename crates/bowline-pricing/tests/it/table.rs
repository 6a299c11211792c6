use bowline_core::{CostConfig, ModelConfig, PriceSource};
use bowline_pricing::PriceTable;
use bowline_pricing::prices::PriceRow;

use crate::assert_mentions;

const ROW: &str = r#""openai/gpt-x": {"cost": {"input_per_million": 1, "output_per_million": 2}}"#;

#[test]
fn the_bundled_table_is_whole_sourced_and_as_the_task_writes_it() {
    let table = PriceTable::bundled().unwrap();
    assert!(table.iter().all(|(_, _, row)| row.source.is_some() && row.date.is_some()));
    assert!(table.to_json().lines().eq(include_str!("../../prices/models.json").lines()));
    for (name, model) in ModelConfig::presets() {
        assert!(table.get(&model.provider, &model.id).is_some(), "{name}");
    }
    let corrections: serde_json::Map<_, _> =
        serde_json::from_str(include_str!("../../prices/corrections.json")).unwrap();
    for (name, correction) in corrections {
        let row: PriceRow = serde_json::from_value(correction["row"].clone()).unwrap();
        let (provider, id) = name.split_once('/').unwrap();
        assert_eq!(
            table.get(provider, id),
            Some(&row),
            "run `cargo xtask prices`, and remove a correction that has lapsed"
        );
        assert!(row.source.unwrap().starts_with("correction:"));
    }
}

#[test]
fn a_row_under_a_presets_name_is_refused_with_its_id() {
    let json = format!("{{{}}}", ROW.replace("openai/gpt-x", "anthropic/claude_sonnet_5_5"));
    assert_mentions(&PriceTable::from_json(&json).unwrap_err(), &["claude-sonnet-5-5"]);
}

#[test]
fn the_presets_have_their_tiers() {
    let table = PriceTable::bundled().unwrap();
    for (name, model) in ModelConfig::presets() {
        let expected: &[u64] = match name {
            "claude_haiku_5_5" => &[100_000],
            "grok_4_7" => &[199_999],
            _ if name.starts_with("gpt_") => &[272_000],
            _ => &[],
        };
        let tiers = model.with_prices(&table).cost.unwrap().context_tiers;
        assert_eq!(tiers.iter().map(|tier| tier.above_prompt_tokens).collect::<Vec<_>>(), expected, "{name}");
    }
}

#[test]
fn ids_match_whole_in_any_case() {
    let table = PriceTable::from_json(&format!("{{{ROW}}}")).unwrap();
    assert_eq!(table.price("OpenAI", "GPT-X"), Some(CostConfig::new(1.0, 2.0)));
    assert_eq!(
        [table.price("openai", "gpt-x-pro"), table.price("openai", "gpt"), table.price("xai", "gpt-x")],
        [None, None, None]
    );
}

#[test]
fn a_file_as_windows_saves_it_reads_the_same() {
    let windows = format!("\u{feff}{{\r\n\r\n{}\r\n}}\r\n", ROW.replace("openai/gpt-x", "OpenAI/GPT-X"));
    assert_eq!(PriceTable::from_json(&windows).unwrap(), PriceTable::from_json(&format!("{{{ROW}}}")).unwrap());
}

#[test]
fn a_bad_row_is_named_with_its_line() {
    for (from, to, cause) in [
        (": 1,", ": -1,", "not negative"),
        (": 1,", ": NaN,", "expected value"),
        (": 1,", ": 1e999,", "out of range"),
        (": 1,", r#": "1","#, "invalid type"),
        (": 1,", ": 0,", "`input_per_million` is not set"),
        (r#"1, "output_per_million": 2"#, "0", "set `free` to true"),
        ("input_per_million", "input", "unknown field `input`"),
        (r#"{"cost""#, r#"{"costs""#, "unknown field `costs`"),
        ("openai/", "opnai/", "one of anthropic"),
        ("openai/", "", "`provider/model`"),
    ] {
        let error = PriceTable::from_json(&format!("{{\n{}}}", ROW.replace(from, to))).unwrap_err();
        assert_mentions(&error, &["row `", "gpt-x`", cause, "line 2"]);
    }
    assert_mentions(&PriceTable::from_json(&format!("{{{ROW},{ROW}}}")).unwrap_err(), &["gpt-x", "twice"]);
    assert!(PriceTable::from_json(&format!("{{{ROW}}} {{}}")).is_err());
    let error = PriceTable::default().insert("openai", "gpt-x", CostConfig::new(f64::NAN, 1.0)).unwrap_err();
    assert_mentions(&error, &["row `openai/gpt-x`", "NaN"]);
}

#[test]
fn saving_replaces_the_file_and_leaves_nothing_beside_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("prices.json");
    assert_mentions(&PriceTable::load(&path).unwrap_err(), &["cannot read", "prices.json"]);
    let mut table = PriceTable::default();
    for id in ["free-\"one\"", "free"] {
        table.save(&path).unwrap();
        assert_eq!(PriceTable::load(&path).unwrap(), table);
        table.insert("zai", id, CostConfig::new(0.0, 0.0)).unwrap();
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_file_past_the_limit_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 30).unwrap();
    assert_mentions(&PriceTable::load(file.path()).unwrap_err(), &["larger than 64 MiB"]);
}
