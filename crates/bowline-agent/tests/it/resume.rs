//! What `resume` makes of a run that has ended.

use crate::support::*;

/// Takes a second over each input, refuses each answer until `work` has been called, and counts its verdicts.
#[derive(Default)]
struct WorkFirst(Counter);

#[async_trait]
impl Extension for WorkFirst {
    async fn on_input(&self, _: &mut HookContext, message: Message) -> Result<Message, HookError> {
        tokio::time::sleep(SECOND).await;
        Ok(message)
    }

    async fn before_tool(&self, context: &mut HookContext, _: &ToolCall) -> Result<ToolVerdict, HookError> {
        context.set_state(true).map(|()| ToolVerdict::Allow)
    }

    async fn on_stop(&self, context: &mut HookContext, _: &Message) -> Result<StopVerdict, HookError> {
        self.0.next();
        Ok(if context.state()? { StopVerdict::Accept } else { StopVerdict::Continue("Work first.".into()) })
    }
}

fn diligent(provider: &ScriptedProvider, verdicts: &Counter) -> Agent {
    agent_on(provider).with_tool(fixed("work", "ran")).with_extension(WorkFirst(verdicts.clone()))
}

#[tokio::test(start_paused = true)]
async fn an_accepted_answer_is_given_again_and_is_not_judged_again() {
    let (provider, verdicts) = (worker(1), Counter::default());
    let mut agent = diligent(&provider, &verdicts);
    agent.prompt("go").await.unwrap().answer().unwrap();
    let mut agent = diligent(&provider, &verdicts).with_conversation(reloaded(agent.conversation()));
    assert_eq!(agent.resume().await.unwrap().answer(), Ok("done"));
    assert_eq!((provider.requests().len(), verdicts.get()), (2, 1));

    agent.handle().follow_up("And now?").unwrap();
    assert_eq!(agent.resume().await.unwrap().turns, 1);
}

#[tokio::test(start_paused = true)]
async fn extension_state_lasts_through_a_limit_and_ends_with_the_next_prompt() {
    let (provider, verdicts) = (worker(1), Counter::default());
    let mut agent = diligent(&provider, &verdicts).with_limits(ExecutionLimits::default().with_max_turns(1));
    assert_eq!(agent.prompt("go").await.unwrap().status, Status::Limit(Limit::Turns));
    assert_eq!(agent.resume().await.unwrap().answer(), Ok("done"));
    assert_eq!(agent.prompt("again").await.unwrap().status, Status::Limit(Limit::Turns));
}

#[tokio::test(start_paused = true)]
async fn the_answer_to_an_earlier_prompt_is_not_given_for_one_that_never_entered() {
    for (turns, first) in [(9, Status::Complete), (1, Status::Limit(Limit::Turns))] {
        let limits = ExecutionLimits::default().with_max_turns(turns);
        let mut agent = diligent(&worker(1), &Counter::default()).with_limits(limits);
        assert_eq!(agent.prompt("first").await.unwrap().status, first);
        cancel_after(&agent, SECOND / 2);
        assert_eq!(agent.prompt("second").await.unwrap().status, Status::Cancelled);
        for _ in 0..2 {
            let error = agent.resume().await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::NoAnswer);
            assert_has(error.message(), "send it again");
        }
    }
}

#[tokio::test]
async fn a_prompt_that_is_cancelled_before_its_first_step_is_kept() {
    let mut agent = scripted([say("one"), say("two")]).0;
    agent.prompt("first").await.unwrap().answer().unwrap();
    let handle = agent.handle();
    let run = agent.prompt("second");
    handle.cancel();
    assert_eq!(run.await.unwrap().status, Status::Cancelled);
    assert_eq!(agent.resume().await.unwrap().answer(), Ok("two"));
}

#[tokio::test]
async fn a_prompt_whose_run_never_began_is_not_given_the_answer_before() {
    let mut agent = scripted([say("one"), say("two")]).0;
    agent.prompt("first").await.unwrap().answer().unwrap();
    drop(agent.prompt("dropped"));
    assert_eq!(agent.resume().await.unwrap_err().kind(), ErrorKind::NoAnswer);

    assert_eq!(agent.prompt("second").await.unwrap().answer(), Ok("two"));
    agent.config_mut().max_tokens = Some(0);
    assert_eq!(agent.prompt("third").await.unwrap_err().kind(), ErrorKind::Config);
    agent.config_mut().max_tokens = None;
    assert_eq!(agent.resume().await.unwrap_err().kind(), ErrorKind::NoAnswer);
}
