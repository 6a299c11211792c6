//! Steering, watching and awaiting a run from any process.

use bowline_agent::machine::Queue;
use bowline_agent::{Approval, Conversation, Decision, Halt, Outcome, Status};
use bowline_core::{Error, ErrorKind, Message};
use bowline_pricing::SessionStats;
use serde::{Deserialize, Serialize};
use temporalio_client::errors::{
    WorkflowGetResultError, WorkflowInteractionError, WorkflowQueryError, WorkflowUpdateError,
};
use temporalio_client::{WorkflowExecutionDescription, WorkflowExecutionStatus, WorkflowHandle};
use temporalio_common::UpdateDefinition;
use temporalio_sdk::workflows::WorkflowImplementation;

use crate::client::{FEED, in_time};
use crate::order::transport;
use crate::parcel::Parcel;
use crate::store::check_name;
use crate::workflow::AgentRun;
use crate::{Client, Store, Subscription};

type Workflow = <AgentRun as WorkflowImplementation>::Run;

/// One run, by its id. Dropping the handle does nothing to the run.
///
/// Every method fails with [`ErrorKind::Config`] when there is no such run, and with a transient error when the server
/// cannot be reached. Those that say so also need a worker, and give up on one after 30 seconds.
#[derive(Clone, Debug)]
pub struct RunHandle {
    client: Client,
    id: String,
}

/// Where a run stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// The replies in its conversation.
    pub turns: usize,
    /// The tokens and dollars of its conversation.
    pub stats: SessionStats,
    /// The calls that wait for [`RunHandle::decide`].
    pub approvals: Vec<Approval>,
    /// How it ended, if it has.
    pub ended: Option<Status>,
}

/// All that a run leaves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finished {
    /// How it ended. That is never a pause: a durable run waits for its decisions.
    pub outcome: Outcome,
    /// The conversation, from which another run can go on, here or in one process.
    pub conversation: Conversation,
    /// The steering and follow-up messages that were accepted and that the run ended without.
    pub unsent: Vec<Message>,
    /// Why hooks refused other such messages: the first 1,024 times.
    #[serde(default)]
    pub refusals: Vec<Halt>,
}

impl RunHandle {
    pub(crate) fn new(client: Client, id: &str) -> Self {
        Self { client, id: id.into() }
    }

    /// The run's id, which is also that of its workflow.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Queues a message for the model to see after the current batch of tools. It needs a worker.
    ///
    /// # Errors
    /// When the run has ended, or [`ErrorKind::Busy`] when the queue is full.
    pub async fn steer(&self, message: impl Into<Message>) -> Result<(), Error> {
        self.update(AgentRun::enqueue, (Queue::Steering, message.into()), ErrorKind::Busy).await
    }

    /// Queues a message for when the model would stop. It needs a worker.
    ///
    /// # Errors
    /// As [`steer`](Self::steer).
    pub async fn follow_up(&self, message: impl Into<Message>) -> Result<(), Error> {
        self.update(AgentRun::enqueue, (Queue::FollowUp, message.into()), ErrorKind::Busy).await
    }

    /// Answers one of the [approvals](Progress::approvals), and the run goes on by itself. It needs a worker.
    ///
    /// # Errors
    /// As [`Conversation::decide`]. Nothing changes then.
    pub async fn decide(&self, approval: &str, decision: Decision) -> Result<(), Error> {
        self.update(AgentRun::decide, (approval.to_owned(), decision), ErrorKind::Config).await
    }

    /// Asks the run to stop. It drops its request or its tools, and ends as [`Status::Cancelled`].
    ///
    /// # Errors
    /// Only as every method. Cancelling a run that has ended does nothing.
    pub async fn cancel(&self) -> Result<(), Error> {
        let what = format!("the cancel of the run {:?} was not confirmed", self.id);
        match in_time(&what, self.workflow()?.cancel(Default::default())).await? {
            Err(WorkflowInteractionError::NotFound(_)) => self.has_ended().await.map(drop),
            done => done.map_err(|error| transport(&what, &error)),
        }
    }

    /// The turns, the cost and the calls that wait for approval. It needs a worker.
    ///
    /// # Errors
    /// Only as every method.
    pub async fn progress(&self) -> Result<Progress, Error> {
        let what = format!("no worker told the progress of the run {:?}", self.id);
        match in_time(&what, self.workflow()?.query(AgentRun::progress, (), Default::default())).await? {
            Ok(progress) => Ok(progress.value),
            Err(WorkflowQueryError::NotFound(_)) => Err(self.unknown()),
            Err(error) => Err(transport(&what, &error)),
        }
    }

    /// Waits for the end of the run, however long that takes, and says how it ended.
    ///
    /// # Errors
    /// As [`finished`](Self::finished).
    pub async fn outcome(&self) -> Result<Outcome, Error> {
        self.finished().await.map(|finished| finished.outcome)
    }

