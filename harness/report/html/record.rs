//! What an auditor asks of each run: when, on what, of which files, and what was left out.

use super::NAME_WIDTH;
use super::spool::Head;
use crate::base::text::{block, line};
use crate::report::about::{self, Standing};
use crate::report::matrix::Series;
use crate::report::summary::{self, grouped};
use serde::Serialize;

#[derive(Serialize)]
pub struct Record<'a> {
    name: String,
    runs: Vec<RunView<'a>>,
    facts: Vec<Fact>,
}

#[derive(Serialize)]
struct RunView<'a> {
    address: &'a str,
    subject: String,
    standing: Standing,
    outcome: &'a str,
    tally: &'a str,
    started: String,
    time: String,
}

/// Said once for all the runs that have it.
#[derive(Serialize)]
struct Fact {
    label: String,
    /// Empty if every run has it.
    subjects: String,
    text: String,
}

impl<'a> Record<'a> {
    pub fn new(series: &Series, heads: &'a [Head], addresses: &'a [String]) -> Self {
        let subject = |at: &usize| line(&heads[*at].run.subject(), NAME_WIDTH);
        let view = |at: &usize| RunView {
            address: &addresses[*at],
            subject: subject(at),
            standing: heads[*at].standing,
            outcome: &heads[*at].outcome,
            tally: &heads[*at].tally,
            started: line(&heads[*at].run.started, NAME_WIDTH),
            time: summary::seconds(heads[*at].run.wall_ms),
        };
        let all = series.runs.iter().flat_map(|at| facts(&heads[*at]).into_iter().map(move |fact| (fact, at)));
        let shared = |((label, text), runs): ((String, String), Vec<&usize>)| {
            let subjects = Vec::from_iter(runs.into_iter().map(subject));
            let subjects = if subjects.len() == series.runs.len() { String::new() } else { subjects.join(", ") };
            (label.clone(), Fact { label: block(&label), subjects, text: block(&text) })
        };
        let by_label = grouped(grouped(all).into_iter().map(shared));
        Self {
            name: line(&series.scenario, NAME_WIDTH),
            runs: series.runs.iter().map(view).collect(),
            facts: by_label.into_iter().flat_map(|(_, facts)| facts).collect(),
        }
    }
}

fn facts(Head { run, remarks, .. }: &Head) -> Vec<(String, String)> {
    let machine = Vec::from_iter(run.machine.iter().map(|(name, version)| format!("{name} {version}"))).join(", ");
    let mut facts = vec![("role", run.role.clone())];
    facts.extend(about::on_trial(run));
    facts.extend([("repeat", about::repeat(run, None)), ("machine", machine), ("files", run.directory.clone())]);
    let digests = run.digests.iter().map(|(part, digest)| (format!("{part} digest"), digest.clone()));
    let remarks = remarks.iter().map(|remark| (remark.label.to_owned(), remark.text.clone()));
    let own = facts.into_iter().map(|(label, text)| (label.to_owned(), text));
    own.chain(digests).chain(remarks).filter(|(_, text)| !text.is_empty()).collect()
}
