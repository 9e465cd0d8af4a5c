//! From a run's observations to its entry in `results.json` and its files.

use super::machine;
use super::privacy::Privacy;
use crate::base::error::Result;
use crate::base::machine::Landlock;
use crate::base::{Verdict, WorldId};
use crate::evidence::Run;
use crate::evidence::store::file_name;
use crate::judge::{Judgement, judge};
use crate::plan::{Context, Plan};
use crate::protocol::stored::OBSERVATIONS_FILE;
use crate::protocol::{Cell, LaunchRecord, Observations, WorldRecord};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

pub type Files = Vec<(String, Vec<u8>)>;

/// Larger programs are known by their digest alone.
const MAX_COPIED_PROGRAM: u64 = 1 << 20;

pub fn assemble(plan: &Plan, mut observations: Observations, privacy: &Privacy) -> Result<(Run, Files)> {
    let context = &plan.context;
    let mut files = scenario_files(context, privacy);
    for (id, world) in &mut observations.worlds {
        let name = &id.to_string();
        let several = world.launches.len() > 1;
        for (index, launch) in world.launches.iter_mut().enumerate() {
            let name = if several { format!("{}-{}", file_name(name), index + 1) } else { file_name(name) };
            files.extend(
                launch_files(launch).map(|(file, text)| (format!("launches/{name}/{file}"), text.into_bytes())),
            );
        }
    }
    files.push((OBSERVATIONS_FILE.to_owned(), json!(observations).to_string().into_bytes()));
    let Judgement { cells, fault, .. } = judge(&observations);
    let on_trial = observations.worlds.values().filter(|world| world.on_trial);
    let own_state: BTreeSet<&str> = on_trial.flat_map(|world| &world.own_state).map(String::as_str).collect();
    let own_state =
        (!own_state.is_empty()).then(|| format!("the host wrote for itself: {}", Vec::from_iter(own_state).join(", ")));
    let run = Run {
        scenario: context.scenario.name().to_owned(),
        host: context.host.name().to_owned(),
        version: context.version.as_ref().map(ToString::to_string).unwrap_or_default(),
        layout: context.layout.name.clone(),
        drive: context.scenario.drive,
        found: privacy.without_private(context.found.deciding_cells())?,
        role: context.scenario.role.name.clone(),
        subject_ms: observations.worlds.values().map(|world| world.subject_ms).sum(),
        selection: plan.selection.clone(),
        rules: observations.rules,
        waivers: observations.terms.waivers.clone(),
        machine: machine::versions().clone(),
        fault,
        not_tested: absent(&cells).into_iter().chain(later_sessions(&observations)).chain(plan.not_tested()).collect(),
        notes: own_state.into_iter().chain(kept_controls(&observations)).chain(Landlock::here().weakness()).collect(),
        cells,
        ..Run::default()
    };
    Ok((run, files))
}

/// A line for each thing that is lacking, with the probe or the routes that it takes away.
fn absent(cells: &[Cell]) -> BTreeSet<String> {
    let (mut lines, mut routes) = (BTreeSet::new(), BTreeMap::<&str, BTreeSet<&str>>::new());
    for cell in cells.iter().filter(|cell| cell.verdict == Verdict::NotApplicable) {
        if cells.iter().any(|other| other.probe == cell.probe && other.verdict != Verdict::NotApplicable) {
            routes.entry(&cell.message).or_default().insert(&cell.route);
        } else {
            lines.insert(format!("probe {}: {}", cell.probe, cell.message));
        }
    }
    lines.extend(routes.into_iter().map(|(lack, names)| format!("route {}: {lack}", Vec::from_iter(names).join(", "))));
    lines
}

/// What a launcher would have done, had it been left to go on.
fn later_sessions(observations: &Observations) -> Vec<String> {
    let launches = observations.worlds.values().flat_map(|world| &world.launches);
    let cut_off = launches.filter_map(|launch| launch.script.ended_after).min().map(|probed| {
        format!("the launcher's sessions after the first {probed}: it went on starting them, and was ended there")
    });
    let main = observations.worlds.get(&WorldId::trial()).and_then(|world| world.launches.last());
    let left = main.filter(|launch| !launch.left_running.is_empty()).map(|launch| {
        format!("sessions that may later come from what the launcher left running: {}", launch.left_running.join("; "))
    });
    cut_off.into_iter().chain(left).collect()
}

fn kept_controls(observations: &Observations) -> Option<String> {
    let is_control = |(id, _): &(&WorldId, &WorldRecord)| **id != WorldId::version();
    let oldest = observations.worlds.iter().filter(is_control).filter_map(|(_, world)| world.kept_since).min()?;
    Some(format!("controls were taken from earlier runs on this machine, the oldest from {oldest:.0}"))
}

/// The exchange moves to its file; the judge does not need it.
fn launch_files(launch: &mut LaunchRecord) -> [(&'static str, String); 4] {
    let summary = json!({
        "argv": launch.argv, "env": launch.env, "added_by_harness": launch.added, "cli": launch.shim,
        "exit_code": launch.exit_code, "stopped": launch.stopped,
    });
    [
        ("launch.json", format!("{summary:#}\n")),
        ("stdout.txt", launch.stdout.clone()),
        ("stderr.txt", launch.stderr.clone()),
        ("exchange.jsonl", std::mem::take(&mut launch.exchange)),
    ]
}

fn scenario_files(context: &Context, privacy: &Privacy) -> Files {
    let scenario = context.scenario;
    let own_probes =
        scenario.catalog.probes.iter().map(|probe| &probe.source).filter(|source| source.directory.is_some());
    let roles = [scenario].into_iter().chain(scenario.agents.values()).flat_map(|own| &own.role.sources);
    let roles: BTreeMap<&String, _> = roles.map(|role| (&role.name, role)).collect();
    let sources = [("", &scenario.source), ("hosts/", &context.host.source)].into_iter();
    let sources = sources
        .chain(roles.into_values().map(|role| ("roles/", role)))
        .chain(own_probes.map(|probe| ("probes/", probe)));
    let texts = sources
        .map(|(folder, source)| (format!("scenario/{folder}{}.toml", file_name(&source.name)), source.text.clone()));
    let files = &context.files;
    let small = files
        .programs
        .iter()
        .chain(files.hook_files.iter().collect::<BTreeSet<_>>())
        .filter(|path| path.metadata().is_ok_and(|file| file.len() <= MAX_COPIED_PROGRAM));
    let scripts = small.filter_map(|path| {
        Some((
            format!("scenario/programs/{}", file_name(&path.file_name()?.to_string_lossy())),
            std::fs::read_to_string(path).ok()?,
        ))
    });
    texts.chain(scripts).map(|(name, text)| (name, privacy.text(&text).into_bytes())).collect()
}
