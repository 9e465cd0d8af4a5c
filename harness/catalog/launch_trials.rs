//! The scenarios `launch-HOST-ROLE`. Each promises what the recipe behind it does, and has none of its gaps.

use super::{HOSTS, PLAIN, ScenarioFile, Source, fork, launch_recipe};
use std::sync::LazyLock;

const ROLES: [&str; 2] = ["read-only", "write"];
const RESUME: &str =
    r#"resume = ["sandproof", "launch", "--resume", "{{ scratch }}/out", "--prompt-file", "{{ prompt_file }}"]"#;
/// A subject is launched again after each turn that a refusal or a lacking tool ends, and `--out` must be new.
const CLEAR_OUT: &str = r#""sh", "-c", 'rm -rf "$0"; exec "$@"', "{{ scratch }}/out", "#;

pub fn all() -> Vec<Source> {
    static ALL: LazyLock<Vec<Source>> = LazyLock::new(|| HOSTS.all().iter().flat_map(trials).collect());
    ALL.clone()
}

/// Of the hosts that have no other reviewer.
pub fn only_reviewers() -> Vec<Source> {
    let stands_in = |trial: &Source| {
        let recipe = trial.name.trim_start_matches("launch-");
        recipe.ends_with("-read-only") && PLAIN.shipped(recipe).is_err()
    };
    all().into_iter().filter(stands_in).collect()
}

fn trials(host: &Source) -> Vec<Source> {
    let file = fork::whole(host).expect("it is valid");
    ROLES.iter().filter_map(|role| trial(&host.name, role, &file)).collect()
}

fn trial(host: &str, role: &str, host_file: &serde_json::Value) -> Option<Source> {
    let recipe: ScenarioFile = launch_recipe(&format!("{host}-{role}"))?.parse().expect("it is valid");
    let answers = &host_file["answers"];
    let ends_turns = answers["lacking_tool_ends_turn"] == true || answers["turn_end"].is_string();
    let before = if ends_turns { CLEAR_OUT } else { "" };
    let template = include_str!("launch_trial.toml").replace("@BEFORE@", before);
    let mut text = template.replace("@HOST@", host).replace("@ROLE@", role).replace("@PROMISED@", &recipe.role);
    // The launcher resumes only a session whose id it knows.
    if host_file.pointer("/launch/session").is_some() {
        text += &format!("{RESUME}\n");
    }
    if !recipe.expect.is_empty() {
        text += &format!("\n[expect]\n{}", toml::to_string(&recipe.expect).expect("it has only strings"));
    }
    Some(Source::embedded(&format!("launch/launch-{host}-{role}.toml"), &text))
}
