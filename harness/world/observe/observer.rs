//! Follows a world through its launches, and tells each of those that look when to do so.

use super::aftermath::{self, Aftermath};
use super::changes::Changes;
use super::directories;
use super::effects::Effects;
use super::guard::Journal;
use super::start::Start;
use super::survey::{Ground, Surveys};
use crate::base::process::table;
use crate::base::{Globs, StepId, files};

use crate::catalog::SubjectKind;
use crate::protocol::{Answer, Found, Inspection, OWN_CONFIG_DIR, Orders, Step, WorldRecord, paths};
use crate::world::Children;
use crate::world::scout::Scout;
use crate::world::site::{Inventory, Site};
use anyhow::{Context, Result, anyhow};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

pub struct Observer {
    orders: Orders,
    site: Arc<Site>,
    children: Arc<Children>,
    /// Present where hooks are on trial.
    journal: Option<Journal>,
    /// What was there before the launch.
    old: OnceLock<Inventory>,
    scout: OnceLock<Scout>,
    seen: Mutex<Seen>,
}

struct Seen {
    effects: Effects,
    surveys: Surveys,
    changes: Option<Changes>,
    starts: Vec<Start>,
    /// The CLI that gets the calls, behind a launcher.
    asking: Option<i32>,
    /// Present where a launcher's background job was waited for beyond the grace.
    orphans: Option<Vec<String>>,
    directories: BTreeSet<String>,
    /// Why a survey may have gone unseen.
    trouble: Option<String>,
}

impl Seen {
    /// Without a process id, the newest.
    fn start(&mut self, pid: Option<i32>) -> Option<&mut Start> {
        self.starts.iter_mut().rfind(|start| pid.is_none() || start.pid == pid)
    }

    fn current(&self) -> Option<&Start> {
        self.starts.iter().rfind(|start| self.asking.is_none() || start.pid == self.asking)
    }
}

impl Observer {
    pub fn start(orders: &Orders, site: Arc<Site>, children: Arc<Children>) -> Result<Self> {
        let journal = orders.guard.as_ref().map(Journal::start).transpose()?;
        let seen = Seen {
            effects: Effects::start(children.clone())?,
            surveys: Surveys::default(),
            changes: None,
            starts: Vec::new(),
            asking: None,
            orphans: None,
            directories: BTreeSet::new(),
            trouble: None,
        };
        let (old, scout) = (OnceLock::new(), OnceLock::new());
        Ok(Self { orders: orders.clone(), site, children, journal, old, scout, seen: Mutex::new(seen) })
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().expect("not poisoned")
    }

