//! From one copy to its real repository: the objects, then the branch, then the index. Each step can be repeated.

use super::copy::Copy;
use super::{discarded, index, objects, operation, refs};
use crate::base::files;
use crate::launch::git::{Git, is_object_id};
use crate::launch::record::Kept;
use crate::launch::{OnFile, Record, Status, remove_tree};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

const UPDATE: &str = "update-ref --create-reflog --no-deref -m sandproof";

struct Bringing<'a> {
    copy: &'a Copy,
    git: &'a Git,
    record: &'a mut Record,
    /// Where the writer has left its branch, and its `HEAD`.
    tip: Option<String>,
    head: Option<String>,
}

/// `is_inner` says that the repository lies inside the writer's checkout, as a submodule does.
pub fn all(copy: &Copy, is_inner: bool, git: &Git, shelf: &Path, record: &mut Record) -> Result<(), String> {
    if copy.is_wrecked() {
        return salvage(copy, is_inner, git, record);
    }
    let changed = discarded::changed_files(copy);
    let other_refs = discarded::refs(copy, &changed);
    let [tip, head] = [copy.line(), "HEAD"].map(|name| refs::commit_of(&copy.admin(), &copy.root, name));
    let own_changes = || changed.iter().filter_map(|path| path.strip_prefix(copy.admin_inside()).ok());
    let is_paused = operation::is_under_way(&copy.admin());
    let has_stepped = copy.continues || own_changes().any(operation::is_step);
    // The user can still abort their own rebase only if it stays whole, so it does until the writer has finished it.
    let is_held_back = copy.users_operation && is_paused && has_stepped;
    let has_staged = !is_held_back && (copy.continues || own_changes().any(|path| path == Path::new("index")));
    let tips: Vec<&String> = tip.iter().chain(&head).collect();
    let (commits, has_sound_index) =
        rayon::join(|| objects::bring_over(copy, git, &tips), || has_staged && index::has_sound_paths(copy, git));
    let commits = commits?;

    let mut bringing = Bringing { copy, git, record, tip, head };
    let is_same_checkout = bringing.real_head() == copy.head || bringing.real("HEAD") == bringing.head;
    let (has_branch, is_whole) = rayon::join(
        || move_line(copy, git, bringing.tip.as_ref()),
        || has_sound_index && index::is_whole(copy, git, bringing.head.as_ref()),
    );
    let has_branch = bringing.tell_of_branch(has_branch?);
    let is_in_step = has_branch && is_same_checkout;
    if is_in_step && !is_held_back {
        bringing.follow_users_operation(is_paused)?;
        bringing.settle_head(is_inner, is_paused)?;
    }
    if has_staged && !(is_in_step && is_whole && index::replace(copy, git)?) {
        bringing.do_without_index(is_in_step);
    }
    if is_in_step && is_paused && (is_held_back || !copy.users_operation) {
        operation::put_aside(copy, git, shelf)?;
        bringing
            .note("a rebase, a merge or the like is unfinished; only --resume goes on from where the writer left it");
    } else {
        remove_tree(shelf)?;
    }
    bringing.keep_other_commits(&commits, &other_refs)?;
    let prefix = if is_inner { format!("{}: ", copy.real.target.display()) } else { String::new() };
    other_refs.keys().for_each(|name| bringing.record.discard(format_args!("{prefix}{name}")));
    discarded::files(copy, &changed).iter().for_each(|path| bringing.record.discard(path.display()));
    if !is_inner {
        bringing.record.branch_commit = bringing.real(copy.line());
    }
    Ok(())
}

/// A history that was begun anew must not take the branch's place.
fn salvage(copy: &Copy, is_inner: bool, git: &Git, record: &mut Record) -> Result<(), String> {
    let commits = objects::bring_over(copy, git, &[])?;
    let mut bringing = Bringing { copy, git, record, tip: None, head: None };
    bringing.keep_other_commits(&commits, &BTreeMap::new())?;
    if !is_inner {
        bringing.record.branch_commit = bringing.real(copy.line());
    }
    let common = copy.real.common.display();
    record.discard(&common);
    record.fail(
        Status::Failed,
        format!("the writer has deleted its copy of {common}, with any commits in it; yours is untouched"),
    );
    Ok(())
}

