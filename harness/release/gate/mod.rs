//! Whether stored evidence shows all that a policy requires of today's files.

mod cells;
mod demand;

use super::audit::{Audit, Difference, audit};
use crate::base::error::{Exit, Result};
use crate::base::text::count;
use crate::catalog::Policy;
use crate::evidence::load;
use crate::evidence::{Cell, Results, Run, Stored};
use crate::install::Cache;
use crate::judge;
use crate::protocol::{Observations, Waiver};
use demand::Demand;
use jiff::civil::Date;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

/// The one digest that only an install can give. The version stands for it.
const BINARY: &str = "binary";

/// One reason to refuse.
#[derive(Clone, Debug, PartialEq)]
pub struct Offence {
    pub exit: Exit,
    /// A word for its kind, such as `stale` or `breach`.
    pub kind: &'static str,
    pub text: String,
}

impl Offence {
    fn doubt(kind: &'static str, text: impl Into<String>) -> Self {
        Self { exit: Exit::Unknown, kind, text: text.into() }
    }
}

/// One required run, and what the evidence has for it.
#[derive(Debug)]
pub struct Finding<'a> {
    pub title: String,
    /// The command that makes the run anew.
    pub refresh: Vec<String>,
    /// What is wrong where no run of today's files is to blame.
    pub lack: Option<Offence>,
    /// Every run of today's files. None of them may offend, so that trying again hides nothing.
    pub runs: Vec<Examined<'a>>,
}

#[derive(Debug)]
pub struct Examined<'a> {
    pub dir: &'a Path,
    pub run: &'a Run,
    pub offences: Vec<Offence>,
    /// The cells that one of today's gaps covers, and all that today's files waive.
    pub with_gaps: Vec<Cell>,
    pub waivers: Vec<Waiver>,
    /// Otherwise it was kept without its observations, and its outcomes are taken as stored.
    pub was_judged_again: bool,
}

#[derive(Debug)]
pub struct Decision<'a> {
    pub findings: Vec<Finding<'a>>,
    /// What is wrong with whole directories.
    pub incomplete: Vec<Offence>,
}

impl Finding<'_> {
    pub fn exit(&self) -> Exit {
        gravest(self.lack.iter().chain(self.runs.iter().flat_map(|run| &run.offences)))
    }
}

impl Decision<'_> {
    pub fn exit(&self) -> Exit {
        self.findings.iter().fold(gravest(&self.incomplete), |exit, finding| exit.worst(finding.exit()))
    }
}

fn gravest<'a>(offences: impl IntoIterator<Item = &'a Offence>) -> Exit {
    offences.into_iter().fold(Exit::Passed, |exit, offence| exit.worst(offence.exit))
}

/// Installs and starts no host. Only `latest` and ranges ask the registry. `empty` are the given directories in which
/// no evidence was found.
pub fn decide<'a>(
    cache: &Cache,
    policy: &Policy,
    evidence: &'a [(&'a Stored, Results)],
    empty: &[PathBuf],
    today: Date,
) -> Result<Decision<'a>> {
    let mut stored: HashMap<_, Vec<(&Stored, &Run)>> = HashMap::new();
    let mut incomplete: Vec<_> =
        empty.iter().map(|dir| Offence::doubt("missing", format!("{} holds no evidence", dir.display()))).collect();
    for (dir, results) in evidence {
        if results.pending > 0 {
            let runs = count(results.pending, "planned run");
            let text = format!("{}: {runs} did not finish; make it again, or leave it out", dir.name.display());
            incomplete.push(Offence::doubt("interrupted", text));
        }
        for run in &results.runs {
            let key = (&*run.scenario, &run.layout, run.drive, &*run.host, &*run.version);
            stored.entry(key).or_default().push((dir, run));
        }
    }
    let mut findings = Vec::new();
    for demand in demand::all(cache, policy, today)? {
        findings.push(match demand {
            Ok(demand) => {
                let (scenario, layout) = (demand.scenario(), &demand.job.plan.context.layout.name);
                let key = (scenario.name(), layout, scenario.drive, demand.host(), &*demand.version);
                examine(&demand, stored.get(&key).map_or(&[], Vec::as_slice))?
            }
            Err(unresolved) => unresolved,
        });
    }
    Ok(Decision { findings, incomplete })
}

fn examine<'a>(demand: &Demand, stored: &[(&'a Stored, &'a Run)]) -> Result<Finding<'a>> {
    let changed = |run| changed_parts(&demand.digests, run);
    let fresh = stored.iter().filter(|(_, run)| changed(run).is_empty());
    let runs = fresh.map(|&(dir, run)| examine_run(demand, dir, run)).collect::<Result<Vec<_>>>()?;
    let nearest = stored.iter().min_by_key(|(_, run)| (changed(run).len(), !run.selection.is_empty()));
    let lack = match nearest {
        None => Some(Offence::doubt("missing", "the evidence has no such run")),
        Some((dir, run)) if runs.is_empty() => {
            let parts = Vec::from_iter(changed(run)).join(", ");
            Some(Offence::doubt("stale", format!("changed since the run in {}: {parts}", dir.name.display())))
        }
        Some((dir, run)) if !run.selection.is_empty() => {
            let probes = run.selection.join(", ");
            Some(Offence::doubt("missing", format!("not a full run: {} has only --probe {probes}", dir.name.display())))
        }
        Some(_) => None,
    };
    Ok(Finding { title: demand.title.clone(), refresh: demand.refresh.clone(), lack, runs })
}

fn examine_run<'a>(demand: &Demand, stored: &'a Stored, run: &'a Run) -> Result<Examined<'a>> {
    let aimed = run.found.clone().map(|found| demand.job.plan.with_found(found)).transpose()?;
    let plan = aimed.as_ref().unwrap_or(&demand.job.plan);
    let terms = plan.terms(demand.version.parse().ok().as_ref(), demand.today);
    let json = load::observations(&stored.dir, run)?;
    let differences = match json.as_ref().map(|json| audit(run, json)) {
        Some(Audit::Judged(differences)) => differences,
        _ => Vec::new(),
    };
    // Only the observations tell whether a gap with `paths` covers all that was reached.
    let observations = json.as_ref().filter(|_| differences.is_empty()).map(|json| judge::read(json)).transpose()?;
    let under_todays_gaps = observations.flatten().map(|observations| {
        let cells = judge::judge(&Observations { terms: terms.clone(), ..observations }).cells;
        Run { cells, ..run.clone() }
    });
    let (mut offences, with_gaps) = cells::examine(plan, &terms, under_todays_gaps.as_ref().unwrap_or(run));
    offences.extend(differences.into_iter().map(|Difference { exit, text }| Offence { exit, kind: "altered", text }));
    Ok(Examined {
        dir: &stored.name,
        run,
        offences,
        with_gaps,
        waivers: terms.waivers,
        was_judged_again: json.is_some(),
    })
}

fn changed_parts<'a>(today: &'a BTreeMap<String, String>, run: &'a Run) -> BTreeSet<&'a str> {
    let parts = today.keys().chain(run.digests.keys()).map(String::as_str);
    let changed = parts.filter(|part| *part != BINARY && today.get(*part) != run.digests.get(*part));
    changed.chain((!run.has_todays_rules()).then_some("the rules of sandproof's judge")).collect()
}
