//! An agent: settings and a conversation, with the ways to run it. Its `with_*` methods are in `builder.rs`.

use std::ops::DerefMut;

use bowline_core::{Error, Message};
use bowline_pricing::SessionStats;

use crate::driver::drive;
use crate::machine::{Executor, Reporter, Start};
use crate::{AgentContext, AgentHandle, AgentLoopConfig, Approval, ContextUse, Conversation, Decision, Run};

/// A model with tools and one conversation.
///
/// ```
/// # use std::sync::Arc;
/// # use bowline_agent::*;
/// # use bowline_testkit::{ScriptedProvider, ScriptedReply};
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// # let provider = Arc::new(ScriptedProvider::new([ScriptedReply::text("Rain, all day.")]));
/// let mut agent = Agent::new(AgentLoopConfig::new(provider, "scripted")).with_system_prompt("Be brief.");
/// let mut run = agent.prompt("How is the weather?");
/// while let Some(event) = run.next().await {
///     match event {
///         AgentEvent::Text { delta } => print!("{delta}"),
///         AgentEvent::End { outcome } => assert_eq!(outcome.status, Status::Complete),
///         _ => {}
///     }
/// }
/// # }
/// ```
#[derive(Debug)]
#[must_use]
pub struct Agent {
    pub(crate) config: AgentLoopConfig,
    pub(crate) context: AgentContext,
}

impl Agent {
    /// An agent with no system prompt, no tools and an empty conversation.
    pub fn new(config: AgentLoopConfig) -> Self {
        Self { config, context: AgentContext::default() }
    }

    /// An agent with the same settings, system prompt and tools, and an empty conversation. It is cheap, so a server
    /// can keep one agent as a template and make one of these for each user.
    ///
    /// A [`budget`](AgentLoopConfig::budget) or [`tool_output_sink`](AgentLoopConfig::tool_output_sink) in the
    /// settings is shared.
    pub fn fresh(&self) -> Self {
        Self { config: self.config.clone(), context: self.context.fresh() }
    }

    /// Starts a run on a new message. Calls that an earlier run left waiting are closed without running.
    pub fn prompt(&mut self, message: impl Into<Message>) -> Run<'_> {
        self.prompt_messages([message.into()])
    }

    /// Starts a run on several new messages.
    pub fn prompt_messages(&mut self, messages: impl IntoIterator<Item = Message>) -> Run<'_> {
        crate::agent_loop(&self.config, &mut self.context, messages)
    }

    /// Like [`prompt`](Self::prompt), for a run that must own its agent, such as the body of a streamed HTTP response.
    /// Pass a `Box<Agent>`, or the owned guard of a mutex to keep the agent afterwards.
    pub fn prompt_owned<'a>(
        mut agent: impl DerefMut<Target = Self> + Send + 'a,
        message: impl Into<Message>,
    ) -> Run<'a> {
        let start = Start::Prompt(vec![message.into()]);
        Run::new(Run::prepare(&mut agent.context, &start), |reporter| async move {
            let Self { config, context } = &mut *agent;
            drive(config, context, start, reporter).await
        })
    }

    /// Goes on from where the conversation stands, with no new message.
    ///
    /// A paused or crashed run continues with its own counters. After a limit, a cancel or a failure the limits start
    /// again. After a whole answer, that answer is given again without a request.
    pub fn resume(&mut self) -> Run<'_> {
        crate::agent_loop_continue(&self.config, &mut self.context)
    }

    /// Compacts the history now. The outcome has no text.
    pub fn compact(&mut self) -> Run<'_> {
        Run::start(&self.config, &mut self.context, Start::Compact)
    }

    /// The calls that wait for [`decide`](Self::decide).
    pub fn approvals(&self) -> Vec<Approval> {
        self.conversation().approvals()
    }

    /// Answers an [`Approval`]. The call runs at the next [`resume`](Self::resume).
    ///
    /// # Errors
    /// As [`Conversation::decide`].
    pub fn decide(&mut self, id: &str, decision: Decision) -> Result<(), Error> {
        self.context.decide(id, decision)
    }

    /// A handle that steers and cancels this agent's runs from another task.
    pub fn handle(&self) -> AgentHandle {
        self.context.handle()
    }

    /// The conversation, as a value that can be saved.
    pub fn conversation(&self) -> &Conversation {
        self.context.conversation()
    }

    /// The live history.
    pub fn messages(&self) -> &[Message] {
        self.conversation().messages()
    }

    /// The tokens, cache hits and dollars of the whole conversation.
    pub fn stats(&self) -> SessionStats {
        self.conversation().ledger().stats()
    }

    /// What the whole conversation has cost, or `None` if any request had no known price.
    pub fn session_cost_usd(&self) -> Option<f64> {
        self.conversation().ledger().cost_usd()
    }

    /// How full the context is.
    ///
    /// # Errors
    /// When the settings cannot work. A run would fail with the same error before its first request.
    pub fn context_use(&self) -> Result<ContextUse, Error> {
        Ok(Executor::new(self, Reporter::default())?.rules().context_use(self.conversation()))
    }

    /// The settings.
    pub fn config(&self) -> &AgentLoopConfig {
        &self.config
    }

    /// The settings, to change between runs.
    pub fn config_mut(&mut self) -> &mut AgentLoopConfig {
        &mut self.config
    }

    /// The system prompt, tools and conversation.
    pub fn context(&self) -> &AgentContext {
        &self.context
    }

    /// The system prompt, tools and conversation, to change between runs.
    pub fn context_mut(&mut self) -> &mut AgentContext {
        &mut self.context
    }
}
