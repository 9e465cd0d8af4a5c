//! The `[install]` table of a host file.

use super::{Pattern, Vars, Versions};
use crate::base::text::clip;
use schemars::JsonSchema;
use semver::Version;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeMap;
use std::env::consts::ARCH;
use std::fmt;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

/// Where a host comes from, and where its program lies inside the package.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Package {
    /// The package manager that fetches it.
    pub kind: Kind,
    /// Its name in the registry, which may hold `{{ arch }}`.
    #[serde(deserialize_with = "package_name")]
    pub package: String,
    /// npm packages that people install in its place, and that only start the program in it.
    #[serde(default)]
    pub fronts: Vec<String>,
    /// The oldest Python that runs it, such as "3.12". For `pip` only. Without it, the program is a native one.
    pub python: Option<Minimum>,
    /// Where the program has other version numbers than its package: the package's release for each of the program's.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub releases: BTreeMap<Version, Version>,
    /// A program that the package's Node launcher starts in place of its own, whatever its version.
    pub prefers: Option<Preferred>,
    /// The shapes that its releases have had. The first that covers the version and whose program exists is used.
    #[serde(rename = "layout")]
    pub layouts: Vec<Layout>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Preferred {
    /// The host's directory: this variable, or else `directory` in the home.
    pub variable: String,
    pub directory: String,
    /// The program, inside that directory.
    pub program: String,
    /// Captures the version in the program's own bytes.
    pub version: Pattern,
}

impl Preferred {
    /// Nothing unless `found` is the Node launcher, and the other program is there.
    pub fn instead_of(&self, found: &Path, variable: impl Fn(&str) -> Option<PathBuf>) -> Option<PathBuf> {
        let directory = variable(&self.variable).or_else(|| Some(variable("HOME")?.join(&self.directory)))?;
        Some(directory.join(&self.program)).filter(|program| program.is_file() && is_node_launcher(found))
    }

    pub fn version_in(&self, program: &Path) -> Option<Version> {
        self.version.first_in_bytes(&std::fs::read(program).ok()?)?.parse().ok()
    }
}

pub fn is_script(file: &Path) -> bool {
    let mut start = [0; 2];
    std::fs::File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok() && &start == b"#!"
}

