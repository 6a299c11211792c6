//! The one error type.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// What kind of failure an [`Error`] is. Match on this, never on the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// Too many requests or tokens for now. Transient.
    #[error("rate limited")]
    RateLimit,
    /// The vendor is overloaded or failed on its side. Transient.
    #[error("server error")]
    Overloaded,
    /// The connection could not be made, or broke. Transient.
    #[error("connection failed")]
    Transport,
    /// The server went silent, or sent nothing but keep-alives. Transient.
    #[error("stalled")]
    Stall,
    /// The stream ended before the reply did. Transient.
    #[error("reply cut short")]
    CutShort,
    /// The server sent something that its protocol does not allow, or that passes a size limit. Transient.
    #[error("malformed reply")]
    Malformed,
    /// The key is missing, wrong or not allowed to do this.
    #[error("authentication failed")]
    Auth,
    /// Credit or quota is spent.
    #[error("billing")]
    Billing,
    /// The vendor refused the request, or is certain to.
    #[error("invalid request")]
    InvalidRequest,
    /// The prompt does not fit the model's window.
    #[error("context overflow")]
    ContextOverflow,
    /// The vendor refused reasoning that was sent back to it, as after a change of key or account. The cure is
    /// [`Message::unbind`](crate::Message::unbind), which the loop applies by itself.
    #[error("earlier reasoning refused")]
    StaleReasoning,
    /// The model takes no images, or cannot read one. The cure is
    /// [`Message::without_images`](crate::Message::without_images), which the loop applies by itself.
    #[error("image refused")]
    ImageRefused,
    /// A setting or a file of settings cannot work.
    #[error("bad configuration")]
    Config,
    /// A session could not be read or written.
    #[error("storage failed")]
    Storage,
    /// Another run holds the session.
    #[error("busy")]
    Busy,
    /// An answer was asked of a run that did not end with a whole one.
    #[error("no answer")]
    NoAnswer,
}

impl ErrorKind {
    /// Whether the same request may succeed later, or elsewhere.
    pub fn is_transient(self) -> bool {
        use ErrorKind::*;
        matches!(self, RateLimit | Overloaded | Transport | Stall | CutShort | Malformed)
    }
}

/// A failure, with its [`ErrorKind`] and a message that names the cause. It never holds a key.
///
/// ```
/// use std::time::Duration;
/// use bowline_core::{Error, ErrorKind};
///
/// let error = Error::new(ErrorKind::RateLimit, "slow down").with_retry_after(Duration::from_secs(2));
/// assert!(error.is_retryable());
/// assert_eq!(error.to_string(), "rate limited: slow down (retry after 2s)");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    retry_after: Option<Duration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    retryable: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    window: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    prompt_tokens: Option<u64>,
}

impl Error {
    /// An error of this kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details {
            kind,
            message,
            status: None,
            retry_after: None,
            retryable: None,
            window: None,
            prompt_tokens: None,
        }))
    }

    /// An error of the kind [`ErrorKind::Config`].
    pub fn config(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    /// Adds the HTTP status.
    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        self
    }

    /// Adds the wait that the vendor asked for.
    #[must_use]
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait);
        self
    }

    /// Overrides what the kind says about resending to the same server, as for a quota that lasts all day.
    #[must_use]
    pub fn with_retryable(mut self, retryable: bool) -> Self {
        self.0.retryable = Some(retryable);
        self
    }

    /// Adds the window and the prompt size that an overflow error named.
    #[must_use]
    pub fn with_overflow(mut self, window: Option<u64>, prompt_tokens: Option<u64>) -> Self {
        (self.0.window, self.0.prompt_tokens) = (window, prompt_tokens);
        self
    }

    /// Rewrites the message, to add context or to remove a secret.
    #[must_use]
    pub fn map_message(mut self, change: impl FnOnce(&str) -> String) -> Self {
        self.0.message = change(&self.0.message);
        self
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause in words, with the vendor's explanation where there is one.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The HTTP status, if a server answered.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// The wait that the vendor asked for.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// Whether sending the same request to the same server may succeed.
    pub fn is_retryable(&self) -> bool {
        self.0.retryable.unwrap_or(self.0.kind.is_transient())
    }

    /// The model's window in tokens, if an overflow error named it.
    pub fn window(&self) -> Option<u64> {
        self.0.window
    }

    /// The size of the refused prompt in tokens, if an overflow error named it.
    pub fn prompt_tokens(&self) -> Option<u64> {
        self.0.prompt_tokens
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.kind)?;
        if let Some(status) = self.0.status {
            write!(f, " (HTTP {status})")?;
        }
        write!(f, ": {}", self.0.message)?;
        match self.0.retry_after {
            Some(wait) => write!(f, " (retry after {wait:?})"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}
