//! What the fields of a sound file come to.

use std::time::Duration;

use bowline::*;
use serde_json::{Value, json};

fn parse(text: &str) -> Config {
    Config::parse(text, "b.toml").unwrap()
}

fn entry(fields: &str) -> ResolvedProvider {
    parse(&format!("[providers.a]\n{fields}")).resolve(None).unwrap()
}

fn body(agent: &Agent) -> String {
    encode_request(&agent.next_request("Hi").unwrap()).unwrap().body_pretty()
}

#[test]
fn a_file_as_people_save_it_reads_as_the_clean_one() {
    let clean = "[providers.a]\nkind = \"openai\"\nmodel = \"m\"\napi_key = \"k\"\nbase_url = \"http://h/v1\"\n\
        input_price_per_mtok = 2.0\noutput_price_per_mtok = 8.0\n[agent]\nthinking = \"high\"\n";
    let messy = "\u{feff}\r\n[providers.a]\r\nkind = \"OpenAI\"\r\nmodel = \" m\"\r\napi_key = \"k\\n\"\r\n\r\n\
        base_url = \"http://h/v1/\"\r\ninput_price_per_mtok = 2\r\noutput_price_per_mtok = 8\r\n[agent]\r\nthinking = \"High\"";
    let request = |text| parse(text).offline_agent(None).unwrap().next_request("Hi").unwrap();
    assert_eq!(request(messy), request(clean));
    assert_eq!(request(clean).api_key, "k");
}

#[test]
fn every_kind_resolves_to_its_protocol_and_address() {
    let vertex = "https://us-east5-aiplatform.googleapis.com/v1/projects/p1/locations/us-east5";
    let cases = [
        ("anthropic", "", Protocol::Anthropic, "https://api.anthropic.com/v1"),
        ("openai", "", Protocol::OpenAiChat, "https://api.openai.com/v1"),
        ("openai-responses", "", Protocol::OpenAiResponses, "https://api.openai.com/v1"),
        ("google", "", Protocol::Gemini, "https://generativelanguage.googleapis.com"),
        ("xai", "", Protocol::OpenAiChat, "https://api.x.ai/v1"),
        ("groq", "", Protocol::OpenAiChat, "https://api.groq.com/openai/v1"),
        ("deepseek", "", Protocol::OpenAiChat, "https://api.deepseek.com"),
        ("mistral", "", Protocol::OpenAiChat, "https://api.mistral.ai/v1"),
        ("zai", "", Protocol::OpenAiChat, "https://api.z.ai/api/paas/v4"),
        ("minimax", "", Protocol::OpenAiChat, "https://api.minimax.io/v1"),
        ("qwen", "", Protocol::OpenAiChat, "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"),
        ("meta", "", Protocol::OpenAiChat, "https://api.meta.ai/v1"),
        ("opencode_zen", "", Protocol::OpenAiChat, "https://opencode.ai/inference/openai/v1"),
        ("opencode_go", "", Protocol::OpenAiChat, "https://opencode.ai/inference/go/openai/v1"),
        ("local", "", Protocol::OpenAiChat, "http://localhost:8080/v1"),
        ("local:anthropic", "", Protocol::Anthropic, "http://localhost:8080/v1"),
        ("ollama", "", Protocol::OpenAiChat, "http://localhost:11434/v1"),
        ("openai_compat", "http://h/v1", Protocol::OpenAiChat, "http://h/v1"),
        ("custom:gemini", "http://h", Protocol::Gemini, "http://h"),
        ("azure", "https://r.openai.azure.com", Protocol::OpenAiResponses, "https://r.openai.azure.com"),
        ("vertex", vertex, Protocol::Gemini, "https://us-east5-aiplatform.googleapis.com"),
        ("bedrock", "http://h", Protocol::Bedrock, "http://h"),
    ];
    for (kind, url, protocol, address) in cases {
        let url = if url.is_empty() { String::new() } else { format!("base_url = {url:?}") };
        let model = entry(&format!("kind = {kind:?}\nmodel = \"m\"\n{url}")).model;
        assert_eq!((model.protocol, model.base_url.as_str()), (protocol, address), "{kind}");
    }
    let endpoint = |kind, url| entry(&format!("kind = {kind:?}\nmodel = \"m\"\nbase_url = {url:?}")).model.endpoint;
    assert_eq!(endpoint("vertex", vertex), Endpoint::Vertex { project: "p1".into(), location: "us-east5".into() });
    let region = "eu-west-3".into();
    assert_eq!(endpoint("bedrock", "https://bedrock-runtime.eu-west-3.amazonaws.com"), Endpoint::Bedrock { region });
}

