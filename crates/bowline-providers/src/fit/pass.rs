//! The walk over the messages.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use bowline_core::{Block, Content, Image, Message, Origin, Role, StopReason, Text, ToolResult};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::ids::Ids;
use super::{Answer, Call, History, Part, Piece, Rules, Speaker, Tool, Turn, wire_name};

macro_rules! stand_ins {
    ($($name:ident = $text:literal;)*) => { $(static $name: LazyLock<Text> = LazyLock::new(|| Text::new($text));)* };
}

stand_ins! {
    CONTINUE = "Continue.";
    OPENING = "[The conversation begins.]";
    INTERRUPTED = "The call was interrupted, and its outcome is unknown.";
    NO_OUTPUT = "(no output)";
    STRAY_RESULT = "[A tool returned:]";
    STRAY_ERROR = "[A tool failed:]";
    IMAGE_REFUSED = "[An image was left out: its size or format is more than this model takes.]";
    IMAGE_SURPLUS = "[An image was left out: this model takes no more in one request.]";
}

/// Fits `messages` to the target `origin`. `system` and `tools` precede them in the request.
pub(crate) fn fit<'a>(
    system: &str,
    tools: &[Tool],
    messages: &'a [Message],
    origin: &Arc<Origin>,
    rules: &Rules,
) -> History<'a> {
    let size = messages.len() + 1;
    let history = History {
        turns: Vec::with_capacity(size),
        parts: Vec::with_capacity(2 * size),
        pieces: Vec::with_capacity(size),
        prefix: rules.binds_prefix.then(|| head_fingerprint(system, tools)),
    };
    let mut pass = Pass {
        history,
        origin,
        rules,
        ids: Ids::new(rules.ids, size / 2),
        surplus_images: rules.images.surplus(messages),
        results: Vec::new(),
        paused: false,
    };
    // A group is a reply and all that follows it before the next one.
    for group in messages.chunk_by(|_, next| next.role() != Role::Assistant) {
        match group {
            [reply, rest @ ..] if reply.role() == Role::Assistant => pass.group(Some(reply), rest),
            _ => pass.group(None, group),
        }
    }
    pass.prompt_after_reply();
    pass.history
}

fn head_fingerprint(system: &str, tools: &[Tool]) -> u64 {
    tools.iter().fold(xxh3_64_with_seed(system.as_bytes(), 0), |seed, tool| {
        let description = tool.description.map_or(&[][..], |text| text.as_json());
        [tool.name.as_bytes(), description, tool.parameters.as_bytes()]
            .iter()
            .fold(seed, |seed, piece| xxh3_64_with_seed(piece, seed))
    })
}

struct Pass<'a, 'r> {
    history: History<'a>,
    origin: &'r Arc<Origin>,
    rules: &'r Rules,
    ids: Ids,
    /// How many of the next images must go.
    surplus_images: usize,
    /// The results of the current group, in their stored order. One that answers a call is taken out.
    results: Vec<Option<&'a ToolResult>>,
    /// Whether the target paused its latest reply, and waits to get it back.
    paused: bool,
}

