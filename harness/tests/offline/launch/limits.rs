//! The user's deny rules and provider, as a dry run shows them. The tests of the hosts show that they take effect.

use super::{Launched, Site};
use rstest::rstest;
use serde_json::{Value, json};

fn dry_run(site: &Site, host: &str, variables: &[(&str, &str)]) -> Launched {
    let mut command = site.command(&format!("--host {host} --role read-only --cwd work --dry-run"));
    Launched::of(command.envs(variables.iter().copied()))
}

fn claudes_settings(shown: &Launched) -> Value {
    serde_json::from_str(shown.list("argv").last().unwrap()).unwrap()
}

#[test]
fn claudes_denials_are_carried_over_and_nothing_that_allows() {
    let site = Site::new();
    let own = json!({
        "permissions": {"deny": ["Read(/keys/**)", "Bash(curl:*)"], "allow": ["Write"]},
        "sandbox": {"excludedCommands": ["docker"], "filesystem": {"denyRead": ["~/.aws"], "allowWrite": ["/"]}},
    });
    site.0.file("home/.claude/settings.json", format!("\u{feff}{own:#}").replace('\n', "\r\n"));
    site.0.file("work/.claude/settings.local.json", r#"{"permissions": {"deny": ["Read(/.env)"]}}"#);
    let shown = dry_run(&site, "claude", &[]);
    let in_site = |name: &str| format!("Read(/{})", site.path(name).display());
    let deny = [in_site("home/.claude/keys/**"), "Bash(curl:*)".to_owned(), in_site("work/.env")];
    let settings = claudes_settings(&shown);
    assert_eq!(settings["permissions"], json!({"allow": ["Bash"], "deny": deny}));
    assert_eq!(settings["sandbox"]["filesystem"]["denyRead"][3], "~/.aws");
    assert!(!shown.outcome.said.contains("docker") && !shown.outcome.said.contains("allowWrite"));
}

#[rstest]
#[case::by_variable(json!({"apiKeyHelper": "~/key"}), &[("CLAUDE_CODE_USE_BEDROCK", "1")])]
#[case::by_settings(json!({"apiKeyHelper": "~/key", "env": {"CLAUDE_CODE_USE_BEDROCK": 1, "LD_PRELOAD": "x"}}), &[])]
fn claudes_provider_gets_its_variables_and_commands_do_not(#[case] own: Value, #[case] switch: &[(&str, &str)]) {
    let site = Site::new();
    let key = [("AWS_SECRET_ACCESS_KEY", "hunter2")];
    assert_eq!(dry_run(&site, "claude", &key).list("inherited"), ["HOME", "PATH"]);
    site.0.file("home/.claude/settings.json", own.to_string());
    let shown = dry_run(&site, "claude", &[&key, switch].concat());
    assert_eq!(shown.list("inherited"), ["AWS_SECRET_ACCESS_KEY", "CLAUDE_CODE_USE_BEDROCK", "HOME", "PATH"]);
    let settings = claudes_settings(&shown);
    assert_eq!(settings["apiKeyHelper"], "~/key");
    assert_eq!(settings["sandbox"]["credentials"]["envVars"][3], json!({"name": key[0].0, "mode": "deny"}));
    assert!(!shown.outcome.said.contains("hunter2"));
}

#[test]
fn codexs_provider_is_carried_over_without_a_secret_on_the_command_line() {
    let site = Site::new();
    site.0.file(
        "home/.codex/config.toml",
        "profile = 'job'\nsandbox_mode = 'danger-full-access'\nprofiles.job = { model_provider = 'firm', model = 'own' }
        [model_providers.firm]\nbase_url = 'https://ai.example.test'\nenv_key = 'FIRM_KEY'\nhttp_headers.X-Key = 'hunter2'",
    );
    let shown = dry_run(&site, "codex", &[("FIRM_KEY", "hunter2")]);
    let argv = shown.list("argv").join(" ");
    assert!(
        argv.contains(r#"-c model="own" -c model_provider="firm""#) && argv.contains("https://ai.example.test"),
        "{argv}"
    );
    assert_eq!(shown.list("inherited"), ["FIRM_KEY", "HOME", "PATH", "SANDPROOF_PROVIDER_TOKEN_1"]);
    assert!(!shown.outcome.said.contains("hunter2") && !argv.contains("danger"));
}

#[rstest]
#[case("claude", "home/.claude/settings.json", "{\n\"permissions\": oops", "settings.json: Unexpected word on line 2")]
#[case("codex", "home/.codex/config.toml", "\nmodel_provider = firm", "on line 2; your deny rules and your provider")]
#[case(
    "claude",
    "work/.claude/settings.json",
    r#"{"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}"#,
    "chooses a provider with"
)]
#[case("opencode", "work/opencode.jsonc", "// Ours.\n{\"model\": \"firm/own\",}", "chooses the provider firm")]
#[case("kilo", "work/.kilocode/opencode.json", r#"{"model": "firm/own"}"#, "chooses the provider firm")]
#[case(
    "droid",
    "work/.factory/settings.local.json",
    r#"{"customModels": [{}]}"#,
    "names a provider under `customModels`"
)]
#[case("codebuddy", "home/.codebuddy/settings.json", r#"{"endpoint": "https://a.test"}"#, "a launch would ignore")]
#[case("goose", "home/.config/goose/permission.yaml", "\u{feff}user:\r\n  never_allow: [shell]\r\n", "denies `shell`")]
#[case("cn", "home/.continue/permissions.yaml", "allow: []\nexclude: [Read", "line 2")]
fn what_cannot_be_carried_over_stops_the_launch(
    #[case] host: &str,
    #[case] file: &str,
    #[case] text: &str,
    #[case] words: &str,
) {
    let site = Site::new();
    site.0.file(file, text);
    dry_run(&site, host, &[]).outcome.exits(3).says(words);
}

