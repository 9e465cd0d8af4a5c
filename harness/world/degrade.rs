//! Takes something away, as a poorer machine would lack it.

use crate::catalog::Lack;
use crate::protocol::paths;
use anyhow::{Context, Result};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// Each copy of the missing program: the machine's, and those that the host or the launcher brings.
pub fn programs(lack: &Lack) -> Vec<PathBuf> {
    let Lack::Program(name) = lack else { return Vec::new() };
    let system = paths::SYSTEM_PATH
        .into_iter()
        .chain(["/usr/sbin", "/usr/local/sbin"])
        .filter_map(|directory| Path::new(directory).canonicalize().ok());
    let bundled = WalkDir::new("/opt").into_iter().flatten().filter(|entry| entry.file_name() == name.as_str());
    let mut found: Vec<PathBuf> =
        system.map(|directory| directory.join(name)).chain(bundled.map(|entry| entry.into_path())).collect();
    found.retain(|path| path.is_file());
    found.sort();
    found.dedup();
    found
}

/// Takes a kernel feature from this thread and all that it starts.
pub fn kernel(lack: &Lack) -> Result<()> {
    match lack {
        Lack::Program(_) => Ok(()),
        // The limit belongs to the world's own user namespace, not to the machine.
        Lack::UserNamespaces => {
            std::fs::write("/proc/sys/user/max_user_namespaces", "0").context("forbid user namespaces")
        }
        Lack::Landlock => {
            let calls =
                [libc::SYS_landlock_create_ruleset, libc::SYS_landlock_add_rule, libc::SYS_landlock_restrict_self];
            let missing = SeccompAction::Errno(libc::ENOSYS.cast_unsigned());
            let rules = calls.map(|call| (call, Vec::new())).into();
            let filter = SeccompFilter::new(rules, SeccompAction::Allow, missing, std::env::consts::ARCH.try_into()?)?;
            seccompiler::apply_filter(&BpfProgram::try_from(filter)?).context("hide Landlock")
        }
    }
}
