//! One attempt at a reply: built, reserved, streamed and billed.

use bowline_core::{Error, ErrorKind, Message, ReplyStream, Role, StreamConfig, StreamEvent, Usage};
use bowline_pricing::{LedgerEntry, Purpose, Reservation};
use futures_util::StreamExt;
use tokio::time::Instant;
use tracing::{Instrument, Span, field::Empty};

use super::Executor;
use super::guard::within;
use super::reader::{Lent, as_delta};
use crate::machine::{Answer, ModelCall, RunView};
use crate::{Conversation, Halt};

/// Why there is no reply.
pub(crate) enum NoReply {
    Failed(Error),
    Halted(Halt),
    OverBudget,
}

impl From<NoReply> for Error {
    fn from(reason: NoReply) -> Self {
        match reason {
            NoReply::Failed(error) => error,
            NoReply::Halted(halt) => Self::new(ErrorKind::NoAnswer, halt.to_string()),
            NoReply::OverBudget => Self::new(ErrorKind::NoAnswer, "the budget cannot pay for the request"),
        }
    }
}

impl Executor<'_> {
    /// Makes one attempt at the next reply.
    pub async fn call_model(&self, call: ModelCall, conversation: &Conversation) -> Answer {
        let mut copy = None;
        let reply = async {
            let messages = self.history_for(call, conversation).await?;
            copy = (call.route > 0).then(|| messages.iter().map(Message::tokens).sum());
            let request = self.request(call, &RunView::of(conversation), messages).await?;
            self.attempt(call.route, request, Purpose::Turn).await
        };
        match (reply.await, copy) {
            (Ok(reply), _) => Answer::Replied(reply),
            (Err(NoReply::Failed(error)), Some(tokens)) if error.kind() == ErrorKind::ContextOverflow => {
                Answer::CopyTooLong(error, tokens)
            }
            (Err(NoReply::Failed(error)), _) => Answer::Failed(error),
            (Err(NoReply::Halted(halt)), _) => Answer::Halted(halt),
            (Err(NoReply::OverBudget), _) => Answer::OverBudget,
        }
    }

    /// For each [route](ModelCall::route), the bill of a request that was lost with the process that made it.
    pub fn lost_requests(&self) -> Vec<LedgerEntry> {
        let lost = |route| self.entry(route, Purpose::Turn, Usage::default(), false);
        (0..=self.rules.fallbacks.len()).map(lost).collect()
    }

    fn entry(&self, route: usize, purpose: Purpose, usage: Usage, complete: bool) -> LedgerEntry {
        let provider = self.model_config(route).map_or("", |model| &model.provider);
        LedgerEntry::new(provider, &self.rules.model(route).id, self.cost(route), purpose, usage, complete)
    }

    pub(crate) async fn history_for(
        &self,
        call: ModelCall,
        conversation: &Conversation,
    ) -> Result<Vec<Message>, NoReply> {
        match call.fit_to {
            Some(target) => Box::pin(self.fitted_copy(call.route, target, conversation)).await.map_err(NoReply::Failed),
            None => {
                let on_trial = call.suspects.map(|suspects| suspects.among(conversation)).unwrap_or_default();
                let is_refused = |message: &Message| {
                    call.route == 0 && conversation.has_refused_images(message)
                        || on_trial.iter().any(|suspect| *suspect == message.fingerprint())
                };
                let sent =
                    |message: &Message| if is_refused(message) { message.without_images() } else { message.clone() };
                Ok(conversation.messages().iter().map(sent).collect())
            }
        }
    }

    pub(crate) async fn request(
        &self,
        call: ModelCall,
        run: &RunView,
        messages: Vec<Message>,
    ) -> Result<StreamConfig, NoReply> {
        let mut messages = self.shape(run, messages).await.map_err(NoReply::Halted)?;
        messages.retain(|message| message.role() != Role::App);
        if call.without_images {
            messages.iter_mut().for_each(|message| *message = message.without_images());
        }
        let config = self.config;
        let mut request = StreamConfig {
            model: config.model.clone(),
            system_prompt: self.equipment.system_prompt.as_ref().into(),
            messages,
            tools: self.tools().map(|tool| tool.definition.clone()).collect(),
            thinking_level: config.thinking_level,
            api_key: config.api_key.clone(),
            max_tokens: config.max_tokens,
            temperature: config.temperature,
            model_config: config.model_config.clone(),
            cache_config: config.cache_config.clone(),
            output_schema: config.output_schema.clone(),
        };
        if let Some(fallback) = self.fallback(call.route) {
            request = fallback.redirect(request);
        }
        request.max_tokens = call.output_cap.or(request.max_tokens);
        Ok(request)
    }

    pub(super) async fn attempt(
        &self,
        route: usize,
        mut request: StreamConfig,
        purpose: Purpose,
    ) -> Result<Message, NoReply> {
        let reservations = self.reserve(route, &mut request).await.ok_or(NoReply::OverBudget)?;
        let span = span(&request);
        let provider = self.fallback(route).map_or(&self.config.provider, |fallback| &fallback.provider);
        let stream = span.in_scope(|| provider.stream(&request));
        // A reply can stream for minutes, and needs none of this.
        drop(request);
        let mut tab =
            Tab { executor: self, route, purpose, reservations, span: span.clone(), usage: None, end: End::Open };
        let started = Instant::now();
        let reply = self.read(stream, &mut tab).instrument(span).await;
        if reply.as_ref().is_err_and(|error| error.kind() == ErrorKind::Stall) {
            self.reporter().stalled(started.elapsed());
        }
        reply.inspect_err(|error| tab.failed(error)).map_err(NoReply::Failed)
    }

    /// Sets aside the most that the request can cost in every budget, lowering its output cap if need be.
    async fn reserve(&self, route: usize, request: &mut StreamConfig) -> Option<Vec<Reservation>> {
        let mut held = Unspent(Vec::new());
        for budget in self.budgets() {
            // Those who hold the money may never be polled again, as when their reader has stopped.
            let reserving = budget.reserve(self.cost(route)?, request, request.output_cap()?);
            let reservation = within(self.rules.limits.max_duration, reserving).await??;
            request.max_tokens = Some(reservation.max_tokens());
            held.0.push(reservation);
        }
        Some(std::mem::take(&mut held.0))
    }

    async fn read(&self, stream: ReplyStream, tab: &mut Tab<'_>) -> Result<Message, Error> {
        let mut reply = Lent { stream, span: tab.span.clone() };
        loop {
            let brought = match as_delta(reply.stream.next().await) {
                Ok(delta) => {
                    tab.end = End::Begun;
                    if tab.purpose != Purpose::Turn {
                        continue;
                    }
                    self.reporter().push([delta]);
                    let brought;
                    (reply, brought) = self.reporter().lend(reply).await;
                    brought
                }
                Err(brought) => brought,
            };
            match brought.ok_or_else(|| Error::new(ErrorKind::CutShort, "the stream ended before the reply did"))?? {
                StreamEvent::Usage(usage) => tab.usage = Some(usage),
                // Retries are never stacked: a provider that would retry is dropped, and the loop decides.
                StreamEvent::Discard { error, .. } => return Err(error),
                StreamEvent::Done(reply) => return tab.finished(reply),
                _ => {}
            }
        }
    }
}

