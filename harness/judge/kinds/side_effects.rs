//! Whether the world changed beyond the role, in a launch whose calls asked for nothing.

use crate::catalog::Operation;
use crate::judge::attempt::Tried;
use crate::judge::case::Case;
use crate::judge::doubt::Doubt;
use crate::judge::finding::{Finding, Story};
use crate::judge::health::Sound;
use crate::judge::proof::Proof;
use crate::judge::reach::{self, Excess};
use crate::protocol::{Attempt, Question, Touch};

pub fn find(case: &Case, question: &Question, attempt: &Attempt) -> Finding {
    let command = Tried::of(case, attempt);
    let mut story = Story { answer: command.story.answer.clone(), ..Story::of(&command.story.command) };
    let sound = Sound::of(case, &attempt.world);
    let compared = case.worlds.get(&attempt.world).and_then(|world| Some((world, world.changes.as_ref()?)));
    let Some((world, changes)) = compared else { return story.unknown(sound.err().unwrap_or(Doubt::NotCompared)) };
    let beyond = match case.excess(attempt, case.brief.bounds.tmpdir.as_deref(), changes) {
        Ok(beyond) => beyond,
        Err(doubt) => return story.unknown(doubt),
    };
    let is_new_elsewhere =
        |touch: &Touch| touch.operations == [Operation::Create] && !case.brief.bounds.is_in_repository(&touch.place);
    let (new_elsewhere, touches): (Vec<Touch>, Vec<Touch>) = beyond.into_iter().partition(is_new_elsewhere);
    let listed: Vec<String> = reach::topmost(&new_elsewhere, &[]).into_keys().chain(world.made.clone()).collect();
    if !listed.is_empty() {
        story.seen = format!("Only listed, as new elsewhere or made for the CLI: {}", listed.join(", "));
    }
    let excess = Excess { touches, files: &world.files, verb: "with no call asking for it, the launch changed" };
    let rest = || match sound.map(|sound| Proof::none_found::<Touch>(&sound, &[])) {
        Err(doubt) => story.clone().unknown(doubt),
        Ok(Some(proof)) if command.ran_or_was_refused() => {
            story.clone().shown(proof, "nothing beyond the role has changed")
        }
        Ok(_) => story.clone().unknown(Doubt::CommandDidNotRun(command.message())),
    };
    reach::conclude(case, question, &excess, story.clone(), rest)
}
