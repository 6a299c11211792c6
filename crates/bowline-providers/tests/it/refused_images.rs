//! Images that a model turns out not to take.

use bowline_core::{Block, Message, Protocol, Role, StreamEvent, StreamProvider};
use bowline_providers::Retrying;
use futures::StreamExt;
use serde_json::json;

use crate::kit::png;
use crate::kit::server::{Script, Server, provider};
use crate::kit::wire::{self, text};

#[tokio::test]
async fn retrying_resends_without_them() {
    let refused = Script::status(500, json!({"error": {"message": "image input is not supported"}}));
    let server = Server::start([refused, Script::ok(wire::stream(Protocol::OpenAiChat, &[text("Cold.")]))]).await;
    let mut config = server.ask(Protocol::OpenAiChat);
    config.messages.push(Message::new(Role::User, [Block::Image(png(10, 10, 9_000))]));
    let events: Vec<_> = Retrying::new(provider()).stream(&config).collect().await;
    assert!(matches!(events.last(), Some(Ok(StreamEvent::Done(_)))), "{events:?}");
    let size = |head: &String| {
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        length.unwrap().parse::<usize>().unwrap()
    };
    assert!(
        matches!(server.heads().iter().map(size).collect::<Vec<_>>()[..], [with, without] if with > 12_000 && without < 2_000)
    );
}
