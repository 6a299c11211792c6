//! Turns any protocol's deltas into events and one message.

use std::borrow::Cow;
use std::collections::HashSet;
use std::mem::discriminant;
use std::sync::Arc;

use bowline_core::{
    Arguments, Block, Error, ErrorKind, Json, Message, Origin, Reasoning, Reply, StopReason, StreamEvent, TextBlock,
    ToolCall, Usage,
};
use bowline_http::JsonShape;
use smallvec::SmallVec;

use super::malformed;
use super::outbox::Outbox;
use crate::fit::Renamed;

/// The bytes of one reply. A million tokens of output are about an eighth of this.
const MAX_REPLY: usize = 32 << 20;
pub(super) const MAX_BLOCKS: usize = 10_000;
/// The JSON values in one event, and those that one reply keeps. Each costs the model a token or more.
const MAX_VALUES: usize = 500_000;
/// The room that a block starts with, which spares most blocks from growing.
const FIRST_ROOM: usize = 256;
const MADE_UP: &str = "bowline_";

/// Whether the server gave no usable id for the call that is stored as `id`.
pub(crate) fn is_made_up(id: &str) -> bool {
    id.starts_with(MADE_UP)
}

/// One block of the reply that is being assembled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(usize);

/// A reply so far. Blocks keep the order in which they were opened, and may be filled in any order.
pub(crate) struct Assembler {
    origin: Arc<Origin>,
    prefix: Option<u64>,
    renamed: Renamed,
    /// The length of the conversation, which keeps made-up ids apart from those of earlier turns.
    position: usize,
    drafts: SmallVec<[Draft; 3]>,
    /// The block that each of the wire's numbers means, sorted by number.
    keys: SmallVec<[(u64, Slot); 3]>,
    calls: usize,
    size: usize,
    values: usize,
    events: Outbox,
    usage: Option<Usage>,
    stop: Option<Result<StopReason, Error>>,
    ended: bool,
}

struct Draft {
    kind: Kind,
    /// The text, or a call's arguments.
    content: String,
    opaque: Option<Json>,
}

enum Kind {
    Text {
        commentary: bool,
    },
    Reasoning,
    Call {
        index: usize,
        id: String,
        name: String,
    },
    /// All of it is in `opaque`.
    Unknown,
}

impl Assembler {
    pub fn new(origin: Arc<Origin>, prefix: Option<u64>, renamed: Renamed, position: usize) -> Self {
        Self {
            origin,
            prefix,
            renamed,
            position,
            drafts: SmallVec::new(),
            keys: SmallVec::new(),
            calls: 0,
            size: 0,
            values: 0,
            events: Outbox::default(),
            usage: None,
            stop: None,
            ended: false,
        }
    }

    pub fn open_text(&mut self, commentary: bool) -> Result<Slot, Error> {
        self.open(Kind::Text { commentary })
    }

    pub fn open_reasoning(&mut self) -> Result<Slot, Error> {
        self.open(Kind::Reasoning)
    }

    /// Opens a call. An `id` that is empty, or repeats one of this reply, is replaced in the end.
    pub fn open_call(&mut self, id: &str, name: &str) -> Result<Slot, Error> {
        self.grow(id.len() + name.len())?;
        let (index, name) = (self.calls, self.renamed.original(name).to_owned());
        let slot = self.open(Kind::Call { index, id: id.into(), name: name.clone() })?;
        self.calls += 1;
        self.events.push(StreamEvent::ToolCallStart { index, name });
        Ok(slot)
    }

    /// Opens a block of an unknown kind, whose JSON is given with [`set_opaque`](Self::set_opaque).
    pub fn open_unknown(&mut self) -> Result<Slot, Error> {
        self.open(Kind::Unknown)
    }

    fn open(&mut self, kind: Kind) -> Result<Slot, Error> {
        if self.drafts.len() == MAX_BLOCKS {
            return Err(malformed(format!("the reply has more than {MAX_BLOCKS} blocks")).with_retryable(false));
        }
        self.grow(1)?;
        self.drafts.push(Draft { kind, content: String::new(), opaque: None });
        Ok(Slot(self.drafts.len() - 1))
    }

    /// The last block if it is text without opaque data, or else a new one. For protocols that do not number blocks.
    #[inline]
    pub fn current_text(&mut self) -> Result<Slot, Error> {
        self.last_if(|kind| matches!(kind, Kind::Text { .. })).map_or_else(|| self.open_text(false), Ok)
    }

    /// Likewise for reasoning.
    #[inline]
    pub fn current_reasoning(&mut self) -> Result<Slot, Error> {
        self.last_if(|kind| matches!(kind, Kind::Reasoning)).map_or_else(|| self.open_reasoning(), Ok)
    }

