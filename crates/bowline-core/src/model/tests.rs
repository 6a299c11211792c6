use serde_json::json;

use super::*;

fn limits(model: &ModelConfig) -> (u32, u32) {
    (model.context_window, model.max_tokens)
}

#[test]
fn each_vendor_has_its_key_variable_and_default_limits() {
    type Constructor = fn(&str, &str) -> ModelConfig;
    let vendors: [(Constructor, &str, (u32, u32)); 12] = [
        (ModelConfig::anthropic, "ANTHROPIC_API_KEY", (200_000, 16_000)),
        (ModelConfig::openai, "OPENAI_API_KEY", (128_000, 4_096)),
        (ModelConfig::openai_responses, "OPENAI_API_KEY", (128_000, 16_000)),
        (ModelConfig::google, "GEMINI_API_KEY", (1_000_000, 8_192)),
        (ModelConfig::xai, "XAI_API_KEY", (131_072, 4_096)),
        (ModelConfig::groq, "GROQ_API_KEY", (128_000, 4_096)),
        (ModelConfig::deepseek, "DEEPSEEK_API_KEY", (1_000_000, 384_000)),
        (ModelConfig::mistral, "MISTRAL_API_KEY", (128_000, 4_096)),
        (ModelConfig::zai, "ZAI_API_KEY", (128_000, 4_096)),
        (ModelConfig::minimax, "MINIMAX_API_KEY", (1_000_000, 4_096)),
        (ModelConfig::qwen, "DASHSCOPE_API_KEY", (128_000, 4_096)),
        (ModelConfig::meta, "META_API_KEY", (1_048_576, 131_072)),
    ];
    for (constructor, variable, expected) in vendors {
        let model = constructor("unlisted", "Unlisted");
        assert_eq!((model.key_variables()[0], limits(&model)), (variable, expected));
        assert!(model.is_first_party() && ModelConfig::all_key_variables().any(|each| each == variable));
    }
}

#[test]
fn presets_are_found_by_name_or_id_and_leave_room_for_a_prompt() {
    for (name, model) in ModelConfig::presets() {
        assert_eq!(ModelConfig::preset(&name.to_uppercase()).as_ref(), Some(&model));
        assert_eq!(ModelConfig::preset(&model.id).as_ref(), Some(&model));
        assert!(model.max_tokens <= model.output_limit.unwrap_or(u32::MAX), "{name}");
        assert!(model.max_tokens < model.context_window / 5, "{name}");
    }
    assert_eq!(ModelConfig::preset("gpt-7"), None);
}

#[test]
fn a_presets_id_brings_its_limits_through_any_route() {
    assert_eq!(ModelConfig::anthropic("claude-opus-5", "Claude Opus 5"), ModelConfig::claude_opus_5());
    assert_eq!(limits(&ModelConfig::anthropic("claude-haiku-4-5-20251001", "")), (200_000, 32_000));
    assert_eq!(limits(&ModelConfig::bedrock("us-east-1", "us.anthropic.claude-opus-5-v1:0")), (1_000_000, 64_000));
    assert_eq!(limits(&ModelConfig::vertex("p", "global", "claude-haiku-4-5@20251001")), (200_000, 32_000));
    assert_eq!(limits(&ModelConfig::google("models/gemini-3.8-flash", "")), (1_048_576, 65_536));
    assert_eq!(limits(&ModelConfig::azure("https://a.openai.azure.com", "gpt-6-sol")), (1_050_000, 64_000));
    assert_eq!(limits(&ModelConfig::local("http://localhost:8080/v1", "glm-5.3")), (128_000, 4_096));
}