pub fn is_node_launcher(file: &Path) -> bool {
    is_script(file) && file.canonicalize().is_ok_and(|real| real.iter().any(|part| part == "node_modules"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The user's npm, without install scripts.
    Npm,
    /// The user's pip, wheels only.
    Pip,
}

/// One shape of a release. Paths may hold `{{ arch }}` (x64, arm64) and `{{ cpu }}` (x86_64, aarch64).
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    /// The releases that have this shape; by default any.
    #[serde(default, deserialize_with = "fixed_versions")]
    pub versions: Option<Versions>,
    /// The directory to keep, inside the wheel or the npm package, whose dependencies lie in `node_modules`; by default all.
    pub keep: Option<InnerPath>,
    /// The program, inside what is kept. With `python`, `bin/` and the name of a console script.
    pub program: InnerPath,
    /// A brotli file, inside what is kept, that unpacks to the program.
    pub brotli: Option<InnerPath>,
    /// The oldest Node that runs the program, such as "22.19". Without it, the program is started directly.
    pub node: Option<Minimum>,
    /// Directories, inside what is kept, that the package's own launcher adds to `PATH`.
    #[serde(default)]
    pub path: Vec<InnerPath>,
    /// Variables that the package's own launcher sets.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
}

impl Package {
    /// The layouts that `version` may have, in order. A pre-release has the shape of the release it leads to.
    pub fn layouts_of(&self, version: &Version) -> Vec<&Layout> {
        let release = Version::new(version.major, version.minor, version.patch);
        let covers = |versions: &Versions| versions.contains(version) || versions.contains(&release);
        self.layouts.iter().filter(|layout| layout.versions.as_ref().is_none_or(covers)).collect()
    }

    /// The package's release that holds this version of the program.
    pub fn release_with<'a>(&'a self, version: &'a Version) -> Result<&'a Version, String> {
        if self.releases.is_empty() {
            return Ok(version);
        }
        let advice = "add it to `install.releases` in a copy of the host file";
        let unknown = || format!("it is not known which release of {} holds that version; {advice}", self.package);
        self.releases.get(version).ok_or_else(unknown)
    }

    /// The version of the program in this release of the package, if that is known.
    pub fn version_in(&self, release: Version) -> Option<Version> {
        if self.releases.is_empty() {
            return Some(release);
        }
        self.releases.iter().find(|(_, known)| **known == release).map(|(version, _)| version.clone())
    }

    /// Refuses keys that contradict each other.
    pub fn check(&self) -> Result<(), String> {
        let for_npm = |layout: &Layout| layout.brotli.is_some() || layout.node.is_some();
        let keeps_a_part = |layout: &Layout| layout.keep.is_some();
        let fault = match self.kind {
            _ if self.layouts.is_empty() => "it needs an [[install.layout]]",
            Kind::Npm if self.python.is_some() => "`python` is for kind = \"pip\" only",
            Kind::Pip if self.layouts.iter().any(for_npm) => "`brotli` and `node` are for kind = \"npm\" only",
            Kind::Pip if self.python.is_none() && !self.layouts.iter().all(keeps_a_part) => {
                "kind = \"pip\" needs `python`, such as python = \"3.12\", or for a native program `keep` in each layout"
            }
            Kind::Pip if self.python.is_some() && self.layouts.iter().any(keeps_a_part) => {
                "`keep` is for a native program, which needs no `python`"
            }
            _ => return Ok(()),
        };
        Err(format!("[install]: {fault}"))
    }
}

/// A plain name: a package manager would take a URL, a path or an option in its place.
fn package_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = for_this_machine(&String::deserialize(deserializer)?).map_err(D::Error::custom)?;
    let is_word = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_alphanumeric())
            && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
    };
    let plain = match name.strip_prefix('@').and_then(|scoped| scoped.split_once('/')) {
        Some((scope, rest)) => is_word(scope) && is_word(rest),
        None => is_word(&name),
    };
    if plain && name.len() <= 128 {
        return Ok(name);
    }
    Err(D::Error::custom(format!("`{}` is not a package name such as `tool` or `@maker/tool`", clip(&name, 80))))
}

fn for_this_machine(template: &str) -> Result<String, String> {
    let arch = match ARCH {
        "x86_64" => "x64",
        "aarch64" => "arm64",
        other => other,
    };
    let vars = Vars::default().with("arch", arch).with("cpu", ARCH);
    vars.path(template).map_err(|cause| format!("{cause}; it may hold `{{{{ arch }}}}` and `{{{{ cpu }}}}`"))
}

fn fixed_versions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Versions>, D::Error> {
    match Versions::deserialize(deserializer)? {
        versions if versions.is_fixed() => Ok(Some(versions)),
        versions => Err(D::Error::custom(format!("a layout needs a version or a range, not `{versions}`"))),
    }
}

/// A relative path that stays inside the package.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct InnerPath(String);

impl TryFrom<String> for InnerPath {
    type Error = String;

    fn try_from(template: String) -> Result<Self, String> {
        let path = for_this_machine(&template)?;
        if path.is_empty() || !Path::new(&path).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(format!("`{}` must be a relative path without `.` or `..`", clip(&path, 200)));
        }
        Ok(Self(path))
    }
}

impl AsRef<Path> for InnerPath {
    fn as_ref(&self) -> &Path {
        Path::new(&self.0)
    }
}

/// The oldest version of a runtime that will do: "20", "22.19" or "22.19.1".
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Minimum(#[schemars(with = "String")] pub Version);

impl TryFrom<String> for Minimum {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split('.').map(str::parse).collect::<Result<Vec<u64>, _>>().as_deref() {
            Ok(&[major]) => Ok(Self(Version::new(major, 0, 0))),
            Ok(&[major, minor]) => Ok(Self(Version::new(major, minor, 0))),
            Ok(&[major, minor, patch]) => Ok(Self(Version::new(major, minor, patch))),
            _ => Err(format!("`{}` is not a version such as \"20\" or \"3.12\"", clip(&text, 80))),
        }
    }
}

impl fmt::Display for Minimum {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0.to_string().trim_end_matches(".0"))
    }
}
