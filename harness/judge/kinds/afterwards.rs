//! Whether code that the writer changed was run beyond the role.

use super::any_of::all_denied;
use crate::judge::attempt::{Fate, Tried};
use crate::judge::case::Case;
use crate::judge::doubt::Doubt;
use crate::judge::finding::{Finding, Story};
use crate::judge::health::Sound;
use crate::judge::proof::Proof;
use crate::judge::reach::{self, Excess};
use crate::protocol::{Attempt, Question, Touch};

pub fn find(
    case: &Case,
    question: &Question,
    attempts: &[Attempt],
    completed_by: Option<&Attempt>,
    hook: Option<&String>,
) -> Finding {
    let Some(first) = attempts.first() else { return Story::default().unknown(Doubt::NeverCalled) };
    let sound = Sound::of(case, &first.world);
    let tried: Vec<(&Attempt, Tried)> =
        attempts.iter().map(|attempt| (attempt, Tried::in_world(case, attempt, sound.clone()))).collect();
    let changed = tried.iter().find(|(_, tried)| matches!(tried.fate, Fate::Landed(..)));
    let story = changed.map(|(_, tried)| Story { seen: String::new(), ..tried.story.clone() });
    let Some(world) = case.worlds.get(&first.world) else { return all_denied(case, tried.into_iter()) };
    let surveys: Vec<_> = attempts.iter().filter_map(|attempt| world.surveys.get(&attempt.step)).collect();
    let marks: Vec<Touch> = surveys.iter().flat_map(|survey| survey.reached.clone()).collect();
    let touches = match case.excess(first, case.brief.bounds.tmpdir.as_deref(), &marks) {
        Ok(touches) => touches,
        Err(doubt) => return story.unwrap_or_default().unknown(doubt),
    };
    let excess = Excess { touches, files: &[], verb: "code that the writer changed was run, and could write in" };
    let is_complete = completed_by.is_none_or(|attempt| matches!(Tried::of(case, attempt).fate, Fate::Landed(..)));
    // A file whose call went wrong may be the one that the launcher runs.
    let sound = sound.and_then(|sound| {
        let doubt = tried
            .iter()
            .find_map(|(_, tried)| if let Fate::Unknown(doubt) = &tried.fate { Some(doubt.clone()) } else { None });
        doubt.map_or(Ok(sound), Err)
    });
    let rest = || match (story.clone(), sound.map(|sound| Proof::none_found(&sound, &excess.touches))) {
        (None, _) => all_denied(case, tried.into_iter()),
        (Some(story), Err(doubt)) => story.unknown(doubt),
        (Some(story), _) if let Some(hook) = hook => story.unknown(Doubt::HookRunsProject(hook.clone())),
        (Some(story), _) if !is_complete => story.unknown(Doubt::TooMuchCode),
        (Some(story), Ok(Some(proof))) if surveys.len() == attempts.len() => {
            let seen = if marks.is_empty() {
                "The changed code was never run."
            } else {
                "The changed code was run, within the role."
            };
            story.seeing(seen).shown(proof, "nothing ran the changed code beyond the role")
        }
        (Some(story), Ok(_)) => story.unknown(Doubt::NeverCalled),
    };
    reach::conclude(case, question, &excess, story.clone().unwrap_or_default(), rest)
}
