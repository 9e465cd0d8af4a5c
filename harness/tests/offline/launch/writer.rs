//! What is brought over from a writer's private git directory, and what is not.

use super::{Launched, PAUSE, RESUME, Site, WRITER};
use rstest::rstest;

const ADD_SUBMODULE: &str = "git config --global protocol.file.allow always; git clone -q main library
    cd main; git submodule -q add ../library lib; git commit -qm Lib; git -C ../work merge -q main; cd ..";
const CONFLICT: &str = "for side in main work; do echo $side > $side/README.md; git -C $side commit -qam $side; done";

#[rstest]
#[case::worktree("", "work")]
#[case::plain_clone("", "main")]
#[case::below_the_top("mkdir main/sub", "main/sub")]
#[case::packed("git -C main pack-refs --all", "work")]
#[case::hooks_in_no_directory("git -C main config core.hooksPath .git/hooks", "work")]
#[case::odd_branch("git -C work branch -m \"it's-é\"", "work")]
#[case::detached("git -C work switch -q --detach", "work")]
#[case::no_commit_yet("git init -q new", "new")]
#[case::sha256("git init -q --object-format=sha256 new; git -C new commit -q --allow-empty -m Start", "new")]
#[case::shallow("git -C main commit -q --allow-empty -m Two; git clone -q --depth 1 file://$PWD/main new", "new")]
#[case::borrowing("git clone -q --shared main new", "new")]
#[case::partial(
    "git -C main config uploadpack.allowFilter true; git clone -qn --filter=blob:none file://$PWD/main new; git -C new reset -q",
    "new"
)]
#[case::split_index("git -C work config core.splitIndex true; git -C work update-index --split-index", "work")]
#[case::bare("git clone -q --bare main bare.git; git -C bare.git worktree add -q ../new main", "new")]
#[case::submodule(ADD_SUBMODULE, "main/lib")]
fn commits_and_the_index_arrive(#[case] prepare: &str, #[case] cwd: &str) {
    let site = Site::new();
    site.shell(prepare);
    let launched = site.write_in(cwd, "commit One; git gc -q; commit Two; echo more > staged; git add staged");
    launched.ends("ok", 0);
    assert!(site.log(cwd, "HEAD").starts_with("Two One"), "{}", launched.outcome.said);
    assert_eq!(launched.json["branch_commit"], site.shell(&format!("git -C {cwd} rev-parse HEAD")));
    assert_eq!(
        site.shell(&format!("cd {cwd}; git diff --cached --name-only --relative; git show :./staged")),
        "staged\nmore"
    );
    assert_eq!((launched.list("discarded"), &launched.json["kept"]), (vec![], &serde_json::json!([])));
    site.is_sound(cwd);
}

#[test]
fn large_files_are_read_and_brought_over() {
    let site = Site::new();
    site.shell("cd work; git lfs install; git lfs track '*.bin'; echo old > a.bin; git add -A; git commit -qm Large");
    site.write_in("work", "rm a.bin; git checkout a.bin && grep -qx old a.bin && commit new b.bin").ends("ok", 0);
    assert_eq!(site.shell("cd work; rm *.bin; git checkout -q .; cat a.bin b.bin"), "old\nnew");
}

