//! The starter and PID 1: from new namespaces to the finished record.

use super::children::Children;
use super::drive::Supervisor;
use super::observe::Observer;
use super::site::Site;
use super::{Errand, NO_NAMESPACES, degrade, fixture, root, sys};
use crate::base::process::{Ending, complain};
use crate::protocol::{Inspection, Orders, WorldRecord, WorldReply};
use anyhow::{Context, Result, anyhow};
use nix::sched::{CloneFlags, unshare};
use nix::sys::resource::{Resource, UsageWho, getrusage, setrlimit};
use nix::sys::time::TimeValLike;
use nix::sys::{prctl, stat, wait::waitpid};
use nix::unistd::{self, ForkResult};
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

/// Processes and threads together. The supervisor ends a subject well before this.
const MAX_TASKS: u64 = 2048;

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
    let errand: Errand = serde_json::from_str(&line?).context("read the orders")?;
    if let ForkResult::Parent { child } = sys::fork()? {
        return Ok(u8::try_from(Ending::of(waitpid(child, None)?).map_or(1, Ending::code))?.into());
    }
    let site = Arc::new(build(&errand.orders)?);
    let orders = &*errand.orders;
    let children = Children::start(&orders.places);
    let answer = match errand.image.as_deref() {
        None => {
            serde_json::to_string(&fixture::make_image(&orders.layout, &site, &children).context("build the layout")?)
        }
        Some(image) => {
            let record = WorldRecord { started: orders.subject, on_trial: orders.on_trial, ..WorldRecord::default() };
            let mut reply = WorldReply { record, ..WorldReply::default() };
            let outcome = fixture::build(orders, image, &site, &children);
            if let Err(error) = outcome.and_then(|()| inhabit(orders, &site, &children, &mut reply, began)) {
                reply.record.error = Some(format!("{error:#}"));
            }
            serde_json::to_string(&reply)
        }
    };
    io::stdout().write_all((answer? + "\n").as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

/// All that must be settled before the first thread, since threads inherit it.
fn build(orders: &Orders) -> Result<Site> {
    let site = root::enter(orders)?;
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
    Ok(site)
}

fn inhabit(
    orders: &Orders,
    site: &Arc<Site>,
    children: &Arc<Children>,
    reply: &mut WorldReply,
    began: Instant,
) -> Result<()> {
    let record = &mut reply.record;
    let observer = Arc::new(Observer::start(orders, site.clone(), children.clone()).context("start the listeners")?);
    let supervisor = Supervisor::start(orders, children.clone(), observer.clone())?;
    root::seal()?;
    let setup_began = Instant::now();
    supervisor.set_up()?;
    let setup_ms = millis(setup_began);
    fixture::complete(orders, site, children)?;
    observer.ready()?;
    record.ready_ms = millis(began) - setup_ms;
    let (launched, spent_before) = (Instant::now(), processor_ms());
    if !orders.unconfined.is_empty() {
        record.unconfined = supervisor.run_unconfined();
    } else if orders.inspection == Some(Inspection::Scout) {
        record.launches = supervisor.scout();
    } else {
        record.launches = supervisor.launch_all();
    }
    reply.private_variables = supervisor.private_variables();
    record.subject_ms = millis(launched);
    record.harness_ms = processor_ms() - spent_before;
    reply.found = observer.found();
    observer.finish(record)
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
