//! Runs code that users wrote, so that nothing it does ends the run by surprise.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::poll_immediate;

use crate::HookError;

/// Awaits `work`, and puts its error, its panic or its running out of time into words.
pub(super) async fn guarded<T>(limit: Duration, work: impl Future<Output = Result<T, HookError>>) -> Result<T, String> {
    let ended = within(limit, AssertUnwindSafe(work).catch_unwind()).await;
    let ended = ended.ok_or_else(|| format!("it timed out after {limit:?}"))?;
    ended.map_err(panic_text)?.map_err(|error| with_causes(&*error))
}

/// Awaits `work` for at most `limit`.
pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    // Most work is ready at once, and then needs no timer.
    match poll_immediate(&mut work).await {
        Some(ended) => Some(ended),
        None if tokio::runtime::Handle::try_current().is_err() => Some(work.await),
        None => tokio::time::timeout(limit, work).await.ok(),
    }
}

pub(super) fn panic_text(panic: Box<dyn Any + Send>) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    format!("it panicked: {}", text.unwrap_or("no message"))
}

fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).take(8) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
