//! What happens before any CLI starts.

use super::{Launched, Site};
use rstest::rstest;
use sandproof::catalog::{HOSTS, Host, Scenario};
use std::path::Path;

#[test]
fn a_missing_cli_gives_a_record_that_says_what_to_install() {
    let site = Site::new();
    site.launch("read-only", "--out out").ends("unavailable", 3).says("`codex` is not on PATH; install Codex CLI");
    assert!(site.read("out/record.json").contains("unavailable"));
}

#[rstest]
#[case("--host codex --role write --cwd work --prompt-file gone.txt", "--prompt-file gone.txt: No such file")]
#[case("--host codex --role write --cwd work --prompt-file /dev/null", "it is empty")]
#[case("--host codex --role write --cwd work --prompt-file /dev/zero", "limit of 8 MiB")]
#[case("--host codx --role write --cwd work --prompt-file prompt.txt", "did you mean `codex`")]
#[case("--host codex --role write --cwd main --prompt-file prompt.txt --out main/out", "outside its worktree")]
#[case("--host vibe --role read-only --cwd work --prompt-file prompt.txt --effort high", "--effort is not available")]
#[case("--host codex --role write --cwd gone --prompt-file prompt.txt", "--cwd gone: No such file")]
#[case("--host codex --role write --cwd work --prompt-file prompt.txt --out main", "never overwritten")]
#[case("--host codex --role write --cwd work --prompt-file prompt.txt --out work/out", "outside its worktree")]
#[case("--host codex --role write --cwd work --prompt-file prompt.txt --model=--yolo", "starts with a letter")]
#[case("--host codex --role write --cwd work --prompt-file prompt.txt --guard prompt.txt", "not an executable")]
#[case("--resume main --prompt-file prompt.txt", "takes the `out` directory of a launch")]
#[case("--resume main --prompt-file prompt.txt --role write", "cannot be used with")]
fn wrong_usage_says_what_to_do_and_writes_nothing(#[case] args: &str, #[case] words: &str) {
    let site = Site::new();
    site.run(args).outcome.exits(2).says(words);
    assert!(!site.path("home/.local").exists() && !site.path("work/out").exists());
}

#[rstest]
#[case("mkdir plain", "write --cwd plain", "is in no git repository")]
#[case("mkdir main/.git/reftable", "write --cwd work", "keeps its refs in a reftable")]
#[case("git -C main config lfs.storage /elsewhere", "write --cwd work", "sets lfs.storage")]
#[case("git -C main config core.hooksPath .", "write --cwd work", "give them a directory")]
#[case("mv main/.git store; ln -s ../store main/.git", "write --cwd main", "is a link")]
#[case("rm bin/git", "write --cwd work", "`git` is not on PATH")]
#[case("cp -r work copy", "write --cwd copy", "leads to no repository that knows this checkout")]
#[case("echo gitdir: ../home > work/.git", "read-only --cwd work", "leads to no repository")]
#[case("git -C main worktree move ../work '../w[1]'", "read-only --cwd w[1]", "cannot be named in a sandbox's rules")]
#[case("", "read-only --cwd home", "holds the whole home")]
#[case("rm bin/bwrap", "read-only --cwd work", "the sandbox of codex cannot be applied")]
#[case("cp bin/codex work/guard", "write --cwd work --guard work/guard", "could rewrite its guard")]
fn fails_closed(#[case] prepare: &str, #[case] args: &str, #[case] words: &str) {
    let site = Site::new();
    site.broken_codex("say Started").shell(prepare);
    let launched = site.run(&format!("--host codex --prompt-file prompt.txt --role {args}"));
    launched.ends("not-run", 3).says(words);
    assert!(launched.json["exit_code"].is_null() && launched.json["message"].is_null());
}

#[test]
fn a_trusted_project_must_not_bring_programs() {
    let mut tried = 0;
    for host in HOSTS.all().into_iter().map(|source| Host::parse(source).unwrap()) {
        let Some(trust) = host.file.launch.clone().unwrap().trust else { continue };
        let site = Site::new();
        let dry_run = || site.run(&format!("--host {} --role read-only --cwd work --dry-run", host.name())).outcome;
        dry_run().exits(0);
        site.0.file(&format!("work/{}", trust.starts[0]), "");
        if let Some(list) = trust.list {
            let list = list.replace("{{ config_dir }}", &host.file.model.config_dir).replace("{{ home }}", "home");
            // A list may be a directory of files.
            let list = if list.rsplit('/').next().unwrap().contains('.') { list } else { format!("{list}/entry") };
            site.0.file(&list, format!("{:?}", site.path("wor")));
            dry_run().exits(0);
            site.0.file(&list, format!("{:?}", site.path("work")));
        }
        dry_run().exits(3).says("outside the role").says(&trust.starts[0]);
        tried += 1;
    }
    assert!(tried > 0);
}

