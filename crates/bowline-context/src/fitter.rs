//! The whole crate behind one type, for a loop of your own.

use std::fmt;
use std::sync::Arc;

use bowline_core::{Error, ErrorKind, Message, Text, ToolDefinition, Usage};

use crate::compaction::tokens;
use crate::{
    CompactionRequest, CompactionStrategy, ContextConfig, Frame, Meter, SharedState, Summarizer, Target, Trigger,
    cap_tool_output, compact, overhead_tokens,
};

/// Keeps one conversation within its window: a history goes in, and one that fits comes out.
///
/// Go on from the history that comes out, so that it changes only at a compaction and the vendor's cache holds. The
/// [crate's front page](crate) has an example.
#[derive(Clone)]
pub struct Fitter {
    config: ContextConfig,
    overhead: usize,
    strategy: Option<Arc<dyn CompactionStrategy>>,
    summarizer: Option<Arc<dyn Summarizer>>,
    store: Option<SharedState>,
    meter: Meter,
    /// The size of the history that was last handed out.
    sent: usize,
}

impl Fitter {
    /// A fitter with the default strategy and no store. Until [`with_prompt`](Self::with_prompt) is called,
    /// `system_prompt_tokens` stands in for the system prompt and tools, up to a quarter of `max_context_tokens`.
    pub fn new(config: ContextConfig) -> Self {
        let overhead = config.system_prompt_tokens.min(config.max_context_tokens / 4);
        Self { config, overhead, strategy: None, summarizer: None, store: None, meter: Meter::default(), sent: 0 }
    }

    /// Measures the system prompt and the tools that every request carries.
    #[must_use]
    pub fn with_prompt(self, system_prompt: &str, tools: &[ToolDefinition]) -> Self {
        Self { overhead: overhead_tokens(system_prompt, tools), ..self }
    }

    /// Compacts with `strategy`.
    #[must_use]
    pub fn with_strategy(self, strategy: impl CompactionStrategy + 'static) -> Self {
        Self { strategy: Some(Arc::new(strategy)), ..self }
    }

    /// Lends the strategy a model to write summaries with.
    #[must_use]
    pub fn with_summarizer(self, summarizer: impl Summarizer + 'static) -> Self {
        Self { summarizer: Some(Arc::new(summarizer)), ..self }
    }

    /// Puts what is cut or dropped in `store`. Offer its [`tool`](SharedState::tool) to the model.
    #[must_use]
    pub fn with_store(self, store: SharedState) -> Self {
        Self { store: Some(store), ..self }
    }

    /// The history to send: `history` itself, or a compacted one if that is due.
    ///
    /// # Errors
    /// When the settings cannot work, or the open task and pinned messages cannot fit.
    pub async fn fit(&mut self, history: &[Message]) -> Result<Vec<Message>, Error> {
        let frame = frame(&self.config, self.overhead, self.strategy.as_deref());
        self.meter.check(&frame)?;
        self.sent = tokens(history);
        match self.meter.due(&frame, self.sent) {
            Some(target) => self.compact(history, target).await,
            None => Ok(history.to_vec()),
        }
    }

    /// A smaller history to send, after the vendor refused `history` with `error`.
    ///
    /// # Errors
    /// `error` itself if it is no overflow, compaction is off, or the history cannot shrink.
    pub async fn refit(&mut self, history: &[Message], error: Error) -> Result<Vec<Message>, Error> {
        if error.kind() != ErrorKind::ContextOverflow {
            return Err(error);
        }
        let (frame, before) = (frame(&self.config, self.overhead, self.strategy.as_deref()), tokens(history));
        let target = self.meter.overflowed(&frame, before, &error);
        match self.compact(history, target).await {
            Ok(smaller) if self.sent < before => Ok(smaller),
            Ok(_) => Err(error),
            Err(cause) => Err(error.map_message(|refusal| format!("{refusal}; {}", cause.message()))),
        }
    }

    /// Takes note of the reply to the last fitted history. Its usage corrects the estimate.
    pub fn observe(&mut self, usage: Option<&Usage>) {
        self.meter.observe(&frame(&self.config, self.overhead, self.strategy.as_deref()), self.sent, usage);
    }

    /// Cuts a tool's output to size, as [`cap_tool_output`] does.
    pub async fn cap_tool_output(&self, tool: &str, text: String) -> Text {
        let budget = self.meter.budget(&frame(&self.config, self.overhead, self.strategy.as_deref()));
        cap_tool_output(tool, text, &self.config, budget, self.store.as_ref()).await
    }

    async fn compact(&mut self, messages: &[Message], target: Target) -> Result<Vec<Message>, Error> {
        let (store, model) = (self.store.as_ref(), self.summarizer.as_deref());
        let request = CompactionRequest { messages, target, config: &self.config, store, model };
        let compaction = compact(self.strategy.as_deref(), request).await?;
        if let Some(error) = compaction.fallback {
            tracing::warn!(%error, "compacted in the default way instead");
        }
        self.sent = tokens(&compaction.messages);
        self.meter.compacted(&frame(&self.config, self.overhead, self.strategy.as_deref()), target.reason, self.sent);
        Ok(compaction.messages)
    }
}

/// The settings alone bound the prompt, and the output cap is the caller's business.
fn frame<'a>(config: &'a ContextConfig, overhead: usize, strategy: Option<&dyn CompactionStrategy>) -> Frame<'a> {
    let trigger = strategy.map_or_else(Trigger::default, CompactionStrategy::trigger);
    Frame { config, window: None, max_output: 0, overhead, trigger }
}

impl fmt::Debug for Fitter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fitter").field("config", &self.config).field("meter", &self.meter).finish_non_exhaustive()
    }
}
