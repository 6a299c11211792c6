//! Drives the machine on tokio, in the task of whoever reads the run.

use std::sync::Arc;
use std::task::Poll;

use bowline_core::Error;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;
use tracing::{Instrument, Span, field::Empty};

use crate::context::Equipment;
use crate::machine::{Answer, Executor, Hook, Machine, Reporter, Start, Step, ToolJob, unheard};
use crate::session::Journal;
use crate::{AgentContext, AgentEvent, AgentLoopConfig, Conversation, Outcome, Status};

/// One whole run. Dropping it leaves the conversation as a cancel would.
pub(crate) async fn drive(
    config: &AgentLoopConfig,
    context: &mut AgentContext,
    start: Start,
    reporter: Reporter,
) -> Arc<Outcome> {
    let AgentContext { equipment, conversation, lost_prompt } = context;
    let executor = match Executor::assemble(config, equipment, reporter) {
        Ok(executor) => executor,
        Err(error) => return Arc::new(Outcome::bare(Status::Failed(error))),
    };
    *lost_prompt &= !matches!(start, Start::Prompt(_));
    if *lost_prompt && matches!(start, Start::Resume) && !conversation.has_open_run() {
        return Arc::new(Outcome::bare(Status::Failed(unheard())));
    }
    let joined = executor.join_budget(conversation);
    let mut machine = Machine::new(conversation, executor.rules().clone(), start, fastrand::u64(..));
    joined.into_iter().for_each(|record| machine.record(record));
    let span = run_span(config, machine.conversation());
    let mut driver = Driver { machine, executor: &executor, equipment, started: Instant::now(), turn: None };

    let ended = equipment.handle.unless_cancelled(driver.run()).instrument(span.clone()).await;
    let (mut outcome, unsaved) = match ended {
        Some(Ok(outcome)) => (outcome, None),
        Some(Err(error)) => (driver.abort(Status::Failed(error.clone())), Some(error)),
        None => (driver.abort(Status::Cancelled), None),
    };
    if let Some(error) = unsaved.or(driver.save().await.err()) {
        Box::pin(executor.hook(Hook::Error(error.clone()), driver.machine.conversation())).await;
        Arc::make_mut(&mut outcome).status = Status::Failed(error);
    }
    span.record("status", outcome.status.name());
    span.record("cost_usd", outcome.stats.cost_usd);
    outcome
}

fn run_span(config: &AgentLoopConfig, conversation: &Conversation) -> Span {
    tracing::info_span!(
        "run",
        otel.name = "invoke_agent",
        gen_ai.operation.name = "invoke_agent",
        gen_ai.request.model = config.model,
        run.id = conversation.run().map(|run| run.id),
        run.label = conversation.run().and_then(|run| run.label.as_deref()),
        status = Empty,
        cost_usd = Empty,
    )
}

struct Driver<'a> {
    machine: Machine<&'a mut Conversation>,
    executor: &'a Executor<'a>,
    equipment: &'a Equipment,
    started: Instant,
    turn: Option<Span>,
}

impl Driver<'_> {
    /// Performs steps until the machine is done, or the session cannot be written.
    async fn run(&mut self) -> Result<Arc<Outcome>, Error> {
        loop {
            let step = self.machine.next(self.started.elapsed());
            if let Step::Done(outcome) = step {
                return Ok(outcome);
            }
            self.save().await?;
            self.executor.reporter().let_reader_catch_up().await;
            let span = self.turn.clone().unwrap_or_else(Span::none);
            self.perform(step).instrument(span).await?;
        }
    }

    async fn perform(&mut self, step: Step) -> Result<(), Error> {
        let (executor, conversation) = (self.executor, self.machine.conversation());
        let answer = match step {
            Step::CallModel(call) => executor.call_model(call, conversation).await,
            Step::RunTools(jobs) => return self.run_tools(jobs).await,
            Step::Poll(queue) => executor.poll(queue),
            Step::Hook(hook) => Box::pin(executor.hook(hook, conversation)).await,
            Step::Compact(target) => Box::pin(executor.compact(target, conversation)).await,
            Step::Sleep(wait) => {
                tokio::time::sleep(wait).await;
                Answer::Proceed
            }
            Step::Done(_) => return Ok(()),
        };
        self.feed(Some(answer));
        Ok(())
    }

    /// Stores each result, and each bill of a sub-agent, as it comes.
    async fn run_tools(&mut self, jobs: Vec<ToolJob>) -> Result<(), Error> {
        let executor = self.executor;
        // Boxed, because the set makes room for one future more than it holds.
        let mut running: FuturesUnordered<_> = jobs.into_iter().map(|job| Box::pin(executor.run_tool(job))).collect();
        while !running.is_empty() {
            let next = std::future::poll_fn(|context| match running.poll_next_unpin(context) {
                Poll::Pending if executor.reporter().has_answers() => Poll::Ready(None),
                polled => polled,
            });
            let answer = next.await;
            self.feed(answer);
            if !running.is_empty() {
                self.save().await?;
            }
        }
        Ok(())
    }

    fn feed(&mut self, answer: Option<Answer>) {
        for answer in self.executor.reporter().take_answers().into_iter().chain(answer) {
            self.machine.feed(answer);
        }
    }

    /// Stores what has happened, and only then tells the reader, so that no event speaks of a step that a crash can lose.
    async fn save(&mut self) -> Result<(), Error> {
        let saved = match self.stage() {
            Some(journal) => journal.flush().await,
            None => Ok(()),
        };
        let events = self.machine.take_events();
        let turn = |event: &AgentEvent| if let AgentEvent::TurnStart { turn } = event { Some(*turn) } else { None };
        if let Some(turn) = events.as_slice().iter().rev().find_map(turn) {
            self.turn = Some(tracing::info_span!("turn", turn));
        }
        self.executor.reporter().push(events);
        saved
    }

    /// Hands the machine's records to the session, if there is one.
    fn stage(&mut self) -> Option<&Journal> {
        let records = self.machine.take_records();
        self.equipment.journal.as_ref().inspect(|journal| _ = journal.stage(records))
    }

    /// Ends the run with `status`, unless it has ended by itself.
    fn abort(&mut self, status: Status) -> Arc<Outcome> {
        self.feed(None);
        if let Some((queue, messages)) = self.machine.take_unsent() {
            self.equipment.handle.put_back(queue, messages);
        }
        self.machine.abort(status, self.started.elapsed())
    }
}

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        self.abort(Status::Cancelled);
        self.stage().into_iter().for_each(Journal::flush_in_background);
    }
}
