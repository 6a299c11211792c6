//! One session with one server: its start, its calls and its end.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bowline_core::{Error, ErrorKind, ToolContext};
use bowline_http::Client;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, CancelledNotificationParam, ClientCapabilities,
    ClientConfig, Implementation, ProgressNotificationParam, ProgressToken, ProtocolVersion, RequestId, ServerResult,
    Tool,
};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, NotificationContext, Peer, PeerRequestOptions, RunningService,
};
use rmcp::{ClientHandler, RoleClient};
use tokio::time::timeout;

use crate::failure::{Reporter, from_handshake, from_request, named};
use crate::resolve::{Place, Resolved, resolve};
use crate::stdio::{Log, Process};
use crate::{ServerConfig, http, list, lock};

/// How long a farewell or a cancellation may take to send.
const NOTICE_LIMIT: Duration = Duration::from_secs(5);

/// Dropping it ends the session, and kills a child process.
pub(crate) struct Connection {
    peer: Peer<RoleClient>,
    handler: Handler,
    session: Mutex<Option<Session>>,
    pub reporter: Reporter,
    pub call_limit: Duration,
}

struct Session {
    service: RunningService<RoleClient, Handler>,
    process: Option<Process>,
}

impl Connection {
    pub(crate) async fn open(name: &str, config: &ServerConfig, client: &Client) -> Result<(Self, Vec<Tool>), Error> {
        let resolved = resolve(config).map_err(|error| named(name, error))?;
        let reporter = Reporter { server: name.into(), secrets: resolved.secrets.clone(), log: Log::default() };
        let limit = resolved.startup_limit;
        let late = |_| stalled(format!("it was not ready after {limit:?}; `startup_timeout_seconds` sets that limit"));
        match timeout(limit, start(&resolved, client, &reporter.log)).await.map_err(late).flatten() {
            Ok((session, tools)) => {
                let (peer, handler) = (session.service.peer().clone(), session.service.service().clone());
                let session = Mutex::new(Some(session));
                Ok((Self { peer, handler, session, reporter, call_limit: resolved.call_limit }, tools))
            }
            Err(error) => Err(reporter.report(error).await),
        }
    }

    /// When this is dropped or runs out of time, the server is told to stop.
    pub(crate) async fn call(
        &self,
        call: CallToolRequestParams,
        context: ToolContext,
    ) -> Result<CallToolResult, Error> {
        let limit = self.call_limit;
        let late = |_| stalled(format!("the call timed out after {limit:?}, and may or may not have taken effect"));
        match timeout(limit, self.exchange(call, context)).await.map_err(late).flatten() {
            Ok(result) => Ok(result),
            Err(error) => Err(self.reporter.report(error).await),
        }
    }

    async fn exchange(&self, call: CallToolRequestParams, context: ToolContext) -> Result<CallToolResult, Error> {
        let request = CallToolRequest::new(call).into();
        let sent = self.peer.send_request_with_option(request, PeerRequestOptions::no_options()).await;
        let sent = sent.map_err(from_request)?;
        lock(&self.handler.calls).insert(sent.progress_token.clone(), context);
        let mut pending = Pending { connection: self, token: sent.progress_token.clone(), id: Some(sent.id.clone()) };
        let reply = sent.await_response().await;
        pending.id = None;
        match reply.map_err(from_request)? {
            ServerResult::CallToolResult(result) => Ok(result),
            ServerResult::EmptyResult(_) => Ok(CallToolResult::default()),
            ServerResult::InputRequiredResult(_) | ServerResult::CreateTaskResult(_) => Err(Error::new(
                ErrorKind::InvalidRequest,
                "the tool wants more input or a task, which are not supported",
            )),
            _ => Err(Error::new(ErrorKind::Malformed, "its answer is not a tool's result")),
        }
    }

    pub(crate) async fn close(&self) {
        let Some(Session { mut service, process }) = lock(&self.session).take() else { return };
        let _ = service.close_with_timeout(NOTICE_LIMIT).await;
        if let Some(process) = process {
            process.stop().await;
        }
    }
}

async fn start(resolved: &Resolved, client: &Client, log: &Log) -> Result<(Session, Vec<Tool>), Error> {
    // Protocol 2026-07-28 has no `initialize`. It is tried second, since older servers may ignore what they do not know.
    let session = match handshake(resolved, client, log, ClientLifecycleMode::Initialize).await {
        Err(refusal) if refusal.kind() == ErrorKind::InvalidRequest => {
            let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
            handshake(resolved, client, log, discover).await.map_err(|_| refusal)
        }
        first => first,
    }?;
    let tools = list::tools(session.service.peer()).await?;
    Ok((session, tools))
}

async fn handshake(
    resolved: &Resolved,
    client: &Client,
    log: &Log,
    mode: ClientLifecycleMode,
) -> Result<Session, Error> {
    let handler = Handler::default();
    let (service, process) = match &resolved.place {
        Place::Stdio(program) => {
            let (process, pipes) = program.start(log)?;
            (handler.serve_with_lifecycle(pipes, mode).await, Some(process))
        }
        Place::Http(uri, headers) => {
            let patience = resolved.startup_limit + resolved.call_limit;
            (handler.serve_with_lifecycle(http::transport(client, uri, headers, patience), mode).await, None)
        }
    };
    Ok(Session { service: service.map_err(from_handshake)?, process })
}

fn stalled(message: String) -> Error {
    Error::new(ErrorKind::Stall, message)
}

/// A call that has been sent. `id` is set for as long as it has no answer.
struct Pending<'a> {
    connection: &'a Connection,
    token: ProgressToken,
    id: Option<RequestId>,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        lock(&self.connection.handler.calls).remove(&self.token);
        if let (Some(id), Ok(runtime)) = (self.id.take(), tokio::runtime::Handle::try_current()) {
            let (peer, notice) = (self.connection.peer.clone(), CancelledNotificationParam::new(Some(id), None));
            runtime.spawn(async move { timeout(NOTICE_LIMIT, peer.notify_cancelled(notice)).await });
        }
    }
}

/// Passes a server's progress to the call that it is about.
#[derive(Clone, Default)]
struct Handler {
    calls: Arc<Mutex<HashMap<ProgressToken, ToolContext>>>,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("bowline", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_progress(&self, update: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let Some(context) = lock(&self.calls).get(&update.progress_token).cloned() else { return };
        let total = update.total.map(|total| format!("/{total}")).unwrap_or_default();
        let message = update.message.map(|message| format!(" {message}")).unwrap_or_default();
        context.progress(format!("{}{total}{message}", update.progress));
    }
}
