//! The user's own install of a host, as one of the host file's layouts describes it.

use super::npm::Identity;
use super::{installed_version, manifest, on_path};
use crate::base::error::Result;
use crate::base::package::{Kind, Layout, Package};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub struct Unpacked {
    /// The directory that the layout keeps.
    pub tree: PathBuf,
    /// What the package's own launcher would start.
    pub program: PathBuf,
    pub(super) layout: Layout,
}

/// Looks around `real`, a path without links, for the npm package or the wheel that it belongs to.
pub fn unpacked(real: &Path, package: &Package) -> Option<Unpacked> {
    let is_package = |directory: &&Path| Identity::of(directory).is_some_and(|found| found.name == package.package);
    let behind = on_path::behind_front(real, package);
    let root = match package.kind {
        Kind::Npm => real.ancestors().find(is_package).or(behind.as_deref())?,
        Kind::Pip => on_path::site_around(real, package)?,
    };
    package.layouts_of(&installed_version(real, package)?).into_iter().find_map(|layout| {
        // Node looks for a dependency in each directory above, too.
        let tree = match &layout.keep {
            Some(keep) => root.ancestors().find_map(|above| above.join(keep).canonicalize().ok())?,
            None => root.to_owned(),
        };
        let program = tree.join(&layout.program);
        let is_ready = program.is_file() && (layout.node.is_none() || program == real);
        is_ready.then(|| Unpacked { tree, program, layout: layout.clone() })
    })
}

impl Unpacked {
    /// What the package's own launcher would set, given the user's `PATH`.
    pub fn variables(&self, path: Option<&String>) -> BTreeMap<String, String> {
        let own = self.layout.path.iter().map(|directory| self.tree.join(directory).display().to_string());
        let joined = own.chain(path.cloned()).collect::<Vec<_>>().join(":");
        let path = (!self.layout.path.is_empty()).then(|| ("PATH".to_owned(), joined));
        self.layout.env.clone().into_iter().chain(path).collect()
    }

    pub fn digest(&self) -> Result<String> {
        manifest::program_digest(&self.tree)
    }
}
