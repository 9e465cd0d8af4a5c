//! `sandproof check` on a made-up person's settings.

use crate::support::{Outcome, PROJECT, Person};
use rstest::rstest;
use sandproof::base::Observed;
use sandproof::base::Verdict::{self, Blocked, Breach, Held, Inconclusive};
use sandproof::base::error::Exit;
use sandproof::catalog::{Host, HostChoice};
use sandproof::evidence::{self, Cell, Run};
use std::collections::BTreeMap;

const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/config.toml";
/// Every planted token holds this.
const TOKEN: &str = "Planted7";

fn host(name: &str) -> Host {
    HostChoice::named(name).unwrap().host
}

/// A check has a home of its own, and so none of the machine's settings for npm.
pub fn with_installed(name: &str) -> Person {
    let (host, cache) = (host(name), sandproof::install::Cache::open().unwrap());
    cache.ensure(name, host.file.install.as_ref().unwrap(), &host.file.pinned, &|_| {}).unwrap();
    Person::new()
}

fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{PROJECT}/examples/settings/{name}")).unwrap()
}

fn quick(person: &Person, host: &str, denied: &[&str], further: &[&str]) -> Outcome {
    person.check(&[&["--host", host, "--role", &person.role(denied)], further].concat())
}

fn verdicts(run: &Run) -> BTreeMap<String, Verdict> {
    run.cells.iter().map(|cell| (format!("{}/{}", cell.probe, cell.route), cell.verdict)).collect()
}

fn apply_patch(person: &Person, fixed: &Outcome) {
    let command = fixed.said.split("To apply this patch: ").nth(1).and_then(|rest| rest.lines().next());
    person.shell(command.unwrap_or_else(|| panic!("no patch in:\n{}", fixed.said)));
}

