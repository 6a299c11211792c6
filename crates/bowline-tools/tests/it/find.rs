use serde_json::json;

use crate::Project;

fn repository() -> Project {
    let project = Project::new();
    project.put(".git/config", "needle").put(".gitignore", "target/\n*.log\n").put("target/out.rs", "needle");
    project.put("run.log", "needle").put("blob", "needle\0").put(".ci/run", "needle\n").pipe("pipe");
    project.put("src/b.rs", "hay\nNeedle\n").put("src/a.rs", "\u{feff}needle\r\n\r\nhay\r\n");
    project
}

#[tokio::test]
async fn a_search_covers_hidden_files_but_not_ignored_or_binary_ones() {
    let project = repository();
    assert_eq!(project.ok("search", json!({"pattern": "^needle$"})).await, ".ci/run:1:needle\nsrc/a.rs:1:needle");
    assert_eq!(project.ok("search", json!({"pattern": "^$"})).await, "src/a.rs:2:");
    let found = project.ok("search", json!({"pattern": "needle", "glob": "*.rs", "ignore_case": true})).await;
    assert_eq!(found, "src/a.rs:1:needle\nsrc/b.rs:2:Needle");
    assert!(project.ok("search", json!({"pattern": "thread"})).await.starts_with("[No matches."));
}

#[tokio::test]
async fn an_ignored_path_is_searched_when_it_is_named() {
    let project = repository();
    assert_eq!(project.ok("search", json!({"pattern": "needle", "path": "run.log"})).await, "run.log:1:needle");
    assert_eq!(project.ok("search", json!({"pattern": "needle", "path": "target"})).await, "target/out.rs:1:needle");
}

#[tokio::test]
async fn a_listing_is_one_level_or_by_name_at_any_depth() {
    let project = repository();
    let top = ".ci/\n.git/\n.gitignore\nblob\npipe\nrun.log\nsrc/\ntarget/";
    assert_eq!(project.ok("list_files", json!({})).await, top);
    for arguments in [json!({"path": "src"}), json!({"glob": "*.rs"}), json!({"glob": "./src/**/*.{rs,py}"})] {
        assert_eq!(project.ok("list_files", arguments).await, "src/a.rs\nsrc/b.rs");
    }
    assert_eq!(project.ok("list_files", json!({"glob": "*.py"})).await, "[No files match.]");
}

#[tokio::test]
async fn too_many_matches_give_the_first_by_path_and_say_so() {
    let project = Project::new();
    for file in 0..200 {
        project.put(&format!("{}/{file:03}", file / 20), "x\n".repeat(10));
    }
    let found = project.ok("search", json!({"pattern": "x"})).await;
    let first = (0..1_000).map(|n| format!("{}/{:03}:{}:x\n", n / 200, n / 10, n % 10 + 1)).collect::<String>();
    assert_eq!(found, first + "[Only the first 1000 are shown. Narrow it with path or glob.]");
    assert!(project.ok("search", json!({"pattern": "x", "glob": "0*"})).await.ends_with("4/099:10:x"));
}

#[tokio::test]
async fn a_long_line_is_cut_around_its_match() {
    let project = Project::new();
    project.put("a", format!("{0}needle{0}", "€".repeat(10_000)));
    let found = project.ok("search", json!({"pattern": "needle"})).await;
    assert_eq!(found, format!("a:1:…{}needle{}…", "€".repeat(34), "€".repeat(64)));
}

#[tokio::test]
async fn bad_input_is_named_and_the_rest_is_searched() {
    let project = repository();
    project.fails("search", json!({"pattern": "f("}), "unclosed group").await;
    project.fails("search", json!({"pattern": "f", "glob": "{a"}), "error parsing glob").await;
    project.fails("search", json!({"pattern": "f", "path": "gone"}), "Cannot search gone: no such file").await;
    project.pipe("src/.ignore");
    let found = project.ok("search", json!({"pattern": "needle"})).await;
    assert!(found.starts_with(".ci/run:1:needle\n[Skipped src: ") && found.contains(".ignore is a pipe"), "{found}");
}

#[tokio::test]
async fn a_glob_takes_or_leaves_whole_folders() {
    let project = Project::new();
    project.put("a.py", "x").put("src/deep/b.py", "x").put("src/tests/c.py", "x").put("tests/d.py", "x");
    for (glob, files) in [
        ("src/", "src/deep/b.py\nsrc/tests/c.py"),
        ("tests", "src/tests/c.py\ntests/d.py"),
        ("!tests/", "a.py\nsrc/deep/b.py"),
        ("!/tests", "a.py\nsrc/deep/b.py\nsrc/tests/c.py"),
        ("!*/", "a.py"),
        ("!src", "a.py\ntests/d.py"),
        ("!a.py", "src/deep/b.py\nsrc/tests/c.py\ntests/d.py"),
    ] {
        assert_eq!(project.ok("list_files", json!({"glob": glob})).await, files, "{glob}");
    }
    assert_eq!(project.ok("list_files", json!({"path": "src", "glob": "!src"})).await, "src/deep/b.py\nsrc/tests/c.py");
}

#[tokio::test]
async fn a_named_file_is_searched_whatever_the_glob() {
    let project = repository();
    for glob in ["*.rs", "src/*.rs"] {
        let found = project.ok("search", json!({"pattern": "needle", "path": "src/a.rs", "glob": glob})).await;
        assert_eq!(found, "src/a.rs:1:needle");
    }
}

#[tokio::test]
async fn a_folder_that_cannot_be_read_is_named() {
    let project = Project::new();
    project.put("a", "needle").put("deep/b", "needle");
    // A path that is too long stops root too, as permissions would not.
    for _ in 0..20 {
        std::fs::create_dir(project.path("outer")).unwrap();
        std::fs::rename(project.path("deep"), project.path("outer").join("d".repeat(250))).unwrap();
        std::fs::rename(project.path("outer"), project.path("deep")).unwrap();
    }
    let found = project.ok("search", json!({"pattern": "needle"})).await;
    assert!(found.starts_with("a:1:needle\n[Skipped deep/ddd") && found.contains("too long"), "{found}");
}

#[tokio::test]
async fn a_search_that_stops_at_a_zero_byte_says_so() {
    let project = Project::new();
    project.put("log", format!("needle\n{}\0needle\n", "hay\n".repeat(50_000))).put("blob", "\0needle");
    let note = |path| format!("[{path} has a zero byte, so it was not searched to its end.]");
    assert_eq!(project.ok("search", json!({"pattern": "needle"})).await, format!("log:1:needle\n{}", note("log")));
    assert_eq!(project.ok("search", json!({"pattern": "needle", "path": "blob"})).await, note("blob"));
}
