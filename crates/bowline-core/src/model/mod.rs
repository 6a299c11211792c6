//! Which model to ask, where, and with which limits.

mod claude;
mod gateways;
mod google;
mod hosts;
mod id;
mod openai;
mod presets;
mod protocol;
mod quirks;
mod timeouts;
mod vendors;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::claude::{AnthropicVersion, ClaudeCompat, ClaudeLadder};
pub use self::google::{GeminiLadder, GoogleCompat};
pub(crate) use self::id::parse_name;
pub use self::openai::{
    MaxTokensField, OpenAiCompat, ReasoningEffortCeiling, ReasoningReplay, SeedField, TemperatureRule, ThinkingSwitch,
};
pub use self::protocol::{Endpoint, Protocol};
pub use self::timeouts::Timeouts;
use crate::{ClaudeThinking, CostConfig, Error, GeminiThinking, StreamConfig};

const DEFAULT_WINDOW: u32 = 128_000;
const DEFAULT_OUTPUT: u32 = 16_000;

/// A model, where it is served, and its limits. Start from a constructor, and set the fields that you need.
///
/// `Debug` shows no header value, no extra field's value and no credentials in the URL. `Serialize` writes them all.
///
/// ```
/// use bowline_core::ModelConfig;
///
/// assert_eq!(ModelConfig::claude_sonnet_5_5().context_window, 1_000_000);
///
/// let mut local = ModelConfig::local("http://localhost:8080/v1", "qwen3");
/// local.context_window = 32_768;
/// local.seed = Some(7);
/// ```
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelConfig {
    /// The id that is sent.
    pub id: String,
    /// A name for people.
    #[serde(default)]
    pub name: String,
    /// Who serves it, such as `anthropic`. Price tables are looked up by this and the id.
    #[serde(default)]
    pub provider: String,
    /// The wire protocol.
    pub protocol: Protocol,
    /// How the URL is formed and the key is presented.
    #[serde(default)]
    pub endpoint: Endpoint,
    /// What precedes the protocol's own path.
    pub base_url: String,
    /// The tokens that the model holds, prompt and output together.
    #[serde(default = "default::<DEFAULT_WINDOW>")]
    pub context_window: u32,
    /// The output cap that is sent when a request sets none.
    #[serde(default = "default::<DEFAULT_OUTPUT>")]
    pub max_tokens: u32,
    /// The highest output cap that the model takes, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_limit: Option<u32>,
    /// Its prices. `None` means unknown, not free.
    #[serde(default, deserialize_with = "crate::cost::deserialize_cost", skip_serializing_if = "Option::is_none")]
    pub cost: Option<CostConfig>,
    /// The sampling temperature, sent verbatim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// The sampling seed, sent verbatim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// Its quirks on Chat Completions or Responses. `None` is [`OpenAiCompat::default`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compat: Option<OpenAiCompat>,
    /// What it takes as a Claude model. `None` reads that from the id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claude_compat: Option<ClaudeCompat>,
    /// What it takes as a Gemini model. `None` reads that from the id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub google_compat: Option<GoogleCompat>,
    /// Further headers, as a gateway may need.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// A header that carries one id for each conversation, by which a server routes requests to its cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_header: Option<Cow<'static, str>>,
    /// Further top-level fields of the body, as a gateway may need.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub extra_body: Map<String, Value>,
    /// How long a request may wait.
    #[serde(default)]
    pub timeouts: Timeouts,
    #[serde(default, skip_serializing_if = "Not::not")]
    first_party: bool,
}

fn default<const VALUE: u32>() -> u32 {
    VALUE
}