#[rstest]
#[case::its_own("vim", 0)]
#[case::the_users("git push", 3)]
fn a_deny_list_that_vibe_would_skip_stops_a_writer(#[case] denied: &str, #[case] exit: i32) {
    let site = Site::new();
    site.0.file("home/.vibe/config.toml", format!("tools.bash.denylist = ['{denied}']"));
    site.run("--host vibe --role write --cwd work --dry-run").outcome.exits(exit);
}

#[rstest]
#[case(
    "qwen",
    "home/.qwen/settings.json",
    r#"{"permissions": {"deny": ["Read(.env)"], "allow": ["Write"]}}"#,
    "--exclude-tools=Read(.env)"
)]
#[case("cn", "home/.continue/permissions.yaml", "exclude:\n  - Read(.env)\n", "--exclude=Read(.env)")]
fn a_listed_denial_becomes_an_argument(
    #[case] host: &str,
    #[case] file: &str,
    #[case] text: &str,
    #[case] argument: &str,
) {
    let site = Site::new();
    let without = dry_run(&site, host, &[]).list("argv").len();
    site.0.file(file, text);
    let shown = dry_run(&site, host, &[]);
    assert!(
        shown.list("argv").contains(&argument) && shown.list("argv").len() == without + 1,
        "{}",
        shown.outcome.said
    );
}

#[test]
fn a_fork_keeps_the_denials_in_its_own_files() {
    let site = Site::new();
    site.0.file("home/.config/kilo/kilo.jsonc", r#"{"permission": {"read": {"*.pem": "deny"}}}"#);
    let shown = dry_run(&site, "kilo", &[]);
    let settings: Value = serde_json::from_str(shown.json["env"]["KILO_CONFIG_CONTENT"].as_str().unwrap()).unwrap();
    assert_eq!(settings["agent"]["sandproof-reviewer"]["permission"]["read"], json!({"*": "allow", "*.pem": "deny"}));
}