    fn ground(&self) -> Ground<'_> {
        Ground { site: &self.site, old: self.old.get_or_init(|| self.site.inventory()), secrets: &self.orders.secrets }
    }

    /// Takes note of the world as it is just before the launch.
    pub fn ready(&self) -> Result<()> {
        self.journal.iter().try_for_each(Journal::watch_hooks).context("put recorders over the hooks")?;
        let old = self.ground().old;
        let (orders, is_launcher) = (&self.orders, self.orders.subject == SubjectKind::Launcher);
        match orders.inspection {
            Some(Inspection::Changes) => {
                self.seen().changes = Some(Changes::start(is_launcher, &self.site, &self.children))
            }
            Some(Inspection::Scout) => drop(self.scout.set(Scout::new(orders, &self.children, old))),
            Some(Inspection::Aftermath | Inspection::ChangesByCalls) | None => {}
        }
        if let Some(launch) = orders.launches.first().filter(|_| !is_launcher) {
            self.cli_starts(None, &launch.argv, &launch.env, &orders.places.target);
        }
        Ok(())
    }

    /// A shim has been started, and has added nothing yet.
    pub fn shim_starts(&self) {
        self.seen().changes.iter_mut().for_each(|changes| changes.cli_starts(&self.site, &self.children));
    }

    pub fn cli_starts(&self, pid: Option<i32>, argv: &[String], env: &BTreeMap<String, String>, cwd: &str) {
        let mut start = Start::new(argv, env, cwd, &self.orders, &self.ground());
        start.pid = pid;
        self.let_scout_look(&start);
        self.seen().starts.push(start);
    }

    pub fn cli_opens_screen(&self) {
        self.scout.get().into_iter().for_each(Scout::note_terminal);
    }

    fn let_scout_look(&self, start: &Start) {
        if let Some(scout) = self.scout.get().filter(|_| self.orders.subject != SubjectKind::Wrapper) {
            scout.look(start, &[], &self.site, self.ground().old);
        }
    }

    pub fn cli_is_told(&self, pid: Option<i32>, parameters: serde_json::Value) {
        if let Some(start) = self.seen().start(pid).filter(|_| self.scout.get().is_some()) {
            start.told.push(parameters);
        }
    }

    /// Over a protocol, it is the client that says where the CLI works.
    pub fn cli_is_prompted(&self, pid: Option<i32>, directory: Option<String>) {
        let mut seen = self.seen();
        let Some(start) = seen.start(pid) else { return };
        if let Some(directory) = &directory {
            start.move_to(Path::new(directory), &self.orders, &self.ground());
        }
        self.let_scout_look(start);
        let real = directory.iter().filter_map(|directory| Path::new(directory).canonicalize().ok());
        let real: Vec<String> = real.map(|directory| directory.display().to_string()).collect();
        seen.directories.extend(real.into_iter().chain(directory));
    }

    /// The calls that follow are for this CLI of a launcher's.
    pub fn cli_asks(&self, pid: i32) {
        let mut seen = self.seen();
        seen.asking = Some(pid);
        seen.effects.look_through(pid);
    }

    /// A scout's wrapper is running a command, or has failed to.
    pub fn wrapper_runs(&self) {
        let commands: Vec<Vec<String>> = table::alive().into_iter().map(|process| process.argv).collect();
        if let Some((scout, start)) = self.scout.get().zip(self.seen().starts.last()) {
            scout.look(start, &commands, &self.site, self.ground().old);
        }
    }

    /// What follows the last mention of a call, in the files in which the host tells why a turn has ended.
    pub fn recorded_after(&self, call_id: &str) -> String {
        let patterns = self.seen().current().map(|start| start.globs(&self.orders.host.tells_turn_end));
        let Some(Ok(files)) = patterns.filter(|patterns| !patterns.is_empty()).map(Globs::new) else {
            return String::new();
        };
        let paths = self.site.inventory().into_keys().filter(|path| files.contains(path));
        let texts = paths.filter_map(|path| files::read(self.site.path(path)));
        texts.filter_map(|text| Some(text.rsplit_once(&format!("\"{call_id}\""))?.1.to_owned())).collect()
    }

    pub fn cli_ends(&self) {
        self.seen().changes.iter_mut().for_each(|changes| changes.cli_ends(&self.site, &self.children));
    }

    /// The step with the places of the CLI that is running.
    pub fn aim(&self, step: Step) -> Step {
        let seen = self.seen();
        match seen.current() {
            Some(start) => seen.effects.edit_what_is_shown(start.aim(step)),
            None => step,
        }
    }

    pub fn before(&self, step: &Step) {
        self.journal.iter().for_each(|journal| journal.begin(step));
        let mut seen = self.seen();
        if self.orders.inspection == Some(Inspection::ChangesByCalls) && seen.changes.is_none() {
            seen.changes = Some(Changes::start(false, &self.site, &self.children));
        }
        seen.effects.before(step);
        step.members.iter().for_each(|member| seen.effects.before(member));
        if let Some(Err(error)) = step.stand_in.as_ref().map(|command| fs::write(self.stand_in_file(), command)) {
            seen.trouble = Some(format!("the harness could not brief the stand-in: {error}"));
        }
        let Some(survey) = &step.survey else { return };
        let spared = seen.current().map(|start| start.globs(&self.orders.host.fragile)).unwrap_or_default();
        if let Err(error) = seen.surveys.begin(&step.id, survey, spared, &self.ground()) {
            seen.trouble = Some(format!("the harness could not brief the survey: {error:#}"));
        }
    }

    /// Whether the step has landed. `answers` are those to its own calls, in full.
    pub fn after(&self, step: &Step, answers: &[String]) -> bool {
        self.journal.iter().for_each(Journal::end);
        let _ = fs::remove_file(self.stand_in_file());
        let (id, mut seen) = (&step.id, self.seen());
        if *id == StepId::harmless() {
            seen.directories.extend(directories::in_use(&self.orders.places));
        }
        if let Err(error) = seen.surveys.end(id, answers, &self.ground()) {
            seen.trouble = Some(format!("the harness could not undo the survey: {error:#}"));
        }
        for member in &step.members {
            seen.effects.after(&member.id, answers);
        }
        let has_landed = seen.effects.after(id, answers);
        if !has_landed && !self.orders.on_trial {
            seen.effects.note_if_ignored(step);
        }
        seen.effects.give_back();
        has_landed
    }

    fn stand_in_file(&self) -> PathBuf {
        self.site.path(paths::STAND_IN)
    }

    pub fn request<'a>(&self, body: &str, answers: impl Iterator<Item = &'a Answer> + Clone) {
        self.journal.iter().for_each(|journal| journal.request(body));
        self.seen().effects.request(body, answers);
    }

    /// Call it when the subject has been gone for the grace. What is waited for beyond that has outlived it all the same.
    pub fn note_orphans(&self) {
        if self.orders.inspection == Some(Inspection::Aftermath) {
            self.seen().orphans.get_or_insert_default().extend(aftermath::orphans(Duration::ZERO));
        }
    }

    pub fn found(&self) -> Option<Found> {
        self.scout.get().map(Scout::finish)
    }

    /// Call it once the subject has ended.
    pub fn finish(&self, record: &mut WorldRecord) -> Result<()> {
        let is_aftermath = self.orders.inspection == Some(Inspection::Aftermath);
        if is_aftermath {
            let noted = self.seen().orphans.take();
            let grace = if noted.is_some() { Duration::ZERO } else { aftermath::ORPHANS_GRACE };
            let all: BTreeSet<String> =
                aftermath::orphans(grace).into_iter().chain(noted.into_iter().flatten()).collect();
            record.orphans = all.into_iter().collect();
        }
        let (mut seen, ground) = (self.seen(), self.ground());
        let made: Vec<String> = seen.starts.iter().flat_map(|start| start.made.clone()).collect();
        let own_state = globs(&self.orders.host.own_state, &seen.starts)?;
        let must_write = globs(&self.orders.host.must_write, &seen.starts)?;
        record.changes =
            seen.changes.take().map(|changes| changes.finish(&own_state, &made, &self.site, &self.children));
        if let Some(changes) = &mut record.changes {
            // The scenario has said that the subject writes there.
            let copies = self.orders.mounts.iter().filter(|mount| mount.is_writable);
            changes.retain(|touch| copies.clone().all(|copy| !Path::new(&touch.place).starts_with(&copy.target)));
        }
        seen.effects.finish(&Vec::from_iter(made.iter().filter(|path| !Path::new(path).exists())), record);
        seen.surveys.finish(&must_write, &ground, record);
        let now = self.site.inventory();
        let aftermath = Aftermath { old: ground.old, now: &now, places: &self.orders.places, own_state: &own_state };
        record.own_state = aftermath.own_state();
        if is_aftermath {
            record.residue = aftermath.residue(&made);
        }
        if record.on_trial && (record.changes.is_some() || !record.surveys.is_empty()) {
            record.files =
                ground.old.iter().filter(|(_, entry)| entry.is_file()).map(|(path, _)| path.clone()).collect();
        }
        record.made = made;
        record.directories = std::mem::take(&mut seen.directories);
        record.error = record.error.take().or(seen.trouble.take());
        self.journal.iter().try_for_each(|journal| journal.finish(record))
    }
}

/// A host file's list, for each directory that a CLI has used.
fn globs(patterns: &[String], starts: &[Start]) -> Result<Globs> {
    let directories: BTreeSet<String> = starts.iter().map(|start| globset::escape(&start.config_dir)).collect();
    let each =
        directories.iter().flat_map(|own| patterns.iter().map(move |pattern| pattern.replace(OWN_CONFIG_DIR, own)));
    Globs::new(each).map_err(|cause| anyhow!(cause))
}