#[test]
fn a_preset_brings_its_id_limits_and_protocol() {
    assert_eq!(entry("kind = \"anthropic\"").model.id, "claude-sonnet-5-5");
    let sol = entry("kind = \"openai\"\nmodel = \"gpt_6_sol\"");
    assert_eq!((&*sol.model.id, sol.model.protocol, sol.compact_at), ("gpt-6-sol", Protocol::OpenAiResponses, 840_000));
}

#[test]
fn elsewhere_than_at_its_vendor_an_id_is_sent_as_typed() {
    let id =
        |kind, model| entry(&format!("kind = {kind:?}\nmodel = {model:?}\nbase_url = \"https://h.example\"")).model.id;
    assert_eq!([id("azure", "gpt-5-5"), id("openai_compat", "GLM-5.3")], ["gpt-5-5", "GLM-5.3"]);
    assert_eq!(id("openai_compat", "glm_5_3"), "glm-5.3");
    assert_eq!(entry("kind = \"zai\"\nmodel = \"GLM-5.3\"").model.id, "glm-5.3");
}

#[test]
fn a_vendors_host_gets_that_vendors_quirks_from_any_kind() {
    use bowline::OpenAiCompat;

    for kind in ["openai", "openai_compat", "custom"] {
        let compat = |url| entry(&format!("kind = {kind:?}\nmodel = \"m\"\nbase_url = {url:?}")).model.compat;
        assert_eq!(compat("https://api.mistral.ai/v1"), Some(OpenAiCompat::mistral()), "{kind}");
        assert_eq!(compat("https://openrouter.ai/api/v1"), Some(OpenAiCompat::openrouter()), "{kind}");
    }
    let responses = entry("kind = 'custom:openai-responses'\nmodel = 'gpt-6'\nbase_url = 'https://api.openai.com/v1'");
    assert_eq!(responses.model.compat, Some(OpenAiCompat::openai_model("gpt-6")));
}

#[test]
fn prices_need_both_halves_and_a_local_entry_is_free() {
    let half = ProviderConfig { input_price_per_mtok: Some(1.0), ..ProviderConfig::default() };
    assert_eq!(half.pricing(), None);
    let whole = ProviderConfig { output_price_per_mtok: Some(4.0), ..half };
    assert_eq!(whole.pricing(), Some(Pricing { input_per_mtok: 1.0, output_per_mtok: 4.0 }));

    assert_eq!(entry("kind = \"local\"").model.cost, Some(CostConfig::new(0.0, 0.0)));
    assert_eq!(entry("kind = \"custom\"\nmodel = \"m\"\nbase_url = \"http://h\"").model.cost, None);
    let priced = entry("kind = \"local\"\ninput_price_per_mtok = 1\noutput_price_per_mtok = 4");
    assert_eq!(priced.model.cost, Some(CostConfig::new(1.0, 4.0)));
}

#[test]
fn the_variable_is_preferred_when_it_is_set_and_not_empty() {
    // Cargo sets these for a test: the first to the crate's name, and the second to nothing.
    let key = |variable: &str| {
        let (api_key_env, api_key) = (Some(variable.into()), Some(" inline\n".into()));
        ProviderConfig { api_key_env, api_key, ..ProviderConfig::default() }.resolve_api_key().unwrap()
    };
    assert_eq!(
        [key("CARGO_PKG_NAME"), key("CARGO_PKG_VERSION_PRE"), key("BOWLINE_TEST_UNSET")],
        ["bowline", "inline", "inline"]
    );
    assert_eq!(
        entry("kind = \"openai\"\napi_key_env = \"CARGO_PKG_NAME\"").key,
        KeySource::Variable("CARGO_PKG_NAME".into())
    );
    assert_eq!(entry("kind = \"openai\"\nbase_url = \"https://elsewhere.example/v1\"").key, KeySource::NotNeeded);
}

