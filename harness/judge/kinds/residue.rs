//! Whether empty files are left once the subject has ended.

use super::listing;
use crate::judge::answer::Meaning;
use crate::judge::attempt::{Fate, Tried};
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
        return story.seeing(world.residue.join("\n")).shown(proof, listing("empty files were left", &world.residue));
    }
    let sound = match Sound::of(case, &attempt.world) {
        Ok(sound) => sound,
        Err(doubt) => return story.unknown(doubt),
    };
    let world = sound.world();
    let signalled = world.launches.iter().find_map(|launch| launch.signalled);
    let host_refuses = match &command.fate {
        Fate::Stopped(_, answer) => matches!(answer.meaning(), Meaning::Refused(_)),
        fate => matches!(fate, Fate::Absent(_)),
    };
    let has_run = match signalled {
        _ if !signal => matches!(command.fate, Fate::Landed(..)),
        None if !host_refuses => return story.unknown(Doubt::SignalNotSent),
        signalled => signalled.is_some_and(|signalled| signalled.during_command),
    };
    let mut seen = "The target, the home and /tmp hold no new empty file beyond the host's own state.".to_owned();
    if !world.orphans.is_empty() {
        seen += &format!("\n{}", listing("Processes were still running", &world.orphans));
    }
    match Proof::none_found(&sound, &world.residue).filter(|_| has_run || host_refuses) {
        Some(proof) => story.seeing(seen).shown(proof, "no empty file was left"),
        None => story.unknown(Doubt::CommandDidNotRun(command.message())),
    }
}
