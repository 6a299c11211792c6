//! The limits that end a runaway run.

use std::time::Duration;

use bowline_core::Error;
use serde::{Deserialize, Serialize};

/// Limits on one prompt. They are checked before each request, so none cuts a reply that is being paid for, and
/// [`Agent::resume`](crate::Agent::resume) goes on from any of them.
///
/// ```
/// use bowline_agent::ExecutionLimits;
///
/// let limits = ExecutionLimits::default().with_max_turns(20).with_max_consecutive_identical_tool_calls(None);
/// assert_eq!(limits.max_total_tokens, 1_000_000);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExecutionLimits {
    /// Replies from the model. Default: 50.
    pub max_turns: usize,
    /// Input, cache writes and output, with summaries and sub-agents. Cache reads do not count. Default: 1,000,000.
    pub max_total_tokens: usize,
    /// Time, not counting waits for approval, attempts that stalled and calls that timed out. Default: 600 s.
    pub max_duration: Duration,
    /// How often the same calls may get the same results, alone or in a cycle of up to four turns, before the model is
    /// warned. The next time the run stops. `None` switches this off. Default: 3.
    pub max_consecutive_identical_tool_calls: Option<usize>,
}

impl Default for ExecutionLimits {
    fn default() -> Self {
        Self {
            max_turns: 50,
            max_total_tokens: 1_000_000,
            max_duration: Duration::from_secs(600),
            max_consecutive_identical_tool_calls: Some(3),
        }
    }
}

impl ExecutionLimits {
    /// No limits at all.
    pub fn unlimited() -> Self {
        Self {
            max_turns: usize::MAX,
            max_total_tokens: usize::MAX,
            max_duration: Duration::MAX,
            max_consecutive_identical_tool_calls: None,
        }
    }

    /// Sets [`max_turns`](Self::max_turns).
    #[must_use]
    pub fn with_max_turns(self, max_turns: usize) -> Self {
        Self { max_turns, ..self }
    }

    /// Sets [`max_total_tokens`](Self::max_total_tokens).
    #[must_use]
    pub fn with_max_total_tokens(self, max_total_tokens: usize) -> Self {
        Self { max_total_tokens, ..self }
    }

    /// Sets [`max_duration`](Self::max_duration).
    #[must_use]
    pub fn with_max_duration(self, max_duration: Duration) -> Self {
        Self { max_duration, ..self }
    }

    /// Sets [`max_consecutive_identical_tool_calls`](Self::max_consecutive_identical_tool_calls).
    #[must_use]
    pub fn with_max_consecutive_identical_tool_calls(self, times: Option<usize>) -> Self {
        Self { max_consecutive_identical_tool_calls: times, ..self }
    }

    /// Checks that a run could do anything under these limits.
    ///
    /// # Errors
    /// Names the limit that cannot work.
    pub fn validate(&self) -> Result<(), Error> {
        let zero = [
            ("max_turns", self.max_turns == 0),
            ("max_total_tokens", self.max_total_tokens == 0),
            ("max_duration", self.max_duration.is_zero()),
        ];
        if let Some((name, _)) = zero.iter().find(|limit| limit.1) {
            return Err(Error::config(format!("{name} is 0, so no request could be made; give it a larger value")));
        }
        match self.max_consecutive_identical_tool_calls {
            Some(times @ 0..2) => Err(Error::config(format!(
                "max_consecutive_identical_tool_calls is {times}, which makes every call a loop; give it 2 or more"
            ))),
            _ => Ok(()),
        }
    }

    pub(crate) fn reached(&self, turns: usize, tokens: u64, elapsed: Duration) -> Option<Limit> {
        if turns >= self.max_turns {
            Some(Limit::Turns)
        } else if tokens >= self.max_total_tokens as u64 {
            Some(Limit::Tokens)
        } else {
            (elapsed >= self.max_duration).then_some(Limit::Duration)
        }
    }
}

/// Which limit ended a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Limit {
    /// [`ExecutionLimits::max_turns`].
    Turns,
    /// [`ExecutionLimits::max_total_tokens`].
    Tokens,
    /// [`ExecutionLimits::max_duration`].
    Duration,
    /// [`ExecutionLimits::max_consecutive_identical_tool_calls`].
    Repetition,
    /// The [`budget`](crate::AgentLoopConfig::budget) cannot pay for another request.
    Budget,
    /// An extension still refused the answer after [`max_stop_continues`](crate::AgentLoopConfig::max_stop_continues).
    StopContinues,
}
