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
    /// Its name in the registry.
    #[serde(deserialize_with = "package_name")]
    pub package: String,
    /// The oldest Python that runs it, such as "3.12". For `pip` only, which needs it.
    pub python: Option<Minimum>,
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
    /// The directory to keep, inside the npm package, whose dependencies lie in `node_modules`; by default all of it.
    pub keep: Option<InnerPath>,
    /// The program, inside what is kept. For `pip`, `bin/` and the name of a console script.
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

    /// Refuses keys that contradict each other.
    pub fn check(&self) -> Result<(), String> {
        let for_npm = |layout: &Layout| layout.keep.is_some() || layout.brotli.is_some() || layout.node.is_some();
        let fault = match self.kind {
            _ if self.layouts.is_empty() => "it needs an [[install.layout]]",
            Kind::Npm if self.python.is_some() => "`python` is for kind = \"pip\" only",
            Kind::Pip if self.python.is_none() => "kind = \"pip\" needs `python`, such as python = \"3.12\"",
            Kind::Pip if self.layouts.iter().any(for_npm) => "`keep`, `brotli` and `node` are for kind = \"npm\" only",
            _ => return Ok(()),
        };
        Err(format!("[install]: {fault}"))
    }
}

/// A plain name: a package manager would take a URL, a path or an option in its place.
fn package_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?;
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
        let arch = match ARCH {
            "x86_64" => "x64",
            "aarch64" => "arm64",
            other => other,
        };
        let vars = Vars::default().with("arch", arch).with("cpu", ARCH);
        let path = vars
            .path(&template)
            .map_err(|cause| format!("{cause}; a path may hold `{{{{ arch }}}}` and `{{{{ cpu }}}}`"))?;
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
