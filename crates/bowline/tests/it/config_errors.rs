//! A file that cannot work is refused with its line, the cause and the cure, and never with a key.

use bowline::{Config, ErrorKind};

const KEY: &str = "sk-live-4f9a8c1e77d2b6035a9e";

#[track_caller]
fn refused(text: &str, line: usize, words: &[&str]) {
    let error = Config::parse(&text.replace("KEY", KEY), "b.toml").unwrap_err();
    let message = error.message();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(message.starts_with(&format!("b.toml:{line}: ")), "not at line {line}: {message}");
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} are not all in: {message}");
    assert!(!format!("{error:?}").contains(&KEY[3..]), "the key shows in: {message}");
}

/// `field` as the fourth line of a sound entry.
fn entry(kind: &str, field: &str) -> String {
    format!("[providers.a]\nkind = \"{kind}\"\nmodel = \"m\"\n{field}\n[providers.spare]\nkind = \"local\"\n")
}

#[test]
fn unknown_names_get_the_nearest_known_one() {
    refused(&entry("openai", "temprature = 1"), 4, &["unknown field `temprature`", "did you mean `temperature`?"]);
    refused(&entry("antropic", ""), 2, &["unknown kind `antropic`", "did you mean `anthropic`?"]);
    refused(&entry("zzzzzz", ""), 2, &["use one of anthropic, openai"]);
    refused(&entry("openai", "fallbacks = [\"spar\"]"), 4, &["`spar` is no entry", "did you mean `spare`?"]);
    refused(&format!("default_provider = \"spar\"\n{}", entry("openai", "")), 1, &["did you mean `spare`?"]);
    refused("[limit]\nmax_turns = 3", 1, &["did you mean `limits`?"]);
    refused("[agent]\n\ncompaction = \"econmy\"", 3, &["did you mean `economy`?"]);
}

#[test]
fn a_list_does_not_pass_for_a_table() {
    let lists = [
        ("providers.main", r#"["custom", "m", "GITHUB_TOKEN", "KEY", "https://llm.example"]"#),
        ("mcp.notes", r#"["sh", ["-c", "true"]]"#),
        ("agent", r#"["Be brief."]"#),
        ("context", "[9000]"),
        ("limits", "[5]"),
    ];
    for (path, list) in lists {
        refused(&format!("\n{path} = {list}"), 2, &[&format!("[{path}] must be a table")]);
    }
    refused("[[providers.a]]\nkind = 'openai'", 1, &["[providers.a] must be a table"]);
    refused("[providers]\nKEY = 1", 2, &[]);
}

#[test]
fn missing_fields_are_named() {
    refused("\n[providers.a]\nmodel = \"m\"", 2, &["`kind` is missing"]);
    refused("[providers.a]\nkind = \"groq\"", 1, &["`model` is missing"]);
    refused(&entry("custom", ""), 1, &["`base_url` is missing"]);
}

#[test]
fn an_entry_cannot_fall_back_to_itself_or_twice_to_another() {
    refused(&entry("openai", "fallbacks = [\"a\"]"), 4, &["its own fallback"]);
    refused(&entry("openai", "fallbacks = [\"spare\", \"spare\"]"), 4, &["listed twice"]);
}

#[test]
fn one_price_names_the_other() {
    refused(&entry("openai", "input_price_per_mtok = 1"), 4, &["`output_price_per_mtok` is not"]);
    refused(&entry("openai", "output_price_per_mtok = 1"), 4, &["`input_price_per_mtok` is not"]);
}

#[test]
fn numbers_must_be_finite_and_in_range() {
    for number in ["-1.0", "nan", "inf"] {
        refused(&entry("openai", &format!("temperature = {number}")), 4, &["`temperature`", "finite"]);
        refused(&entry("openai", &format!("output_price_per_mtok = {number}")), 4, &["finite"]);
        refused(&format!("[agent]\nmax_cost_usd = {number}"), 2, &["finite"]);
    }
    refused(&entry("openai", "max_retries = -1"), 4, &["a whole number, 0 or more"]);
    refused(&entry("openai", "context_window = 0"), 4, &["`context_window` is 0"]);
    refused(&entry("openai", "context_window = 5000000000"), 4, &["`context_window` is 5000000000"]);
    refused("[context]\nkeep_first = 1\ncompact_target_ratio = 1.5", 3, &["1.5"]);
    refused("[limits]\nmax_turns = 0", 2, &["max_turns is 0"]);
}

#[test]
fn anthropic_takes_no_sampling_settings() {
    refused(&entry("anthropic", "temperature = 0.7"), 4, &["`temperature`", "remove it"]);
    refused(&entry("anthropic", "seed = 7"), 4, &["`seed`", "remove it"]);
}

#[test]
fn a_key_in_any_wrong_place_is_not_shown() {
    let fields = [
        "api_key = KEY",
        "api_key = \"KEY",
        "api_key = [\"KEY\"]",
        "api_key = \"KEY\\nKEY\"",
        "api_key_env = \"KEY\"",
        "seed = \"KEY\"",
        "fallbacks = \"KEY\"",
        "fallbacks = [\"KEY\"]",
        "KEY = 1",
        "base_url = \"ftp://user:KEY@host/?key=KEY\"",
    ];
    fields.iter().for_each(|field| refused(&entry("openai", field), 4, &[]));
    refused(&entry("KEY", ""), 2, &[]);
    refused(&entry("local:KEY", ""), 2, &[]);
    refused("[agent]\nthinking = \"KEY\"", 2, &[]);
    refused("providers = \"KEY\"", 1, &[]);
}

#[tokio::test]
async fn a_missing_key_stops_the_start_even_on_a_fallback() {
    let text = "[providers.a]\nkind = \"local\"\nmodel = \"m\"\ncontext_window = 9000\nfallbacks = [\"b\"]\n\
        [providers.b]\nkind = \"openai\"\napi_key_env = \"BOWLINE_TEST_UNSET\"";
    let mut config = Config::parse(text, "b.toml").unwrap();
    let error = config.agent(Some("a")).await.unwrap_err();
    assert_eq!(error.message(), "b.toml:8: [providers.b] the key is missing: set BOWLINE_TEST_UNSET");
    config.agent.strict = true;
    assert!(config.agent(Some("a")).await.unwrap().config().fallbacks.is_empty());
}

#[test]
fn several_entries_need_a_choice() {
    let error = Config::parse(&entry("openai", ""), "b.toml").unwrap().resolve(None).unwrap_err();
    assert!(error.message().contains("set `default_provider` to one of a, spare"), "{error}");
}

#[test]
fn an_unreadable_or_huge_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("huge.toml");
    assert!(Config::load(&path).unwrap_err().message().contains("huge.toml"));
    std::fs::write(&path, "#".repeat(Config::MAX_BYTES + 1)).unwrap();
    assert!(Config::load(&path).unwrap_err().message().contains("larger than 1 MiB"));
    std::fs::write(&path, "€".repeat(Config::MAX_BYTES)).unwrap();
    assert!(Config::load(&path).unwrap_err().message().contains("larger than 1 MiB"));
    std::fs::write(&path, b"# caf\xe9").unwrap();
    assert!(Config::load(&path).unwrap_err().message().contains("save it as UTF-8"));
}
