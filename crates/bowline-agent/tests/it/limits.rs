//! `ExecutionLimits`, and going on after each.

use crate::support::*;

fn working(provider: &ScriptedProvider, limits: ExecutionLimits) -> Agent {
    agent_on(provider).with_tool(fixed("work", "ran")).with_limits(limits)
}

#[tokio::test]
async fn no_limits_set_means_the_default_ones() {
    let outcome = agent_on(&worker(60)).with_tool(fixed("work", "ran")).prompt("go").await.unwrap();
    assert_eq!((&outcome.status, outcome.turns), (&Status::Limit(Limit::Turns), 50));
    assert_eq!(outcome.answer().unwrap_err().kind(), ErrorKind::NoAnswer);
    assert_eq!(working(&worker(60), ExecutionLimits::unlimited()).prompt("go").await.unwrap().turns, 61);
}

#[tokio::test]
async fn a_run_goes_on_from_the_turn_limit_with_a_new_count() {
    let mut agent = working(&worker(4), ExecutionLimits::default().with_max_turns(3));
    assert_eq!(agent.prompt("go").await.unwrap().status, Status::Limit(Limit::Turns));
    check_sendable(agent.messages()).unwrap();
    let outcome = agent.resume().await.unwrap();
    assert_eq!((outcome.answer(), outcome.turns), (Ok("done"), 2));
}

#[tokio::test]
async fn an_answer_on_the_last_allowed_turn_is_complete() {
    let mut agent = working(&worker(2), ExecutionLimits::default().with_max_turns(3));
    assert_eq!(agent.prompt("go").await.unwrap().answer(), Ok("done"));
}

#[tokio::test]
async fn the_token_limit_counts_all_but_cache_reads() {
    let usage = Usage { input: 100, output: 100, cache_write: 100, cache_read: 50_000, ..Usage::default() };
    let provider = numbered(move |n, _| ScriptedReply::call("work", json!({"n": n})).with_usage(usage));
    let outcome =
        working(&provider, ExecutionLimits::default().with_max_total_tokens(1_000)).prompt("go").await.unwrap();
    assert_eq!((outcome.status, outcome.turns), (Status::Limit(Limit::Tokens), 4));
}

#[tokio::test(start_paused = true)]
async fn the_time_limit_never_cuts_a_reply() {
    let provider = ScriptedProvider::new([call("work").after(90 * SECOND), say("late").after(90 * SECOND)]);
    let mut agent = working(&provider, ExecutionLimits::default().with_max_duration(60 * SECOND));
    assert_eq!(agent.prompt("go").await.unwrap().status, Status::Limit(Limit::Duration));
    assert_eq!(results(agent.messages()), ["ran"]);
    assert_eq!(agent.resume().await.unwrap().answer(), Ok("late"));
}

#[tokio::test]
async fn the_same_call_with_changing_results_is_no_loop() {
    let (counter, provider) = (Counter::default(), numbered(|n, _| if n < 10 { call("status") } else { say("up") }));
    let status = tool("status", "", move |_: Value| std::future::ready(Ok(format!("{}%", counter.next()))));
    let mut agent = agent_on(&provider).with_tool(status);
    assert_eq!(agent.prompt("wait").await.unwrap().answer(), Ok("up"));
    assert!(agent.messages().iter().all(|message| message.role() != Role::Note));
}

#[tokio::test]
async fn a_cycle_with_unchanged_results_is_warned_of_once_and_then_stopped() {
    for period in 1..=4 {
        let provider = numbered(move |n, _| ScriptedReply::call("work", json!({"n": n % period})));
        let mut agent = working(&provider, ExecutionLimits::default());
        let outcome = agent.prompt("go").await.unwrap();
        assert_eq!((outcome.status, outcome.turns), (Status::Limit(Limit::Repetition), 3 * period + 1));
        assert_eq!(last_request(&provider).messages.last().unwrap().label(), Some("repetition"));
        assert_eq!(agent.messages().iter().filter(|message| message.role() == Role::Note).count(), 1);
        check_sendable(agent.messages()).unwrap();
    }
}

#[tokio::test]
async fn a_model_that_heeds_the_warning_finishes() {
    let provider = numbered(|n, _| {
        if n < 3 {
            call("work")
        } else if n == 3 {
            call("other")
        } else {
            say("ok")
        }
    });
    let mut agent = working(&provider, ExecutionLimits::default()).with_tool(fixed("other", "ran"));
    assert_eq!(agent.prompt("go").await.unwrap().answer(), Ok("ok"));
}

#[tokio::test]
async fn loop_detection_can_be_eased_or_switched_off() {
    for (times, status, turns) in [(Some(5), Limit::Repetition, 6), (None, Limit::Turns, 50)] {
        let limits = ExecutionLimits::default().with_max_consecutive_identical_tool_calls(times);
        let outcome = working(&ScriptedProvider::from_fn(|_| call("work")), limits).prompt("go").await.unwrap();
        assert_eq!((outcome.status, outcome.turns), (Status::Limit(status), turns));
    }
}

#[tokio::test(start_paused = true)]
async fn calls_that_time_out_do_not_use_up_the_runs_time_and_count_once_if_they_overlap() {
    let log = Log::default();
    let provider = numbered(|number, _| match number {
        0 => calls(&["hang"; 8]),
        _ => ScriptedReply::call("work", format!(r#"{{"n":{number}}}"#).as_str()).after(130 * SECOND),
    });
    let hang = log.slow_tool("hang", Duration::from_hours(1)).read_only();
    let outcome = agent_on(&provider).with_tool(hang).with_tool(log.tool("work")).prompt("go").await.unwrap();
    assert_eq!((outcome.status, outcome.turns), (Status::Limit(Limit::Duration), 1 + 5));
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_gives_up_just_before_its_limit_does_not_end_the_run() {
    let patient = tool("wait", "", async |()| -> Result<String, ToolError> {
        tokio::time::sleep(600 * SECOND).await;
        Err("no answer".into())
    });
    let mut agent = scripted([call("wait"), say("ok")]).0.with_tool(patient.with_time_limit(605 * SECOND));
    assert_eq!(agent.prompt("go").await.unwrap().answer(), Ok("ok"));
}