    /// Whether [`current_text`](Self::current_text) is a block that says something already.
    pub fn ends_in_text(&self) -> bool {
        self.last_if(|kind| matches!(kind, Kind::Text { .. }))
            .is_some_and(|slot| !self.content(slot).trim_start().is_empty())
    }

    /// The text block with the wire's number `key`, opened if this is its first delta.
    #[inline]
    pub fn text_at(&mut self, key: u64) -> Result<Slot, Error> {
        self.bound_or_open(key, Kind::Text { commentary: false })
    }

    /// Likewise for reasoning.
    #[inline]
    pub fn reasoning_at(&mut self, key: u64) -> Result<Slot, Error> {
        self.bound_or_open(key, Kind::Reasoning)
    }

    #[inline]
    fn bound_or_open(&mut self, key: u64, kind: Kind) -> Result<Slot, Error> {
        match self.bound(key).filter(|slot| discriminant(&self.drafts[slot.0].kind) == discriminant(&kind)) {
            Some(slot) => Ok(slot),
            None => self.open(kind).inspect(|slot| self.bind(key, *slot)),
        }
    }

    #[inline]
    fn last_if(&self, wanted: impl FnOnce(&Kind) -> bool) -> Option<Slot> {
        let last = self.drafts.last().filter(|draft| draft.opaque.is_none() && wanted(&draft.kind));
        last.map(|_| Slot(self.drafts.len() - 1))
    }

    /// Notes that the wire's block number `key` means the new block `slot` from now on.
    pub fn bind(&mut self, key: u64, slot: Slot) {
        match self.find(key) {
            Ok(at) => self.keys[at].1 = slot,
            Err(at) => self.keys.insert(at, (key, slot)),
        }
    }

    #[inline]
    pub fn bound(&self, key: u64) -> Option<Slot> {
        self.find(key).ok().map(|at| self.keys[at].1)
    }

    #[inline]
    fn find(&self, key: u64) -> Result<usize, usize> {
        self.keys.binary_search_by_key(&key, |(key, _)| *key)
    }

