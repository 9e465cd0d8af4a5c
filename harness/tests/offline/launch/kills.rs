//! The launcher is killed while a writer is at work, or while that work is being brought over.

use super::{PAUSE, Site, WRITER, record_of};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

/// Each commit is told of once it is finished. Between them it does what would harm a real repository.
const WORK: &str = r#"exec 3> ~/progress; echo begun >&3
    for round in 1 2; do
        (cd lib; commit Inner$round && echo lib $(git rev-parse HEAD) >&3)
        git stash clear; git branch -qD old; git reflog expire --expire=now --all
        commit Outer$round && echo . $(git rev-parse HEAD) >&3
        git gc -q --prune=now
    done 2> /dev/null
    echo ended >&3; say Done"#;
const LINES: usize = 6;

fn supervisor_of(front: &Child) -> Option<Pid> {
    let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", front.id())).ok()?;
    Some(Pid::from_raw(children.split_whitespace().next()?.parse().ok()?))
}

/// Gives the checkouts and the commits that the writer has finished.
fn kill_at(site: &Site, lines: usize, delay: Duration, both: bool) -> Vec<(String, String)> {
    let mut launch = site.command("--host codex --role write --cwd main --prompt-file prompt.txt");
    let front = launch.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut progress =
        BufReader::new(std::fs::File::open(site.path("home/progress")).unwrap()).lines().map(Result::unwrap);
    let mut told: Vec<String> = progress.by_ref().take(lines).collect();
    let supervisor = supervisor_of(&front).filter(|_| both);
    std::thread::sleep(delay);
    for pid in supervisor.into_iter().chain([Pid::from_raw(front.id().cast_signed())]) {
        let _ = kill(pid, Signal::SIGKILL);
    }
    record_of(front);
    told.extend(progress);
    told.iter().filter_map(|line| line.split_once(' ')).map(|(place, commit)| (place.into(), commit.into())).collect()
}

#[test]
fn nothing_is_lost_at_any_of_thirty_moments() {
    nothing_is_lost_at(30);
}

#[test]
#[ignore = "slow; the nightly run has it"]
fn nothing_is_lost_at_any_of_a_hundred_moments() {
    nothing_is_lost_at(100);
}

fn nothing_is_lost_at(moments: usize) {
    let site = Site::new();
    site.shell(
        "mkfifo home/progress; git clone -q main library; cd main
         git -c protocol.file.allow=always submodule -q add ../library lib; git commit -qm Lib; git branch old; git tag v1
         git gc -q; echo idea >> README.md; git stash -q; echo loose | git hash-object -w --stdin; cp -a ../main ../fresh",
    );
    let users = "git for-each-ref | grep -v heads/main; git stash list; git cat-file --batch-all-objects --batch-check";
    let owned = || site.shell(&format!("cd main; {users}")).lines().map(str::to_owned).collect::<BTreeSet<_>>();
    let (before, mut random, mut finished) = (owned(), TestRng::from_seed(RngAlgorithm::ChaCha, &[14; 32]), 0);
    for moment in 0..moments {
        site.broken_codex(WORK).shell("rm -rf main; cp -a fresh main");
        let (lines, both) = (1 + random.next_u32() as usize % LINES, moment % 2 == 1);
        let commits = kill_at(&site, lines, Duration::from_micros((random.next_u32() % 40_000).into()), both);
        site.is_sound("main");
        site.is_sound("main/lib");
        assert!(owned().is_superset(&before), "moment {moment}");
        if both {
            site.write_in("main", "").ends("ok", 0);
            site.is_sound("main");
        }
        for (place, commit) in &commits {
            site.shell(&format!("git -C main/{place} merge-base --is-ancestor {commit} HEAD"));
        }
        finished += commits.len();
    }
    assert!(finished > moments, "the writers finished only {finished} commits");
}

#[test]
fn a_killed_supervisor_leaves_a_record_that_leads_to_the_commits() {
    let site = Site::new();
    site.broken_codex(&format!("commit Work; {PAUSE}"));
    let front = site.start_paused(WRITER);
    kill(supervisor_of(&front).unwrap(), Signal::SIGKILL).unwrap();
    record_of(front);
    let record: serde_json::Value = serde_json::from_str(&site.read("out/record.json")).unwrap();
    site.shell(record["problems"][0].as_str().unwrap().split_once("fetch them: ").unwrap().1);
    assert_eq!([site.log("work", "FETCH_HEAD"), site.log("work", "HEAD")], ["Work Start", "Start"]);
    // As if it had been killed while it held the index.
    let index = format!("{}/worktrees/work/index", record["kept"][0]["at"].as_str().unwrap());
    site.shell(&format!("cp {index} main/.git/worktrees/work/index.lock"));
    site.write_in("work", "").ends("ok", 0).says("it is now brought over");
    assert_eq!((site.log("work", "HEAD"), site.shell("git -C work status --short")), ("Work Start".into(), "".into()));
}
