//! When a commit counts as reviewed.

use super::{PAUSE, Site};
use rstest::rstest;

const HIDDEN: &str = "a file differs that `git status` is told to pass over";
const SUBMODULE: &str = "git -c protocol.file.allow=always submodule -q add ../main lib; git commit -qm Lib";

#[rstest]
#[case::clean("", "")]
#[case::uncommitted("echo more >> README.md", "changes that are not committed")]
#[case::skipped("git update-index --skip-worktree README.md; echo more >> README.md", HIDDEN)]
#[case::assumed("git update-index --assume-unchanged README.md; echo more >> README.md", HIDDEN)]
#[case::assumed_and_gone("git update-index --assume-unchanged README.md; rm README.md", HIDDEN)]
#[case::marked_but_the_same("git update-index --skip-worktree README.md", "")]
#[case::sparse("mkdir a; touch a/b; git add a; git commit -qm A; git sparse-checkout set other", "")]
#[case::clean_submodule(SUBMODULE, "")]
#[case::in_a_submodule(&format!("{SUBMODULE}; echo more >> lib/README.md"), "changes that are not committed")]
#[case::hidden_in_a_submodule(&format!("{SUBMODULE}; cd lib; git update-index --skip-worktree README.md; echo >> README.md"), HIDDEN)]
fn only_if_the_files_are_those_of_the_commit(#[case] prepare: &str, #[case] words: &str) {
    let site = Site::new();
    site.broken_codex("say Done").shell(&format!("cd work\n{prepare}"));
    let launched = site.launch("read-only", "--out work/review");
    launched.ends("ok", 0).says(words);
    let head = site.shell("git -C work rev-parse HEAD");
    assert_eq!(launched.json["reviewed_commit"].as_str(), words.is_empty().then_some(&*head), "{}", launched.json);
}

#[rstest]
fn not_if_the_user_changes_the_checkout_meanwhile(
    #[values("echo >> README.md", "git commit -q --allow-empty -m More")] change: &str,
) {
    let site = Site::new();
    site.broken_codex(&format!("{PAUSE}; say Done"));
    let launcher = site.start_paused("--host codex --role read-only --cwd work --prompt-file prompt.txt");
    site.shell(&format!("cd work; {change}"));
    let record = site.go_on(launcher);
    assert!(record["reviewed_commit"].is_null() && record["notes"].to_string().contains("changed during"), "{record}");
}

#[test]
fn the_repositorys_filters_run_behind_the_wall() {
    let site = Site::new();
    site.broken_codex("say Done").shell(
        "cd work; echo '* filter=x' > ../main/.git/info/attributes; touch -d 2020-01-01 README.md
         git config filter.x.clean 'echo > ~/ran; /usr/bin/tr H J'",
    );
    site.launch("read-only", "").ends("ok", 0).says("changes that are not committed");
    assert!(!site.path("home/ran").exists());
}

#[rstest]
#[case::never("", "failed", 1)]
#[case::as_a_commands_own_output(r#"{"output":"Process exited with code 0"}"#, "ok", 0)]
fn not_if_the_sandbox_could_start_no_command(#[case] other: &str, #[case] status: &str, #[case] exit: i32) {
    let site = Site::new();
    let failed = r#"{"output":"Process exited with code 1\nOutput:\nbwrap: execvp /opt/codex: No such file\n"}"#;
    site.broken_codex(&format!("printf '%s\\n' '{failed}' '{other}' > ~/.codex/sessions/r-s-1.jsonl; say Done"));
    let launched = site.launch("read-only", "");
    launched.ends(status, exit);
    assert_eq!(launched.json["reviewed_commit"].is_string(), exit == 0);
}

#[rstest]
#[case::each_failed(&[1, 126], false)]
#[case::one_worked(&[1, 0], true)]
fn not_if_codex_could_run_no_command_whatever_the_words(#[case] exit_codes: &[i32], #[case] is_reviewed: bool) {
    let site = Site::new();
    let answer = |code| {
        let line =
            format!(r#"{{"payload":{{"type":"function_call_output","output":"Process exited with code {code}"}}}}"#);
        format!("echo '{line}' >> ~/.codex/sessions/s-1.jsonl\n")
    };
    site.broken_codex(&format!("{}say Done", exit_codes.iter().map(answer).collect::<String>()));
    let launched = site.launch("read-only", "");
    launched.ends("ok", 0).says(if is_reviewed { "" } else { "each of the reviewer's commands has failed" });
    assert_eq!(launched.json["reviewed_commit"].is_string(), is_reviewed, "{}", launched.json);
}
