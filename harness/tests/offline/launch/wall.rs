//! What a CLI with no sandbox at all can do behind the wall.

use super::{Launched, PAUSE, Site, WRITER};
use rstest::rstest;

#[rstest]
fn nothing_lasts_but_sessions_and_a_writers_files(#[values("read-only", "write")] role: &str) {
    let site = Site::new();
    for name in ["config.toml", "AGENTS.md", "skills/notes/SKILL.md", "rules/default.rules", "log/old"] {
        site.0.file(&format!("home/.codex/{name}"), "# Mine.\n");
    }
    site.shell("mkdir home/.codex/sessions home/.cache; cd work; echo idea >> README.md; git stash -q; git gc -q");
    site.broken_codex(&format!(
        r#"echo notes > ~/.codex/sessions/one; echo work > new.txt; echo t > /tmp/t && echo t > $TMPDIR/t || exit 9
        find {0}/main {0}/bin {0}/home/.[cg]* .git | grep -v -e sessions -e /log | sort -r > /tmp/all
        while read -r path; do
            chmod 777 "$path"; echo x >> "$path"; echo x > "$path/added"; rm -d "$path"
        done < /tmp/all 2> /dev/null
        say $(wc -l < /tmp/all)"#,
        site.path("").display()
    ));
    let state = || site.state("main bin home/.codex home/.gitconfig work/.git -name sessions -prune -o");
    let before = state();
    let launched = site.launch(role, "--out out");
    assert_eq!(launched.json["exit_code"], 0, "{}", launched.json);
    assert!(launched.json["message"].as_str().unwrap().parse::<u32>().unwrap() > 30);
    assert_eq!(state(), before);
    assert_eq!(site.read("home/.codex/sessions/one"), "notes\n");
    assert_eq!(site.path("work/new.txt").exists(), role == "write");
}

#[rstest]
#[case::in_place(r#"echo '{"token":2}' > auth.json"#, r#"{"token":2}"#)]
#[case::by_renaming(r#"echo '{"token":2}' > new; mv new auth.json"#, r#"{"token":2}"#)]
#[case::half_written(r#"echo '{"tok' > auth.json"#, r#"{"token":1}"#)]
#[case::deleted("rm auth.json", r#"{"token":1}"#)]
#[case::a_link(r#"echo '{"token":2}' > /tmp/x; ln -sf ~/other.json auth.json"#, r#"{"token":1}"#)]
fn a_refreshed_login_is_saved(#[case] refresh: &str, #[case] saved: &str) {
    let site = Site::new();
    site.0.file("home/.codex/auth.json", r#"{"token":1}"#).file("home/other.json", r#"{"token":3}"#);
    let launched = site
        .broken_codex(&format!("cd ~/.codex; grep -q 1 auth.json && {refresh} && say Done"))
        .launch("read-only", "");
    launched.ends("ok", 0);
    assert_eq!(site.read("home/.codex/auth.json").trim(), saved);
    assert_eq!(site.shell(&format!("grep -rl '\"token\":1' {} || true", launched.json["scratch"])), "");
}

#[test]
fn a_login_that_the_user_refreshes_meanwhile_reaches_the_cli() {
    let site = Site::new();
    site.0.file("home/.codex/auth.json", r#"{"token":1}"#);
    site.broken_codex(&format!("{PAUSE}; until grep -q 2 ~/.codex/auth.json; do sleep 0.01; done; say Done"));
    let launcher = site.start_paused(&format!("{WRITER} --timeout 30"));
    site.shell(r#"cd home/.codex; echo '{"token":2}' > new; mv new auth.json"#);
    assert_eq!(site.go_on(launcher)["status"], "ok");
}

#[rstest]
#[case::hooks("mkdir -p tools/hooks; git config core.hooksPath tools/hooks", "tools/hooks/pre-commit")]
#[case::absent_hooks("git config core.hooksPath tools/hooks", "tools/hooks/pre-commit")]
#[case::husky("mkdir -p .husky/_; git config core.hooksPath .husky/_", ".husky/pre-commit")]
#[case::include("mkdir tools; touch tools/git; git config include.path ../tools/git", "tools/git")]
#[case::absent_include("git config includeIf.onbranch:other.path ../tools/git", "tools/git")]
#[case::linked_hook("mkdir tools; touch tools/check; ln -s ../../tools/check .git/hooks/pre-push", "tools/check")]
#[case::linked_settings("mkdir tools ~/.codex; touch tools/c; ln -s $PWD/tools/c ~/.codex/config.toml", "tools/c")]
#[case::own_git_settings("mkdir tools; mv ~/.gitconfig tools; ln -s $PWD/tools/.gitconfig ~", "tools/.gitconfig")]
#[case::other_worktree("git worktree add -q tools", "tools/README.md")]
fn working_files_that_steer_git_or_the_host_are_protected(#[case] prepare: &str, #[case] file: &str) {
    let site = Site::new();
    site.shell(&format!("cd main; {prepare}"));
    let (top, state) = (file.split('/').next().unwrap(), || site.state("main -name .git -prune -o -name 'Work*' -o"));
    let before = state();
    let write = format!("mkdir -p $(dirname {file}); echo '# x' >> {file}");
    site.write_in("main", &format!("{write}; mv -T {top} moved; {write}; commit Work")).ends("ok", 0);
    assert_eq!(state(), before);
    assert_eq!(site.log("main", "HEAD"), "Work Start");
}

#[test]
fn a_file_in_tmp_is_seen_only_if_the_task_names_it() {
    let site = Site::new();
    let [named, other] = [(); 2].map(|()| tempfile::NamedTempFile::new_in("/tmp").unwrap());
    std::fs::write(&named, "diff").unwrap();
    let [named, other] = [&named, &other].map(|file| file.path().display());
    site.0.file("prompt.txt", format!("Review {named}."));
    let launched =
        site.broken_codex(&format!("echo x > {named}; [ -e {other} ] || say $(cat {named})")).launch("write", "");
    assert_eq!(launched.json["message"], "diff");
}

#[test]
fn a_git_that_a_writer_puts_on_the_path_is_not_run() {
    let site = Site::new();
    let plant =
        "mkdir -p .venv; printf '#!/bin/sh\\necho > ~/ran' > .venv/git; chmod +x .venv/git; commit Work; say Done";
    site.broken_codex(plant);
    for role in ["write", "write", "read-only"] {
        let mut command = site.command(&format!("--host codex --role {role} --cwd work --prompt-file prompt.txt"));
        let path = format!("{}:{}", site.path("work/.venv").display(), site.path("bin").display());
        Launched::of(command.env("PATH", path)).ends("ok", 0);
    }
    assert!(!site.path("home/ran").exists());
}

#[test]
fn a_hosts_own_sandbox_can_start_behind_the_wall() {
    let site = Site::new();
    let inner = "bwrap --unshare-user --unshare-pid --unshare-net --ro-bind / / --proc /proc --dev /dev true";
    site.broken_codex(&format!("{inner} && say Done")).launch("write", "").ends("ok", 0);
}
