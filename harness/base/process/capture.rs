//! A process's output, read as it comes and kept within a limit.

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};

/// How much of the head, and of the tail, is kept.
pub const KEPT: usize = 128 << 10;
/// One read takes all that a pipe can hold by default, and `finish` all that it can ever hold.
const CHUNK: usize = 64 << 10;
const CHUNKS_IN_A_PIPE: usize = 16;

/// The head and the tail of a stream.
#[derive(Default)]
pub struct Clipped {
    head: Vec<u8>,
    tail: Vec<u8>,
    dropped: usize,
}

impl Clipped {
    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(KEPT - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(tail);
        if self.tail.len() > 2 * KEPT {
            let excess = self.tail.len() - KEPT;
            self.tail.drain(..excess);
            self.dropped += excess;
        }
    }

    pub fn text(&self) -> String {
        let gap = match self.dropped {
            0 => String::new(),
            bytes => format!("\n[sandproof kept the head and the tail, and dropped {bytes} bytes here]\n"),
        };
        String::from_utf8_lossy(&[&self.head, gap.as_bytes(), &self.tail].concat()).into_owned()
    }
}

struct Sink {
    kept: Clipped,
    copy_to: Option<Box<dyn Write + Send>>,
}

/// Reads a pipe on a thread. It never waits for the end, which a process left behind could put off for ever.
pub struct Capture {
    pipe: Arc<File>,
    sink: Arc<Mutex<Sink>>,
}

impl Capture {
    pub fn start(pipe: impl Into<OwnedFd>, copy_to: Option<Box<dyn Write + Send>>) -> io::Result<Self> {
        let pipe = Arc::new(File::from(pipe.into()));
        fcntl(pipe.as_fd(), FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let sink = Arc::new(Mutex::new(Sink { kept: Clipped::default(), copy_to }));
        let reader = Self { pipe: pipe.clone(), sink: sink.clone() };
        std::thread::Builder::new().spawn(move || {
            while reader.read() {
                let _ = poll(&mut [PollFd::new(reader.pipe.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE);
            }
        })?;
        Ok(Self { pipe, sink })
    }

    /// All that was written up to now.
    pub fn finish(&self) -> String {
        self.read();
        self.sink.lock().expect("not poisoned").kept.text()
    }

    /// Takes what is in the pipe. False at its end.
    fn read(&self) -> bool {
        let mut sink = self.sink.lock().expect("not poisoned");
        let mut buffer = vec![0; CHUNK];
        for _ in 0..CHUNKS_IN_A_PIPE {
            match (&*self.pipe).read(&mut buffer) {
                Ok(0) => return false,
                Ok(count) => {
                    sink.kept.push(&buffer[..count]);
                    if let Some(copy) = &mut sink.copy_to {
                        let _ = copy.write_all(&buffer[..count]).and_then(|()| copy.flush());
                    }
                }
                Err(error) => return matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted),
            }
        }
        true
    }
}
