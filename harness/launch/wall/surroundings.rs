//! What a launch sees of the machine: its own temporary directories, and what it needs of the machine's.

use super::{TEMPORARY, Wall};
use crate::base::process;
use crate::launch::invocation::Invocation;
use crate::launch::place::Place;
use crate::launch::program::Program;
use crate::launch::{OnFile, Ready, Request, Role};
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

/// Here lie sockets by which a command could have work done outside the wall: the user's services, and containers.
const SERVICES: [&str; 5] = ["/run/user", "/run/docker", "/run/podman", "/run/containerd", "/run/screen"];

/// Enough of a wall to look at the checkout, and to change nothing.
pub fn surround(bwrap: &Path, place: &Place) -> Wall {
    let mut wall = Wall::new(bwrap);
    let values = place.env.values().flat_map(std::env::split_paths).filter(|path| path.is_absolute());
    let repository =
        place.repository.iter().flat_map(|found| [found.common.clone()].into_iter().chain(found.lenders()));
    for path in values.chain(repository).chain([place.target.clone(), place.home.clone()]) {
        wall.show_around(&path);
    }
    wall
}

impl Wall {
    /// `tmp` is a new directory, which becomes the launch's `/tmp`.
    pub fn admit_cli(
        &mut self,
        request: &Request,
        program: &Program,
        invocation: &Invocation,
        tmp: &Path,
    ) -> Ready<()> {
        fs::create_dir(tmp).on("create", tmp)?;
        self.replace(Path::new("/tmp"), tmp);
        // A sandbox may look for what it hides in `/tmp` under the directory's other name too.
        self.open(tmp)?;
        self.open(&invocation.temporary)?;
        self.protect(&invocation.prompt_file);
        self.show(&process::executable()?);
        for path in [&program.file, &program.host_dir].into_iter().chain(&request.guard) {
            self.show_around(path);
        }
        // A prompt may name a file to read, and the user's settings a helper that prints their key.
        for text in request
            .flags
            .iter()
            .chain([&invocation.prompt])
            .chain(&invocation.grant.args)
            .chain(invocation.grant.inherited.values())
        {
            named_files(text).iter().for_each(|path| self.show(path));
        }
        if request.role == Role::Write {
            self.hide_services();
        }
        Ok(())
    }

    fn hide_services(&mut self) {
        for directory in SERVICES {
            self.empty(Path::new(directory));
        }
        for entry in fs::read_dir("/run").into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_socket()) {
                self.lend(&entry.path(), Path::new("/dev/null"));
            }
        }
    }
}

/// The files and directories in the machine's temporary directories that a text names, such as a diff to review.
fn named_files(text: &str) -> Vec<PathBuf> {
    let words = text.split(|letter: char| letter.is_whitespace() || "\"'`<>(),;=@".contains(letter));
    let in_temporary = words.filter(|word| TEMPORARY.iter().any(|top| word.starts_with(top)));
    let names = in_temporary.map(|word| word.trim_end_matches(['.', ':', '!', '?']));
    names.take(100).map(PathBuf::from).filter(|path| path.is_file() || path.is_dir()).collect()
}
