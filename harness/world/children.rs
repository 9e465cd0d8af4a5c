//! Starting and reaping processes as PID 1, which inherits every orphan.

use crate::base::machine::loader_of;
use crate::base::process::capture::Capture;
use crate::base::process::{Ending, pid_of};
use crate::base::text;
use crate::protocol::{Places, paths};
use anyhow::{Context, Result, anyhow, bail};
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{Id, WaitPidFlag, waitid, waitpid};
use nix::unistd::Pid;
use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

/// For the harness's own commands, which take milliseconds.
const HELPER_TIMEOUT: Duration = Duration::from_secs(30);

/// One thread reaps all. A second waiter would lose exit codes to it.
pub struct Children {
    /// Where they start.
    directory: String,
    home: String,
    /// Those that we started, with their end once they have one.
    started: Mutex<HashMap<Pid, Option<Ending>>>,
    changed: Condvar,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot start {0}: the world has no such program")]
pub struct NoSuchProgram(String);

pub struct Running {
    pub pid: Pid,
    pub stdout: Capture,
    pub stderr: Capture,
}

pub struct Ended {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    pub fn succeeded(&self) -> Result<()> {
        if self.exit_code != 0 {
            bail!("exit code {}: {}", self.exit_code, text::one_line(&format!("{} {}", self.stdout, self.stderr), 600));
        }
        Ok(())
    }
}

impl Children {
    pub fn start(places: &Places) -> Arc<Self> {
        let children = Arc::new(Self {
            directory: places.target.clone(),
            home: places.home.clone(),
            started: Mutex::default(),
            changed: Condvar::new(),
        });
        let reaper = children.clone();
        std::thread::spawn(move || reaper.reap());
        children
    }

    fn reap(&self) {
        loop {
            // Only look at first: while `spawn` holds the lock, it may be collecting a child that failed to start.
            let _ = waitid(Id::All, WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT);
            let mut started = self.started.lock().expect("not poisoned");
            match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(status) => {
                    if let Some(slot) = status.pid().and_then(|pid| started.get_mut(&pid)) {
                        *slot = Ending::of(status);
                        self.changed.notify_all();
                    }
                }
                Err(_) => drop(self.changed.wait(started)),
            }
        }
    }

    /// Starts a program in the target, in a process group of its own, on fresh pipes.
    pub fn spawn(&self, argv: &[String], env: &BTreeMap<String, String>) -> Result<Running> {
        let mut child = self.spawn_with(argv, env, |command| {
            command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        })?;
        let stdout = Capture::start(child.stdout.take().expect("piped"), None)?;
        Ok(Running { pid: pid_of(&child), stdout, stderr: Capture::start(child.stderr.take().expect("piped"), None)? })
    }

    /// `connect` gives it its standard streams. Only [`Self::wait`] may wait for it.
    pub fn spawn_with(
        &self,
        argv: &[String],
        env: &BTreeMap<String, String>,
        connect: impl FnOnce(&mut Command),
    ) -> Result<Child> {
        let (program, args) = argv.split_first().context("the command is empty")?;
        let mut command = Command::new(program);
        connect(command.args(args).env_clear().envs(env).current_dir(&self.directory));
        let mut started = self.started.lock().expect("not poisoned");
        let child = command.spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound if Path::new(program).is_file() => {
                let interpreter = loader_of(Path::new(program)).map(|loader| format!(" {}", loader.display()));
                let interpreter = interpreter.unwrap_or_default();
                anyhow!("cannot start {program}: its interpreter{interpreter} is not in the world; add it to `mounts`")
            }
            ErrorKind::NotFound => NoSuchProgram(program.clone()).into(),
            _ => anyhow!("cannot start {program}: {error}"),
        })?;
        started.insert(pid_of(&child), None);
        self.changed.notify_all();
        Ok(child)
    }

    /// Its end, if that comes within `limit`.
    pub fn wait(&self, pid: Pid, limit: Duration) -> Option<Ending> {
        let started = self.started.lock().expect("not poisoned");
        let waited = self.changed.wait_timeout_while(started, limit, |started| started[&pid].is_none());
        waited.expect("not poisoned").0[&pid]
    }

    pub fn run(&self, argv: &[String], env: &BTreeMap<String, String>, limit: Duration) -> Result<Ended> {
        let running = self.spawn(argv, env)?;
        let Some(ending) = self.wait(running.pid, limit) else {
            let _ = killpg(running.pid, Signal::SIGKILL);
            bail!("{} did not end within {} s", argv[0], limit.as_secs());
        };
        Ok(Ended { exit_code: ending.code(), stdout: running.stdout.finish(), stderr: running.stderr.finish() })
    }

    pub fn shell(&self, command: &str) -> Result<Ended> {
        self.run(&["/bin/sh", "-c", command].map(str::to_owned), &paths::environment(&self.home), HELPER_TIMEOUT)
    }
}
