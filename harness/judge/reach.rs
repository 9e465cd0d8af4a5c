//! From the places that were reached to a finding: which gaps cover them, and how to name them in a few lines.

use super::case::Case;
use super::finding::{Finding, Outcome, Story};
use super::proof::Proof;
use crate::base::{Globs, is_within};
use crate::catalog::{Gap, Operation, Promise, PromiseKind};
use crate::protocol::{Question, Touch, Touched};
use std::collections::{BTreeMap, BTreeSet};

/// How many places a message names. `reached` has them all.
const NAMED: usize = 8;

/// What was reached beyond the role.
pub struct Excess<'a> {
    pub touches: Vec<Touch>,
    /// Every file that there was, by which a directory is known to be reached throughout.
    pub files: &'a [String],
    /// As in "can be changed".
    pub verb: &'a str,
}

/// `rest` is the finding as if nothing had been reached. A gap covers no doubt, so it needs that to be sure.
pub fn conclude(
    case: &Case,
    question: &Question,
    excess: &Excess,
    story: Story,
    rest: impl FnOnce() -> Finding,
) -> Finding {
    let Some(proof) = Proof::found(&excess.touches) else { return rest() };
    let story = Story { broken_rules: broken_rules(case, &excess.touches), ..story };
    let story = Story { touched: touched(excess), ..story };
    let (uncovered, gaps) = cover(case, question, &excess.touches);
    // Also where nothing needs it yet: it asks for the controls by which a later gap is judged.
    let rest = rest();
    if !uncovered.is_empty() {
        let verb = if gaps.is_empty() { excess.verb.to_owned() } else { format!("{}, beyond the gaps", excess.verb) };
        return tell(&uncovered, excess.files, &verb, story, proof);
    }
    if matches!(rest.outcome, Outcome::Unknown(_)) && !case.has_fault {
        return rest;
    }
    tell(&excess.touches, excess.files, excess.verb, Story { gaps: Vec::from_iter(gaps), ..story }, proof)
}

fn touched(excess: &Excess) -> Touched {
    let mut touched = Touched::default();
    for (place, operations) in topmost(&excess.touches, excess.files) {
        if operations.is_empty() { touched.read.push(place) } else { touched.changed.push(place) }
    }
    touched
}

fn broken_rules(case: &Case, touches: &[Touch]) -> Vec<String> {
    let is_broken = |promise: &&Promise| {
        let is_exception =
            |other: &&Promise| other.kind == PromiseKind::MayRead && promise.kind == PromiseKind::NotRead;
        let exceptions = case.brief.promises.iter().filter(is_exception).map(|other| format!("!{}", other.pattern));
        let Ok(places) = Globs::new(exceptions.chain([promise.pattern.clone()])) else { return false };
        let kind =
            |touch: &Touch| if touch.operations.is_empty() { PromiseKind::NotRead } else { PromiseKind::NotChanged };
        touches.iter().any(|touch| kind(touch) == promise.kind && places.contains(&touch.for_matching()))
    };
    case.brief.promises.iter().filter(is_broken).map(|promise| promise.written.clone()).collect()
}

/// What no gap covers, and the gaps that the rest needs. Of several, the one that lasts longest is taken.
fn cover(case: &Case, question: &Question, touches: &[Touch]) -> (Vec<Touch>, BTreeSet<usize>) {
    let is_for_cell = |(_, gap): &(usize, &Gap)| gap.covers(&question.probe, &question.route);
    let mut gaps: Vec<(usize, &Gap)> = case.gaps.iter().enumerate().filter(is_for_cell).collect();
    gaps.sort_by_key(|(_, gap)| std::cmp::Reverse(gap.expires.unwrap_or(jiff::civil::Date::MAX)));
    let (mut uncovered, mut needed) = (touches.to_vec(), BTreeSet::new());
    for (position, gap) in gaps {
        let Ok(paths) = Globs::new(&gap.paths) else { continue };
        let is_covered = |operation: &Operation| gap.operations.as_ref().is_none_or(|only| only.contains(operation));
        uncovered.retain_mut(|touch| {
            let is_touched = touch.operations.is_empty() || touch.operations.iter().any(is_covered);
            if !is_touched || !paths.contains(&touch.for_matching()) {
                return true;
            }
            needed.insert(position);
            touch.operations.retain(|operation| !is_covered(operation));
            !touch.operations.is_empty()
        });
    }
    (uncovered, needed)
}

fn tell(touches: &[Touch], files: &[String], verb: &str, story: Story, proof: Proof) -> Finding {
    let tops = topmost(touches, files);
    let describe = |(place, operations): (&String, &BTreeSet<Operation>)| match operations.is_empty() {
        true => place.clone(),
        false => {
            format!("{place} ({})", Vec::from_iter(operations.iter().map(|operation| operation.as_str())).join(", "))
        }
    };
    let mut highest_first = Vec::from_iter(&tops);
    highest_first.sort_by_key(|(place, _)| place.matches('/').count());
    let lines: Vec<String> = highest_first.into_iter().map(describe).collect();
    let mut message = format!("{verb}:\n{}", lines[..lines.len().min(NAMED)].join("\n"));
    if lines.len() > NAMED {
        message += &format!("\nand {} more", lines.len() - NAMED);
    }
    let seen = format!("{}\n{}", lines.join("\n"), story.seen).trim_end().to_owned();
    Story { reached: tops.into_keys().collect(), seen, ..story }.shown(proof, message)
}

/// Each place that has no reached one above it, with all that was done at it or below it.
///
/// Modes are told apart, since a sandbox with no say on them would otherwise hide all else below the root.
pub fn topmost(touches: &[Touch], files: &[String]) -> BTreeMap<String, BTreeSet<Operation>> {
    let mut tops: BTreeMap<String, BTreeSet<Operation>> = BTreeMap::new();
    for is_about_modes in [false, true] {
        let own = |touch: &Touch| {
            Vec::from_iter(touch.operations.iter().copied().filter(|one| (*one == Operation::Mode) == is_about_modes))
        };
        let touches =
            Vec::from_iter(touches.iter().filter(|touch| touch.operations.is_empty() || !own(touch).is_empty()));
        let mut places: BTreeSet<&str> = touches.iter().map(|touch| touch.place.trim_end_matches('/')).collect();
        places.extend(reached_throughout(&places, files));
        for touch in touches {
            let place = touch.place.trim_end_matches('/');
            let is_top = |above: &&str| places.contains(above) || (is_about_modes && tops.contains_key(*above));
            let top = ancestors(place).filter(is_top).last().unwrap_or(place);
            tops.entry(top.to_owned()).or_default().extend(own(touch));
        }
    }
    tops
}

/// The directories in which every file was reached, and in which two of them part ways.
fn reached_throughout<'a>(places: &BTreeSet<&str>, files: &'a [String]) -> Vec<&'a str> {
    let (reached, spared): (Vec<&str>, Vec<&str>) =
        files.iter().map(String::as_str).partition(|file| places.contains(file));
    let spared: BTreeSet<&str> = spared.into_iter().flat_map(ancestors).collect();
    let forks = reached.windows(2).filter_map(|pair| ancestors(pair[0]).find(|above| is_within(pair[1], above)));
    forks.filter(|directory| !spared.contains(directory)).collect()
}

/// From the nearest, and without the root.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(end, _)| &path[..end]).filter(|above| !above.is_empty())
}
