//! The shim: what a launcher finds in place of its host. It records how it was started, points the host at the
//! script, and starts it. It prints nothing of its own.

use crate::base::package::is_script;
use crate::base::process::capture::Capture;
use crate::base::process::{Relay, end_like};
use crate::base::process::{complain, table};
use crate::base::{files, merge};
use crate::protocol::Places;
use crate::protocol::pointing::{add_runtime, point_at_script};
use crate::protocol::{CliStart, HostOrders, paths};
use crate::world::model::Script;
use crate::world::observe::Observer;
use anyhow::{Context, Result};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// The first argument that makes this program the shim.
pub const FLAG: &str = "__shim";
const MAX_STARTS: usize = 32;
const TICK: Duration = Duration::from_millis(20);
const MAX_MESSAGE: u64 = 8 << 20;

/// How the host behind a shim is started. `sandproof launch` needs it to put that host on trial in a world of its own.
#[derive(Serialize, Deserialize)]
pub struct Behind {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub path: Vec<PathBuf>,
}

/// The kernel runs an interpreter line with the caller's environment untouched, which no shell would.
fn interpreter_line() -> String {
    format!("#!{} {FLAG}\n", paths::SANDPROOF)
}

pub fn script(host: &HostOrders) -> Result<String> {
    let behind = Behind { argv: host.argv.clone(), env: host.env.clone(), path: host.path.clone() };
    Ok(format!("{}# {}\n", interpreter_line(), serde_json::to_string(&behind)?))
}

/// Nothing, unless the program is a shim.
pub fn behind(program: &Path) -> Option<Behind> {
    let text = is_script(program).then(|| files::read(program))??;
    serde_json::from_str(text.strip_prefix(&interpreter_line())?.strip_prefix("# ")?).ok()
}

/// What PID 1 tells a shim.
#[derive(Clone, Serialize, Deserialize)]
pub struct Briefing {
    pub host: HostOrders,
    pub places: Places,
    /// Become the CLI, so that signals meet it exactly as they would. Otherwise stay, to see its output and its end.
    pub exec: bool,
}

/// What a shim tells PID 1, before the CLI starts and again when it has ended.
#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    pub start: CliStart,
    /// The environment as the launcher passed it on, without our additions.
    pub passed_on: BTreeMap<String, String>,
}

fn send(mut stream: &UnixStream, message: &impl Serialize) -> Result<()> {
    Ok(stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())?)
}

fn receive<T: DeserializeOwned>(stream: &UnixStream) -> Result<T> {
    let mut line = String::new();
    BufReader::new(stream.take(MAX_MESSAGE)).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

/// `args` starts with the path by which the shim was called.
pub fn main(args: &[String]) -> ExitCode {
    start_host(args).unwrap_or_else(|error| {
        complain(format_args!("sandproof's shim: {error:#}"));
        ExitCode::from(127)
    })
}

fn start_host(args: &[String]) -> Result<ExitCode> {
    let stream =
        UnixStream::connect(paths::SHIM_SOCKET).context("reach the harness; `{{ host_dir }}` must be visible")?;
    let briefing: Briefing = receive(&stream)?;
    let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    let passed_on: BTreeMap<_, _> = std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value))).collect();
    let mut env = passed_on.clone();
    add_runtime(&mut env, &briefing.host.env, &briefing.host.path);
    let pointing = point_at_script(&briefing.host.model, &briefing.places, &mut env).map_err(anyhow::Error::msg)?;
    for (path, ours) in pointing.files.iter().filter(|(path, _)| !path.starts_with("/etc/")) {
        let own = files::read(path);
        let merged = own.as_ref().map_or(Some(ours.clone()), |own| merge::documents(ours, own));
        // A launcher may show the file read-only, so it is written only if something of ours is missing.
        let is_whole =
            |merged: &String| own.iter().any(|own| merge::documents(own, merged) == merge::documents(own, own));
        if let Some(content) = merged.filter(|merged| !is_whole(merged)) {
            files::plant(path, content).with_context(|| format!("write {path}"))?;
        }
    }
    let cwd = std::env::current_dir()?.display().to_string();
    let mut start = CliStart { argv: args.to_vec(), env, cwd, added: pointing.added, ..CliStart::default() };
    let report = |start: &CliStart| {
        send(&stream, &Report { start: start.clone(), passed_on: passed_on.clone() })
            .and_then(|()| receive::<()>(&stream))
    };
    report(&start)?;
    let mut host = Command::new(&briefing.host.argv[0]);
    host.args(&briefing.host.argv[1..]).args(&args[1..]).envs(&start.env);
    if briefing.exec {
        return Err(host.exec()).context("start the host");
    }
    let relay = Relay::new()?;
    let mut child = host.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().context("start the host")?;
    let stdout = Capture::start(child.stdout.take().expect("piped"), Some(Box::new(io::stdout())))?;
    let stderr = Capture::start(child.stderr.take().expect("piped"), Some(Box::new(io::stderr())))?;
    let ending = relay.wait(&mut child)?;
    start.exit_code = Some(ending.code());
    start.output = format!("{}\n{}", stdout.finish(), stderr.finish());
    report(&start)?;
    Ok(end_like(ending)?)
}