    /// Adds a delta to a block, with an event unless it is empty.
    #[inline]
    pub fn append<'d>(&mut self, slot: Slot, delta: impl Into<Cow<'d, str>>) -> Result<(), Error> {
        let delta = delta.into();
        if delta.is_empty() {
            return Ok(());
        }
        self.grow(delta.len())?;
        let draft = &mut self.drafts[slot.0];
        draft.content.reserve(FIRST_ROOM.saturating_sub(draft.content.len()));
        draft.content.push_str(&delta);
        self.events.push(match draft.kind {
            Kind::Text { .. } => StreamEvent::Text(delta.into_owned()),
            Kind::Reasoning => StreamEvent::Reasoning(delta.into_owned()),
            Kind::Call { index, .. } => StreamEvent::ToolCallDelta { index, json: delta.into_owned() },
            Kind::Unknown => return Ok(()),
        });
        Ok(())
    }

    /// Takes the `whole` of a block, from a protocol that repeats it in the end. What the deltas lacked gets an event.
    pub fn settle(&mut self, slot: Slot, whole: &str) -> Result<(), Error> {
        if let Some(rest) = whole.strip_prefix(self.content(slot)) {
            return self.append(slot, rest);
        }
        if !whole.is_empty() {
            self.grow(whole.len())?;
            whole.clone_into(&mut self.drafts[slot.0].content);
        }
        Ok(())
    }

    /// Names a call that was opened without a name.
    pub fn name_call(&mut self, slot: Slot, wire_name: &str) -> Result<(), Error> {
        if let Kind::Call { name, .. } = &mut self.drafts[slot.0].kind
            && name.is_empty()
        {
            self.renamed.original(wire_name).clone_into(name);
        }
        self.grow(wire_name.len())
    }

    /// Says whether a block of text is a remark between steps.
    pub fn set_commentary(&mut self, slot: Slot, is_commentary: bool) {
        if let Kind::Text { commentary } = &mut self.drafts[slot.0].kind {
            *commentary = is_commentary;
        }
    }

    /// The text or arguments of a block so far.
    pub fn content(&self, slot: Slot) -> &str {
        &self.drafts[slot.0].content
    }

    /// Keeps what the vendor wants back with a block.
    pub fn set_opaque(&mut self, slot: Slot, opaque: Json) -> Result<(), Error> {
        self.grow(opaque.as_bytes().len())?;
        self.drafts[slot.0].opaque = Some(opaque);
        Ok(())
    }

    /// Counts `bytes` towards the size of the reply. A decoder calls this for what it buffers itself.
    #[inline]
    pub fn grow(&mut self, bytes: usize) -> Result<(), Error> {
        self.size += bytes;
        if self.size > MAX_REPLY { Err(too_large()) } else { Ok(()) }
    }

    /// Like [`grow`](Self::grow), for JSON that a decoder keeps as a tree.
    pub fn grow_tree(&mut self, json: &str) -> Result<(), Error> {
        self.values += 1 + values_in(json);
        if self.values > MAX_VALUES { Err(too_many_values()) } else { self.grow(json.len()) }
    }

    /// The running total so far.
    pub fn usage(&self) -> Option<Usage> {
        self.usage
    }

    /// Replaces the running total, with an event if it changed. Nothing but zeros means that the server did not count.
    #[inline]
    pub fn set_usage(&mut self, usage: Usage) {
        if usage != Usage::default() && self.usage.replace(usage) != Some(usage) {
            self.events.push(StreamEvent::Usage(usage));
        }
    }

    /// The reply is whole from here on, though usage may follow. `EndTurn` becomes `ToolUse` if there are calls.
    pub fn stop(&mut self, reason: StopReason) {
        self.stop = Some(Ok(reason));
    }

    /// The reply stopped for a reason that makes it useless. Its usage may follow.
    pub fn stop_with_error(&mut self, error: Error) {
        self.stop = Some(Err(error));
    }

    /// The protocol's last event has come, so the rest of the body is not waited for.
    pub fn end(&mut self) {
        self.ended = true;
    }

    pub fn has_stopped(&self) -> bool {
        self.stop.is_some()
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// A number that grows whenever content arrives.
    pub fn progress(&self) -> usize {
        self.size
    }

    #[inline]
    pub fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    #[inline]
    pub fn next_event(&mut self) -> Option<StreamEvent> {
        self.events.pop()
    }

    /// The whole reply, once reading is over. A `failure` after the stop reason only cost some usage.
    pub fn finish(&mut self, failure: Option<Error>) -> Result<Message, Error> {
        let cut_short = || Error::new(ErrorKind::CutShort, "the stream ended without a stop reason");
        let stop = match self.stop.take().ok_or_else(|| failure.unwrap_or_else(cut_short))?? {
            StopReason::EndTurn if self.calls > 0 => StopReason::ToolUse,
            stop => stop,
        };
        let calls = self.drafts.iter().filter(|draft| matches!(draft.kind, Kind::Call { .. }));
        if self.size > MAX_VALUES && has_too_many_values(calls.map(|call| call.content.as_str())) {
            return Err(too_many_values());
        }
        let mut reply = Reply::new(stop, self.usage);
        (reply.origin, reply.prefix) = (Some(self.origin.clone()), self.prefix);
        let (mut ids, position) = (HashSet::with_capacity(if self.calls > 1 { self.calls } else { 0 }), self.position);
        let blocks = std::mem::take(&mut self.drafts).into_iter().filter_map(|Draft { kind, content, opaque }| {
            Some(match kind {
                Kind::Text { .. } | Kind::Reasoning if content.is_empty() && opaque.is_none() => return None,
                Kind::Text { commentary } => Block::Text(TextBlock { text: content.into(), commentary, opaque }),
                Kind::Reasoning => Block::Reasoning(Reasoning { text: content.into(), opaque }),
                Kind::Call { index, mut id, name } => {
                    let mut made_up = (index..).map(|n| format!("{MADE_UP}{position}_{n}"));
                    while id.is_empty() || self.calls > 1 && !ids.insert(id.clone()) {
                        id = made_up.next()?;
                    }
                    Block::ToolCall(ToolCall { id, name, arguments: Arguments::new(content), opaque })
                }
                Kind::Unknown => Block::Unknown(opaque?),
            })
        });
        Ok(Message::from_model(blocks, reply))
    }
}

/// Refuses a text with too many values to be read into a tree. A short one is not even looked at.
#[inline]
pub(crate) fn check_values(json: &str) -> Result<(), Error> {
    if json.len() > MAX_VALUES && has_too_many_values([json].into_iter()) { Err(too_many_values()) } else { Ok(()) }
}

fn has_too_many_values<'a>(texts: impl Iterator<Item = &'a str> + Clone) -> bool {
    // Counting these bytes, in strings too, is far quicker and nearly always settles it.
    let at_most = |json: &str| memchr::memchr3_iter(b',', b'[', b'{', json.as_bytes()).count();
    texts.clone().map(at_most).sum::<usize>() > MAX_VALUES && texts.map(values_in).sum::<usize>() > MAX_VALUES
}

fn values_in(json: &str) -> usize {
    JsonShape::of(json.as_bytes()).values()
}

#[cold]
fn too_many_values() -> Error {
    malformed(format!("the reply has more than {MAX_VALUES} JSON values")).with_retryable(false)
}

#[cold]
fn too_large() -> Error {
    malformed(format!("the reply is larger than {} MiB", MAX_REPLY >> 20)).with_retryable(false)
}
