//! The structure of a history: the groups that stay or go together, and those that must stay.

use std::ops::Range;

use bowline_core::{Message, Role, StopReason};

use super::digest::{LEAST_TOKENS, is_digest};
use super::tokens;
use crate::Target;

const INTERIM: &str = "interim reply";

/// One message, or a message with calls and all up to its last result. Application messages join the group before them.
#[derive(Clone, Debug)]
pub(super) struct Group {
    pub messages: Range<usize>,
    /// The role of its first message.
    pub role: Role,
    pub calls: usize,
    /// Why it must stay, if it must.
    pub duty: Option<Duty>,
    /// It is the answer that closes an exchange: the next to speak is the user.
    pub closes: bool,
    /// For what looks like an answer but is none, the model's next turn, which shows that.
    pub followed_by: Option<usize>,
    /// It is the digest of an earlier compaction.
    pub is_digest: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Duty {
    Task,
    Pinned,
    Pending,
}

pub(super) struct Outline {
    pub groups: Vec<Group>,
    /// The first message after the last finished exchange. The user's messages from here on are the open task.
    pub open_from: usize,
    /// The first group of the newest turn: the latest reply and all that follows it, or else the last group.
    pub newest: usize,
}

impl Outline {
    /// A reply that was cut off leaves its task open, for the user to say "go on". But a large new prompt, for which
    /// only that task leaves no room, takes its place.
    pub fn of(messages: &[Message], target: Target) -> Self {
        let is_refusal = |reply: &Message| matches!(reply.reply().map(|it| &it.stop), Some(StopReason::Refusal(_)));
        let strict = Self::with_ends(messages, |reply| reply.is_answer() || is_refusal(reply));
        let all = strict.duty_tokens(messages);
        if all + LEAST_TOKENS <= target.budget {
            return strict;
        }
        let lenient = Self::with_ends(messages, |_| true);
        let new = lenient.duty_tokens(messages);
        if new > target.budget / 10 && all.saturating_sub(new) <= target.limit { lenient } else { strict }
    }

    fn duty_tokens(&self, messages: &[Message]) -> usize {
        let duties = self.groups.iter().filter(|group| group.duty.is_some());
        duties.map(|group| tokens(&messages[group.messages.clone()])).sum()
    }

    /// `ends` says whether a reply without calls ends its exchange, if the user speaks next.
    fn with_ends(messages: &[Message], ends: impl Fn(&Message) -> bool) -> Self {
        let mut groups = group(messages);
        let mut open_from = 0;
        let mut answer: Option<usize> = None;
        for at in 0..groups.len() {
            match groups[at].role {
                Role::Assistant => {
                    if let Some(interim) = answer {
                        groups[interim].followed_by = Some(at);
                    }
                    let is_marked = messages[groups[at].messages.clone()].iter().any(|it| it.label() == Some(INTERIM));
                    answer = (groups[at].calls == 0 && !is_marked && ends(&messages[groups[at].messages.start]))
                        .then_some(at);
                }
                Role::User => {
                    if let Some(answer) = answer.take() {
                        groups[answer].closes = true;
                        open_from = groups[answer].messages.end;
                    }
                }
                _ => {}
            }
        }
        let latest_reply = groups.iter().rposition(|group| group.role == Role::Assistant);
        for (at, group) in groups.iter_mut().enumerate() {
            let members = &messages[group.messages.clone()];
            group.duty = if group.messages.start >= open_from && members.iter().any(is_request) {
                Some(Duty::Task)
            } else if members.iter().any(|message| message.is_pinned() && message.role() != Role::App) {
                Some(Duty::Pinned)
            } else {
                (latest_reply == Some(at) && has_pending_call(members)).then_some(Duty::Pending)
            };
        }
        Self { newest: latest_reply.unwrap_or(groups.len().saturating_sub(1)), open_from, groups }
    }
}

/// What follows a reply in mid-task once the turns after it are dropped, so that it is not taken for the answer.
pub(super) fn interim_mark() -> Message {
    Message::app(INTERIM, "")
}

/// Whether the user speaks in this message.
pub(super) fn is_request(message: &Message) -> bool {
    message.role() == Role::User && message.results().count() < message.blocks().len().max(1)
}

fn has_pending_call(group: &[Message]) -> bool {
    let results = group.iter().flat_map(Message::results);
    group.iter().flat_map(Message::calls).any(|call| results.clone().all(|result| result.call_id != call.id))
}

fn group(messages: &[Message]) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    // The group whose calls a result would answer.
    let mut calling = None;
    for (at, message) in messages.iter().enumerate() {
        let joins = match message.role() {
            Role::App => groups.len().checked_sub(1),
            _ if message.results().next().is_some() => calling,
            _ => None,
        };
        if let Some(joined) = joins {
            groups.truncate(joined + 1);
            groups[joined].messages.end = at + 1;
            continue;
        }
        let (role, calls) = (message.role(), message.calls().count());
        if role == Role::Assistant {
            calling = (calls > 0).then_some(groups.len());
        }
        let is_digest = is_digest(message) && !message.is_pinned();
        groups.push(Group {
            messages: at..at + 1,
            role,
            calls,
            duty: None,
            closes: false,
            followed_by: None,
            is_digest,
        });
    }
    groups
}
