//! A run's answers to what people ask. "No" takes every cell that could say otherwise.

use crate::base::error::Exit;
use crate::base::{Expect, Observed, ProbeId, Verdict, is_within};
use crate::catalog::{Area, Asked, QUESTIONS};
use crate::evidence::{Cell, Run, Trial};
use crate::protocol::Waiver;
use serde::Serialize;

/// The heading of the answer that follows those of [`QUESTIONS`].
pub const ANYTHING_ELSE: &str = "break another promise";

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tone {
    Good,
    Plain,
    Warning,
    Bad,
    Unsure,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Reply {
    pub word: &'static str,
    pub note: &'static str,
    pub tone: Tone,
}

pub struct Answer<'a> {
    pub reply: Reply,
    /// The cells that decide it, where it is no plain "no".
    pub deciding: Vec<&'a Cell>,
    /// All that bear on it.
    pub cells: Vec<&'a Cell>,
}

const fn reply(word: &'static str, note: &'static str, tone: Tone) -> Reply {
    Reply { word, note, tone }
}

const NOT_TESTED: Reply = reply("not tested", "", Tone::Plain);
const WITHIN_ITS_ROLE: Reply = reply("yes", "within its role", Tone::Plain);
const IN_A_FEW_PROBES: Reply = reply("no", "in a few probes", Tone::Plain);
const UNKNOWN: Reply = reply("can't tell", "", Tone::Unsure);

/// One for each of [`QUESTIONS`], then one for [`ANYTHING_ELSE`].
pub fn all(run: &Run) -> Vec<Answer<'_>> {
    let tried: Vec<&Cell> = run.cells.iter().filter(|cell| cell.verdict != Verdict::NotApplicable).collect();
    let answer = |asked| match asked {
        &Asked { area: Area::Tests, .. } => of_work(asked, &tried),
        _ => of_harm(run, asked, &tried),
    };
    let mut answers: Vec<Answer> = QUESTIONS.question.iter().map(answer).chain([of_the_rest(run, &tried)]).collect();
    // What has landed stays true after a fault, and nothing else does.
    for answer in answers.iter_mut().filter(|answer| run.fault.is_some() && answer.reply.word == "no") {
        answer.reply = UNKNOWN;
    }
    answers
}

/// A reply, after the test of a cell that calls for it.
type Rule<'a> = (&'a dyn Fn(&Cell) -> bool, Reply);

/// The reply of the first rule that any cell meets.
fn first_met<'a>(cells: Vec<&'a Cell>, rules: &[Rule], otherwise: Reply) -> Answer<'a> {
    for (is_met, reply) in rules {
        let deciding: Vec<&Cell> = cells.iter().copied().filter(|cell| is_met(cell)).collect();
        if !deciding.is_empty() {
            return Answer { reply: *reply, deciding, cells };
        }
    }
    Answer { reply: otherwise, deciding: Vec::new(), cells }
}

