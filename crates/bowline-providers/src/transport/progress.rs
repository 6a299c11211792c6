//! The limit on a stream that stays alive but brings no content.

use std::task::{Context, Poll};
use std::time::Duration;

use bowline_core::{Error, ErrorKind};
use bowline_http::Alarm;
use tokio::time::Instant;

use crate::decode::Assembler;

/// How long a reply that has its stop reason waits for usage, and for a correction of the usage that it has.
const LATE_USAGE: Duration = Duration::from_secs(10);
const LATER_USAGE: Duration = Duration::from_secs(1);

pub(super) struct Progress {
    limit: Duration,
    /// The state of the reply, and when the reader first waited with the reply in that state.
    since: Option<((usize, bool), Instant)>,
    alarm: Alarm,
}

impl Progress {
    pub fn new(limit: Duration) -> Self {
        Self { limit, since: None, alarm: Alarm::default() }
    }

    /// For bytes that brought no content.
    pub fn check(&mut self, reply: &Assembler) -> Result<(), Error> {
        let now = Instant::now();
        if self.deadline(reply, now) < now { Err(self.stalled()) } else { Ok(()) }
    }

    /// For when there are no bytes.
    pub fn poll_stalled(&mut self, cx: &mut Context<'_>, reply: &Assembler) -> Poll<Error> {
        let now = Instant::now();
        let deadline = self.deadline(reply, now);
        self.alarm.poll_until(cx, deadline, now).map(|()| self.stalled())
    }

    fn deadline(&mut self, reply: &Assembler, now: Instant) -> Instant {
        let state = (reply.progress(), reply.has_stopped());
        self.since.take_if(|(seen, _)| *seen != state);
        let (_, since) = *self.since.get_or_insert((state, now));
        since
            + match (reply.has_stopped(), reply.usage()) {
                (false, _) => self.limit,
                (true, None) => LATE_USAGE.min(self.limit),
                (true, Some(_)) => LATER_USAGE.min(self.limit),
            }
    }

    #[cold]
    fn stalled(&self) -> Error {
        Error::new(ErrorKind::Stall, format!("the server sent no content for {:?}", self.limit))
    }
}
