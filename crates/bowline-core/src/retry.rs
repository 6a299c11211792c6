//! When to retry and when to fall back. These are pure decisions: waiting and resending happen elsewhere.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind};

/// How one model's transient failures are retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RetryConfig {
    /// Retries per request; 0 disables them. Default: 3.
    pub max_retries: u32,
    /// The wait before the first retry. Each further wait doubles. Default: 1 s.
    pub initial_delay: Duration,
    /// The longest wait that doubling reaches. Default: 30 s.
    pub max_delay: Duration,
    /// A wait that the vendor names above this is a failure, not a sleep. Default: 60 s.
    pub retry_after_cap: Duration,
}

impl Default for RetryConfig {
    fn default() -> Self {
        Self {
            max_retries: 3,
            initial_delay: Duration::from_secs(1),
            max_delay: Duration::from_secs(30),
            retry_after_cap: Duration::from_secs(60),
        }
    }
}

impl RetryConfig {
    /// No retries.
    pub fn none() -> Self {
        Self::default().with_max_retries(0)
    }

    /// Sets [`max_retries`](Self::max_retries).
    #[must_use]
    pub fn with_max_retries(self, max_retries: u32) -> Self {
        Self { max_retries, ..self }
    }

    /// Sets [`initial_delay`](Self::initial_delay) and [`max_delay`](Self::max_delay).
    #[must_use]
    pub fn with_delays(self, initial_delay: Duration, max_delay: Duration) -> Self {
        Self { initial_delay, max_delay, ..self }
    }

    /// Sets [`retry_after_cap`](Self::retry_after_cap).
    #[must_use]
    pub fn with_retry_after_cap(self, retry_after_cap: Duration) -> Self {
        Self { retry_after_cap, ..self }
    }

    /// The wait before the next retry, or `None` when there should be none.
    ///
    /// `retries` were already made, and `random` is any random number. Backoff is shortened by up to a quarter and a
    /// named wait lengthened by up to a tenth, so that many clients do not return at one moment.
    pub fn delay(&self, error: &Error, retries: u32, random: u16) -> Option<Duration> {
        if !error.is_retryable() || retries >= self.max_retries {
            return None;
        }
        let share = |whole: Duration| whole / (1 << 16) * u32::from(random);
        match error.retry_after() {
            Some(named) if named > self.retry_after_cap => None,
            Some(named) if !named.is_zero() => Some(named.saturating_add(share(named / 10))),
            _ => {
                let backoff = self.initial_delay.saturating_mul(2u32.saturating_pow(retries)).min(self.max_delay);
                Some(backoff - share(backoff / 4))
            }
        }
    }
}

/// Which try at one reply this is. Every reply starts from the default: the primary model's first try.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// The model that is asked: 0 is the primary, and 1 the first fallback.
    pub route: usize,
    /// The retries made on that model so far.
    pub retries: u32,
    /// That model has refused an image, so each message goes [without any](crate::Message::without_images).
    #[serde(default)]
    pub without_images: bool,
}

/// What follows a failed [`Attempt`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recovery {
    /// Ask the same model again after this wait.
    Retry(Duration),
    /// Ask the next fallback now.
    FallBack,
    /// The failure stands.
    GiveUp,
}

impl Attempt {
    /// Decides what follows `error`, and moves on to that attempt.
    ///
    /// `routes` holds the primary's policy, then each fallback's. The primary is left only after a transient failure.
    /// A fallback that fails in any way hands on to the next, since the cause is still the primary's outage.
    pub fn recover(&mut self, error: &Error, routes: &[RetryConfig], random: u16) -> Recovery {
        if error.kind() == ErrorKind::ImageRefused && !std::mem::replace(&mut self.without_images, true) {
            return Recovery::Retry(Duration::ZERO);
        }
        if let Some(wait) = routes.get(self.route).and_then(|retry| retry.delay(error, self.retries, random)) {
            self.retries += 1;
            return Recovery::Retry(wait);
        }
        if self.route + 1 < routes.len() && (self.route > 0 || error.kind().is_transient()) {
            *self = Self { route: self.route + 1, ..Self::default() };
            return Recovery::FallBack;
        }
        Recovery::GiveUp
    }
}
