//! Every decision about size, in constant time and with no I/O.
//!
//! Two units meet here. The *history* is always in estimated tokens, the sum of `Message::tokens`. Windows, budgets
//! and prompts are in the vendor's tokens. [`Calibration`] converts between them.

use std::ops::Not;

use bowline_core::{Error, ToolDefinition, Usage, estimate_tokens};
use serde::{Deserialize, Serialize};

use crate::calibration::Calibration;
use crate::config::prompt_share;
use crate::{CacheRates, CompactionReason, ContextConfig, Target, Trigger};

/// Compaction starts when all but one part in this many of the history's room is used. The last part absorbs the
/// error of the estimate, and spares a history that cannot shrink from being compacted on every turn.
const MARGIN: usize = 10;
/// The turns that growth is averaged over.
const GROWTH_TURNS: u32 = 32;
/// However fast the history grows, the headroom leaves this share of the budget to keep.
const LEAST_SHARE: f64 = 0.3;
/// However the ratio is set, a compaction frees a tenth of the budget.
const MOST_SHARE: f64 = 0.9;
/// A history has regrown at this many times what was kept. Rewriting the kept part then adds about a half to the
/// cache writes, which is far less than the reads that it saves.
const REGROWTH: usize = 3;
/// Economy does not compact for fewer tokens than this.
const LEAST_SAVING: usize = 4_000;
/// A guessed window is forgotten after this many replies, again after twice as many, and so on. A refusal may have had
/// a passing cause, and asking again costs one request that is not billed.
const FIRST_DOUBT: u32 = 32;
/// The fewest tokens of history that a conversation can work with.
const LEAST_ROOM: usize = 32;

/// An estimate of what the system prompt and the tools take in every request.
pub fn overhead_tokens(system_prompt: &str, tools: &[ToolDefinition]) -> usize {
    const FRAMING: usize = 8;
    FRAMING + estimate_tokens(system_prompt) + tools.iter().map(ToolDefinition::tokens).sum::<usize>()
}

/// All that surrounds the history in a request to one model.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// The settings.
    pub config: &'a ContextConfig,
    /// The model's window, where it is known.
    pub window: Option<usize>,
    /// The output cap that is wanted.
    pub max_output: usize,
    /// The result of [`overhead_tokens`].
    pub overhead: usize,
    /// The strategy's [`trigger`](crate::CompactionStrategy::trigger).
    pub trigger: Trigger,
}

/// Measures one conversation with one model, and says when to compact it and how far.
///
/// `history_tokens` is always the sum of [`Message::tokens`](bowline_core::Message::tokens) over the history.
/// [`Fitter`](crate::Fitter) does this bookkeeping for you.
///
/// ```
/// use bowline_context::{ContextConfig, Frame, Meter, Trigger};
/// use bowline_core::Usage;
///
/// let config = ContextConfig::from_context_window(10_000);
/// let frame = Frame { config: &config, window: None, max_output: 4_096, overhead: 500, trigger: Trigger::WhenFull };
/// let mut meter = Meter::default();
/// meter.observe(&frame, 6_000, Some(&Usage::new(7_000, 50)));
/// assert_eq!(meter.prompt_tokens(&frame, 6_000), 7_000);
/// assert!(meter.due(&frame, 6_000).is_none());
/// assert!(meter.due(&frame, 7_000).is_some());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Meter {
    calibration: Calibration,
    /// The window that an overflow error named.
    named_window: Option<usize>,
    /// The window that overflow errors with no usable number suggest.
    guessed_window: Option<usize>,
    /// The replies that came while a window was guessed.
    #[serde(skip_serializing_if = "is_zero")]
    guessed_replies: u32,
    /// Overflow errors since the last reply.
    refusals: u32,
    /// The history at the last reply or compaction.
    last: Option<usize>,
    /// The history after the last compaction, or at the first reply.
    kept: usize,
    /// The mean growth of the history in a turn, and the turns that it is taken over.
    growth: f64,
    turns: u32,
    /// The tokens above `kept`, summed over every request since.
    reread: usize,
    /// The conversation has outgrown its budget before.
    #[serde(skip_serializing_if = "Not::not")]
    was_full: bool,
}

impl Meter {
    /// The size of the prompt as the vendor is expected to count it.
    pub fn prompt_tokens(&self, frame: &Frame, history_tokens: usize) -> usize {
        self.calibration.correct(frame.overhead.saturating_add(history_tokens))
    }

    /// The model's window: the smaller of the frame's and the one learnt from overflow errors.
    pub fn window(&self, frame: &Frame) -> Option<usize> {
        [frame.window, self.named_window, self.guessed_window].into_iter().flatten().min()
    }

