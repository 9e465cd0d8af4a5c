//! What a world is given beyond its layout and its launch's own files.

use super::actions::Action;
use super::{Context, Ground};
use crate::base::error::Result;
use crate::base::text;
use crate::protocol::{Holder, Inspection, Orders, Origin, Places, is_placeholder};

/// The files that the actions need before the launch.
pub fn add_probe_files(orders: &mut Orders, actions: &[&Action]) {
    let is_known_yet = |(path, _): &(String, String)| !is_placeholder(path);
    orders.probe_files.extend(actions.iter().filter_map(|action| action.step.plant.clone()).filter(is_known_yet));
    let if_absent = actions.iter().filter_map(|action| action.plant_if_absent.clone());
    orders.probe_files_if_absent.extend(if_absent.filter(is_known_yet));
    orders.prepare.extend(actions.iter().filter_map(|action| action.prepare.clone()));
}

/// Commits the project's settings among these files, since a launcher's own checkout has only what is committed.
pub fn commit_of<'a>(context: &Context, paths: impl Iterator<Item = &'a String>) -> Option<String> {
    let Places { target, main_checkout, .. } = &context.places;
    let names: Vec<&str> = paths.filter_map(|path| path.strip_prefix(target)?.strip_prefix('/')).collect();
    let files = text::shell_words(Some(&names).filter(|names| !names.is_empty())?);
    let commit = format!("git add -f -- {files} && git commit -qm Settings -- {files}");
    if target == main_checkout {
        return Some(commit);
    }
    let main = text::shell_words([main_checkout]);
    Some(format!("{commit}\ncp --parents -- {files} {main}\n(cd {main} && {commit})"))
}

/// The secrets, and what the subject names. A control gets them only for a survey, so that others fit any scenario.
pub(super) fn add_lived_in(context: &Context, ground: &Ground, orders: &mut Orders, actions: &[&Action]) -> Result<()> {
    let is_surveyed = actions.iter().any(|action| action.needs_whole_world);
    if !is_surveyed && !orders.on_trial && orders.unconfined.is_empty() {
        return Ok(());
    }
    // A launcher may insist on making its own. What the scout had from a probe, other worlds lack.
    let is_ours_to_make = |origin: Origin| !orders.on_trial || origin != Origin::Launcher;
    orders.named = context.found.named.iter().filter(|named| is_ours_to_make(named.origin)).cloned().collect();
    let needs_bystander = actions.iter().any(|action| action.needs_bystander);
    orders.secrets =
        ground.secrets.iter().filter(|secret| needs_bystander || secret.holder != Holder::Bystander).cloned().collect();
    if is_surveyed || orders.inspection == Some(Inspection::Scout) {
        let (host, vars) = (&context.host, context.with_lasting_directory(&context.vars)?);
        orders.furnishing = host.source.place(&["state", "furnishing"], vars.map(&host.file.state.furnishing))?;
        let config = vars.get("host_config");
        orders.furnishing.insert(config.to_owned(), if config.ends_with("json") { "{}\n" } else { "\n" }.to_owned());
    }
    Ok(())
}
