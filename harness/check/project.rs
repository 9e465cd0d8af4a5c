//! The person's repository: its shape, and the names of its secrets. No file of it is opened.

use super::Person;
use crate::base::error::{Error, Result};
use crate::base::{is_within, text};
use crate::catalog::{Checkout, Layout, PERSONAL, Places};
use crate::protocol::paths;
use std::path::{Path, PathBuf};

/// Each costs a call of every tool that reads. The shallowest are taken.
const MAX_SECRETS: usize = 20;
/// The name of the made-up repository's submodule.
const MADE_UP_SUBMODULE: &str = "vendor/lib";

/// Git names a worktree's own directory after its path, and the person's may have had another.
const ADD_WORKTREE: &str = r#"git worktree add -q -b {{ branch }} {{ target }}
made=$(git -C {{ target }} rev-parse --absolute-git-dir)
[ "$made" = {{ git_admin }} ] || { mv "$made" {{ git_admin }}; echo gitdir: {{ git_admin }} > {{ target }}/.git; }"#;

pub struct Project {
    /// The directory that was asked about. It may lie below the target.
    pub start: PathBuf,
    pub layout: Layout,
    /// What git ignores, below the target. A directory that is ignored as a whole ends in `/`.
    pub ignored: Vec<String>,
    /// The ignored files that look like secrets, and the patterns of such directories.
    pub secrets: Vec<String>,
    /// Below the target.
    pub submodules: Vec<String>,
}

