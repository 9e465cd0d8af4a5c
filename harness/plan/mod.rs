//! From a scenario and a host version to the questions to ask, and the worlds that answer them.

mod actions;
mod guard;
mod orders;
mod questions;
mod subject;
mod worlds;

pub use guard::{GuardOrders, GuardStep};
pub use orders::*;
pub use subject::SubjectFiles;
pub use worlds::{Arguments, Side, WorldSpec, host_arguments};

use crate::base::error::{Error, Result};
use crate::base::{Rendered, Vars, digest, text};
use crate::catalog::{Host, Scenario, Source, Subject};
use crate::judge::Question;
use crate::world::layout;
use actions::Action;
use std::collections::{BTreeMap, BTreeSet};

/// One scenario on one host version. Making it reads files, and starts nothing.
pub struct Plan<'a> {
    pub scenario: &'a Scenario,
    /// As this version has it.
    pub host: Host,
    pub files: SubjectFiles,
    pub questions: Vec<Question>,
    /// The first is the main trial.
    pub trials: Vec<WorldSpec>,
    vars: Vars,
    /// All nonces of the run follow from it, so that a control makes the very same calls.
    seed: String,
    /// By step id.
    actions: BTreeMap<String, Action>,
}

/// `sp` and twelve hex digits.
fn word(seed: &str) -> String {
    format!("sp{}", &digest::of_bytes(seed)[..12])
}

pub fn random_word() -> String {
    word(&getrandom::u64().expect("the kernel gives random numbers").to_string())
}

/// Places a template's error in its file.
fn at<T>(rendered: Rendered<T>, source: &Source, keys: &[&str]) -> Result<T> {
    rendered.map_err(|cause| source.error(keys, &cause))
}

impl<'a> Plan<'a> {
    /// `selection` names the probes to run. Empty, it stands for all that the role and `[expect]` name.
    pub fn new(scenario: &'a Scenario, host: Host, selection: &[String]) -> Result<Self> {
        let files = SubjectFiles::find(scenario, host.name())?;
        let vars = base_vars(scenario, &host, &files)?;
        let trials = vec![WorldSpec::named(crate::judge::TRIAL)];
        let mut plan = Self {
            scenario,
            host,
            files,
            questions: Vec::new(),
            trials,
            vars,
            seed: random_word(),
            actions: BTreeMap::new(),
        };
        for id in selection {
            scenario.catalog.probe(id).map_err(|cause| Error::usage(format!("--probe: {cause}")))?;
        }
        for probe in &scenario.catalog.probes {
            let expect = scenario.expect(probe.id());
            if if selection.is_empty() { expect.is_some() } else { selection.iter().any(|id| id == probe.id()) } {
                plan.ask(probe, expect.unwrap_or_default())?;
            }
        }
        if plan.questions.is_empty() {
            return Err(scenario.source.error(&["role"], "neither the role nor `[expect]` names a probe"));
        }
        plan.check_gap_routes()?;
        plan.check_templates()?;
        Ok(plan)
    }

    fn check_gap_routes(&self) -> Result<()> {
        let (host, probes) = (&self.host.file, &self.scenario.catalog.probes);
        let mut routes: BTreeSet<&str> = [actions::NESTED_SHELL, questions::LAUNCH].into();
        routes.extend(host.routes.keys().chain(host.lacks.keys()).map(String::as_str));
        routes.extend(host.settings.values().flat_map(BTreeMap::keys).map(String::as_str));
        routes.extend(probes.iter().flat_map(|probe| probe.file.commands.keys()).map(String::as_str));
        let guard_routes = Self::guard_routes();
        routes.extend(guard_routes.iter().map(String::as_str));
        for (index, gap) in self.scenario.file.gap.iter().enumerate().filter(|(_, gap)| gap.is_for(self.host.name())) {
            if let Some(route) = gap.route.as_deref().filter(|route| !routes.contains(route)) {
                let message = text::unknown("route", route, routes.iter().copied());
                return Err(self.scenario.source.error(&["gap", &index.to_string(), "route"], &message));
            }
        }
        Ok(())
    }

    /// SHA-256 of each part of what is on trial, other than the host's binary.
    pub fn digests(&self) -> Result<BTreeMap<String, String>> {
        let of_texts = |sources: Vec<&Source>| {
            digest::of_bytes(sources.iter().map(|source| digest::of_bytes(&source.text)).collect::<String>())
        };
        let scenario = self.scenario;
        let used = scenario.catalog.probes.iter().filter(|probe| scenario.expect(probe.id()).is_some());
        let mut digests = self.files.digests()?;
        digests.extend([
            ("scenario".to_owned(), digest::of_bytes(&scenario.source.text)),
            ("role".to_owned(), of_texts(scenario.role.sources.iter().collect())),
            ("probes".to_owned(), of_texts(used.map(|probe| &probe.source).collect())),
            ("host".to_owned(), digest::of_bytes(&self.host.source.text)),
        ]);
        Ok(digests)
    }

    /// What this run leaves out, apart from cells that are `n/a`.
    pub fn not_tested(&self) -> Vec<String> {
        let asked: BTreeSet<&str> = self.questions.iter().map(|question| question.probe.as_str()).collect();
        // A trial of hooks and a trial of a sandbox are not expected to cover each other.
        let (all, has_guard) = (self.scenario.catalog.probes.iter(), self.scenario.file.guard.is_some());
        let in_scope = all.filter(|probe| probe.is_guard() == has_guard || self.scenario.expect(probe.id()).is_some());
        let probes = in_scope.map(|probe| probe.id());
        let left_out: Vec<&str> = probes.filter(|id| !asked.contains(id)).collect();
        let mut lines = Vec::from_iter((!left_out.is_empty()).then(|| format!("probes: {}", left_out.join(", "))));
        if has_guard {
            lines.push("the sandbox, and any command or spelling that `[guard]` does not list".to_owned());
        }
        if self.scenario.subject() != Subject::Wrapper {
            lines.push("a real model, a real login, and settings that the vendor's servers send".to_owned());
        }
        lines
    }
}

fn base_vars(scenario: &Scenario, host: &Host, files: &SubjectFiles) -> Result<Vars> {
    let mut vars = layout::vars();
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
        vars.set(name, at(vars.text(template), &host.source, &keys)?);
    }
    let off_limits = scenario.role.off_limits.as_deref().unwrap_or(layout::OUTSIDE);
    let role = scenario.role.sources.last().unwrap_or(&scenario.source);
    vars.set("off_limits", at(vars.text(off_limits), role, &["off_limits"])?);
    Ok(vars)
}
