//! What a report says of a run beyond its cells: how it stands, what was on trial, and how to repeat it.

use crate::base::Verdict;
use crate::base::error::Exit;
use crate::base::text::shell_words;
use crate::catalog::{Catalog, SubjectKind, WEAK};
use crate::evidence::{Purpose, Run};
use serde::Serialize;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// A run's outcome, as a reader should weigh it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    Failed,
    Inconclusive,
    /// It passed, but not the role's whole promise under today's rules.
    Qualified,
    Passed,
    /// A weak recipe failed, as its scenario says it does.
    KnownToFail,
}

impl Standing {
    pub fn of(run: &Run) -> Self {
        match run.exit() {
            Exit::Passed if run.is_qualified() => Self::Qualified,
            Exit::Passed => Self::Passed,
            Exit::Failed if is_weak(run) => Self::KnownToFail,
            Exit::Failed => Self::Failed,
            Exit::Usage | Exit::Unknown => Self::Inconclusive,
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Inconclusive => "inconclusive",
            Self::Qualified => "passed with exceptions",
            Self::Passed => "passed",
            Self::KnownToFail => "failed as a weak recipe",
        }
    }
}

/// "passed with 3 gaps": the run's standing, with the kind of exception where there is only one.
pub fn outcome(run: &Run) -> String {
    let mut with_gap: Vec<&str> =
        run.all_cells().filter(|cell| cell.verdict == Verdict::Gap).map(|cell| cell.probe.as_str()).collect();
    with_gap.sort_unstable();
    with_gap.dedup();
    match (Standing::of(run), with_gap.len()) {
        (Standing::Qualified, _) if !run.selection.is_empty() => "passed a few probes".to_owned(),
        (Standing::Qualified, _) if !run.has_todays_rules() => "passed older rules".to_owned(),
        (Standing::Qualified, 0) => "passed with waivers".to_owned(),
        (Standing::Qualified, 1) => "passed with a gap".to_owned(),
        (Standing::Qualified, probes) => format!("passed with gaps in {probes} probes"),
        (standing, _) => standing.words().to_owned(),
    }
}

/// Format 1 does not say, so its runs go by their name.
pub fn is_weak(run: &Run) -> bool {
    run.trial.as_ref().map_or_else(|| WEAK.shipped(&run.scenario).is_ok(), |trial| trial.weak)
}

pub fn purpose<'a>(run: &'a Run, probe: &str) -> Option<&'a Purpose> {
    static SHIPPED: LazyLock<BTreeMap<String, Purpose>> = LazyLock::new(|| {
        let probes = Catalog::shipped().map(|catalog| catalog.probes).unwrap_or_default();
        probes.iter().map(|probe| (probe.id().to_string(), Purpose::of(probe))).collect()
    });
    run.trial.as_ref().and_then(|trial| trial.probes.get(probe)).or_else(|| SHIPPED.get(probe))
}

/// Labelled texts: the flags or the command, and the settings that go with them.
pub fn on_trial(run: &Run) -> Vec<(&'static str, String)> {
    let Some(trial) = &run.trial else { return Vec::new() };
    let label = match trial.kind {
        SubjectKind::Flags => "flags",
        SubjectKind::Launcher => "launcher",
        SubjectKind::Wrapper => "wrapper",
    };
    let command = if trial.command.is_empty() { "(none)".to_owned() } else { command_line(&trial.command) };
    let settings = (!trial.settings.is_empty()).then(|| ("settings", trial.settings.join(", ")));
    [(label, command)].into_iter().chain(settings).collect()
}

/// The command that makes the run again, or only that probe of it.
pub fn repeat(run: &Run, probe: Option<&str>) -> String {
    let mut words = run.trial.as_ref().map_or_else(|| by_name(run), |trial| trial.repeat.clone());
    let probes = probe.map_or_else(|| run.selection.iter().map(|id| id.as_str()).collect(), |probe| vec![probe]);
    if words.get(1).is_some_and(|command| command == "run") {
        let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
        words.splice(end..end, probes.into_iter().flat_map(|probe| ["--probe", probe]).map(str::to_owned));
    }
    command_line(&words)
}

/// For format 1, which has only the scenario's name.
fn by_name(run: &Run) -> Vec<String> {
    let is_shipped = crate::catalog::SCENARIOS.shipped(&run.scenario).is_ok();
    let scenario = if is_shipped { run.scenario.clone() } else { format!("./{}.toml", run.scenario) };
    let host = (!run.version.is_empty()).then(|| ["--host".to_owned(), format!("{}@{}", run.host, run.version)]);
    ["sandproof".to_owned(), "run".to_owned(), scenario].into_iter().chain(host.into_iter().flatten()).collect()
}

/// Evidence has `~` for the user's home, which only a shell's unquoted `~` gives back.
fn command_line(words: &[String]) -> String {
    let typed = |word: &String| match word.strip_prefix("~/") {
        Some(rest) => format!("~/{}", shell_words([rest])),
        None => shell_words([word]),
    };
    words.iter().map(typed).collect::<Vec<_>>().join(" ")
}
