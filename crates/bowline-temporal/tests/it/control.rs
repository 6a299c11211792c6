//! Steering, approving, cancelling and watching.

use std::sync::{Arc, Mutex};

use bowline::{AgentEvent, Decision, Error, ErrorKind, Message, Status, SubAgent, ToolError, Usage, tool};
use bowline_temporal::Task;
use bowline_testkit::{ScriptedReply, check_sendable};

use crate::support::{AskToPay, Input, Log, Site, approvals, call, calling, pay, payer, results, scripted};

#[tokio::test]
#[ignore = "needs a server"]
async fn calls_are_approved_edited_and_rejected_one_by_one() {
    let site = Site::new().await;
    let log = Log::at(&site.folder);
    let calls = call("pay", "1").and_call("pay", r#"{"text":"2"}"#).and_call("pay", r#"{"text":"3"}"#);
    let _worker = site.worker(calling(calls).with_tool(pay(&log).safe_to_overlap()).with_extension(AskToPay)).await;
    let run = site.start("Pay.").await;
    let asked = approvals(&run).await;
    run.decide(&asked[1].id, Decision::Edit(r#"{"text":"20"}"#.into())).await.unwrap();
    log.until("paid 20").await;
    run.decide(&asked[0].id, Decision::Approve).await.unwrap();
    run.decide(&asked[2].id, Decision::Reject("Too much.".into())).await.unwrap();
    assert!(run.outcome().await.unwrap().answer().unwrap().ends_with("Too much."));
    assert_eq!(log.lines(), ["paid 20", "paid 1"]);
    let progress = run.progress().await.unwrap();
    assert_eq!((progress.turns, progress.stats.requests, progress.ended), (2, 2, Some(Status::Complete)));
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_sub_agent_pauses_its_caller_and_is_billed_to_it() {
    let site = Site::new().await;
    let helper = SubAgent::new("helper", "Helps.", payer(Log::at(&site.folder)));
    let _worker = site.worker(calling(ScriptedReply::call("helper", r#"{"task":"Pay."}"#)).with_tool(helper)).await;
    let run = site.start("Go.").await;
    run.decide(&approvals(&run).await[0].id, Decision::Approve).await.unwrap();
    let outcome = run.outcome().await.unwrap();
    assert_eq!((outcome.answer(), outcome.stats.requests), (Ok("paid 5"), 4));
}

#[tokio::test]
#[ignore = "needs a server"]
async fn queued_messages_arrive_once_and_in_order_across_executions() {
    let site = Site::new().await;
    let from_callback = Mutex::new(vec![Message::user("callback")]);
    let agent = payer(Log::at(&site.folder)).configure(|config| {
        config.get_steering_messages = Some(Arc::new(move || std::mem::take(&mut *from_callback.lock().unwrap())));
    });
    let _worker = site.worker(agent).await;
    let run = site.start("Pay.").await;
    let asked = approvals(&run).await;
    run.follow_up("last").await.unwrap();
    let notes: Vec<_> = (0..250).map(|n| n.to_string()).collect();
    for note in &notes {
        run.steer(note.as_str()).await.unwrap();
    }
    assert!(site.ask_temporal(&run, &["show", "--output", "json"]).contains("continuedExecutionRunId"));
    run.decide(&asked[0].id, Decision::Approve).await.unwrap();
    assert_eq!(run.outcome().await.unwrap().answer().unwrap(), format!("paid 5|{}|callback|last", notes.join("|")));
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_cancel_during_a_pause_leaves_a_conversation_that_can_go_on() {
    let site = Site::new().await;
    let log = Log::at(&site.folder);
    let _worker = site.worker(payer(log.clone())).await;
    let run = site.start("Pay.").await;
    approvals(&run).await;
    run.steer("Never seen.").await.unwrap();
    run.cancel().await.unwrap();
    let finished = run.finished().await.unwrap();
    assert_eq!((finished.outcome.status, finished.unsent), (Status::Cancelled, vec![Message::user("Never seen.")]));
    check_sendable(finished.conversation.messages()).unwrap();

    let next = site.client.start(&site.id("next"), &site.agent, Task::resume(finished.conversation)).await.unwrap();
    assert!(next.outcome().await.unwrap().answer().unwrap().contains("It did not run."));
    assert_eq!(log.lines(), [""; 0]);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_cancel_drops_a_running_tool() {
    let site = Site::new().await;
    let log = Log::at(&site.folder);
    let writer = log.clone();
    let hang = tool("hang", "Never returns.", move |_: Input| {
        writer.write("began");
        std::future::pending::<Result<String, ToolError>>()
    });
    let worker = site.worker(calling(call("hang", "")).with_tool(hang)).await;
    let run = site.start("Go.").await;
    log.until("began").await;
    run.cancel().await.unwrap();
    let finished = run.finished().await.unwrap();
    assert_eq!(finished.outcome.status, Status::Cancelled);
    assert!(results(finished.conversation.messages())[0].contains("outcome is unknown"));
    // This waits for every step that still runs.
    worker.stop().await;
}

#[tokio::test]
#[ignore = "needs a server"]
async fn deltas_arrive_while_the_reply_is_written_and_stay_out_of_the_history() {
    let site = Site::new().await;
    let cut = Error::new(ErrorKind::CutShort, "the line broke");
    let replies = Mutex::new(vec![
        ScriptedReply::text("Second ").and_text("thought").with_usage(Usage::new(70, 2)).then_hang(),
        ScriptedReply::text("First thought").with_usage(Usage::new(30, 1)).then_fail(cut),
    ]);
    let _worker = site.worker(scripted(move |_| replies.lock().unwrap().pop().unwrap())).await;
    let run = site.start(Task::prompt("Think aloud.").with_live_text()).await;

    let mut deltas = site.client.run(run.id()).subscribe().await.unwrap();
    for (attempt, text) in [(0, "First thought"), (1, "Second "), (1, "thought")] {
        let delta = deltas.next().await.unwrap().unwrap();
        assert_eq!((delta.turn, delta.attempt, delta.event), (1, attempt, AgentEvent::Text { delta: text.into() }));
    }
    run.cancel().await.unwrap();
    assert_eq!(deltas.next().await, Ok(None));

    let outcome = run.outcome().await.unwrap();
    assert_eq!((outcome.status, outcome.stats.usage), (Status::Cancelled, Usage::new(100, 3)));
    let history = site.text_in_temporal(&run, "show");
    assert!(history.contains("Think aloud.") && !history.contains("thought"));
}

#[tokio::test]
#[ignore = "needs a server"]
async fn only_the_loop_retries() {
    let site = Site::new().await;
    let log = Log::at(&site.folder);
    let writer = log.clone();
    let agent = scripted(move |_| {
        writer.write("asked");
        ScriptedReply::error(Error::new(ErrorKind::Overloaded, "come back later"))
    });
    let _worker = site.worker(agent).await;
    let outcome = site.start("Hi").await.outcome().await.unwrap();
    assert_eq!((outcome.answer().unwrap_err().kind(), log.count("asked")), (ErrorKind::Overloaded, 4));
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_guard_that_is_deployed_during_a_run_applies_to_it() {
    let site = Site::new().await;
    let log = Log::at(&site.folder);
    site.worker(calling(call("pay", "5"))).await.stop().await;
    let run = site.start("Pay.").await;
    let _worker = site.worker(payer(log.clone())).await;
    let asked = approvals(&run).await;
    assert_eq!(log.lines(), [""; 0]);
    run.decide(&asked[0].id, Decision::Approve).await.unwrap();
    assert_eq!(run.outcome().await.unwrap().answer(), Ok("paid 5"));
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_large_result_outlasts_a_short_outage_of_the_store() {
    let site = Site::new().await;
    let (runs, aside) = (site.folder.join("store/default/runs"), site.folder.join("aside"));
    let report = tool("report", "", move |_: Input| {
        let (runs, aside) = (runs.clone(), aside.clone());
        std::fs::rename(&runs, &aside).and_then(|()| std::fs::write(&runs, "")).unwrap();
        std::thread::spawn(move || {
            std::thread::sleep(std::time::Duration::from_secs(1));
            std::fs::remove_file(&runs).and_then(|()| std::fs::rename(&aside, &runs)).unwrap();
        });
        std::future::ready(Ok::<_, ToolError>("word ".repeat(2_000)))
    });
    let _worker = site.worker(calling(call("report", "")).with_tool(report)).await;
    let outcome = site.start("Report.").await.outcome().await.unwrap();
    assert!(outcome.answer().unwrap().starts_with("word word"), "{outcome:?}");
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_follow_up_that_a_hook_refuses_is_accounted_for() {
    struct NoMore;
    #[bowline::async_trait]
    impl bowline::Extension for NoMore {
        async fn on_input(&self, _: &mut bowline::HookContext, input: Message) -> Result<Message, bowline::HookError> {
            if input.text() == "More." { Err("that is enough".into()) } else { Ok(input) }
        }
    }
    let site = Site::new().await;
    let _worker = site.worker(payer(Log::at(&site.folder)).with_extension(NoMore)).await;
    let run = site.start("Pay.").await;
    let asked = approvals(&run).await;
    run.follow_up("More.").await.unwrap();
    run.decide(&asked[0].id, Decision::Approve).await.unwrap();
    let finished = run.finished().await.unwrap();
    assert!(matches!(&finished.refusals[..], [halt] if halt.reason == "that is enough"), "{:?}", finished.refusals);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_run_waits_for_a_store_that_is_down() {
    let site = Site::new().await;
    let _worker = site.worker(payer(Log::at(&site.folder))).await;
    let run = site.start("Pay.").await;
    let asked = approvals(&run).await;
    // A file in the place of the folder fails every write.
    let (runs, aside) = (site.folder.join("store/default/runs"), site.folder.join("aside"));
    std::fs::rename(&runs, &aside).and_then(|()| std::fs::write(&runs, "")).unwrap();
    run.decide(&asked[0].id, Decision::Approve).await.unwrap();
    let waits = async || site.ask_temporal(&run, &["show"]).contains("TimerStarted").then_some(());
    crate::support::eventually(waits).await;
    std::fs::remove_file(&runs).and_then(|()| std::fs::rename(&aside, &runs)).unwrap();
    assert_eq!(run.outcome().await.unwrap().answer(), Ok("paid 5"));
}
