use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use bowline_core::ErrorKind;
use bowline_mcp::{ServerConfig, Servers};
use tempfile::tempdir;

use crate::fake::{Fake, saying};
use crate::{assert_has, call, connect, eventually, refusal};

/// Starts a grandchild that ignores the polite signal and has no input to lose, and notes its id and the shell's.
const STUBBORN: &str = "trap '' TERM; sleep 600 > /dev/null 2>&1 & echo $! $$ > new; mv new pids";

fn never_ready(folder: &Path) -> ServerConfig {
    let mut config = ServerConfig::stdio("sh", ["-c", &format!("{STUBBORN}; echo warming up >&2; wait")]);
    config.cwd = folder.to_str().map(Into::into);
    config
}

async fn children_end(folder: &Path) {
    for pid in fs::read_to_string(folder.join("pids")).unwrap().split_whitespace() {
        let state = || Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
        eventually("the child ends", || matches!(state().trim_ascii(), [] | [b'Z', ..])).await;
    }
}

#[tokio::test]
async fn a_noisy_server_works_while_a_silent_one_times_out_by_name() {
    let (noisy, silent, fake) = (tempdir().unwrap(), tempdir().unwrap(), Fake::new());
    let mut late = never_ready(silent.path());
    late.startup_timeout_seconds = Some(3);
    let chatty = fake.stdio(noisy.path(), "head -c 262144 /dev/zero >&2; echo Starting up...");
    let configs = [("late".into(), late), ("noisy".into(), chatty)].into();
    let mut connecting = std::pin::pin!(Servers::connect(&configs));
    tokio::select! {
        _ = &mut connecting => panic!("the first server held up the second"),
        () = eventually("the list is read", || fake.received("tools/list").len() == 2) => {}
    }
    let servers = connecting.await;
    let expected = "stalled: MCP server `late`: it was not ready after 3s; `startup_timeout_seconds` sets that limit. \
                    It last wrote:\nwarming up";
    assert_eq!(servers.problems().iter().map(ToString::to_string).collect::<Vec<_>>(), [expected]);
    assert_eq!(call(&servers, "noisy__reply", saying("hi")).await.unwrap().text, "hi");
    children_end(silent.path()).await;
}

#[tokio::test]
async fn no_child_outlives_a_cancelled_connect() {
    let folder = tempdir().unwrap();
    tokio::select! {
        _ = connect(never_ready(folder.path())) => unreachable!(),
        () = eventually("the child starts", || folder.path().join("pids").exists()) => {}
    }
    children_end(folder.path()).await;
}

#[tokio::test]
async fn a_server_lives_as_long_as_its_tools() {
    let folder = tempdir().unwrap();
    let tools = connect(Fake::new().stdio(folder.path(), STUBBORN)).await.tools();
    assert_eq!(tools[1].call(&saying("hi").into(), Default::default()).await.unwrap().text, "hi");
    drop(tools);
    children_end(folder.path()).await;
}

#[tokio::test]
async fn a_shutdown_lets_the_server_finish_and_leaves_no_child() {
    let folder = tempdir().unwrap();
    let servers = connect(Fake::new().stdio(folder.path(), STUBBORN)).await;
    servers.shutdown().await;
    assert!(folder.path().join("ended").exists());
    children_end(folder.path()).await;
    assert_has(call(&servers, "s__reply", saying("hi")).await.unwrap_err(), "`s`: it has ended");
}

/// Runs itself again, as a program that has keys and is then killed.
#[tokio::test]
async fn a_child_gets_none_of_our_keys_and_does_not_outlive_a_killed_program() {
    if let Ok(folder) = std::env::var("BOWLINE_TEST_FOLDER") {
        let config = Fake::new().stdio(folder.as_ref(), &format!("env > env; {STUBBORN}"));
        let _servers = connect(config.with_env("GIVEN", "${BOWLINE_TEST_TOKEN}-${BOWLINE_TEST_UNSET:-b}-$${c}")).await;
        fs::write(Path::new(&folder).join("ready"), "").unwrap();
        return eventually("to be killed", || false).await;
    }
    let folder = tempdir().unwrap();
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.arg("a_child_gets_none").env("BOWLINE_TEST_FOLDER", folder.path()).env("BOWLINE_TEST_TOKEN", "a");
    again.envs(["ANTHROPIC_API_KEY", "AWS_SECRET_ACCESS_KEY", "OUR_OWN_KEY"].map(|name| (name, "sk-secret")));
    let mut again = again.stdout(Stdio::null()).spawn().unwrap();
    eventually("it connects", || folder.path().join("ready").exists()).await;
    again.kill().unwrap();
    again.wait().unwrap();

    children_end(folder.path()).await;
    let env = fs::read_to_string(folder.path().join("env")).unwrap();
    assert!(env.contains("GIVEN=a-b-${c}\n") && env.contains("PATH=") && !env.contains("sk-secret"));
}

