//! Getting one reply: fitting the history, retrying, falling back, and recovering from an overflow.

use std::borrow::BorrowMut;
use std::time::Duration;

use bowline_context::{CompactionReason, Meter, Target};
use bowline_core::{Attempt, Error, ErrorKind, Message, Recovery};
use serde::{Deserialize, Serialize};

use super::suspects::Suspects;
use super::{Machine, ModelCall, Phase};
use crate::{AgentEvent, Conversation, Piece, Record, Status};

/// Refusals as too long that one model may give in one turn before the failure stands.
const MAX_OVERFLOWS: u32 = 4;

/// The attempts at the current turn's reply.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Attempts {
    current: Attempt,
    overflows: u32,
    /// The last refusal named a window that lowers the output cap, so the same history makes a smaller request.
    cap_fell: bool,
    /// The size that a fallback's copy must have, after it refused a larger one.
    copy_target: Option<Target>,
    /// The primary's first refusal as too long, with the history and meter to go back to if no compaction helps.
    overflow: Option<Box<(Error, Vec<Message>, Meter)>>,
    /// Why the primary was left for the fallbacks.
    outage: Option<Error>,
    /// The images that the primary is now asked without, and those to try after them.
    suspects: Option<Suspects>,
    trials: Option<Vec<Suspects>>,
}

impl<C: BorrowMut<Conversation>> Machine<C> {
    pub(super) fn fit(&self) -> Phase {
        let conversation = self.conversation();
        conversation
            .meter()
            .due(&self.rules.frame(0), conversation.history_tokens())
            .map_or(Phase::Request, Phase::Compact)
    }

    pub(super) fn compact_now(&self) -> Phase {
        let conversation = self.conversation();
        Phase::Compact(conversation.meter().forced(&self.rules.frame(0), conversation.history_tokens()))
    }

    pub(super) fn compacted(&mut self, target: Target, pieces: Vec<Piece>, fallback: Option<Error>) -> Phase {
        let (old_tokens, before) =
            (self.conversation().history_tokens(), self.rules.context_use(self.conversation()).used);
        self.commit(Record::Compacted { reason: Some(target.reason), pieces });
        let tokens = self.conversation().history_tokens();
        self.measure(|meter, rules| meter.compacted(&rules.frame(0), target.reason, tokens));
        let after = self.rules.context_use(self.conversation()).used;
        if tokens != old_tokens || fallback.is_some() || self.compact_only.is_some() {
            self.events.push(AgentEvent::Compacted { reason: target.reason, before, after, fallback });
        }
        if self.compact_only.is_some() {
            self.end(Status::Complete)
        } else if target.reason == CompactionReason::Overflow && tokens >= old_tokens && !self.attempts.cap_fell {
            self.cannot_fit(Error::new(ErrorKind::ContextOverflow, "nothing more can be dropped"))
        } else {
            Phase::Request
        }
    }

    /// Gives up on making the request fit, and restores what was dropped in the attempt.
    pub(super) fn cannot_fit(&mut self, error: Error) -> Phase {
        let Some(overflow) = self.attempts.overflow.take() else { return Phase::Failing(error) };
        let (refusal, messages, meter) = *overflow;
        let pieces = Piece::between(self.conversation().messages(), messages);
        self.commit(Record::Compacted { reason: None, pieces });
        self.commit(Record::Measured(meter));
        Phase::Failing(refusal.map_message(|vendor| format!("{vendor}; compaction did not help: {}", error.message())))
    }

    pub(super) fn model_call(&self) -> ModelCall {
        let route = self.attempts.current.route;
        let (frame, meter) = (self.rules.frame(route), self.meter(route));
        let history = self.conversation().history_tokens();
        let fit_to = self.attempts.copy_target.or_else(|| meter.due(&frame, history).filter(|_| route > 0));
        // A copy may pass its target, up to the limit, to keep the task whole.
        let cap = meter.output_cap(&frame, fit_to.map_or(history, |target| target.limit.min(history)));
        let output_cap = u32::try_from(cap).ok().filter(|_| cap < frame.max_output);
        let suspects = self.attempts.suspects.filter(|_| route == 0);
        ModelCall { route, output_cap, fit_to, suspects, without_images: self.attempts.current.without_images }
    }

    pub(super) fn replied(&mut self, reply: Message) -> Phase {
        let sent = self.conversation().history_tokens();
        // Another model's count says nothing about the primary's tokenizer.
        let usage = reply.reply().and_then(|reply| reply.usage).filter(|_| self.attempts.current.route == 0);
        self.measure(|meter, rules| meter.observe(&rules.frame(0), sent, usage.as_ref()));
        let attempts = std::mem::take(&mut self.attempts);
        if let Some(suspects) = attempts.suspects.filter(|_| attempts.current.route == 0) {
            self.commit(Record::ImagesRefused(suspects.among(self.conversation())));
        }
        self.commit(Record::Message(reply));
        self.events.push(AgentEvent::Context(self.rules.context_use(self.conversation())));
        Phase::Tools
    }

