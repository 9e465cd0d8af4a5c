//! Files: Landlock's rights, and mounts for what it cannot express.

use anyhow::{Context, Result, bail};
use globset::GlobBuilder;
use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr,
};
use nix::mount::{MsFlags, mount};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use walkdir::WalkDir;

/// The first that covers truncation: Linux 6.2.
const LANDLOCK: ABI = ABI::V3;
const NONE: Option<&str> = None;

#[derive(Clone)]
pub struct Grant {
    rights: BitFlags<AccessFs>,
    path: PathBuf,
}

impl FromStr for Grant {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (names, path) = text.split_once(':').context("no colon")?;
        Ok(Self {
            rights: names.split(',').map(right).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect(),
            path: path.into(),
        })
    }
}

fn right(name: &str) -> Result<BitFlags<AccessFs>> {
    Ok(match name {
        "read" => AccessFs::ReadFile | AccessFs::Execute,
        "list" => AccessFs::ReadDir.into(),
        "write" => AccessFs::WriteFile | AccessFs::Truncate,
        "change" => AccessFs::WriteFile.into(),
        "truncate" => AccessFs::Truncate.into(),
        "create" => AccessFs::MakeReg | AccessFs::MakeDir,
        "remove" => AccessFs::RemoveFile | AccessFs::RemoveDir,
        "all" => AccessFs::from_all(LANDLOCK),
        _ => bail!("no right is called {name}"),
    })
}

impl Grant {
    /// The paths that exist now.
    fn paths(&self) -> Result<Vec<PathBuf>> {
        if self.path.exists() {
            return Ok(vec![self.path.clone()]);
        }
        let pattern = GlobBuilder::new(&self.path.to_string_lossy()).literal_separator(true).build()?.compile_matcher();
        let start = self.path.ancestors().find(|above| above.exists()).context("no parent")?;
        let below = WalkDir::new(start).max_depth(self.path.strip_prefix(start)?.components().count());
        Ok(below.into_iter().flatten().map(|entry| entry.into_path()).filter(|path| pattern.is_match(path)).collect())
    }
}

pub fn restrict(grants: &[Grant]) -> Result<()> {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let mut ruleset = ruleset.handle_access(AccessFs::from_all(LANDLOCK))?.create()?;
    for grant in grants {
        for path in grant.paths()? {
            let rights = if path.is_dir() { grant.rights } else { grant.rights & AccessFs::from_file(LANDLOCK) };
            ruleset = ruleset.add_rule(PathBeneath::new(PathFd::new(path)?, rights))?;
        }
    }
    ruleset.restrict_self()?;
    Ok(())
}

/// Landlock lets a process connect to any socket that it can name.
pub fn cover(directory: &Path, flags: MsFlags) -> Result<()> {
    mount(Some("empty"), directory, Some("tmpfs"), flags, NONE)
        .with_context(|| format!("cover {}", directory.display()))
}

/// Landlock cannot take back below a directory what it grants on it.
pub fn remount(path: &Path, flags: MsFlags) -> Result<()> {
    let flags = flags | MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_NOSUID;
    mount(Some(path), path, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)
        .and_then(|()| mount(NONE, path, NONE, flags, NONE))
        .with_context(|| format!("remount {}", path.display()))
}