    /// Like [`outcome`](Self::outcome), with the conversation and the messages that were never delivered.
    ///
    /// # Errors
    /// [`ErrorKind::NoAnswer`] when the workflow was ended from outside, as by Temporal's `terminate`. After a
    /// transient error the run is not affected, and can be awaited again.
    pub async fn finished(&self) -> Result<Finished, Error> {
        let what = format!("cannot get the outcome of the run {:?}", self.id);
        self.workflow()?.get_result(Default::default()).await.map(|parcel| parcel.value).map_err(|error| match error {
            WorkflowGetResultError::NotFound(_) => self.unknown(),
            WorkflowGetResultError::Rpc(_) => transport(&what, &error),
            WorkflowGetResultError::PayloadConversion(_) => Error::new(ErrorKind::Storage, format!("{what}: {error}")),
            _ => Error::new(ErrorKind::NoAnswer, format!("{what}: {error}")),
        })
    }

    /// Reads the run's replies as they are written.
    ///
    /// # Errors
    /// When the run was not started [with live text](crate::Task::with_live_text).
    pub async fn subscribe(&self) -> Result<Subscription, Error> {
        let description = self.describe().await?.ok_or_else(|| self.unknown())?;
        let feed: Option<String> = description.memo().get(FEED).ok().flatten();
        let silent = || Error::config(format!("the run {:?} was started without `Task::with_live_text`", self.id));
        Ok(Subscription::new(self.clone(), &feed.ok_or_else(silent)?))
    }

    /// The history of the run's latest execution, for [`replay`](crate::replay).
    ///
    /// # Errors
    /// Only as every method.
    pub async fn history(&self) -> Result<Vec<u8>, Error> {
        self.describe().await?.ok_or_else(|| self.unknown())?;
        let what = format!("cannot get the history of the run {:?}", self.id);
        let history = self.workflow()?.fetch_history(Default::default());
        in_time(&what, history.to_json()).await?.map_err(|error| transport(&what, &error))
    }

    /// Deletes what the store holds of the run. Its outcome may no longer be readable afterwards.
    /// This works for a run that Temporal has forgotten too.
    ///
    /// # Errors
    /// [`ErrorKind::Busy`] when the run has not ended.
    pub async fn delete_data(&self) -> Result<(), Error> {
        if self.describe().await?.is_some_and(|description| is_open(&description)) {
            return Err(Error::new(ErrorKind::Busy, format!("the run {:?} has not ended; cancel it first", self.id)));
        }
        self.store().clear().await
    }

    pub(crate) fn store(&self) -> Store {
        self.client.store.of_run(&self.id)
    }

    pub(crate) async fn has_ended(&self) -> Result<bool, Error> {
        self.describe().await?.map(|description| !is_open(&description)).ok_or_else(|| self.unknown())
    }

    /// What the server knows of the run, if there is one.
    pub(crate) async fn describe(&self) -> Result<Option<WorkflowExecutionDescription>, Error> {
        let what = format!("cannot ask Temporal about the run {:?}", self.id);
        match in_time(&what, self.workflow()?.describe(Default::default())).await? {
            Ok(description) => Ok(Some(description)),
            Err(WorkflowInteractionError::NotFound(_)) => Ok(None),
            Err(error) => Err(transport(&what, &error)),
        }
    }

    /// Sends `value` to the workflow. `refusal` is the kind of the error if the workflow does not take it.
    async fn update<U, T>(&self, update: U, value: T, refusal: ErrorKind) -> Result<(), Error>
    where
        U: UpdateDefinition<Workflow = Workflow, Input = Parcel<T>, Output = ()>,
        T: Send,
    {
        let what = format!("no worker confirmed the message to the run {:?}, which may still arrive", self.id);
        let (workflow, parcel) = (self.workflow()?, Parcel::new(&self.id, value));
        match in_time(&what, workflow.execute_update(update, parcel, Default::default())).await? {
            Ok(()) => Ok(()),
            Err(WorkflowUpdateError::Failed(failure)) => Err(Error::new(refusal, failure.message)),
            Err(WorkflowUpdateError::NotFound(_)) if self.has_ended().await? => {
                Err(Error::config(format!("the run {:?} has ended", self.id)))
            }
            Err(error) => Err(transport(&what, &error)),
        }
    }

    fn workflow(&self) -> Result<WorkflowHandle<temporalio_client::Client, AgentRun>, Error> {
        check_name("run id", &self.id).map(|()| self.client.temporal.get_workflow_handle(&self.id))
    }

    fn unknown(&self) -> Error {
        Error::config(format!("there is no run with the id {:?}", self.id))
    }
}

fn is_open(description: &WorkflowExecutionDescription) -> bool {
    use WorkflowExecutionStatus::{Canceled, Completed, Failed, Terminated, TimedOut};
    !matches!(description.status(), Completed | Failed | Canceled | Terminated | TimedOut)
}
