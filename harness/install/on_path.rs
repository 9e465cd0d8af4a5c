//! The version of the user's own copy of a host, found without running it.

use super::npm::Identity;
use super::pip;
use crate::base::package::{Kind, Package};
use regex::Regex;
use semver::Version;
use std::path::{Path, PathBuf};

/// Reads the version from the package around `program`, or from the path that it resolves to.
pub fn installed_version(program: &Path, package: &Package) -> Option<Version> {
    let real = program.canonicalize().ok()?;
    let recorded = match package.kind {
        Kind::Npm => from_npm(&behind_front(&real, package).unwrap_or(real.clone()), &package.package),
        Kind::Pip => from_wheel(&real, package).or_else(|| from_pip(&real, &package.package)),
    };
    match recorded {
        Some(release) => package.version_in(release),
        None => from_path(&real, program.file_name()?.to_str()?),
    }
}

/// The package's directory, if `real` lies in one of its fronts. Node looks for it in each directory above, too.
pub fn behind_front(real: &Path, package: &Package) -> Option<PathBuf> {
    let is_front =
        |directory: &&Path| Identity::of(directory).is_some_and(|found| package.fronts.contains(&found.name));
    let front = real.ancestors().find(is_front)?;
    front.ancestors().find_map(|above| above.join("node_modules").join(&package.package).canonicalize().ok())
}

/// The package itself, or its package for one platform, which has the platform after its name or its version.
fn from_npm(real: &Path, package: &str) -> Option<Version> {
    let is_meant = |found: &Identity| found.name == package || without_platform(&found.name) == package;
    let found = real.ancestors().filter_map(Identity::of).find(is_meant)?;
    without_platform(&found.version).parse().ok()
}

/// A native program lies among the files of its wheel.
fn from_wheel(real: &Path, package: &Package) -> Option<Version> {
    pip::distribution(site_around(real, package)?, &package.package)?.1.parse().ok()
}

/// The directory into which the wheel with that native program was unpacked.
pub fn site_around<'a>(real: &'a Path, package: &Package) -> Option<&'a Path> {
    let mut above = real.ancestors().skip(1).filter(|_| package.python.is_none());
    above.find(|site| pip::distribution(site, &package.package).is_some())
}

/// The script lies in `PREFIX/bin`, and its package below `PREFIX/lib`. Two versions there are no answer.
fn from_pip(real: &Path, package: &str) -> Option<Version> {
    let pythons = std::fs::read_dir(real.parent()?.parent()?.join("lib")).ok()?.flatten();
    let sites = pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|site| python.path().join(site)));
    let mut versions = sites.filter_map(|site| pip::distribution(&site, package)).map(|(_, version)| version);
    let first = versions.next()?;
    versions.all(|other| other == first).then(|| first.parse().ok())?
}

/// Installers keep releases as `NAME/versions/1.2.3` or `NAME-1.2.3`. Any other number in the path may be Node's.
fn from_path(real: &Path, name: &str) -> Option<Version> {
    let between = "(?:[/-](?:versions|releases|packages|standalone|code|cli))*";
    let release = Regex::new(&format!(r"/\.?{}{between}[/-]v?(\d+\.\d+\.\d+[^/]*)", regex::escape(name))).ok()?;
    without_platform(release.captures_iter(real.to_str()?).last()?.get(1)?.as_str()).parse().ok()
}

fn without_platform(text: &str) -> &str {
    let start = ["-linux", "-x86_64", "-aarch64"].iter().filter_map(|platform| text.find(platform)).min();
    &text[..start.unwrap_or(text.len())]
}
