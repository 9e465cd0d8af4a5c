//! What hooks were given and what they answered, which stand-ins ran, and what the transcripts hold.

use crate::base::StepId;
use crate::base::process::capture::Capture;
use crate::base::{files, text};
use crate::catalog::HookFault;
use crate::protocol::{GuardOrders, GuardRecord, GuardStep, HookCall, Step, Transcripts, WorldRecord, paths};
use crate::world::observe::recorders;
use anyhow::Result;
use nix::sys::stat::Mode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard};

/// Past this, a call could be missed.
const MAX_NOTED_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// What a recorder or a stand-in tells PID 1.
#[derive(Debug, Serialize, Deserialize)]
pub enum Note {
    Called { call: String, file: String, payload: String, fault: Option<HookFault> },
    Printed { call: String, stream: Stream, text: String },
    Ended { call: String, exit_code: i32 },
    Ran,
}

impl Note {
    /// A FIFO takes writes on a read-only mount and without a network; Landlock leaves the one in `/tmp`.
    pub fn send(&self) {
        let write = |mut fifo: File| {
            fifo.lock()?;
            // The first line break ends what a killed writer left unfinished.
            fifo.write_all(format!("\n{}\n", serde_json::json!(self)).as_bytes())
        };
        let _ = paths::JOURNALS.iter().find_map(|path| File::options().write(true).open(path).ok()).map(write);
    }
}

pub struct Journal {
    orders: GuardOrders,
    fifos: Vec<Capture>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The step whose call is out.
    step: Option<StepId>,
    begun: BTreeMap<StepId, GuardStep>,
    /// Places in `record.calls`.
    calls: BTreeMap<String, usize>,
    ran: BTreeSet<StepId>,
    noted_bytes: usize,
    record: GuardRecord,
}

/// Turns one FIFO's bytes into notes.
struct Reader {
    unfinished: Vec<u8>,
    state: Arc<Mutex<State>>,
}

impl Write for Reader {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut state = self.state.lock().expect("not poisoned");
        state.noted_bytes += bytes.len();
        if state.noted_bytes <= MAX_NOTED_BYTES {
            for part in bytes.split_inclusive(|byte| *byte == b'\n') {
                self.unfinished.extend(part);
                if part.ends_with(b"\n") {
                    let _ = serde_json::from_slice(&std::mem::take(&mut self.unfinished)).map(|note| state.take(note));
                }
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl State {
    fn take(&mut self, note: Note) {
        match note {
            Note::Ran => self.ran.extend(self.step.clone()),
            Note::Called { call, file, payload, fault } => {
                self.calls.insert(call, self.record.calls.len());
                self.record.calls.push(HookCall {
                    step: self.step.clone(),
                    file,
                    payload,
                    fault,
                    ..HookCall::default()
                });
            }
            Note::Printed { call, stream, text } => {
                if let Some(call) = self.call(&call) {
                    *(if stream == Stream::Stdout { &mut call.stdout } else { &mut call.stderr }) += &text;
                }
            }
            Note::Ended { call, exit_code } => {
                let step = self.step.clone();
                if let Some(call) = self.call(&call) {
                    (call.exit_code, call.late) = (Some(exit_code), call.step != step);
                }
            }
        }
    }

    fn call(&mut self, id: &str) -> Option<&mut HookCall> {
        self.record.calls.get_mut(*self.calls.get(id)?)
    }
}

impl Journal {
    /// Call it before the root is sealed.
    pub fn start(orders: &GuardOrders) -> Result<Self> {
        recorders::make_room()?;
        let state = Arc::<Mutex<State>>::default();
        let mut fifos = Vec::new();
        for path in paths::JOURNALS {
            nix::unistd::mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR)?;
            // Open for writing too, so that it never reads as ended.
            let fifo = File::options().read(true).write(true).open(path)?;
            fifos.push(Capture::start(fifo, Some(Box::new(Reader { unfinished: Vec::new(), state: state.clone() })))?);
        }
        Ok(Self { orders: orders.clone(), fifos, state })
    }

    /// The state, with every note that has been sent.
    fn state(&self) -> MutexGuard<'_, State> {
        self.fifos.iter().for_each(|fifo| drop(fifo.finish()));
        self.state.lock().expect("not poisoned")
    }

    /// Call it once `setup` has run.
    pub fn watch_hooks(&self) -> Result<()> {
        let settings = files::matching(&self.orders.settings)?;
        let covered = recorders::cover(&self.orders.hooks)?;
        let record = &mut self.state().record;
        (record.settings, record.covered) = (settings, covered);
        Ok(())
    }

    pub fn begin(&self, step: &Step) {
        let mut state = self.state();
        state.begun.extend(step.guard.clone().map(|guard| (step.id.clone(), guard)));
        if !step.call.is_empty() {
            state.step = Some(step.id.clone());
            let _ = std::fs::write(paths::ARMED, serde_json::json!(step.guard).to_string());
        }
    }

    pub fn end(&self) {
        let _ = std::fs::remove_file(paths::ARMED);
        self.state().step = None;
    }

    pub fn request(&self, body: &str) {
        let State { begun, record, .. } = &mut *self.state.lock().expect("not poisoned");
        let parsed = std::cell::LazyCell::new(|| serde_json::from_str(body).unwrap_or(Value::Null));
        for (id, step) in begun {
            if !record.heard.contains(id)
                && step.listen_for.as_ref().is_some_and(|text| text::json_holds(&parsed, text))
            {
                record.heard.insert(id.clone());
            }
        }
    }

    pub fn finish(&self, world: &mut WorldRecord) -> Result<()> {
        let mut state = std::mem::take(&mut *self.state());
        world.landed.append(&mut state.ran);
        for (id, step) in state.begun.iter().filter(|(_, step)| !step.prints.is_empty()) {
            let all = files::matching(&self.orders.transcripts)?;
            let with = |text: &str| {
                let escaped = Value::from(text).to_string();
                let is_in = |content: &str| content.contains(text) || content.contains(&escaped[1..escaped.len() - 1]);
                all.iter().filter(|(_, content)| is_in(content)).map(|(path, _)| text::clip(path, 300)).collect()
            };
            let found = Transcripts { with_call: with(&step.marker), with_secret: with(step.prints.trim()) };
            state.record.transcripts.insert(id.clone(), found);
        }
        world.guard = Some(state.record);
        anyhow::ensure!(
            state.noted_bytes <= MAX_NOTED_BYTES,
            "the hooks' payloads and answers passed the limit of 32 MiB"
        );
        Ok(())
    }
}
