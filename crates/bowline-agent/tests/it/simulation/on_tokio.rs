//! Runs as users make them, with a session or without.

use bowline_agent::machine::Start;
use futures_util::TryStreamExt;

use super::{World, next_start};
use crate::support::*;

pub async fn simulate(world: &World) -> Conversation {
    let mut store = (world.pick(3) > 0).then(MemoryStore::default);
    let mut agent = reopen(world, store.as_ref(), &Conversation::default()).await;
    for _ in 0..6 {
        for approval in agent.approvals().into_iter().filter(|_| world.pick(5) > 0) {
            agent.decide(&approval.id, world.decide(&approval)).unwrap();
        }
        if let Some(left) = run(world, &mut agent, store.as_ref()).await {
            agent = world.agent().with_session(left.open().await);
            let entries: Vec<_> = left.read("").try_collect().await.unwrap();
            world.crashed(&serde_json::to_string(&entries).unwrap(), agent.conversation());
            let records = entries.iter().flat_map(|entry| &entry.records);
            records.for_each(|record| world.see_record(record));
            store = Some(left);
        }
        agent.context().save().await.unwrap();
        world.check_conversation(agent.conversation());
        let reopened = reopen(world, store.as_ref(), agent.conversation()).await;
        assert_eq!(reopened.conversation(), agent.conversation());
        let handle = agent.handle();
        if world.pick(2) == 0 {
            world.note("reload");
            agent = reopened;
        }
        world.check_queue(&handle, &agent.handle());
    }
    agent.conversation().clone()
}

async fn reopen(world: &World, store: Option<&MemoryStore>, conversation: &Conversation) -> Agent {
    match store {
        Some(store) => world.agent().with_session(store.open().await),
        None => world.agent().with_conversation(reloaded(conversation)),
    }
}

/// Makes one run, which may be interrupted at any event or moment. After a crash, gives what was stored.
async fn run(world: &World, agent: &mut Agent, store: Option<&MemoryStore>) -> Option<MemoryStore> {
    let (start, handle) = (next_start(world, agent.conversation()), agent.handle());
    let answers = !matches!(start, Start::Compact);
    let mut run = match start {
        Start::Prompt(messages) => agent.prompt_messages(messages),
        Start::Resume => agent.resume(),
        _ => agent.compact(),
    };
    let read = async {
        for _ in 0..world.pick(150) {
            if run.next().await.is_none() {
                return true;
            }
            if world.pick(40) == 0 {
                world.queue_message(&handle);
            }
        }
        false
    };
    let ended = tokio::time::timeout(Duration::from_millis(world.pick(6_000) as u64), read).await == Ok(true);
    match (world.pick(4), store) {
        _ if ended => {}
        (0 | 1, Some(store)) => return Some(store.snapshot()),
        (2, _) => {
            world.note("drop");
            return None;
        }
        _ => handle.cancel(),
    }
    let outcome = run.outcome().await;
    if answers {
        world.check_outcome(&outcome);
    }
    None
}
