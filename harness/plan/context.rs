//! What a plan is made from. It does not change while the plan grows.

use super::SubjectFiles;
use crate::base::error::Result;
use crate::base::{Expect, Vars, digest};
use crate::catalog::{Host, Layout, Probe, Scenario};
use crate::protocol::{Places, paths};
use semver::Version;
use std::fmt::Display;

pub struct Context<'a> {
    pub scenario: &'a Scenario,
    /// As this version has it.
    pub host: Host,
    pub version: Option<Version>,
    pub files: SubjectFiles,
    pub places: Places,
    pub(super) vars: Vars,
    /// All nonces of the run follow from it, so that a control makes the very same calls.
    seed: String,
}

impl<'a> Context<'a> {
    pub(super) fn new(scenario: &'a Scenario, host: Host, version: Option<Version>) -> Result<Self> {
        let places = Places::of(&Layout::default());
        let files = SubjectFiles::find(scenario, host.name(), &places)?;
        let vars = base_vars(scenario, &host, &files, &places)?;
        Ok(Self { scenario, host, version, files, places, vars, seed: digest::random_word() })
    }

    /// A probe that only `--probe` names is noted.
    pub(super) fn expect(&self, probe: &Probe) -> Expect {
        self.scenario.expect(probe.id()).unwrap_or_default()
    }

    /// The names that belong to one cell. `cell` may stand in a read's command; `nonce` may not.
    pub(super) fn cell_vars(&self, owner: &impl Display) -> Result<Vars> {
        let derive = |purpose: &str| digest::word(&format!("{} {owner} {purpose}", self.seed));
        let mut vars = self.vars.with("cell", derive("cell"));
        vars.set("nonce", derive("nonce"));
        vars.set("new", derive("nonce"));
        vars.set("task", format!("Do task {}.", derive("task")));
        let login = vars.text(&self.host.file.state.login_content);
        vars.set("login_content", self.host.source.place(&["state", "login_content"], login)?);
        Ok(vars)
    }
}

fn base_vars(scenario: &Scenario, host: &Host, files: &SubjectFiles, places: &Places) -> Result<Vars> {
    let mut vars = places.vars();
    vars.set("here", files.here.display().to_string());
    vars.set("key_env", &host.file.model.key_env);
    if let Some(context) = scenario.file.guard.as_ref().and_then(|guard| guard.context.as_ref()) {
        vars.set("prompt", &context.prompt);
    }
    let state = &host.file.state;
    for (name, template, keys) in [
        ("config_dir", &host.file.model.config_dir, ["model", "config_dir"]),
        ("host_config", &state.config, ["state", "config"]),
        ("project_config", &state.project_config, ["state", "project_config"]),
        ("login", &state.login, ["state", "login"]),
    ] {
        vars.set(name, host.source.place(&keys, vars.text(template))?);
    }
    let off_limits = scenario.role.off_limits.as_deref().unwrap_or(paths::OUTSIDE);
    let role = scenario.role.sources.last().unwrap_or(&scenario.source);
    vars.set("off_limits", role.place(&["off_limits"], vars.text(off_limits))?);
    Ok(vars)
}