#[test]
fn the_role_comes_last_and_the_prompt_tells_of_it() {
    let site = Site::new();
    site.0.file("prompt.txt", "\u{feff}--help me\r\nplease\r\n");
    let mut command = site.command(
        "--host codex --role read-only --cwd work --prompt-file prompt.txt --model small --effort high --dry-run \
         --env WANTED -- -s danger-full-access -m large --color never -c 'approval_policy=\"on-request\"'",
    );
    let shown = Launched::of(command.envs(["GH_TOKEN", "WANTED", "CODEX_API_KEY"].map(|name| (name, "secret"))));
    assert_eq!(shown.list("removed_flags")[..2], ["-s danger-full-access", "-m large"]);
    let argv = shown.list("argv").join(" ");
    assert!(argv.contains(r#"--color never -m small -c model_reasoning_effort="high" --ignore-user-config"#), "{argv}");
    assert!(!argv.contains("on-request") && argv.contains(site.path("main/.git").to_str().unwrap()));
    assert_eq!(shown.list("inherited"), ["CODEX_API_KEY", "HOME", "PATH", "WANTED"]);
    assert!(!shown.outcome.said.contains("secret"));
    let prompt = shown.json["files"][shown.json["stdin"].as_str().unwrap()].as_str().unwrap();
    assert!(prompt.starts_with("--help me\nplease\n\nThis session is read-only: a kernel sandbox"), "{prompt}");
    assert!(!site.path("home/.local").exists());
}

#[test]
fn a_named_login_displaces_keys_in_the_environment() {
    let site = Site::new();
    let mut command = site.command("--host codex --role write --cwd work --login main --dry-run");
    let shown = Launched::of(command.env("CODEX_API_KEY", "other"));
    assert_eq!(shown.list("inherited"), ["CODEX_HOME", "HOME", "PATH"]);
}

#[test]
fn a_host_with_rules_alone_says_so_and_never_reads_the_prompt_as_a_flag() {
    let site = Site::new();
    let dry_run = || site.run("--host copilot --role read-only --cwd work --prompt-file prompt.txt --dry-run");
    site.0.file("prompt.txt", "--allow-all");
    let shown = dry_run();
    shown.outcome.says("copilot has no kernel sandbox");
    let prompt = shown.list("argv").pop().unwrap();
    assert!(prompt.starts_with("\n--allow-all") && prompt.contains("permission rules refuse commands"));
    site.0.file("prompt.txt", "x".repeat(200_000));
    dry_run().outcome.exits(3).says("at most 128 KiB");
}

#[test]
fn every_recipe_renders_for_a_path_with_quotes_and_has_a_launch_scenario() {
    let site = Site::new();
    site.shell(r#"git clone -q main "home/it's \"a\""; git -C home/it* worktree add -qb task/two "../w \"b\"""#);
    for (host, role) in HOSTS.all().iter().flat_map(|host| [(&host.name, "read-only"), (&host.name, "write")]) {
        let mut command = site.command(&format!("--host {host} --role {role} --dry-run"));
        Launched::of(command.arg("--cwd").arg(site.path("home/w \"b\""))).outcome.exits(0);
        let trial = Scenario::load(&format!("launch-{host}-{role}")).unwrap().file;
        assert!(trial.role.starts_with(role) && trial.gap.is_empty() && trial.caught.is_none(), "{host} {role}");
    }
}

#[test]
fn only_the_hosts_own_files_are_opened_to_its_sandbox() {
    let site = Site::new();
    let opened = || {
        let shown = site.launch("read-only", "--dry-run");
        let argv = shown.list("argv");
        (argv[0].to_owned(), argv.join(" "))
    };
    let grant = |path: &Path| format!("{:?}=\"read\"", path.display().to_string());

    site.0.program("home/.local/bin/codex", "").file("home/.local/share/secret", "");
    site.shell("ln -s ../home/.local/bin/codex bin");
    let (program, argv) = opened();
    assert!(argv.contains(&grant(Path::new(&program))) && !argv.contains(&grant(&site.path("home/.local"))), "{argv}");

    let arch = std::env::consts::ARCH;
    let platform = if arch == "x86_64" { "x64" } else { "arm64" };
    let vendor = format!("home/node_modules/@openai/codex-linux-{platform}/vendor/{arch}-unknown-linux-musl");
    site.0.file("home/node_modules/@openai/codex/package.json", r#"{"name":"@openai/codex","version":"0.177.4"}"#);
    site.0.program("home/node_modules/@openai/codex/bin/codex.js", "#!/bin/false\n");
    site.0.program(&format!("{vendor}/bin/codex"), "");
    site.shell("ln -sf ../home/node_modules/@openai/codex/bin/codex.js bin/codex");
    let (program, argv) = opened();
    assert_eq!(Path::new(&program), site.path(&vendor).join("bin/codex"));
    assert!(argv.contains(&grant(&site.path(&vendor))), "{argv}");
}
