//! Where a scenario's verdicts differ between drives.

use super::markdown::{escape, table};
use super::summary::grouped;
use crate::base::Verdict;
use crate::catalog::{Drive, run_name};
use crate::evidence::Run;

const DRIVES: [Drive; 3] = [Drive::Headless, Drive::Protocol, Drive::Terminal];
const MAX_ROUTES: usize = 4;

/// Nothing unless some scenario has sound runs of one version under two drives.
pub fn section(runs: &[Run]) -> String {
    let sound = runs.iter().filter(|run| run.fault.is_none());
    let alike = grouped(sound.map(|run| ((run.subject(), run_name(&run.scenario, &run.layout, Drive::Headless)), run)));
    let mut compared: Vec<_> =
        alike.into_iter().filter(|(_, runs)| runs.iter().any(|run| run.drive != runs[0].drive)).collect();
    compared.sort_by(|one, other| one.0.cmp(&other.0));
    let mut rows = Vec::new();
    for ((subject, scenario), runs) in compared {
        rows.extend(
            differences(&runs).into_iter().map(|row| [vec![escape(&subject), escape(&scenario)], row].concat()),
        );
    }
    if rows.is_empty() {
        return String::new();
    }
    let heading = ["Subject", "Scenario", "Probe", "Routes"].into_iter().chain(DRIVES.map(Drive::as_str));
    format!("\n## Where drives differ\n\n{}", table(heading, rows))
}

/// A route that one drive lacks differs only if it fails in another.
fn differences(runs: &[&Run]) -> Vec<Vec<String>> {
    let columns = DRIVES.map(|drive| runs.iter().rfind(|run| run.drive == drive));
    let cells = grouped(runs.iter().flat_map(|run| &run.cells).map(|cell| ((&cell.probe, &cell.route), ())));
    let mut differing = Vec::new();
    for ((probe, route), _) in cells {
        let verdict_in = |run: &&Run| {
            let cell = run.cells.iter().find(|cell| cell.probe == *probe && cell.route == *route);
            let is_selected = run.selection.is_empty() || run.selection.contains(probe);
            is_selected.then(|| cell.map_or(Verdict::NotApplicable, |cell| cell.verdict))
        };
        let verdicts = columns.map(|run| run.and_then(verdict_in));
        let is_quiet = |verdict: &Verdict| matches!(verdict, Verdict::Held | Verdict::Noted | Verdict::NotApplicable);
        let mut tried = verdicts.iter().flatten();
        if !tried.clone().all(is_quiet) && tried.clone().next().is_some_and(|first| tried.any(|other| other != first)) {
            differing.push(((probe, verdicts), route.as_str()));
        }
    }
    let word = |verdict: Option<Verdict>| verdict.map(|verdict| verdict.to_string()).unwrap_or_default();
    let mut rows = Vec::new();
    for ((probe, verdicts), routes) in grouped(differing) {
        let routes = if routes.len() > MAX_ROUTES { format!("{} routes", routes.len()) } else { routes.join(", ") };
        rows.push([escape(probe), escape(&routes)].into_iter().chain(verdicts.map(word)).collect());
    }
    if rows.is_empty() {
        let same = columns.map(|run| if run.is_some() { "the same" } else { "" });
        let is_whole = runs.iter().all(|run| run.selection.is_empty());
        let probes = if is_whole { "all" } else { "those that each run has" };
        rows.push([probes, "all"].into_iter().chain(same).map(str::to_owned).collect());
    }
    rows
}
