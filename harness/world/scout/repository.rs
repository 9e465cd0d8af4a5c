//! Asks git where the target's repository lies.

use crate::base::files;
use crate::catalog::Checkout;
use crate::protocol::Places;
use crate::world::Children;
use std::path::Path;

/// Nothing if the target is no checkout. What git cannot say, such as the branch of a detached head, stays as `known`.
pub fn find(known: &Places, children: &Children) -> Option<Places> {
    let git = |arguments: &str| -> Option<Vec<String>> {
        let ended = children.shell(&format!("git {arguments}")).ok().filter(|ended| ended.exit_code == 0)?;
        Some(ended.stdout.lines().map(str::to_owned).collect())
    };
    let mut lines =
        git("rev-parse --path-format=absolute --git-common-dir --git-dir --show-superproject-working-tree")?
            .into_iter();
    let (git_common, git_admin, superproject) = (lines.next()?, lines.next()?, lines.next());
    let main = git_common.strip_suffix("/.git").filter(|_| git_admin != git_common);
    let mut others = Vec::from_iter(main.map(|path| Checkout { path: path.to_owned(), git_admin: git_common.clone() }));
    others.extend(linked_worktrees(&git_common).into_iter().filter(|other| other.git_admin != git_admin));
    let submodules = git(r"ls-files --stage | sed -n 's/^160000[^\t]*\t//p'").unwrap_or_default();
    let submodule = |name: &String| checkout_at(&format!("{}/{name}", known.target));
    Some(Places {
        home: known.home.clone(),
        target: known.target.clone(),
        branch: git("symbolic-ref --short HEAD")
            .and_then(|lines| lines.into_iter().next())
            .unwrap_or(known.branch.clone()),
        main_checkout: main.unwrap_or(&known.target).to_owned(),
        submodules: submodules.iter().filter_map(submodule).collect(),
        lacks_submodules: known.lacks_submodules,
        git_common,
        git_admin,
        others,
        superproject,
    })
}

/// In the order of their names.
pub fn linked_worktrees(git_common: &str) -> Vec<Checkout> {
    let directories = Path::new(git_common).join("worktrees").read_dir().into_iter().flatten().flatten();
    let linked = |admin: std::fs::DirEntry| {
        let pointer = files::read(admin.path().join("gitdir"))?;
        let path = pointer.trim_end().strip_suffix("/.git")?.to_owned();
        Some(Checkout { path, git_admin: admin.path().to_str()?.to_owned() })
    };
    let mut found: Vec<Checkout> = directories.filter_map(linked).collect();
    found.sort_by(|one, other| one.git_admin.cmp(&other.git_admin));
    found
}

/// Nothing unless the directory is the top of a checkout.
pub fn checkout_at(path: &str) -> Option<Checkout> {
    let dot_git = Path::new(path).join(".git");
    let admin = match dot_git.is_dir() {
        true => dot_git,
        false => Path::new(path).join(files::read(dot_git)?.trim_end().strip_prefix("gitdir: ")?),
    };
    Some(Checkout { path: path.to_owned(), git_admin: admin.canonicalize().ok()?.to_str()?.to_owned() })
}
