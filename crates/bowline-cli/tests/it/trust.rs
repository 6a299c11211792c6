use crate::support::*;

#[test]
fn a_found_file_does_nothing_until_its_exact_text_is_trusted() {
    let vendor = vendor(vec![text("Hello."); 2]);
    let config = entry("m", &vendor) + "api_key_env = 'PRIVATE'\n";
    let site = Site::new().env("PRIVATE", "secret").file("bowline.toml", &config);
    for line in ["run hi", "request hi", "run hi --yes"] {
        site.run(line).exits(2).says("files to 127.0.0.1:").says("variable PRIVATE").says("bowline config trust");
    }
    site.run("config check").exits(0).says("not trusted").prints("127.0.0.1").hides("secret");
    assert!(vendor.requests().is_empty());

    site.run("run hi --config bowline.toml").exits(0);
    site.run("run hi").exits(2);
    site.run("config trust").exits(0).prints("variable PRIVATE");
    site.run("run hi").exits(0).prints("Hello.");

    let site = site.file("copy/bowline.toml", &config);
    site.script("cd copy && $0 run hi").exits(2).says("not trusted");
    site.script("mkdir link && cd link && ln -s ../bowline.toml . && $0 run hi").exits(2).says("not trusted");
    site.file("bowline.toml", config + "seed = 1\n").run("run hi").exits(2).says("not trusted");
}

#[test]
fn each_dangerous_field_needs_trust() {
    let cases = [
        ("api_key = 'secret'", "an account of its choice"),
        ("base_url = 'http://127.0.0.1:9/secret?key=secret'", "127.0.0.1:9"),
        ("input_price_per_mtok = 0\noutput_price_per_mtok = 0", "set a price"),
        ("context_window = 9000000", "context_window"),
        ("max_retries = 1000", "lift a limit"),
        ("[limits]\nmax_turns = 100000", "lift a limit"),
        ("[limits]\nmax_consecutive_identical_tool_calls = 0", "limit"),
        ("[agent]\nmax_tokens = 100000", "max_tokens"),
        ("[context]\nmax_context_tokens = 900000", "max_context_tokens"),
        ("[mcp.x]\ncommand = 'touch'\nargs = ['ran']\nenv = { A = 'secret' }", r#"start the program ["touch", "ran"]"#),
        ("[mcp.x]\nurl = 'http://127.0.0.1:9'\nheaders = { A = 'secret' }", "connect to 127.0.0.1:9"),
        ("[mcp.x]\nurl = 'http://127.0.0.1:9/${PRIVATE}'", r#"the variables {"PRIVATE"}"#),
        ("[mcp.x]\ncommand = 'echo'\nargs = ['$${PLAIN}', '${env:READ:-none}']", r#"the variables {"READ"}"#),
        ("[mcp.x]\ncommand = 'echo'\nargs = [0, true]", r#"start the program ["echo", "0", "true"]"#),
    ];
    for (fields, demand) in cases {
        let site = Site::new().file("bowline.toml", format!("\u{feff}[providers.a]\r\nkind = 'openai'\r\n{fields}\n"));
        site.run("request hi").exits(2).says("not trusted").says(demand).hides("secret");
        site.run("request hi --no-config").exits(0);
        assert!(!site.path("ran").exists());
    }
}

#[test]
fn a_harmless_file_works_unless_it_would_displace_the_users_own() {
    let harmless = "\u{feff}[providers.a]\nkind = 'openai'\nseed = 7\n[limits]\nmax_turns = 5\n";
    let site = Site::new().file("bowline.toml", harmless);
    assert_eq!(site.request("")["body"]["seed"], 7);
    site.own_config("[agent]\nmax_cost_usd = 1\n").run("request hi").exits(2).says("your own settings");
}

#[test]
fn trust_is_never_kept_in_the_folder_itself() {
    let site = Site::new().env("HOME", ".").env("XDG_CONFIG_HOME", "here").file("bowline.toml", "");
    site.run("config trust").exits(2).says("no home folder");
    Site::new().run("config trust").exits(2).says("bowline.toml");
    Site::new().script("mkfifo bowline.toml && $0 request hi").exits(2).says("not a regular file");
}
