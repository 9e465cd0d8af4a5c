//! A seccomp filter, for what neither Landlock nor a namespace can refuse by itself.

use anyhow::Result;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

/// The same number on every architecture, and not in every libc binding.
const FCHMODAT2: i64 = 452;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Group {
    Chmod,
    Socketpair,
}

impl Group {
    fn calls(self) -> &'static [i64] {
        match self {
            Group::Chmod => &[
                #[cfg(target_arch = "x86_64")]
                libc::SYS_chmod,
                libc::SYS_fchmod,
                libc::SYS_fchmodat,
                FCHMODAT2,
            ],
            Group::Socketpair => &[libc::SYS_socketpair],
        }
    }
}

pub fn forbid(groups: &[Group]) -> Result<()> {
    let rules = groups.iter().flat_map(|group| group.calls()).map(|call| (*call, Vec::new())).collect();
    let refuse = SeccompAction::Errno(libc::EPERM.cast_unsigned());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
