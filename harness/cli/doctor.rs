//! `sandproof doctor`: what this machine lacks, and the remedy. It changes nothing.

use crate::base::error::{Exit, Result};
use crate::base::machine::{Landlock, System, mounts_below};
use crate::base::{Package, WorldId, text};
use crate::catalog::{Catalog, DOCTOR, HOSTS, Host, Lack, Scenario};
use crate::plan::WorldSpec;
use crate::protocol::{WorldRecord, paths};
use crate::run::{Job, helper_version, needed_programs};
use crate::world;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The programs for which BusyBox's own will not do, with their packages.
const BEYOND_BUSYBOX: [(&str, &str); 8] = [
    ("date", "coreutils"),
    ("find", "findutils"),
    ("grep", "grep"),
    ("gzip", "gzip"),
    ("patch", "patch"),
    ("setsid", "util-linux"),
    ("xxd", "xxd"),
    ("xz", "xz"),
];

/// What was found, or what is wrong and what to do.
enum Finding {
    Fine(String),
    /// Some things will not work, and others will.
    Limited(String),
    Missing(String),
    /// Something else stands in the way of finding out.
    Untried(String),
}

pub fn run() -> Result<Exit> {
    let system = System::here();
    let helper = |program: &str, flag: &str, package: &str, purpose: &str| match helper_version(program, flag)
        .or_else(|| Some(paths::find_program(program)?.display().to_string()))
    {
        Some(found) => Finding::Fine(found),
        None => Finding::Missing(format!("not under /usr; {purpose}. {}", system.how_to_install(&[package]))),
    };
    let namespaces = namespaces();
    let has_worlds = matches!(namespaces, Finding::Fine(_));
    let bubblewrap = match helper("bwrap", "--version", "bubblewrap", "the sandboxes of Claude Code and Grok need it") {
        Finding::Fine(version) if has_worlds => match inside_world("nested-sandbox", None) {
            Ok(()) => Finding::Fine(version),
            Err(cause) => Finding::Missing(format!("does not start inside a world: {cause}\n{}", world::NO_NAMESPACES)),
        },
        finding => finding,
    };
    let mut checks = Vec::from_iter(unusual_system(system));
    checks.extend(busybox(system).map(|finding| ("BusyBox", finding)));
    checks.push(("user namespaces", namespaces));
    checks.extend(has_worlds.then(mounted_programs).flatten().map(|finding| ("mounted programs", finding)));
    checks.extend([
        ("Landlock", landlock(Landlock::here())),
        ("bubblewrap", bubblewrap),
        ("socat", helper("socat", "-V", "socat", "Claude Code's sandbox needs it")),
        ("npm", npm(system)),
    ]);
    let catalog = Catalog::shipped()?;
    let needed = needed_programs(catalog.probes.iter().map(AsRef::as_ref));
    checks.extend(
        needed.iter().map(|(program, purpose)| (program.as_str(), helper(program, "--version", program, purpose))),
    );
    checks.iter().try_for_each(|(name, finding)| print_row(name, finding))?;
    Ok(if checks.iter().all(|(_, finding)| matches!(finding, Finding::Fine(_))) { Exit::Passed } else { Exit::Unknown })
}

fn print_row(name: &str, finding: &Finding) -> Result<()> {
    let (state, words) = match finding {
        Finding::Fine(words) => ("ok", words),
        Finding::Limited(words) => ("LIMITED", words),
        Finding::Missing(words) => ("MISSING", words),
        Finding::Untried(words) => ("UNTRIED", words),
    };
    super::print(&format!("{state:8}{name:17}{}\n", text::printable(words).replace('\n', &format!("\n{:25}", ""))))
}

/// Why no world can be built here, if that is so.
pub(super) fn obstacle_to_worlds() -> Option<String> {
    let missing = missing_basics();
    if missing.is_empty() {
        return inside_world("world", None).err();
    }
    let remedy = System::here().how_to_install(&Vec::from_iter(missing.iter().map(String::as_str)));
    Some(format!("a world needs these under /usr: {}. {remedy}", missing.join(", ")))
}

/// The programs that every world needs, and that this machine lacks.
fn missing_basics() -> Vec<String> {
    needed_programs([]).into_keys().filter(|program| paths::find_program(program).is_none()).collect()
}

fn namespaces() -> Finding {
    let missing = missing_basics();
    match inside_world("world", None) {
        Ok(()) => Finding::Fine("a world can be built".to_owned()),
        Err(cause) if missing.is_empty() || cause.contains(world::NO_NAMESPACES) => Finding::Missing(cause),
        Err(_) => Finding::Untried(format!("no world can be built without {}", missing.join(", "))),
    }
}

