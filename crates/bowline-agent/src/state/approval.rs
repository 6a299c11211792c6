//! Calls that wait for a person.

use bowline_core::{Arguments, Error, ToolCall, ToolResult};
use serde::{Deserialize, Serialize};

use super::{CallState, Conversation, Record};

/// A call that waits for a person's [`Decision`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Approval {
    /// What to pass to [`Agent::decide`](crate::Agent::decide). It names this call of this turn and no later one.
    pub id: String,
    /// The call, with the arguments that it would run with.
    pub call: ToolCall,
    /// Why the guard asks.
    pub reason: String,
}

/// A person's answer to an [`Approval`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Run the call.
    Approve,
    /// Run it with these arguments, unless a guard denies them. The model is told of the change.
    Edit(Arguments),
    /// Do not run it, and tell the model this reason.
    Reject(String),
}

impl Conversation {
    /// The calls that wait for a person, those in sub-agents included.
    pub fn approvals(&self) -> Vec<Approval> {
        let mut approvals = Vec::new();
        for (index, pending) in self.batch().iter().enumerate() {
            match &pending.state {
                CallState::Asking(reason) => {
                    let (id, call) = (self.approval_id(index), pending.call.clone());
                    approvals.push(Approval { id, call, reason: reason.clone() });
                }
                CallState::Suspended(child) => {
                    let nest =
                        |inner: Approval| Approval { id: format!("{}/{}", self.approval_id(index), inner.id), ..inner };
                    approvals.extend(child.approvals().into_iter().map(nest));
                }
                _ => {}
            }
        }
        approvals
    }

    /// Vendors' call ids can repeat from turn to turn, so an answer that comes late or twice could approve another call.
    fn approval_id(&self, index: usize) -> String {
        format!("{}.{}", self.turns(), index + 1)
    }

    /// Applies a decision, and returns the record of it for whoever stores the conversation.
    ///
    /// # Errors
    /// When no call waits under `id`, or edited arguments are not a JSON object. Nothing changes then.
    pub fn decide(&mut self, id: &str, decision: Decision) -> Result<Record, Error> {
        if matches!(&decision, Decision::Edit(arguments) if !arguments.is_object()) {
            return Err(Error::config(format!("the edited arguments for {id:?} are not a JSON object")));
        }
        self.try_decide(id, decision).ok_or_else(|| {
            let waiting: Vec<_> = self.approvals().into_iter().map(|approval| approval.id).collect();
            Error::config(format!("no call waits for approval under {id:?}; those that wait are {waiting:?}"))
        })
    }

    fn try_decide(&mut self, id: &str, decision: Decision) -> Option<Record> {
        let (own, nested) = id.split_once('/').map_or((id, None), |(own, nested)| (own, Some(nested)));
        let (index, pending) = self.batch().iter().enumerate().find(|(index, _)| self.approval_id(*index) == own)?;
        let (arguments, state) = match (&pending.state, nested, decision) {
            (CallState::Asking(_), None, Decision::Approve) => (None, CallState::Cleared),
            (CallState::Asking(_), None, Decision::Edit(arguments)) => (Some(arguments), CallState::Edited),
            (CallState::Asking(_), None, Decision::Reject(reason)) => {
                let told = format!("The user rejected this call, so it did not run. {reason}");
                (None, CallState::Done(ToolResult::error(&pending.call.id, told.trim_end())))
            }
            (CallState::Suspended(child), Some(nested), decision) => {
                let mut child = child.clone();
                child.try_decide(nested, decision)?;
                (None, CallState::Suspended(child))
            }
            _ => return None,
        };
        let record = Record::Call { index, arguments, state };
        self.apply(&record).ok()?;
        Some(record)
    }
}
