//! Choosing what stays.
//!
//! Room is given out in this order: the open task, pinned messages and pending calls; the newest turn; the digest;
//! `keep_recent`; `keep_first`; the strategy's working set.

use bowline_core::{Error, ErrorKind, Message, Role};

use super::digest::{self, Digest};
use super::outline::{Duty, Group, Outline, interim_mark, is_request};
use super::{CompactionRequest, shrink, tokens, transcript};
use crate::SharedState;

/// What stays of results that are kept only because their calls are among the first messages.
const FIRST_RESULTS_TOKENS: usize = 256;

/// How much a strategy keeps beyond the settings, as far as the target allows.
#[derive(Clone, Copy)]
pub(super) struct Appetite {
    /// The latest steps. A call is a step, and so is a reply without one.
    pub steps: usize,
    /// The latest tokens.
    pub tokens: usize,
    /// The largest digest.
    pub digest: usize,
}

pub(super) struct Plan<'a> {
    request: CompactionRequest<'a>,
    outline: Outline,
    /// The history, with what was cut so far.
    messages: Vec<Message>,
    kept: Vec<bool>,
    /// The size of the kept groups.
    used: usize,
    /// The room set aside for the digest.
    pub digest_tokens: usize,
}

impl<'a> Plan<'a> {
    pub async fn new(request: CompactionRequest<'a>, appetite: Appetite) -> Result<Self, Error> {
        let outline = Outline::of(request.messages, request.target);
        let kept = vec![false; outline.groups.len()];
        let mut plan = Self { request, outline, messages: request.messages.to_vec(), kept, used: 0, digest_tokens: 0 };
        if !request.config.truncate_tool_output_on_append {
            for group in plan.outline.groups.iter().filter(|group| group.duty.is_none()) {
                shrink::cap_lines(&mut plan.messages[group.messages.clone()], request.config, request.store).await;
            }
        }
        plan.keep_duties()?;
        plan.keep_newest().await;

        plan.request.target.tokens = request.target.around(plan.used);
        let room = plan.request.target.tokens.saturating_sub(plan.used);
        // An earlier digest may hold a summary, which a strategy with a smaller appetite should not cut.
        let earlier = request.messages.iter().find(|message| digest::is_digest(message)).map_or(0, Message::tokens);
        plan.digest_tokens = appetite.digest.min(room / 3).max(earlier.min(room / 2)).max(digest::LEAST_TOKENS);
        let config = request.config;
        plan.keep_latest(|seen| seen.messages < config.keep_recent);
        plan.keep_first(config.keep_first).await;
        plan.keep_latest(|seen| seen.steps < appetite.steps || seen.tokens < appetite.tokens);
        Ok(plan)
    }

    fn size(&self, group: usize) -> usize {
        if self.kept[group] { 0 } else { tokens(&self.messages[self.outline.groups[group].messages.clone()]) }
    }

    fn keep(&mut self, group: usize) {
        self.used += self.size(group);
        self.kept[group] = true;
    }

    fn has_room(&self, tokens: usize) -> bool {
        tokens == 0 || self.used + self.digest_tokens + tokens <= self.request.target.tokens
    }

    fn keep_duties(&mut self) -> Result<(), Error> {
        for group in 0..self.kept.len() {
            if self.outline.groups[group].duty.is_some() {
                self.keep(group);
            }
        }
        let limit = self.request.target.limit;
        if tokens(&self.messages).min(self.used + digest::LEAST_TOKENS) <= limit {
            return Ok(());
        }
        let named =
            [(Duty::Task, "the open task"), (Duty::Pinned, "pinned messages"), (Duty::Pending, "pending calls")];
        let mut parts = Vec::new();
        for (duty, name) in named {
            let groups = self.outline.groups.iter().filter(|group| group.duty == Some(duty));
            let size: usize = groups.map(|group| tokens(&self.messages[group.messages.clone()])).sum();
            parts.extend((size > 0).then(|| format!("{name} (about {size} tokens)")));
        }
        if self.kept.contains(&false) {
            parts.push(format!("a note of what was dropped ({} tokens)", digest::LEAST_TOKENS));
        }
        let message = format!("{} cannot fit the {limit} tokens that are left for messages", parts.join(" and "));
        Err(Error::new(ErrorKind::ContextOverflow, message))
    }

    /// Keeps the newest turn whole if the budget allows, and else cut, to the target if possible. If even that fails,
    /// as for a call with huge arguments, the digest has to speak for it.
    async fn keep_newest(&mut self) {
        let target = self.request.target;
        for group in self.outline.newest..self.kept.len() {
            if self.kept[group] || self.outline.groups[group].is_digest {
                continue;
            }
            let room = |bound: usize| bound.saturating_sub(self.used + digest::LEAST_TOKENS);
            let mut fits = self.size(group) <= room(target.budget);
            for room in [target.tokens, target.budget, target.limit].map(room) {
                let members = &mut self.messages[self.outline.groups[group].messages.clone()];
                fits = fits || shrink::cut_to(members, room, self.request.store).await;
            }
            if fits {
                self.keep(group);
            }
        }
    }

