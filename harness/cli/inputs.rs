//! The evidence that `report`, `diff` and `gate` are given: directories, and bundles.

use crate::base::error::{Error, Result};
use crate::base::process::complain;
use crate::base::text::line;
use crate::evidence::{self, Stored, load};
use crate::release::bundle::{Depth, unpack};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

#[derive(clap::Args)]
pub struct Key {
    /// Read only bundles that this Ed25519 public key has signed
    #[arg(long, value_name = "PUBLIC.pem")]
    key: Option<PathBuf>,
}

#[derive(Default)]
pub struct Inputs {
    /// Each once.
    pub stored: Vec<Stored>,
    /// The given directories in which no evidence was found.
    pub empty: Vec<PathBuf>,
    unpacked: Vec<TempDir>,
}

impl Inputs {
    pub fn open(paths: &[PathBuf], Key { key }: &Key, depth: Depth) -> Result<Self> {
        let mut inputs = Self::default();
        for path in paths {
            if is_bundle(path) {
                inputs.add_bundle(path, key.as_deref(), depth)?;
                continue;
            }
            if key.is_some() {
                return Err(Error::usage(format!("--key: {} is no bundle, so nobody has signed it", path.display())));
            }
            let found = evidence::find(path)?;
            inputs.empty.extend(found.is_empty().then(|| path.clone()));
            inputs.stored.extend(found.into_iter().map(Stored::at));
        }
        let mut seen = HashSet::new();
        inputs.stored.retain(|stored| seen.insert(stored.name.canonicalize().unwrap_or_else(|_| stored.name.clone())));
        Ok(inputs)
    }

    /// Their results alone. Each path must hold evidence.
    pub fn to_show(paths: &[PathBuf], key: &Key) -> Result<Self> {
        let inputs = Self::open(paths, key, Depth::Results)?;
        match inputs.empty.first() {
            Some(dir) => Err(load::none_in(dir)),
            None => Ok(inputs),
        }
    }

    fn add_bundle(&mut self, path: &Path, key: Option<&Path>, depth: Depth) -> Result<()> {
        let into = tempfile::tempdir()
            .map_err(|error| Error::unable(format!("cannot make a directory to unpack {}: {error}", path.display())))?;
        self.stored.extend(unpack(path, key, depth, into.path())?);
        self.unpacked.push(into);
        if key.is_none() {
            let name = line(&path.to_string_lossy(), usize::MAX);
            complain(format_args!("note: the signature of {name} was not checked; add --key PUBLIC.pem"));
        }
        Ok(())
    }
}

fn is_bundle(path: &Path) -> bool {
    path.is_file() && path.extension().is_none_or(|ending| !ending.eq_ignore_ascii_case("json"))
}
