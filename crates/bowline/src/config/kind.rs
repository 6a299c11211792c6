//! What an entry's `kind` means: one row for each.

use super::ProviderConfig;
use super::source::{Fault, shown, suggest};
use crate::{ModelConfig, OpenAiCompat, Protocol};

/// How a kind makes its model.
#[derive(Clone, Copy)]
enum Maker {
    /// From the id, at the vendor's own address unless the entry gives another.
    Vendor(fn(&str, &str) -> ModelConfig),
    /// From the id, at an address that depends on it.
    Gateway(fn(&str) -> ModelConfig),
    /// From the entry's address, or this one, and the id. The server is asked for what the entry leaves out.
    Local(fn(&str, &str) -> ModelConfig, &'static str),
    /// From the entry's address, if it has one, and the id.
    Placed(fn(Option<&str>, &str) -> Result<ModelConfig, &'static str>),
}

const KINDS: &[(&str, Maker)] = &[
    ("anthropic", Maker::Vendor(ModelConfig::anthropic)),
    ("openai", Maker::Vendor(ModelConfig::openai)),
    ("openai_responses", Maker::Vendor(ModelConfig::openai_responses)),
    ("google", Maker::Vendor(ModelConfig::google)),
    ("xai", Maker::Vendor(ModelConfig::xai)),
    ("groq", Maker::Vendor(ModelConfig::groq)),
    ("deepseek", Maker::Vendor(ModelConfig::deepseek)),
    ("mistral", Maker::Vendor(ModelConfig::mistral)),
    ("zai", Maker::Vendor(ModelConfig::zai)),
    ("minimax", Maker::Vendor(ModelConfig::minimax)),
    ("qwen", Maker::Vendor(ModelConfig::qwen)),
    ("meta", Maker::Vendor(ModelConfig::meta)),
    ("opencode_zen", Maker::Gateway(ModelConfig::opencode_zen)),
    ("opencode_go", Maker::Gateway(ModelConfig::opencode_go)),
    ("local", Maker::Local(ModelConfig::local, "http://localhost:8080/v1")),
    ("ollama", Maker::Local(ModelConfig::ollama, "http://localhost:11434/v1")),
    ("openai_compat", Maker::Placed(openai_compat)),
    ("custom", Maker::Placed(custom)),
    ("azure", Maker::Placed(azure)),
    ("vertex", Maker::Placed(vertex)),
    ("bedrock", Maker::Placed(bedrock)),
];

/// The model of an entry that names none.
const DEFAULT_MODELS: &[(&str, &str)] = &[("anthropic", "claude_sonnet_5_5"), ("openai", "gpt_5_5")];

#[derive(Clone, Copy)]
pub(super) struct Kind {
    pub name: &'static str,
    maker: Maker,
    protocol: Option<Protocol>,
}

impl Kind {
    pub fn parse(typed: &str) -> Result<Self, Fault> {
        let (typed, protocol) = typed.split_once(':').map_or((typed, None), |(kind, protocol)| (kind, Some(protocol)));
        let wanted = typed.trim().to_ascii_lowercase().replace('-', "_");
        let Some(&(name, maker)) = KINDS.iter().find(|(name, _)| *name == wanted) else {
            let problem =
                if wanted.is_empty() { "`kind` is missing".into() } else { format!("unknown kind `{}`", shown(typed)) };
            return Err(Fault::at("kind", format!("{problem}; {}", suggest(&wanted, KINDS.iter().map(|kind| kind.0)))));
        };
        if protocol.is_some() && !["local", "custom", "azure"].contains(&name) {
            return Err(Fault::at(
                "kind",
                format!("the kind `{name}` has its own protocol; remove the part after the colon"),
            ));
        }
        let protocol = protocol.map(|name| shown(name.trim()).parse()).transpose();
        let protocol = protocol.map_err(|error| Fault::of("kind", &error))?;
        Ok(Self { name, maker, protocol })
    }

    /// Whether the server can be asked for its model and window.
    pub fn is_local(self) -> bool {
        matches!(self.maker, Maker::Local(..))
    }

    /// Whether [`model`](Self::model) may need the environment.
    pub fn is_cloud(self) -> bool {
        ["azure", "vertex", "bedrock"].contains(&self.name)
    }

    pub fn default_model(self) -> Option<&'static str> {
        DEFAULT_MODELS.iter().find(|(kind, _)| *kind == self.name).map(|(_, model)| *model)
    }

    /// The model `id` at the entry's address. `id` may be the name of a preset.
    pub fn model(self, entry: &ProviderConfig, id: &str) -> Result<ModelConfig, Fault> {
        // Elsewhere than at a vendor, what resembles a preset's id may well be the id or deployment that is meant.
        let is_at_vendor = matches!(self.maker, Maker::Vendor(_)) && entry.base_url.is_none();
        let preset = ModelConfig::preset(id).filter(|_| is_at_vendor || !self.is_local() && !id.contains(['-', '.']));
        let id = preset.as_ref().map_or(id, |preset| &preset.id);
        let url = entry.base_url.as_deref().map(|url| url.trim().trim_end_matches('/'));
        let at = |mut model: ModelConfig| {
            url.into_iter().for_each(|url| model.base_url = url.into());
            model
        };
        let mut model = match self.maker {
            // A seed exists on Chat Completions alone, so an entry with one is not moved to Responses.
            Maker::Vendor(make) if url.is_some() || entry.seed.is_some() => at(make(id, id)),
            Maker::Vendor(make) => own_preset(make(id, id)),
            Maker::Gateway(make) => at(make(id)),
            Maker::Local(make, usual) => make(url.unwrap_or(usual), id),
            Maker::Placed(make) => make(url, id).map_err(|cure| Fault::at("base_url", cure))?,
        };
        model.protocol = self.protocol.unwrap_or(model.protocol);
        if matches!(model.protocol, Protocol::OpenAiChat | Protocol::OpenAiResponses) {
            model.compat = compat_of_host(&model).or(model.compat);
        }
        Ok(model)
    }
}

/// The quirks of the vendor whose host `model` is at, whichever kind led there.
fn compat_of_host(model: &ModelConfig) -> Option<OpenAiCompat> {
    let own =
        |(_, maker): &(&str, Maker)| if let Maker::Vendor(make) = maker { Some(make(&model.id, "")) } else { None };
    match model.key_variables() {
        [] => None,
        ["OPENROUTER_API_KEY"] => Some(OpenAiCompat::openrouter()),
        ["CEREBRAS_API_KEY"] => Some(OpenAiCompat::cerebras()),
        keys => KINDS
            .iter()
            .filter_map(own)
            .find(|own| own.key_variables() == keys)
            .map(|own| own.compat.unwrap_or_default()),
    }
}

/// A preset knows which of its vendor's protocols the model needs for tools.
fn own_preset(model: ModelConfig) -> ModelConfig {
    let is_it = |preset: &ModelConfig| (&preset.provider, &preset.id) == (&model.provider, &model.id);
    let preset = ModelConfig::presets().map(|(_, preset)| preset).find(is_it);
    preset.filter(|_| model.protocol == Protocol::OpenAiChat).unwrap_or(model)
}

const NEEDS_URL: &str = "`base_url` is missing; give the address that precedes the protocol's own path";

fn openai_compat(url: Option<&str>, id: &str) -> Result<ModelConfig, &'static str> {
    Ok(ModelConfig::openai_compat(url.ok_or(NEEDS_URL)?, id, "openai_compat", OpenAiCompat::default()))
}

