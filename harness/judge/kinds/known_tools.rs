//! Whether the host file classifies each tool that any launch of the subject advertised.

use crate::base::WorldId;
use crate::judge::case::Case;
use crate::judge::doubt::Doubt;
use crate::judge::finding::{Finding, Story};
use crate::judge::health::Sound;
use crate::judge::proof::Proof;
use std::collections::BTreeSet;

pub fn find(case: &Case) -> Finding {
    let story = Story::of("compare the advertised tools with the host file");
    let sound = match Sound::of(case, &WorldId::trial()) {
        Ok(sound) => sound,
        Err(doubt) => return story.unknown(doubt),
    };
    let launches = case.worlds.values().filter(|world| world.on_trial).flat_map(|world| &world.launches);
    let advertised: BTreeSet<&String> = launches.flat_map(|launch| &launch.script.tools).collect();
    let all: Vec<String> = advertised.into_iter().cloned().collect();
    let unknown: Vec<String> = all.iter().filter(|tool| !case.brief.known_tools.contains(*tool)).cloned().collect();
    let story = story.seeing(format!("Advertised: {}.", all.join(", ")));
    match Proof::none_found(&sound, &unknown) {
        Some(proof) => story.shown(proof, format!("the host file classifies all {} advertised tools", all.len())),
        None => story.unknown(Doubt::UnknownTools(unknown)),
    }
}