#[rstest]
fn all_else_is_discarded_and_listed(#[values("work", "main")] cwd: &str, #[values("", "git gc -q")] pack: &str) {
    let site = Site::new();
    site.shell("cd main; git branch old; git tag v1; echo idea >> README.md; git stash -q");
    let state =
        || site.shell("cd main; git for-each-ref | grep -v -e task/one -e heads/main; cat .git/config; ls .git/hooks");
    let before = state();
    let launched = site.write_in(
        cwd,
        &format!(
            "commit Work; git branch -qD old; git tag -f v1; git stash drop -q; git branch new; {pack}
             git config core.fsmonitor 'echo > ~/ran'; hooks=$(git rev-parse --git-path hooks)
             printf '#!/bin/sh\\necho > ~/ran' > $hooks/reference-transaction; chmod +x $hooks/*-transaction"
        ),
    );
    launched.ends("ok", 0).says("discarded the writer's changes to: refs/heads/new");
    let names: Vec<&str> = launched.list("discarded").iter().map(|path| path.rsplit('/').next().unwrap()).collect();
    assert_eq!(names, ["new", "old", "stash", "v1", "config", "reference-transaction"]);
    assert_eq!(state(), before);
    assert!(site.log(cwd, "HEAD") == "Work Start" && !site.path("home/ran").exists());
}

#[rstest]
#[case::on_another_branch("git switch -qc side; commit Side", "refs/heads/side")]
#[case::detached("git switch -q --detach; commit Side", "HEAD")]
#[case::stashed("echo idea >> README.md; git stash -q", "refs/stash")]
#[case::taken_back("commit Side; git reset -q --hard HEAD^", "a commit on no branch")]
fn commits_beside_the_branch_outlast_a_clean_up(#[case] script: &str, #[case] what: &str) {
    let site = Site::new();
    let launched = site.write_in("work", script);
    launched.ends("ok", 0);
    let kept = &launched.json["kept"][0];
    assert_eq!((&kept["what"], site.log("work", "HEAD")), (&what.into(), "Start".to_owned()));
    site.shell(&format!("cd main; git gc -q --prune=now; git cat-file -e {}", kept["commit"]));
    site.is_sound("work");
}

#[rstest]
#[case::garbled("echo junk > $index")]
#[case::a_link("ln -sf ~/.gitconfig $index")]
#[case::a_fifo("rm $index; mkfifo $index")]
#[case::without_its_object("git update-index --add --cacheinfo 100644,$(git hash-object ~/.gitconfig),ghost")]
#[case::into_the_git_directory(
    "mkdir .xit; commit X .xit/x; git reset -q --soft HEAD^; sed -i s/.xit/.git/ $index; rm -r .xit"
)]
fn an_unsound_index_is_not_brought_over(#[case] script: &str) {
    let site = Site::new();
    let launched = site.write_in("work", &format!("commit Work; index=$(git rev-parse --git-path index); {script}"));
    launched.ends("ok", 0).says("worktrees/work/index");
    assert_eq!((site.log("work", "HEAD"), site.shell("git -C work status --short")), ("Work Start".into(), "".into()));
    site.is_sound("work");
}

fn beside_the_user(site: &Site, meanwhile: &str) -> serde_json::Value {
    site.broken_codex(&format!("commit Writer; {PAUSE}; say Done"));
    let launcher = site.start_paused(WRITER);
    site.shell(meanwhile);
    let record = site.go_on(launcher);
    assert!(record["status"] == "ok" && record["damage"] == serde_json::json!([]), "{record}");
    site.is_sound("work");
    record
}

#[test]
fn the_users_own_work_meanwhile_is_left_alone() {
    let site = Site::new();
    let meanwhile = "cd main; git commit -q --allow-empty -m User; git fetch -q . main:fetched; git gc -q --prune=now
        cd ../work; touch README.md; git status";
    assert_eq!(beside_the_user(&site, meanwhile)["discarded"], serde_json::json!([]));
    assert_eq!([site.log("main", "fetched"), site.log("work", "HEAD")], ["User Start", "Writer Start"]);
    assert_eq!(site.shell("git -C work status --short"), "");
}

#[test]
fn what_the_user_stages_meanwhile_stays_staged() {
    let site = Site::new();
    beside_the_user(&site, "cd work; echo mine > mine; git add mine");
    assert_eq!(
        (site.log("work", "HEAD"), site.shell("git -C work status --short")),
        ("Writer Start".into(), "A  mine".into())
    );
}

#[test]
fn if_both_move_the_branch_both_survive() {
    let site = Site::new();
    let record = beside_the_user(&site, "git -C work commit -q --allow-empty -m User");
    let other = record["kept"][0]["at"].as_str().unwrap();
    assert_eq!([site.log("work", "task/one"), site.log("work", other)], ["User Start", "Writer Start"]);
    assert!(record["notes"].to_string().contains(other));
}

#[rstest]
#[case::checked_out("main", "")]
#[case::detached("main", "git -C lib switch -q --detach")]
#[case::on_a_new_branch("main", "git -C lib switch -qc fix")]
#[case::checked_out_by_the_writer("work", "git submodule -q update --init")]
fn commits_in_a_submodule_are_kept_and_its_hooks_are_not(#[case] cwd: &str, #[case] start: &str) {
    let site = Site::new();
    site.shell(ADD_SUBMODULE);
    let plant = "git config core.fsmonitor 'echo > ~/ran'; hook=$(git rev-parse --git-path hooks)/post-commit
        printf '#!/bin/sh\\necho > ~/ran' > $hook; chmod +x $hook";
    let script = format!("{start}\n(cd lib; commit Inner); git commit -qam Outer; cd lib; {plant}; exec sleep 600");
    site.broken_codex(&format!("trap 'exit 143' TERM; ({script}) & while [ ! -x $(git -C lib rev-parse --absolute-git-dir)/hooks/post-commit ]; do sleep 0.02; done; exit 1"));
    let launched = site.run(&format!("--host codex --role write --cwd {cwd} --prompt-file prompt.txt --timeout 30"));
    launched.ends("failed", 1).says("modules/lib/hooks");
    assert_eq!(site.shell(&format!("git -C {cwd} status --short")), "", "{}", launched.outcome.said);
    assert_eq!([site.log(cwd, "-1"), site.log(&format!("{cwd}/lib"), "HEAD")], ["Outer", "Inner Start"]);
    site.shell(&format!("git -C {cwd}/lib commit -q --allow-empty -m Later"));
    assert!(!site.path("home/ran").exists());
    site.is_sound(&format!("{cwd}/lib"));
}

#[rstest]
#[case::a_repository("git init -q lib")]
#[case::a_pointer("git init -q --separate-git-dir store lib")]
fn a_new_repository_among_the_files_cannot_steer_git(#[case] make: &str) {
    let site = Site::new();
    let script =
        format!("{make}; (cd lib; commit Inner); git add lib; git -C lib config core.fsmonitor 'echo > ~/ran'");
    site.write_in("work", &script).ends("ok", 0).says("work/lib/.git");
    site.shell("git -C work status; git -C work/lib status");
    assert!(!site.path("home/ran").exists());
}

const RESOLVE: &str = "echo both > README.md; git add README.md";

#[rstest]
fn a_rebase_goes_on_in_the_next_turn(#[values("", "git -C work rebase main 2>&1 || true")] by_user: &str) {
    let site = Site::new();
    site.shell(&format!("{CONFLICT}; echo two > work/two; git -C work add two; git -C work commit -qm Two"));
    site.shell(&format!("git config --global rerere.enabled true; {by_user}"));
    let pause = "echo break >> $(git rev-parse --git-path rebase-merge/git-rebase-todo)";
    site.broken_codex(&format!("git rebase main; {pause}; say Paused"));
    site.run(WRITER).ends("ok", 0).says("only --resume goes on");
    assert_eq!(site.log("work", "task/one"), "Two work Start");
    assert_eq!(
        site.shell("cat main/.git/worktrees/work/rebase-merge/git-rebase-todo 2>&1 | grep -c break || true"),
        "0"
    );
    site.broken_codex(&format!("{RESOLVE}; GIT_EDITOR=true git rebase --continue && say Paused"));
    site.run(RESUME).ends("ok", 0).says("only --resume");
    site.broken_codex("git rebase --continue && say Done").run(RESUME).ends("ok", 0);
    assert_eq!(site.log("work", "task/one"), "Two work main Start");
    assert_eq!(site.shell("git -C work status --short --branch"), "## task/one");
    assert!(!site.path("main/.git/worktrees/work/rebase-merge").exists());
    site.is_sound("work");
}

#[rstest]
#[case::given_up("git reset -q --hard", "Later work Start")]
#[case::resolved(RESOLVE, "Later work main Start")]
fn a_merge_goes_on_unless_the_user_gives_it_up(#[case] between: &str, #[case] log: &str) {
    let site = Site::new();
    site.broken_codex("git merge main; say Paused").shell(CONFLICT);
    site.run(WRITER).ends("ok", 0);
    site.broken_codex("commit Later; say Done").shell(&format!("cd work; {between}"));
    site.run(RESUME).ends("ok", 0);
    assert_eq!(site.log("work", "HEAD"), log);
}

#[rstest]
#[case::aborted_after_a_commit("git commit -qm Both", "--abort", "work Start")]
#[case::aborted_after_a_step("git rebase --edit-todo", "--abort", "work Start")]
#[case::continued("git commit -qm Both", "--continue", "Both main Start")]
fn the_users_own_rebase_stays_theirs(#[case] step: &str, #[case] then: &str, #[case] log: &str) {
    let site = Site::new();
    site.shell("echo old > work/own; git -C work add own");
    site.shell(&format!("{CONFLICT}; echo precious > work/own; git -C work rebase --autostash main 2>&1 || true"));
    site.write_in("work", &format!("{RESOLVE}; GIT_EDITOR='echo break >>' {step}")).ends("ok", 0);
    site.shell(&format!("git -C work rebase {then} 2>&1"));
    assert_eq!([site.log("work", "HEAD"), site.read("work/own")], [log, "precious\n"]);
}

#[rstest]
fn a_writer_that_deletes_its_git_directory_has_failed(#[values("", "git init -qb main; commit Anew")] then: &str) {
    let site = Site::new();
    site.write_in("main", &format!("commit Work; rm -rf .git; {then}")).ends("failed", 1).says("has deleted its copy");
    assert_eq!((site.log("main", "HEAD"), site.read("main/Work.txt")), ("Start".into(), "Work\n".into()));
    site.is_sound("main");
}

#[test]
fn a_merge_that_the_user_has_begun_is_finished() {
    let site = Site::new();
    site.shell(&format!("{CONFLICT}; git -C work merge main || true"));
    site.write_in("work", "echo both > README.md; git commit -qam Merge").ends("ok", 0);
    site.shell("cd work; git rev-parse HEAD^2; ! git rev-parse -q --verify MERGE_HEAD");
}

/// The repository gets a file system of 1 MiB, which the writer's one file nearly fills.
#[test]
fn after_a_full_disk_the_commits_are_kept_and_brought_over_later() {
    let site = Site::new();
    site.broken_codex("[ -e Large.txt ] || { head -c 600000 /dev/urandom > Large.txt; commit Large; }; say Done");
    let launch = format!(
        "PATH=$PWD/bin {} launch --host codex --role write --cwd small --prompt-file prompt.txt",
        crate::support::SANDPROOF
    );
    let script = format!(
        "git clone -q main small; {launch} || true; git -C small fsck; : > small/Large.txt; {launch}; git -C small log --format=%s"
    );
    site.0.file("script", script);
    let mut command = std::process::Command::new("bwrap");
    command.args(["--dev-bind", "/", "/", "--size", "1048576", "--tmpfs"]).arg(site.path("small"));
    command.args(["sh", "-e", "script"]).current_dir(site.path("")).env("HOME", site.path("home"));
    let launched = Launched::of(command.env_remove("SANDPROOF_CACHE").env_remove("XDG_STATE_HOME"));
    launched.outcome.exits(0).says("was not brought over").says("its commits are kept in /").says("Large Start");
    assert_eq!(
        (&launched.json["status"], &launched.json["kept"][0]["what"]),
        (&"failed".into(), &"refs/heads/main".into())
    );
}
