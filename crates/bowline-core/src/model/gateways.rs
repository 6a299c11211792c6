//! Clouds, gateways and local servers. None of them is priced: their rates are not the vendors' list prices.

use std::collections::BTreeMap;

use super::id::bare;
use super::{
    ClaudeCompat, DEFAULT_OUTPUT, DEFAULT_WINDOW, Endpoint, ModelConfig, OpenAiCompat, Protocol, Timeouts, hosts,
};

/// An output cap that nearly every model takes.
const MODEST_OUTPUT: u32 = 4_096;

impl ModelConfig {
    /// Any server that speaks `protocol`, with a window of 128,000 tokens and an output cap of 16,000.
    pub fn custom(protocol: Protocol, provider: &str, base_url: &str, id: &str, name: &str) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            provider: provider.into(),
            protocol,
            endpoint: Endpoint::Direct,
            base_url: base_url.into(),
            context_window: DEFAULT_WINDOW,
            max_tokens: DEFAULT_OUTPUT,
            output_limit: None,
            cost: None,
            temperature: None,
            seed: None,
            compat: None,
            claude_compat: None,
            google_compat: None,
            headers: BTreeMap::new(),
            session_header: hosts::session_header(base_url).map(Into::into),
            extra_body: serde_json::Map::new(),
            timeouts: Timeouts::default(),
            first_party: false,
        }
    }

    /// A Chat Completions server with these quirks, a window of 128,000 tokens and an output cap of 4,096.
    pub fn openai_compat(base_url: &str, id: &str, provider: &str, compat: OpenAiCompat) -> Self {
        let config = Self::custom(Protocol::OpenAiChat, provider, base_url, id, id);
        Self { max_tokens: MODEST_OUTPUT, compat: Some(compat), ..config }
    }

    /// A model on llama.cpp, vLLM or LM Studio, at a base URL such as `http://localhost:8080/v1`.
    pub fn local(base_url: &str, id: &str) -> Self {
        Self::openai_compat(base_url, id, "local", OpenAiCompat::local())
    }

    /// A model on Ollama, at a base URL such as `http://localhost:11434/v1`.
    ///
    /// The window is 4,096 tokens, Ollama's smallest default, because it drops what does not fit without an error.
    /// Set [`context_window`](Self::context_window) to what the model is loaded with.
    pub fn ollama(base_url: &str, id: &str) -> Self {
        Self { context_window: 4_096, ..Self::openai_compat(base_url, id, "ollama", OpenAiCompat::ollama()) }
    }

    /// A deployment on Azure OpenAI, through Responses. The base URL is the resource's, such as
    /// `https://NAME.openai.azure.com`.
    ///
    /// A deployment that is named after its model gets that model's quirks. Declare those of any other in
    /// [`compat`](Self::compat).
    pub fn azure(base_url: &str, deployment: &str) -> Self {
        let config = Self::custom(Protocol::OpenAiResponses, "azure", base_url, deployment, deployment);
        let compat = Some(OpenAiCompat::openai_model(deployment));
        Self { endpoint: Endpoint::Azure, compat, ..config }.with_known_limits()
    }

    /// Gemini or Claude on Vertex AI, whichever the id names. The location is a region, `global`, `us` or `eu`.
    pub fn vertex(project: &str, location: &str, id: &str) -> Self {
        let base_url = match location {
            "global" => "https://aiplatform.googleapis.com".into(),
            "us" | "eu" => format!("https://aiplatform.{location}.rep.googleapis.com"),
            region => format!("https://{region}-aiplatform.googleapis.com"),
        };
        let direct = if ClaudeCompat::from_id(id).is_some() { Self::anthropic(id, id) } else { Self::google(id, id) };
        let endpoint = Endpoint::Vertex { project: project.into(), location: location.into() };
        Self { endpoint, ..Self::custom(direct.protocol, "vertex", &base_url, id, id) }.with_limits_of(&direct)
    }

    /// A model, an inference profile or an ARN on Amazon Bedrock.
    pub fn bedrock(region: &str, id: &str) -> Self {
        let base_url = format!("https://bedrock-runtime.{region}.amazonaws.com");
        let endpoint = Endpoint::Bedrock { region: region.into() };
        let config = Self { endpoint, ..Self::custom(Protocol::Bedrock, "bedrock", &base_url, id, id) };
        match ClaudeCompat::from_id(id) {
            Some(_) => config.with_limits_of(&Self::anthropic(id, id)),
            None => Self { max_tokens: MODEST_OUTPUT, ..config },
        }
    }

    /// A model on OpenCode Zen, on the protocol that serves its family.
    pub fn opencode_zen(id: &str) -> Self {
        Self::opencode("opencode-zen", "https://opencode.ai/inference", ZEN_ROUTES, id)
    }

    /// A model on OpenCode Go, on the protocol that serves its family.
    pub fn opencode_go(id: &str) -> Self {
        Self::opencode("opencode-go", "https://opencode.ai/inference/go", GO_ROUTES, id)
    }

    fn opencode(provider: &str, root: &str, routes: &[Route], id: &str) -> Self {
        let name = bare(id);
        let route = routes.iter().chain(SHARED_ROUTES).find(|(prefix, _)| name.starts_with(prefix));
        let protocol = route.map_or(Protocol::OpenAiChat, |&(_, protocol)| protocol);
        let path = match protocol {
            Protocol::Anthropic => "anthropic/v1",
            Protocol::Gemini => "google",
            _ => "openai/v1",
        };
        let mut config = Self::custom(protocol, provider, &format!("{root}/{path}"), id, id);
        config.endpoint = Endpoint::Bearer;
        match protocol {
            Protocol::OpenAiResponses if name.starts_with("gpt-") => {
                config.compat = Some(OpenAiCompat::openai_model(id));
            }
            Protocol::OpenAiChat if name.starts_with("deepseek-") => config.compat = Some(OpenAiCompat::deepseek()),
            _ => {}
        }
        config
    }

    fn with_limits_of(self, model: &Self) -> Self {
        let Self { context_window, max_tokens, output_limit, .. } = *model;
        Self { context_window, max_tokens, output_limit, ..self }
    }
}

/// How an OpenCode id starts, and its protocol. The first match wins, and the rest speak Chat Completions.
type Route = (&'static str, Protocol);

const ZEN_ROUTES: &[Route] = &[("qwen3.8-max", Protocol::OpenAiChat), ("qwen3.8-omni-flash", Protocol::OpenAiChat)];
const GO_ROUTES: &[Route] = &[("minimax-m3.1-flash", Protocol::OpenAiChat), ("minimax-", Protocol::Anthropic)];
const SHARED_ROUTES: &[Route] = &[
    ("gpt-", Protocol::OpenAiResponses),
    ("grok-", Protocol::OpenAiResponses),
    ("muse-", Protocol::OpenAiResponses),
    ("subq-", Protocol::OpenAiResponses),
    ("claude-", Protocol::Anthropic),
    ("qwen", Protocol::Anthropic),
    ("gemini-", Protocol::Gemini),
];