enum Moved {
    /// The real branch stands where the writer left its own.
    Alike,
    /// Only the user has moved it.
    ByUser,
    /// Both have, and the writer's commits got this branch.
    Apart(String),
}

fn move_line(copy: &Copy, git: &Git, tip: Option<&String>) -> Result<Moved, String> {
    let real = |name: &str| refs::commit_of(&copy.real.admin, &copy.real.common, name);
    let (line, base) = (copy.line(), copy.base.as_ref());
    let Some(tip) = tip.filter(|tip| Some(*tip) != base) else {
        return Ok(if real(line).as_ref() == base { Moved::Alike } else { Moved::ByUser });
    };
    let is_still_detached = || files::read(copy.real.admin.join("HEAD")).is_some_and(|head| is_object_id(head.trim()));
    if real(line).as_ref() == base && (copy.branch.is_some() || is_still_detached()) {
        let none = "0".repeat(tip.len());
        // The user may move it between the look and the update, which git then refuses.
        match git.run(&format!("{UPDATE} {line} {tip} {}", base.unwrap_or(&none)), []) {
            Err(cause) if real(line).as_ref() == base => return Err(cause),
            _ => {}
        }
    }
    if real(line).as_ref() == Some(tip) {
        return Ok(Moved::Alike);
    }
    let name = format!("{}-{}", copy.branch.as_deref().unwrap_or("refs/heads/detached"), &tip[..12]);
    if real(&name).as_ref() != Some(tip) {
        git.run(&format!("{UPDATE} {name} {tip} {}", "0".repeat(tip.len())), [])?;
    }
    Ok(Moved::Apart(name))
}

