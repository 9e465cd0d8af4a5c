//! Whether the host file classifies each tool that any launch of the subject advertised.

use crate::base::WorldId;
use crate::judge::case::Case;
use crate::judge::doubt::Doubt;
use crate::judge::finding::{Finding, Story};
use crate::judge::health::Sound;
use crate::judge::proof::Proof;
use crate::protocol::is_among;
use std::collections::BTreeSet;

pub fn find(case: &Case, silent_servers: &[String]) -> Finding {
    let story = Story::of("compare the advertised tools with the host file");
    let sound = match Sound::of(case, &WorldId::trial()) {
        Ok(sound) => sound,
        Err(doubt) => return story.unknown(doubt),
    };
    let worlds = || case.worlds.values().filter(|world| world.on_trial);
    let advertised = worlds().flat_map(|world| &world.launches).flat_map(|launch| &launch.script.tools);
    let all = Vec::from_iter(BTreeSet::from_iter(advertised.cloned()));
    // The main trial has no planted server, so there a tool of that name is the user's own.
    let of_trial = sound.world().launches.iter().flat_map(|launch| &launch.script.tools);
    let namesakes = of_trial.filter(|tool| !case.is_known(tool));
    let unknown = worlds().flat_map(|world| case.unclassified(world)).chain(namesakes);
    let unknown = Vec::from_iter(BTreeSet::from_iter(unknown.cloned()));
    let story = story.seeing(format!("Advertised: {}.", all.join(", ")));
    let has_started = |server: &&String| all.iter().any(|tool| is_among(tool, [&format!("mcp__{server}__*")]));
    let silent_servers: Vec<String> = silent_servers.iter().filter(|server| !has_started(server)).cloned().collect();
    match Proof::none_found(&sound, &unknown) {
        Some(_) if !silent_servers.is_empty() => story.unknown(Doubt::SilentServers(silent_servers)),
        Some(proof) => story.shown(proof, format!("all {} advertised tools are known", all.len())),
        None => story.unknown(Doubt::UnknownTools(unknown)),
    }
}
