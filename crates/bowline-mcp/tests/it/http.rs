use std::sync::{Arc, Mutex};

use bowline_core::ErrorKind;
use serde_json::json;

use crate::fake::{Fake, Request, saying};
use crate::{assert_has, call, connect, refusal};

fn session(request: &Request) -> &str {
    request.headers.get("mcp-session-id").map_or("none", String::as_str)
}

/// Makes one call to a server that gives `status` to calls in the `refused` sessions. Returns the result, and each
/// handshake and call that the server saw, with its session.
async fn call_refused(status: &'static str, refused: &'static [&str]) -> (Result<String, String>, Vec<String>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    let config = Fake::new().http(move |request| {
        let method = request.body["method"].as_str().filter(|method| ["initialize", "tools/call"].contains(method))?;
        log.lock().unwrap().push(format!("{method} {}", session(request)));
        refused.contains(&session(request)).then(|| format!("{status}\r\n\r\n"))
    });
    let result = call(&connect(config).await, "s__reply", saying("hi")).await.map(|output| output.text);
    (result, seen.lock().unwrap().clone())
}

#[tokio::test]
async fn a_forgotten_session_is_renewed_and_the_call_resent_once() {
    let twice = ["initialize none", "tools/call 1", "initialize none", "tools/call 2"];
    assert_eq!(call_refused("404 Not Found", &["1"]).await, (Ok("hi".into()), twice.map(String::from).into()));

    let (result, seen) = call_refused("404 Not Found", &["1", "2", "3"]).await;
    assert_has(result.unwrap_err(), "Session expired");
    assert_eq!(seen, twice);
}

#[tokio::test]
async fn no_other_failure_is_resent() {
    for (status, cause) in
        [("401 No", "authentication failed (HTTP 401)"), ("403 No", "HTTP 403"), ("500 Oops", "HTTP 500")]
    {
        let (result, seen) = call_refused(status, &["1"]).await;
        assert_has(result.unwrap_err(), cause);
        assert_eq!(seen, ["initialize none", "tools/call 1"]);
    }
}

#[tokio::test]
async fn headers_go_with_every_request_and_a_shutdown_ends_the_session() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    let config = Fake::new().http(move |request| {
        log.lock().unwrap().push(format!(
            "{} {} {:?}",
            request.line,
            session(request),
            request.headers.get("authorization")
        ));
        None
    });
    connect(config.with_header("Authorization", "Bearer t\n")).await.shutdown().await;
    let seen = seen.lock().unwrap();
    assert!(seen.iter().all(|line| line.ends_with("Some(\"Bearer t\")")), "{seen:?}");
    assert!(seen.iter().any(|line| line.starts_with("DELETE /mcp 1")), "{seen:?}");
}

#[tokio::test]
async fn a_key_that_the_server_repeats_is_hidden() {
    let echo = |request: &Request| Some(format!("401 No\r\n\r\n{} {}", request.line, request.headers["authorization"]));
    let mut config = Fake::new().http(echo).with_header("Authorization", "Bearer tok-12345678");
    config.url = config.url.map(|url| url + "?key=key-12345678");
    let error = refusal(config).await;
    assert_eq!((error.kind(), error.status()), (ErrorKind::Auth, Some(401)));
    assert_has(error, "POST /mcp?key=[hidden] Bearer [hidden]");
}

#[tokio::test]
async fn a_redirect_is_followed_within_the_server_only() {
    let to = |place: String| {
        move |request: &Request| {
            request.line.ends_with("/mcp").then(|| format!("307 Moved\r\nlocation: {place}\r\n\r\n"))
        }
    };
    assert_eq!(connect(Fake::new().http(to("/mcp/".into()))).await.tools().len(), 2);
    assert_has(refusal(Fake::new().http(to("/mcp".into()))).await, "redirected more than 3 times");

    let other = Fake::new();
    assert_has(refusal(Fake::new().http(to(other.http(|_| None).url.unwrap()))).await, "redirects elsewhere");
    assert!(other.received("initialize").is_empty());
}

#[tokio::test]
async fn a_server_without_the_handshake_is_discovered() {
    let fake = Fake::new();
    let error = json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32022, "message": "unsupported version"}});
    let config =
        fake.http(move |request| (request.body["method"] == "initialize").then(|| format!("400 No\r\n\r\n{error}")));
    let mut result = saying("hi");
    result["resultType"] = "complete".into();
    assert_eq!(call(&connect(config).await, "s__reply", result).await.unwrap().text, "hi");
    assert_eq!(fake.received("server/discover").len(), 1);
}

#[tokio::test]
async fn an_address_that_is_not_an_mcp_server_is_named() {
    let answering = |response: &'static str| refusal(Fake::new().http(move |_| Some(response.into())));
    assert_has(answering("200 OK\r\n\r\n<html>").await, "not an MCP message: <html>");
    assert_has(answering("404 No\r\n\r\n").await, "check that `url`");
}

#[tokio::test]
async fn an_answer_that_is_cut_or_too_large_fails_the_call() {
    let many_values = format!("data: [{}", "0,".repeat(1_100_000));
    for (kind, start, mebibytes, cause) in [
        ("text/event-stream", "data: {", 0, "closed the connection"),
        ("text/event-stream", "data: {", 34, "over 32 MiB"),
        ("application/json", "{", 0, "not an MCP message"),
        ("application/json", "{", 34, "over 32 MiB"),
        ("text/event-stream", &many_values, 0, "each JSON value"),
        ("application/json", &many_values, 0, "each JSON value"),
    ] {
        let response = format!("200 OK\r\ncontent-type: {kind}\r\n\r\n{start}{}", "x".repeat(mebibytes << 20));
        let config =
            Fake::new().http(move |request| (request.body["method"] == "tools/call").then(|| response.clone()));
        assert_has(call(&connect(config).await, "s__reply", saying("")).await.unwrap_err(), cause);
    }
}

#[tokio::test]
async fn the_pages_of_a_list_of_tools_are_limited_in_size_and_number() {
    let tool = |values| json!({"name": "t", "inputSchema": {"type": "object", "examples": vec![0; values]}});
    let large = Fake::with_tools(vec![tool(400_000); 4]);
    assert_has(refusal(large.http(|_| None)).await, "a list of tools of over 32 MiB");
    assert_eq!(large.received("tools/list").len(), 3);

    let long = Fake::with_tools(vec![tool(0); 1_001]);
    assert_has(refusal(long.http(|_| None)).await, "1000 pages");
}

#[tokio::test]
async fn a_list_of_tools_ends_where_a_cursor_comes_again() {
    let config = Fake::new().http(|request| {
        let (name, next) = if request.body["params"]["cursor"] == "2" { ("second", "") } else { ("first", "2") };
        let page = json!({"tools": [{"name": name, "inputSchema": {"type": "object"}}], "nextCursor": next});
        let answer = json!({"jsonrpc": "2.0", "id": request.body["id"], "result": page});
        (request.body["method"] == "tools/list")
            .then(|| format!("200 OK\r\ncontent-type: application/json\r\n\r\n{answer}"))
    });
    let servers = connect(config).await;
    assert_eq!((servers.tools().len(), servers.problems().len()), (2, 0));
}