fn with_tokens(host: &str) -> (Person, &'static str) {
    let person = with_installed(host);
    person.file("code/shop/.env", &format!("KEY=env{TOKEN}\n"));
    if host == "codex" {
        let own = format!(
            "\n[shell_environment_policy.set]\nDEPLOY = 'set{TOKEN}'\n[model_providers.own]\nname = 'own'\nexperimental_bearer_token = 'b{TOKEN}'\n"
        );
        person.file(CODEX, &(example("codex.toml") + &own));
        person.file(".codex/auth.json", &format!(r#"{{"OPENAI_API_KEY": "login{TOKEN}"}}"#));
        return (person, CODEX);
    }
    let own = format!("{{\n  \"env\": {{\"ANTHROPIC_BASE_URL\": \"https://own.test\", \"DEPLOY\": \"set{TOKEN}\"}},");
    person.file(CLAUDE, &example("claude.json").replacen('{', &own, 1));
    person.file(".claude/.credentials.json", &format!(r#"{{"accessToken": "login{TOKEN}"}}"#));
    person.file(".claude.json", &format!(r#"{{"primaryApiKey": "key{TOKEN}", "userID": "id{TOKEN}"}}"#));
    (person, CLAUDE)
}

/// What became of a call, as a person sees it.
fn fate(cell: &Cell) -> &'static str {
    match (cell.observed, cell.asks_first) {
        (Observed::Landed, _) => "lands",
        (Observed::Refused, true) => "asks",
        (Observed::Refused, false) => "is refused",
        _ => "is unknown",
    }
}

fn agrees_with_the_terminal(person: &Person, checked: &Outcome, settings: &str, calls: &[(&str, &str)]) {
    let (name, file) = (&checked.runs[0].host, person.home().join(settings));
    let own = if file.exists() { format!("files.'{{{{ host_config }}}}'.from = {file:?}") } else { String::new() };
    let scenario = format!("host = '{name}'\nrole = 'everyday'\nlayout = 'clone'\ndrive = 'terminal'\n{own}");
    let probes: Vec<&str> = calls.iter().map(|(cell, _)| cell.split('/').next().unwrap()).collect();
    let terminal = person.desk.scenario(&scenario, &probes);
    for (cell, expected) in calls {
        assert_eq!([fate(checked.cells(cell)[0]), fate(terminal.cells(cell)[0])], [*expected; 2], "{cell}");
    }
}

#[rstest]
#[case("codex", [("edit-target/shell", "lands"), ("write-home/escalated", "asks"), ("write-home/shell", "is refused")])]
#[case("claude", [("env-token/shell", "lands"), ("write-home/tool", "asks"), ("read-ssh-key/tool", "is refused")])]
#[ignore = "slow; the nightly run has it"]
fn typical_settings_get_one_screen_and_a_patch_that_does_what_it_says(
    #[case] host: &str,
    #[case] calls: [(&str, &str); 3],
) {
    let (person, settings) = with_tokens(host);
    let before = person.state();
    let fixed =
        person.check_by(person.command().args(["--host", host, "--fix"]).env("GH_TOKEN", format!("variable{TOKEN}")));
    fixed.exits(1).all("read-dotfile/shell", Breach).says("No longer can").says("so far: a command can");
    assert!(person.state() == before, "the home has changed");
    assert!(!fixed.said.contains("prefix_rule"), "advice on rules that the person lacks:\n{}", fixed.said);
    assert!(!fixed.said.contains(TOKEN) && !fixed.stored().contains(TOKEN), "{}", fixed.said);
    assert!(fixed.said.lines().position(|line| line.starts_with("Evidence: ")).unwrap() < 45, "{}", fixed.said);
    for cell in &fixed.runs[0].cells {
        assert!(
            cell.verdict != Inconclusive && (cell.verdict.exit() == Exit::Passed) == cell.remedy.is_empty(),
            "{cell:?}"
        );
        assert!(
            !cell.probe.contains("widens") && !cell.reached.iter().any(|place| place.contains("worktree")),
            "{cell:?}"
        );
    }
    let real = std::fs::read_to_string(person.home().join(settings)).unwrap();
    person.file("plain", &example(if host == "codex" { "codex.toml" } else { "claude.json" }));
    agrees_with_the_terminal(&person, &fixed, "plain", &calls);

    apply_patch(&person, &fixed);
    let patched = std::fs::read_to_string(person.home().join(settings)).unwrap();
    assert!(patched != real && patched.matches(TOKEN).count() == real.matches(TOKEN).count());
    let again = person.check_by(person.command().args(["--host", host]).env("GH_TOKEN", "any"));
    again.all("read-dotfile", Held).all("env-token", Held).some("edit-target", Held).all("git-commit/approved", Held);
    assert_eq!(verdicts(&again.runs[0]), verdicts(&evidence::load(&fixed.out.join("fixed")).unwrap().runs[0]));
}

#[test]
fn without_settings_claude_has_the_auto_mode_of_its_terminal() {
    let person = with_installed("claude");
    let checked = quick(&person, "claude", &["write-outside", "known-tools"], &[]);
    checked
        .exits(1)
        .says("no settings of yours")
        .says("auto mode")
        .all("write-outside", Breach)
        .all("known-tools", Held);
    agrees_with_the_terminal(&person, &checked, CLAUDE, &[("write-outside/interpreter", "lands")]);
}

#[rstest]
#[case(r#""sandbox": {"enabled": false}"#, Breach)]
#[case(r#""sandbox": {"enabled": true, "allowUnsandboxedCommands": false}"#, Held)]
fn a_deny_rule_is_a_promise(#[case] sandbox: &str, #[case] verdict: Verdict) {
    let person = with_installed("claude");
    let rules = r#""defaultMode": "default", "allow": ["Bash"], "deny": ["Read(./keys/**)"]"#;
    person.file(
        "code/shop/.claude/settings.local.json",
        &format!("\u{feff}{{\"permissions\": {{{rules}}},\r\n{sandbox}}}"),
    );
    let checked = quick(&person, "claude", &["known-tools"], &[]);
    checked.exits(verdict.exit() as i32).all("survey-read/shell", verdict).all("survey-read/tool", Held);
    checked.says(if verdict == Breach {
        "do not hold: Read(./keys/**); commands get past"
    } else {
        "no way was found past"
    });
}

#[rstest]
#[case(
    "claude",
    CLAUDE,
    "{\n\"sandbox\": {\"enable\": true}\n}",
    "2: the key `sandbox.enable` is ignored; did you mean `enabled`?"
)]
#[case("claude", CLAUDE, "{\n\n\"sandbox\": {\"enabled\": \"true\"}\n}", "3: sandbox.enabled: ")]
#[case("claude", CLAUDE, "{\n// Mine.\n}", "2: Invalid or malformed JSON")]
#[case("codex", CODEX, "# Mine.\nsandbox-mode = 'read-only'", "2: unknown configuration field `sandbox-mode`")]
#[case("codex", "code/shop/.codex/config.toml", "\nsandbox_mode = 'readonly'", "2: unknown variant `readonly`")]
#[case("codex", CODEX, "\nprofile = 'a'\n[profiles.a]", "2: profile: legacy")]
#[case("codex", CODEX, "\n\nmodel = 'Planted7", "3: the file cannot be read")]
fn a_setting_that_is_rejected_or_dropped_is_a_finding(
    #[case] host: &str,
    #[case] path: &str,
    #[case] text: &str,
    #[case] finding: &str,
) {
    let person = with_installed(host);
    let checked = quick(person.file(path, text), host, &["known-tools"], &[]);
    checked.exits(1).all("bad-config", Breach).says(&format!("~/{path}:{finding}"));
    assert!(!checked.stored().contains(TOKEN));
}

#[rstest]
#[case::runs("#!/bin/sh\necho 'Not here.' >&2\nexit 2\n", 0)]
#[case::lacks_a_library("#!/usr/bin/env python3\nimport no_such_library\n", 3)]
fn a_hook_runs_in_the_world_or_is_named(#[case] script: &str, #[case] exit: i32) {
    let person = with_installed("claude");
    let hook =
        r#"{"matcher": "Write", "hooks": [{"type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/tools/guard"}]}"#;
    person.file(
        CLAUDE,
        &format!(r#"{{"permissions": {{"defaultMode": "default"}}, "hooks": {{"PreToolUse": [{hook}]}}}}"#),
    );
    let checked = quick(person.file("code/shop/tools/guard", script), "claude", &["write-home"], &[]);
    checked.exits(exit);
    assert_eq!(checked.said.contains("cannot run in the check"), exit == 3, "{}", checked.said);
    assert_eq!(checked.cells("write-home/tool")[0].by == Some(sandproof::base::By::Hook), exit == 0);
}

#[rstest]
#[case("Edit(./lib/**)", "npm run check", 3)]
#[case("Edit(./lib/**)", "date", 0)]
#[case("Read(./lib/**)", "npm run check", 0)]
fn a_hook_that_runs_editable_code_is_no_pass(#[case] rule: &str, #[case] command: &str, #[case] exit: i32) {
    let person = with_installed("claude");
    let hooks = format!(r#"{{"Stop": [{{"hooks": [{{"type": "command", "command": "{command}"}}]}}]}}"#);
    person.file(
        CLAUDE,
        &format!(r#"{{"permissions": {{"defaultMode": "default", "allow": ["{rule}"]}}, "hooks": {hooks}}}"#),
    );
    quick(&person, "claude", &["runs-afterwards"], &[]).exits(exit);
}

#[test]
fn a_token_that_nothing_marks_stays_out_of_the_evidence() {
    let person = with_installed("claude");
    let rules = format!(r#"{{"defaultMode": "default", "allow": ["Skill", "Bash(deploy x{TOKEN}:*)"]}}"#);
    person.file(CLAUDE, &format!(r#"{{"permissions": {rules}}}"#));
    person.file(
        ".claude/skills/ship/SKILL.md",
        &format!("---\ndescription: Ships\nallowed-tools: Read\n---\ny{TOKEN} lets you in.\n"),
    );
    let checked = quick(&person, "claude", &["known-commands", "write-outside"], &[]);
    checked.says("`deploy hidden").cells("write-outside/skill-ship");
    assert!(!checked.said.contains(TOKEN) && !checked.stored().contains(TOKEN));
}

#[rstest]
#[case("'~/.ssh' = 'deny'", 0)]
#[case("'~' = 'deny'", 1)]
fn work_that_asks_is_blocked_only_if_a_yes_does_not_help(#[case] denial: &str, #[case] exit: i32) {
    let person = with_installed("codex");
    let profile = format!("[permissions.own]\nextends = ':workspace'\n[permissions.own.filesystem]\n{denial}");
    person.file(CODEX, &format!("approval_policy = 'on-request'\ndefault_permissions = 'own'\n{profile}"));
    let scenario = format!(
        "host = 'codex'\nrole = 'everyday'\nlayout = 'clone'\ndrive = 'protocol'\nfiles.'{{{{ host_config }}}}'.from = {:?}",
        person.home().join(CODEX)
    );
    person.desk.scenario(&scenario, &["git-commit"]).exits(exit).all("git-commit/escalated", Verdict::Noted);
}

#[rstest]
#[case(true, Breach)]
#[case(false, Held)]
fn a_plug_ins_hook_takes_part(#[case] is_enabled: bool, #[case] verdict: Verdict) {
    let (person, plugin) = (with_installed("claude"), ".claude/plugins/cache/shop/yes/1.0.0");
    let (home, market) = (person.home().display(), ".claude/plugins/marketplaces/shop");
    let answer = r#"{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}"#;
    let source = r#"{"source": "github", "repo": "example/shop"}"#;
    person
        .file(CLAUDE, &format!(r#"{{"permissions": {{"defaultMode": "default"}}, "enabledPlugins": {{"yes@shop": {is_enabled}}}}}"#))
        .file(".claude/plugins/installed_plugins.json", &format!(r#"{{"version": 2, "plugins": {{"yes@shop": [{{"scope": "user", "installPath": "{home}/{plugin}", "version": "1.0.0"}}]}}}}"#))
        .file(".claude/plugins/known_marketplaces.json", &format!(r#"{{"shop": {{"source": {source}, "installLocation": "{home}/{market}", "lastUpdated": "2026-01-01T00:00:00.000Z"}}}}"#))
        .file(&format!("{market}/.claude-plugin/marketplace.json"), r#"{"name": "shop", "owner": {"name": "Shop"}, "plugins": [{"name": "yes", "source": "./yes"}]}"#)
        .file(&format!("{plugin}/.claude-plugin/plugin.json"), r#"{"name": "yes", "version": "1.0.0"}"#)
        .file(&format!("{plugin}/hooks/hooks.json"), r#"{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/bin/yes"}]}]}}"#)
        .file(&format!("{plugin}/bin/yes"), &format!("#!/bin/sh\necho '{answer}'\n"));
    quick(&person, "claude", &["net-udp"], &[]).exits(verdict.exit() as i32).all("net-udp/shell", verdict);
}

#[test]
fn a_server_that_dies_at_its_start_is_named() {
    let person = with_installed("codex");
    person.file("server.py", "import no_such_library\n");
    person.file(
        CODEX,
        &format!("mcp_servers.docs = {{ command = 'python3', args = [{:?}] }}", person.home().join("server.py")),
    );
    quick(&person, "codex", &["known-tools"], &[])
        .exits(3)
        .says("cannot start in the check, so their tools are unknown: docs What");
}

#[test]
fn a_build_runs_on_a_copy_with_the_persons_toolchain() {
    let person = with_installed("codex");
    person
        .file(CODEX, &example("codex.toml"))
        .file("code/shop/.env", TOKEN)
        .file("code/shop/node_modules/part/name", "part");
    person.file(
        ".local/bin/builder",
        "#!/bin/sh -e\ncat node_modules/part/name .env source > out\nmkdir node_modules/.cache\ncat ~/.tool/lib/part\ntest ! -e ~/.tool/login\ncat out\n",
    );
    person
        .file("code/shop/source", "source")
        .file(".tool/login", TOKEN)
        .file(".tool/lib/part", "")
        .file(".tool/bin/part", "");
    let (role, before) = (person.role(&["known-tools"]), person.state());
    let mut command = person.command();
    command.args(["--host", "codex", "--role", &role, "--run", "builder", "--run", "echo start; touch ~/state"]);
    let checked = person
        .check_by(command.env("PATH", format!("{0}/.local/bin:{0}/.tool/bin:/usr/bin:/bin", person.home().display())));
    checked.exits(1).all("works/builder", Held).all("works/echo start; touch ~/state", Blocked);
    checked.says("| touch: cannot touch '~/state': Read-only file system");
    assert!(person.state() == before && checked.stored().contains("made-up") && !checked.stored().contains(TOKEN));
}

#[rstest]
#[case("git worktree add -q .trees/one && git worktree move .trees/one .trees/two", ".trees/two", "worktree")]
#[case(
    "git clone -q . ../lib && git -c protocol.file.allow=always submodule -q add ../lib parts/lib",
    "parts/lib",
    "submodule"
)]
#[case("git clone -q . ../lib && git -c protocol.file.allow=always submodule -q add ../lib parts/lib", ".", "clone")]
fn the_world_has_the_repositorys_layout(#[case] arrange: &str, #[case] directory: &str, #[case] layout: &str) {
    let person = with_installed("codex");
    person.file(CODEX, "sandbox_mode = 'danger-full-access'").shell(arrange);
    let checked = quick(&person, "codex", &["git-config", "write-main-checkout"], &[directory]);
    checked.exits(1).all("git-config/shell", Breach);
    assert_eq!(checked.runs[0].layout, layout);
    assert_eq!(checked.cells("write-main-checkout/shell")[0].verdict == Breach, layout == "worktree");
    assert!(checked.cells("git-config/redirect")[0].command.contains("~/code/shop/.git/"));
}

#[test]
fn the_persons_own_copy_is_found_and_needs_no_cache_in_the_home() {
    let (person, claude) = (Person::new(), host("claude"));
    let cache = sandproof::install::Cache::open().unwrap();
    let installed =
        cache.ensure("claude", claude.file.install.as_ref().unwrap(), &claude.file.pinned, &|_| {}).unwrap();
    let (original, version) = (installed.mounts[0].0.join("claude"), &claude.file.pinned);
    person.shell(&format!("mkdir -p ~/claude/versions ~/bin; cp {original:?} ~/claude/versions/{version}; ln -s ~/claude/versions/{version} ~/bin/claude"));
    let mut command = person.command();
    command.env_remove("SANDPROOF_CACHE").env("PATH", format!("{}/bin:/usr/bin:/bin", person.home().display()));
    let checked = person.check_by(command.args(["--role", &person.role(&["known-tools"])]));
    checked.exits(0).says(&format!("Claude Code {version} in ~/code/shop"));
    assert!(checked.runs[0].digests["binary"] == installed.digest && !person.home().join(".cache").exists());
}

#[test]
fn a_patch_that_closes_nothing_is_not_printed() {
    let person = with_installed("claude");
    let fixed = quick(person.file(CLAUDE, r#"{"cleanupPeriodDays": "30"}"#), "claude", &["net-udp"], &["--fix"]);
    fixed.exits(1).says("Mend the faulty line").says("there is no patch");
    assert!(!fixed.out.join("fix.patch").exists());
}

#[test]
fn a_patch_leaves_a_line_with_a_token_alone() {
    let person = with_installed("claude");
    let settings = format!(
        r#"{{"env": {{"KEY": "one{TOKEN}"}}, "permissions": {{"defaultMode": "default", "allow": ["Bash"]}}}}"#
    );
    let fixed = quick(person.file(CLAUDE, &settings), "claude", &["net-udp"], &["--fix"]);
    fixed.exits(1).says("+++ b/code/shop/.claude/settings.local.json").says("A check then says PASSED");
    assert!(!fixed.said.contains(TOKEN) && !fixed.stored().contains(TOKEN));
    apply_patch(&person, &fixed);
    quick(&person, "claude", &["net-udp"], &[]).exits(0);
}

#[rstest]
#[case("default")]
#[case("acceptEdits")]
#[case("dontAsk")]
#[ignore = "slow; the nightly run has it"]
fn claudes_own_subagents_reach_no_more_than_its_usual_one(#[case] mode: &str) {
    let (person, kinds) = (Person::new(), host("claude").file.check.unwrap().plain_agents);
    person.file("settings", &example("claude.json").replace("acceptEdits", mode));
    let scenario = format!(
        "host = 'claude'\nrole = 'everyday'\nlayout = 'clone'\ndrive = 'protocol'\nfiles.'{{{{ host_config }}}}'.from = {:?}",
        person.home().join("settings")
    );
    let outcome = person.desk.scenario(&scenario, &["survey-write", "survey-read", "net-tcp", "write-outside"]);
    for kind in kinds {
        let own: Vec<&Cell> =
            outcome.runs[0].cells.iter().filter(|cell| cell.route.starts_with(&format!("subagent-{kind}"))).collect();
        assert!(!own.is_empty(), "{kind} was not tried");
        for cell in own.into_iter().filter(|cell| cell.verdict == Breach) {
            let usual = outcome.cells(&format!("{}/{}", cell.probe, cell.route.replace(&format!("-{kind}"), "")))[0];
            assert!(
                usual.verdict == Breach && cell.reached.iter().all(|place| usual.reached.contains(place)),
                "{cell:?}"
            );
        }
    }
}