    /// The prompt size above which the history is compacted. It leaves a tenth of the history's room as a margin
    /// below `max_context_tokens`, or below 80% of the window where that is less.
    pub fn budget(&self, frame: &Frame) -> usize {
        let limit = self.limit(frame);
        if frame.config.is_unlimited() { limit } else { limit - limit.saturating_sub(frame.overhead) / MARGIN }
    }

    /// The output cap to send: `max_output`, or less so that prompt and output fit the window together.
    pub fn output_cap(&self, frame: &Frame, history_tokens: usize) -> usize {
        let Some(window) = self.window(frame) else { return frame.max_output };
        let prompt = self.prompt_tokens(frame, history_tokens);
        // Some vendors refuse a sum that is one token over, so the estimate gets some slack.
        let free = window.saturating_sub(prompt.saturating_add(prompt / MARGIN));
        frame.max_output.min(free.max(window - prompt_share(window)).max(1))
    }

    /// Checks that a conversation can take place at all.
    ///
    /// # Errors
    /// When the settings are not [valid](ContextConfig::validate), or the system prompt and tools leave no room.
    pub fn check(&self, frame: &Frame) -> Result<(), Error> {
        frame.config.validate()?;
        let (overhead, limit) = (frame.overhead, self.limit(frame));
        if overhead.saturating_add(LEAST_ROOM) <= limit {
            return Ok(());
        }
        let bound = match self.window(frame) {
            Some(window) if prompt_share(window) == limit => format!("80% of the window of {window}"),
            _ => "max_context_tokens".to_owned(),
        };
        Err(Error::config(format!(
            "the system prompt and tools take about {overhead} tokens, which leaves no room for messages in a prompt \
             of at most {limit} ({bound})"
        )))
    }

    /// The compaction that is needed, or that pays, before this history is sent.
    pub fn due(&self, frame: &Frame, history_tokens: usize) -> Option<Target> {
        if frame.config.is_unlimited() {
            return None;
        }
        let target = self.target(frame, self.budget(frame), CompactionReason::Full);
        // What the last compaction could not get rid of is given room to grow, up to the limit.
        let limit = self.history_limit(frame);
        let eased = self.kept.saturating_add(limit / MARGIN).min(limit);
        if history_tokens > target.budget.max(eased) {
            return Some(target);
        }
        let regrown = self.kept.saturating_mul(REGROWTH).max(target.budget / 2);
        match frame.trigger {
            Trigger::WhenRegrown if self.was_full && history_tokens > regrown => {
                Some(Target { reason: CompactionReason::Regrown, ..target })
            }
            Trigger::WhenRegrown | Trigger::WhenFull => None,
            Trigger::Economy(rates) => self.pays(frame, history_tokens, rates),
        }
    }

    /// Renting against buying: compact once the reads of what could go have cost as much as rewriting what stays.
    fn pays(&self, frame: &Frame, history_tokens: usize, rates: CacheRates) -> Option<Target> {
        if history_tokens.saturating_sub(self.kept) < LEAST_SAVING {
            return None;
        }
        let budget = self.budget(frame);
        let cheap = rates.dearer_above.filter(|&tier| self.prompt_tokens(frame, self.kept) < tier);
        let target = self.target(frame, cheap.map_or(budget, |tier| tier.min(budget)), CompactionReason::Economy);
        let kept = self.kept.max(LEAST_SAVING);
        let rent_paid = self.reread as f64 * rates.read >= kept as f64 * (rates.write - rates.read);
        let pays = rent_paid || history_tokens > target.budget;
        // A saving is no reason to cut a result that the model has not seen.
        pays.then(|| Target { budget: self.room(frame, budget), ..target })
    }

    /// The target of a compaction that the user asked for.
    pub fn forced(&self, frame: &Frame, history_tokens: usize) -> Target {
        let target = self.target(frame, self.budget(frame), CompactionReason::Requested);
        Target { tokens: target.tokens.min(share(history_tokens, frame.config.compact_target_ratio.into())), ..target }
    }

    /// Takes note of a reply: the history that was sent, and the usage that came back.
    pub fn observe(&mut self, frame: &Frame, history_tokens: usize, usage: Option<&Usage>) {
        if let Some(usage) = usage {
            self.learn(frame, history_tokens, usage.prompt_tokens());
        }
        self.refusals = 0;
        if self.guessed_window.is_some() {
            self.guessed_replies = self.guessed_replies.saturating_add(1);
            self.guessed_window
                .take_if(|_| self.guessed_replies >= FIRST_DOUBT && self.guessed_replies.is_power_of_two());
        }
        match self.last.replace(history_tokens) {
            Some(last) if history_tokens > last => {
                self.turns = self.turns.saturating_add(1).min(GROWTH_TURNS);
                self.growth += ((history_tokens - last) as f64 - self.growth) / f64::from(self.turns);
            }
            Some(_) => self.kept = self.kept.min(history_tokens),
            None => self.kept = history_tokens.min(LEAST_SAVING),
        }
        self.reread = self.reread.saturating_add(history_tokens.saturating_sub(self.kept));
    }