#[test]
fn a_key_variable_applies_only_on_its_vendors_own_https_host() {
    let variables = |url| ModelConfig::local(url, "m").key_variables();
    for url in ["https://api.openai.com", "HTTPS://API.OpenAI.com:443/v1/", "https://eu.api.openai.com/v1"] {
        assert_eq!(variables(url), ["OPENAI_API_KEY"], "{url}");
    }
    assert_eq!(variables("https://team.openai.azure.com/openai/v1"), ["AZURE_OPENAI_API_KEY"]);
    assert_eq!(ModelConfig::bedrock("us-gov-west-1", "m").key_variables(), ["AWS_BEARER_TOKEN_BEDROCK"]);
    for url in [
        "http://api.openai.com/v1",
        "https://api.openai.com:8443/v1",
        "https://api.openai.com.example/v1",
        "https://notapi.openai.com/v1",
        "https://api.openai.com@other.example/v1",
        "https://other.example\\.api.openai.com/v1",
        "https://other.example#.api.openai.com/v1",
        "https://other.example/https://api.openai.com",
        "https://bedrock-runtime.s3.amazonaws.com",
        "https://bedrock-runtime.s3-us-west-2.amazonaws.com",
        "api.openai.com",
        "",
    ] {
        assert!(variables(url).is_empty(), "{url}");
    }
}

#[test]
fn gateways_are_not_first_party_whatever_they_are_called() {
    let url = "https://api.openai.com/v1";
    for model in [
        ModelConfig::custom(Protocol::OpenAiChat, "openai", url, "gpt-5.5", ""),
        ModelConfig::openai_compat(url, "gpt-5.5", "openai", OpenAiCompat::openai()),
        ModelConfig::opencode_zen("gpt-5.5"),
        ModelConfig::vertex("p", "us", "gemini-3.8-flash"),
        ModelConfig::bedrock("us-east-1", "anthropic.claude-opus-5"),
    ] {
        assert!(!model.is_first_party(), "{model:?}");
    }
}

#[test]
fn opencode_routes_each_family_to_its_protocol() {
    use Protocol::{Anthropic, Gemini, OpenAiChat, OpenAiResponses};
    for (id, zen, go) in [
        ("grok-4.7", OpenAiResponses, OpenAiResponses),
        ("claude-opus-5", Anthropic, Anthropic),
        ("gemini-3.8-flash", Gemini, Gemini),
        ("qwen3.8-flash", Anthropic, Anthropic),
        ("qwen3.8-max", OpenAiChat, Anthropic),
        ("minimax-m3", OpenAiChat, Anthropic),
        ("minimax-m3.1-flash", OpenAiChat, OpenAiChat),
        ("kimi-k3", OpenAiChat, OpenAiChat),
    ] {
        assert_eq!((ModelConfig::opencode_zen(id).protocol, ModelConfig::opencode_go(id).protocol), (zen, go), "{id}");
    }
    let model = ModelConfig::opencode_go("claude-opus-5");
    assert_eq!(model.base_url, "https://opencode.ai/inference/go/anthropic/v1");
    assert_eq!(model.session_header.as_deref(), Some("x-opencode-session"));
}

#[test]
fn claudes_traits_follow_its_version_unless_declared() {
    let binds = |id| ClaudeCompat::from_id(id).map(|claude| claude.binds_signatures);
    assert_eq!(["claude-fable-5", "claude-opus-5", "claude-haiku-4-5"].map(binds), [Some(false); 3]);
    assert_eq!(["claude-fable-5-1", "claude-haiku-5-5", "claude-mythos-preview"].map(binds), [Some(true); 3]);
    assert_eq!(binds("amazon.nova-pro-v1:0"), None);

    let mut model = ModelConfig::bedrock("us-east-1", "arn:aws:bedrock:us-east-1:1:application-inference-profile/a");
    assert_eq!(StreamConfig::for_model(model.clone()).claude_compat(), None);
    model.claude_compat = ClaudeCompat::from_id("claude-opus-4-6");
    let declared = StreamConfig::for_model(model).claude_compat();
    assert_eq!(declared.map(|claude| claude.api_version.as_str()), Some("2023-06-01"));
}

