use std::os::unix::fs::PermissionsExt;

use bowline_testkit::ScriptedReply;
use rustix::process::Signal;
use rustix::termios::{LocalModes, tcgetattr};
use serde_json::json;

use crate::pty::Terminal;
use crate::run::fails_midway;
use crate::support::*;

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const UP: &str = "\x1b[A";

#[test]
fn ctrl_c_cancels_a_turn_and_keeps_the_conversation() {
    let vendor = vendor([text("Noted."), text("Streaming now").then_hang(), bash("sleep 100"), text("Still here.")]);
    let site = Site::on(&vendor);
    let mut terminal = Terminal::start(&site, "--yes");
    terminal.enter("remember plum").expect("Noted.").expect("$0.00").expect(" left");
    terminal.enter("go on").expect("Streaming now").press(CTRL_C).expect("cancelled");
    terminal.enter("wait").expect("• bash sleep 100").press(CTRL_C).expect("cancelled");
    terminal.prompt().press("never sent").press(CTRL_C);
    terminal.enter("/etc/hosts is a path").expect("Still here.").prompt().press(CTRL_D).exits(0);
    let sent = vendor.requests()[3].body.to_string();
    assert!(sent.contains("remember plum") && sent.contains("/etc/hosts") && !sent.contains("never sent"), "{sent}");
}

#[test]
fn an_edit_shows_its_diff_and_always_is_remembered() {
    let edit = |old, new| ScriptedReply::call("edit_file", json!({"path": "a.txt", "old_text": old, "new_text": new}));
    let vendor = vendor([edit("one", "no"), edit("one", "two"), edit("two", "three"), bash("touch ran"), text("Hi.")]);
    let site = Site::on(&vendor).file("a.txt", "one\n");
    let mut terminal = Terminal::start(&site, "");
    terminal.enter("edit").expect("\x1b[31m│ -one").expect("\x1b[32m│ +no").answer("n").expect("+two").answer("a");
    terminal.expect("│ touch ran").expect("[y]es").press(CTRL_C).expect("cancelled");
    terminal.enter("hello").expect("Hi.").enter("/exit").exits(0);
    assert_eq!((site.read("a.txt").as_str(), site.path("ran").exists()), ("three\n", false));
}

#[test]
fn lines_can_be_edited_and_recalled_in_a_later_conversation() {
    let vendor = vendor([text("One."), text("Two.")]);
    let site = Site::on(&vendor);
    Terminal::start(&site, "").enter("worlx\x7fd\x01hello ").expect("One.").prompt().press(CTRL_D).exits(0);
    Terminal::start(&site, "").enter(UP).expect("Two.").prompt().press(CTRL_D).exits(0);
    assert_eq!(vendor.requests().iter().map(last_text).collect::<Vec<_>>(), ["hello world"; 2]);
    let history = site.path("../home/.local/state/bowline/history").metadata().unwrap();
    assert_eq!(history.permissions().mode() & 0o077, 0);
}

#[test]
fn commands_switch_the_model_compact_and_show_the_cost() {
    let long = text(&format!("{}End.", "many words ".repeat(60)));
    let (first, second) = (vendor(vec![long; 9]), vendor([bash("touch ran"), text("Second here.")]));
    let prices = "input_price_per_mtok = 1\noutput_price_per_mtok = 2\n";
    let config = format!("default_provider = 'one'\n{}{prices}{}", entry("one", &first), entry("two", &second));
    let site = Site::new().own_config(&(config + "[providers.keyless]\nkind = 'openai'\napi_key_env = 'UNSET'\n"));
    let mut terminal = Terminal::start(&site, "--session s");
    terminal.enter("/help").expect("/compact").enter("/nonsense").expect("no command /nonsense");
    terminal.enter("/model keyless").expect("UNSET").enter("/model").expect("The model is one.");
    for _ in 0..9 {
        terminal.enter("plum").expect("End.");
    }
    terminal.enter("/compact").expect("Compacted from").enter("/model two").expect("Using two");
    terminal.enter("again").answer("n").expect("Second here.");
    terminal.enter("/cost").expect("one (").expect("two (").expect("In all: 11 requests").enter("/exit").exits(0);
    assert!(second.requests()[0].body.to_string().contains("plum"));
    site.run("inspect s").prints("compacted (").prints("total: 11 turns");
}

#[test]
fn a_model_id_stays_with_the_vendor_in_use() {
    let site = Site::new().env("ANTHROPIC_API_KEY", "secret").env("OPENAI_API_KEY", "secret");
    let mut terminal = Terminal::start(&site, "--model gpt_6_sol");
    terminal.enter("/model gpt-4.1").expect("Using gpt-4.1 at api.openai.com");
    terminal.enter("/model claude_opus_5").expect("at api.anthropic.com");
    terminal.enter("/model claude-other").expect("Using claude-other at api.anthropic.com");
}

#[test]
fn a_preset_leaves_another_vendors_entry_and_stays_on_a_gateway() {
    let gateway = vendor([]);
    let entries = format!(
        "[providers.claude]\nkind = 'anthropic'\napi_key_env = 'WORK'\n\
         [providers.gateway]\nkind = 'openai'\nbase_url = '{}'\n",
        gateway.base_url()
    );
    for (default, key) in [("", "ANTHROPIC_API_KEY"), ("default_provider = 'claude'\n", "WORK")] {
        let site = Site::new().own_config(&format!("{default}{entries}"));
        let site = site.env("ANTHROPIC_API_KEY", "secret").env("OPENAI_API_KEY", "secret").env("WORK", "secret");
        let mut terminal = Terminal::start(&site, "--provider gateway");
        terminal.enter("/model claude_opus_5").expect("Using claude-opus-5 at 127.0.0.1");
        terminal.enter("/model claude").enter("/model gpt_6_sol").expect("at api.openai.com");
        terminal.enter("/model gpt-4.1").expect("Using gpt-4.1 at api.openai.com");
        terminal.enter("/model claude_opus_5").expect(&format!("at api.anthropic.com (key: the variable {key})"));
    }
}

#[test]
fn discarded_text_is_marked_and_a_failure_can_be_continued() {
    let vendor = vendor([fails_midway("Wrong start"), ScriptedReply::raw(400, "no"), text("Right.")]);
    let site = Site::on(&vendor).env("NO_COLOR", "1");
    let mut terminal = Terminal::start(&site, "");
    terminal.enter("hi").expect("Wrong start\r\nThe text above is discarded.").expect("error: ");
    terminal.enter("/continue").expect("Right.").prompt();
    assert!(!terminal.raw().contains("\x1b[2m"));
}

#[test]
fn sigterm_at_the_prompt_leaves_the_terminal_as_it_was() {
    let vendor = vendor([]);
    let site = Site::on(&vendor);
    let mut terminal = Terminal::start(&site, "");
    signal(&terminal.prompt().child, Signal::TERM);
    terminal.exits(130);
    assert!(tcgetattr(&*terminal.pty).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON));
}

#[test]
fn ctrl_c_gives_up_on_a_server_that_does_not_name_its_model() {
    let (first, slow) = (vendor([text("Still here.")]), vendor([text("").after(std::time::Duration::from_secs(60))]));
    let other = format!("[providers.slow]\nkind = 'local'\nbase_url = '{}'\n", slow.base_url());
    let site = Site::new().own_config(&format!("default_provider = 'one'\n{}{other}", entry("one", &first)));
    let mut terminal = Terminal::start(&site, "");
    terminal.enter("/model slow");
    assert!(eventually(|| !slow.requests().is_empty()));
    terminal.press(CTRL_C).expect("unchanged").enter("hi").expect("Still here.");
}
