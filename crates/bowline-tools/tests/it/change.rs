use std::fs::{self, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::Project;

fn edit(old: &str, new: &str) -> Value {
    json!({"path": "a", "old_text": old, "new_text": new})
}

#[tokio::test]
async fn an_edit_in_lf_changes_nothing_else_in_a_crlf_file_with_a_mark() {
    let project = Project::new();
    project.put("a", "\u{feff}one\r\ntwo\r\nodd\nthree\r\nfour");
    assert_eq!(project.ok("edit_file", edit("one\ntwo\nodd\nthree", "1\n1½\ntwo\nodd\nthree")).await, "Edited a.");
    assert_eq!(project.text("a"), "\u{feff}1\r\n1½\r\ntwo\r\nodd\nthree\r\nfour");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn an_edit_is_a_plain_replacement_in_either_style(
        around in ["[abé\n]{0,8}", "[abé\n]{0,8}"], old in "[abé\n]{1,4}", new in "[abè\n]{0,4}", crlf: bool,
    ) {
        let file = format!("first\n{}{old}{}", around[0], around[1]);
        prop_assume!(old != new);
        let styled = |text: &str| if crlf { text.replace('\n', "\r\n") } else { text.into() };
        let project = Project::new();
        project.put("a", styled(&file));
        let call = project.ok("edit_file", json!({"path": "a", "old_text": old, "new_text": new, "replace_all": true}));
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(call);
        prop_assert_eq!(project.text("a"), styled(&file.replace(&old, &new)));
    }
}

#[tokio::test]
async fn an_edit_that_is_not_clear_says_why_and_changes_nothing() {
    let project = Project::new();
    project.put("a", "x = 1\naaa\nx = 1\n");
    project.fails("edit_file", edit("x = 1", "y"), "more than once, first at lines 1 and 3").await;
    project.fails("edit_file", edit("aa", "b"), "more than once").await;
    project.fails("edit_file", edit("x = 2", "y"), "old_text is not in the file").await;
    project.fails("edit_file", edit("", "y"), "old_text is empty").await;
    project.fails("edit_file", edit("aaa", "aaa"), "are the same").await;
    assert_eq!(project.text("a"), "x = 1\naaa\nx = 1\n");
    project.fails("edit_file", json!({"path": "b/c", "old_text": "x", "new_text": "y"}), "no such file").await;
    assert!(!project.path("b").exists());
}

#[tokio::test]
async fn edits_that_overlap_in_time_all_land() {
    let project = Project::new();
    project.put("a", "a b c d");
    let upper = |letter: &str| project.ok("edit_file", edit(letter, &letter.to_uppercase()));
    tokio::join!(upper("a"), upper("b"), upper("c"), upper("d"));
    assert_eq!(project.text("a"), "A B C D");
}

#[tokio::test]
async fn a_write_swaps_the_file_whole_and_keeps_its_mode_endings_and_mark() {
    let project = Project::new();
    project.put("a", "\u{feff}old\r\n");
    fs::set_permissions(project.path("a"), Permissions::from_mode(0o750)).unwrap();
    let mut opened_before = fs::File::open(project.path("a")).unwrap();
    project.ok("write_file", json!({"path": "a", "content": "one\ntwo\r\n"})).await;

    assert_eq!(project.text("a"), "\u{feff}one\r\ntwo\r\n");
    assert_eq!(fs::metadata(project.path("a")).unwrap().permissions().mode() & 0o777, 0o750);
    let mut seen = String::new();
    opened_before.read_to_string(&mut seen).unwrap();
    assert_eq!(seen, "\u{feff}old\r\n");
    assert_eq!(project.ok("list_files", json!({})).await, "a");
}

#[tokio::test]
async fn each_line_of_a_file_with_mixed_endings_keeps_its_own() {
    let project = Project::new();
    let table = "\u{feff}id,note\r\n1,\"a\nb\"\r\n2,\"c\nd\"\r\n3,e\r\n";
    let write = json!({"path": "a", "content": "id,note\n0,new\n1,\"a\nb\"\n2,\"C\nd\"\n3,e"});
    project.put("a", table).ok("write_file", write).await;
    assert_eq!(project.text("a"), "\u{feff}id,note\r\n0,new\r\n1,\"a\nb\"\r\n2,\"C\nd\"\r\n3,e");

    project.put("a", table).ok("edit_file", edit("note\n1,\"a\nb\"\n2", "text\n1,\"a\nb\"\n9")).await;
    assert_eq!(project.text("a"), table.replace("note", "text").replace('2', "9"));

    for (file, old, new, changed) in [
        ("one\r\ntwo\nthree\n", "one", "one\nadded", "one\r\nadded\ntwo\nthree\n"),
        ("a\nb\r\nc\nd\n", "a\nb", "a", "a\nc\nd\n"),
        ("a\nb\r\nc\nd\n", "\nb", "", "a\nc\nd\n"),
    ] {
        project.put("a", file).ok("edit_file", edit(old, new)).await;
        assert_eq!(project.text("a"), changed);
    }
    let all = json!({"path": "a", "old_text": "\nb", "new_text": "", "replace_all": true});
    project.put("a", "a\nb\nb\nb\nc").ok("edit_file", all).await;
    assert_eq!(project.text("a"), "a\nc");
}

#[tokio::test]
async fn a_new_file_gets_its_folders_and_exactly_its_content() {
    let project = Project::new();
    assert_eq!(
        project.ok("write_file", json!({"path": "x/y/z", "content": "1\r\n2\n"})).await,
        "Created x/y/z (5 bytes)."
    );
    assert_eq!(project.text("x/y/z"), "1\r\n2\n");
    project.fails("write_file", json!({"path": "new/", "content": ""}), "names a folder").await;
}

#[tokio::test]
async fn a_change_that_would_damage_a_file_is_refused() {
    let project = Project::new();
    let write = json!({"path": "a", "content": "new"});
    project.put("a", b"caf\xe9 noir");
    project.fails("write_file", write.clone(), "not UTF-8").await;
    project.fails("edit_file", edit("noir", "crème"), "not UTF-8").await;
    project.ok("edit_file", edit("noir", "au lait")).await;
    assert_eq!(fs::read(project.path("a")).unwrap(), b"caf\xe9 au lait");

    project.put("a", b"\xff\xfea\0").fails("edit_file", edit("a", "b"), "UTF-16").await;
    fs::File::create(project.path("a")).unwrap().set_len(1 << 40).unwrap();
    project.fails("write_file", write.clone(), "larger than the limit").await;
    fs::set_permissions(project.put("a", "old").path("a"), Permissions::from_mode(0o444)).unwrap();
    project.fails("write_file", write, "read-only").await;
}

#[tokio::test]
async fn a_preview_shows_the_file_that_would_change_and_changes_nothing() {
    let project = Project::new();
    project.put("real", "one\r\ntwo\r\n").link("a", "real");
    let preview = async |tool, arguments: Value| project.workspace.preview(tool, &arguments.into()).await;
    let diff = preview("edit_file", edit("two", "2")).await.unwrap().unwrap();
    assert_eq!(diff, "--- a/real\n+++ b/real\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n");
    assert_eq!(project.text("real"), "one\r\ntwo\r\n");
    assert!(preview("edit_file", edit("three", "3")).await.unwrap_err().message().contains("not in the file"));
    assert_eq!(preview("bash", json!({"command": "ls"})).await, Ok(None));
}
