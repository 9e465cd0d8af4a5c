//! From a fetched package to the files that are kept.

use super::OnFile;
use crate::base::error::{Error, Result};
use crate::base::machine::System;
use crate::base::package::Layout;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// What a package manager has left in a stage.
pub struct Fetched {
    pub directory: PathBuf,
    /// Parts, inside the directory, whose download failed.
    pub lost: Vec<PathBuf>,
    /// Where it differs from what its makers asked for.
    pub notes: Vec<String>,
}

/// Moves what the first fitting layout keeps from `fetched` to `tree`, and gives that layout's index.
pub fn arrange(fetched: &Fetched, layouts: &[&Layout], tree: &Path) -> Result<usize> {
    let Fetched { directory: fetched, lost, .. } = fetched;
    let kept = |layout: &Layout| layout.keep.as_ref().map_or(fetched.to_owned(), |keep| fetched.join(keep));
    let source = |layout: &Layout| kept(layout).join(layout.brotli.as_ref().unwrap_or(&layout.program));
    let inside = fetched.canonicalize().on("read", fetched)?;
    let fits =
        |layout: &&Layout| source(layout).canonicalize().is_ok_and(|file| file.starts_with(&inside) && file.is_file());
    let Some(index) = layouts.iter().position(fits) else {
        let name = |layout: &&Layout| source(layout).strip_prefix(fetched).unwrap_or(fetched).display().to_string();
        let names = layouts.iter().map(name).collect::<Vec<_>>().join(" and no ");
        let is_a_dependency = layouts.iter().any(|layout| layout.keep.is_some());
        let advice = match System::here().with_musl().filter(|_| is_a_dependency && lost.is_empty()) {
            Some(cause) => format!("npm leaves out what is built for glibc, as {cause}"),
            None => "if a download broke off or your registry lacks the package for this platform, mend that and try \
                     again; if the release has another shape, add an [[install.layout]] to the host file"
                .to_owned(),
        };
        return Err(Error::unable(format!("the package holds no {names}; {advice}")));
    };
    let layout = layouts[index];
    if let Some(part) = lost.iter().find(|part| fetched.join(part).starts_with(kept(layout))) {
        return Err(Error::unable(format!(
            "the download of {} failed; check the network and try again",
            part.display()
        )));
    }
    fs::rename(kept(layout), tree).on("create", tree)?;

    let program = tree.join(&layout.program);
    if let Some(packed) = &layout.brotli {
        let packed = tree.join(packed);
        let mut reader = brotli_decompressor::Decompressor::new(File::open(&packed).on("open", &packed)?, 1 << 16);
        let mut unpacked = tempfile::NamedTempFile::new_in(tree).on("write in", tree)?;
        std::io::copy(&mut reader, &mut unpacked).on("unpack", &packed)?;
        fs::remove_file(&packed).on("remove", &packed)?;
        unpacked.persist(&program).map_err(|failure| failure.error).on("create", &program)?;
    }
    fs::set_permissions(&program, Permissions::from_mode(0o755)).on("change the mode of", &program)?;
    Ok(index)
}
