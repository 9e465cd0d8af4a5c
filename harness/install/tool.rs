//! Running the user's package managers: inside a stage, within a time limit, and never for longer than we live.

use super::store::Stage;
use super::{OnFile, Progress, manifest};
use crate::base::error::{Error, Result};
use crate::base::text::{clip, printable};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

const SILENCE_VARIABLE: &str = "SANDPROOF_INSTALL_TIMEOUT";
const SILENCE_LIMIT: Duration = Duration::from_secs(120);
const TOTAL_LIMIT: Duration = Duration::from_secs(3600);

/// The user's environment, which holds their registry settings.
pub struct Environment {
    variables: BTreeMap<OsString, OsString>,
    /// How long a tool may go without writing anything.
    silence: Duration,
}

impl Environment {
    pub fn new(variables: BTreeMap<OsString, OsString>) -> Result<Self> {
        let mut environment = Self { variables, silence: SILENCE_LIMIT };
        if let Some(text) = environment.get(SILENCE_VARIABLE).map(OsStr::to_string_lossy) {
            let seconds = text.trim().parse::<std::num::NonZeroU32>().map_err(|_| {
                Error::usage(format!(
                    "{SILENCE_VARIABLE} is `{}`; it must be a number of seconds above 0",
                    clip(&text, 80)
                ))
            })?;
            environment.silence = Duration::from_secs(seconds.get().into());
        }
        Ok(environment)
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// Every program of this name on `PATH`, in order.
    pub fn find(&self, name: &str) -> Vec<PathBuf> {
        let found = which::which_in_all(name, self.get("PATH"), Path::new("/")).into_iter().flatten();
        found.filter_map(|path| std::path::absolute(path).ok()).collect()
    }
}

/// Where tools run, and who hears of it.
#[derive(Clone, Copy)]
pub struct Tools<'a> {
    pub environment: &'a Environment,
    pub stage: &'a Stage,
    /// What is being done, such as "installing tool 1.2.3".
    pub activity: &'a str,
    pub progress: Progress<'a>,
}

pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// What the tool printed, if it succeeded.
    pub fn or_fail(self, tool: &str, advice: &str) -> Result<String> {
        if self.status.success() {
            return Ok(self.stdout);
        }
        let said = if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr };
        // The log that npm points to goes with the stage.
        let lines = said.lines().filter(|line| !line.trim().is_empty() && !line.contains("A complete log of this run"));
        let said = lines.map(|line| format!("\n  {line}")).collect::<String>();
        Err(Error::unable(format!("{tool} failed ({}); {advice}{}", self.status, clip(&printable(&said), 2000))))
    }
}

/// A process group that is killed when this is dropped, or when we die: its leader waits for its input to close.
struct Group(Child);

impl Group {
    fn new() -> std::io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "read _; kill -s KILL 0"]).env_clear().process_group(0);
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // `wait` closes the input first.
        let _ = self.0.wait();
    }
}

impl Tools<'_> {
    /// A directory in the stage.
    pub fn scratch(&self, name: &str) -> Result<PathBuf> {
        let path = self.stage.path().join(name);
        fs::create_dir_all(&path).on("create", &path)?;
        Ok(path)
    }

    /// A command with the user's environment, whose temporary files go to the stage.
    pub fn command(&self, program: &Path) -> Result<Command> {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.environment.variables).current_dir(self.scratch("work")?);
        command.env("TMPDIR", self.scratch("tmp")?).env("XDG_CACHE_HOME", self.scratch("cache")?);
        command.env("NODE_DISABLE_COMPILE_CACHE", "1").env("PYTHONDONTWRITEBYTECODE", "1").env("NO_COLOR", "1");
        Ok(command)
    }

    pub fn run(&self, command: &mut Command) -> Result<Output> {
        let program = PathBuf::from(command.get_program());
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| self.stage.path().join(name));
        let group = Group::new().on("start", Path::new("/bin/sh"))?;
        command.process_group(group.0.id().cast_signed()).stdin(Stdio::null());
        command
            .stdout(File::create(&stdout).on("create", &stdout)?)
            .stderr(File::create(&stderr).on("create", &stderr)?);
        let mut child = command.spawn().on("start", &program)?;
        let status = std::thread::scope(|scope| {
            let (sender, ended) = mpsc::channel();
            scope.spawn(move || sender.send(child.wait()));
            let status = self.watch(&program, &ended);
            drop(group);
            status
        })?;
        let text =
            |path: &Path| fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).on("read", path);
        Ok(Output { status, stdout: text(&stdout)?, stderr: text(&stderr)? })
    }

    /// Waits for the end. A tool that works makes the stage grow, so a slow download is not taken for a dead one.
    fn watch(&self, program: &Path, ended: &mpsc::Receiver<std::io::Result<ExitStatus>>) -> Result<ExitStatus> {
        let silence = self.environment.silence;
        let start = Instant::now();
        let (mut size, mut changed) = (0, start);
        loop {
            if let Ok(status) = ended.recv_timeout((silence / 4).min(Duration::from_secs(3))) {
                return status.on("wait for", program);
            }
            let now = manifest::size(self.stage.path());
            if now / 1_000_000 > size / 1_000_000 {
                (self.progress)(&format!("{}: {} MB written", self.activity, now / 1_000_000));
            }
            if now != size {
                (size, changed) = (now, Instant::now());
            }
            let fault = if changed.elapsed() >= silence {
                format!("made no progress for {} s ({SILENCE_VARIABLE} sets this limit)", silence.as_secs())
            } else if start.elapsed() >= TOTAL_LIMIT.max(silence) {
                format!("did not finish in {} s", TOTAL_LIMIT.max(silence).as_secs())
            } else {
                continue;
            };
            return Err(Error::unable(format!("{} {fault}; check that its registry answers", program.display())));
        }
    }
}
