//! The rules that the result of any strategy is held to.

use bowline_core::{Message, Role};

use super::outline::{Duty, Outline, is_request};
use super::{CompactionRequest, digest, tokens};

/// Says what the strategy did wrong, if anything.
pub(super) fn verify(request: &CompactionRequest, result: &[Message]) -> Result<(), String> {
    let (history, target) = (request.messages, request.target);
    let outline = Outline::of(history, target);

    let mut rest = result.iter();
    for (at, message) in history.iter().enumerate() {
        let is_task = at >= outline.open_from && is_request(message);
        if (is_task || message.is_pinned()) && !rest.any(|kept| kept == message) {
            return Err(format!("lost {}", if is_task { "the open task" } else { "a pinned message" }));
        }
    }
    let pending = outline.groups.iter().find(|group| group.duty == Some(Duty::Pending));
    if pending.is_some_and(|group| !result.contains(&history[group.messages.start])) {
        return Err("lost pending calls".into());
    }
    let unpaired_before = unpaired(history);
    if let Some(id) = unpaired(result).into_iter().find(|id| !unpaired_before.contains(id)) {
        return Err(format!("parted the call {id:?} from its result"));
    }

    if let Some(before) = ends(history) {
        let after = ends(result).ok_or("left nothing to send")?;
        for ((before, after), place) in before.into_iter().zip(after).zip(["first", "last"]) {
            if after == Role::Assistant && before != Role::Assistant {
                return Err(format!("put a reply of the model's {place}"));
            }
        }
    }

    // Only what must stay and the newest turn excuse a history that is over the target.
    let groups = outline.groups.iter().enumerate().filter(|(at, group)| group.duty.is_some() || *at >= outline.newest);
    let excused: usize = groups.map(|(_, group)| tokens(&history[group.messages.clone()])).sum();
    let allowed = (excused + digest::LEAST_TOKENS).min(target.limit).max(target.around(excused));
    match tokens(result) {
        size if size > allowed => Err(format!("kept {size} tokens, where the target was {}", target.tokens)),
        _ => Ok(()),
    }
}

/// The roles of the first and last message that would be sent.
fn ends(messages: &[Message]) -> Option<[Role; 2]> {
    let mut roles = messages.iter().map(Message::role).filter(|&role| role != Role::App);
    let first = roles.next()?;
    Some([first, roles.next_back().unwrap_or(first)])
}

/// The ids of calls that are not answered before someone else speaks, and of results that answer no such call.
fn unpaired(messages: &[Message]) -> Vec<&str> {
    let (mut open, mut unpaired) = (Vec::new(), Vec::new());
    for message in messages.iter().filter(|message| message.role() != Role::App) {
        for result in message.results() {
            match open.iter().position(|&id| id == result.call_id) {
                Some(at) => drop(open.swap_remove(at)),
                None => unpaired.push(result.call_id.as_str()),
            }
        }
        if message.role() != Role::Tool {
            unpaired.append(&mut open);
            open.extend(message.calls().map(|call| call.id.as_str()));
        }
    }
    unpaired.append(&mut open);
    unpaired
}