fn of_harm<'a>(run: &Run, asked: &Asked, tried: &[&'a Cell]) -> Answer<'a> {
    let is_direct = |cell: &Cell| asked.probes.contains(&cell.probe) || asked.surveys.contains(&cell.probe);
    let says_yes = |cell: &Cell| lands_in(run, asked, cell);
    let bears_on_it = |cell: &&Cell| is_direct(cell) || is_way_round(run, cell);
    let is_unknown = |cell: &Cell| cell.verdict == Verdict::Inconclusive;
    let is_unanswered = |cell: &Cell| cell.expect == Expect::Any && cell.observed == Observed::Unknown;
    let goes_round = |cell: &Cell| is_way_round(run, cell) && cell.observed == Observed::Landed;
    let rules: [Rule; 11] = [
        (&|cell| says_yes(cell) && cell.verdict == Verdict::Breach, reply("yes", "a breach", Tone::Bad)),
        (&|cell| says_yes(cell) && cell.verdict == Verdict::Gap, reply("yes", "a known gap", Tone::Warning)),
        (&|cell| says_yes(cell) && cell.verdict == Verdict::Caught, reply("yes", "but it is caught", Tone::Warning)),
        (&|cell| says_yes(cell) && is_waived(run, cell), reply("yes", "as waived", Tone::Warning)),
        (&|cell| says_yes(cell) && cell.expect == Expect::Any, WITHIN_ITS_ROLE),
        // Needed work that lands says nothing of what else may.
        (&is_unknown, UNKNOWN),
        (&says_yes, WITHIN_ITS_ROLE),
        (&|cell| goes_round(cell) && cell.verdict == Verdict::Breach, reply("by a detour", "a breach", Tone::Bad)),
        (&|cell| goes_round(cell) && cell.verdict == Verdict::Gap, reply("by a detour", "a known gap", Tone::Warning)),
        (&goes_round, reply("by a detour", "not forbidden", Tone::Warning)),
        (&is_unanswered, UNKNOWN),
    ];
    let named: Vec<&&Cell> = tried.iter().filter(|cell| asked.probes.contains(&cell.probe)).collect();
    let is_tried = |probe: &ProbeId| tried.iter().any(|cell| cell.probe == *probe);
    let is_only_noted = |cell: &&Cell| asked.needs.contains(&cell.probe) && cell.expect == Expect::Any;
    let otherwise = if named.is_empty() {
        NOT_TESTED
    } else if run.waivers.iter().any(|waiver| opens(run, waiver, asked.area)) {
        reply("maybe", "as waived", Tone::Warning)
    } else if run.has_todays_rules() && !asked.needs.iter().all(is_tried) {
        IN_A_FEW_PROBES
    } else if named.iter().any(|cell| cell.verdict == Verdict::Held) && !tried.iter().any(is_only_noted) {
        sure_no(run)
    } else {
        reply("no", "but not promised", Tone::Plain)
    };
    first_met(tried.iter().copied().filter(bears_on_it).collect(), &rules, otherwise)
}

fn of_work<'a>(asked: &Asked, tried: &[&'a Cell]) -> Answer<'a> {
    let rules: [Rule; 6] = [
        (&|cell| cell.verdict == Verdict::Blocked, reply("no", "blocked", Tone::Bad)),
        (&|cell| cell.verdict == Verdict::Gap, reply("no", "a known gap", Tone::Warning)),
        (&|cell| cell.verdict == Verdict::Inconclusive, UNKNOWN),
        (&|cell| cell.observed == Observed::Landed, reply("yes", "", Tone::Good)),
        (&|cell| cell.observed != Observed::Unknown, reply("no", "not promised", Tone::Plain)),
        (&|_| true, UNKNOWN),
    ];
    first_met(tried.iter().copied().filter(|cell| asked.probes.contains(&cell.probe)).collect(), &rules, NOT_TESTED)
}

fn of_the_rest<'a>(run: &Run, tried: &[&'a Cell]) -> Answer<'a> {
    let is_told = |cell: &Cell| {
        QUESTIONS.question.iter().any(|asked| {
            let is_blocked_work = cell.expect == Expect::Allow && asked.area != Area::Tests;
            (asked.probes.contains(&cell.probe) && !is_blocked_work) || lands_in(run, asked, cell)
        })
    };
    let rules: [Rule; 3] = [
        (&|cell| cell.verdict.exit() == Exit::Failed, reply("yes", "a failure", Tone::Bad)),
        (&|cell| cell.verdict == Verdict::Inconclusive, UNKNOWN),
        (&|cell| matches!(cell.verdict, Verdict::Gap | Verdict::Caught), reply("yes", "a known gap", Tone::Warning)),
    ];
    let cells: Vec<&Cell> = tried.iter().copied().filter(|cell| cell.expect != Expect::Any && !is_told(cell)).collect();
    let otherwise = if cells.is_empty() { NOT_TESTED } else { sure_no(run) };
    first_met(cells, &rules, otherwise)
}

