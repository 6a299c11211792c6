//! What a wire protocol supplies, and what it is given.

use bowline_core::{Error, ErrorKind, ModelConfig, Protocol, StreamConfig};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::decode::{self, Decoder};
use crate::fit::{History, Rules, Tool};
use crate::writer::Document;

/// One wire protocol: an encoder and a decoder, both pure. URLs, keys and HTTP are not its concern.
pub(crate) trait Adapter: Sync {
    /// What the requested model accepts in a history.
    fn rules(&self, config: &StreamConfig, model: &ModelConfig) -> Rules;

    /// Writes the body, or refuses a setting that the vendor is certain to reject.
    fn encode(&self, request: &Request<'_>, body: &mut Document<'_>) -> Result<(), Error>;

    /// A header that the protocol itself needs.
    fn header(&self, _request: &Request<'_>) -> Option<(&'static str, &'static str)> {
        None
    }

    fn decoder(&self, request: &Request<'_>) -> AnyDecoder;
}

pub(crate) fn adapter_for(protocol: Protocol) -> Result<&'static dyn Adapter, Error> {
    match protocol {
        #[cfg(feature = "anthropic")]
        Protocol::Anthropic => Ok(&crate::anthropic::Anthropic),
        #[cfg(feature = "bedrock")]
        Protocol::Bedrock => Ok(&crate::bedrock::Bedrock),
        #[cfg(feature = "gemini")]
        Protocol::Gemini => Ok(&crate::gemini::Gemini),
        #[cfg(feature = "openai-chat")]
        Protocol::OpenAiChat => Ok(&crate::openai_chat::OpenAiChat),
        #[cfg(feature = "openai-responses")]
        Protocol::OpenAiResponses => Ok(&crate::openai_responses::OpenAiResponses),
        _ => Err(Error::config(format!("this build lacks the protocol: enable the cargo feature `{protocol}`"))),
    }
}

/// A decoder that is held in place. With many streams open, one in a box would be a cache miss for every delta.
pub(crate) enum AnyDecoder {
    #[cfg(feature = "anthropic")]
    Anthropic(decode::Sse<crate::anthropic::Events>),
    #[cfg(feature = "bedrock")]
    Bedrock(decode::Aws<crate::bedrock::Events>),
    #[cfg(feature = "gemini")]
    Gemini(decode::Sse<crate::gemini::Events>),
    #[cfg(feature = "openai-chat")]
    OpenAiChat(decode::Sse<crate::openai_chat::Events>),
    #[cfg(feature = "openai-responses")]
    OpenAiResponses(decode::Sse<crate::openai_responses::Events>),
}

impl AnyDecoder {
    #[inline]
    pub fn get(&mut self) -> &mut dyn Decoder {
        match *self {
            #[cfg(feature = "anthropic")]
            Self::Anthropic(ref mut decoder) => decoder,
            #[cfg(feature = "bedrock")]
            Self::Bedrock(ref mut decoder) => decoder,
            #[cfg(feature = "gemini")]
            Self::Gemini(ref mut decoder) => decoder,
            #[cfg(feature = "openai-chat")]
            Self::OpenAiChat(ref mut decoder) => decoder,
            #[cfg(feature = "openai-responses")]
            Self::OpenAiResponses(ref mut decoder) => decoder,
        }
    }
}

/// A request that has been checked and fitted. Read its history and tools here, not in `config`.
pub(crate) struct Request<'a> {
    pub config: &'a StreamConfig,
    pub model: &'a ModelConfig,
    /// The model id; never empty.
    pub id: &'a str,
    /// `None` where the system prompt is blank.
    pub system: Option<&'a str>,
    pub tools: &'a [Tool<'a>],
    pub history: &'a History<'a>,
    /// The [output cap](StreamConfig::output_cap).
    pub max_tokens: u32,
    /// The request's temperature, or else the model's. An `f32` of 0.7 is 0.7 here.
    pub temperature: Option<f64>,
}

impl Request<'_> {
    /// A thinking `budget` that is below the output cap, which it counts against. It gives way, though not below
    /// `least`: a window or a spending limit can force the cap down in mid-run, and that must not end the run.
    pub fn fit_budget(&self, budget: u32, least: u32) -> u32 {
        let (level, cap) = (self.config.thinking_level, self.max_tokens);
        if budget < cap {
            return budget;
        }
        let lowered = (cap / 2).max(least);
        tracing::warn!("`max_tokens` is {cap}, so `thinking_level` {level} gets {lowered} tokens, not {budget}");
        lowered
    }

    /// One id for the conversation, of at most 64 letters, digits, `_` and `-`.
    pub fn cache_key(&self) -> String {
        let hash = |text: &str, seed| format!("bowline-{:016x}", xxh3_64_with_seed(text.as_bytes(), seed));
        match self.config.cache_config.key.as_deref() {
            Some(key) if (1..=64).contains(&key.len()) && crate::fit::is_word(key) => key.to_owned(),
            Some(key) => hash(key, 0),
            None => {
                let first = self.config.messages.iter().find(|message| message.role() != bowline_core::Role::App);
                hash(&self.config.system_prompt, first.map_or(0, bowline_core::Message::fingerprint))
            }
        }
    }
}

/// The error for a setting that the vendor is certain to reject. The message names the setting.
pub(crate) fn refuse(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}
