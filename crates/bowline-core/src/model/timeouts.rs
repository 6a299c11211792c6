//! How long a request may wait.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How long a request may wait. The defaults let a slow reasoning model finish.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Timeouts {
    /// For a connection, with its proxy and TLS handshakes. Default: 30 s.
    pub connect: Duration,
    /// For the head of the response. Default: 10 minutes.
    pub first_byte: Duration,
    /// Between any two reads of the body. Default: 10 minutes.
    pub idle: Duration,
    /// Between two pieces of content, however many keep-alives come. Default: 20 minutes.
    pub no_progress: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        let minutes = Duration::from_mins;
        Self { connect: Duration::from_secs(30), first_byte: minutes(10), idle: minutes(10), no_progress: minutes(20) }
    }
}

impl Timeouts {
    /// Gives up on a server that is silent for this long, before or within its response.
    #[must_use]
    pub fn with_silence(self, limit: Duration) -> Self {
        Self { first_byte: limit, idle: limit, no_progress: self.no_progress.max(limit), ..self }
    }

    /// These limits, each cut to a year, so that it can be added to any instant.
    #[must_use]
    #[doc(hidden)]
    pub fn finite(self) -> Self {
        let [connect, first_byte, idle, no_progress] = [self.connect, self.first_byte, self.idle, self.no_progress]
            .map(|limit| limit.min(Duration::from_hours(24 * 365)));
        Self { connect, first_byte, idle, no_progress }
    }
}