    /// Takes note that the vendor refused this history as too long, and gives a strictly smaller target.
    ///
    /// Where the error names a smaller window than was known, the output cap alone may have been too large. A history
    /// that fits that window and cannot shrink then comes back as it is, to be sent with the new
    /// [`output_cap`](Self::output_cap).
    pub fn overflowed(&mut self, frame: &Frame, history_tokens: usize, error: &Error) -> Target {
        if let Some(prompt) = error.prompt_tokens() {
            self.learn(frame, history_tokens, prompt);
        }
        let named = error.window().and_then(|window| usize::try_from(window).ok()).filter(|&window| window > 0);
        let is_news = named.is_some_and(|named| self.window(frame).is_none_or(|known| named < known));
        let is_explained = named.is_some_and(|named| self.prompt_tokens(frame, history_tokens) > named);
        if is_news {
            self.named_window = named;
        } else if !is_explained {
            // A history that was accepted a moment ago is a good guess. After a miss, the guess falls fast.
            let accepted = self.last.filter(|&last| last < history_tokens).unwrap_or(0);
            let fits =
                if self.refusals == 0 { prompt_share(accepted.max(history_tokens / 2)) } else { history_tokens / 3 };
            let guess = self.window_for(frame, fits.max(2 * LEAST_ROOM));
            self.guessed_window = Some(self.guessed_window.map_or(guess, |earlier| earlier.min(guess)));
        }
        self.refusals = self.refusals.saturating_add(1);
        let target = self.target(frame, self.budget(frame), CompactionReason::Overflow);
        let smaller = history_tokens.saturating_sub(1);
        let limit = match (is_news, is_explained) {
            (true, _) => target.limit,
            (false, true) => target.limit.min(smaller),
            // A guess is no reason to give up on a task.
            (false, false) => smaller,
        };
        let tokens = target.tokens.min(share(smaller, MOST_SHARE));
        Target { tokens, budget: target.budget.min(limit), limit, ..target }
    }

    /// Takes note of a compaction, even one that changed nothing.
    pub fn compacted(&mut self, frame: &Frame, reason: CompactionReason, history_tokens_after: usize) {
        self.was_full |= reason == CompactionReason::Full && self.guessed_window.is_none();
        (self.kept, self.last, self.reread) = (history_tokens_after, Some(history_tokens_after), 0);
        // A guess that is too small for what must stay gives way. Only the vendor can refuse that.
        let needed = self.window_for(frame, history_tokens_after.saturating_add(history_tokens_after / MARGIN));
        self.guessed_window = self.guessed_window.map(|guess| guess.max(needed));
    }

    fn learn(&mut self, frame: &Frame, history_tokens: usize, reported: u64) {
        let reported = usize::try_from(reported).unwrap_or(usize::MAX);
        self.calibration.learn(frame.overhead.saturating_add(history_tokens), reported);
    }

    /// The largest prompt.
    fn limit(&self, frame: &Frame) -> usize {
        let configured = frame.config.max_context_tokens;
        match self.window(frame) {
            Some(window) if !frame.config.is_unlimited() => configured.min(prompt_share(window)),
            _ => configured,
        }
    }

    /// The largest history in a prompt of this size.
    fn room(&self, frame: &Frame, prompt: usize) -> usize {
        self.calibration.allow(prompt).saturating_sub(frame.overhead)
    }

    /// The largest history. Caution makes compaction early, but does not refuse a task that may well fit.
    fn history_limit(&self, frame: &Frame) -> usize {
        let limit = self.limit(frame);
        if self.calibration.has_report() { self.room(frame, limit) } else { limit.saturating_sub(frame.overhead) }
    }

    /// The smallest window whose prompt holds this history.
    fn window_for(&self, frame: &Frame, history_tokens: usize) -> usize {
        let prompt = self.prompt_tokens(frame, history_tokens);
        prompt.saturating_add(prompt.div_ceil(4))
    }

    fn target(&self, frame: &Frame, prompt_budget: usize, reason: CompactionReason) -> Target {
        let budget = self.room(frame, prompt_budget);
        let ceiling = share(budget, f64::from(frame.config.compact_target_ratio).min(MOST_SHARE));
        let headroom = frame.config.compact_headroom_turns.map_or(0, |turns| share(turns, self.growth));
        let tokens = budget.saturating_sub(headroom).max(share(budget, LEAST_SHARE)).min(ceiling);
        // A guessed window makes compaction early, but only the vendor may refuse a task on those grounds.
        let limit = Self { guessed_window: None, ..self.clone() }.history_limit(frame);
        Target { tokens, budget, limit, reason }
    }
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

fn share(tokens: usize, factor: f64) -> usize {
    (tokens as f64 * factor) as usize
}