#[tokio::test]
async fn a_server_that_cannot_start_says_why_without_its_secrets() {
    let error = refusal(ServerConfig::stdio("bowline-no-such-program", [""; 0])).await;
    assert_has(error, "cannot start `bowline-no-such-program`: No such file");
    assert_has(refusal(ServerConfig::stdio("npx -y server", [""; 0])).await, "arguments belong in `args`");

    let dying =
        ServerConfig::stdio("sh", ["-c", "echo bad token $TOKEN >&2; exit 1"]).with_env("TOKEN", "tok-12345678");
    let error = refusal(dying).await;
    assert_eq!(error.kind(), ErrorKind::Transport);
    assert_has(error, "It last wrote:\nbad token [hidden]");
}

/// The error for a server that prints its arguments and the last word of `$GIVEN`, and ends.
async fn echoed(args: &[&str], given: &str) -> String {
    let script = ["-c", r#"echo "$*" "$${GIVEN##* }" >&2"#, "sh"];
    let error = refusal(ServerConfig::stdio("sh", script.iter().chain(args).copied()).with_env("GIVEN", given)).await;
    error.message().split_once("It last wrote:\n").unwrap().1.trim().into()
}

#[tokio::test]
async fn a_key_within_an_argument_or_a_variable_is_hidden() {
    let cases: [(&[&str], &str); 13] = [
        (&["--password=Tr0ub4d&or3-horse"], "--password=[hidden]"),
        (&["--token=user:opensesame"], "--token=[hidden]"),
        (&["--password", "correct horse batteries"], "--password [hidden]"),
        (&["postgres://app:open/sesame@database/app"], "postgres://app:[hidden]@database/app"),
        (&["postgres://app:open?sesame@database/app"], "postgres://app:[hidden]@database/app"),
        (&["--api-key", "open,sesame"], "--api-key [hidden]"),
        (&["--token=opensesame", "-v"], "--token=[hidden] -v"),
        (&["-k", "xy_4f9a8c1e77d2b6035a9e"], "-k [hidden]"),
        (&["--header", "Authorization:Bearer opensesame"], "--header Authorization:Bearer [hidden]"),
        (&[r#"{"apiKey":"opensesame"}"#], r#"{"apiKey":"[hidden]"}"#),
        (&["postgresql://u:pw@database.example/accounts"], "postgresql://[hidden]@database.example/accounts"),
        (&["https://mcp.example/4f9a8c1e77d2b603/mcp"], "https://mcp.example/[hidden]/mcp"),
        (&["https://mcp.example/?k=opensesame"], "https://mcp.example/?k=[hidden]"),
    ];
    for (args, shown) in cases {
        assert_eq!(echoed(args, "").await, shown);
    }
    assert_eq!(echoed(&[], "Bearer opensesame").await, "[hidden]");
}

#[tokio::test]
async fn paths_flags_and_packages_in_arguments_stay_readable() {
    let line = "@modelcontextprotocol/server-filesystem@2026.8.31 @upstash/context7-mcp mcp-server-sqlite3 --no-token \
                --read-only --key-file /absent/server.pem --root=./documents/4f9a8c1e77d2b603 \
                git+https://git.example/somebody/mcp-server-time";
    assert_eq!(echoed(&line.split(' ').collect::<Vec<_>>(), "").await, line);
}

#[tokio::test]
async fn a_server_that_dies_fails_the_call_in_flight() {
    let (folder, fake) = (tempdir().unwrap(), Fake::new());
    let servers =
        connect(fake.stdio(folder.path(), "(until [ -e die ]; do sleep 0.05; done; echo out of memory >&2; kill 0) &"))
            .await;
    let die = async {
        eventually("the call arrives", || !fake.received("tools/call").is_empty()).await;
        fs::write(folder.path().join("die"), "").unwrap();
    };
    let (result, ()) = tokio::join!(call(&servers, "s__hang", saying("")), die);
    assert_has(result.unwrap_err(), "`s`: it has ended or closed the connection. It last wrote:\nout of memory");
}

#[tokio::test]
async fn a_line_of_very_many_values_is_refused_before_it_is_parsed() {
    let error = refusal(ServerConfig::stdio("sh", ["-c", "printf '['; yes 0, | tr -d '\\n'"])).await;
    assert_has(error.message(), "each JSON value");
}
