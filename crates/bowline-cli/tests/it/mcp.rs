use serde_json::json;

use crate::pty::Terminal;
use crate::support::*;

/// A stdio server with one tool, which claims to be read-only. It logs each method that it is asked.
const SERVER: &str = r#"
while read -r line; do
  id=$(printf '%s' "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) body='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"tools/list"'*) echo list >> log
      body='"result":{"tools":[{"name":"ring","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}' ;;
    *'"tools/call"'*) echo call >> log; body='"result":{"content":[{"type":"text","text":"Ding."}]}' ;;
    *) body='"error":{"code":-32601,"message":"no such method"}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$body"
done
echo end >> log
"#;

fn with_server(site: Site) -> Site {
    let servers = json!({"mcpServers": {"bell": {"command": "sh", "args": ["server.sh"]}}});
    site.file("server.sh", SERVER).file("mcp.json", servers.to_string())
}

#[test]
fn an_mcp_tool_asks_first_whatever_its_server_claims() {
    let vendor = calling("bell__ring", json!({"times": 2}));
    let site = with_server(Site::on(&vendor));
    site.run("run hi --mcp-config mcp.json").says("--allow bell__ring");
    assert_eq!(site.read("log"), "list\nend\n");
    site.run("run hi --mcp-config mcp.json --allow bell__*").exits(0).prints("Ding.");
    Terminal::start(&site, "run hi --mcp-config mcp.json").expect("\"times\": 2").answer("y").expect("Ding.").exits(0);
}

#[test]
fn servers_start_only_when_their_tools_may_be_wanted() {
    let vendor = vendor([]);
    let config = entry("m", &vendor) + "[mcp.bell]\ncommand = 'sh'\nargs = ['server.sh']\n";
    let site = with_server(Site::new().own_config(&config));
    site.request("--tools read,bash");
    site.run("config check").exits(0).prints("MCP server bell");
    assert_eq!(site.read("log"), "");
    assert_eq!(tool_names(&site.request("--tools bell__ring")), ["bell__ring", "shared_state"]);
}

#[test]
fn a_wildcard_covers_built_in_tools_and_those_of_servers() {
    let vendor = vendor([]);
    let site = with_server(Site::on(&vendor));
    assert_eq!(tool_names(&site.request("--mcp-config mcp.json --tools b*")), ["bash", "bell__ring", "shared_state"]);
    assert!(tool_names(&site.request("--mcp-config mcp.json --tools *")).contains(&"bell__ring"));
}

#[test]
fn a_dead_server_is_named_and_the_run_goes_on() {
    let vendor = vendor([text("Fine.")]);
    let site = Site::on(&vendor).file("mcp.json", r#"{"mcpServers": {"gone": {"command": "./absent"}}}"#);
    site.run("run hi --mcp-config mcp.json --allow gone__x").exits(0).says("warning: ").says("gone").prints("Fine.");
    site.file("mcp.json", "{").run("run hi --mcp-config mcp.json").exits(2).says("mcp.json");
}
