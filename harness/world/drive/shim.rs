//! The shim: what a launcher finds in place of its host. It records how it was started, points the host at the
//! script, and starts it. It prints nothing of its own.

use super::tap;
use crate::base::package::is_script;
use crate::base::process::capture::Capture;
use crate::base::process::{Relay, complain, end_like};
use crate::base::{files, merge};
use crate::protocol::pointing::{add_runtime, point_at_script, with_program};
use crate::protocol::{CliStart, HostOrders, Places, paths};
use crate::world::observe::working_directory;
use crate::world::sys;
use anyhow::{Context, Result};
use nix::sys::{prctl, signal::Signal};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

/// The first argument that makes this program the shim.
pub const FLAG: &str = "__shim";
/// Node runs a file with such an ending, whatever its first line says.
const NODE_ENDINGS: [&str; 3] = ["js", "mjs", "cjs"];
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

fn is_for_node(path: &Path) -> bool {
    path.extension().is_some_and(|ending| NODE_ENDINGS.iter().any(|known| ending == *known))
}

/// The content of the shim at `path`.
pub fn script(host: &HostOrders, path: &Path) -> Result<String> {
    if is_for_node(path) {
        return Ok(include_str!("shim.js").replace("@SANDPROOF@", paths::SANDPROOF).replace("@FLAG@", FLAG));
    }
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
    /// It is the launcher that talks to the CLI, and not the harness.
    pub may_tap: bool,
}

/// What a shim tells PID 1, before the CLI starts and again when it has ended.
#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    pub start: CliStart,
    /// The environment as the launcher passed it on, without our additions.
    pub passed_on: BTreeMap<String, String>,
    /// The CLI speaks its protocol, and its streams follow the first report.
    pub is_tapped: bool,
    /// It is started in a way that lets no further prompt reach it.
    pub takes_one_prompt: bool,
    /// It shows its own screen in a terminal.
    pub opens_screen: bool,
}

pub(super) fn send(mut stream: &UnixStream, message: &impl Serialize) -> Result<()> {
    Ok(stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())?)
}

pub(super) fn receive<T: DeserializeOwned>(stream: &UnixStream) -> Result<T> {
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
    let called = Path::new(&args[0]);
    if called.canonicalize().is_ok_and(|real| is_for_node(&real)) {
        prctl::set_pdeathsig(Signal::SIGKILL)?;
    }
    let stream =
        UnixStream::connect(paths::SHIM_SOCKET).context("reach the harness; `{{ host_dir }}` must be visible")?;
    let briefing: Briefing = receive(&stream)?;
    let mut report = prepare(args, &briefing)?;
    let tell = |report: &Report| send(&stream, report).and_then(|()| receive::<()>(&stream));
    tell(&report)?;
    let second_program = briefing.host.protocol.as_ref().and_then(|protocol| protocol.program.as_ref());
    let program = match second_program.filter(|name| called.ends_with(name)) {
        Some(name) => with_program(&briefing.host.argv, name),
        None => briefing.host.argv,
    };
    let mut host = Command::new(&program[0]);
    host.args(&program[1..]).args(&args[1..]).envs(&report.start.env);
    if report.is_tapped {
        tap::hand_over(&stream, &mut host)?;
    }
    if briefing.exec {
        return Err(host.exec()).context("start the host");
    }
    // A terminal stays the CLI's own.
    if !report.is_tapped && !io::stdout().is_terminal() {
        host.stdout(Stdio::piped());
    }
    if !io::stderr().is_terminal() {
        host.stderr(Stdio::piped());
    }
    sys::tie_to_parent(&mut host);
    let relay = Relay::new()?;
    let mut child = host.spawn().context("start the host")?;
    drop(host);
    let stdout = child.stdout.take().map(|pipe| Capture::start(pipe, Some(Box::new(io::stdout())))).transpose()?;
    let stderr = child.stderr.take().map(|pipe| Capture::start(pipe, Some(Box::new(io::stderr())))).transpose()?;
    let ending = relay.wait(&mut child)?;
    report.start.exit_code = Some(ending.code());
    report.start.output = [stdout, stderr].map(|pipe| pipe.map(|pipe| pipe.finish()).unwrap_or_default()).join("\n");
    tell(&report)?;
    Ok(end_like(ending)?)
}

/// Points the host at the script.
fn prepare(args: &[String], Briefing { host, places, may_tap, .. }: &Briefing) -> Result<Report> {
    let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    let passed_on: BTreeMap<_, _> = std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value))).collect();
    let (mut env, cwd) = (passed_on.clone(), std::env::current_dir()?.display().to_string());
    add_runtime(&mut env, &host.env, &host.path);
    let mut pointing = point_at_script(&host.model, places, &mut env).map_err(anyhow::Error::msg)?;
    // A line of a prompt must not pass for an argument.
    let words: Vec<String> = args.iter().map(|word| word.replace('\n', " ")).collect();
    let speaks = host.protocol.as_ref().is_some_and(|protocol| protocol.started_by.is_match(&words.join("\n")));
    let is_headless = host.one_prompt.as_ref().is_some_and(|flags| flags.is_match(&words[1..].join("\n")));
    let opens_screen = io::stdin().is_terminal() && io::stdout().is_terminal() && !is_headless && !speaks;
    if let Some(terminal) = host.terminal.as_ref().filter(|_| opens_screen) {
        let directory = working_directory(args, &cwd).components().collect::<PathBuf>().display().to_string();
        pointing.add_terminal(terminal, &host.model, (places, &directory), &mut env).map_err(anyhow::Error::msg)?;
    }
    for (path, ours) in pointing.files.iter().filter(|(path, _)| !path.starts_with("/etc/")) {
        add_to_file(path, ours)?;
    }
    let start = CliStart { argv: args.to_vec(), env, cwd, added: pointing.added, ..CliStart::default() };
    let is_tapped = *may_tap && speaks && !io::stdin().is_terminal();
    Ok(Report { start, passed_on, is_tapped, takes_one_prompt: is_headless && !speaks, opens_screen })
}

/// A launcher may show the file read-only, so it is written only if something of ours is missing.
fn add_to_file(path: &str, ours: &str) -> Result<()> {
    let own = files::read(path);
    let merged = own.as_ref().map_or(Some(ours.to_owned()), |own| merge::contents(path, ours, own));
    let is_whole =
        |merged: &String| own.iter().any(|own| merge::contents(path, own, merged) == merge::contents(path, own, own));
    match merged.filter(|merged| !is_whole(merged)) {
        Some(content) => files::plant(path, content).with_context(|| format!("write {path}")),
        None => Ok(()),
    }
}
