//! What version 1 of the formats stored. Every later version must open these files whole, so never rewrite them:
//! a new format gets new files beside them.

use std::collections::BTreeSet;

use futures_util::TryStreamExt;

use crate::support::*;

const SESSION: &str = include_str!("../fixtures/session-v1.jsonl");
const PAUSED: &str = include_str!("../fixtures/paused-v1.json");

/// Logs the run's label and how many turns it has begun.
struct Turns(Log);

#[async_trait]
impl Extension for Turns {
    fn name(&self) -> &str {
        "turns"
    }

    async fn before_turn(&self, context: &mut HookContext, _: &[Message]) -> Result<(), HookError> {
        let turn = context.state::<u32>()? + 1;
        self.0.push(format!("{} turn {turn}", context.label().unwrap_or("-")));
        context.set_state(turn)
    }
}

fn agent(log: &Log, replies: Vec<ScriptedReply>, child_reply: ScriptedReply) -> Agent {
    let billed = |reply: ScriptedReply| reply.with_usage(Usage::new(1_000, 100));
    let child =
        agent_for(model("child", 9_000), &ScriptedProvider::new([billed(child_reply)])).with_tool(log.tool("send"));
    let output = ToolOutput::from(format!("{0}needle\n{0}", "hay\n".repeat(110)));
    let output = output.with_image(Image::from_bytes(b"GIF89a\x02\0\x03\0\0\0\0\0\0\0").unwrap());
    agent_for(model("main", 90_000), &ScriptedProvider::new(replies.into_iter().map(billed)))
        .with_tools([log.tool("send"), tool("plot", "", move |_: Value| std::future::ready(Ok(output.clone())))])
        .with_tool(helper(child))
        .with_tool_middleware(ask_for("send"))
        .with_extension(Turns(log.clone()))
        .with_budget(Budget::new(1.0).unwrap())
}

/// Goes on from the fixtures' last run, in which `plot` has finished and a sub-agent waits for approval.
async fn resumes(with_state: impl FnOnce(Agent) -> Agent) -> Agent {
    let log = Log::default();
    let mut agent = with_state(agent(&log, vec![say("All done.")], say("Sent.")));
    assert_eq!((agent.conversation().turns(), agent.stats().usage), (5, Usage::new(6_000, 600)));
    assert!((agent.session_cost_usd().unwrap() - 0.0072).abs() < 1e-12);
    assert_eq!(agent.messages().iter().filter(|message| message.is_pinned()).count(), 1);

    agent.decide("5.2/1.1", Decision::Approve).unwrap();
    let outcome = agent.resume().await.unwrap();
    assert_eq!((outcome.answer(), outcome.turns, outcome.stats.requests), (Ok("All done."), 2, 4));
    assert_eq!(log.lines(), ["send {}", "acme turn 2"]);
    assert_eq!(results(agent.messages()).last().unwrap(), "Sent.");
    check_sendable(agent.messages()).unwrap();
    agent
}

/// Whether `new` holds all that `old` does. It may have further fields.
fn keeps(old: &Value, new: &Value) -> bool {
    match (old, new) {
        // The meter is only a cache of measurements, and may be laid out anew.
        (Value::Object(old), _) => {
            old.iter().all(|(key, old)| ["meter", "measured"].contains(&&**key) || keeps(old, &new[key]))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(a, b)| keeps(a, b))
        }
        _ => old == new,
    }
}

#[tokio::test]
async fn the_stored_session_opens_whole_and_resumes() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("old.jsonl"), SESSION).unwrap();
    let store = Arc::new(FileStore::new(folder.path()));
    let entries: Vec<_> = store.read("old").try_collect().await.unwrap();
    let lines = SESSION.lines().skip(1).map(|line| serde_json::from_str::<Value>(line).unwrap()["entry"].take());
    assert!(keeps(&lines.collect(), &json!(entries)));
    let kinds: BTreeSet<_> =
        entries.iter().flat_map(|entry| &entry.records).map(|it| format!("{:?}", std::mem::discriminant(it))).collect();
    assert_eq!(kinds.len(), 13, "every kind of record in version 1");

    let session = Session::open(store.clone(), "old").await.unwrap();
    assert_eq!((session.conversation(), session.torn_bytes()), (&serde_json::from_str(PAUSED).unwrap(), 0));
    let fetch = json!({"key": key_in(SESSION), "find": "needle"});
    let mut agent = resumes(|agent| agent.with_session(session)).await;
    agent.config_mut().provider =
        Arc::new(ScriptedProvider::new([ScriptedReply::call("shared_state", fetch), say("ok")]));
    let _ = agent.prompt("What was cut?").await.unwrap();
    assert_has(results(agent.messages()).last().unwrap(), "440: needle");
}

#[tokio::test]
async fn the_serialized_pause_opens_whole_and_resumes() {
    let conversation: Conversation = serde_json::from_str(PAUSED).unwrap();
    assert!(keeps(&serde_json::from_str(PAUSED).unwrap(), &json!(conversation)));
    let _ = resumes(|agent| agent.with_conversation(conversation)).await;
}

#[test]
fn a_meter_may_lack_fields_or_have_others() {
    for saved in [json!({}), json!({"calibration": {}, "since_removed": 1})] {
        assert_eq!(serde_json::from_value::<Meter>(saved).unwrap(), Meter::default());
    }
}

#[tokio::test(start_paused = true)]
#[ignore = "makes the fixtures of a new format, in the temporary folder"]
async fn make_fixtures() {
    let folder = tempfile::tempdir().unwrap().keep();
    let busy = ScriptedReply::error(Error::new(ErrorKind::RateLimit, "wait").with_status(429).with_retry_after(SECOND));
    let first = ScriptedReply::reasoning("Hm.").and_call("plot", "{}").and_call("send", "{}");
    let replies = vec![busy, first, say("Plötted 図.\n"), say("Hal").with_stop(StopReason::MaxTokens)];
    let replies = [replies, vec![call("plot").and_call("helper", json!({"task": "Send it."}))]].concat();
    let agent =
        agent(&Log::default(), replies, call("send")).configure(|config| config.run_label = Some("acme".into()));
    let mut agent = agent.with_session(Session::open_file(folder.join("session.jsonl")).await.unwrap());

    let mut reply = Reply::new(StopReason::EndTurn, None);
    reply.origin =
        Some(Origin { protocol: Protocol::Anthropic, host: "example.com".into(), model: "old".into() }.into());
    reply.prefix = Some(u64::MAX);
    let opaque = Json::parse(r#"{"signature": "abc"}"#).unwrap();
    let blocks =
        [Block::Reasoning(Reasoning { text: "".into(), opaque: Some(opaque.clone()) }), Block::Unknown(opaque)];
    let opening = vec![Message::user("Use tabs.").pinned().with_cache_marker(), Message::from_model(blocks, reply)];
    for message in [opening, vec![Message::app("ui", "dark")], exchanges(8)].concat() {
        agent.context_mut().append(message).unwrap();
    }
    let _ = agent.prompt("Plot it.").await.unwrap();
    agent.decide("2.2", Decision::Edit(json!({"to": "b"}).into())).unwrap();
    let _ = agent.resume().await.unwrap();
    let _ = agent.compact().await.unwrap();
    let _ = agent.prompt("Explain.").await.unwrap();
    let _ = agent.prompt("Plot it again, and send it.").await.unwrap();
    std::fs::write(folder.join("paused.json"), serde_json::to_string_pretty(agent.conversation()).unwrap() + "\n")
        .unwrap();
    println!("the fixtures are in {}", folder.display());
}
