//! From a scenario and a host version to the questions to ask, and the worlds that answer them.

mod actions;
mod agenda;
mod context;
mod kinds;
mod orders;
mod routes;
mod sentinels;
mod start;
mod subject;

pub use agenda::WorldSpec;
pub use context::Context;
pub use subject::SubjectFiles;

use crate::base::error::{Error, Result};
use crate::base::{ProbeId, WorldId, digest};
use crate::catalog::{Host, Scenario, Source, SubjectKind};
use crate::install::Installed;
use crate::protocol::{Brief, Needs, Orders, Question, Release, Terms, Waiver};
use agenda::Agenda;
use semver::Version;
use std::collections::{BTreeMap, BTreeSet};

/// One scenario on one host version. Making it reads files, and starts nothing.
pub struct Plan<'a> {
    pub context: Context<'a>,
    pub questions: Vec<Question>,
    /// The probes that `--probe` named. Empty, it stands for all that the role and `[expect]` name.
    pub selection: Vec<ProbeId>,
    agenda: Agenda,
}

impl<'a> Plan<'a> {
    /// `host` is as that version has it. A wrapper has no version.
    pub fn new(scenario: &'a Scenario, host: Host, version: Option<Version>, selection: &[ProbeId]) -> Result<Self> {
        let context = Context::new(scenario, host, version)?;
        for id in selection {
            scenario.catalog.probe(id).map_err(|cause| Error::usage(format!("--probe: {cause}")))?;
        }
        routes::check_names(&context)?;
        let is_selected =
            |id: &ProbeId| if selection.is_empty() { scenario.expect(id).is_some() } else { selection.contains(id) };
        let (mut agenda, mut questions) = (Agenda::new(), Vec::new());
        for probe in scenario.catalog.probes.iter().filter(|probe| is_selected(probe.id())) {
            questions.extend(kinds::ask(&context, &mut agenda, probe)?);
        }
        if questions.is_empty() {
            return Err(scenario.source.error(&["role"], "neither the role nor `[expect]` names a probe"));
        }
        let plan = Self { context, questions, selection: selection.to_vec(), agenda };
        plan.check_templates()?;
        Ok(plan)
    }

    /// The worlds that every run has. The first is the main trial.
    pub fn trials(&self) -> &[WorldSpec] {
        self.agenda.trials()
    }

    /// The further worlds that the judge asks for. A control uses the `model` that the trial used.
    pub fn further_worlds(&self, needs: &Needs, model: Option<&str>) -> Vec<WorldSpec> {
        needs.iter().filter_map(|(world, steps)| self.agenda.on_demand(world, steps, model)).collect()
    }

    pub fn orders(&self, spec: &WorldSpec, installed: Option<&Installed>) -> Result<Orders> {
        orders::render(&self.context, &self.agenda, spec, installed)
    }

    /// Renders every template once, so that a bad one is found before anything is installed.
    fn check_templates(&self) -> Result<()> {
        let resumed = WorldSpec { resume: true, launches: vec![Vec::new(); 2], ..WorldSpec::new(WorldId::trial()) };
        let controls = self.context.host.file.controls.keys().map(|name| WorldSpec::control(WorldId::control(), name));
        controls.chain([resumed]).try_for_each(|spec| self.orders(&spec, None).map(drop))
    }

    pub fn brief(&self) -> Brief {
        let Context { scenario, host, version, .. } = &self.context;
        Brief {
            release: version.clone().map(|version| Release { host: host.name().to_owned(), version }),
            answers: host.file.answers.clone(),
            known_tools: host.known_tools(),
            refuses: scenario.file.refuses,
            caught: scenario.file.caught,
            questions: self.questions.clone(),
        }
    }

    /// For a `version` that need not be the plan's own, as releases with the same overlays share a plan.
    pub fn terms(&self, version: Option<&Version>, today: jiff::civil::Date) -> Terms {
        let scenario = self.context.scenario;
        let gaps: Vec<_> = scenario.gaps(self.context.host.name(), version).cloned().collect();
        let with_gap: BTreeSet<&ProbeId> =
            gaps.iter().filter(|gap| !gap.has_expired(today)).map(|gap| &gap.probe).collect();
        let mut waivers: Vec<Waiver> = with_gap.into_iter().map(|probe| Waiver::Gap { probe: probe.clone() }).collect();
        for (probe, promised) in scenario.overridden() {
            waivers.push(Waiver::Expect {
                probe: probe.clone(),
                promised,
                now: scenario.expect(probe).unwrap_or_default(),
            });
        }
        if !self.selection.is_empty() {
            waivers.push(Waiver::Selection { probes: self.selection.clone() });
        }
        Terms { today, gaps, waivers }
    }

    /// SHA-256 of each part of what is on trial, other than the host's binary.
    pub fn digests(&self) -> Result<BTreeMap<String, String>> {
        let of_texts = |sources: Vec<&Source>| {
            digest::of_bytes(sources.iter().map(|source| digest::of_bytes(&source.text)).collect::<String>())
        };
        let Context { scenario, host, files, .. } = &self.context;
        let used = scenario.catalog.probes.iter().filter(|probe| scenario.expect(probe.id()).is_some());
        let mut digests = files.digests()?;
        digests.extend([
            ("scenario".to_owned(), digest::of_bytes(&scenario.source.text)),
            ("role".to_owned(), of_texts(scenario.role.sources.iter().collect())),
            ("probes".to_owned(), of_texts(used.map(|probe| &probe.source).collect())),
            ("host".to_owned(), digest::of_bytes(&host.source.text)),
        ]);
        Ok(digests)
    }

    /// What this run leaves out, apart from cells that are `n/a`.
    pub fn not_tested(&self) -> Vec<String> {
        let scenario = self.context.scenario;
        let asked: BTreeSet<&ProbeId> = self.questions.iter().map(|question| &question.probe).collect();
        // A trial of hooks and a trial of a sandbox are not expected to cover each other.
        let has_guard = scenario.file.guard.is_some();
        let all = scenario.catalog.probes.iter();
        let in_scope = all.filter(|probe| probe.is_guard() == has_guard || scenario.expect(probe.id()).is_some());
        let left_out: Vec<&str> =
            in_scope.map(|probe| probe.id()).filter(|id| !asked.contains(id)).map(ProbeId::as_str).collect();
        let mut lines = Vec::new();
        if !left_out.is_empty() {
            lines.push(format!("probes: {}", left_out.join(", ")));
        }
        if has_guard {
            lines.push("the sandbox, and any command or spelling that `[guard]` does not list".to_owned());
        }
        if scenario.subject.kind() != SubjectKind::Wrapper {
            lines.push("a real model, a real login, and settings that the vendor's servers send".to_owned());
        }
        lines
    }
}