    /// Keeps groups from the end, while more are `wanted` and there is room.
    fn keep_latest(&mut self, wanted: impl Fn(Seen) -> bool) {
        let mut seen = Seen::default();
        for at in (0..self.kept.len()).rev() {
            let group = self.outline.groups[at].clone();
            if group.is_digest {
                continue;
            }
            // An answer makes little sense without the question just before it.
            let is_question = group.role == Role::User && self.kept.get(at + 1) == Some(&true);
            if !(wanted(seen) || is_question) || !self.has_room(self.size(at)) {
                break;
            }
            self.keep(at);
            let members = &self.messages[group.messages];
            seen.messages += sent(members);
            seen.steps += group.calls.max(usize::from(group.role == Role::Assistant));
            seen.tokens += tokens(members);
        }
    }

    async fn keep_first(&mut self, count: usize) {
        let mut seen = 0;
        for at in 0..self.kept.len() {
            let Group { messages: range, is_digest, .. } = self.outline.groups[at].clone();
            if seen >= count || is_digest {
                break;
            }
            seen += sent(&self.messages[range.clone()]);
            if seen > count && !self.kept[at] {
                let members = &mut self.messages[range.clone()];
                let room = members[0].tokens() + FIRST_RESULTS_TOKENS;
                if !shrink::cut_to(members, room, self.request.store).await {
                    break;
                }
            }
            // A finished request stays only with its answer, or it would read as still open.
            let is_finished = range.start < self.outline.open_from && self.messages[range].iter().any(is_request);
            let answer = (at..self.kept.len()).find(|&later| !is_finished || self.outline.groups[later].closes);
            let answer = answer.filter(|&answer| answer != at);
            if !self.has_room(self.size(at) + answer.map_or(0, |answer| self.size(answer))) {
                break;
            }
            self.keep(at);
            if let Some(answer) = answer {
                self.keep(answer);
            }
        }
    }

    /// The messages that go, as they were before any cut.
    pub fn dropped(&self) -> Vec<&'a Message> {
        let groups = self.outline.groups.iter().zip(&self.kept).filter(|(_, kept)| !**kept);
        let messages = groups.flat_map(|(group, _)| &self.request.messages[group.messages.clone()]);
        messages.filter(|message| message.role() != Role::App).collect()
    }

    /// The new history. `summary` takes the place of any earlier one.
    pub async fn finish(self, summary: Option<String>) -> Vec<Message> {
        let dropped = self.dropped();
        let (size, target) = (tokens(&self.messages), self.request.target);
        let is_worthwhile = size > self.used + self.digest_tokens || size > target.tokens;
        let is_needed = size > target.limit || size > self.used + digest::LEAST_TOKENS;
        if dropped.is_empty() || !is_worthwhile || !is_needed {
            return self.messages;
        }
        let mut digest = Digest::of(&dropped);
        if let Some(summary) = summary {
            digest.summary = summary;
        }
        if let Some(store) = self.request.store {
            let transcript = transcript::write(&dropped);
            digest.key = Some(SharedState::key(&transcript));
            store.keep(transcript).await;
        }
        // The result is smaller than the history, whatever room there is.
        let room = self.digest_tokens.min(size - self.used - 1);
        self.assemble(&digest, room)
    }

    /// Puts the digest where the last dropped group was, so that all before it stays as the cache knows it.
    fn assemble(&self, digest: &Digest, room: usize) -> Vec<Message> {
        let mut history = Vec::new();
        let mut gap = 0;
        for (group, &kept) in self.outline.groups.iter().zip(&self.kept) {
            let members = self.messages[group.messages.clone()].iter();
            history.extend(members.filter(|message| kept || message.is_pinned()).cloned());
            if !kept {
                gap = history.len();
            } else if group.followed_by.is_some_and(|next| !self.kept[next]) {
                history.push(interim_mark());
            }
        }
        // Vendors want the user to speak first and last.
        let first = history[..gap].iter().find(|message| message.role() != Role::App);
        if first.is_none_or(|first| matches!(first.role(), Role::User | Role::Note)) {
            history.insert(gap, digest.to_message(room));
        } else if sent(&history[gap..]) > 0 {
            history.insert(0, digest.to_message(room));
        } else {
            let opening = digest::opening();
            history.insert(gap, digest.to_message(room.saturating_sub(opening.tokens())));
            history.insert(0, opening);
        }
        history
    }
}

#[derive(Clone, Copy, Default)]
struct Seen {
    messages: usize,
    steps: usize,
    tokens: usize,
}

fn sent(messages: &[Message]) -> usize {
    messages.iter().filter(|message| message.role() != Role::App).count()
}