#[test]
fn another_makers_model_on_anthropics_protocol_is_no_claude() {
    let on =
        |protocol, id| StreamConfig::for_model(ModelConfig::custom(protocol, "p", "http://h", id, id)).claude_compat();
    for id in ["MiniMax-M3", "zai-org/GLM-5.3", "qwen3-coder:30b", "devstral-small"] {
        assert_eq!(on(Protocol::Anthropic, id), Some(ClaudeCompat::imitation()), "{id}");
        assert_eq!(on(Protocol::Bedrock, id), None, "{id}");
    }
    assert_eq!(on(Protocol::Anthropic, "team-default"), None);
}

#[test]
fn sampling_that_a_vendor_rejects_is_refused_by_name() {
    for (model, takes_temperature, takes_seed) in [
        (ModelConfig::claude_haiku_4_5(), false, false),
        (ModelConfig::openai("gpt-4.1", ""), true, true),
        (ModelConfig::openai("o3", ""), false, true),
        (ModelConfig::openai_responses("gpt-4.1", ""), true, false),
        (ModelConfig::gpt_6_sol(), false, false),
        (ModelConfig::gemini_3_8_flash(), true, true),
        (ModelConfig::bedrock("us-east-1", "anthropic.claude-opus-4-6-v1"), true, false),
        (ModelConfig::bedrock("us-east-1", "anthropic.claude-opus-4-7"), false, false),
        (ModelConfig::local("http://localhost:8080/v1", "m"), true, true),
    ] {
        let refusal = |temperature, seed| model.check_sampling(temperature, seed).err().map(|error| error.to_string());
        assert_eq!(refusal(false, false), None);
        assert_eq!(
            refusal(true, false).map(|text| text.contains("`temperature`")),
            (!takes_temperature).then_some(true)
        );
        assert_eq!(refusal(false, true).map(|text| text.contains("`seed`")), (!takes_seed).then_some(true));
    }
}

#[test]
fn debug_shows_no_secret() {
    for url in [
        "https://me:SECRET@gateway.example/v1",
        "https://SECRET@gateway.example/v1?key=SECRET",
        "https://me:SECRET/SECRET@gateway.example/v1",
        "https://me:SECRET?SECRET@gateway.example/v1",
        "https://gateway.example/v1#SECRET",
        "me:SECRET@gateway.example",
    ] {
        let mut model = ModelConfig::local(url, "m");
        model.headers.insert("x-gateway-key".into(), "SECRET".into());
        model.extra_body.insert("api_key".into(), "SECRET".into());
        let shown = format!("{model:#?}");
        assert!(!shown.contains("SECRET") && shown.contains("x-gateway-key"), "{shown}");
    }
}

#[test]
fn a_saved_model_reloads_and_needs_few_fields() -> serde_json::Result<()> {
    let others = [ModelConfig::opencode_go("qwen3.8-max"), ModelConfig::vertex("p", "eu", "gemini-4-argon")];
    for model in ModelConfig::presets().map(|(_, model)| model).chain(others) {
        assert_eq!(serde_json::from_value::<ModelConfig>(json!(model))?, model);
    }
    let saved = json!({"id": "m", "protocol": "openai-chat", "base_url": "u", "compat": {"supports_store": true}});
    let compat = Some(OpenAiCompat { supports_store: true, ..OpenAiCompat::default() });
    let expected = ModelConfig { compat, ..ModelConfig::custom(Protocol::OpenAiChat, "", "u", "m", "") };
    assert_eq!(serde_json::from_value::<ModelConfig>(saved)?, expected);
    Ok(())
}

#[test]
fn protocol_names_agree_between_text_and_serde() {
    for protocol in Protocol::ALL {
        assert_eq!(json!(protocol), protocol.to_string());
        assert_eq!(protocol.to_string().to_uppercase().replace('-', "_").parse(), Ok(protocol));
    }
    assert!("openai".parse::<Protocol>().is_err_and(|error| error.message().contains("openai-responses")));
}

#[test]
fn ollama_is_assumed_to_have_its_smallest_window() {
    assert_eq!(ModelConfig::ollama("http://localhost:11434/v1", "qwen3").context_window, 4_096);
}
