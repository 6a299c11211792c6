//! Compaction, with the model at hand for strategies that summarise.

use async_trait::async_trait;
use bowline_context::{CompactionRequest, Summarizer, Target, compact};
use bowline_core::{Block, CacheConfig, Error, ErrorKind, Message, Role, StreamConfig, Text};
use bowline_pricing::Purpose;

use super::Executor;
use super::model::NoReply;
use crate::machine::{Answer, RunView};
use crate::{Conversation, Piece};

impl Executor<'_> {
    /// Compacts the history with the agent's strategy.
    pub async fn compact(&self, target: Target, conversation: &Conversation) -> Answer {
        let window = conversation.meter().budget(&self.rules.frame(0));
        let model = OwnModel { executor: self, run: RunView::of(conversation), window };
        self.compact_with(Some(&model), target, conversation).await
    }

    pub(crate) async fn compact_with(
        &self,
        model: Option<&dyn Summarizer>,
        target: Target,
        conversation: &Conversation,
    ) -> Answer {
        let messages = conversation.messages();
        let request =
            CompactionRequest { messages, target, config: &self.rules.primary.context, store: self.store(), model };
        match compact(self.config.compaction_strategy.as_deref(), request).await {
            Ok(compaction) => Answer::Compacted(Piece::between(messages, compaction.messages), compaction.fallback),
            Err(error) => Answer::Failed(error),
        }
    }

    /// A copy of the history for a fallback with a smaller window. The conversation keeps all of it, so what
    /// the copy lacks is not stored: every attempt would store it again.
    pub(super) async fn fitted_copy(
        &self,
        route: usize,
        target: Target,
        conversation: &Conversation,
    ) -> Result<Vec<Message>, Error> {
        let (messages, config) = (conversation.messages(), &self.rules.model(route).context);
        let request = CompactionRequest { messages, target, config, store: None, model: None };
        Ok(compact(None, request).await?.messages)
    }
}

/// The agent's primary model as a summariser. Its requests are shaped, reserved, retried and billed like any other.
struct OwnModel<'a> {
    executor: &'a Executor<'a>,
    run: RunView,
    window: usize,
}

#[async_trait]
impl Summarizer for OwnModel<'_> {
    fn window(&self) -> usize {
        self.window
    }

    async fn summarize(&self, system_prompt: &str, text: Text, max_tokens: u32) -> Result<Message, Error> {
        let config = self.executor.config;
        let most =
            config.model_config.as_ref().map_or(u32::MAX, |model| model.output_limit.unwrap_or(model.max_tokens));
        let messages = vec![Message::new(Role::User, [Block::text(text)])];
        let request = StreamConfig {
            model: config.model.clone(),
            system_prompt: system_prompt.into(),
            messages: self.executor.shape(&self.run, messages).await.map_err(NoReply::Halted)?,
            api_key: config.api_key.clone(),
            max_tokens: Some(max_tokens.min(most)),
            model_config: config.model_config.clone(),
            // Nothing would read what it wrote to the cache.
            cache_config: CacheConfig::disabled(),
            ..StreamConfig::default()
        };
        let mut retries = 0;
        loop {
            let error = match self.executor.attempt(0, request.clone(), Purpose::Summary).await {
                // The default compaction can stand in, so a summary is not worth a second long wait.
                Err(NoReply::Failed(error)) if error.kind() != ErrorKind::Stall => error,
                ended => return Ok(ended?),
            };
            tokio::time::sleep(config.retry_config.delay(&error, retries, fastrand::u16(..)).ok_or(error)?).await;
            retries += 1;
        }
    }
}