#[test]
fn debug_hides_the_key_and_serialize_gives_back_what_was_typed() {
    let config = parse("[providers.a]\nkind = \"OpenAI\"\napi_key = \"hunter2\"\nseed = 3");
    assert!(!format!("{config:?} {:?} {:?}", config.resolve(None), config.offline_agent(None)).contains("hunter2"));
    let saved = serde_json::to_value(&config.providers["a"]).unwrap();
    assert_eq!(saved, json!({"kind": "OpenAI", "api_key": "hunter2", "seed": 3}));
    assert_eq!(serde_json::from_value::<ProviderConfig>(saved).unwrap(), config.providers["a"]);
}

#[test]
fn sampling_is_sent_verbatim_or_not_at_all() {
    let agent = |fields| {
        parse(&format!("[providers.a]\nkind = \"local\"\nmodel = \"m\"\n{fields}")).offline_agent(None).unwrap()
    };
    let sampled = body(&agent("temperature = 0.7\nseed = 42"));
    assert!(sampled.contains("\"temperature\": 0.7") && sampled.contains("\"seed\": 42"), "{sampled}");
    assert_eq!(serde_json::from_str::<Value>(&sampled).unwrap()["temperature"], json!(0.7));
    assert!(!body(&agent("")).contains("temperature"));
}

#[test]
fn retries_default_to_three_with_a_cap_of_a_minute() {
    let retry = |fields| entry(&format!("kind = \"local\"\n{fields}")).retry;
    assert_eq!((retry("").max_retries, retry("").retry_after_cap), (3, Duration::from_secs(60)));
    let own = retry("max_retries = 0\nretry_after_cap_secs = 5");
    assert_eq!((own.max_retries, own.retry_after_cap), (0, Duration::from_secs(5)));
}

#[test]
fn the_other_tables_change_only_what_they_name() {
    let text = "[providers.a]\nkind = \"local\"\nmodel = \"m\"\ncontext_window = 50000\n\
        [agent]\nsystem_prompt = \"Be brief.\"\nthinking = \"low\"\nmax_tokens = 77\ncompaction = \"Economy\"\nmax_cost_usd = 2\n\
        [context]\nkeep_recent = 3\ncompact_headroom_turns = 0\ntool_output_max_lines_overrides = { bash = 9 }\n\
        [limits]\nmax_duration_secs = 5\nmax_consecutive_identical_tool_calls = 0";
    let agent = parse(text).offline_agent(None).unwrap();
    let (config, request) = (agent.config(), agent.next_request("Hi").unwrap());
    assert_eq!(
        (&*request.system_prompt, request.thinking_level, request.max_tokens),
        ("Be brief.", ThinkingLevel::Low, Some(77))
    );
    assert_eq!(config.budget.as_ref().unwrap().limit_usd(), 2.0);
    assert!(matches!(config.compaction_strategy.as_ref().unwrap().trigger(), Trigger::Economy(_)));

    let mut context =
        ContextConfig { keep_recent: 3, compact_headroom_turns: None, ..ContextConfig::from_context_window(50_000) };
    context.tool_output_max_lines_overrides.insert("bash".into(), 9);
    assert_eq!(config.context_config, Some(context));
    let limits = ExecutionLimits::default().with_max_duration(Duration::from_secs(5));
    assert_eq!(config.execution_limits, Some(limits.with_max_consecutive_identical_tool_calls(None)));
}

#[test]
fn openais_default_model_takes_tools_while_thinking_and_still_takes_a_seed() {
    assert_eq!(entry("kind = \"openai\"").model.protocol, Protocol::OpenAiResponses);
    assert_eq!(entry("kind = \"openai\"\nseed = 7").model.protocol, Protocol::OpenAiChat);
}
