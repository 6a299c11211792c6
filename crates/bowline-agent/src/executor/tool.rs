//! One tool call: run within its time limit, reviewed by the hooks, and cut to size.

use std::sync::{Arc, Mutex};

use bowline_context::cap_tool_output;
use bowline_core::{Content, ToolContext, ToolOutput, ToolResult};
use tokio::time::Instant;
use tracing::{Instrument, field::Empty};

use super::Executor;
use super::guard::guarded;
use crate::machine::{Answer, ToolJob};
use crate::sub_agent::Inheritance;
use crate::{AgentEvent, Conversation, lock};

/// What a call's [`ToolContext`] carries for a sub-agent.
pub(crate) struct Scope {
    pub inheritance: Arc<Inheritance>,
    pub label: Option<String>,
    /// The conversation of a paused sub-agent: put here for it to resume, and by it when it pauses.
    pub child: Mutex<Option<Box<Conversation>>>,
}

impl Executor<'_> {
    /// Runs one call. Whatever goes wrong becomes an error result.
    pub async fn run_tool(&self, mut job: ToolJob) -> Answer {
        if self.rules.has_hooks && !job.gated {
            return Answer::Ungated(job.index);
        }
        let span = tracing::info_span!(
            "tool",
            otel.name = format_args!("execute_tool {}", job.call.name),
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = job.call.name,
            gen_ai.tool.call.id = job.call.id,
            error.type = Empty,
        );
        let (inheritance, label, child) = (self.shared.clone(), job.run.label.clone(), Mutex::new(job.child.take()));
        let scope = Arc::new(Scope { inheritance, label, child });
        let returned = self.call(&job, scope.clone()).instrument(span.clone()).await;
        let child = lock(&scope.child).take();
        if let Some(child) = child.filter(|child| !child.approvals().is_empty()) {
            return Answer::ToolSuspended(job.index, child);
        }
        let result = self.result(&job, returned).await;
        span.record("error.type", result.is_error.then_some("tool_error"));
        Answer::ToolDone(job.index, result)
    }

    async fn call(&self, job: &ToolJob, scope: Arc<Scope>) -> Result<ToolOutput, String> {
        let call = &job.call;
        let tool = self.tools().find(|tool| *tool.definition.name == call.name).ok_or("the tool is not available")?;
        self.reporter().push([AgentEvent::ToolStart { call: Box::new(call.clone()) }]);
        let (reporter, id) = (self.reporter().clone(), call.id.clone());
        let context = ToolContext::new(&call.id, move |update| reporter.progress(&id, update)).with_scope(scope);
        let (limit, started) = (tool.traits.time_limit, Instant::now());
        let returned = guarded(limit, async { tool.body.call(&call.arguments, context).await }).await;
        // A tool with a clock of its own, as the shell has, gives up a little early in order to say more.
        if returned.is_err() && started.elapsed() >= limit - limit / 10 {
            self.reporter().stalled(started.elapsed());
        }
        returned
    }

    async fn result(&self, job: &ToolJob, returned: Result<ToolOutput, String>) -> ToolResult {
        let (call, mut is_error) = (&job.call, returned.is_err());
        let mut output = returned.unwrap_or_else(|reason| format!("The call failed: {reason}").into());
        if let Err(halt) = self.review(&job.run, call, &mut output, is_error).await {
            // The hook's own error could quote what it was there to remove.
            (output, is_error) = ("The tool ran, but a guard withheld its output.".into(), true);
            self.report(halt);
        }
        let (text, images) = (std::mem::take(&mut output.text), std::mem::take(&mut output.images));
        let text = cap_tool_output(&call.name, text, &self.rules.primary.context, job.budget, self.store()).await;
        let content = std::iter::once(Content::Text(text)).chain(images.into_iter().map(Content::Image));
        ToolResult { call_id: call.id.clone(), content: content.collect(), is_error }
    }
}