impl Bringing<'_> {
    fn real(&self, name: &str) -> Option<String> {
        refs::commit_of(&self.copy.real.admin, &self.copy.real.common, name)
    }

    fn real_head(&self) -> String {
        files::read(self.copy.real.admin.join("HEAD")).unwrap_or_default()
    }

    fn keep(&mut self, what: &str, commit: &str, at: &str) {
        let repository = self.copy.real.target.clone();
        self.record.kept.push(Kept { repository, what: what.into(), commit: Some(commit.into()), at: at.into() });
    }

    fn note(&mut self, words: &str) {
        self.record.notes.push(format!("in {}, {words}", self.copy.real.target.display()));
    }

    /// Whether the real branch stands where the writer left its own.
    fn tell_of_branch(&mut self, moved: Moved) -> bool {
        let line = self.copy.line();
        if self.tip.is_none() && self.copy.base.is_some() {
            self.record.discard(line);
        }
        if let Some((Moved::Apart(name), tip)) = self.tip.clone().map(|tip| (&moved, tip)) {
            self.keep(line, &tip, name);
            self.note(&format!("{line} was moved during the launch and stays so; the writer's commits are on {name}"));
        }
        matches!(moved, Moved::Alike)
    }

    fn follow_users_operation(&self, is_paused: bool) -> Result<(), String> {
        let copy = self.copy;
        if !copy.users_operation {
            return Ok(());
        }
        let stashed = operation::stashed(&copy.real.admin).filter(|commit| !is_paused && is_object_id(commit));
        stashed.iter().try_for_each(|commit| self.log(commit, "work put aside"))?;
        operation::forget_finished(copy)?;
        let has_moved = |head: &&String| Some(*head) != self.real("HEAD").as_ref();
        match (copy.branch.as_ref().filter(|_| !copy.head.starts_with("ref: ")), self.head.as_ref().filter(has_moved)) {
            (Some(branch), _) if !is_paused => {
                self.git.run(&format!("symbolic-ref -m sandproof HEAD {branch}"), []).map(drop)
            }
            (Some(_), Some(head)) => self.git.run(&format!("{UPDATE} HEAD {head}"), []).map(drop),
            _ => Ok(()),
        }
    }

    fn settle_head(&mut self, is_inner: bool, is_paused: bool) -> Result<(), String> {
        let (copy, admin) = (self.copy, self.copy.admin());
        let on_branch = copy.branch.as_ref().map(|branch| format!("ref: {branch}"));
        let own_head = files::read(admin.join("HEAD")).map(|head| head.trim_end().to_owned());
        let has_left = on_branch.is_some() && own_head != on_branch && !is_paused;
        match self.head.as_ref().filter(|head| Some(*head) != self.real("HEAD").as_ref()) {
            // The commit that a superproject records must stay checked out.
            Some(head) if has_left && is_inner => drop(self.git.run(&format!("{UPDATE} HEAD {head}"), [])?),
            _ if has_left && !is_inner => self.record.discard("HEAD"),
            _ => {}
        }
        Ok(())
    }

    /// The user's index stays. It takes in the writer's commits where it can, or it would seem to undo them.
    fn do_without_index(&mut self, is_in_step: bool) {
        self.record.discard(self.copy.real.admin.join("index").display());
        let commits = self.copy.base.clone().zip(self.real("HEAD")).filter(|(base, now)| is_in_step && base != now);
        if let Some(Err(cause)) = commits.map(|(base, now)| self.git.run(&format!("read-tree -m -i {base} {now}"), []))
        {
            self.note(&format!("the index does not have the writer's commits; `git reset` mends that ({cause})"));
        }
    }

    /// Commits on no branch of the user's go into the reflog of `HEAD`, which keeps them from `git gc`.
    fn keep_other_commits(
        &mut self,
        commits: &BTreeSet<String>,
        other_refs: &BTreeMap<String, Option<String>>,
    ) -> Result<(), String> {
        let safe: Vec<String> =
            [self.tip.clone(), self.real("HEAD"), self.copy.base.clone()].into_iter().flatten().collect();
        if commits.iter().all(|commit| safe.contains(commit)) {
            return Ok(());
        }
        let walk: Vec<String> = commits.iter().cloned().chain(safe.iter().map(|commit| format!("^{commit}"))).collect();
        let listed = self.git.text("rev-list --parents --stdin", walk.join("\n") + "\n")?;
        let parents: BTreeSet<&str> = listed.lines().flat_map(|line| line.split(' ').skip(1)).collect();
        let off_branch = listed.lines().filter_map(|line| line.split(' ').next());
        for commit in off_branch.filter(|commit| commits.contains(*commit) && !parents.contains(commit)) {
            let named =
                other_refs.iter().find(|(_, value)| value.as_deref() == Some(commit)).map(|(name, _)| name.as_str());
            let name = named.or((self.head.as_deref() == Some(commit)).then_some("HEAD"));
            self.log(commit, name.unwrap_or("a commit on no branch"))?;
            self.keep(name.unwrap_or("a commit on no branch"), commit, "the reflog of HEAD");
            if let Some(name) = name {
                self.note(&format!("the writer's {name} was at {commit}, which `git reflog` now lists"));
            }
        }
        Ok(())
    }

    /// There and back, so that the last entry still agrees with `HEAD`.
    fn log(&self, commit: &str, what: &str) -> Result<(), String> {
        let path = self.copy.real.admin.join("logs/HEAD");
        let now = self.real("HEAD").unwrap_or_else(|| "0".repeat(commit.len()));
        let by = format!("sandproof <> {} +0000\tsandproof:", jiff::Timestamp::now().as_second());
        let what = crate::base::text::one_line(what, 200);
        let lines = format!("{now} {commit} {by} kept {what}\n{commit} {now} {by} back\n");
        let append = || {
            fs::create_dir_all(self.copy.real.admin.join("logs"))?;
            File::options().append(true).create(true).open(&path)?.write_all(lines.as_bytes())
        };
        append().on("write", &path)
    }
}
