//! Errors that name their cause.

use std::fmt::Display;

use bowline_core::{Error, ErrorKind};

/// A transport error: `context`, then the innermost cause, which is the one that says what happened.
pub(crate) fn transport(context: impl Display, error: &(dyn std::error::Error + 'static)) -> Error {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    Error::new(ErrorKind::Transport, format!("{context}: {cause}"))
}
