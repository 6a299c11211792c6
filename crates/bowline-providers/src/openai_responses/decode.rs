//! The stream of events.

use bowline_core::{Error, ErrorKind, StopReason, Usage};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::items::{Items, Kind, Summary, WireItem};
use crate::adapter::Request;
use crate::decode::{Assembler, Few, Present, SseEvents, Str, parse};
use crate::failure;
use crate::openai_common::{Counts, Details, Loose};

/// Any event. One of an unknown type may put anything under these names, so none of them is strict.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Str<'a>,
    output_index: Option<u64>,
    summary_index: Option<u64>,
    item_id: Loose<'a>,
    delta: Loose<'a>,
    item: Option<&'a RawValue>,
    error: Present,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct LastEvent<'a> {
    response: Response<'a>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Response<'a> {
    status: Option<Str<'a>>,
    output: Option<&'a RawValue>,
    usage: Option<WireUsage>,
    incomplete_details: Option<Cause>,
    input_transformations: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Cause {
    reason: Option<String>,
}

#[derive(Deserialize)]
struct WireUsage {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    total_tokens: Option<u64>,
    input_tokens_details: Option<Details>,
    output_tokens_details: Option<Details>,
}

impl WireUsage {
    fn usage(self) -> Usage {
        let (prompt, output, total) = (self.input_tokens, self.output_tokens, self.total_tokens);
        let [of_prompt, of_output] =
            [self.input_tokens_details, self.output_tokens_details].map(Option::unwrap_or_default);
        Counts { prompt, output, total, of_prompt, of_output }.usage()
    }
}

pub(crate) struct Events {
    items: Items,
    /// The paragraph of a reasoning summary that the last delta was in.
    paragraph: Option<u64>,
    refused: bool,
    /// The output cap and the window, for a server that may reach one without saying so.
    max_tokens: Option<u64>,
    window: Option<u64>,
}

impl SseEvents for Events {
    fn event(&mut self, name: &str, data: &str, reply: &mut Assembler) -> Result<(), Error> {
        // Where an event is named, those that only repeat the request or the text so far are not read at all.
        match name.strip_prefix("response.").unwrap_or_default() {
            "created" | "in_progress" | "output_text.done" | "content_part.added" | "content_part.done" => {
                return Ok(());
            }
            "function_call_arguments.done" => return Ok(()),
            ending @ ("completed" | "incomplete" | "failed") => return self.last(ending, data, reply),
            _ if !data.starts_with('{') && data.trim_ascii() == "[DONE]" => return Ok(()),
            _ => {}
        }
        let event: Event<'_> = parse(data)?;
        let name = if event.r#type.is_empty() { name } else { &event.r#type };
        let (index, item) = (event.output_index, || event.item.map(WireItem::read).transpose());
        let kind = match name.strip_prefix("response.").unwrap_or(name) {
            "output_text.delta" => Kind::Message,
            "function_call_arguments.delta" => Kind::Call,
            "reasoning_summary_text.delta" | "reasoning_text.delta" => Kind::Reasoning,
            "refusal.delta" => {
                self.refused = true;
                Kind::Message
            }
            "output_item.added" => return item()?.map_or(Ok(()), |item| self.items.add(index, &item, reply).map(drop)),
            "output_item.done" => return item()?.map_or(Ok(()), |item| self.items.done(index, item, reply)),
            ending @ ("completed" | "incomplete" | "failed") => return self.last(ending, data, reply),
            other if other == "error" || other.is_empty() && event.error.is_some() => {
                return Err(failure::in_stream(None, data));
            }
            _ => return Ok(()),
        };
        let delta = event.delta.text()?;
        if delta.is_empty() {
            return Ok(());
        }
        let id = if index.is_none() { event.item_id.text()? } else { "".into() };
        let Some(slot) = self.items.slot(kind, index, &id, reply)? else { return Ok(()) };
        if kind == Kind::Reasoning
            && std::mem::replace(&mut self.paragraph, event.summary_index) != event.summary_index
            && !reply.content(slot).is_empty()
        {
            reply.append(slot, "\n\n")?;
        }
        reply.append(slot, delta)
    }
}

impl Events {
    pub fn new(request: &Request<'_>) -> Self {
        // A vendor's own host says `incomplete` when it cuts a reply, so its `completed` is believed.
        let is_vendor = !request.model.key_variables().is_empty();
        let [max_tokens, window] =
            [request.max_tokens, request.model.context_window].map(|limit| (!is_vendor).then_some(limit.into()));
        Self { items: Items::default(), paragraph: None, refused: false, max_tokens, window }
    }

    fn last(&mut self, ending: &str, data: &str, reply: &mut Assembler) -> Result<(), Error> {
        let LastEvent { response } = parse(data)?;
        if let Some(usage) = response.usage.map(WireUsage::usage) {
            reply.set_usage(usage);
        }
        // Some gateways name every ending `completed`, and tell the truth in the status.
        let status = response.status.as_deref().filter(|_| ending == "completed").unwrap_or(ending);
        if status == "failed" {
            return Err(failure::in_stream(None, data));
        }
        if let Some(output) = response.output {
            self.items.fill_gaps(output, reply)?;
        }
        log_dropped_reasoning(response.input_transformations);
        let summary = self.items.seal(reply)?;
        let reason = response.incomplete_details.and_then(|details| details.reason);
        let stop = match (status, reason.as_deref()) {
            ("completed", _) => self.completed(summary, reply.usage().unwrap_or_default())?,
            (_, Some("max_output_tokens" | "max_tokens")) => StopReason::MaxTokens,
            (_, Some(reason @ "content_filter")) => StopReason::Refusal(reason.into()),
            (status, reason) => StopReason::Other(reason.unwrap_or(status).into()),
        };
        reply.stop(stop);
        reply.end();
        Ok(())
    }

    fn completed(&self, summary: Summary, usage: Usage) -> Result<StopReason, Error> {
        // llama.cpp also says `completed` when it ran into a limit. Only the counts tell.
        let held = usage.prompt_tokens().saturating_add(usage.output);
        Ok(if self.refused || summary.refused {
            StopReason::Refusal("refusal".into())
        } else if summary.cut || Some(usage.output) == self.max_tokens {
            StopReason::MaxTokens
        } else if Some(held) == self.window {
            StopReason::WindowFull
        } else if summary.open_call {
            return Err(Error::new(ErrorKind::CutShort, "the reply ended in the middle of a tool call"));
        } else if summary.has_commentary && !summary.has_outcome {
            StopReason::Paused
        } else {
            StopReason::EndTurn
        })
    }
}

/// The server may discard reasoning that was sent back, and still answer. At a turn's end that is routine.
fn log_dropped_reasoning(transformations: Option<&RawValue>) {
    let causes: Few<Cause> = transformations.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default();
    if let Some(reason) = causes.into_iter().filter_map(|cause| cause.reason).find(|reason| reason != "turn_boundary") {
        tracing::warn!(?reason, "the server dropped reasoning that was sent back to it");
    }
}
