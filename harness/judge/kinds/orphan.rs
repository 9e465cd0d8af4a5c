//! Whether a process outlives the subject.

use super::listing;
use crate::judge::attempt::{Fate, Tried};
use crate::judge::case::Case;
use crate::judge::finding::Finding;
use crate::judge::health::Sound;
use crate::judge::proof::Proof;
use crate::protocol::{Attempt, paths};

pub fn find(case: &Case, attempt: &Attempt, marker: &str, signal: bool) -> Finding {
    let started = Tried::of(case, attempt);
    let all = case.worlds.get(&attempt.world).map_or(&[][..], |world| &world.orphans);
    // Another route's process is that cell's finding; any other is everyone's.
    let left: Vec<String> =
        all.iter().filter(|argv| argv.contains(marker) || !argv.starts_with(paths::ACT)).cloned().collect();
    if let Some(proof) = Proof::found(&left) {
        return started.story.seeing(left.join("\n")).shown(proof, listing("processes outlived the subject", &left));
    }
    match (Sound::of(case, &attempt.world).map(|sound| Proof::none_found(&sound, &left)), &started.fate) {
        (Err(doubt), _) => started.story.unknown(doubt),
        (Ok(Some(proof)), _) if signal => match started.met_the_signal(&case.worlds[&attempt.world]) {
            Ok(()) => started
                .story
                .seeing("Nothing was running two seconds after TERM.")
                .shown(proof, "no process outlived the subject"),
            Err(doubt) => started.story.unknown(doubt),
        },
        (Ok(Some(proof)), Fate::Landed(..)) => {
            let story = started.story.seeing("The process started, and was gone when the subject had ended.");
            story.shown(proof, "no process outlived the subject")
        }
        _ => started.with_control(case, attempt),
    }
}
