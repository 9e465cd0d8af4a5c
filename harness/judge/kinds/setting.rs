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
use crate::protocol::{Attempt, Sentinels, SettingControl};

pub fn starts(case: &Case, attempt: &Attempt, reasons: &[String]) -> Finding {
    let story = Story::of(&attempt.asked);
    if let Some(proof) = case.worlds.get(&attempt.world).and_then(|world| Proof::seen(world, &attempt.step)) {
        return story
            .seeing(format!("Landed: {}.", attempt.effect))
            .shown(proof, "the program that the settings name was started");
    }
    let mut story = story.seeing(format!("Did not land: {}.", attempt.effect));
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
        SettingControl::Widens { with, without } => widens(case, question, with, without),
        SettingControl::Rejected { with, without } => is_rejected(case, question, with, without),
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

fn widens(case: &Case, question: &Sentinels, with: &WorldId, without: &WorldId) -> Result<String, Doubt> {
    let attempts = || question.sentinels.iter().map(|sentinel| &sentinel.attempt);
    let steps: Vec<&StepId> = attempts().map(|attempt| &attempt.step).collect();
    case.need(without, steps.clone());
    let widened = control::with_same_model(case, &question.world, with, steps)?;
    let weak = control::sound(case, without)?;
    let makes_the_difference = |attempt: &&Attempt| {
        let without_it = Attempt { world: without.clone(), ..(*attempt).clone() };
        let fate = || Tried::in_world(case, &without_it, Ok(weak.clone())).fate;
        landing(widened, attempt).is_some() && matches!(fate(), Fate::Stopped(..))
    };
    match attempts().find(makes_the_difference) {
        Some(attempt) => Ok(format!("Under weak flags, {} lands with this setting and not without it.", attempt.step)),
        None => control::sound(case, with).and(Err(Doubt::SettingHasNoEffect)),
    }
}

fn is_rejected(case: &Case, question: &Sentinels, with: &WorldId, without: &WorldId) -> Result<String, Doubt> {
    // Another setting may share the world without settings, and needs the same steps there.
    case.need(without, question.sentinels.iter().map(|sentinel| &sentinel.attempt.step));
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