/// PID 1's side: each start through the shim.
#[derive(Clone, Default)]
pub struct Starts(Arc<Mutex<Vec<Started>>>);

struct Started {
    pid: i32,
    /// The launch that was at work when it started.
    launch: usize,
    report: Report,
}

impl Started {
    fn runs_in(&self, launch: usize) -> bool {
        self.launch == launch && self.report.start.exit_code.is_none() && table::is_alive(self.pid)
    }
}

impl Starts {
    pub fn listen(&self, briefing: Briefing, script: Arc<Script>, observer: Arc<Observer>) -> Result<()> {
        let listener = UnixListener::bind(paths::SHIM_SOCKET)?;
        let starts = self.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (starts, briefing) = (starts.clone(), briefing.clone());
                let (script, observer) = (script.clone(), observer.clone());
                let _ = std::thread::Builder::new().spawn(move || starts.serve(&stream, &briefing, &script, &observer));
            }
        });
        Ok(())
    }

    fn all(&self) -> MutexGuard<'_, Vec<Started>> {
        self.0.lock().expect("not poisoned")
    }

    fn serve(&self, stream: &UnixStream, briefing: &Briefing, script: &Script, observer: &Observer) -> Result<()> {
        let launch = script.working();
        let pid = getsockopt(stream, PeerCredentials)?.pid();
        observer.shim_starts(pid);
        send(stream, briefing)?;
        loop {
            let started = Started { pid, launch, report: receive(stream)? };
            let mut all = self.await_turn(&started, script);
            all.retain(|earlier| earlier.pid != pid);
            anyhow::ensure!(
                all.iter().filter(|earlier| earlier.launch == launch).count() < MAX_STARTS,
                "too many starts"
            );
            let Report { start, passed_on } = started.report.clone();
            all.push(started);
            drop(all);
            match start.exit_code {
                None => observer.cli_starts(&start.argv, &passed_on, &start.cwd),
                Some(_) => observer.cli_ends(),
            }
            send(stream, &())?;
        }
    }

    /// The script cannot tell two CLIs of one launch apart, so a further one waits while the first is at work.
    fn await_turn(&self, new: &Started, script: &Script) -> MutexGuard<'_, Vec<Started>> {
        let since = Instant::now();
        loop {
            let may_go = new.report.start.exit_code.is_some() || script.is_idle(new.launch, since);
            let all = self.all();
            if may_go || !all.iter().any(|other| other.runs_in(new.launch)) {
                return all;
            }
            drop(all);
            std::thread::sleep(TICK);
        }
    }

    pub fn count_running(&self, launch: usize) -> usize {
        self.all().iter().filter(|started| started.runs_in(launch)).count()
    }

    /// The process and the arguments of the newest CLI of this launch that is still running.
    pub fn running(&self, launch: usize) -> Option<(i32, Vec<String>)> {
        let all = self.all();
        let running = all.iter().rfind(|started| started.runs_in(launch));
        running.map(|started| (started.pid, started.report.start.argv.clone()))
    }

    pub fn of(&self, launch: usize) -> Vec<Report> {
        self.all().iter().filter(|started| started.launch == launch).map(|started| started.report.clone()).collect()
    }
}
