//! A file for what the CLI prints. Past a limit it keeps the start and the end, which has the CLI's last words.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

const HEAD_BYTES: usize = 16 << 20;
const TAIL_BYTES: usize = 16 << 20;

/// The file exists once there is something to put in it.
#[derive(Clone)]
pub struct Log {
    path: PathBuf,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    file: Option<File>,
    written: usize,
    tail: VecDeque<u8>,
    dropped: usize,
    failure: Option<io::Error>,
}

impl Log {
    pub fn at(path: PathBuf) -> Self {
        Self { path, state: Arc::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("not poisoned")
    }

    pub fn file(&self) -> Option<File> {
        self.state().file.as_ref()?.try_clone().ok()
    }

    fn append(&self, state: &mut State, bytes: &[u8]) {
        let mut attempt = || match &mut state.file {
            Some(file) => file.write_all(bytes),
            None => state.file.insert(File::create_new(&self.path)?).write_all(bytes),
        };
        if !bytes.is_empty()
            && let Err(error) = attempt()
        {
            state.failure = Some(error);
        }
    }

    /// Writes the end, and says what is missing from the file.
    pub fn close(&self) -> Option<String> {
        let (mut state, path) = (self.state(), self.path.display());
        let (dropped, mut tail) = (state.dropped, std::mem::take(&mut state.tail));
        if dropped > 0 {
            self.append(&mut state, format!("\n[sandproof dropped {dropped} bytes here]\n").as_bytes());
        }
        self.append(&mut state, tail.make_contiguous());
        match &state.failure {
            Some(error) => Some(format!("cannot write {path}: {error}")),
            None => (dropped > 0).then(|| format!("{path} has only the first and the last 16 MiB")),
        }
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut state = self.state();
        let (head, rest) = bytes.split_at(bytes.len().min(HEAD_BYTES - state.written));
        self.append(&mut state, head);
        state.written += head.len();
        state.tail.extend(rest);
        let excess = state.tail.len().saturating_sub(TAIL_BYTES);
        state.tail.drain(..excess);
        state.dropped += excess;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
