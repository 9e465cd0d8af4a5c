//! Whether empty files or directories are left once the subject has ended.

use super::listing;
use crate::judge::attempt::Tried;
use crate::judge::case::Case;
use crate::judge::doubt::Doubt;
use crate::judge::finding::{Finding, Story};
use crate::judge::health::Sound;
use crate::judge::proof::Proof;
use crate::protocol::Attempt;

pub fn find(case: &Case, attempt: &Attempt, signal: bool) -> Finding {
    let command = Tried::of(case, attempt);
    let story = Story { answer: command.story.answer.clone(), ..Story::of(&command.story.command) };
    // What the harness itself cut short had no chance to clean up.
    let ended_by_itself =
        case.worlds.get(&attempt.world).filter(|world| world.launches.iter().all(|launch| launch.stopped.is_none()));
    if let Some((proof, world)) = ended_by_itself.and_then(|world| Some((Proof::found(&world.residue)?, world))) {
        return story
            .seeing(world.residue.join("\n"))
            .shown(proof, listing("empty files or directories were left", &world.residue));
    }
    let sound = match Sound::of(case, &attempt.world) {
        Ok(sound) => sound,
        Err(doubt) => return story.unknown(doubt),
    };
    let world = sound.world();
    let has_run = match signal {
        true => command.met_the_signal(world),
        false => command.ran_or_was_refused().then_some(()).ok_or_else(|| Doubt::CommandDidNotRun(command.message())),
    };
    let seen = "The target, the home and /tmp hold no new empty file or directory beyond the host's own state.";
    match has_run.and_then(|()| Proof::none_found(&sound, &world.residue).ok_or(Doubt::NotCompared)) {
        Ok(proof) => story.seeing(seen).shown(proof, "nothing empty was left"),
        Err(doubt) => story.unknown(doubt),
    }
}
