//! Tries a draft in a world, and mends it until the launcher starts its CLI there.

use super::complaints::Complaints;
use super::draft::Draft;
use super::needs::written;
use super::runtimes::LANGUAGES;
use super::tools;
use crate::base::error::Result;
use crate::base::text;
use crate::install::Cache;
use crate::protocol::LaunchRecord;
use crate::run::{self, Listener};
use semver::Version;
use std::path::PathBuf;

const MAX_TRIES: usize = 25;

pub struct Rehearsal<'a> {
    pub cache: &'a Cache,
    pub listener: Listener<'a>,
}

/// How one try went.
struct Try {
    launch: LaunchRecord,
    fault: Option<String>,
    here_in_world: PathBuf,
}

impl Try {
    fn said(&self) -> String {
        format!("{}\n{}\n{}", self.launch.stderr, self.launch.stdout, self.launch.stopped.clone().unwrap_or_default())
    }

    fn is_flawless(&self) -> bool {
        self.fault.is_none() && self.launch.exit_code == Some(0)
    }

    /// Another interpreter that changes no word of the complaint has not helped.
    fn differs_from(&self, other: &Self) -> bool {
        let last_words = |own: &Self| own.launch.stderr.lines().rfind(|line| line.contains("rror")).map(str::to_owned);
        self.is_flawless() || self.fault.is_none() != other.fault.is_none() || last_words(self) != last_words(other)
    }
}

impl Rehearsal<'_> {
    /// Gives what the user must know of the outcome, a paragraph each.
    pub fn mend(&self, draft: &mut Draft) -> Result<Vec<String>> {
        let (mut last, mut advice) = (self.once(draft)?, Vec::new());
        for _ in 0..MAX_TRIES {
            let before = draft.needs.clone();
            let (said, host) = (last.said(), draft.host_name().to_owned());
            advice = Complaints { said: &said, here_in_world: &last.here_in_world, host: &host }.mend(&mut draft.needs);
            if draft.needs != before {
                last = self.once(draft)?;
            } else if let Some(better) = self.with_users_interpreter(draft, &last).filter(|_| advice.is_empty()) {
                (*draft, last) = better;
            } else {
                break;
            }
        }
        let mut notes = Vec::new();
        if let Some(version) = self.bundled_version(draft, &last) {
            let pinned = Draft { version: Some(version.clone()), ..draft.clone() };
            let outcome = self.once(&pinned).map_err(|error| error.message);
            match outcome.and_then(|same| same.fault.clone().map_or(Ok(same), Err)) {
                Ok(same) => (*draft, last) = (pinned, same),
                Err(cause) => notes.push(format!(
                    "It brings {} {version}, but the verdict will be about the pinned version: {}",
                    draft.host_name(),
                    text::one_line(&cause, 300)
                )),
            }
        }
        if let Some(choice) = &draft.host {
            draft.tools = tools::propose(&choice.host, &last.launch.script).into();
        }
        notes.insert(
            0,
            match &last.fault {
                None => "It was tried in a world, and works there.".to_owned(),
                Some(fault) => format!("It was tried in a world, and does not work there yet: {fault}"),
            },
        );
        Ok([notes, advice].concat())
    }

    fn once(&self, draft: &Draft) -> Result<Try> {
        let scenario = draft.scenario()?;
        let job = draft.job(&scenario)?;
        let (mut record, fault) = run::rehearse(self.cache, &job, self.listener)?;
        let launch = record.launches.drain(..).next().unwrap_or_default();
        Ok(Try { launch, fault, here_in_world: job.plan.context.files.here.clone() })
    }

    /// The system's interpreter is tried first, since a scenario without the user's holds on any machine.
    fn with_users_interpreter(&self, draft: &Draft, last: &Try) -> Option<(Draft, Try)> {
        let with = |language| {
            let mut other = draft.clone();
            other.needs.add_users(language);
            let outcome = (other.needs != draft.needs).then(|| self.once(&other).ok())??;
            outcome.differs_from(last).then_some((other, outcome))
        };
        LANGUAGES.iter().filter(|_| !last.is_flawless()).find_map(with)
    }

    /// Of the copy that the launcher would have started, had the shim not taken its place.
    fn bundled_version(&self, draft: &Draft, last: &Try) -> Option<Version> {
        let choice = draft.host.as_ref().filter(|choice| choice.versions.is_none())?;
        let complaints = Complaints { said: "", here_in_world: &last.here_in_world, host: choice.host.name() };
        let called = complaints.as_written(last.launch.shim.last()?.argv.first()?.as_ref());
        let is_called = |copy: &PathBuf| {
            let real = |path: &PathBuf| draft.needs.on_machine(path).canonicalize().ok();
            real(copy) == real(&called)
        };
        let copy = draft.needs.bundled(&choice.host).into_iter().find(is_called)?;
        let mut asking = draft.clone();
        asking.needs.command = [vec![written(&copy)], choice.host.file.start.version.clone()].concat();
        let said = self.once(&asking).ok()?.launch.stdout;
        let version = said.split_whitespace().find_map(|word| word.trim_start_matches('v').parse().ok())?;
        (version != choice.host.file.pinned).then_some(version)
    }
}
