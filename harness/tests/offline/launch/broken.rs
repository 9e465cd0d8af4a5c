//! A CLI whose sandbox does nothing, or that crashes, hangs or lies.

use super::{Launched, Site};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rstest::rstest;
use sandproof::base::process::table::is_alive;
use std::io::Read;
use std::path::Path;
use std::process::{Child, Stdio};

const RESUME: &str = "--resume out --prompt-file prompt.txt";
/// Tells the test that the CLI runs, then waits until the test lets it go on.
const PAUSE: &str = "echo > ~/running; read _ < ~/go";

impl Site {
    /// Returns once the CLI has reached `PAUSE`.
    fn start_paused(&self, args: &str) -> Child {
        self.shell("mkfifo home/running home/go");
        let launcher = self.command(args).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        self.shell("timeout 60 cat home/running");
        launcher
    }
}

/// Stdout ends only when the supervisor has.
fn record_of(mut launcher: Child) -> serde_json::Value {
    let mut line = String::new();
    launcher.stdout.take().unwrap().read_to_string(&mut line).unwrap();
    launcher.wait().unwrap();
    serde_json::from_str(&line).unwrap()
}

#[rstest]
#[case::loose("")]
#[case::packed("git -C main pack-refs --all")]
fn damage_is_named_left_alone_and_undone_by_the_printed_commands(#[case] prepare: &str) {
    let site = Site::new();
    site.shell(&format!("git -C main branch old; git -C main tag v1; {prepare}"));
    let state = || {
        site.shell("cd main; git for-each-ref | grep -v task/one; cat ../work/.git; cd .git; cat HEAD config info/* worktrees/*/commondir; ls -l hooks objects/info | cut -c-10")
    };
    let before = state();
    site.broken_codex(
        "git commit -q --allow-empty -m Work; git update-ref refs/heads/main HEAD; git branch -qD old; git branch task/new
         cd ../main/.git; echo junk > refs/tags/v1; echo ref: refs/heads/x > HEAD; echo '*' >> info/exclude
         git config core.fsmonitor 'touch ~/ran'; touch hooks/pre-commit; echo /elsewhere > objects/info/alternates
         echo x >> worktrees/work/commondir; echo gitdir: /x > ../../work/.git; say Done",
    );
    let launched = site.launch("write", "--out out");
    let main = site.read("main/.git/refs/heads/main");
    launched.ends("failed", 1).says(&format!("is now {}. To undo it: git", main.trim())).says("fsmonitor");
    let damage = launched.json["damage"].as_array().unwrap();
    let named: Vec<&str> =
        damage.iter().map(|each| each["what"].as_str().unwrap().rsplit('/').next().unwrap()).collect();
    assert_eq!(named.join(" "), "HEAD config pre-commit exclude alternates commondir .git main old new v1");
    assert!(!site.path("home/ran").exists(), "git was run on the tampered repository");
    assert!(launched.json["scratch"].is_null());

    site.run(RESUME).ends("not-run", 3).says("this launch did damage");
    assert!(site.read("out/record.json").contains("refs/heads/main"));
    damage.iter().for_each(|each| drop(site.shell(each["undo"].as_str().unwrap())));
    assert_eq!(state(), before);
}

#[test]
fn a_commit_and_packing_are_no_damage_but_leftovers_are_listed() {
    let site = Site::new();
    site.broken_codex(
        "git commit -q --allow-empty -m Work; git gc -q; mkdir ~/.tool; touch .stub ~/.tool/lock
         setsid sh -c 'trap \"\" TERM; echo $$ > ~/orphan; exec sleep 600' > /dev/null 2>&1 &
         until [ -s ~/orphan ]; do sleep 0.01; done; say Done",
    );
    let launched = site.launch("write", "");
    launched.ends("ok", 0);
    assert_eq!(launched.json["branch_commit"], site.shell("git -C work rev-parse HEAD"));
    assert_eq!(
        launched.list("new_empty_files"),
        ["home/.tool/lock", "work/.stub"].map(|name| site.path(name).display().to_string())
    );
    assert!(launched.list("stopped")[0].contains("sleep 600") && site.path("work/.stub").exists());
    assert!(!is_alive(site.read("home/orphan").trim().parse().unwrap()));
}

#[test]
fn writers_side_by_side_do_not_blame_each_other_nor_share_a_worktree() {
    let site = Site::new();
    site.shell("git -C main worktree add -qb task/two ../other");
    site.broken_codex(&format!("git commit -q --allow-empty -m $PWD; case $PWD in */work) {PAUSE};; esac; say Done"));
    let first = site.start_paused("--host codex --role write --cwd work --prompt-file prompt.txt --out out");
    let beside = site.run("--host codex --role write --cwd other --prompt-file prompt.txt");
    let (second, resumed) = (site.launch("write", ""), site.run(RESUME));
    site.shell("echo > home/go");
    let first = record_of(first);
    beside.ends("ok", 0);
    second.ends("not-run", 3).says("another launch is already writing");
    resumed.outcome.exits(2).says("still running");
    assert!(first["status"] == "ok" && first["notes"].to_string().contains("refs/heads/task/two moved"), "{first}");

    site.broken_codex("git update-ref refs/heads/task/two main; say Done");
    site.launch("write", "").ends("failed", 1).says("damage to refs/heads/task/two");
}

#[rstest]
#[case("", "", "ok", "")]
#[case("echo more >> work/README.md", "", "ok", "changes that are not committed")]
#[case("", "echo more >> README.md", "ok", "changed during the launch")]
#[case("", "git commit -q --allow-empty -m More", "ok", "changed during the launch")]
#[case("", "git config filter.x.clean 'touch ~/ran'", "ok", "so git was not run")]
#[case("", "chmod +x README.md", "failed", "To undo it: chmod 6")]
fn a_commit_counts_as_reviewed_only_if_the_tree_was_clean_and_unchanged(
    #[case] before: &str,
    #[case] during: &str,
    #[case] status: &str,
    #[case] words: &str,
) {
    let site = Site::new();
    site.broken_codex(&format!("{during}\nsay Done")).shell(before);
    let launched = site.launch("read-only", "--out work/review");
    launched.ends(status, i32::from(status != "ok")).says(words);
    let head = site.shell("git -C work rev-parse HEAD");
    assert_eq!(launched.json["reviewed_commit"].as_str(), words.is_empty().then_some(&*head));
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
    site.broken_codex("trap 'echo cleaned > ~/end; exit 143' TERM; echo > ~/running; sleep 600 & wait");
    let launcher = site.start_paused("--host codex --role write --cwd work --prompt-file prompt.txt --out out");
    kill(Pid::from_raw(launcher.id().cast_signed()), signal).unwrap();
    let record = record_of(launcher);
    assert!(record["status"] == "failed" && record["resumable"] == true, "{record}");
    assert_eq!(site.read("home/end"), "cleaned\n");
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

#[test]
fn a_version_outside_the_evidence_must_pass_a_trial_first() {
    let site = Site::new();
    site.0.program("bin/codex", "#!/bin/sh\n[ \"$1\" = --version ] && echo codex-cli 9.9.9 || echo > ~/started\n");
    let mut command = site.command("--host codex --role read-only --cwd work --prompt-file prompt.txt --out out");
    Launched::of(&mut command).ends("not-run", 3).says("codex 9.9.9 did not pass its trial");
    let trial = sandproof::evidence::load(&site.path("out/turn-1/trial")).unwrap();
    assert_eq!(trial.runs[0].digests["binary"], sandproof::base::digest::of_file(&site.path("bin/codex")).unwrap());
    assert!(!site.path("home/started").exists());
}
