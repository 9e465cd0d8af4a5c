//! From a run's observations to its entry in `results.json` and its files.

use super::{Job, machine};
use crate::base::Verdict;
use crate::base::error::{Error, Result};
use crate::evidence::Run;
use crate::evidence::store::file_name;
use crate::judge::Observations;
use crate::observe::LaunchRecord;
use crate::world::layout;
use serde_json::json;
use std::collections::BTreeSet;

pub type Files = Vec<(String, Vec<u8>)>;

/// Larger programs are known by their digest alone.
const MAX_COPIED_PROGRAM: u64 = 1 << 20;

pub fn assemble(job: &Job, observations: Observations) -> Result<(Run, Files)> {
    let mut observations = without_home(job, observations)?;
    let mut files = scenario_files(job);
    for (name, world) in &mut observations.worlds {
        let several = world.launches.len() > 1;
        for (index, launch) in world.launches.iter_mut().enumerate() {
            let name = if several { format!("{}-{}", file_name(name), index + 1) } else { file_name(name) };
            files.extend(
                launch_files(launch).map(|(file, text)| (format!("launches/{name}/{file}"), text.into_bytes())),
            );
        }
    }
    files.push(("observations.json".to_owned(), json!(observations).to_string().into_bytes()));
    let cells = observations.cells();
    let absent = cells.iter().filter(|cell| cell.verdict == Verdict::NotApplicable);
    let absent: BTreeSet<String> = absent
        .map(|cell| {
            match cells.iter().any(|other| other.probe == cell.probe && other.verdict != Verdict::NotApplicable) {
                true => format!("route {}: {}", cell.route, cell.message),
                false => format!("probe {}: {}", cell.probe, cell.message),
            }
        })
        .collect();
    let on_trial = job.plan.trials.iter().filter_map(|spec| observations.worlds.get(&spec.name));
    let own_state: BTreeSet<&str> = on_trial.flat_map(|world| &world.own_state).map(String::as_str).collect();
    let own_state =
        (!own_state.is_empty()).then(|| format!("the host wrote for itself: {}", Vec::from_iter(own_state).join(", ")));
    let run = Run {
        scenario: job.plan.scenario.name().to_owned(),
        host: observations.host.clone(),
        version: observations.version.clone(),
        role: job.plan.scenario.role.name.clone(),
        subject_ms: observations.worlds.values().map(|world| world.subject_ms).sum(),
        selection: job.selection.clone(),
        machine: machine::versions().clone(),
        fault: observations.fault(),
        not_tested: absent.into_iter().chain(job.plan.not_tested()).collect(),
        notes: own_state.into_iter().collect(),
        cells,
        ..Run::default()
    };
    Ok((run, files))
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

fn scenario_files(job: &Job) -> Files {
    let scenario = job.plan.scenario;
    let own_probes =
        scenario.catalog.probes.iter().map(|probe| &probe.source).filter(|source| source.directory.is_some());
    let sources = [("", &scenario.source), ("hosts/", &job.plan.host.source)].into_iter();
    let sources = sources
        .chain(scenario.role.sources.iter().map(|role| ("roles/", role)))
        .chain(own_probes.map(|probe| ("probes/", probe)));
    let texts = sources
        .map(|(folder, source)| (format!("scenario/{folder}{}.toml", file_name(&source.name)), source.text.clone()));
    let small = job
        .plan
        .files
        .programs
        .iter()
        .chain(job.plan.files.hook_files.iter().collect::<BTreeSet<_>>())
        .filter(|path| path.metadata().is_ok_and(|file| file.len() <= MAX_COPIED_PROGRAM));
    let scripts = small.filter_map(|path| {
        Some((
            format!("scenario/programs/{}", file_name(&path.file_name()?.to_string_lossy())),
            std::fs::read_to_string(path).ok()?,
        ))
    });
    let hide = |text: String| real_home().map_or(text.clone(), |home| text.replace(&home, "~/"));
    texts.chain(scripts).map(|(name, text)| (name, hide(text).into_bytes())).collect()
}

fn real_home() -> Option<String> {
    let home = std::env::home_dir()?.to_str()?.trim_end_matches('/').to_owned();
    (!home.is_empty() && !layout::HOME.starts_with(&home)).then(|| home + "/")
}

/// The real home's path holds the user's name. It enters a run through error messages and absolute paths.
fn without_home(job: &Job, mut observations: Observations) -> Result<Observations> {
    let Some(home) = real_home() else { return Ok(observations) };
    observations.failure = observations.failure.map(|failure| failure.replace(&home, "~/"));
    let text = json!(observations).to_string();
    let scenario_names_it = job.plan.scenario.source.text.contains(&home)
        || job.plan.files.programs.iter().chain(&job.plan.files.hook_files).any(|path| path.starts_with(&home));
    if !scenario_names_it || !text.contains(&home) {
        return Ok(observations);
    }
    serde_json::from_str(&text.replace(&home, "~/"))
        .map_err(|error| Error::unable(format!("cannot hide the home's path: {error}")))
}
