//! Making a history smaller.
//!
//! [`outline`] finds the groups of messages and those that must stay, [`plan`] chooses among the rest, [`shrink`] cuts
//! what stays but is too long, and [`digest`] records what went. [`verify`] checks the work of any strategy.

mod digest;
mod outline;
mod plan;
mod shrink;
mod strategies;
mod summarize;
mod transcript;
mod verify;

use std::panic::AssertUnwindSafe;

use bowline_core::{Error, ErrorKind, Message, async_trait};
use futures_util::FutureExt;

use crate::{CompactionReason, ContextConfig, SharedState, Target, Trigger};
pub use strategies::{DefaultCompaction, EconomyCompaction};
pub use summarize::{Summarizer, SummarizingCompaction};

/// A way to make a history smaller. Run one with [`compact`], which checks its result.
#[async_trait]
pub trait CompactionStrategy: Send + Sync {
    /// Returns a history within the target. It must keep each call with its result, and keep pending calls, the open
    /// task and pinned messages word for word.
    ///
    /// # Errors
    /// When it cannot. [`compact`] then falls back to [`DefaultCompaction`].
    async fn compact(&self, request: CompactionRequest<'_>) -> Result<Compaction, Error>;

    /// When the strategy wants to run. Unless it says otherwise, only when it must.
    fn trigger(&self) -> Trigger {
        Trigger::WhenFull
    }
}

/// What a strategy works from.
#[derive(Clone, Copy)]
pub struct CompactionRequest<'a> {
    /// The history.
    pub messages: &'a [Message],
    /// The size to reach.
    pub target: Target,
    /// The settings.
    pub config: &'a ContextConfig,
    /// Where dropped text goes. `None` when the model is not offered the store's tool.
    pub store: Option<&'a SharedState>,
    /// A model to write summaries with.
    pub model: Option<&'a dyn Summarizer>,
}

/// A compacted history.
#[derive(Clone, Debug, PartialEq)]
pub struct Compaction {
    /// The new history. A message that was kept whole is a clone of the original ([`Message::is_same`]).
    pub messages: Vec<Message>,
    /// Why the strategy's own way failed, if the default stood in for it.
    pub fallback: Option<Error>,
}

impl From<Vec<Message>> for Compaction {
    fn from(messages: Vec<Message>) -> Self {
        Self { messages, fallback: None }
    }
}

/// Compacts a history with `strategy`, or with [`DefaultCompaction`] if that is `None`, fails, panics or breaks one of
/// the rules of [`CompactionStrategy::compact`].
///
/// ```
/// use bowline_context::{CompactionReason, CompactionRequest, ContextConfig, Target, compact};
/// use bowline_core::Message;
///
/// # futures::executor::block_on(async {
/// let mut messages = Vec::new();
/// for n in 0..100 {
///     messages.extend([Message::user(format!("Question {n}?")), Message::assistant("An answer. ".repeat(20))]);
/// }
/// messages.push(Message::user("One last question."));
///
/// let (config, target) = (ContextConfig::default(), Target::new(1_000, CompactionReason::Requested));
/// let request = CompactionRequest { messages: &messages, target, config: &config, store: None, model: None };
/// let shorter = compact(None, request).await?.messages;
/// assert!(shorter.iter().map(Message::tokens).sum::<usize>() <= 1_000);
/// assert_eq!(shorter.last(), messages.last());
/// # Ok::<(), bowline_core::Error>(()) }).unwrap();
/// ```
///
/// # Errors
/// [`ErrorKind::ContextOverflow`], naming what must stay and cannot fit. The same after an overflow if the settings are
/// [unlimited](ContextConfig::unlimited).
pub async fn compact(
    strategy: Option<&dyn CompactionStrategy>,
    request: CompactionRequest<'_>,
) -> Result<Compaction, Error> {
    if request.config.is_unlimited() && request.target.reason == CompactionReason::Overflow {
        return Err(Error::new(ErrorKind::ContextOverflow, "compaction is switched off"));
    }
    let Some(strategy) = strategy else { return DefaultCompaction.compact(request).await };
    let attempt = AssertUnwindSafe(async { strategy.compact(request).await }).catch_unwind().await;
    let failure = match attempt {
        Ok(Ok(compaction)) => match verify::verify(&request, &compaction.messages) {
            Ok(()) => return Ok(compaction),
            Err(fault) => Error::config(format!("the compaction strategy {fault}")),
        },
        Ok(Err(error)) => error,
        Err(_) => Error::config("the compaction strategy panicked"),
    };
    Ok(Compaction { fallback: Some(failure), ..DefaultCompaction.compact(request).await? })
}

/// The estimated size of these messages.
pub(crate) fn tokens(messages: &[Message]) -> usize {
    messages.iter().map(Message::tokens).sum()
}