fn unusual_system(system: System) -> Option<(&'static str, Finding)> {
    let without_glibc = system.without_glibc();
    match system {
        System::NixOs if !missing_basics().is_empty() => {
            let words = "a world takes its programs from /usr, where NixOS has next to none.\n\
                Will not work: `run`, `check`, `bisect`, and `launch` of a version that needs a trial first.\n\
                Still works: `report`, `diff`, `gate`, `bundle`, and `launch` of a proven version.\n\
                Start sandproof in an FHS environment (`buildFHSEnv`) that has the programs below, or in a container \
                such as Debian's.";
            Some(("NixOS", Finding::Limited(words.to_owned())))
        }
        _ => without_glibc.map(|cause| {
            let words = format!(
                "{cause}.\nWill not work: the downloads of hosts that are built for glibc, as most are, and \
                 conda-forge's Node and Python.\n\
                 Still works: wrappers, static programs such as Codex, and on a Node that is new enough {}.",
                node_hosts().join(", ")
            );
            ("glibc", Finding::Limited(words))
        }),
    }
}

/// Systems with musl mostly have it too.
fn busybox(system: System) -> Option<Finding> {
    let is_busybox = |program: &str| {
        let real = paths::find_program(program).and_then(|path| path.canonicalize().ok());
        real.is_some_and(|real| real.ends_with("busybox"))
    };
    let (programs, packages): (Vec<_>, Vec<_>) =
        BEYOND_BUSYBOX.into_iter().filter(|(program, _)| is_busybox(program)).unzip();
    (!programs.is_empty()).then(|| {
        Finding::Limited(format!(
            "it stands in for {}, without the options that the probes use.\n\
             Will not work: the cells that run these, which are inconclusive, so that a full run cannot pass.\n\
             Still works: every other cell.\n{}",
            programs.join(", "),
            system.how_to_install(&packages)
        ))
    })
}

/// A world takes another way to hide a program in such a directory, so that way is tried.
fn mounted_programs() -> Option<Finding> {
    let mounted: BTreeSet<PathBuf> = paths::SYSTEM_PATH.iter().flat_map(|path| mounts_below(Path::new(path))).collect();
    let first = mounted.first()?.display();
    let named = if mounted.len() > 1 { format!("{first} and {} more", mounted.len() - 1) } else { first.to_string() };
    Some(match inside_world("world", Some(Lack::Program("bwrap".to_owned()))) {
        Ok(()) => Finding::Fine(format!("{named}; a world that hides a program there is slower, and as sound")),
        Err(cause) => Finding::Limited(format!(
            "{named}: {cause}\n\
             Will not work: the probes that take a program away, which are inconclusive, and a shim in that directory.\n\
             Still works: every other probe.\nMount it elsewhere, such as in /opt."
        )),
    })
}

fn landlock(landlock: Landlock) -> Finding {
    match landlock.weakness() {
        Some(weakness) => Finding::Limited(format!(
            "{weakness}.\nWill not work: Grok's own sandbox, whose recipes rightly fail here, and the self-test.\n\
             Still works: every verdict, and `sandproof launch`, whose wall needs no Landlock."
        )),
        None if landlock == Landlock::Missing => Finding::Missing(
            "this kernel has none; Grok's sandbox needs it. Use Linux 6.2 or later, with `landlock` in the `lsm=` boot \
             parameter."
                .to_owned(),
        ),
        None => Finding::Fine(landlock.to_string()),
    }
}

fn npm(system: System) -> Finding {
    let package = if system == System::NixOs { "nodejs" } else { "npm" };
    match which::which("npm") {
        Ok(path) => Finding::Fine(path.display().to_string()),
        Err(_) => Finding::Missing(format!(
            "not on PATH; hosts are installed through it. {}",
            system.how_to_install(&[package])
        )),
    }
}

/// Builds a real world and runs a harmless command in it, under one of doctor's own scenarios.
fn inside_world(name: &str, without: Option<Lack>) -> std::result::Result<(), String> {
    let attempt = || -> Result<WorldRecord> {
        let scenario = Scenario::parse(DOCTOR.named(name)?)?;
        let spec = WorldSpec { without, ..WorldSpec::new(WorldId::trial()) };
        let orders = Job::new(&scenario, None, &[])?.plan.orders(&spec, None)?;
        Ok(world::run(&orders, &world::make_image(&orders)?)?.record)
    };
    let record = attempt().map_err(|error| error.message)?;
    match record.launches.first() {
        Some(launch) if launch.exit_code == Some(0) => Ok(()),
        launch => Err(record
            .error
            .clone()
            .or(launch.map(|launch| launch.stopped.clone().unwrap_or(launch.stderr.clone())))
            .unwrap_or_default()),
    }
}

fn node_hosts() -> Vec<String> {
    let runs_on_node = |package: &Package| package.layouts.iter().all(|layout| layout.node.is_some());
    let files = HOSTS.all().into_iter().flat_map(Host::parse).map(|host| host.file);
    files.filter(|file| file.install.as_ref().is_some_and(runs_on_node)).map(|file| file.title).collect()
}
