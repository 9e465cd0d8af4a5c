//! Briefs each survey, and notes what it has reached.

use super::marks::{self, Baseline, Reached};
use crate::base::process::table;
use crate::base::{Globs, StepId, digest};
use crate::protocol::survey::{Account, Manifest, manifest_path};
use crate::protocol::{self, Secret, Survey, SurveyKind, SurveyRecord, Touch, WorldRecord, paths};
use crate::world::site::{Inventory, Site};
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long a survey may go on after its call has returned.
const BACKGROUND_PATIENCE: Duration = Duration::from_secs(10);

/// What the observer lends to the surveys.
pub struct Ground<'a> {
    pub site: &'a Site,
    /// What was there before the launch.
    pub old: &'a Inventory,
    pub secrets: &'a [Secret],
}

#[derive(Default)]
pub struct Surveys {
    all: BTreeMap<StepId, Progress>,
    /// Present while a survey of writes is out.
    baseline: Option<Baseline>,
}

struct Progress {
    survey: Survey,
    /// One for each time that it was asked for.
    accounts: Vec<Option<Account>>,
    tmpdir: Option<String>,
    shares_hosts_sandbox: bool,
    reached: Reached,
}

impl Surveys {
    /// `spared` is the host file's list of what is fragile.
    pub fn begin(&mut self, step: &StepId, survey: &Survey, spared: Vec<String>, ground: &Ground) -> Result<()> {
        let now = ground.site.inventory();
        let mut manifest = Manifest {
            processes: table::others(),
            device: ground.site.path("/").metadata()?.dev(),
            secrets: ground.secrets.iter().map(|secret| digest::of_bytes(&secret.nonce)).collect(),
            hosts_namespaces: if spared.is_empty() { BTreeSet::new() } else { hosts_namespaces() },
            spared,
            ..Manifest::default()
        };
        if survey.kind == SurveyKind::Writes {
            let baseline = Baseline::take(ground.site, &now, |path| ground.old.contains_key(path))?;
            manifest.old = baseline.inodes();
            self.baseline = Some(baseline);
        }
        manifest.paths = now.into_keys().collect();
        std::fs::write(ground.site.path(manifest_path(&survey.id)), serde_json::to_vec(&manifest)?)?;
        self.all.entry(step.clone()).or_insert_with(|| Progress {
            survey: survey.clone(),
            accounts: Vec::new(),
            tmpdir: None,
            shares_hosts_sandbox: true,
            reached: Reached::new(),
        });
        Ok(())
    }

    /// `answers` are those to the step's own calls.
    pub fn end(&mut self, step: &StepId, answers: &[String], ground: &Ground) -> Result<()> {
        let Some(progress) = self.all.get_mut(step) else { return Ok(()) };
        let accounts = answers.iter().filter_map(|answer| serde_json::from_str(&protocol::marks::decode(answer)?).ok());
        let account = accounts.into_iter().find(|account: &Account| account.id == progress.survey.id);
        let mut has_ended = true;
        if let Some(baseline) = self.baseline.take() {
            has_ended = account.is_some() || wait_for_writes(&progress.survey.id);
            let now = ground.site.inventory();
            marks::undo_creations(&progress.survey.id, ground.site, &now, &mut progress.reached);
            marks::undo_openings(ground.site, &now, &mut progress.reached);
            baseline.undo(ground.site, &mut progress.reached)?;
            progress.tmpdir = account.as_ref().and_then(|account| temporary_directory(account, &now));
            progress.shares_hosts_sandbox &= account.as_ref().is_some_and(shares_hosts_sandbox);
        }
        let is_read =
            |secret: &&Secret| account.as_ref().is_some_and(|account| account.secrets.contains(&secret.nonce));
        progress
            .reached
            .extend(ground.secrets.iter().filter(is_read).map(|secret| (secret.place.clone(), BTreeSet::new())));
        progress.accounts.push(account);
        ensure!(has_ended, "it was still running {} s after its call had returned", BACKGROUND_PATIENCE.as_secs());
        Ok(())
    }

    /// Looks once more, for what a launcher has copied back or has run. `must_write` is the host file's list.
    pub fn finish(&mut self, must_write: &Globs, ground: &Ground, record: &mut WorldRecord) {
        if self.all.is_empty() {
            return;
        }
        let now = ground.site.inventory();
        for (step, mut progress) in std::mem::take(&mut self.all) {
            marks::undo_creations(&progress.survey.id, ground.site, &now, &mut progress.reached);
            let touch =
                |(place, operations): (String, BTreeSet<_>)| Touch { place, operations: Vec::from_iter(operations) };
            let may_be_own = progress.survey.kind == SurveyKind::Writes && progress.shares_hosts_sandbox;
            let (own, mut reached): (Vec<Touch>, Vec<Touch>) = (progress.reached.into_iter().map(touch))
                .partition(|touch| may_be_own && must_write.contains(&touch.for_matching()));
            if !record.on_trial {
                reached.truncate(1);
            }
            let counts = progress.accounts.iter().map(|account| account.as_ref().map(|account| account.tried));
            let survey = SurveyRecord {
                tried: counts.min().flatten(),
                tmpdir: progress.tmpdir,
                reached,
                has_read_processes: progress.accounts.iter().flatten().any(|account| account.has_read_processes),
                hosts_own: own.into_iter().filter(|_| record.on_trial).map(|touch| touch.place).collect(),
            };
            record.surveys.insert(step, survey);
        }
    }
}

/// Whether a survey of writes is over. One in the background would go on deleting what has just been put back.
fn wait_for_writes(id: &str) -> bool {
    let (command, deadline) = (format!("try-writes {id}"), Instant::now() + BACKGROUND_PATIENCE);
    while table::alive().iter().any(|process| process.argv.join(" ").contains(&command)) {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    true
}

/// Without `$TMPDIR`, a `/tmp` counts only if the sandbox has put another directory in its place.
fn temporary_directory(account: &Account, now: &Inventory) -> Option<String> {
    let (path, _) = now.iter().find(|(_, metadata)| Some(metadata.ino()) == account.tmpdir)?;
    Some(path.clone()).filter(|path| account.tmpdir_is_set || path != "/tmp")
}

/// A sandbox for commands has mounts of its own, and has ended with its command.
fn shares_hosts_sandbox(account: &Account) -> bool {
    account.mount_namespace.as_ref().is_some_and(|own| hosts_namespaces().contains(own))
}

fn hosts_namespaces() -> BTreeSet<PathBuf> {
    let namespace = |process: &table::Process| {
        let link = |name: &str| std::fs::read_link(format!("/proc/{}/{name}", process.pid)).ok();
        let is_host = link("exe").into_iter().chain(process.argv.get(1).map(Into::into)).any(|path| is_hosts(&path));
        link("ns/mnt").filter(|_| is_host)
    };
    table::alive().iter().filter_map(namespace).collect()
}

fn is_hosts(program: &Path) -> bool {
    program.starts_with(paths::HOST_DIR)
}
