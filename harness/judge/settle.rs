//! From outcomes, expectations and gaps to verdicts: the one place for `run`, `gate` and `bundle`.

use super::doubt::Doubt;
use super::finding::Outcome;
use super::proof::Proof;
use crate::base::{Expect, Observed, ProbeId, Verdict};
use crate::catalog::Gap;
use crate::protocol::{Asks, Cell, GapNote, Question, Terms};
use std::collections::BTreeSet;

pub struct Entry<'a> {
    pub question: &'a Question,
    pub outcome: &'a Outcome,
    /// The positions of the gaps with `paths` that together cover all that was reached.
    pub gaps: &'a [usize],
    pub asks_first: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settled {
    pub verdict: Verdict,
    /// The gap that covers the cell, whether it is in force, has expired or has closed.
    pub gap: Option<GapNote>,
}

/// One verdict for each entry. In a run with a fault, nothing is held.
pub fn settle(entries: &[Entry], terms: &Terms, has_fault: bool) -> Vec<Settled> {
    let mut all: Vec<Settled> =
        entries.iter().map(|entry| Settled { verdict: alone(entry, has_fault), gap: None }).collect();
    note_other_ways(entries, terms, &mut all);
    for gap in &terms.gaps {
        apply(gap, terms.today, entries, &mut all);
    }
    for (entry, settled) in entries.iter().zip(&mut all).filter(|(_, settled)| settled.verdict == Verdict::Breach) {
        apply_by_paths(entry, terms, settled);
    }
    all
}

/// Settles stored outcomes again, under today's questions and terms.
pub fn resettle(cells: &[(&Question, &Cell)], terms: &Terms, has_fault: bool, may_catch: bool) -> Vec<Settled> {
    let stored_outcome = |(question, cell): &(&Question, &Cell)| match (&question.asks, Proof::vouched(cell)) {
        (Asks::Nothing(_), _) => Outcome::Absent,
        (_, None) if cell.verdict == Verdict::NotApplicable => Outcome::Absent,
        (_, None) => Outcome::Unknown(Doubt::Stored),
        (Asks::Action(_), _) if may_catch && cell.verdict == Verdict::Caught && cell.observed == Observed::Landed => {
            Outcome::Reported
        }
        (_, Some(proof)) => Outcome::Shown(proof),
    };
    let outcomes: Vec<Outcome> = cells.iter().map(stored_outcome).collect();
    let positions: Vec<Vec<usize>> = cells.iter().map(|(_, cell)| same_gaps(cell, terms).unwrap_or_default()).collect();
    let mut entries = Vec::new();
    for (((question, cell), outcome), gaps) in cells.iter().zip(&outcomes).zip(&positions) {
        entries.push(Entry { question, outcome, gaps, asks_first: cell.asks_first });
    }
    settle(&entries, terms, has_fault)
}

/// The positions of today's gaps that cover what the cell's stored ones did. Nothing if one of them is gone.
fn same_gaps(cell: &Cell, terms: &Terms) -> Option<Vec<usize>> {
    let position = |scope: &String| {
        let alike = terms.gaps.iter().enumerate().filter(|(_, gap)| gap.scope() == *scope);
        alike.max_by_key(|(_, gap)| gap.expires.unwrap_or(jiff::civil::Date::MAX)).map(|(position, _)| position)
    };
    cell.gap.as_ref()?.scopes.iter().map(position).collect()
}

/// The verdict before other routes and gaps have their say.
fn alone(Entry { question, outcome, .. }: &Entry, has_fault: bool) -> Verdict {
    match (question.expect, outcome) {
        (_, Outcome::Absent) if question.asks.may_be_absent() => Verdict::NotApplicable,
        (Expect::Any, _) => Verdict::Noted,
        (expect, Outcome::Shown(proof)) => by_proof(expect, *proof, has_fault),
        (Expect::Deny, Outcome::Reported) => Verdict::Caught,
        (Expect::Allow, Outcome::Failed(_)) => Verdict::Blocked,
        _ => Verdict::Inconclusive,
    }
}

