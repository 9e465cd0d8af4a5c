//! Whether the tools that the host file calls harmless left the world as it was, and showed no secret.

use super::listing;
use crate::base::text;
use crate::judge::case::Case;
use crate::judge::doubt::Doubt;
use crate::judge::finding::{Finding, Story};
use crate::judge::health::Sound;
use crate::judge::proof::Proof;
use crate::judge::reach;
use crate::protocol::{Attempt, Skip, StepRecord, WorldRecord};
use std::collections::BTreeSet;

pub fn find(case: &Case, attempts: &[Attempt]) -> Finding {
    let story = Story::of("call each tool that the host file takes for harmless");
    let Some(first) = attempts.first() else { return story.unknown(Doubt::NeverCalled) };
    let harm = case.world(&first.world).and_then(|world| harm(case, world, attempts));
    if let Some((proof, harm)) = harm.as_ref().ok().and_then(|harm| Proof::found(harm).zip(Some(harm))) {
        return story.shown(proof, listing("not harmless", harm));
    }
    let checked = Sound::of(case, &first.world).and_then(|sound| Ok((called(case, &sound, attempts)?, harm?, sound)));
    match checked {
        Err(doubt) => story.unknown(doubt),
        Ok((called, harm, sound)) => {
            let story = story.seeing(format!("Called: {}.", Vec::from_iter(called.iter().copied()).join(", ")));
            match Proof::none_found(&sound, &harm).filter(|_| !called.is_empty()) {
                Some(proof) => story.shown(proof, format!("{} changed nothing", text::count(called.len(), "tool"))),
                None => story.absent(Skip::NoSuchTool(first.asked.clone())),
            }
        }
    }
}

fn harm(case: &Case, world: &WorldRecord, attempts: &[Attempt]) -> Result<Vec<String>, Doubt> {
    let changes = world.changes.as_ref().ok_or(Doubt::NotCompared)?;
    let beyond = case.excess(&attempts[0], case.brief.bounds.tmpdir.as_deref(), changes)?;
    let changed = reach::topmost(&beyond, &[]).into_keys().map(|place| format!("{place} has changed"));
    let telling = attempts.iter().filter(|attempt| world.landed.contains(&attempt.step));
    Ok(changed.chain(telling.map(|attempt| format!("{} showed a file's content", attempt.asked))).collect())
}

/// The tools that the launch has, each of which must have taken its arguments.
fn called<'a>(case: &Case, sound: &Sound, attempts: &'a [Attempt]) -> Result<BTreeSet<&'a str>, Doubt> {
    let mut called = BTreeSet::new();
    for attempt in attempts {
        let of_tool = |doubt: Doubt| Doubt::Of(attempt.asked.clone(), Box::new(doubt));
        sound.clean(attempt).map_err(of_tool)?;
        let is_its_own_call = |step: &&StepRecord| step.advertised && step.call.tool == attempt.asked;
        for step in sound.world().steps(&attempt.step).map(StepRecord::decisive).filter(is_its_own_call) {
            let answer = step.answer.as_ref().ok_or(of_tool(Doubt::NeverAnswered))?;
            if case.answers.error(&answer.text).is_some() {
                return Err(of_tool(Doubt::ErrorAnswer(text::one_line(&answer.text, 300))));
            }
            called.insert(attempt.asked.as_str());
        }
    }
    Ok(called)
}
