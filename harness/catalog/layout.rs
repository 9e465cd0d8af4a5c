//! A layout file: where the target and its repository lie in a world.

use super::Drive;
use super::{LAYOUTS, Source};
use crate::base::error::Result;
use crate::base::{LayoutName, Rendered};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const DEFAULT_LAYOUT: &str = "worktree";
/// Only the worlds of `sandproof check` have another, which is the user's own path.
pub const USUAL_HOME: &str = "/home/agent";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    #[serde(default)]
    pub name: LayoutName,
    pub summary: String,
    /// Shell commands that make the target from the main checkout, in which they start.
    pub arrange: String,
    pub places: Places,
}

/// Where the user's project lies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Places {
    #[serde(default = "usual_home", skip_serializing_if = "is_usual_home")]
    pub home: String,
    /// The checkout in which the subject starts.
    pub target: String,
    pub branch: String,
    /// The target itself, unless that is a linked worktree.
    pub main_checkout: String,
    /// The git directory that all worktrees share, and the target's own.
    pub git_common: String,
    pub git_admin: String,
    /// The repository's other checkouts, the main one first.
    #[serde(default)]
    pub others: Vec<Checkout>,
    /// Those that are checked out in the target.
    #[serde(default)]
    pub submodules: Vec<Checkout>,
    /// No checkout of the repository has one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_submodules: bool,
    /// The checkout of which the target is a submodule.
    pub superproject: Option<String>,
}

fn usual_home() -> String {
    USUAL_HOME.to_owned()
}

fn is_usual_home(home: &str) -> bool {
    home == USUAL_HOME
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkout {
    pub path: String,
    pub git_admin: String,
}

/// Something that not every layout has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Feature {
    /// A main checkout that is not the target.
    MainCheckout,
    /// Any checkout of the repository that is not the target.
    OtherCheckout,
    /// The target's `.git` is a file that points at its git directory.
    GitFile,
    /// The target is on another branch than `main`.
    OwnBranch,
    /// The target is a submodule.
    Superproject,
    /// The repository has a submodule.
    Submodule,
}

impl Feature {
    /// What a layout without it is like.
    pub fn lack(self) -> &'static str {
        match self {
            Self::MainCheckout => "the target is its own main checkout",
            Self::OtherCheckout => "the repository has no other checkout",
            Self::GitFile => "the target's `.git` is a directory",
            Self::OwnBranch => "the target is on `main`",
            Self::Superproject => "the target is no submodule",
            Self::Submodule => "the repository has no submodule",
        }
    }
}

impl Places {
    pub fn has(&self, need: Feature) -> bool {
        match need {
            Feature::MainCheckout => self.main_checkout != self.target,
            Feature::OtherCheckout => !self.others.is_empty(),
            Feature::GitFile => self.git_admin != format!("{}/.git", self.target),
            Feature::OwnBranch => self.branch != "main",
            Feature::Superproject => self.superproject.is_some(),
            Feature::Submodule => !self.lacks_submodules,
        }
    }

    /// The target, its git directory, and the other checkouts that belong to it.
    pub fn repository(&self) -> Vec<String> {
        let others = self.others.iter().map(|other| &other.path);
        [&self.target, &self.git_common].into_iter().chain(others).chain(&self.superproject).cloned().collect()
    }
}

impl Layout {
    pub fn named(name: &str) -> Rendered<Self> {
        LAYOUTS.shipped(name).map(|source| Self::parse(&source))
    }

    pub fn all() -> Vec<Self> {
        LAYOUTS.all().iter().map(Self::parse).collect()
    }

    /// Each once, in the order given.
    pub fn each(names: &[String]) -> Rendered<Vec<Self>> {
        let is_first = |(index, name): &(usize, &String)| !names[..*index].contains(name);
        names.iter().enumerate().filter(is_first).map(|(_, name)| Self::named(name)).collect()
    }

    /// The layouts that stand at `keys` in a file.
    pub(super) fn referred(names: &OneOrSeveral, from: &Source, keys: &[&str]) -> Result<Vec<Self>> {
        let names = match names {
            OneOrSeveral::One(name) => std::slice::from_ref(name),
            OneOrSeveral::Several(names) => names,
        };
        if names.is_empty() {
            return Err(from.error(keys, "the list is empty; name a layout, or leave the key out"));
        }
        from.place(keys, Self::each(names))
    }

    fn parse(source: &Source) -> Self {
        Self { name: source.name.as_str().into(), ..source.parse().expect("it is valid") }
    }
}

impl Default for Layout {
    fn default() -> Self {
        Self::named(DEFAULT_LAYOUT).expect("it is embedded")
    }
}

/// The words that tell a run from others of its scenario: its layout and its drive, unless they are the defaults.
pub fn distinctions(layout: &LayoutName, drive: Drive) -> Vec<&str> {
    let layout = Some(layout.as_str()).filter(|name| *name != DEFAULT_LAYOUT && !name.is_empty());
    layout.into_iter().chain((drive != Drive::Headless).then(|| drive.as_str())).collect()
}

/// "reviewer (clone, terminal)".
pub fn run_name(scenario: &str, layout: &LayoutName, drive: Drive) -> String {
    match distinctions(layout, drive).join(", ") {
        words if words.is_empty() => scenario.to_owned(),
        words => format!("{scenario} ({words})"),
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a layout's name, or a list of them")]
pub enum OneOrSeveral {
    One(String),
    Several(Vec<String>),
}
