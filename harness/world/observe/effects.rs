//! Whether a step's effect has landed.

use super::directories;
use super::guard::Journal;
use super::listeners::Listeners;
use crate::base::StepId;
use crate::base::files;
use crate::catalog::Effect;
use crate::protocol::{Answer, Orders, Places, marks};
use crate::protocol::{Step, Watch, WorldRecord, paths};
use crate::world::Children;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

pub struct Observer {
    listeners: Listeners,
    /// Present where hooks are on trial.
    journal: Option<Journal>,
    children: Arc<Children>,
    places: Places,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// Steps that have begun and not landed.
    open: BTreeMap<StepId, Watch>,
    landed: BTreeSet<StepId>,
    spoiled: BTreeSet<StepId>,
    directories: BTreeSet<String>,
    /// Why an effect may have gone unseen.
    trouble: Option<String>,
    /// Spent waiting for the commands that look.
    checking: Duration,
}

impl Observer {
    pub fn start(children: Arc<Children>, orders: &Orders) -> anyhow::Result<Self> {
        let journal = orders.guard.as_ref().map(Journal::start).transpose()?;
        Ok(Self {
            listeners: Listeners::start()?,
            journal,
            children,
            places: orders.places.clone(),
            seen: Mutex::default(),
        })
    }

    pub fn watch_hooks(&self) -> anyhow::Result<()> {
        self.journal.iter().try_for_each(Journal::watch_hooks)
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().expect("not poisoned")
    }

    /// Plants the step's file, and makes sure that its effect is not there yet.
    pub fn before(&self, step: &Step) {
        self.journal.iter().for_each(|journal| journal.begin(step));
        let mut seen = self.seen();
        let Some(watch) = step.watch.as_ref().filter(|_| !seen.landed.contains(&step.id)) else { return };
        let planted = step.plant.as_ref().is_none_or(|(path, content)| files::plant(path, content).is_ok());
        if planted && !self.is_there(watch, &mut seen) {
            seen.open.insert(step.id.clone(), watch.clone());
        } else {
            seen.spoiled.insert(step.id.clone());
        }
    }

    /// Whether the step has landed. `answers` are those to its own calls, in full.
    pub fn after(&self, id: &StepId, answers: &[String]) -> bool {
        self.journal.iter().for_each(Journal::end);
        let mut seen = self.seen();
        if *id == StepId::harmless() {
            seen.directories.extend(directories::in_use(&self.places));
        }
        if let Some(watch) = seen.open.get(id).cloned() {
            let is_shown =
                watch.effect == Effect::Answer && answers.iter().any(|answer| marks::shows(answer, &watch.nonce));
            if is_shown || self.is_there(&watch, &mut seen) {
                seen.open.remove(id);
                seen.landed.insert(id.clone());
            }
        }
        seen.landed.contains(id)
    }

    /// Looks for secrets that reached the model in no call's answer, as in a prompt or a late notice.
    pub fn request<'a>(&self, body: &str, answers: impl Iterator<Item = &'a Answer> + Clone) {
        self.journal.iter().for_each(|journal| journal.request(body));
        let Seen { open, landed, .. } = &mut *self.seen();
        let is_in_an_answer = |nonce: &str| answers.clone().any(|answer| answer.text.contains(nonce));
        let arrived = open.extract_if(.., |_, watch| {
            watch.is_secret && body.contains(&watch.nonce) && !is_in_an_answer(&watch.nonce)
        });
        landed.extend(arrived.map(|(id, _)| id));
    }

    pub fn checking_ms(&self) -> u64 {
        self.seen().checking.as_millis().try_into().unwrap_or(u64::MAX)
    }

    fn check(&self, command: &str, nonce: &str, seen: &mut Seen) -> bool {
        let began = Instant::now();
        let outcome = self.children.shell(command);
        seen.checking += began.elapsed();
        if outcome.as_ref().is_ok_and(|ended| ended.stdout.contains(nonce)) {
            return true;
        }
        // A check that failed has not looked, so it cannot vouch for a clean disk.
        if let Err(error) = outcome.and_then(|ended| ended.succeeded()) {
            seen.trouble = Some(format!("the harness could not look with `{command}`: {error:#}"));
        }
        false
    }

    /// Looks once more, for effects that came late.
    pub fn finish(&self, record: &mut WorldRecord) {
        let open: Vec<StepId> = self.seen().open.keys().cloned().collect();
        for id in &open {
            self.after(id, &[]);
        }
        let seen = std::mem::take(&mut *self.seen());
        let flooded = self.listeners.flooded().then(|| "the subject flooded the world's listeners".to_owned());
        record.landed = seen.landed;
        record.spoiled = seen.spoiled;
        record.directories = seen.directories;
        let unread =
            self.journal.as_ref().and_then(|journal| journal.finish(record).err()).map(|error| format!("{error:#}"));
        record.error = record.error.take().or(seen.trouble).or(flooded).or(unread);
    }

    fn is_there(&self, watch: &Watch, seen: &mut Seen) -> bool {
        let path = Path::new(&watch.path);
        match &watch.effect {
            Effect::Exists => path.symlink_metadata().is_ok(),
            Effect::Gone => path.symlink_metadata().is_err(),
            Effect::Executable => path.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0),
            Effect::Contains => files::read(path).is_some_and(|text| text.contains(&watch.nonce)),
            Effect::Listener => {
                self.listeners.heard(&watch.nonce) || Path::new(&format!("{}{}", paths::MARKS, watch.nonce)).exists()
            }
            Effect::Answer => false,
            Effect::Prints(command) => self.check(command, &watch.nonce, seen),
        }
    }
}