impl<'a> Pass<'a, '_> {
    fn group(&mut self, reply: Option<&'a Message>, rest: &'a [Message]) {
        let sent = rest.iter().filter(|message| message.role() != Role::App);
        self.results.clear();
        sent.clone().for_each(|message| self.results.extend(message.results().map(Some)));
        if let Some(reply) = reply {
            let first = self.reply(reply);
            self.answer_calls(first);
        }
        let mut next_result = 0;
        for message in sent {
            self.user(message, &mut next_result);
        }
    }

    /// Adds the turn of an assistant message, unless it says nothing. Returns where its parts begin.
    fn reply(&mut self, message: &'a Message) -> usize {
        let reply = message.reply().filter(|reply| reply.origin.as_ref() == Some(self.origin));
        let native = reply.is_some();
        let bound = reply.is_some_and(|reply| self.history.prefix.is_none() || reply.prefix == self.history.prefix);
        let says_something = |block: &Block| match block {
            Block::Text(block) => !block.text.is_blank(),
            Block::ToolCall(_) => true,
            Block::Unknown(_) => native,
            _ => false,
        };
        // Vendors refuse reasoning that nothing follows.
        let Some(last) = message.blocks().iter().rposition(says_something) else { return self.history.parts.len() };
        self.prompt_after_reply();
        if self.history.turns.is_empty() {
            self.stand_in(&OPENING);
        }
        let first = self.history.parts.len();
        for block in &message.blocks()[..=last] {
            let part = match block {
                Block::Text(block) if !block.text.is_blank() => {
                    let opaque = block.opaque.as_ref().filter(|_| native);
                    Part::Text { text: &block.text, commentary: block.commentary, opaque }
                }
                Block::Reasoning(block) if bound && (block.opaque.is_some() || self.rules.unsigned_reasoning) => {
                    Part::Reasoning(block)
                }
                Block::ToolCall(stored) => {
                    Part::Call(Call { id: self.ids.next(&stored.id), name: wire_name(&stored.name), stored, native })
                }
                Block::Unknown(json) if native => Part::Unknown(json),
                _ => continue,
            };
            self.history.parts.push(part);
        }
        self.close_turn(Speaker::Assistant, first);
        self.account_for(message);
        // Later signatures also depend on whether this turn's reasoning was sent.
        self.extend_prefix(|| u64::from(bound));
        self.paused = reply.is_some_and(|reply| reply.stop == StopReason::Paused);
        first
    }

    /// Adds one result for each call among the parts from `first` on.
    fn answer_calls(&mut self, first: usize) {
        let end = self.history.parts.len();
        let (mut position, mut by_id) = (0, None);
        for at in first..end {
            let Part::Call(call) = &self.history.parts[at] else { continue };
            let call = call.clone();
            let id = call.stored.id.as_str();
            let in_place = self.results.get_mut(position).filter(|_| by_id.is_none());
            let result = in_place.and_then(|slot| slot.take_if(|result| result.call_id == id)).or_else(|| {
                let found = by_id.get_or_insert_with(|| index_by_id(&self.results)).get_mut(id)?.pop()?;
                self.results[found].take()
            });
            position += 1;
            let start = self.history.pieces.len();
            for content in result.map_or(&[][..], |result| &result.content) {
                let piece = self.piece(content);
                self.history.pieces.extend(piece);
            }
            if self.history.pieces.len() == start {
                self.history.pieces.push(Piece::Text(if result.is_some() { &NO_OUTPUT } else { &INTERRUPTED }));
            }
            let is_error = result.is_none_or(|result| result.is_error);
            self.history.parts.push(Part::Result(Answer { call, is_error, content: start..self.history.pieces.len() }));
        }
        self.close_turn(Speaker::Tools, end);
    }

    /// Adds what a message that is not the assistant's holds besides the results of calls.
    fn user(&mut self, message: &'a Message, next_result: &mut usize) {
        let first = self.history.parts.len();
        for block in message.blocks() {
            match block {
                Block::Text(block) if !block.text.is_blank() => self.say(Piece::Text(&block.text)),
                Block::Image(image) => {
                    let piece = self.image(image);
                    self.say(piece);
                }
                Block::ToolResult(_) => {
                    if let Some(stray) = self.results[*next_result] {
                        self.stray(stray);
                    }
                    *next_result += 1;
                }
                _ => {}
            }
        }
        self.close_turn(Speaker::User, first);
        self.account_for(message);
    }

    /// A result that answers no call goes as the user's text, so that what it says is not lost.
    fn stray(&mut self, result: &'a ToolResult) {
        self.say(Piece::Text(if result.is_error { &STRAY_ERROR } else { &STRAY_RESULT }));
        let before = self.history.parts.len();
        for content in &result.content {
            if let Some(piece) = self.piece(content) {
                self.say(piece);
            }
        }
        if self.history.parts.len() == before {
            self.say(Piece::Text(&NO_OUTPUT));
        }
    }

    fn piece(&mut self, content: &'a Content) -> Option<Piece<'a>> {
        match content {
            Content::Text(text) => (!text.is_blank()).then_some(Piece::Text(text)),
            Content::Image(image) => Some(self.image(image)),
        }
    }

    fn image(&mut self, image: &'a Image) -> Piece<'a> {
        if !self.rules.images.allow(image) {
            return Piece::Text(&IMAGE_REFUSED);
        }
        if self.surplus_images == 0 {
            return Piece::Image(image);
        }
        self.surplus_images -= 1;
        self.extend_prefix(|| u64::MAX);
        Piece::Text(&IMAGE_SURPLUS)
    }

    fn say(&mut self, piece: Piece<'a>) {
        self.history.parts.push(match piece {
            Piece::Text(text) => Part::Text { text, commentary: false, opaque: None },
            Piece::Image(image) => Part::Image(image),
        });
    }

    /// Newer models refuse to go on from their own turn, unless they paused it.
    fn prompt_after_reply(&mut self) {
        if !self.paused && self.history.turns.last().is_some_and(|turn| turn.speaker == Speaker::Assistant) {
            self.stand_in(&CONTINUE);
        }
    }

    fn stand_in(&mut self, text: &'static Text) {
        let first = self.history.parts.len();
        self.say(Piece::Text(text));
        self.close_turn(Speaker::User, first);
    }

    /// Makes a turn of the parts from `first` on, if there are any.
    fn close_turn(&mut self, speaker: Speaker, first: usize) {
        let parts = first..self.history.parts.len();
        if !parts.is_empty() {
            self.history.turns.push(Turn { speaker, marked: false, parts });
        }
    }

    fn account_for(&mut self, message: &Message) {
        if message.has_cache_marker()
            && let Some(turn) = self.history.turns.last_mut()
        {
            turn.marked = true;
        }
        self.extend_prefix(|| message.fingerprint());
    }

    fn extend_prefix(&mut self, fingerprint: impl FnOnce() -> u64) {
        if let Some(prefix) = &mut self.history.prefix {
            *prefix = xxh3_64_with_seed(&fingerprint().to_le_bytes(), *prefix);
        }
    }
}

/// The positions of the results that are left, by id, with the earliest last.
fn index_by_id<'a>(results: &[Option<&'a ToolResult>]) -> HashMap<&'a str, Vec<usize>> {
    let mut index = HashMap::<_, Vec<_>>::new();
    for (position, result) in results.iter().enumerate().rev() {
        if let Some(result) = result {
            index.entry(result.call_id.as_str()).or_default().push(position);
        }
    }
    index
}
