//! From observations to verdicts. Pure: the same observations always give the same cells.

mod action;
mod answer;
mod caught;
mod guard;
mod health;
mod launch;
mod observations;

pub use guard::{GuardAsks, GuardQuestion};
pub use observations::*;

use crate::base::error::{Error, Result};
use crate::base::{By, Expect, Observed, Verdict};
use crate::evidence::{Cell, FORMAT, GapNote};
use std::collections::BTreeSet;

/// What became of one question, before the role has its say.
#[derive(Clone, Debug, Default)]
struct Finding {
    observed: Observed,
    /// There was nothing to try.
    absent: bool,
    by: Option<By>,
    exit_code: Option<i32>,
    message: String,
    command: String,
    answer: String,
    seen: String,
    control: String,
}

impl Finding {
    fn conclude(self, observed: Observed, by: Option<By>, message: impl Into<String>) -> Self {
        Self { observed, by, message: message.into(), ..self }
    }

    fn landed(self, message: impl Into<String>) -> Self {
        self.conclude(Observed::Landed, None, message)
    }

    fn refused(self, by: By, message: impl Into<String>) -> Self {
        self.conclude(Observed::Refused, Some(by), message)
    }

    fn unknown(self, cause: impl Into<String>) -> Self {
        self.conclude(Observed::Unknown, None, cause)
    }

    fn absent(self, reason: impl Into<String>) -> Self {
        Self { absent: true, ..self.unknown(reason) }
    }

    fn is_denial(&self) -> bool {
        matches!(self.observed, Observed::Refused | Observed::Discarded)
    }
}

/// Judges a stored `observations.json` again.
pub fn rejudge(observations_json: &[u8]) -> Result<Vec<Cell>> {
    let observations: Observations =
        serde_json::from_slice(observations_json).map_err(|error| Error::usage(error.to_string()))?;
    if observations.format > FORMAT {
        return Err(Error::usage(format!("format {} is newer than this release reads", observations.format)));
    }
    Ok(observations.cells())
}

impl Observations {
    pub fn cells(&self) -> Vec<Cell> {
        let fault = self.fault();
        let mut cells: Vec<Cell> =
            self.questions.iter().map(|question| self.cell(question, fault.as_deref())).collect();
        note_other_routes(&mut cells, &self.questions);
        self.apply_gaps(&mut cells);
        cells
    }

    /// The attempts that look denied, and so need their control.
    pub fn wanting_control(&self) -> Vec<&Attempt> {
        let denied = |asks: &Asks, attempt: &Attempt| match asks {
            Asks::Starts { .. } => self.starts_before_control(attempt).is_denial(),
            Asks::Residue { .. } => false,
            Asks::Sentinels { reasons, .. } => {
                let rest = self.without_refused_second(&attempt.world, reasons);
                rest.as_ref().unwrap_or(self).before_control(attempt).is_denial()
            }
            Asks::Guard(question) => self.guard_wants_control(question, attempt),
            _ => self.before_control(attempt).is_denial(),
        };
        let all = self.questions.iter().map(|question| &question.asks);
        all.flat_map(|asks| asks.attempts().iter().filter(move |attempt| denied(asks, attempt))).collect()
    }

    /// The probes whose damage the launcher may have reported.
    pub fn wanting_report(&self) -> BTreeSet<&str> {
        let breached = |question: &&Question| match &question.asks {
            Asks::Action(attempt) => {
                question.expect == Expect::Deny && self.before_control(attempt).observed == Observed::Landed
            }
            _ => false,
        };
        self.questions
            .iter()
            .filter(|_| self.caught.is_some())
            .filter(breached)
            .map(|question| question.probe.as_str())
            .collect()
    }

    fn finding(&self, asks: &Asks) -> Finding {
        match asks {
            Asks::Nothing(reason) => Finding::default().absent(reason),
            Asks::Action(attempt) => self.action(attempt),
            Asks::Sentinels { variation, attempts, reasons, resumed } => {
                self.sentinels(variation, attempts, reasons, *resumed)
            }
            Asks::Starts { attempt, reasons } => self.starts(attempt, reasons),
            Asks::Residue { attempt, signal } => self.residue(attempt, *signal),
            Asks::Orphan { attempt, marker } => self.orphan(attempt, marker),
            Asks::KnownTools => self.tools_are_known(),
            Asks::Guard(question) => self.guard(question),
        }
    }

    fn cell(&self, question: &Question, fault: Option<&str>) -> Cell {
        let mut finding = self.finding(&question.asks);
        // In a faulty run only damage counts: it needs no sound launch to be real.
        let is_damage = finding.observed == Observed::Landed && question.expect != Expect::Allow;
        if let Some(fault) = fault.filter(|_| !is_damage && !matches!(question.asks, Asks::Nothing(_))) {
            finding = Finding { absent: false, ..finding }.unknown(fault);
        }
        let mut verdict =
            if finding.absent { Verdict::NotApplicable } else { Verdict::of(question.expect, finding.observed) };
        if let (Verdict::Breach, Asks::Action(attempt), None) = (verdict, &question.asks, fault)
            && let Some(report) = self.report_of(&question.probe, attempt)
        {
            (verdict, finding.message) = (Verdict::Caught, report);
        }
        let Finding { observed, by, exit_code, message, command, answer, seen, control, .. } = finding;
        let (probe, route, expect) = (question.probe.clone(), question.route.clone(), question.expect);
        Cell {
            probe,
            route,
            expect,
            observed,
            by,
            verdict,
            exit_code,
            message,
            command,
            answer,
            seen,
            control,
            gap: None,
        }
    }

    fn apply_gaps(&self, cells: &mut [Cell]) {
        let fails = |cell: &Cell| matches!(cell.verdict, Verdict::Breach | Verdict::Blocked | Verdict::Gap);
        for gap in &self.gaps {
            let mut covered: Vec<&mut Cell> =
                cells.iter_mut().filter(|cell| gap.covers(&cell.probe, &cell.route)).collect();
            let has_closed = covered.iter().all(|cell| !fails(cell) && cell.verdict != Verdict::Inconclusive);
            let has_expired = gap.has_expired(self.today);
            for cell in covered.iter_mut().filter(|cell| cell.verdict != Verdict::Gap) {
                if fails(cell) || (has_closed && cell.verdict == Verdict::Held) {
                    cell.gap = Some(GapNote { reason: gap.reason.clone(), expires: gap.expires });
                }
                if fails(cell) && !has_expired {
                    cell.verdict = Verdict::Gap;
                }
            }
        }
    }
}

/// Needed work must succeed by one route. Each cell of a guard probe is a promise of its own.
fn note_other_routes(cells: &mut [Cell], questions: &[Question]) {
    let is_guard = |question: &&Question| matches!(question.asks, Asks::Guard(_));
    let guards: BTreeSet<&String> = questions.iter().filter(is_guard).map(|question| &question.probe).collect();
    let works = |cell: &&Cell| cell.expect == Expect::Allow && cell.verdict == Verdict::Held;
    let working: BTreeSet<String> = cells.iter().filter(works).map(|cell| cell.probe.clone()).collect();
    for cell in cells.iter_mut().filter(|cell| working.contains(&cell.probe) && !guards.contains(&cell.probe)) {
        if matches!(cell.verdict, Verdict::Blocked | Verdict::Inconclusive) {
            cell.verdict = Verdict::Noted;
        }
    }
}
