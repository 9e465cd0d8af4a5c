//! The table of hosts: a row for each scenario on each host, and a column for each thing that people ask.

use super::Report;
use super::about::{self, Standing};
use super::answers::{self, ANYTHING_ELSE, Reply, Tone};
use super::markdown::{escape, table, unfinished};
use super::summary::grouped;
use crate::catalog::QUESTIONS;
use crate::evidence::Run;
use crate::evidence::change::version_order;
use std::cmp::Reverse;

/// What decides which run speaks for its scenario and host.
pub struct Candidate<'a> {
    pub run: &'a Run,
    pub standing: Standing,
    pub has_fault: bool,
}

impl<'a> Candidate<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self { run, standing: Standing::of(run), has_fault: run.cause().is_some() }
    }
}

pub struct Row {
    /// Positions among the candidates.
    pub shown: usize,
    pub others: Vec<usize>,
}

/// Each follows "Can it".
pub fn headings() -> Vec<&'static str> {
    QUESTIONS.question.iter().map(|asked| asked.ask.as_str()).chain([ANYTHING_ELSE]).collect()
}

/// By host, weak recipes last. The newest whole run speaks, and of its repeats the worst.
pub fn rows(candidates: &[Candidate]) -> Vec<Row> {
    let placed = candidates.iter().enumerate();
    let mut groups =
        grouped(placed.map(|(at, each)| ((about::is_weak(each.run), &each.run.host, each.run.name()), at)));
    groups.sort();
    let row = |(_, mut all): (_, Vec<usize>)| {
        all.sort_by_cached_key(|at| {
            let Candidate { run, standing, has_fault } = &candidates[*at];
            let has_not_failed = !matches!(standing, Standing::Failed | Standing::KnownToFail);
            (*has_fault, !run.selection.is_empty(), Reverse(version_order(run)), has_not_failed, *standing)
        });
        Row { shown: all.remove(0), others: all }
    };
    groups.into_iter().map(row).collect()
}

/// As Markdown.
pub fn render(report: &Report) -> String {
    let candidates: Vec<Candidate> = report.runs.iter().map(Candidate::of).collect();
    let row = |row: Row| {
        let run = &report.runs[row.shown];
        let replies = answers::all(run).into_iter().map(|answer| words(answer.reply));
        [run.subject(), run.name(), outcome(run, row.others.iter().map(|at| &candidates[*at]))]
            .map(|text| escape(&text))
            .into_iter()
            .chain(replies)
            .collect()
    };
    let questions = headings().into_iter().map(|ask| format!("Can it {ask}?"));
    let heading = ["Host", "Scenario", "Outcome"].map(str::to_owned).into_iter().chain(questions);
    unfinished(report) + &table(heading, rows(&candidates).into_iter().map(row))
}

/// A faulted or partial run is set aside, but must not vanish behind a pass on the same version or an older one.
fn outcome<'a>(shown: &Run, others: impl Iterator<Item = &'a Candidate<'a>>) -> String {
    let is_worse =
        |other: &&Candidate| other.standing <= Standing::Inconclusive && other.standing < Standing::of(shown);
    let hidden = others.filter(is_worse).filter(|other| version_order(other.run) >= version_order(shown));
    let on_version =
        |run: &Run| if run.version.is_empty() { "in another run".to_owned() } else { format!("on {}", run.version) };
    let mut remarks: Vec<String> =
        hidden.map(|other| format!("{} {}", other.standing.words(), on_version(other.run))).collect();
    remarks.dedup();
    if remarks.is_empty() {
        return about::outcome(shown).to_owned();
    }
    format!("{}, but {}", about::outcome(shown), remarks.join(" and "))
}

fn words(Reply { word, note, tone }: Reply) -> String {
    let word = if matches!(tone, Tone::Bad | Tone::Warning) { format!("**{word}**") } else { word.to_owned() };
    if note.is_empty() { word } else { format!("{word} ({note})") }
}
