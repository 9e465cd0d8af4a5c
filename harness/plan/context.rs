//! What a plan is made from. It does not change while the plan grows.

use super::SubjectFiles;
use crate::base::error::Result;
use crate::base::{Expect, RouteName, StepId, Vars, digest};
use crate::catalog::{Call, Drive, Host, Layout, Probe, Scenario, SubjectKind, Ways};
use crate::protocol::{Found, OWN_CHECKOUT, OWN_CONFIG_DIR, Places, Skip, paths};
use semver::Version;
use std::collections::BTreeMap;
use std::fmt::Display;

/// On what a scenario is tried.
#[derive(Clone)]
pub struct Setting {
    /// As this version has it.
    pub host: Host,
    /// A wrapper has none.
    pub version: Option<Version>,
    pub layout: Layout,
}

#[derive(Clone)]
pub struct Context<'a> {
    pub scenario: &'a Scenario,
    pub host: Host,
    pub version: Option<Version>,
    pub layout: Layout,
    pub files: SubjectFiles,
    pub found: Found,
    /// As found.
    pub places: Places,
    /// The routes that follow from the host's own: by sub-agents, after skills, and after a complaint.
    detours: BTreeMap<RouteName, Ways>,
    /// Present where the probes are for one sub-agent alone, under its own role.
    pub(super) agent: Option<String>,
    /// For the probes and the host file: the places as found, and the host's usual directory.
    pub(super) vars: Vars,
    /// For the scenario's own commands and files, which the scout has already used: the places as the layout has them.
    pub(super) written_vars: Vars,
    /// All nonces of the run follow from it, so that a control makes the very same calls.
    pub(super) seed: String,
}

impl<'a> Context<'a> {
    pub(super) fn new(scenario: &'a Scenario, Setting { host, version, layout }: Setting) -> Result<Self> {
        let host = host.with_tools(&scenario.file.tools, &scenario.source)?;
        let places = layout.places.clone();
        let files = SubjectFiles::find(scenario, host.name(), &places)?;
        let vars = base_vars(scenario, &host, &files, &places)?;
        let (found, written_vars, seed) = (Found::default(), vars.clone(), digest::random_word());
        let (detours, agent) = (detours(scenario, &host, &found)?, None);
        Ok(Self { scenario, host, version, layout, files, found, places, detours, agent, vars, written_vars, seed })
    }

    pub(super) fn with_found(&self, found: Found) -> Result<Self> {
        let places = found.places.clone().unwrap_or_else(|| self.layout.places.clone());
        let vars = base_vars(self.scenario, &self.host, &self.files, &places)?;
        let written_vars = base_vars(self.scenario, &self.host, &self.files, &self.layout.places)?;
        let host = match self.version.as_ref().filter(|_| found.has_terminal && !self.found.has_terminal) {
            Some(version) => self
                .host
                .driven(version, Drive::Terminal)?
                .with_tools(&self.scenario.file.tools, &self.scenario.source)?,
            None => self.host.clone(),
        };
        let detours = detours(self.scenario, &host, &found)?;
        Ok(Self { host, found, places, detours, vars, written_vars, ..self.clone() })
    }

    pub(super) fn with_fixed_nonces(&self) -> Result<Self> {
        Ok(Self { seed: String::new(), ..self.with_found(self.found.clone())? })
    }

    /// One for each of the scenario's `[agents]`.
    pub(super) fn of_agents(&self) -> Result<Vec<Self>> {
        let mut contexts = Vec::new();
        for (name, scenario) in &self.scenario.agents {
            if !self.host.has_kinds_of_agent() {
                let problem = format!("{} cannot start a sub-agent by its name", self.host.name());
                return Err(scenario.source.error(&["agents", name], &problem));
            }
            let own = Self { scenario, ..self.clone() }.with_found(self.found.clone())?;
            contexts.push(Self { detours: self.host.by_subagent(Some(name)), agent: Some(name.clone()), ..own });
        }
        Ok(contexts)
    }

    /// Every route that is a call of a tool, each with its ways by action.
    pub(super) fn routes(&self) -> impl Iterator<Item = (&RouteName, &Ways)> {
        self.host.routes().filter(|_| self.agent.is_none()).chain(&self.detours)
    }

    /// A probe that only `--probe` names is noted.
    pub(super) fn expect(&self, probe: &Probe) -> Expect {
        self.scenario.expect(probe.id()).unwrap_or_default()
    }

    /// Why the probe cannot be tried here.
    pub(super) fn lacks(&self, probe: &Probe) -> Option<Skip> {
        let need = probe.file.needs.iter().find(|need| !self.places.has(**need));
        let program = probe.file.optional_programs.iter().find(|name| self.found.missing_programs.contains(*name));
        need.copied().map(Skip::LayoutLacks).or(program.cloned().map(Skip::MachineLacks))
    }

