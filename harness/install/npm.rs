//! Fetching through the user's npm.

use super::OnFile;
use super::tool::Tools;
use super::unpack::Fetched;
use crate::base::error::{Error, Result};
use semver::Version;
use serde::Deserialize;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const ADVICE: &str = "check the network and `npm config get registry`";

/// The part of a `package.json` that says what it is.
#[derive(Deserialize)]
pub struct Identity {
    pub name: String,
    pub version: String,
}

impl Identity {
    pub fn of(package: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(package.join("package.json")).ok()?).ok()
    }
}

pub fn releases(tools: Tools, package: &str) -> Result<Vec<Version>> {
    view(tools, package, "versions")
}

pub fn latest(tools: Tools, package: &str) -> Result<Option<Version>> {
    Ok(view(tools, package, "dist-tags.latest")?.pop())
}

fn view(tools: Tools, package: &str, field: &str) -> Result<Vec<Version>> {
    /// npm prints a list of one as that one.
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Answer {
        One(String),
        Many(Vec<String>),
    }
    let printed = tools.run(npm(tools)?.args(["view", "--json", package, field]))?.or_fail("npm", ADVICE)?;
    let names = match serde_json::from_str(&printed) {
        Ok(Answer::One(name)) => vec![name],
        Ok(Answer::Many(names)) => names,
        Err(_) => return Err(Error::unable(format!("`npm view {package} {field}` printed no versions; {ADVICE}"))),
    };
    Ok(names.iter().filter_map(|name| name.parse().ok()).collect())
}

/// The package's dependencies lie inside its directory, as in a global install.
pub fn fetch(tools: Tools, package: &str, version: &Version) -> Result<Fetched> {
    let mut command = npm(tools)?;
    command.args(["install", "--ignore-scripts", "--install-strategy=shallow", "--include=optional"]);
    command.args(["--no-bin-links", "--no-audit", "--no-fund", "--no-package-lock", "--no-engine-strict"]);
    command.args(["--no-dry-run", "--no-package-lock-only", "--no-prefer-online"]).arg(format!("{package}@{version}"));
    let output = tools.run(&mut command)?;
    let unknown = ["ETARGET", "E404"].iter().any(|code| output.stderr.contains(code));
    let advice = format!("`npm view {package} versions` lists the releases that your registry has");
    output.or_fail("npm", if unknown { &advice } else { ADVICE })?;

    let directory = tools.scratch("work")?.join("node_modules").join(package);
    match Identity::of(&directory) {
        Some(found) if found.version == version.to_string() => {
            Ok(Fetched { directory, lost: lost_downloads(tools, package)?, notes: Vec::new() })
        }
        Some(found) => Err(Error::unable(format!("npm installed version {} instead; {ADVICE}", found.version))),
        None => Err(Error::unable("npm reported success but installed nothing; check `npm config list`")),
    }
}

/// npm reports success when the download of an optional dependency fails. Only its log tells that from one that it
/// left out as meant for another platform. Gives their directories inside the package.
fn lost_downloads(tools: Tools, package: &str) -> Result<Vec<PathBuf>> {
    let logs = tools.scratch("logs")?;
    let mut log = String::new();
    for file in fs::read_dir(&logs).on("read", &logs)?.flatten() {
        log += &String::from_utf8_lossy(&fs::read(file.path()).on("read", &file.path())?);
    }
    let lost = |line: &str| {
        let (_, path) = line.split_once("failed optional dependency ")?;
        let (_, inside) = path.split_once(&format!("/work/node_modules/{package}/"))?;
        let (_, name) = inside.rsplit_once("node_modules/")?;
        log.contains(&format!("no local data for {name}@")).then(|| inside.into())
    };
    Ok(log.lines().filter_map(lost).collect())
}

/// `--prefix` is avoided, as it would move the global npmrc and with it the user's registry.
fn npm(tools: Tools) -> Result<Command> {
    let program = tools.environment.find("npm").into_iter().next();
    let program = program.ok_or_else(|| Error::unable("npm is not on PATH; install Node.js with npm 9 or later"))?;
    // Without a project here, npm would install into one above the cache.
    let project = tools.scratch("work")?.join("package.json");
    fs::write(&project, "{\"private\": true}").on("write", &project)?;
    let mut command = tools.command(&program)?;
    command.arg("--cache").arg(tools.scratch("npm")?).arg("--logs-dir").arg(tools.scratch("logs")?);
    command.args(["--no-global", "--no-workspaces", "--no-update-notifier", "--loglevel=error", "--logs-max=10"]);
    command.args(["--fetch-retry-mintimeout=500", "--fetch-retry-maxtimeout=2000"]);
    Ok(command)
}
