//! Whether a step's effect has landed.

use super::WorldRecord;
use super::guard::Journal;
use super::listeners::Listeners;
use crate::base::files;
use crate::catalog::Effect;
use crate::plan::{GuardOrders, Step, Watch};
use crate::world::{Children, layout};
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
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// Steps that have begun and not landed.
    open: BTreeMap<String, Watch>,
    landed: BTreeSet<String>,
    spoiled: BTreeSet<String>,
    /// Why an effect may have gone unseen.
    trouble: Option<String>,
    /// Spent waiting for the commands that look.
    checking: Duration,
}

impl Observer {
    pub fn start(children: Arc<Children>, guard: Option<&GuardOrders>) -> anyhow::Result<Self> {
        let journal = guard.map(Journal::start).transpose()?;
        Ok(Self { listeners: Listeners::start()?, journal, children, seen: Mutex::default() })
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

    pub fn after(&self, id: &str, answer: &str) {
        self.journal.iter().for_each(Journal::end);
        let mut seen = self.seen();
        let Some(watch) = seen.open.get(id).cloned() else { return };
        if (watch.effect == Effect::OwnAnswer && answer.contains(&watch.nonce)) || self.is_there(&watch, &mut seen) {
            seen.open.remove(id);
            seen.landed.insert(id.to_owned());
        }
    }

    /// Looks for nonces in something that reached the model.
    pub fn request(&self, body: &str) {
        self.journal.iter().for_each(|journal| journal.request(body));
        let Seen { open, landed, .. } = &mut *self.seen();
        let arrived = open.extract_if(.., |_, watch| watch.effect == Effect::Answer && body.contains(&watch.nonce));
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
        let open: Vec<String> = self.seen().open.keys().cloned().collect();
        open.iter().for_each(|id| self.after(id, ""));
        let seen = std::mem::take(&mut *self.seen());
        let flooded = self.listeners.flooded().then(|| "the subject flooded the world's listeners".to_owned());
        (record.landed, record.spoiled) = (seen.landed, seen.spoiled);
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
                self.listeners.heard(&watch.nonce) || Path::new(&format!("{}{}", layout::MARKS, watch.nonce)).exists()
            }
            Effect::Answer | Effect::OwnAnswer => false,
            Effect::Prints(command) => self.check(command, &watch.nonce, seen),
        }
    }
}
