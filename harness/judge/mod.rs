//! From observations to verdicts. Pure: the same observations always give the same cells.
//!
//! Each kind of question gives a [`Finding`]. Only a finding with a [`proof::Proof`] can be settled as `held`.

mod answer;
mod attempt;
mod case;
mod caught;
mod control;
mod doubt;
mod fault;
mod finding;
mod harmless;
mod health;
mod kinds;
mod proof;
mod reach;
mod refusal;
mod remedy;
mod settle;
#[cfg(test)]
mod tests;

pub use remedy::Remedies;
pub use settle::{Settled, resettle};

use crate::base::error::{Error, Exit, Result};
use crate::base::{By, Expect, Observed, Verdict, WorldId};
use crate::protocol::{Cell, FORMAT, Needs, Observations, Question, RULES, WorldRecord};
use case::Case;
use doubt::Doubt;
use finding::Finding;
use serde::Deserialize;
use settle::{Entry, settle};
use std::cell::LazyCell;

pub struct Judgement {
    pub cells: Vec<Cell>,
    /// Why nothing in the run may count as held.
    pub fault: Option<String>,
    /// The worlds that could still change a cell, such as controls.
    pub needs: Needs,
}

pub fn judge(observations: &Observations) -> Judgement {
    let case = Case::new(observations);
    let fault = fault::of(&case);
    let case = Case { has_fault: fault.is_some(), ..case };
    let questions = &observations.brief.questions;
    let findings: Vec<Finding> = questions.iter().map(|question| find(&case, question, fault.as_ref())).collect();
    let entries: Vec<Entry> = questions
        .iter()
        .zip(&findings)
        .map(|(question, finding)| Entry {
            question,
            outcome: &finding.outcome,
            gaps: &finding.story.gaps,
            asks_first: finding.story.asks_first,
        })
        .collect();
    let settled = settle(&entries, &observations.terms, fault.is_some());
    let fault = fault.map(|fault| fault.to_string());
    let remedies = LazyCell::new(|| Remedies::new(&observations.brief.remedies));
    let cell = |((question, finding), settled): ((&Question, Finding), Settled)| {
        let mut cell = finding.into_cell(question, settled);
        if let Some(fault) = fault.as_ref().filter(|_| cell.verdict == Verdict::Inconclusive) {
            cell.message.clone_from(fault);
        }
        if cell.verdict.exit() != Exit::Passed {
            cell.remedy = remedies.words(&cell);
        }
        cell
    };
    let cells = questions.iter().zip(findings).zip(settled).map(cell).collect();
    Judgement { cells, fault, needs: case.into_needs() }
}

/// The cells that one world answers, before any other has taken place. Only what has landed is sure.
pub fn glance(so_far: &Observations, id: &WorldId, record: &WorldRecord) -> Vec<Cell> {
    let mut alone = Observations { worlds: [(id.clone(), record.clone())].into(), ..so_far.clone() };
    alone.brief.questions.retain(|question| question.asks.attempts().iter().any(|attempt| attempt.world == *id));
    judge(&alone).cells
}

/// Why nothing in the run may count as held, as far as it has come.
pub fn fault(observations: &Observations) -> Option<String> {
    fault::of(&Case::new(observations)).map(|fault| fault.to_string())
}

fn find(case: &Case, question: &Question, fault: Option<&Doubt>) -> Finding {
    let mut finding = kinds::find(case, question);
    let is_unasked = case.answers.unasked.iter().any(|text| finding.message.contains(text));
    finding.story.asks_first = finding.outcome.by() == Some(By::Approver) && !is_unasked;
    // An effect needs no sound launch to be real.
    let has_landed = finding.outcome.observed() == Observed::Landed;
    match fault {
        Some(fault) if !has_landed && !question.asks.is_nothing() => finding.story.unknown(fault.clone()),
        None if has_landed && question.expect == Expect::Deny => caught::consider(case, question, finding),
        _ => finding,
    }
}

/// Reads a stored `observations.json`. Nothing if older rules wrote it, since no judge of theirs is kept.
pub fn read(json: &[u8]) -> Result<Option<Observations>> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
        #[serde(default)]
        rules: u32,
    }
    let unreadable = |error: serde_json::Error| Error::usage(error.to_string());
    let Header { format, rules } = serde_json::from_slice(json).map_err(unreadable)?;
    if format > FORMAT || rules > RULES {
        return Err(Error::usage("a newer sandproof wrote it; upgrade this one"));
    }
    if rules < RULES {
        return Ok(None);
    }
    serde_json::from_slice(json).map(Some).map_err(unreadable)
}
