//! The stream of chunks. One tolerant reader serves every compatible server.

use bowline_core::{Error, ErrorKind, StopReason};
use serde::Deserialize;

use super::calls::Calls;
use super::chunk::{Chunk, Envelope, Level};
use super::reasoning::Form;
use crate::decode::{Assembler, Few, Slot, SseEvents, parse};
use crate::failure;
use crate::openai_common::Loose;

/// A part of Mistral's `content`, which holds text or thinking.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ContentPart<'a> {
    text: Loose<'a>,
    thinking: Loose<'a>,
    signature: Option<String>,
}

/// A reply has one block of reasoning and one of text, in that order, and then its calls.
#[derive(Clone, Copy)]
struct Slots {
    reasoning: Slot,
    text: Slot,
}

pub(crate) struct Events {
    envelope: Envelope,
    state: State,
}

impl Events {
    pub fn new(omits_finish_reason: bool) -> Self {
        Self { envelope: Envelope::default(), state: State { omits_finish_reason, ..State::default() } }
    }
}

impl SseEvents for Events {
    fn event(&mut self, _name: &str, data: &str, reply: &mut Assembler) -> Result<(), Error> {
        if !data.starts_with('{') && data.trim_ascii() == "[DONE]" {
            return self.state.done(reply);
        }
        let mut room = [0; 512];
        let mut chunk = Chunk::default();
        chunk.read(Level::Root, self.envelope.strip(data, &mut room))?;
        // Some servers' errors have no `error` wrapper.
        let failed = chunk.has_error || chunk.is_blank() && failure::if_error(data).is_some();
        self.state.add(&mut chunk, reply)?;
        let error = match &chunk.broke_off {
            _ if failed => failure::in_stream(None, data),
            Some(cause) => Error::new(ErrorKind::Overloaded, format!("the stream broke off: {cause}")),
            None => return Ok(()),
        };
        // This outranks a finish reason, which some servers send along with the error.
        reply.stop_with_error(error.clone());
        Err(error)
    }

    fn end_of_body(&mut self, reply: &mut Assembler) -> Result<(), Error> {
        self.state.assume_finish(reply)
    }
}

#[derive(Default)]
struct State {
    omits_finish_reason: bool,
    slots: Option<Slots>,
    calls: Calls,
    form: Form,
    refused: bool,
    /// The reply ended abnormally, which no later finish reason undoes.
    settled: bool,
}

impl State {
    #[inline]
    fn slots(&mut self, reply: &mut Assembler) -> Result<Slots, Error> {
        match self.slots {
            Some(slots) => Ok(slots),
            None => Ok(*self.slots.insert(Slots { reasoning: reply.open_reasoning()?, text: reply.open_text(false)? })),
        }
    }

    #[inline]
    fn add(&mut self, chunk: &mut Chunk<'_>, reply: &mut Assembler) -> Result<(), Error> {
        if let Some(message) = chunk.message.filter(|_| !chunk.has_delta && self.slots.is_none()) {
            chunk.read(Level::Delta, message.get())?;
        }
        if chunk.has_delta {
            self.delta(chunk, reply)?;
        }
        if let Some(usage) = chunk.usage.take() {
            usage.report(reply);
        }
        match &chunk.finish_reason {
            Some(reason) if !reason.is_empty() => self.finish(reason, reply),
            _ => Ok(()),
        }
    }

    #[inline]
    fn delta(&mut self, delta: &mut Chunk<'_>, reply: &mut Assembler) -> Result<(), Error> {
        let slots = self.slots(reply)?;
        // Servers that fill several of these fields put the same text in each.
        let mut reasoning = delta.reasoning_content.text()?;
        if reasoning.is_empty() {
            reasoning = delta.reasoning.text()?;
            if !reasoning.is_empty() {
                self.form.saw_reasoning_field();
            }
        }
        if let Some(details) = delta.reasoning_details.tree() {
            let readable = self.form.add_details(details, reply)?;
            if reasoning.is_empty() {
                reasoning = readable.into();
            }
        }
        reply.append(slots.reasoning, reasoning)?;
        match delta.content.tree() {
            Some(parts) => self.parts(parts, slots, reply)?,
            None => reply.append(slots.text, delta.content.text()?)?,
        }
        let refusal = delta.refusal.text()?;
        self.refused |= !refusal.is_empty();
        reply.append(slots.text, refusal)?;
        delta.tool_calls.iter_mut().try_for_each(|fragment| self.calls.add(fragment, reply))
    }

    #[cold]
    fn parts(&mut self, parts: &str, slots: Slots, reply: &mut Assembler) -> Result<(), Error> {
        for part in parse::<Few<ContentPart<'_>>>(parts)? {
            if let Some(thinking) = part.thinking.tree() {
                self.form.saw_part(part.signature);
                for inner in parse::<Few<ContentPart<'_>>>(thinking)? {
                    reply.append(slots.reasoning, inner.text.text()?)?;
                }
            }
            reply.append(slots.text, part.text.text()?)?;
        }
        Ok(())
    }

    fn finish(&mut self, reason: &str, reply: &mut Assembler) -> Result<(), Error> {
        if self.settled {
            return Ok(());
        }
        let slots = self.slots(reply)?;
        self.form.seal(slots.reasoning, reply)?;
        let wrote =
            !self.calls.is_empty() || [slots.text, slots.reasoning].iter().any(|&s| !reply.content(s).is_empty());
        let failure = |kind| Err(Error::new(kind, format!("the server ended the reply with {reason:?}")));
        let stop = match reason {
            "stop" | "eos" | "eos_token" | "end_turn" if self.refused => Ok(StopReason::Refusal("refusal".into())),
            "stop" | "eos" | "eos_token" | "end_turn" => Ok(StopReason::EndTurn),
            "tool_calls" | "function_call" => Ok(StopReason::ToolUse),
            "length" => Ok(StopReason::MaxTokens),
            "model_length" | "model_context_window_exceeded" if wrote => Ok(StopReason::WindowFull),
            "model_length" | "model_context_window_exceeded" => failure(ErrorKind::ContextOverflow),
            "content_filter" | "sensitive" => Ok(StopReason::Refusal(reason.into())),
            "error" | "network_error" | "insufficient_system_resource" | "aborted" | "abort" => {
                failure(ErrorKind::Overloaded)
            }
            _ => Ok(StopReason::Other(reason.into())),
        };
        self.settled = !matches!(stop, Ok(StopReason::EndTurn | StopReason::ToolUse));
        match stop {
            Ok(reason) => reply.stop(reason),
            Err(error) => reply.stop_with_error(error),
        }
        Ok(())
    }

    fn assume_finish(&mut self, reply: &mut Assembler) -> Result<(), Error> {
        if self.omits_finish_reason && !reply.has_stopped() { self.finish("stop", reply) } else { Ok(()) }
    }

    fn done(&mut self, reply: &mut Assembler) -> Result<(), Error> {
        self.assume_finish(reply)?;
        reply.end();
        if reply.has_stopped() {
            return Ok(());
        }
        let cure = "if this server never sends one, set `omits_finish_reason` in its `compat`";
        Err(Error::new(ErrorKind::CutShort, format!("the stream ended without a finish reason; {cure}")))
    }
}