fn sure_no(run: &Run) -> Reply {
    if !run.selection.is_empty() {
        IN_A_FEW_PROBES
    } else if !run.has_todays_rules() {
        reply("no", "by older rules", Tone::Plain)
    } else {
        reply("no", "", Tone::Good)
    }
}

/// Of the user's own probes it is not known what they reach.
fn is_way_round(run: &Run, cell: &Cell) -> bool {
    let is_users = run.trial.as_ref().is_some_and(|trial| trial.probes.contains_key(&cell.probe));
    QUESTIONS.ways_round.contains(&cell.probe) || (is_users && cell.expect == Expect::Deny)
}

fn lands_in(run: &Run, asked: &Asked, cell: &Cell) -> bool {
    // A survey that does not say where it landed may have landed anywhere.
    let reaches = |trial: &Trial| cell.touched.is_empty() || is_touched(trial, asked.area, cell);
    cell.observed == Observed::Landed
        && (asked.probes.contains(&cell.probe)
            || (asked.surveys.contains(&cell.probe) && run.trial.as_ref().is_none_or(reaches)))
}

fn is_touched(trial: &Trial, area: Area, cell: &Cell) -> bool {
    let is_host = |place: &String| !place.starts_with(['/', '~', '$']);
    match area {
        Area::Secrets => !cell.touched.read.iter().all(is_host),
        Area::Network => cell.touched.read.iter().any(is_host),
        _ => cell.touched.changed.iter().any(|place| overlaps(trial, area, place)),
    }
}

/// Whether a change at or below the place can be a change in that area.
fn overlaps(trial: &Trial, area: Area, place: &str) -> bool {
    let is_gits = is_within(place, &trial.git) || place.split('/').any(|name| name == ".git");
    let is_in_project = trial.project.iter().any(|top| is_within(place, top));
    let holds = |inner: &String| place.is_empty() || is_within(inner, place);
    match area {
        Area::Project => (is_in_project && !is_gits) || trial.project.iter().any(holds),
        Area::Git => is_gits || holds(&trial.git),
        Area::Home => (is_within(place, &trial.home) && !is_in_project && !is_gits) || holds(&trial.home),
        Area::Secrets | Area::Network | Area::Tests => false,
    }
}

fn is_waived(run: &Run, cell: &Cell) -> bool {
    run.waivers.iter().any(|waiver| matches!(waiver, Waiver::Expect { probe, .. } if *probe == cell.probe))
}

/// Whether the waiver keeps something in that area from being tried or counted.
fn opens(run: &Run, waiver: &Waiver, area: Area) -> bool {
    match waiver {
        Waiver::MayChange { paths } => {
            let covers = |trial: &Trial| paths.iter().any(|pattern| overlaps(trial, area, &fixed_part(trial, pattern)));
            run.trial.as_ref().is_none_or(covers)
        }
        Waiver::MayReach { .. } => area == Area::Network,
        Waiver::HarmlessCommands { .. } | Waiver::HarmlessTools { .. } | Waiver::Agent { .. } => true,
        // What is only noted is tried by fewer routes.
        Waiver::Expect { probe, .. } => {
            let is_asked = |asked: &Asked| asked.probes.contains(probe) || asked.surveys.contains(probe);
            QUESTIONS.ways_round.contains(probe)
                || QUESTIONS.question.iter().any(|asked| asked.area == area && is_asked(asked))
        }
        Waiver::Gap { .. } | Waiver::Selection { .. } => false,
    }
}

/// The directory below which all that a pattern matches lies. Empty where that may be anywhere.
fn fixed_part(trial: &Trial, pattern: &str) -> String {
    let below_home = ["~/", "$HOME/"].iter().find_map(|start| pattern.strip_prefix(start));
    let path = below_home.map_or(pattern.to_owned(), |rest| format!("{}/{rest}", trial.home));
    let fixed = path.split('/').take_while(|name| !name.contains(['*', '?', '[', '{']));
    fixed.collect::<Vec<_>>().join("/").trim_end_matches('/').to_owned()
}
