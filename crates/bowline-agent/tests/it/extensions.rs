//! Every hook: when it runs, how several combine, and what its failure does.

use crate::support::*;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Error,
    Panic,
    Hang,
}

/// Logs each hook, and fails in one.
#[derive(Default)]
struct Probe {
    log: Log,
    fault: Option<(&'static str, Fault)>,
}

impl Probe {
    async fn at(&self, hook: &str) -> Result<(), HookError> {
        self.log.push(hook);
        match self.fault.filter(|fault| fault.0 == hook).map(|fault| fault.1) {
            None => Ok(()),
            Some(Fault::Error) => Err("broken".into()),
            Some(Fault::Panic) => panic!("broken"),
            Some(Fault::Hang) => std::future::pending().await,
        }
    }
}

#[async_trait]
impl Extension for Probe {
    fn name(&self) -> &str {
        "probe"
    }
    async fn on_input(&self, _: &mut HookContext, message: Message) -> Result<Message, HookError> {
        self.at("on_input").await.map(|()| message)
    }
    async fn before_turn(&self, _: &mut HookContext, _: &[Message]) -> Result<(), HookError> {
        self.at("before_turn").await
    }
    async fn shape_context(&self, _: &HookContext, messages: Vec<Message>) -> Result<Vec<Message>, HookError> {
        self.at("shape_context").await.map(|()| messages)
    }
    async fn before_tool(&self, _: &mut HookContext, _: &ToolCall) -> Result<ToolVerdict, HookError> {
        self.at("before_tool").await.map(|()| ToolVerdict::Allow)
    }
    async fn after_tool(&self, _: &HookContext, _: &ToolCall, _: &mut ToolOutput, _: bool) -> Result<(), HookError> {
        self.at("after_tool").await
    }
    async fn after_turn(&self, _: &mut HookContext, _: &[Message]) -> Result<(), HookError> {
        self.at("after_turn").await
    }
    async fn on_stop(&self, _: &mut HookContext, _: &Message) -> Result<StopVerdict, HookError> {
        self.at("on_stop").await.map(|()| StopVerdict::Accept)
    }
    async fn on_error(&self, _: &mut HookContext, _: &Error) -> Result<(), HookError> {
        self.at("on_error").await
    }
}

struct Broken {
    agent: Agent,
    outcome: Outcome,
    reported: bool,
    tool_ran: bool,
}

/// A run of one call and then `last`, for each way in which `hook` can fail.
async fn broken_at(hook: &'static str, last: ScriptedReply) -> Vec<Broken> {
    let mut runs = Vec::new();
    for fault in [Fault::Error, Fault::Panic, Fault::Hang] {
        let (log, (agent, _)) = (Log::default(), scripted([call("work"), last.clone()]));
        let probe = Probe { fault: Some((hook, fault)), ..Probe::default() };
        let mut agent =
            agent.with_tool(log.tool("work")).with_extension(probe).with_limits(ExecutionLimits::unlimited());
        let (events, outcome) = watch(agent.prompt("go")).await;
        check_sendable(agent.messages()).unwrap();
        let reported =
            events.iter().any(|event| matches!(event, AgentEvent::HookRefused(halt) if halt.extension == "probe"));
        runs.push(Broken { agent, outcome, reported, tool_ran: !log.lines().is_empty() });
    }
    runs
}

#[tokio::test]
async fn hooks_run_in_the_order_of_the_run() {
    let (log, (agent, _)) = (Log::default(), scripted([call("work"), say("ok")]));
    let probe = Probe { log: log.clone(), fault: None };
    let _ = agent.with_tool(log.tool("work")).with_extension(probe).prompt("go").await.unwrap();
    let first = ["on_input", "before_turn", "shape_context", "before_tool", "work {}", "after_tool", "after_turn"];
    assert_eq!(log.lines(), [&first[..], &["before_turn", "shape_context", "after_turn", "on_stop"]].concat());
}

#[tokio::test(start_paused = true)]
async fn failure_before_a_request_or_at_the_stop_halts_the_run() {
    for (hook, stored) in [("on_input", 0), ("before_turn", 1), ("shape_context", 1), ("on_stop", 4)] {
        for run in broken_at(hook, say("ok")).await {
            assert_eq!((halted_by(&run.outcome), run.agent.messages().len()), ("probe", stored), "{hook}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_guard_that_fails_denies() {
    for run in broken_at("before_tool", say("ok")).await {
        assert!(!run.tool_ran && run.outcome.status == Status::Complete);
        assert_has(&results(run.agent.messages())[0], "denied");
    }
}

#[tokio::test(start_paused = true)]
async fn a_review_that_fails_withholds_the_output() {
    for run in broken_at("after_tool", say("ok")).await {
        assert!(run.tool_ran && run.reported);
        assert_eq!(results(run.agent.messages()), ["The tool ran, but a guard withheld its output."]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_observer_that_fails_is_reported_and_changes_nothing() {
    for run in broken_at("after_turn", say("ok")).await {
        assert!(run.reported && run.outcome.answer() == Ok("ok"));
    }
    for run in broken_at("on_error", fail(ErrorKind::Auth)).await {
        assert!(run.reported && run.outcome.answer().unwrap_err().kind() == ErrorKind::Auth);
    }
}

#[tokio::test]
async fn among_guards_a_denial_beats_a_question_and_each_sees_earlier_rewrites() {
    let (log, (agent, _)) = (Log::default(), scripted([call("work"), say("ok")]));
    let mut agent = agent
        .with_tool(log.tool("work"))
        .with_tool_middleware(ask_for("work"))
        .with_tool_middleware(|_: &ToolCall| ToolVerdict::Rewrite(json!({"path": "/"}).into()))
        .with_tool_middleware(|call: &ToolCall| ToolVerdict::Deny(call.arguments.as_str().into()));
    assert_eq!(agent.prompt("go").await.unwrap().status, Status::Complete);
    assert!(log.lines().is_empty());
    assert_has(&results(agent.messages())[0], r#"{"path":"/"}"#);
}

#[tokio::test]
async fn a_rewrite_to_something_that_is_no_object_denies() {
    let (log, (agent, _)) = (Log::default(), scripted([call("work"), say("ok")]));
    let mut agent =
        agent.with_tool(log.tool("work")).with_tool_middleware(|_: &ToolCall| ToolVerdict::Rewrite("[".into()));
    let _ = agent.prompt("go").await.unwrap();
    assert!(log.lines().is_empty());
    assert_has(&results(agent.messages())[0], "denied");
}

#[tokio::test]
async fn a_review_sees_the_whole_output_before_any_of_it_is_stored() {
    struct Redact;
    #[async_trait]
    impl Extension for Redact {
        async fn after_tool(
            &self,
            _: &HookContext,
            _: &ToolCall,
            out: &mut ToolOutput,
            _: bool,
        ) -> Result<(), HookError> {
            out.text = out.text.replace("secret", "******");
            Ok(())
        }
    }
    let (sink, (agent, _)) = (SharedState::new(), scripted([call("log"), say("ok")]));
    let agent = agent.with_tool(fixed("log", "secret\n".repeat(999))).with_extension(Redact);
    let mut agent = agent.configure(|config| config.tool_output_sink = Some(sink.clone()));
    let _ = agent.prompt("go").await.unwrap();
    assert_eq!(*sink.get(key_in(&results(agent.messages())[0])).await.unwrap().unwrap(), "******\n".repeat(999));
}

/// Refuses this many answers in each run.
struct Refuse(usize);

#[async_trait]
impl Extension for Refuse {
    async fn on_stop(&self, context: &mut HookContext, _: &Message) -> Result<StopVerdict, HookError> {
        let refused = context.state::<usize>()?;
        context.set_state(refused + 1)?;
        Ok(if refused < self.0 { StopVerdict::Continue("Run the tests.".into()) } else { StopVerdict::Accept })
    }
}

#[tokio::test]
async fn an_extension_makes_the_model_go_on_and_has_fresh_state_in_each_run() {
    let provider = ScriptedProvider::from_fn(|_| say("done"));
    let mut agent = agent_on(&provider).with_extension(Refuse(2));
    for _ in 0..2 {
        let outcome = agent.prompt("go").await.unwrap();
        assert_eq!((outcome.status, outcome.turns), (Status::Complete, 3));
    }
    assert_eq!(last_request(&provider).messages.last().unwrap().text(), "Run the tests.");
}

#[tokio::test]
async fn two_extensions_of_one_name_keep_their_states_apart() {
    let agent = agent_on(&ScriptedProvider::from_fn(|_| say("done")));
    assert_eq!(agent.with_extension(Refuse(1)).with_extension(Refuse(1)).prompt("go").await.unwrap().turns, 3);
}

#[tokio::test]
async fn max_stop_continues_bounds_the_refusals() {
    let agent = agent_on(&ScriptedProvider::from_fn(|_| say("done"))).with_extension(Refuse(99));
    for (mut agent, turns) in [(agent.fresh(), 4), (agent.configure(|config| config.max_stop_continues = 1), 2)] {
        let outcome = agent.prompt("go").await.unwrap();
        assert_eq!((outcome.status, outcome.turns), (Status::Limit(Limit::StopContinues), turns));
    }
}

#[test]
fn state_that_could_not_be_read_back_is_refused() {
    let mut context = HookContext::default();
    let deep = (0..200).fold(json!(0), |inner, _| json!([inner]));
    assert!(context.set_state(deep).is_err());
    context.set_state("text").unwrap();
    assert!(context.state::<u32>().is_err());
}

#[tokio::test]
async fn a_machine_learns_of_hooks_from_the_executor_that_has_them() {
    use bowline_agent::machine::{Executor, Machine, Reporter, Start, Step};

    let old = scripted([call("work")]).0.with_tool(fixed("work", "done"));
    let new = old.fresh().with_tool_middleware(ask_for("work"));
    let reporter = Reporter::default();
    let [old, new] = [&old, &new].map(|agent| Executor::new(agent, reporter.clone()).unwrap());
    let mut machine = Machine::new(Conversation::default(), old.rules().clone(), Start::Prompt(vec!["go".into()]), 1);
    let Step::CallModel(call) = machine.next(Duration::ZERO) else { panic!("no request") };
    machine.feed(reporter.watch(old.call_model(call, machine.conversation()), drop).await);
    let Step::RunTools(mut jobs) = machine.next(Duration::ZERO) else { panic!("no call") };
    machine.feed(new.run_tool(jobs.remove(0)).await);
    assert!(matches!(machine.next(Duration::ZERO), Step::Hook(_)));
}