    /// `copy` is the size of a fallback's history, where the fallback refused it as too long.
    pub(super) fn attempt_failed(&mut self, error: Error, copy: Option<usize>) -> Phase {
        let route = self.attempts.current.route;
        if error.kind() == ErrorKind::ContextOverflow && !self.rules.model(route).context.is_unlimited() {
            self.attempts.overflows += 1;
            match (route, copy) {
                (0, _) if self.attempts.overflows > MAX_OVERFLOWS => return self.cannot_fit(error),
                (0, _) => return self.shrink_history(error),
                (_, Some(tokens)) if self.attempts.overflows <= MAX_OVERFLOWS => {
                    return self.shrink_copy(error, tokens);
                }
                _ => {}
            }
        }
        let is_cured = match error.kind() {
            ErrorKind::StaleReasoning => self.unbind_replies(route),
            // Servers have too many ways to say that they take no images for all to be known.
            kind @ (ErrorKind::ImageRefused | ErrorKind::InvalidRequest) => route == 0 && self.try_without_images(kind),
            _ => false,
        };
        if is_cured {
            self.retried(route, error, Recovery::Retry(Duration::ZERO));
            return Phase::Request;
        }
        let policies: Vec<_> = (0..=self.rules.fallbacks.len()).map(|route| self.rules.model(route).retry).collect();
        let random = self.random() as u16;
        let recovery = self.attempts.current.recover(&error, &policies, random);
        let phase = match recovery {
            Recovery::GiveUp => return Phase::Failing(self.last_word(error)),
            Recovery::Retry(wait) => Phase::Backoff(wait),
            Recovery::FallBack => {
                (self.attempts.overflows, self.attempts.copy_target) = (0, None);
                self.attempts.outage.get_or_insert_with(|| error.clone());
                Phase::Request
            }
        };
        self.retried(route, error, recovery);
        phase
    }

    /// The error to end with. That a fallback is too small does not mean that the task cannot fit.
    fn last_word(&mut self, error: Error) -> Error {
        match self.attempts.outage.take().filter(|_| error.kind() == ErrorKind::ContextOverflow) {
            Some(outage) => {
                outage.map_message(|cause| format!("{cause}; the fallback is too small: {}", error.message()))
            }
            None => error,
        }
    }

    /// Stops sending a model its earlier reasoning, for good. A second refusal finds nothing left, and stands.
    fn unbind_replies(&mut self, route: usize) -> bool {
        let mut messages = self.conversation().messages().to_vec();
        let changed = Message::unbind(&mut messages, &self.rules.model(route).id);
        if changed {
            let pieces = Piece::between(self.conversation().messages(), messages);
            self.commit(Record::Compacted { reason: None, pieces });
        }
        changed
    }

    /// Moves on to the next images to leave out. When there are none, the images were not the cause.
    fn try_without_images(&mut self, kind: ErrorKind) -> bool {
        let conversation = self.conversation.borrow();
        self.attempts.suspects = self.attempts.trials.get_or_insert_with(|| Suspects::trials(kind, conversation)).pop();
        self.attempts.suspects.is_some()
    }

    fn shrink_history(&mut self, error: Error) -> Phase {
        if self.attempts.overflow.is_none() {
            let (messages, meter) = (self.conversation().messages().to_vec(), self.conversation().meter().clone());
            self.attempts.overflow = Some(Box::new((error.clone(), messages, meter)));
        }
        let (history, old_cap) = (self.conversation().history_tokens(), self.model_call().output_cap);
        let target = self.measure(|meter, rules| meter.overflowed(&rules.frame(0), history, &error));
        // Some servers count the output cap against the window. Then a lower cap is the whole cure.
        let cap_fell = self.model_call().output_cap.is_some_and(|cap| old_cap.is_none_or(|old| cap < old));
        self.attempts.cap_fell = cap_fell && error.window().is_some();
        self.retried(0, error, Recovery::Retry(Duration::ZERO));
        let room = self.rules.context_use(self.conversation()).room();
        if cap_fell && room > 0 { Phase::Request } else { Phase::Compact(target) }
    }

    fn shrink_copy(&mut self, error: Error, tokens: usize) -> Phase {
        let route = self.attempts.current.route;
        let meter = self.fallback_meters.get_mut(route - 1);
        self.attempts.copy_target = meter.map(|meter| meter.overflowed(&self.rules.frame(route), tokens, &error));
        self.retried(route, error, Recovery::Retry(Duration::ZERO));
        Phase::Request
    }

    fn retried(&mut self, route: usize, error: Error, recovery: Recovery) {
        self.commit(Record::Retried { model: self.rules.model(route).id.clone(), error, recovery });
    }

    fn meter(&self, route: usize) -> &Meter {
        route.checked_sub(1).and_then(|index| self.fallback_meters.get(index)).unwrap_or(self.conversation().meter())
    }

    /// Changes the primary's meter, which is part of the conversation.
    fn measure<T>(&mut self, change: impl FnOnce(&mut Meter, &super::Rules) -> T) -> T {
        let mut meter = self.conversation().meter().clone();
        let value = change(&mut meter, &self.rules);
        self.commit(Record::Measured(meter));
        value
    }
}
