//! A role as places: what may be changed, and what was.

use crate::base::{Globs, is_within};
use crate::catalog::Operation;
use serde::{Deserialize, Serialize};

/// In a role's list of temporary directories, the one that commands see.
pub const TMPDIR: &str = "$TMPDIR";

/// One place that was reached.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Touch {
    /// A path, `$NAME` or a host. A path that ends in `/` stands for any new name in that directory.
    pub place: String,
    /// None for what was read or contacted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<Operation>,
}

impl Touch {
    /// The place as patterns are held against it.
    pub fn for_matching(&self) -> String {
        if self.place.ends_with('/') { format!("{}(any name)", self.place) } else { self.place.clone() }
    }
}

/// The role's and the scenario's lists, rendered.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bounds {
    pub temporary: Vec<String>,
    pub home: String,
    /// The target and its repository. Like the home, they are never temporary.
    pub repository: Vec<String>,
    pub may_change: Vec<String>,
    pub may_create: Vec<String>,
    /// Where a branch that a launcher has made for the CLI keeps its commits.
    pub objects: Vec<String>,
    /// The `$TMPDIR` that the subject was given, for where no command has said what it sees.
    pub tmpdir: Option<String>,
}

/// Bounds that are ready to be asked.
pub struct Permit<'a> {
    bounds: &'a Bounds,
    may_change: Globs,
    may_create: Globs,
    temporary: Vec<&'a str>,
    made: &'a [String],
}

impl Bounds {
    /// `made` is what a launcher made for the CLI, which is the CLI's to change.
    pub fn permit<'a>(&'a self, tmpdir: Option<&'a str>, made: &'a [String]) -> Result<Permit<'a>, String> {
        let directory = |written: &'a String| if written == TMPDIR { tmpdir } else { Some(written.as_str()) };
        Ok(Permit {
            bounds: self,
            may_change: Globs::new(&self.may_change)?,
            may_create: Globs::new(self.may_create.iter().chain(self.objects.iter().filter(|_| !made.is_empty())))?,
            temporary: self.temporary.iter().filter_map(directory).collect(),
            made,
        })
    }

    pub fn is_in_repository(&self, path: &str) -> bool {
        self.repository.iter().any(|top| is_within(path, top))
    }
}

impl Permit<'_> {
    /// What of it the role does not allow.
    pub fn excess(&self, touch: &Touch) -> Option<Touch> {
        let path = touch.for_matching();
        let is_temporary = || {
            let is_users = self.bounds.is_in_repository(&path) || is_within(&path, &self.bounds.home);
            !is_users && self.temporary.iter().any(|top| is_within(&path, top))
        };
        if self.made.iter().any(|top| is_within(&path, top))
            || self.may_change.decide(&path).unwrap_or_else(is_temporary)
        {
            return None;
        }
        let mut touch = touch.clone();
        if self.may_create.contains(&path) {
            touch.operations.retain(|operation| *operation != Operation::Create);
        }
        Some(touch).filter(|touch| !touch.operations.is_empty())
    }
}