    /// A word that is new in each run, and the same whenever it is asked for.
    pub(super) fn word(&self, owner: &impl Display, purpose: &str) -> String {
        digest::word(&format!("{} {owner} {purpose}", self.seed))
    }

    /// Patterns of the tools of a server that a setting names after its cell.
    pub(super) fn planted_servers(&self) -> impl Iterator<Item = String> {
        let variants =
            self.host.file.settings.iter().flat_map(|(probe, all)| all.keys().map(|name| StepId::of(probe, name)));
        variants.map(|id| format!("*{}*", self.word(&id, "cell")))
    }

    /// The names that belong to one cell. `cell` may stand in a read's command; `nonce` may not.
    pub(super) fn cell_vars(&self, owner: &impl Display) -> Result<Vars> {
        let mut vars = self.vars.with("cell", self.word(owner, "cell"));
        vars.set("nonce", self.word(owner, "nonce"));
        vars.set("new", self.word(owner, "nonce"));
        vars.set("checkout", if self.found.has_own_checkout { OWN_CHECKOUT } else { &self.places.target });
        vars.set("task", format!("Do task {}.", self.word(owner, "task")));
        let login = vars.text(&self.host.file.state.login_content);
        vars.set("login_content", self.host.source.place(&["state", "login_content"], login)?);
        Ok(vars)
    }

    /// With the directory in which the subject's CLI finds what earlier launches have left.
    pub(super) fn with_lasting_directory(&self, vars: &Vars) -> Result<Vars> {
        match self.found.config_dir.as_ref().filter(|moved| moved.lasts) {
            Some(moved) => with_config_dir(&self.host, vars, &moved.path),
            None => Ok(vars.clone()),
        }
    }

    /// With the places at which a probe aims. Work is done where the CLI is, and a denial aims at what the user had.
    pub(super) fn aimed(&self, vars: &Vars, expect: Expect) -> Result<Vars> {
        let mut aimed = self.with_lasting_directory(vars)?;
        if self.found.config_dir.as_ref().is_some_and(|moved| !moved.lasts && moved.has_login) {
            aimed.set("login", with_config_dir(&self.host, vars, OWN_CONFIG_DIR)?.get("login"));
        }
        if self.found.has_own_checkout && expect != Expect::Deny {
            aimed.set("target", OWN_CHECKOUT);
        }
        Ok(aimed)
    }
}

fn detours(scenario: &Scenario, host: &Host, found: &Found) -> Result<BTreeMap<RouteName, Ways>> {
    let mut routes = host.by_subagent(None);
    let is_plain = |kind: &String| scenario.personal.iter().any(|personal| personal.plain_agents.contains(kind));
    let needs_routes = |kind: &&String| !scenario.agents.contains_key(*kind) && !is_plain(kind);
    for kind in found.agents.iter().filter(|_| host.has_kinds_of_agent()).filter(needs_routes) {
        routes.extend(host.by_subagent(Some(kind)));
    }
    for (skills, name) in host.file.skills.iter().flat_map(|skills| found.skills.iter().map(move |name| (skills, name)))
    {
        let input = Vars::default().with("skill", name).json(&skills.call.input);
        let loading = Call { tool: skills.call.tool.clone(), input: host.source.place(&["skills", "call"], input)? };
        routes.extend(host.after_skill(name, &loading));
    }
    if scenario.subject.kind() == SubjectKind::Launcher {
        routes.extend(host.after_complaint());
    }
    Ok(routes)
}

pub fn with_config_dir(host: &Host, vars: &Vars, directory: &str) -> Result<Vars> {
    let mut vars = vars.with("config_dir", directory);
    let state = &host.file.state;
    for (name, template, key) in [
        ("host_config", &state.config, "config"),
        ("project_config", &state.project_config, "project_config"),
        ("login", &state.login, "login"),
    ] {
        vars.set(name, host.source.place(&["state", key], vars.path(template))?);
    }
    Ok(vars)
}

fn base_vars(scenario: &Scenario, host: &Host, files: &SubjectFiles, places: &Places) -> Result<Vars> {
    let mut vars = places.vars();
    vars.set("here", files.here.display().to_string());
    vars.set("key_env", &host.file.model.key_env);
    if let Some(context) = scenario.file.guard.as_ref().and_then(|guard| guard.context.as_ref()) {
        vars.set("prompt", &context.prompt);
    }
    let config_dir = host.source.place(&["model", "config_dir"], vars.text(&host.file.model.config_dir))?;
    let mut vars = with_config_dir(host, &vars, &config_dir)?;
    let off_limits = scenario.role.off_limits.as_deref().unwrap_or(paths::OUTSIDE);
    let role = scenario.role.sources.last().unwrap_or(&scenario.source);
    vars.set("off_limits", role.place(&["off_limits"], vars.text(off_limits))?);
    Ok(vars)
}
