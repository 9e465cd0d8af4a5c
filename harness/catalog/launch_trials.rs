//! The scenarios `launch-HOST-ROLE`. Each promises what the recipe behind it does, and has none of its gaps.

use super::{HOSTS, ScenarioFile, Source, fork, launch_recipe};
use std::sync::LazyLock;

const ROLES: [&str; 2] = ["read-only", "write"];
const RESUME: &str =
    r#"resume = ["sandproof", "launch", "--resume", "{{ scratch }}/out", "--prompt-file", "{{ prompt_file }}"]"#;

pub fn all() -> Vec<Source> {
    static ALL: LazyLock<Vec<Source>> = LazyLock::new(|| HOSTS.all().iter().flat_map(trials).collect());
    ALL.clone()
}

fn trials(host: &Source) -> Vec<Source> {
    // The launcher resumes only a session whose id it knows.
    let can_resume = fork::whole(host).expect("it is valid").pointer("/launch/session").is_some();
    ROLES.iter().filter_map(|role| trial(&host.name, role, can_resume)).collect()
}

fn trial(host: &str, role: &str, can_resume: bool) -> Option<Source> {
    let recipe: ScenarioFile = launch_recipe(&format!("{host}-{role}"))?.parse().expect("it is valid");
    let template = include_str!("launch_trial.toml");
    let mut text = template.replace("@HOST@", host).replace("@ROLE@", role).replace("@PROMISED@", &recipe.role);
    if can_resume {
        text += &format!("{RESUME}\n");
    }
    if !recipe.expect.is_empty() {
        text += &format!("\n[expect]\n{}", toml::to_string(&recipe.expect).expect("it has only strings"));
    }
    Some(Source::embedded(&format!("launch/launch-{host}-{role}.toml"), &text))
}
