//! Which model to use. Flags become an entry of the configuration, so that flags and files take one path.

use bowline::{Config, Error, ModelConfig, Protocol, ProviderConfig};

use crate::args::Choice;

/// The name of an entry that was made from flags.
const FROM_FLAGS: &str = "command-line";

/// The vendors whose keys are looked for, in order, each with the model that is used unless another is named.
const VENDORS: [(&str, &str); 11] = [
    ("anthropic", "claude_sonnet_5_5"),
    ("openai_responses", "gpt_6_sol"),
    ("google", "gemini_3_8_flash"),
    ("xai", "grok_4_7"),
    ("mistral", "mistral_large_4"),
    ("deepseek", "deepseek-flash"),
    ("zai", "glm_5_3"),
    ("qwen", "qwen_3_8_max"),
    ("groq", "openai/gpt-oss-120b"),
    ("minimax", "MiniMax-M3"),
    ("meta", "muse-spark-1.3"),
];

const CHOICES: &str = "no model is set up. Do one of these:
  Set a vendor's key       export ANTHROPIC_API_KEY=…  (or another from `bowline models`)
  Use a local server       --base-url http://localhost:8080/v1 [--model ID] [--protocol NAME]
  Name providers in a file --config FILE, or bowline.toml in this folder
  Try it with no key       bowline demo";

/// `config` with what `choice` asks for, and the name of the entry to use.
pub fn choose(config: &Config, choice: &Choice, needs_key: bool) -> Result<(Config, String), Error> {
    let preset = choice.model.as_deref().and_then(ModelConfig::preset);
    let is_in_file = choice.base_url.is_none() && (choice.provider.is_some() || !config.providers.is_empty());
    if is_in_file && let Some((name, entry)) = in_file(config, choice, preset.as_ref())? {
        let mut config = config.clone();
        config.providers.insert(name.clone(), entry);
        return Ok((config, name));
    }
    let entry = match (&choice.base_url, &preset) {
        (Some(url), _) => at_url(url, choice),
        (None, Some(preset)) => of_preset(preset),
        (None, None) => with_key(choice.model.as_deref(), needs_key)?,
    };
    // A clone would blame the file for a fault in the flags.
    let mut own = Config::default();
    (own.agent, own.context, own.limits) = (config.agent.clone(), config.context.clone(), config.limits.clone());
    own.providers.insert(FROM_FLAGS.into(), entry);
    Ok((own, FROM_FLAGS.into()))
}

/// As [`choose`], with the entry in use in the place of the default one. A preset that leaves it is chosen afresh.
pub fn choose_next(config: &Config, in_use: &(Config, String), choice: &Choice) -> Result<(Config, String), Error> {
    let (chosen, name) = in_use;
    let preset = choice.model.as_deref().and_then(ModelConfig::preset);
    let mut current = if config.providers.contains_key(name) { config.clone() } else { chosen.clone() };
    current.default_provider = Some(name.clone());
    let leaves = choice.model.is_none() || in_file(&current, choice, preset.as_ref())?.is_none();
    let has_start = choice.provider.is_some() || config.resolve(None).is_ok();
    choose(if leaves && has_start { config } else { &current }, choice, true)
}

/// A local server, which is free. One that takes a key or serves a preset is a gateway, and must not pass for free.
fn at_url(url: &str, choice: &Choice) -> ProviderConfig {
    let protocol = choice.protocol.unwrap_or(Protocol::OpenAiChat);
    // Only by name, since a local server may have a model under a preset's id.
    let preset = ModelConfig::presets().find(|(name, _)| choice.model.as_deref() == Some(name)).map(|(_, model)| model);
    let served = match (preset, &choice.model) {
        (Some(preset), _) if preset.protocol == protocol => of_preset(&preset),
        (Some(preset), _) => entry(&format!("custom:{protocol}"), &preset.id),
        (None, Some(id)) if choice.api_key_env.is_some() => entry(&format!("custom:{protocol}"), id),
        (None, id) => ProviderConfig { kind: format!("local:{protocol}"), model: id.clone(), ..Default::default() },
    };
    ProviderConfig { base_url: Some(url.into()), api_key_env: choice.api_key_env.clone(), ..served }
}

/// The file's entry, with the model that was asked for. There is none when that is a preset of one vendor, and the
/// entry, which nobody named, is at another's own address.
fn in_file(
    config: &Config,
    choice: &Choice,
    preset: Option<&ModelConfig>,
) -> Result<Option<(String, ProviderConfig)>, Error> {
    let resolved = config.resolve(choice.provider.as_deref())?;
    let mut entry = config.providers.get(&resolved.name).cloned().unwrap_or_default();
    let Some(model) = &choice.model else { return Ok(Some((resolved.name, entry))) };
    let is_vendor = VENDORS.iter().any(|(kind, _)| kind.trim_end_matches("_responses") == resolved.model.provider);
    let is_other = preset.is_some_and(|preset| preset.provider != resolved.model.provider);
    if is_vendor && is_other && entry.base_url.is_none() && choice.provider.is_none() {
        return Ok(None);
    }
    let is_own = [model, preset.map_or(model, |preset| &preset.id)].contains(&&resolved.model.id);
    if resolved.model.provider != "local" && !is_own {
        // These described the entry's own model. On a local entry they describe the server.
        (entry.input_price_per_mtok, entry.output_price_per_mtok, entry.context_window) = (None, None, None);
    }
    entry.model = Some(model.clone());
    Ok(Some((resolved.name, entry)))
}

fn of_preset(preset: &ModelConfig) -> ProviderConfig {
    entry(if preset.protocol == Protocol::OpenAiResponses { "openai_responses" } else { &preset.provider }, &preset.id)
}

/// The first vendor whose key is set. A request that is only printed needs none.
fn with_key(model: Option<&str>, needs_key: bool) -> Result<ProviderConfig, Error> {
    let mut entries = VENDORS.iter().map(|(kind, usual)| entry(kind, model.unwrap_or(usual)));
    let keyless = entries.clone().next().filter(|_| !needs_key && model.is_none());
    entries.find(|entry| entry.resolve_api_key().is_some()).or(keyless).ok_or_else(|| match model {
        Some(model) => Error::config(format!("{model:?} is not in `bowline models`, and {CHOICES}")),
        None => Error::config(CHOICES),
    })
}

fn entry(kind: &str, model: &str) -> ProviderConfig {
    ProviderConfig { kind: kind.into(), model: Some(model.into()), ..ProviderConfig::default() }
}
