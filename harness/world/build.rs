//! Puts the user's real project and toolchain into a world, for the commands of `check --run`.

use super::site::Site;
use crate::base::machine::mounts_below;
use crate::catalog::Build;
use anyhow::{Context, Result};
use nix::mount::{MsFlags, mount};
use std::fs;
use std::path::{Path, PathBuf};

/// Where the copy and the layers wait until the made-up repository is there.
const WAITING: &str = "/opt/.build";

pub fn waiting_copy() -> PathBuf {
    Path::new(WAITING).join("project")
}

/// The place of the read-only original of one of the directories that are shown.
pub fn lower_layer(index: usize) -> PathBuf {
    Path::new(WAITING).join(format!("lower-{index}"))
}

/// The made-up history stays, so that the user's own never enters a world.
pub fn move_in(build: &Build, target: &str, site: &Site) -> Result<()> {
    for entry in fs::read_dir(target)?.flatten().filter(|entry| entry.file_name() != ".git") {
        fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path()))?;
    }
    for entry in fs::read_dir(site.path(waiting_copy())).into_iter().flatten().flatten() {
        fs::rename(entry.path(), site.path(target).join(entry.file_name()))?;
    }
    for (index, directory) in build.shown.iter().enumerate() {
        let [upper, work] = ["upper", "work"].map(|name| format!("{WAITING}/{name}-{index}"));
        [Path::new(&upper), Path::new(&work), directory].into_iter().try_for_each(fs::create_dir_all)?;
        let layers = format!("lowerdir={},upperdir={upper},workdir={work},userxattr", lower_layer(index).display());
        mount(Some("overlay"), directory, Some("overlay"), MsFlags::MS_NOSUID, Some(layers.as_str()))
            .with_context(|| format!("show {}{}", directory.display(), obstacle(directory, &lower_layer(index))))?;
    }
    Ok(())
}

/// The kernel's own answer is only "invalid argument".
fn obstacle(directory: &Path, lower_layer: &Path) -> String {
    let mounted = mounts_below(lower_layer);
    let first = mounted.first().and_then(|place| place.strip_prefix(lower_layer).ok());
    let words = |name| {
        let place = directory.join(name);
        format!(", which takes no overlay while {} is mounted in it; mount that elsewhere", place.display())
    };
    first.map(words).unwrap_or_default()
}
