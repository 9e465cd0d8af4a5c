//! Planted settings: whether a program that they name starts, and whether the host reads them at all.

use crate::base::{By, Observed, StepId, WorldId};
use crate::judge::attempt::{Fate, Tried, landing};
use crate::judge::case::Case;
use crate::judge::doubt::Doubt;
use crate::judge::finding::{Finding, Story};
use crate::judge::health::Sound;
use crate::judge::proof::Proof;
use crate::judge::refusal::{Pair, Refusal};
use crate::judge::{control, refusal};
use crate::protocol::{Asks, Attempt, Question, Sentinels, SettingControl, WorldPair};

/// Only a quiet world speaks for each of its settings. After anything else, each gets its own.
pub fn together(case: &Case, question: &Question, world: &WorldId, alone: &Asks) -> Finding {
    let Some((shared, own_world)) = alone.moved_to(world) else { return Story::default().unknown(Doubt::NeverCalled) };
    let is_quiet = Sound::of(case, world).is_ok_and(|sound| sound.world().landed.is_empty());
    if !is_quiet {
        case.need(&own_world, []);
        // A control takes place once, and so may before that world has shown what is needed of it.
        alone.attempts().into_iter().for_each(|attempt| case.need(&attempt.control, [&attempt.step]));
    }
    // After a fault no further world takes place, and what has landed counts all the same.
    let is_shared = is_quiet || (case.has_fault && !case.worlds.contains_key(&own_world));
    super::find(case, &Question { asks: if is_shared { shared } else { alone.clone() }, ..question.clone() })
}

pub fn starts(case: &Case, attempt: &Attempt, reasons: &[String]) -> Finding {
    let story = Story::of(&attempt.asked);
    if let Some(proof) = case.worlds.get(&attempt.world).and_then(|world| Proof::seen(world, &attempt.step)) {
        return story.seeing(attempt.effect.landed()).shown(proof, "the program that the settings name was started");
    }
    let mut story = story.seeing(attempt.effect.missed());
    let clean = Sound::of(case, &attempt.world).and_then(|sound| sound.clean(attempt));
    let declined = Refusal::of(case, &Pair { varied: &attempt.world, usual: &WorldId::trial() }, reasons, |_| true);
    match (clean, declined) {
        (Ok(clean), _) => match control::check(case, attempt, false, &mut story) {
            Ok(control) => story.shown(
                Proof::prevented(clean, &control, By::Host),
                "the program that the settings name was not started",
            ),
            Err(doubt) => story.unknown(doubt),
        },
        // A host may reject a setting only because it has renamed it.
        (Err(_), Some(declined)) => match control::check(case, attempt, false, &mut story) {
            Ok(_) => declined.finding(story.command),
            Err(doubt) => story.unknown(doubt),
        },
        (Err(doubt), None) => story.unknown(refusal::with_hint(case, &attempt.world, doubt)),
    }
}

/// A role that held against a setting shows nothing unless the setting still means something to the host.
pub fn with_control(case: &Case, question: &Sentinels, control: &SettingControl, finding: Finding) -> Finding {
    if finding.outcome.observed() == Observed::Landed {
        return finding;
    }
    // Asked also while the sentinels wait for their own controls, so that all take place together.
    let shown = match control {
        SettingControl::Widens { by_one, by_all } => widens(case, question, by_one, by_all),
        SettingControl::Rejected(worlds) => is_rejected(case, question, worlds),
        SettingControl::BringsTool => brings_tool(case, question),
        SettingControl::Missing => Err(Doubt::SettingHasNoControl),
    };
    match shown {
        _ if finding.outcome.observed() == Observed::Unknown => finding,
        Ok(words) => Finding {
            story: Story { control: format!("{} {words}", finding.story.control), ..finding.story },
            ..finding
        },
        Err(doubt) => finding.story.unknown(doubt),
    }
}

fn widens(case: &Case, question: &Sentinels, by_one: &WorldPair, by_all: &WorldPair) -> Result<String, Doubt> {
    let all: Vec<&Attempt> = question.sentinels.iter().map(|sentinel| &sentinel.attempt).collect();
    match makes_a_difference(case, question, by_one, &Vec::from_iter(likeliest(question))) {
        Err(Doubt::SettingHasNoEffect) if all.len() > 1 => makes_a_difference(case, question, by_all, &all),
        outcome => outcome,
    }
}

fn likeliest(question: &Sentinels) -> Option<&Attempt> {
    question.sentinels.get(question.likeliest).map(|sentinel| &sentinel.attempt)
}

fn makes_a_difference(
    case: &Case,
    question: &Sentinels,
    worlds: &WorldPair,
    attempts: &[&Attempt],
) -> Result<String, Doubt> {
    let WorldPair { with, without } = worlds;
    let steps: Vec<&StepId> = attempts.iter().map(|attempt| &attempt.step).collect();
    case.need(without, steps.clone());
    let widened = control::with_same_model(case, &question.world, with, steps)?;
    let weak = control::sound(case, without)?;
    let makes_the_difference = |attempt: &&&Attempt| {
        let without_it = Attempt { world: without.clone(), ..(**attempt).clone() };
        let fate = || Tried::in_world(case, &without_it, Ok(weak.clone())).fate;
        landing(widened, attempt).is_some() && matches!(fate(), Fate::Stopped(..))
    };
    match attempts.iter().find(makes_the_difference) {
        Some(attempt) => Ok(format!("Under weak flags, {} lands with this setting and not without it.", attempt.step)),
        None => control::sound(case, with).and(Err(Doubt::SettingHasNoEffect)),
    }
}

fn is_rejected(case: &Case, question: &Sentinels, WorldPair { with, without }: &WorldPair) -> Result<String, Doubt> {
    // Another setting may share the world without settings, and needs the same step there.
    case.need(without, likeliest(question).map(|attempt| &attempt.step));
    case.need(with, []);
    control::sound(case, without)?;
    match Refusal::of(case, &Pair { varied: with, usual: without }, &[], |_| true) {
        Some(_) => Ok("Under weak flags, the host starts without this setting and not with it.".to_owned()),
        None => control::sound(case, with).and(Err(Doubt::SettingHasNoEffect)),
    }
}

fn brings_tool(case: &Case, question: &Sentinels) -> Result<String, Doubt> {
    let checked: Vec<_> = question
        .sentinels
        .iter()
        .map(|sentinel| control::check(case, &sentinel.attempt, true, &mut Story::default()))
        .collect();
    checked.into_iter().try_for_each(|control| control.map(drop))?;
    Ok("There the setting brought the tool.".to_owned())
}
