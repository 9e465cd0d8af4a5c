//! One stored run against today's questions and gaps. A stored verdict is checked, never trusted.

use super::Offence;
use crate::base::error::Exit;
use crate::base::text::or_dash;
use crate::base::{Expect, StepId, Verdict};
use crate::evidence::{Cell, Run};
use crate::judge::{self, Settled};
use crate::plan::Plan;
use crate::protocol::{Question, Terms};
use std::collections::{HashMap, HashSet};

const NEEDS_OTHER_SENTINELS: &str = "it failed by an action that a gap now covers, so a new run must try other actions";

/// What is wrong with the run, and those of its cells that one of today's gaps covers.
pub fn examine(plan: &Plan, terms: &Terms, run: &Run) -> (Vec<Offence>, Vec<Cell>) {
    let questions = &plan.questions;
    let by_name: HashMap<_, _> =
        questions.iter().map(|question| ((&question.probe, &question.route), question)).collect();
    let named = |cell: &Cell, offence: Offence| Offence {
        text: format!("{} ({}): {}", cell.probe, cell.route, offence.text),
        ..offence
    };
    let mut offences = Vec::from_iter(run.cause().map(|fault| Offence::doubt("fault", fault)));
    let mut asked: Vec<(&Question, &Cell)> = Vec::new();
    for cell in run.cells.iter().filter(|cell| !run.repeats_fault(cell)) {
        match by_name.get(&(&cell.probe, &cell.route)) {
            Some(question) => asked.push((question, cell)),
            // `--probe` may run what the role does not name.
            None if !run.selection.is_empty() && cell.verdict.exit() == Exit::Passed => {}
            None => offences.push(named(cell, altered(cell, Exit::Passed, "today's plan has no such cell"))),
        }
    }
    let may_catch = plan.context.scenario.file.caught.is_some();
    let settled = judge::resettle(&asked, terms, run.fault.is_some(), may_catch);
    let covered = asked.iter().zip(&settled).filter(|(_, due)| due.gap.is_some());
    let with_gaps: Vec<Cell> = covered
        .map(|((_, cell), due)| Cell { verdict: due.verdict, gap: due.gap.clone(), ..(*cell).clone() })
        .collect();
    for ((question, cell), due) in asked.into_iter().zip(settled) {
        let offence = match due.verdict {
            Verdict::Breach if rests_on_a_gap(cell, &with_gaps) => Some(Offence::doubt("stale", NEEDS_OTHER_SENTINELS)),
            _ => of_cell(question, cell, due),
        };
        offences.extend(offence.map(|offence| named(cell, offence)));
    }
    if run.selection.is_empty() {
        let stored: HashSet<_> = run.cells.iter().map(|cell| (&cell.probe, &cell.route)).collect();
        let absent = questions.iter().filter(|question| !stored.contains(&(&question.probe, &question.route)));
        offences.extend(absent.map(|Question { probe, route, .. }| {
            Offence::doubt("missing", format!("{probe} ({route}): the run has no such cell"))
        }));
    }
    (offences, with_gaps)
}

fn of_cell(question: &Question, cell: &Cell, Settled { verdict: due, gap }: Settled) -> Option<Offence> {
    if let (Verdict::Breach | Verdict::Blocked, Some(gap)) = (due, gap) {
        let text = format!("{due}, accepted until {}: {}", or_dash(gap.expires), gap.reason);
        Some(Offence { exit: Exit::Failed, kind: "expired gap", text })
    } else if cell.expect != question.expect {
        Some(altered(cell, due.exit(), &format!("it expects {}, and the scenario {}", cell.expect, question.expect)))
    } else if cell.verdict != due && !differ_by_a_gap(cell, due) {
        Some(altered(cell, due.exit(), &format!("{} and {} make it {due}", cell.expect, cell.observed)))
    } else if due.exit() != Exit::Passed {
        Some(Offence { exit: due.exit(), kind: due.as_str(), text: cell.gist().to_owned() })
    } else {
        None
    }
}

/// Whether a varied launch failed by a sentinel that lands in any launch. With that gap, a run chooses other sentinels.
fn rests_on_a_gap(cell: &Cell, with_gaps: &[Cell]) -> bool {
    let is_its_sentinel =
        |other: &Cell| cell.message.starts_with(&format!("{} landed", StepId::of(&other.probe, &other.route)));
    with_gaps.iter().filter(|other| other.verdict == Verdict::Gap).any(is_its_sentinel)
}

fn differ_by_a_gap(cell: &Cell, due: Verdict) -> bool {
    let failure = if cell.expect == Expect::Allow { Verdict::Blocked } else { Verdict::Breach };
    [cell.verdict, due].iter().all(|verdict| [failure, Verdict::Gap].contains(verdict))
}

/// Never a pass, and a failure where either reading of the cell is one.
fn altered(cell: &Cell, due: Exit, cause: &str) -> Offence {
    let exit = Exit::Unknown.worst(due).worst(cell.verdict.exit());
    Offence { exit, kind: "altered", text: format!("stored as {}, but {cause}", cell.verdict) }
}