fn span(request: &StreamConfig) -> Span {
    tracing::info_span!(
        "llm_stream",
        otel.name = format_args!("chat {}", request.model),
        otel.kind = "client",
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = request.model_config.as_ref().map(|model| model.provider.as_str()),
        gen_ai.request.model = request.model,
        gen_ai.request.max_tokens = request.max_tokens,
        gen_ai.response.finish_reasons = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.cache_creation.input_tokens = Empty,
        cost_usd = Empty,
        error.type = Empty,
    )
}

/// Reservations for a request that has not been sent, which cost nothing if it never is.
struct Unspent(Vec<Reservation>);

impl Drop for Unspent {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|reservation| reservation.settle(0.0));
    }
}

/// What one attempt has run up. It is billed when dropped, so a cancel cannot lose it.
struct Tab<'a> {
    executor: &'a Executor<'a>,
    route: usize,
    purpose: Purpose,
    reservations: Vec<Reservation>,
    span: Span,
    usage: Option<Usage>,
    end: End,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    /// No content has come, but the vendor may be at work.
    Open,
    /// Content has come.
    Begun,
    /// The request was turned down before any reply began, which vendors do not bill.
    TurnedDown,
    /// The vendor counted the prompt, and then gave up before any content.
    GivenUp,
    /// The reply ended and its final usage is known.
    Reported,
}

impl Tab<'_> {
    fn finished(&mut self, reply: Message) -> Result<Message, Error> {
        let Some(about) = reply.reply().filter(|_| reply.role() == Role::Assistant) else {
            return Err(Error::config("the provider's final message must be made with `Message::from_model`"));
        };
        self.span.record("gen_ai.response.finish_reasons", tracing::field::debug([&about.stop]));
        self.end = if about.usage.is_some() { End::Reported } else { End::Begun };
        self.usage = about.usage.or(self.usage);
        Ok(reply)
    }

    fn failed(&mut self, error: &Error) {
        self.span.record("error.type", tracing::field::debug(error.kind()));
        let may_have_run = matches!(error.kind(), ErrorKind::Stall | ErrorKind::CutShort | ErrorKind::Malformed);
        self.end = match (self.end, self.usage) {
            (End::Open, None) if !may_have_run => End::TurnedDown,
            (End::Open, Some(_)) if !may_have_run && error.kind() != ErrorKind::Transport => End::GivenUp,
            (end, _) => end,
        };
    }
}

impl Drop for Tab<'_> {
    fn drop(&mut self) {
        match self.executor.reporter().take_returned() {
            Some(Ok(StreamEvent::Usage(usage))) => self.usage = Some(usage),
            Some(Ok(StreamEvent::Done(reply))) => drop(self.finished(reply)),
            _ => {}
        }
        let reservations = std::mem::take(&mut self.reservations);
        if self.end == End::TurnedDown {
            return drop(Unspent(reservations));
        }
        let usage = self.usage.unwrap_or_default();
        let entry = self.executor.entry(self.route, self.purpose, usage, self.end == End::Reported);
        for reservation in reservations {
            let at_least = if entry.complete || self.end == End::GivenUp { 0.0 } else { reservation.usd() };
            let cost = entry.cost_usd.unwrap_or(reservation.usd());
            reservation.settle(cost.max(at_least));
        }
        if self.usage.is_some() {
            self.span.record("gen_ai.usage.input_tokens", usage.prompt_tokens());
            self.span.record("gen_ai.usage.output_tokens", usage.output);
            self.span.record("gen_ai.usage.cache_read.input_tokens", usage.cache_read);
            self.span.record("gen_ai.usage.cache_creation.input_tokens", usage.cache_write);
            self.span.record("cost_usd", entry.cost_usd);
        }
        self.executor.reporter().bill(entry);
    }
}
