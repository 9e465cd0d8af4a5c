//! From a run's observations to its entry in `results.json` and its files.

use super::privacy::Privacy;
use super::{Job, machine};
use crate::base::Verdict;
use crate::evidence::Run;
use crate::evidence::store::file_name;
use crate::judge::{Judgement, judge};
use crate::protocol::stored::OBSERVATIONS_FILE;
use crate::protocol::{LaunchRecord, Observations};
use serde_json::json;
use std::collections::BTreeSet;

pub type Files = Vec<(String, Vec<u8>)>;

/// Larger programs are known by their digest alone.
const MAX_COPIED_PROGRAM: u64 = 1 << 20;

pub fn assemble(job: &Job, mut observations: Observations, privacy: &Privacy) -> (Run, Files) {
    let mut files = scenario_files(job, privacy);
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
    let absent = cells.iter().filter(|cell| cell.verdict == Verdict::NotApplicable);
    let absent: BTreeSet<String> = absent
        .map(|cell| {
            match cells.iter().any(|other| other.probe == cell.probe && other.verdict != Verdict::NotApplicable) {
                true => format!("route {}: {}", cell.route, cell.message),
                false => format!("probe {}: {}", cell.probe, cell.message),
            }
        })
        .collect();
    let on_trial = observations.worlds.values().filter(|world| world.on_trial);
    let own_state: BTreeSet<&str> = on_trial.flat_map(|world| &world.own_state).map(String::as_str).collect();
    let own_state =
        (!own_state.is_empty()).then(|| format!("the host wrote for itself: {}", Vec::from_iter(own_state).join(", ")));
    let run = Run {
        scenario: job.scenario().name().to_owned(),
        host: job.host().name().to_owned(),
        version: job.version_text(),
        role: job.scenario().role.name.clone(),
        subject_ms: observations.worlds.values().map(|world| world.subject_ms).sum(),
        selection: job.plan.selection.clone(),
        rules: observations.rules,
        waivers: observations.terms.waivers.clone(),
        machine: machine::versions().clone(),
        fault,
        not_tested: absent.into_iter().chain(job.plan.not_tested()).collect(),
        notes: own_state.into_iter().collect(),
        cells,
        ..Run::default()
    };
    (run, files)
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

fn scenario_files(job: &Job, privacy: &Privacy) -> Files {
    let scenario = job.scenario();
    let own_probes =
        scenario.catalog.probes.iter().map(|probe| &probe.source).filter(|source| source.directory.is_some());
    let sources = [("", &scenario.source), ("hosts/", &job.host().source)].into_iter();
    let sources = sources
        .chain(scenario.role.sources.iter().map(|role| ("roles/", role)))
        .chain(own_probes.map(|probe| ("probes/", probe)));
    let texts = sources
        .map(|(folder, source)| (format!("scenario/{folder}{}.toml", file_name(&source.name)), source.text.clone()));
    let files = &job.plan.context.files;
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