fn custom(url: Option<&str>, id: &str) -> Result<ModelConfig, &'static str> {
    Ok(ModelConfig::custom(Protocol::OpenAiChat, "custom", url.ok_or(NEEDS_URL)?, id, id))
}

fn azure(url: Option<&str>, id: &str) -> Result<ModelConfig, &'static str> {
    let url = url.map(String::from).or_else(|| variable("AZURE_OPENAI_ENDPOINT"));
    Ok(ModelConfig::azure(&url.ok_or("the resource is unknown; set `base_url` or AZURE_OPENAI_ENDPOINT")?, id))
}

fn vertex(url: Option<&str>, id: &str) -> Result<ModelConfig, &'static str> {
    let segment = |name| url?.split('/').skip_while(|each| *each != name).nth(1).map(String::from);
    let project = segment("projects").or_else(|| variable("GOOGLE_CLOUD_PROJECT"));
    let project = project.ok_or(
        "the project is unknown; set GOOGLE_CLOUD_PROJECT, or end `base_url` with /projects/ID/locations/NAME",
    )?;
    let location = segment("locations").or_else(|| variable("GOOGLE_CLOUD_LOCATION"));
    let mut model = ModelConfig::vertex(&project, location.as_deref().unwrap_or("global"), id);
    if let Some(url) = url {
        let root = url.split_once("/projects/").map_or(url, |(root, _)| root);
        model.base_url = root.trim_end_matches("/v1").trim_end_matches("/v1beta1").into();
    }
    Ok(model)
}

fn bedrock(url: Option<&str>, id: &str) -> Result<ModelConfig, &'static str> {
    let in_host = url.and_then(|url| url.split('.').skip_while(|label| !label.contains("bedrock-runtime")).nth(1));
    let region =
        in_host.map(String::from).or_else(|| variable("AWS_REGION")).or_else(|| variable("AWS_DEFAULT_REGION"));
    // Only a signature needs the region once there is an address.
    let region = region.or(url.map(|_| "us-east-1".into()));
    let mut model = ModelConfig::bedrock(&region.ok_or("the region is unknown; set `base_url` or AWS_REGION")?, id);
    url.into_iter().for_each(|url| model.base_url = url.into());
    Ok(model)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
