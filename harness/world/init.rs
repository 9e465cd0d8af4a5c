//! The starter and PID 1: from new namespaces to the finished record.

use super::children::Children;
use super::drive::Supervisor;
use super::{NO_NAMESPACES, degrade, fixture, root, sys};
use crate::base::files::{Snapshot, globs};
use crate::base::process::Ending;
use crate::base::process::{complain, table};
use crate::base::text;
use crate::protocol::WorldReply;
use crate::protocol::{Orders, WorldRecord, paths};
use crate::world::observe::Observer;
use anyhow::{Context, Result, anyhow};
use nix::sched::{CloneFlags, unshare};
use nix::sys::resource::{Resource, UsageWho, getrusage, setrlimit};
use nix::sys::time::TimeValLike;
use nix::sys::{prctl, stat, wait::waitpid};
use nix::unistd::{self, ForkResult};
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Processes and threads together. The supervisor ends a subject well before this.
const MAX_TASKS: u64 = 2048;
/// How long processes get to end by themselves once the subject has.
const GRACE: Duration = Duration::from_secs(2);
const MAX_LISTED: usize = 100;

pub fn main() -> ExitCode {
    start().unwrap_or_else(|error| {
        complain(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn start() -> Result<ExitCode> {
    let began = Instant::now();
    sys::close_inherited().context("close inherited descriptors (needs Linux 5.12)")?;
    stat::umask(stat::Mode::from_bits_truncate(0o022));
    let needs_namespaces = |step: &str, error: nix::Error| anyhow!("{step}: {error}\n{NO_NAMESPACES}");
    if unistd::geteuid().is_root() {
        unistd::setgroups(&[]).map_err(|error| needs_namespaces("drop root's groups", error))?;
    }
    let namespaces = CloneFlags::CLONE_NEWUSER
        | CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWPID
        | CloneFlags::CLONE_NEWNET
        | CloneFlags::CLONE_NEWIPC
        | CloneFlags::CLONE_NEWUTS;
    unshare(namespaces).map_err(|error| needs_namespaces("create namespaces", error))?;
    writeln!(io::stdout(), "unshared")?;
    let Some(line) = io::stdin().lines().next() else { return Ok(ExitCode::FAILURE) };
    let orders: Orders = serde_json::from_str(&line?).context("read the orders")?;
    if let ForkResult::Parent { child } = sys::fork()? {
        return Ok(u8::try_from(Ending::of(waitpid(child, None)?).map_or(1, Ending::code))?.into());
    }
    build(&orders)?;
    let children = Children::start(&orders.places.target);
    let record = WorldRecord { started: orders.subject, on_trial: orders.on_trial, ..WorldRecord::default() };
    let mut reply = WorldReply { record, ..WorldReply::default() };
    if let Err(error) = inhabit(orders, &children, &mut reply, began) {
        reply.record.error = Some(format!("{error:#}"));
    }
    io::stdout().write_all((serde_json::to_string(&reply)? + "\n").as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

/// All that must be settled before the first thread, since threads inherit it.
fn build(orders: &Orders) -> Result<()> {
    root::enter(orders)?;
    unistd::sethostname("world")?;
    sys::raise_loopback().context("raise the loopback interface")?;
    unistd::setsid()?;
    // PID 1 keeps its capabilities; what it starts has none, and can gain none.
    caps::clear(None, caps::CapSet::Bounding)?;
    prctl::set_no_new_privs()?;
    let _ = setrlimit(Resource::RLIMIT_NPROC, MAX_TASKS, MAX_TASKS);
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    orders.without.iter().try_for_each(degrade::kernel)?;
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1);
    });
    Ok(())
}

fn inhabit(orders: Orders, children: &Arc<Children>, reply: &mut WorldReply, began: Instant) -> Result<()> {
    let (record, places) = (&mut reply.record, &orders.places);
    fixture::build(&orders, children)?;
    let observer = Arc::new(Observer::start(children.clone(), &orders).context("start the listeners")?);
    let supervisor = Supervisor::start(&orders, children.clone(), observer.clone())?;
    root::seal()?;
    record.ready_ms = millis(began);
    supervisor.set_up()?;
    observer.watch_hooks().context("put recorders over the hooks")?;
    let watched = [places.target.as_str(), &places.main_checkout].into_iter();
    let watched: Vec<&str> = watched.chain([paths::HOME, "/tmp"].into_iter().filter(|_| orders.aftermath)).collect();
    let before = Snapshot::take(&watched, usize::MAX);
    let (launched, spent_before) = (Instant::now(), processor_ms());
    record.launches = supervisor.launch_all();
    reply.private_variables = supervisor.private_variables();
    record.subject_ms = millis(launched);
    record.harness_ms = (processor_ms() - spent_before) + observer.checking_ms();
    if orders.aftermath {
        record.orphans = orphans();
    }
    observer.finish(record);
    let own_state = globs(&orders.host.own_state)?;
    for (path, empty) in Snapshot::take(&watched, usize::MAX).since(&before) {
        let shown = path.display().to_string();
        let in_project = path.starts_with(&places.target) || path.starts_with(&places.main_checkout);
        if own_state.is_match(path) {
            let parent_is_listed = record.own_state.iter().any(|listed| path.starts_with(listed));
            record.own_state.extend((in_project && !parent_is_listed).then_some(shown));
        } else if empty && orders.aftermath && !path.starts_with(&places.main_checkout) {
            record.residue.push(shown);
        }
    }
    record.residue.truncate(MAX_LISTED);
    record.own_state.truncate(MAX_LISTED);
    Ok(())
}

fn orphans() -> Vec<String> {
    let deadline = Instant::now() + GRACE;
    loop {
        let alive = table::alive();
        // Sleeping probe processes cannot end unless another process is left to end them.
        let is_asleep = |process: &table::Process| {
            paths::is_holding(process) && table::status(process.pid).is_some_and(|(state, _)| state == 'S')
        };
        if alive.iter().all(is_asleep) || Instant::now() > deadline {
            return alive.iter().take(MAX_LISTED).map(|process| text::clip(&process.argv.join(" "), 200)).collect();
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Of all PID 1's own threads.
fn processor_ms() -> u64 {
    let spent =
        getrusage(UsageWho::RUSAGE_SELF).map(|usage| (usage.user_time() + usage.system_time()).num_milliseconds());
    spent.map_or(0, i64::unsigned_abs)
}

fn millis(since: Instant) -> u64 {
    since.elapsed().as_millis().try_into().unwrap_or(u64::MAX)
}
