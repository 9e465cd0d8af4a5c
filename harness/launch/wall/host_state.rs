//! The host's own directories behind the wall.
//!
//! A stand-in takes the place of each. It shows every entry of the real one read-only, and forgets whatever is added.
//! So the host can make its locks and caches, and nothing that a later session would load.

use super::Wall;
use super::login::Login;
use super::sifted::{Rules, Sifted};
use crate::base::{Vars, files, fits};
use crate::catalog::Walling;
use crate::launch::{OnFile, Ready, replace_file};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

/// The host file's lists, with the real paths.
pub struct HostState {
    directories: Vec<PathBuf>,
    pub kept: Vec<PathBuf>,
    read_only: Vec<PathBuf>,
    fresh: Vec<String>,
    copied: Vec<PathBuf>,
    pub logins: Vec<PathBuf>,
}

/// Without the links above it, which need not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let whole = |(above, name)| files::resolved(above).join(name);
    path.parent().zip(path.file_name()).map_or_else(|| path.to_owned(), whole)
}

pub(super) fn make_directory(path: &Path) -> Result<PathBuf, String> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).and_then(|()| path.canonicalize()).on("create", path)
}

/// Those of the paths that lie in the directory, written from there.
fn within(directory: &Path, paths: &[PathBuf]) -> Vec<String> {
    let inner = paths.iter().filter_map(|path| path.strip_prefix(directory).ok());
    inner.map(|path| path.to_string_lossy().into_owned()).collect()
}

impl HostState {
    pub fn of(walling: &Walling, vars: &Vars) -> Ready<Self> {
        let render = |templates: &[String]| -> Result<Vec<PathBuf>, String> {
            templates.iter().map(|template| Ok(resolved(Path::new(&vars.path(template)?)))).collect()
        };
        let present = render(&walling.directories_if_present)?.into_iter().filter(|path| path.is_dir());
        Ok(Self {
            directories: render(&walling.directories)?.into_iter().chain(present).collect(),
            kept: render(&walling.kept)?,
            read_only: render(&walling.read_only)?,
            fresh: walling.fresh.clone(),
            copied: render(&walling.copied)?,
            logins: render(&walling.logins)?,
        })
    }

    /// Opens the kept directories. Gives those that have a stand-in, which is made in `store`.
    pub fn open_kept(&self, wall: &mut Wall, store: &Path, session: Option<&str>) -> Ready<Vec<Sifted>> {
        let mut sifted = Vec::new();
        for (number, directory) in self.kept.iter().enumerate() {
            let real = make_directory(directory)?;
            let barred = within(&real, &self.read_only);
            for name in barred.iter().filter(|name| !name.contains('*')) {
                wall.protect(&make_directory(&real.join(name))?);
            }
            if barred.iter().any(|name| name.contains('*')) {
                let rules = Rules { barred, copied: within(&real, &self.copied), fresh: self.fresh.clone() };
                let stand_in = make_directory(&store.join(format!("kept-{number}")))?;
                sifted.push(Sifted::build(wall, &real, &stand_in, rules, session)?);
            } else {
                wall.open(&real)?;
            }
        }
        Ok(sifted)
    }

    /// The stand-ins are made in `store`. `files` are shown in place of the user's; one without content is left out.
    pub fn build(
        &self,
        wall: &mut Wall,
        store: &Path,
        files: &BTreeMap<String, Option<String>>,
        target: &Path,
    ) -> Ready<Vec<Login>> {
        let mut directories = BTreeSet::new();
        for directory in &self.directories {
            directories.insert(make_directory(directory)?);
        }
        let files: BTreeMap<PathBuf, &Option<String>> =
            files.iter().map(|(path, content)| (resolved(Path::new(path)), content)).collect();
        directories.extend(files.keys().chain(&self.logins).filter_map(|path| path.parent().map(Path::to_owned)));

        let mut logins = Vec::new();
        for (number, directory) in directories.iter().enumerate() {
            let stand_in = make_directory(&store.join(number.to_string()))?;
            wall.replace(directory, &stand_in);
            let inside =
                |path: &Path| Some(stand_in.join(path.file_name()?)).filter(|_| path.parent() == Some(directory));
            for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
                let path = entry.path();
                let has_own_way =
                    files.contains_key(&path) || directories.contains(&path) || self.logins.contains(&path);
                if !has_own_way {
                    self.show_entry(wall, &path, &stand_in.join(entry.file_name()), target)?;
                }
            }
            for (path, content) in &files {
                if let Some((own, content)) = inside(path).zip(content.as_ref()) {
                    replace_file(&own, content)?;
                    wall.lend(path, &own);
                }
            }
            for login in &self.logins {
                logins.extend(inside(login).map(|copy| Login::lend(login, copy)).transpose()?);
            }
        }
        Ok(logins)
    }

    fn show_entry(&self, wall: &mut Wall, path: &Path, in_stand_in: &Path, target: &Path) -> Result<(), String> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if self.fresh.iter().any(|pattern| fits(&name, pattern)) {
            return Ok(());
        }
        if self.copied.iter().any(|copied| copied == path) {
            return fs::copy(path, in_stand_in).map(drop).on("copy", path);
        }
        if let Ok(link) = fs::read_link(path) {
            symlink(link, in_stand_in).on("create", in_stand_in)?;
            // People link their settings to a repository of dotfiles, in which a writer may be at work.
            path.canonicalize().iter().for_each(|real| wall.protect_in(target, real));
            wall.show(path);
        } else if !self.kept.iter().any(|kept| kept == path) && path != target && (path.is_dir() || path.is_file()) {
            wall.protect(path);
        }
        Ok(())
    }
}
