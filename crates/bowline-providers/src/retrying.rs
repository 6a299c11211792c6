//! Retry and fallback for users without the loop.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bowline_core::{
    Attempt, Error, ErrorKind, Fallback, Message, Recovery, ReplyStream, RetryConfig, StreamConfig, StreamEvent,
    StreamProvider,
};
use futures_util::{StreamExt, stream};

/// A provider that retries transient failures, and then asks its fallbacks in order.
///
/// Each failed attempt but the last is followed by a [`StreamEvent::Discard`]. Every reply starts at the primary.
/// A request that fails with [`ErrorKind::StaleReasoning`] is sent once more without that model's reasoning; call
/// [`Message::unbind`] on your own history then, or every later request is refused first too. Likewise, one
/// that fails with [`ErrorKind::ImageRefused`] is sent once more [without images](Message::without_images).
///
/// An agent's loop retries by itself, so give it the plain provider and not this.
///
/// ```
/// use std::sync::Arc;
/// use bowline_core::{Fallback, ModelConfig, RetryConfig};
/// use bowline_providers::{HttpProvider, Retrying};
///
/// let spare = ModelConfig::local("http://localhost:8080/v1", "qwen");
/// let provider = Retrying::new(HttpProvider::new())
///     .with_retry(RetryConfig::default().with_max_retries(5))
///     .with_fallback(Fallback::new(Arc::new(HttpProvider::new()), spare));
/// ```
#[derive(Clone)]
pub struct Retrying {
    primary: Arc<dyn StreamProvider>,
    fallbacks: Arc<Vec<Fallback>>,
    /// The primary's, then each fallback's.
    policies: Vec<RetryConfig>,
}

impl Retrying {
    /// `provider` with the default retries and no fallback.
    pub fn new(provider: impl StreamProvider + 'static) -> Self {
        Self { primary: Arc::new(provider), fallbacks: Arc::default(), policies: vec![RetryConfig::default()] }
    }

    /// Sets how the primary is retried. Each fallback has a policy of its own.
    #[must_use]
    pub fn with_retry(mut self, retry: RetryConfig) -> Self {
        self.policies[0] = retry;
        self
    }

    /// Adds a model to ask after those before it. The history is sent to it as it is, not fitted to its window.
    #[must_use]
    pub fn with_fallback(mut self, fallback: Fallback) -> Self {
        self.policies.push(fallback.retry_config);
        Arc::make_mut(&mut self.fallbacks).push(fallback);
        self
    }

    fn fallback(&self, attempt: Attempt) -> Option<&Fallback> {
        self.fallbacks.get(attempt.route.checked_sub(1)?)
    }

    fn start(&self, request: &StreamConfig, attempt: Attempt) -> ReplyStream {
        let mut request = Cow::Borrowed(request);
        if attempt.without_images {
            request.to_mut().messages.iter_mut().for_each(|message| *message = message.without_images());
        }
        match self.fallback(attempt) {
            Some(fallback) => fallback.provider.stream(&fallback.redirect(request.into_owned())),
            None => self.primary.stream(&request),
        }
    }
}

impl StreamProvider for Retrying {
    fn stream(&self, config: &StreamConfig) -> ReplyStream {
        let run = Run { routes: self.clone(), request: config.clone(), attempt: Attempt::default(), phase: Phase::NOW };
        Box::pin(stream::unfold(Box::new(run), |mut run| async { Some((run.next().await?, run)) }).fuse())
    }
}

impl fmt::Debug for Retrying {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Retrying");
        fields.field("retry", &self.policies[0]).field("fallbacks", &self.fallbacks).finish_non_exhaustive()
    }
}

/// The attempts at one reply.
struct Run {
    routes: Retrying,
    request: StreamConfig,
    attempt: Attempt,
    phase: Phase,
}

enum Phase {
    StartAfter(Duration),
    Reading(ReplyStream),
    Ended,
}

impl Phase {
    const NOW: Self = Self::StartAfter(Duration::ZERO);
}

impl Run {
    async fn next(&mut self) -> Option<Result<StreamEvent, Error>> {
        if let Phase::StartAfter(wait) = self.phase {
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
            }
            self.phase = Phase::Reading(self.routes.start(&self.request, self.attempt));
        }
        let Phase::Reading(reply) = &mut self.phase else { return None };
        Some(match reply.next().await {
            Some(Ok(event)) => {
                if matches!(event, StreamEvent::Done(_)) {
                    self.phase = Phase::Ended;
                }
                Ok(event)
            }
            Some(Err(error)) => self.recover(error),
            None => self.recover(Error::new(ErrorKind::CutShort, "the stream ended before the reply did")),
        })
    }

    fn recover(&mut self, error: Error) -> Result<StreamEvent, Error> {
        let fallback = self.routes.fallback(self.attempt);
        let model = fallback.map_or(&self.request.model, |fallback| &fallback.model_config.id);
        let recovery =
            if error.kind() == ErrorKind::StaleReasoning && Message::unbind(&mut self.request.messages, model) {
                Recovery::Retry(Duration::ZERO)
            } else {
                self.attempt.recover(&error, &self.routes.policies, fastrand::u16(..))
            };
        self.phase = match recovery {
            Recovery::Retry(wait) => Phase::StartAfter(wait),
            Recovery::FallBack => Phase::NOW,
            Recovery::GiveUp => Phase::Ended,
        };
        if recovery == Recovery::GiveUp { Err(error) } else { Ok(StreamEvent::Discard { error, recovery }) }
    }
}
