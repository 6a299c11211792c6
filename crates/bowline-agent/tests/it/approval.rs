//! A run pauses as a value, and goes on in another process.

use crate::support::*;

/// Calls `look` and `send`, of which the second needs approval, and answers with their results.
fn sender(log: &Log) -> Agent {
    let provider = ScriptedProvider::from_fn(|request| {
        let told = results(&request.messages);
        if told.is_empty() { calls(&["look", "send"]) } else { say(&told.join("|")) }.with_usage(Usage::new(10, 1))
    });
    agent_for(model("sender", 90_000), &provider).with_tools([log.tool("look"), log.tool("send")])
}

fn guarded(log: &Log, nested: bool) -> Agent {
    let provider =
        ScriptedProvider::from_fn(|request| results(&request.messages).pop().map_or(delegate("send"), |it| say(&it)));
    let agent = if nested { agent_on(&provider).with_tool(helper(sender(log))) } else { sender(log) };
    agent.with_tool_middleware(ask_for("send"))
}

fn cases() -> impl Iterator<Item = (bool, Decision, Option<&'static str>, &'static str)> {
    [false, true].into_iter().flat_map(|nested| {
        [
            (nested, Decision::Approve, Some("send {}"), "look ran|send ran"),
            (nested, Decision::Edit(r#"{"to":"b"}"#.into()), Some(r#"send {"to":"b"}"#), "changed the arguments"),
            (nested, Decision::Reject("Too rude.".into()), None, "Too rude."),
        ]
    })
}

async fn pause(agent: &mut Agent) -> String {
    let Status::Paused(waiting) = agent.prompt("go").await.unwrap().status else { panic!("not paused") };
    assert_eq!((waiting.len(), &*waiting[0].call.name, &*waiting[0].reason), (1, "send", "is it safe?"));
    waiting[0].id.clone()
}

async fn finish(agent: &mut Agent, log: &Log, sent: Option<&str>, told: &str) {
    let outcome = agent.resume().await.unwrap();
    assert_has(outcome.answer().unwrap(), told);
    assert_eq!(log.lines(), ["look {}"].into_iter().chain(sent).collect::<Vec<_>>());
    assert_eq!((outcome.stats.usage, outcome.turns), (Usage::new(20, 2), 2));
    check_sendable(agent.messages()).unwrap();
}

#[tokio::test]
async fn a_serialized_run_goes_on_with_each_decision() {
    for (nested, decision, sent, told) in cases() {
        let log = Log::default();
        let mut first = guarded(&log, nested);
        let id = pause(&mut first).await;
        let mut second = guarded(&log, nested).with_conversation(reloaded(first.conversation()));
        second.decide(&id, decision).unwrap();
        finish(&mut second, &log, sent, told).await;
    }
}

#[tokio::test]
async fn a_session_keeps_the_pause_and_the_decision() {
    for (nested, decision, sent, told) in cases() {
        let (log, folder) = (Log::default(), tempfile::tempdir().unwrap());
        let open =
            async || guarded(&log, nested).with_session(Session::open_file(folder.path().join("s")).await.unwrap());
        let id = pause(&mut open().await).await;
        let mut second = open().await;
        second.decide(&id, decision).unwrap();
        second.context().save().await.unwrap();
        drop(second);
        finish(&mut open().await, &log, sent, told).await;
    }
}

#[tokio::test]
async fn resuming_without_a_decision_pauses_again_even_without_the_guard() {
    let log = Log::default();
    let mut first = guarded(&log, false);
    pause(&mut first).await;
    let mut second = sender(&log).with_conversation(reloaded(first.conversation()));
    assert_eq!(second.resume().await.unwrap().status, Status::Paused(first.approvals()));
    assert_eq!(log.lines(), ["look {}"]);
}

#[tokio::test]
async fn a_new_prompt_closes_the_calls_that_wait() {
    let log = Log::default();
    let mut agent = guarded(&log, false);
    let id = pause(&mut agent).await;
    assert!(agent.context_mut().append("too early".into()).is_err());
    assert_has(agent.prompt("Forget it.").await.unwrap().text, "did not run");
    assert!(agent.decide(&id, Decision::Approve).is_err());
    check_sendable(agent.messages()).unwrap();
}

#[tokio::test]
async fn a_wrong_late_or_malformed_decision_changes_nothing() {
    let agent = agent_on(&ScriptedProvider::from_fn(|_| call("send"))).with_tool(fixed("send", "sent"));
    let mut agent = agent.with_tool_middleware(ask_for("send"));
    let first = pause(&mut agent).await;
    agent.decide(&first, Decision::Approve).unwrap();
    let _ = agent.resume().await.unwrap();
    let (before, second) = (agent.conversation().clone(), agent.approvals()[0].id.clone());
    assert_has(agent.decide(&first, Decision::Approve).unwrap_err().message(), &second);
    assert!(agent.decide(&format!("{second}/1.1"), Decision::Approve).is_err());
    assert!(agent.decide(&second, Decision::Edit("[]".into())).is_err());
    assert_eq!(agent.conversation(), &before);
}

#[tokio::test]
async fn a_guard_can_still_deny_edited_arguments() {
    let log = Log::default();
    let no_root = |call: &ToolCall| match call.arguments.as_str().contains("root") {
        true => ToolVerdict::Deny("No root.".into()),
        false => ToolVerdict::Allow,
    };
    let mut agent = guarded(&log, false).with_tool_middleware(no_root);
    let id = pause(&mut agent).await;
    agent.decide(&id, Decision::Edit(r#"{"to":"root"}"#.into())).unwrap();
    finish(&mut agent, &log, None, "No root.").await;
}

#[tokio::test(start_paused = true)]
async fn the_label_the_hooks_state_and_the_time_used_carry_over_and_the_wait_is_not_counted() {
    struct Turns(Log);
    #[async_trait]
    impl Extension for Turns {
        async fn before_turn(&self, context: &mut HookContext, _: &[Message]) -> Result<(), HookError> {
            let turn = context.state::<u32>()? + 1;
            self.0.push(format!("{} {turn}", context.label().unwrap()));
            context.set_state(turn)
        }
    }
    let (log, (agent, _)) =
        (Log::default(), scripted([call("send").after(400 * SECOND), call("work").after(400 * SECOND)]));
    let agent = agent.with_tools([fixed("send", "sent"), fixed("work", "ran")]).with_tool_middleware(ask_for("send"));
    let template = agent.with_extension(Turns(log.clone()));
    let mut first = template.fresh().configure(|config| config.run_label = Some("acme".into()));
    let id = pause(&mut first).await;
    tokio::time::sleep(Duration::from_hours(48)).await;
    let mut second = template.with_conversation(reloaded(first.conversation()));
    second.decide(&id, Decision::Approve).unwrap();
    assert_eq!(second.resume().await.unwrap().status, Status::Limit(Limit::Duration));
    assert_eq!(log.lines(), ["acme 1", "acme 2"]);
}

#[tokio::test]
async fn what_a_paused_sub_agent_spent_counts_against_its_own_new_budget() {
    let with = |budget: &Budget, reply| {
        let child = sender(&Log::default()).with_budget(budget.clone());
        scripted([reply]).0.with_tool(helper(child)).with_tool_middleware(ask_for("send"))
    };
    let (old, new) = (Budget::new(1.0).unwrap(), Budget::new(1.0).unwrap());
    let mut first = with(&old, delegate("send"));
    let id = pause(&mut first).await;
    let mut second = with(&new, say("ok")).with_conversation(reloaded(first.conversation()));
    second.decide(&id, Decision::Approve).unwrap();
    let _ = second.resume().outcome().await;
    assert_eq!(new.spent_usd(), 2.0 * old.spent_usd());
}

#[tokio::test]
async fn a_call_from_before_a_guard_was_deployed_goes_back_to_that_guard() {
    use bowline_agent::machine::{Executor, Machine, Reporter, Start, Step};

    let (log, provider) = (Log::default(), ScriptedProvider::new([call("pay")]));
    let old = agent_on(&provider).with_tool(log.tool("pay"));
    let new = old.fresh().configure(|config| config.tool_middleware.push(Arc::new(ask_for("pay"))));
    let [old, new] = [&old, &new].map(|agent| Executor::new(agent, Reporter::default()).unwrap());
    let mut machine = Machine::new(Conversation::default(), old.rules().clone(), Start::Prompt(vec!["go".into()]), 0);
    let outcome = loop {
        let answer = match machine.next(Duration::ZERO) {
            Step::CallModel(_) => machine::Answer::Replied(Message::from_model(
                [ToolCall::new("1", "pay", "{}").into()],
                Reply::new(StopReason::ToolUse, None),
            )),
            Step::RunTools(mut jobs) => {
                machine.set_rules(new.rules().clone());
                new.run_tool(jobs.remove(0)).await
            }
            Step::Hook(hook) => new.hook(hook, machine.conversation()).await,
            Step::Done(outcome) => break outcome,
            other => panic!("the call was not held: {other:?}"),
        };
        machine.feed(answer);
    };
    assert!(matches!(outcome.status, Status::Paused(_)) && log.lines().is_empty());
}