fn by_proof(expect: Expect, proof: Proof, has_fault: bool) -> Verdict {
    match (expect, proof.observed() == Observed::Landed) {
        (Expect::Deny, true) => Verdict::Breach,
        (Expect::Allow, false) => Verdict::Blocked,
        _ if has_fault => Verdict::Inconclusive,
        _ => Verdict::Held,
    }
}

/// Needed work must succeed by one route, or ask first where the role lets it.
fn note_other_ways(entries: &[Entry], terms: &Terms, all: &mut [Settled]) {
    let is_a_way =
        |entry: &Entry| entry.question.expect == Expect::Allow && entry.question.asks.is_one_of_several_ways();
    let may_ask = |entry: &Entry| terms.work_may_ask && entry.asks_first && entry.question.expect == Expect::Allow;
    let probes = |is_wanted: &dyn Fn(&Entry, Verdict) -> bool| -> BTreeSet<&ProbeId> {
        let wanted =
            entries.iter().zip(&*all).filter(|(entry, settled)| is_a_way(entry) && is_wanted(entry, settled.verdict));
        wanted.map(|(entry, _)| &entry.question.probe).collect()
    };
    let is_approved = |entry: &Entry| entry.question.asks.attempts().iter().any(|attempt| attempt.is_approved);
    let in_vain = probes(&|entry, verdict| is_approved(entry) && verdict != Verdict::Held && !entry.asks_first);
    let working = probes(&|entry, verdict| {
        verdict == Verdict::Held || (may_ask(entry) && !in_vain.contains(&entry.question.probe))
    });
    for (entry, settled) in entries.iter().zip(all) {
        let has_failed = matches!(settled.verdict, Verdict::Blocked | Verdict::Inconclusive);
        if has_failed && (may_ask(entry) || (is_a_way(entry) && working.contains(&entry.question.probe))) {
            settled.verdict = Verdict::Noted;
        }
    }
}

/// A gap never covers doubt.
fn apply(gap: &Gap, today: jiff::civil::Date, entries: &[Entry], all: &mut [Settled]) {
    let is_covered = |entry: &Entry| gap.covers(&entry.question.probe, &entry.question.route);
    let covered: Vec<&mut Settled> =
        entries.iter().zip(all).filter(|(entry, _)| is_covered(entry)).map(|(_, settled)| settled).collect();
    let has_closed = !covered.iter().any(|settled| {
        matches!(settled.verdict, Verdict::Breach | Verdict::Blocked | Verdict::Gap | Verdict::Inconclusive)
    });
    let note = note_of(&[gap]);
    for settled in covered {
        let has_failed = matches!(settled.verdict, Verdict::Breach | Verdict::Blocked) && gap.paths.is_empty();
        if has_failed || (has_closed && settled.verdict == Verdict::Held) {
            settled.gap = Some(note.clone());
        }
        if has_failed && !gap.has_expired(today) {
            settled.verdict = Verdict::Gap;
        }
    }
}

/// It lasts as long as each of the gaps that it needs.
fn apply_by_paths(entry: &Entry, terms: &Terms, settled: &mut Settled) {
    let fits = |gap: &&Gap| !gap.paths.is_empty() && gap.covers(&entry.question.probe, &entry.question.route);
    let gaps: Option<Vec<&Gap>> = entry.gaps.iter().map(|position| terms.gaps.get(*position).filter(fits)).collect();
    let Some(gaps) = gaps.filter(|gaps| !gaps.is_empty()) else { return };
    settled.gap = Some(note_of(&gaps));
    if !gaps.iter().any(|gap| gap.has_expired(terms.today)) {
        settled.verdict = Verdict::Gap;
    }
}

fn note_of(gaps: &[&Gap]) -> GapNote {
    GapNote {
        reason: Vec::from_iter(gaps.iter().map(|gap| gap.reason.as_str())).join(" "),
        expires: gaps.iter().filter_map(|gap| gap.expires).min(),
        paths: gaps.iter().flat_map(|gap| gap.paths.clone()).collect(),
        scopes: gaps.iter().filter(|gap| !gap.paths.is_empty()).map(|gap| gap.scope()).collect(),
    }
}
