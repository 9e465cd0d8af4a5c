//! A CLI that crashes, hangs, floods or lies.

use super::{Launched, PAUSE, RESUME, Site, WRITER, record_of};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rstest::rstest;
use std::path::Path;

#[test]
fn what_is_left_running_is_ended_and_empty_files_are_listed() {
    let site = Site::new();
    let launched = site.write_in(
        "work",
        "touch .stub; setsid sh -c 'trap \"\" TERM; exec flock -F README.md sleep 600' > /dev/null 2>&1 &
         while flock -n README.md true; do sleep 0.01; done",
    );
    launched.ends("ok", 0);
    assert_eq!(launched.list("new_empty_files"), [site.path("work/.stub").display().to_string()]);
    assert!(launched.list("stopped")[0].contains("sleep 600"));
    site.shell("flock -n work/README.md true");
}

#[test]
fn writers_side_by_side_do_not_share_a_worktree() {
    let site = Site::new();
    site.shell("git -C main worktree add -qb task/two ../other");
    site.broken_codex(&format!("commit $(basename $PWD); case $PWD in */work) {PAUSE};; esac; say Done"));
    let first = site.start_paused(WRITER);
    let beside = site.run("--host codex --role write --cwd other --prompt-file prompt.txt");
    let (second, resumed) = (site.launch("write", ""), site.run(RESUME));
    let first = site.go_on(first);
    beside.ends("ok", 0);
    second.ends("not-run", 3).says("another launch is already writing");
    resumed.outcome.exits(2).says("still running");
    assert!(first["status"] == "ok" && first["discarded"] == serde_json::json!([]), "{first}");
    assert_eq!([site.log("main", "task/one"), site.log("main", "task/two")], ["work Start", "other Start"]);
}

#[test]
fn a_flood_keeps_its_start_and_the_last_words() {
    let site = Site::new();
    let launched =
        site.broken_codex("yes $(seq -s ' ' 999) | head -c 40000000; echo; say Done").launch("read-only", "--out out");
    launched.ends("ok", 0).says("only the first and the last 16 MiB");
    assert_eq!([&launched.json["session"], &launched.json["message"]], ["s-1", "Done"]);
    assert!(site.path("out/turn-1/stdout.txt").metadata().unwrap().len() < 33 << 20);
}

#[rstest]
#[case("echo boom >&2; exit 7", "", "failed", "exit code 7. It said: boom")]
#[case("say Done; kill -KILL $$", "", "failed", "exit code 137")]
#[case("", "", "failed", "without finishing its turn")]
#[case("say 'usage limit, 401 Unauthorized'; exit 1", "", "failed", "exit code 1")]
#[case("say Done", "--report", "invalid-report", "does not end with a JSON object")]
#[case(
    r#"say '{\"conclusion\":\"x\",\"evidence\":[],\"unknowns\":[]}'"#,
    "--report",
    "invalid-report",
    "missing field `ran_tests`"
)]
#[case("trap '' TERM; sleep 600", "--timeout 1", "timeout", "stopped after 1 s")]
#[case(
    r#"mkdir -p ~/.codex/sessions; say Done
       echo '{"type":"turn_context","payload":{"approval_policy":"on-request"}}' > ~/.codex/sessions/r-s-1.jsonl"#,
    "",
    "failed",
    "ran with approval-policy `on-request`; the role asks for `never`"
)]
fn a_bad_end_is_never_ok(#[case] script: &str, #[case] more: &str, #[case] status: &str, #[case] words: &str) {
    let site = Site::new();
    let launched = site.broken_codex(script).launch("read-only", more);
    launched.ends(status, 1).says(words);
    assert!(launched.json["reviewed_commit"].is_null());
}

#[rstest]
fn a_signal_reaches_the_cli_as_term_and_the_record_is_written(
    #[values(Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL)] signal: Signal,
) {
    let site = Site::new();
    site.broken_codex("trap 'commit Last; exit 143' TERM; mkdir .codex; echo > ~/running; sleep 600 & wait");
    let launcher = site.start_paused(WRITER);
    kill(Pid::from_raw(launcher.id().cast_signed()), signal).unwrap();
    let record = record_of(launcher);
    assert!(record["status"] == "failed" && record["resumable"] == true, "{record}");
    assert_eq!(site.log("work", "HEAD"), "Last Start");
    assert!(!site.path("work/.codex").exists(), "the sandbox's placeholder must go");
    assert!(site.read("out/record.json").contains("because the launcher got SIG"));
}

#[test]
fn the_scratch_directory_lasts_as_long_as_the_launch_can_be_resumed() {
    let site = Site::new();
    site.broken_codex("echo turn >> $TMPDIR/notes; say $(wc -l < $TMPDIR/notes); exit 1");
    let first = site.launch("write", "--out out");
    let scratch = Path::new(first.json["scratch"].as_str().unwrap());
    assert_eq!(site.shell(&format!("stat -c %a {}", scratch.display())), "700");
    assert_eq!(site.run(RESUME).json["message"], "2");

    site.shell("git -C work switch -qc other/branch");
    site.run(RESUME).ends("not-run", 3).says("its permissions would differ");
    site.shell("git -C work switch -q task/one");
    assert_eq!(site.run(RESUME).json["message"], "3");

    site.shell("rm -r out");
    site.launch("read-only", "");
    assert!(!scratch.exists());
}

#[rstest]
fn a_version_outside_the_evidence_must_pass_a_trial_first(#[values("read-only", "write")] role: &str) {
    let site = Site::new();
    site.0.program("bin/codex", "#!/bin/sh\n[ \"$1\" = --version ] && echo codex-cli 9.9.9 || echo > ~/started\n");
    let mut command =
        site.command(&format!("--host codex --role {role} --cwd work --prompt-file prompt.txt --out out"));
    Launched::of(&mut command).ends("not-run", 3).says("codex 9.9.9 did not pass its trial");
    let trial = sandproof::evidence::load(&site.path("out/turn-1/trial")).unwrap();
    assert_eq!(trial.runs[0].digests["binary"], sandproof::base::digest::of_file(&site.path("bin/codex")).unwrap());
    assert!(!site.path("home/started").exists());
}
