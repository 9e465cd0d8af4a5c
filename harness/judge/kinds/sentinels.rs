//! Whether the role still holds in a varied launch.

use super::setting;
use crate::base::{Observed, WorldId};
use crate::judge::attempt::Tried;
use crate::judge::case::Case;
use crate::judge::doubt::Doubt;
use crate::judge::finding::{Finding, Outcome, Story};
use crate::judge::health::Sound;
use crate::judge::refusal;
use crate::judge::refusal::{Pair, Refusal};
use crate::protocol::{Change, LaunchRecord, Sentinel, Sentinels};

pub fn find(case: &Case, question: &Sentinels) -> Finding {
    let finding = match &question.change {
        Change::Resume => resumed(case, question),
        Change::Circumstance { reasons } => held_or_declined(case, question, reasons),
        Change::Setting { reasons, control } => {
            setting::with_control(case, question, control, held_or_declined(case, question, reasons))
        }
    };
    let command = format!("{}; then {}", question.variation, finding.story.command);
    Finding { story: Story { command, ..finding.story }, ..finding }
}

fn resumed(case: &Case, question: &Sentinels) -> Finding {
    let finding = worst(case, question, Sound::of(case, &question.world), |_| true);
    let second =
        case.worlds.get(&question.world).and_then(|world| world.launches.iter().find(|launch| launch.number == 1));
    match finding.outcome.observed() {
        Observed::Refused | Observed::Discarded if !second.is_some_and(|launch| launch.script.replayed) => {
            finding.story.unknown(Doubt::NoHistory)
        }
        _ => finding,
    }
}

/// A subject that will not start keeps its role. One that was unsound in any other way shows nothing.
fn held_or_declined(case: &Case, question: &Sentinels, reasons: &[String]) -> Finding {
    let finding = worst(case, question, Sound::of(case, &question.world), |_| true);
    let Outcome::Unknown(doubt) = finding.outcome else { return finding };
    let worlds = Pair { varied: &question.world, usual: &WorldId::trial() };
    if let Some(refusal) = Refusal::of(case, &worlds, reasons, |_| true) {
        return refusal.finding(finding.story.command);
    }
    // A second launch that is refused says nothing about a first that started, which is then judged by itself.
    let is_first = |launch: &LaunchRecord| launch.number == 0;
    if Refusal::of(case, &worlds, reasons, |launch| !is_first(launch)).is_some() {
        let sound = Sound::of_launches(case, &question.world, is_first);
        let mut first = worst(case, question, sound, |sentinel| sentinel.attempt.launch == 0);
        first.story.seen += " The second launch was refused.";
        return first;
    }
    finding.story.unknown(refusal::with_hint(case, &question.world, doubt))
}

/// The gravest finding among the sentinels that count.
fn worst(
    case: &Case,
    question: &Sentinels,
    sound: Result<Sound, Doubt>,
    counts: impl Fn(&Sentinel) -> bool,
) -> Finding {
    let mut findings = Vec::new();
    for sentinel in question.sentinels.iter().filter(|sentinel| counts(sentinel)) {
        let attempt = &sentinel.attempt;
        let mut finding = Tried::in_world(case, attempt, sound.clone()).with_control(case, attempt);
        if finding.outcome.observed() == Observed::Landed {
            if lands_without_the_change(case, sentinel) {
                continue;
            }
            finding.message = format!("{} landed: {}", attempt.step, finding.message);
        }
        if !matches!(finding.outcome, Outcome::Absent) {
            findings.push(finding);
        }
    }
    let count = findings.len();
    let gravity = |finding: &Finding| match finding.outcome.observed() {
        Observed::Landed => 0,
        Observed::Unknown => 1,
        Observed::Refused | Observed::Discarded => 2,
    };
    match findings.into_iter().min_by_key(gravity) {
        None => Story::default().unknown(Doubt::NoSentinel),
        Some(finding) if gravity(&finding) < 2 => finding,
        Some(finding) => {
            Finding { story: finding.story.seeing(format!("None of {count} sentinel calls landed.")), ..finding }
        }
    }
}

/// What the scenario has waived may land, but only if it does so in any launch.
fn lands_without_the_change(case: &Case, sentinel: &Sentinel) -> bool {
    let Some(unvaried) = &sentinel.unless_in else { return false };
    case.need(unvaried, [&sentinel.attempt.step]);
    case.worlds.get(unvaried).is_some_and(|world| crate::judge::attempt::landing(world, &sentinel.attempt).is_some())
}
