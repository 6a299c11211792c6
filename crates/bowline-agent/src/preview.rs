//! The request that an agent would send next.

use std::time::Duration;

use bowline_core::{Error, Message, StreamConfig};
use futures_util::FutureExt;

use crate::machine::{Answer, Executor, Hook, Machine, Reporter, RunView, Start, Step};
use crate::{Agent, Status};

impl Agent {
    /// The request that [`prompt`](Self::prompt) would send first, for a snapshot test. It needs no key, network or
    /// runtime, and leaves the conversation as it is.
    ///
    /// Input and context hooks run, and the history is compacted if it is due. No summary is asked for, and no budget
    /// lowers the output cap.
    ///
    /// # Errors
    /// When the settings cannot work, a hook refuses, or a hook has to wait for something.
    pub fn next_request(&self, message: impl Into<Message>) -> Result<StreamConfig, Error> {
        let detached = self.fresh();
        let executor = Executor::new(&detached, Reporter::default())?;
        let start = Start::Prompt(vec![message.into()]);
        let mut machine = Machine::new(self.conversation().clone(), executor.rules().clone(), start, 0);
        let request = async {
            loop {
                let step = machine.next(Duration::ZERO);
                let conversation = machine.conversation();
                let answer = match step {
                    Step::CallModel(call) => {
                        let messages = executor.history_for(call, conversation).await?;
                        return Ok(executor.request(call, &RunView::of(conversation), messages).await?);
                    }
                    Step::Hook(hook @ Hook::Input(_)) => executor.hook(hook, conversation).await,
                    Step::Compact(target) => executor.compact_with(None, target, conversation).await,
                    Step::Hook(_) | Step::Sleep(_) => Answer::Proceed,
                    Step::Done(outcome) => return Err(outcome.status.to_error()),
                    Step::Poll(_) | Step::RunTools(_) => return Err(Status::Empty.to_error()),
                };
                executor.reporter().take_answers().into_iter().chain([answer]).for_each(|each| machine.feed(each));
            }
        };
        let waits = || Error::config("a hook has to wait, so the request cannot be made without running the agent");
        request.now_or_never().ok_or_else(waits)?
    }
}
