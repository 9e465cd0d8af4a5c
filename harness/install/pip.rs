//! Fetching through the user's pip, into a virtual environment that works at its path inside a world.

use super::runtime::Runtime;
use super::tool::{Output, Tools};
use super::unpack::Fetched;
use super::{OnFile, PACKAGE_DIR, manifest};
use crate::base::error::{Error, Result};
use crate::base::machine::System;
use regex::Regex;
use semver::Version;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const ADVICE: &str = "check the version, the network and `python3 -m pip config list`";

/// Newest first, as pip lists them. A release whose number is not three numbers is `None`.
pub fn releases(tools: Tools, package: &str) -> Result<Vec<Option<Version>>> {
    let mut command = pip(tools)?;
    command.args(["index", "versions", "--ignore-requires-python", package]);
    let printed = tools.run(&mut command)?.or_fail("pip", ADVICE)?;
    let names = printed.lines().find_map(|line| line.strip_prefix("Available versions: "));
    let names = names.ok_or_else(|| Error::unable(format!("`pip index versions {package}` printed no versions")))?;
    Ok(names.split(',').map(|name| name.trim().parse().ok()).collect())
}

/// Gives the environment's directory, and a note for each pin that was not met to the letter.
pub fn fetch(tools: Tools, package: &str, version: &Version, python: &Runtime) -> Result<Fetched> {
    let environment = tools.scratch("environment")?;
    let site = environment.join(format!("lib/python{}/site-packages", python.series()));
    let install = |target: &Path, arguments: &[String]| {
        let mut command = pip(tools)?;
        command.envs(python.outside_env()).arg("--python").arg(python.outside_program());
        command.args(["install", "--only-binary=:all:", "--no-user", "--target"]).arg(target);
        tools.run(command.args(arguments))
    };

    let wanted = format!("{package}=={version}");
    let mut output = install(&site, std::slice::from_ref(&wanted))?;
    let mut relaxed = Vec::new();
    // An index may serve only a post-release of a pinned version, which by PEP 440 has the same code. pip cannot
    // override a pin, so it is given the package's requirements in place of the package.
    if unserved_pin(&output).is_some_and(|(name, _)| normal(&name) != normal(package)) {
        let alone = tools.scratch("alone")?;
        install(&alone, &["--no-deps".to_owned(), wanted])?.or_fail("pip", ADVICE)?;
        let mut requirements = requirements(&alone, package)?;
        while let Some((name, pinned)) = unserved_pin(&output) {
            let pin = Regex::new(&format!(
                r"(?i)^{}(\[.*\])?\s*\(?==\s*{}\)?\s*(;|$)",
                pattern(&name),
                regex::escape(&pinned)
            ));
            let pin = pin.expect("is escaped");
            let Some(line) = requirements.iter_mut().find(|line| pin.is_match(line)) else { break };
            *line = pin.replace(line, format!("{name}${{1}}>={pinned}.post0,<={pinned}.post999999${{2}}")).into_owned();
            relaxed.push((name, pinned));
            output = install(&site, &requirements)?;
        }
        if output.status.success() {
            merge(&alone, &site)?;
        }
    }
    let lacks_wheel = System::here().with_musl().filter(|_| output.stderr.contains("No matching distribution"));
    let advice = lacks_wheel.map(|cause| format!("wheels that are built for glibc are left out, as {cause}"));
    output.or_fail("pip", advice.as_deref().unwrap_or(ADVICE))?;

    make_environment(&environment, &site, python)?;
    let note = |(name, pinned): (String, String)| {
        let used = distribution(&site, &name).map_or("a post-release".to_owned(), |(_, version)| version);
        format!("the package pins {name} {pinned}, which the index lacks; {used} is installed in its place")
    };
    Ok(Fetched { directory: environment, lost: Vec::new(), notes: relaxed.into_iter().map(note).collect() })
}

/// The files of the package's own wheel, for a native program in it.
pub fn fetch_wheel(tools: Tools, package: &str, version: &Version) -> Result<Fetched> {
    let directory = tools.scratch("wheel")?;
    let mut command = pip(tools)?;
    command.args([
        "install",
        "--only-binary=:all:",
        "--no-user",
        "--no-deps",
        "--no-compile",
        "--ignore-requires-python",
    ]);
    command.arg("--target").arg(&directory).arg(format!("{package}=={version}"));
    tools.run(&mut command)?.or_fail("pip", ADVICE)?;
    Ok(Fetched { directory, lost: Vec::new(), notes: Vec::new() })
}