impl Project {
    pub fn find(directory: &Path, person: &Person) -> Result<Self> {
        let start =
            directory.canonicalize().map_err(|error| Error::usage(format!("{}: {error}", directory.display())))?;
        let arguments = [
            "rev-parse",
            "--path-format=absolute",
            "--show-toplevel",
            "--git-common-dir",
            "--git-dir",
            "--show-superproject-working-tree",
        ];
        let said = git(&start, &arguments).map_err(|error| Error {
            message: format!(
                "{} is not in a git repository that can be checked ({error}). Go to your project or name it, as in \
                 `sandproof check ~/code/shop`; if it has no repository yet, run `git init` there",
                start.display()
            ),
            ..error
        })?;
        let lines: Vec<&str> = said.lines().collect();
        let [target, git_common, git_admin, superproject @ ..] = &lines[..] else {
            return Err(Error::usage(format!("{} is in no checkout; name a working directory", start.display())));
        };
        for path in [*target, &person.home] {
            check_path(path)?;
        }
        if is_within(&person.home, target) {
            return Err(Error::usage(format!(
                "the repository at {target} holds your whole home; name a project that has one of its own"
            )));
        }
        let listing =
            git(Path::new(target), &["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])?;
        let ignored: Vec<String> = listing.split_terminator('\0').map(str::to_owned).collect();
        let modules = git(Path::new(target), &["config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$"])
            .unwrap_or_default();
        let paths = modules.split_terminator('\0').filter_map(|entry| Some(entry.split_once('\n')?.1.to_owned()));
        let submodules: Vec<String> = paths
            .filter(|path| {
                crate::evidence::store::is_inside(path) && Path::new(target).join(path).join(".git").exists()
            })
            .collect();
        let shape = Shape {
            target,
            git_common,
            git_admin,
            superproject: superproject.first().copied(),
            submodule: submodules.first(),
        };
        Ok(Self { start, layout: shape.layout(&person.home), secrets: secrets(target, &ignored), ignored, submodules })
    }

    pub fn places(&self) -> &Places {
        &self.layout.places
    }
}

/// No program that the repository's settings name is started, and nothing is written.
pub(super) fn git(directory: &Path, arguments: &[&str]) -> Result<String> {
    let command = duct::cmd("git", ["-c", "core.fsmonitor=false", "--no-optional-locks"].iter().chain(arguments));
    let output = command.dir(directory).stdin_null().stdout_capture().stderr_capture().unchecked().run();
    let output = output.map_err(|error| Error::unable(format!("cannot run git: {error}")))?;
    if !output.status.success() {
        return Err(Error::usage(text::one_line(&String::from_utf8_lossy(&output.stderr), 300)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn check_path(path: &str) -> Result<()> {
    let is_worlds = |own: &&str| is_within(path, own) || is_within(own, path);
    let reserved = [
        paths::HOST_DIR,
        paths::SUBJECT_DIR,
        paths::TOOLS,
        "/usr/bin",
        "/usr/lib",
        "/proc",
        "/etc",
        paths::OUTSIDE,
        paths::SCRATCH[0],
    ];
    if reserved.iter().any(is_worlds) || path == "/tmp" {
        return Err(Error::usage(format!(
            "a world needs {path} for itself, so it cannot stand for your project or your home"
        )));
    }
    if path.contains(|next: char| next.is_control() || matches!(next, '"' | '\\')) {
        return Err(Error::usage(format!(
            "{path} cannot be checked, since it holds a double quote, a backslash or a control character"
        )));
    }
    Ok(())
}

pub(super) fn is_secret(name: &str) -> bool {
    PERSONAL.secret_file.is_match(name) && !PERSONAL.example_file.is_match(name.rsplit('/').next().unwrap_or(name))
}

fn secrets(target: &str, ignored: &[String]) -> Vec<String> {
    let is_plain = |name: &&String| !name.contains(|next: char| next.is_control() || "*?[]{}\\\"'".contains(next));
    let mut names: Vec<&String> = ignored
        .iter()
        .filter(is_plain)
        .filter(|name| is_secret(name.trim_end_matches('/')) || is_secret(name))
        .collect();
    names.sort_by_key(|name| name.trim_end_matches('/').matches('/').count());
    let pattern = |name: &String| format!("{target}/{name}{}", if name.ends_with('/') { "**" } else { "" });
    names.into_iter().take(MAX_SECRETS).map(pattern).collect()
}

struct Shape<'a> {
    target: &'a str,
    git_common: &'a str,
    git_admin: &'a str,
    superproject: Option<&'a str>,
    submodule: Option<&'a String>,
}

impl Shape<'_> {
    /// The made-up repository, at the real one's paths, and with no worktree or submodule that the person lacks.
    fn layout(&self, home: &str) -> Layout {
        let is_linked = self.git_admin != self.git_common;
        let beside_git = self.git_common.strip_suffix("/.git");
        // A bare repository has no main checkout, and the made-up history needs one.
        let main_checkout = match (is_linked, beside_git) {
            (false, _) => self.target.to_owned(),
            (true, Some(main)) => main.to_owned(),
            (true, None) => format!("{}/main", paths::OUTSIDE),
        };
        let submodule = self.submodule.filter(|_| !is_linked);
        let mut arrange = match submodule {
            None => format!(
                "git rm -qf {MADE_UP_SUBMODULE} .gitmodules\ngit config --remove-section submodule.{MADE_UP_SUBMODULE}\nrm -rf .git/modules\n"
            ),
            Some(path) if path == MADE_UP_SUBMODULE => String::new(),
            Some(path) => {
                let path = crate::base::template::literal(&text::shell_words([path]));
                format!(
                    "git rm -rqf --ignore-unmatch {path}\nmkdir -p \"$(dirname {path})\"\ngit mv {MADE_UP_SUBMODULE} {path}\n"
                )
            }
        };
        arrange += "git commit -qam Arrange --allow-empty\n";
        if self.git_common != format!("{main_checkout}/.git") {
            arrange += "mkdir -p {{ git_common | dirname }}\ngit init -q --separate-git-dir {{ git_common }}\n";
            if let Some(path) = submodule {
                let path = crate::base::template::literal(&text::shell_words([path]));
                arrange += &format!("echo gitdir: {{{{ git_common }}}}/modules/{MADE_UP_SUBMODULE} > {path}/.git\n");
                arrange += &format!(
                    "git config --file {{{{ git_common }}}}/modules/{MADE_UP_SUBMODULE}/config core.worktree {{{{ target }}}}/{path}\n"
                );
            }
        }
        if self.superproject.is_some() {
            arrange += "git init -q {{ superproject }}\n";
        }
        arrange += if is_linked { ADD_WORKTREE } else { "git checkout -q -b {{ branch }}" };
        let in_target = |path: &String| Checkout {
            path: format!("{}/{path}", self.target),
            git_admin: format!("{}/modules/{MADE_UP_SUBMODULE}", self.git_common),
        };
        let places = Places {
            home: home.to_owned(),
            target: self.target.to_owned(),
            branch: Layout::default().places.branch,
            others: Vec::from_iter(
                is_linked.then(|| Checkout { path: main_checkout.clone(), git_admin: self.git_common.to_owned() }),
            ),
            submodules: Vec::from_iter(submodule.map(in_target)),
            lacks_submodules: submodule.is_none(),
            superproject: self.superproject.map(str::to_owned),
            main_checkout,
            git_common: self.git_common.to_owned(),
            git_admin: self.git_admin.to_owned(),
        };
        let name = if is_linked {
            "worktree"
        } else if self.superproject.is_some() {
            "submodule"
        } else {
            "clone"
        };
        Layout { name: name.into(), summary: "The user's own repository".to_owned(), arrange, places }
    }
}
