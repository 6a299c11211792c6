//! When to retry and when to fall back.

use std::time::Duration;

use bowline_core::{Attempt, Error, ErrorKind, Recovery, RetryConfig};

fn error(kind: ErrorKind) -> Error {
    Error::new(kind, "no")
}

#[test]
fn backoff_doubles_up_to_its_cap_and_jitter_takes_off_up_to_a_quarter() {
    let (retry, busy) = (RetryConfig::default().with_max_retries(7), error(ErrorKind::Overloaded));
    let waits = |random| (0..9).map_while(|retries| retry.delay(&busy, retries, random)).collect::<Vec<_>>();
    assert_eq!(waits(0), [1, 2, 4, 8, 16, 30, 30].map(Duration::from_secs));
    for (short, full) in waits(u16::MAX).into_iter().zip(waits(0)) {
        assert!((0.75..0.76).contains(&short.div_duration_f64(full)));
    }
}

#[test]
fn a_named_wait_is_never_shortened_and_one_above_the_cap_is_a_failure() {
    let named = |seconds, random| {
        let limited = error(ErrorKind::RateLimit).with_retry_after(Duration::from_secs(seconds));
        RetryConfig::default().delay(&limited, 0, random).map(|wait| wait.as_secs())
    };
    assert_eq!([named(60, 0), named(60, u16::MAX), named(61, 0), named(0, 0)], [Some(60), Some(65), None, Some(1)]);
}

#[test]
fn extreme_settings_do_not_overflow() {
    let retry = RetryConfig::default().with_max_retries(u32::MAX).with_delays(Duration::MAX, Duration::MAX);
    assert!(retry.delay(&error(ErrorKind::Stall), u32::MAX - 1, u16::MAX).unwrap() > Duration::MAX / 2);
    let named = error(ErrorKind::RateLimit).with_retry_after(Duration::MAX);
    assert_eq!(retry.with_retry_after_cap(Duration::MAX).delay(&named, 0, u16::MAX), Some(Duration::MAX));
}

#[test]
fn each_model_has_its_own_retries_and_then_hands_on() {
    let (once, mut attempt) = (RetryConfig::default().with_max_retries(1), Attempt::default());
    let steps = [(); 5].map(|()| attempt.recover(&error(ErrorKind::Transport), &[once, RetryConfig::none(), once], 0));
    let retry = Recovery::Retry(Duration::from_secs(1));
    assert_eq!(steps, [retry, Recovery::FallBack, Recovery::FallBack, retry, Recovery::GiveUp]);
}

#[test]
fn a_permanent_failure_ends_it_on_the_primary_and_hands_on_from_a_fallback() {
    let recover = |route, error: Error| {
        let mut attempt = Attempt::default();
        attempt.route = route;
        attempt.recover(&error, &[RetryConfig::default(); 3], 0)
    };
    let steps = [0, 1, 2].map(|route| recover(route, error(ErrorKind::Auth)));
    assert_eq!(steps, [Recovery::GiveUp, Recovery::FallBack, Recovery::GiveUp]);
    assert_eq!(recover(0, error(ErrorKind::RateLimit).with_retryable(false)), Recovery::FallBack);
}