/// The metadata directory and version of an installed distribution.
pub fn distribution(site: &Path, package: &str) -> Option<(PathBuf, String)> {
    fs::read_dir(site).ok()?.flatten().find_map(|entry| {
        let directory = entry.file_name().into_string().ok()?;
        let (name, version) = directory.strip_suffix(".dist-info")?.rsplit_once('-')?;
        (normal(name) == normal(package)).then(|| (entry.path(), version.to_owned()))
    })
}

/// A second `pip install --target` would replace the directories that both have, such as `bin`.
fn merge(from: &Path, into: &Path) -> Result<()> {
    for (name, metadata) in manifest::walk(from).on("read", from)? {
        let path = into.join(&name);
        let moved = if metadata.is_dir() { fs::create_dir_all(&path) } else { fs::rename(from.join(name), &path) };
        moved.on("create", &path)?;
    }
    Ok(())
}

fn requirements(site: &Path, package: &str) -> Result<Vec<String>> {
    let (directory, _) =
        distribution(site, package).ok_or_else(|| Error::unable("pip installed no package metadata"))?;
    let path = directory.join("METADATA");
    let metadata = fs::read_to_string(&path).on("read", &path)?;
    let headers = metadata.lines().take_while(|line| !line.is_empty());
    Ok(headers.filter_map(|line| line.strip_prefix("Requires-Dist:")).map(|line| line.trim().to_owned()).collect())
}

fn unserved_pin(output: &Output) -> Option<(String, String)> {
    let sign =
        Regex::new(r"No matching distribution found for ([\w.-]+)(?:\[.*\])?==([\d.]+)(?:[;\s]|$)").expect("valid");
    let found = sign.captures(&output.stderr).filter(|_| !output.status.success())?;
    Some((found[1].to_owned(), found[2].to_owned()))
}

fn normal(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

/// Matches every spelling of a distribution's name.
fn pattern(name: &str) -> String {
    normal(name).replace('-', "[-_.]")
}

/// Every path written here is one inside a world.
fn make_environment(environment: &Path, site: &Path, python: &Runtime) -> Result<()> {
    let bin = environment.join("bin");
    fs::rename(site.join("bin"), &bin).or_else(|_| fs::create_dir(&bin)).on("create", &bin)?;
    let shebang = regex::bytes::Regex::new(r"\A#!(?:/bin/sh\n'''exec' .*\n' '''|.*python.*)\n").expect("valid");
    for script in fs::read_dir(&bin).on("read", &bin)?.flatten().map(|entry| entry.path()).filter(|path| path.is_file())
    {
        let text = fs::read(&script).on("read", &script)?;
        let moved = shebang.replace(&text, format!("#!{PACKAGE_DIR}/bin/python\n").as_bytes());
        fs::write(&script, moved).on("write", &script)?;
    }
    let program = python.inside_program();
    std::os::unix::fs::symlink(&program, bin.join("python")).on("write in", &bin)?;
    let home = program.parent().unwrap_or(&program).display();
    let settings = environment.join("pyvenv.cfg");
    fs::write(&settings, format!("home = {home}\ninclude-system-site-packages = false\n")).on("write", &settings)
}

/// Run by the interpreter itself, since a version manager rewrites its shims after each install made through one.
fn pip(tools: Tools) -> Result<Command> {
    for python in tools.environment.find("python3") {
        let found =
            tools.run(tools.command(&python)?.args(["-c", "import pip, sys; print(sys.executable, end='')"]))?;
        if found.status.success() {
            let mut command = tools.command(Path::new(&found.stdout))?;
            command.args(["-m", "pip", "--no-cache-dir", "--disable-pip-version-check", "--no-input"]);
            command
                .env("PIP_REQUIRE_VIRTUALENV", "0")
                .env("PIP_QUIET", "0")
                .env("PIP_LOG", tools.stage.path().join("log"));
            return Ok(command);
        }
    }
    Err(Error::unable("no python3 on PATH has pip; install pip 22.3 or later (on Debian and Ubuntu: python3-pip)"))
}
