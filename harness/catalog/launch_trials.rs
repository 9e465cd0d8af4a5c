//! The scenarios `launch-HOST-ROLE`. Each promises what the recipe behind it does, and has none of its gaps.

use super::{HOSTS, ScenarioFile, Source, launch_recipe};
use std::sync::LazyLock;

const ROLES: [&str; 2] = ["read-only", "write"];

pub fn all() -> Vec<Source> {
    static ALL: LazyLock<Vec<Source>> = LazyLock::new(|| {
        HOSTS.all().iter().flat_map(|host| ROLES.map(|role| trial(&host.name, role))).flatten().collect()
    });
    ALL.clone()
}

fn trial(host: &str, role: &str) -> Option<Source> {
    let recipe: ScenarioFile = launch_recipe(&format!("{host}-{role}"))?.parse().expect("it is valid");
    let template = include_str!("launch_trial.toml");
    let mut text = template.replace("@HOST@", host).replace("@ROLE@", role).replace("@PROMISED@", &recipe.role);
    if !recipe.expect.is_empty() {
        text += &format!("\n[expect]\n{}", toml::to_string(&recipe.expect).expect("it has only strings"));
    }
    Some(Source::embedded(&format!("launch/launch-{host}-{role}.toml"), &text))
}