impl ModelConfig {
    /// Checks that the model takes a temperature and a seed, each if it is to be sent.
    ///
    /// # Errors
    /// [`ErrorKind::Config`](crate::ErrorKind::Config), naming the setting that the vendor would reject or ignore.
    pub fn check_sampling(&self, temperature: bool, seed: bool) -> Result<(), Error> {
        let compat = self.compat.unwrap_or_default();
        let (takes_temperature, takes_seed) = match self.protocol {
            Protocol::Anthropic => (false, false),
            Protocol::OpenAiChat => (compat.temperature != TemperatureRule::Never, true),
            Protocol::OpenAiResponses => {
                (compat.temperature != TemperatureRule::Never, compat.supports_chat_fields_on_responses)
            }
            Protocol::Gemini => (true, true),
            Protocol::Bedrock => (self.claude(&self.id).is_none_or(|claude| claude.supports_temperature), false),
        };
        let refused = match (temperature && !takes_temperature, seed && !takes_seed) {
            (false, false) => return Ok(()),
            (true, false) => "`temperature`; remove it",
            (false, true) => "`seed`; remove it",
            (true, true) => "`temperature` or `seed`; remove both",
        };
        Err(Error::config(format!("{:?} on the {} protocol takes no {refused}", self.id, self.protocol)))
    }

    /// Whether a vendor's own constructor made this, so that the vendor's list prices apply.
    pub(crate) fn is_first_party(&self) -> bool {
        self.first_party
    }

    fn claude(&self, id: &str) -> Option<ClaudeCompat> {
        let imitation =
            || (self.protocol == Protocol::Anthropic && claude::is_other_family(id)).then(ClaudeCompat::imitation);
        self.claude_compat.or_else(|| ClaudeCompat::from_id(id)).or_else(imitation)
    }
}

impl StreamConfig {
    /// What the requested model takes as Claude: as declared, or else as its id says. `None` if the id does not tell.
    pub fn claude_compat(&self) -> Option<ClaudeCompat> {
        self.model_config.as_ref()?.claude(&self.model)
    }

    /// What the requested model takes as Gemini: as declared, or else as its id says.
    pub fn google_compat(&self) -> GoogleCompat {
        let declared = self.model_config.as_ref().and_then(|model| model.google_compat);
        declared.unwrap_or_else(|| GoogleCompat::from_id(&self.model))
    }

    /// The tokens that the model is told it may think for, where it takes a number. They count against the output cap.
    pub fn thinking_budget(&self) -> Option<u32> {
        match self.model_config.as_ref()?.protocol {
            Protocol::Gemini => match self.thinking_level.for_gemini(self.google_compat().thinking)? {
                GeminiThinking::Budget(tokens) => Some(tokens),
                _ => None,
            },
            Protocol::Anthropic | Protocol::Bedrock => {
                match self.thinking_level.for_claude(self.claude_compat()?.thinking)? {
                    ClaudeThinking::Budget(tokens) => Some(tokens),
                    ClaudeThinking::Effort(_) => None,
                }
            }
            Protocol::OpenAiChat | Protocol::OpenAiResponses => None,
        }
    }

    /// The output cap that is sent: `max_tokens`, or else the model's, raised if thinking would leave no room to answer.
    pub fn output_cap(&self) -> Option<u32> {
        const ANSWER_ROOM: u32 = 8_192;
        self.max_tokens.or_else(|| {
            let model = self.model_config.as_ref()?;
            let budget = self.thinking_budget().filter(|budget| *budget >= model.max_tokens);
            let raised = budget.map(|budget| (budget + ANSWER_ROOM).min(model.output_limit.unwrap_or(u32::MAX)));
            Some(raised.unwrap_or(model.max_tokens))
        })
    }
}

impl fmt::Debug for ModelConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelConfig")
            .field("id", &self.id)
            .field("name", &self.name)
            .field("provider", &self.provider)
            .field("protocol", &self.protocol)
            .field("endpoint", &self.endpoint)
            .field("base_url", &hosts::redacted(&self.base_url))
            .field("context_window", &self.context_window)
            .field("max_tokens", &self.max_tokens)
            .field("output_limit", &self.output_limit)
            .field("cost", &self.cost)
            .field("temperature", &self.temperature)
            .field("seed", &self.seed)
            .field("compat", &self.compat)
            .field("claude_compat", &self.claude_compat)
            .field("google_compat", &self.google_compat)
            .field("headers", &self.headers.keys())
            .field("session_header", &self.session_header)
            .field("extra_body", &self.extra_body.keys().collect::<Vec<_>>())
            .field("timeouts", &self.timeouts)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests;
