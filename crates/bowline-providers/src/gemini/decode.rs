//! The response stream.

use std::borrow::Cow;

use bowline_core::{Error, ErrorKind, StopReason, Usage};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::repeat::Repeat;
use crate::decode::{Assembler, Few, Present, Slot, SseEvents, Str, json_string, parse};
use crate::failure;

#[derive(Default)]
pub(crate) struct Events(Repeat);

/// What is rare is boxed, since serde moves these structs at every level of nesting.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "P: Deserialize<'de>"))]
struct Chunk<P> {
    #[serde(default)]
    candidates: Few<Candidate<P>>,
    usage_metadata: Option<Counts>,
    prompt_feedback: Option<Feedback>,
    error: Present,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "P: Deserialize<'de>"))]
struct Candidate<P> {
    content: Option<Content<P>>,
    finish_reason: Option<Box<str>>,
    finish_message: Option<Box<str>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "P: Deserialize<'de>"))]
struct Content<P> {
    #[serde(default)]
    parts: Few<P>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    text: Option<Str<'a>>,
    thought: Option<bool>,
    thought_signature: Option<Box<str>>,
    function_call: Option<Box<FunctionCall<'a>>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct FunctionCall<'a> {
    id: Option<Str<'a>>,
    name: Option<Str<'a>>,
    args: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Feedback {
    block_reason: Option<Box<str>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    prompt_token_count: Option<u64>,
    cached_content_token_count: Option<u64>,
    tool_use_prompt_token_count: Option<u64>,
    candidates_token_count: Option<u64>,
    thoughts_token_count: Option<u64>,
}

impl SseEvents for Events {
    fn event(&mut self, _name: &str, data: &str, reply: &mut Assembler) -> Result<(), Error> {
        // Some gateways add OpenAI's last event.
        if data == "[DONE]" {
            reply.end();
            return Ok(());
        }
        if let Some(text) = self.0.text(data).filter(|text| !text.is_empty()) {
            return add_text(text, self.0.is_thought, reply).map(drop);
        }
        let mut chunk: Chunk<Part> = parse(data)?;
        self.0.forget();
        if let Some(Part { text: Some(Str(Cow::Borrowed(text))), thought, .. }) = chunk.plain_part() {
            self.0.learn(data, text, *thought == Some(true));
        }
        if let Some(usage) = chunk.usage_metadata.as_ref().map(Counts::usage) {
            reply.set_usage(usage);
        }
        if chunk.error.is_some() {
            return Err(failure::in_stream(None, data));
        }
        if let Some(reason) = chunk.prompt_feedback.and_then(|feedback| feedback.block_reason) {
            reply.stop(StopReason::Refusal(reason.into()));
        }
        let Some(candidate) = &mut chunk.candidates.first else { return Ok(()) };
        if let Some(content) = &mut candidate.content {
            read_parts(&mut content.parts, data, reply)?;
        }
        if let Some(reason) = candidate.finish_reason.as_deref().filter(|reason| !reason.is_empty()) {
            finish(reason, candidate.finish_message.as_deref().unwrap_or_default(), reply);
        }
        Ok(())
    }
}

#[inline]
fn read_parts(parts: &mut Few<Part<'_>>, data: &str, reply: &mut Assembler) -> Result<(), Error> {
    let mut written = Vec::new();
    for (position, part) in parts.iter_mut().enumerate() {
        if !read_part(part, reply)? {
            if written.is_empty() {
                written = as_written(data)?;
            }
            keep_unknown(written.get(position).copied(), reply)?;
        }
    }
    Ok(())
}

/// Adds `part` to the reply, and says whether it was of a known kind. A signature ends the block that it comes with.
#[inline]
fn read_part(part: &mut Part<'_>, reply: &mut Assembler) -> Result<bool, Error> {
    let signature = part.thought_signature.as_deref().filter(|signature| !signature.is_empty());
    let slot = match (part.function_call.take(), part.text.take()) {
        (Some(call), _) => {
            let slot = reply.open_call(&call.id.unwrap_or_default(), &call.name.unwrap_or_default())?;
            reply.append(slot, call.args.map_or("", RawValue::get))?;
            slot
        }
        (None, Some(text)) if text.is_empty() && signature.is_none() => return Ok(true),
        // A signature with no text to go back on goes back as it came.
        (None, Some(text)) if text.is_empty() && part.thought != Some(true) && !reply.ends_in_text() => {
            return Ok(false);
        }
        (None, Some(text)) => add_text(text, part.thought == Some(true), reply)?,
        (None, None) => return Ok(false),
    };
    signature.map_or(Ok(()), |signature| reply.set_opaque(slot, json_string(signature))).map(|()| true)
}

#[inline]
fn add_text(text: Str<'_>, is_thought: bool, reply: &mut Assembler) -> Result<Slot, Error> {
    let slot = if is_thought { reply.current_reasoning()? } else { reply.current_text()? };
    reply.append(slot, text).map(|()| slot)
}

/// The parts of a chunk as raw JSON. Reading it a second time for a rare part keeps the common ones cheap.
fn as_written(data: &str) -> Result<Vec<&RawValue>, Error> {
    let candidate = parse::<Chunk<&RawValue>>(data)?.candidates.first;
    Ok(candidate.and_then(|candidate| candidate.content).into_iter().flat_map(|content| content.parts).collect())
}

fn keep_unknown(part: Option<&RawValue>, reply: &mut Assembler) -> Result<(), Error> {
    let Some(part) = part else { return Ok(()) };
    // A part without data would be refused.
    let fields: std::collections::BTreeMap<String, Present> = parse(part.get())?;
    if fields.iter().any(|(name, value)| name != "thought" && value.is_some()) {
        let slot = reply.open_unknown()?;
        reply.set_opaque(slot, part.into())?;
    }
    Ok(())
}

fn finish(reason: &str, explanation: &str, reply: &mut Assembler) {
    let failed = |kind| Err(Error::new(kind, format!("the reply ended with {reason}. {explanation}")));
    let stop = match reason {
        "STOP" => Ok(StopReason::EndTurn),
        // One streamed request gives at most 65,536 tokens, whatever the cap.
        "MAX_TOKENS" | "CONTINUATION" => Ok(StopReason::MaxTokens),
        "SAFETY"
        | "RECITATION"
        | "LANGUAGE"
        | "BLOCKLIST"
        | "PROHIBITED_CONTENT"
        | "SPII"
        | "ESCALATION"
        | "MODEL_ARMOR"
        | "IMAGE_SAFETY"
        | "IMAGE_PROHIBITED_CONTENT"
        | "IMAGE_RECITATION" => Ok(StopReason::Refusal(reason.into())),
        "MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "UNEXPECTED_TOOL_CALL" => failed(ErrorKind::Malformed),
        "MISSING_THOUGHT_SIGNATURE" => failed(ErrorKind::InvalidRequest),
        "PUP_LIMITED_DISABLED" => failed(ErrorKind::Auth),
        _ => Ok(StopReason::Other(reason.into())),
    };
    match stop {
        Ok(stop) => reply.stop(stop),
        Err(error) => reply.stop_with_error(error),
    }
}

impl<'a> Chunk<Part<'a>> {
    /// The only part, if the chunk does not call, sign or stop.
    #[inline]
    fn plain_part(&self) -> Option<&Part<'a>> {
        let candidate = self.candidates.only().filter(|candidate| candidate.finish_reason.is_none())?;
        let part = candidate.content.as_ref()?.parts.only()?;
        (self.prompt_feedback.is_none() && part.function_call.is_none() && part.thought_signature.is_none())
            .then_some(part)
    }
}

impl Counts {
    /// Vertex sends an object without counts until the last chunk, which gives zeros here.
    #[inline]
    fn usage(&self) -> Usage {
        let count = |count: Option<u64>| count.unwrap_or(0);
        let (cache_read, reasoning) = (count(self.cached_content_token_count), count(self.thoughts_token_count));
        let uncached = count(self.prompt_token_count).saturating_sub(cache_read);
        Usage {
            input: uncached.saturating_add(count(self.tool_use_prompt_token_count)),
            output: count(self.candidates_token_count).saturating_add(reasoning),
            cache_read,
            reasoning,
            ..Usage::default()
        }
    }
}
