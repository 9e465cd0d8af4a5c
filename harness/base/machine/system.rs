//! The systems on which programs do not lie, or do not start, as they do on most.

use super::loader::{is_usable, loader_of};
use std::env::consts::ARCH;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Usual,
    /// Such as Alpine.
    Musl,
    NixOs,
}

impl System {
    pub fn here() -> Self {
        let (shell, musl) = (Path::new("/bin/sh"), format!("/lib/ld-musl-{ARCH}.so.1"));
        if Path::new("/etc/NIXOS").exists() || shell.canonicalize().is_ok_and(|real| real.starts_with("/nix/store")) {
            return Self::NixOs;
        }
        // Debian can have musl beside glibc, and Alpine a stand-in for glibc's loader.
        let runs_on_musl = loader_of(shell).is_some_and(|loader| loader == Path::new(&musl));
        if runs_on_musl || (Path::new(&musl).exists() && !has_glibc_loader()) { Self::Musl } else { Self::Usual }
    }

    /// The cause and the remedy, if npm and pip leave out what is built for glibc.
    pub fn with_musl(self) -> Option<&'static str> {
        (self == Self::Musl).then_some(
            "this machine has musl in place of glibc. Use a machine or a container with glibc, such as Debian's",
        )
    }

    /// The cause and the remedy, if what is built for glibc cannot start.
    pub fn without_glibc(self) -> Option<&'static str> {
        match self {
            Self::Musl => self.with_musl(),
            Self::NixOs if !has_glibc_loader() => Some(
                "this is NixOS, which has no glibc loader at the usual path. Start sandproof in an FHS environment \
                 (`buildFHSEnv`), or in a container such as Debian's",
            ),
            Self::NixOs | Self::Usual => None,
        }
    }

    /// How these packages get under `/usr`, as a sentence.
    pub fn how_to_install(self, packages: &[&str]) -> String {
        let packages = packages.join(" ");
        match self {
            Self::Usual => format!("Run `sudo apt-get install {packages}`, or your system's equal."),
            Self::Musl => format!("Run `apk add {packages}` as root, or your system's equal."),
            Self::NixOs => format!(
                "This is NixOS, and a world does not search its profiles: start sandproof in an FHS environment \
                 (`buildFHSEnv`) that has {packages}."
            ),
        }
    }
}

fn has_glibc_loader() -> bool {
    is_usable(Path::new(if ARCH == "aarch64" { "/lib/ld-linux-aarch64.so.1" } else { "/lib64/ld-linux-x86-64.so.2" }))
}
