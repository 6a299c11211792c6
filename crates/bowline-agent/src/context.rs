//! What a run works on, apart from its settings.

use std::fmt;
use std::sync::Arc;

use bowline_context::SharedState;
use bowline_core::{AgentTool, Error, Message, Role, ToolDefinition, ToolTraits};

use crate::session::Journal;
use crate::sub_agent::Inheritance;
use crate::{AgentHandle, Conversation, Decision, Record, Session};

/// The system prompt, the tools and the conversation that [`agent_loop`](crate::agent_loop) works on.
/// An [`Agent`](crate::Agent) holds one of these beside its settings.
#[derive(Default)]
pub struct AgentContext {
    pub(crate) equipment: Equipment,
    pub(crate) conversation: Conversation,
    /// The latest prompt's run never began, since it was dropped unread or its settings were refused.
    pub(crate) lost_prompt: bool,
}

/// All of a context that a run does not change.
#[derive(Default)]
pub(crate) struct Equipment {
    pub system_prompt: Arc<str>,
    /// Sorted by name.
    pub tools: Vec<Tool>,
    /// Stands in where the settings name no `tool_output_sink`.
    pub store: SharedState,
    pub handle: AgentHandle,
    pub journal: Option<Journal>,
    /// What a sub-agent has from the run that called it.
    pub inheritance: Option<Inheritance>,
}

/// A tool with what it said of itself when it was added, so that every request offers the same.
#[derive(Clone)]
pub(crate) struct Tool {
    pub definition: ToolDefinition,
    pub traits: ToolTraits,
    pub body: Arc<dyn AgentTool>,
}

impl Tool {
    pub fn new(body: Arc<dyn AgentTool>) -> Self {
        Self { definition: body.definition(), traits: body.traits(), body }
    }
}

impl AgentContext {
    /// Sets the system prompt. Many contexts can share one `Arc<str>`.
    pub fn set_system_prompt(&mut self, system_prompt: impl Into<Arc<str>>) {
        self.equipment.system_prompt = system_prompt.into();
    }

    /// Offers a tool. Two tools of one name are an error when a run starts.
    pub fn add_tool(&mut self, tool: impl AgentTool + 'static) {
        let (tool, tools) = (Tool::new(Arc::new(tool)), &mut self.equipment.tools);
        tools.insert(tools.partition_point(|other| other.definition.name < tool.definition.name), tool);
    }

    /// Goes on from a history or a saved [`Conversation`], and lets go of any session.
    pub fn set_conversation(&mut self, conversation: impl Into<Conversation>) {
        (self.conversation, self.equipment.journal, self.lost_prompt) = (conversation.into(), None, false);
    }

    /// Goes on from a session, and stores each step in it before the next begins.
    pub fn set_session(&mut self, session: Session) {
        let (conversation, journal) = session.into_parts();
        (self.conversation, self.equipment.journal, self.lost_prompt) = (conversation, Some(journal), false);
    }

    /// The conversation as it stands.
    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    /// A handle that steers and cancels runs on this context.
    pub fn handle(&self) -> AgentHandle {
        self.equipment.handle.clone()
    }

    /// Adds a message between runs, without asking the model or the input filters.
    ///
    /// # Errors
    /// While calls wait for their results.
    pub fn append(&mut self, message: Message) -> Result<(), Error> {
        let is_sent = message.role() != Role::App;
        let record = Record::Message(message);
        self.conversation.apply(&record).map_err(|_| Error::config("calls still wait; resume the run first"))?;
        self.lost_prompt &= !is_sent;
        self.store(record);
        Ok(())
    }

    /// Answers an [`Approval`](crate::Approval). The call runs when the run is resumed.
    ///
    /// # Errors
    /// As [`Conversation::decide`].
    pub fn decide(&mut self, id: &str, decision: Decision) -> Result<(), Error> {
        self.conversation.decide(id, decision).map(|record| self.store(record))
    }

    /// Waits until the session, if there is one, holds every change. Runs do this by themselves.
    ///
    /// # Errors
    /// When the store fails. The changes are kept, and the next save tries again.
    pub async fn save(&self) -> Result<(), Error> {
        match &self.equipment.journal {
            Some(journal) => journal.flush().await,
            None => Ok(()),
        }
    }

    fn store(&self, record: Record) {
        if let Some(journal) = &self.equipment.journal {
            journal.stage([record]);
            journal.flush_in_background();
        }
    }

    /// The same system prompt and tools, with a new conversation.
    pub(crate) fn fresh(&self) -> Self {
        let Equipment { system_prompt, tools, .. } = &self.equipment;
        let equipment =
            Equipment { system_prompt: system_prompt.clone(), tools: tools.clone(), ..Equipment::default() };
        Self { equipment, ..Self::default() }
    }
}

impl fmt::Debug for AgentContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools: Vec<_> = self.equipment.tools.iter().map(|tool| &tool.definition.name).collect();
        let messages = self.conversation.messages().len();
        f.debug_struct("AgentContext").field("tools", &tools).field("messages", &messages).finish_non_exhaustive()
    }
}
