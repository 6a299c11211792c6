//! Values that both protocols' streams hold.

use std::borrow::Cow;

use bowline_core::{Error, Usage};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::decode::parse;

/// A member that is a string, except on the few servers that put an array or an object there.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Loose<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Loose<'a> {
    /// The string, which is empty if the member is absent or anything else.
    #[inline]
    pub fn text(self) -> Result<Cow<'a, str>, Error> {
        let json = self.0.map_or("", RawValue::get);
        match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(text) if text.contains('\\') => parse(json).map(Cow::Owned),
            text => Ok(text.unwrap_or_default().into()),
        }
    }

    /// The JSON of the array or object, if it is one.
    #[inline]
    pub fn tree(self) -> Option<&'a str> {
        self.0.map(RawValue::get).filter(|json| json.starts_with(['[', '{']))
    }
}

/// The breakdown of the prompt's tokens, or of the output's.
#[derive(Default, Deserialize)]
pub(crate) struct Details {
    pub cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    cache_write_tokens_details: Option<Lifetimes>,
    reasoning_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct Lifetimes {
    ttl_12h_tokens: Option<u64>,
}

/// Token counts as both protocols give them: the prompt includes what was cached, and the output the reasoning.
pub(crate) struct Counts {
    pub prompt: Option<u64>,
    pub output: Option<u64>,
    pub total: Option<u64>,
    pub of_prompt: Details,
    pub of_output: Details,
}

impl Counts {
    pub fn usage(self) -> Usage {
        let [prompt, output, cache_read, cache_write, reasoning] = [
            self.prompt,
            self.output,
            self.of_prompt.cached_tokens,
            self.of_prompt.cache_write_tokens,
            self.of_output.reasoning_tokens,
        ]
        .map(Option::unwrap_or_default);
        // xAI counts reasoning beside the output, which shows in the total.
        let with_reasoning = output.saturating_add(reasoning);
        let output = if self.total == prompt.checked_add(with_reasoning) { with_reasoning } else { output };
        let long_lived = self.of_prompt.cache_write_tokens_details.and_then(|lifetimes| lifetimes.ttl_12h_tokens);
        Usage {
            input: prompt.saturating_sub(cache_read).saturating_sub(cache_write),
            output,
            cache_read,
            cache_write,
            cache_write_1h: long_lived.unwrap_or(0).min(cache_write),
            reasoning: reasoning.min(output),
        }
    }
}
