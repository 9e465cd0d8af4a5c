//! One launch from start to end: prepare, run, bring the work over, record.

use super::claim::Claim;
use super::git::Git;
use super::invocation::{Invocation, Turn};
use super::machine::{self, Tools};
use super::output::Output;
use super::place::Place;
use super::private::{self, PrivateGit};
use super::program::Program;
use super::request::Recipe;
use super::scratch::Scratch;
use super::session::Session;
use super::supervise::Inbox;
use super::vetting::Candidate;
use super::{OnFile, Progress, Ready, Record, Request, Role, Status, out, prompt, refuse, replace_file};
use crate::base::error::{Error, Result};
use crate::install::Cache;
use std::fs;
use std::path::{Path, PathBuf};

/// An error means wrong usage, or that no record could be begun. Any other end is in the record.
pub fn start(request: Request, prompt_file: &Path, out: Option<&Path>, progress: Progress) -> Result<Record> {
    let (recipe, task) = (Recipe::of(&request)?, prompt::read(prompt_file)?);
    let out = out::create(out, &request)?;
    let _lock = out::lock(&out)?;
    let record = Record::new(request, out.clone(), 1);
    if let Err(cause) = record.save_provisional(Status::NotRun, "the launcher ended before it started the CLI") {
        // It was made a moment ago and holds no record, so it would only stand in the way of a second try.
        let _ = fs::remove_dir_all(&out);
        return Err(Error::unable(cause));
    }
    Launch { recipe, task, record, earlier: None, scratch: None, has_started: false, progress }.carry_out()
}

pub fn resume(out: &Path, prompt_file: &Path, timeout: Option<u64>, progress: Progress) -> Result<Record> {
    let out = out.canonicalize().on("resume", out).map_err(Error::usage)?;
    let _lock = out::lock(&out)?;
    let earlier = Record::load(&out)?;
    let request = Request { timeout: timeout.or(earlier.request.timeout), ..earlier.request.clone() };
    let (recipe, task) = (Recipe::of(&request)?, prompt::read(prompt_file)?);
    let mut record = Record { session: earlier.session.clone(), ..Record::new(request, out, earlier.turn) };
    while record.directory().exists() || record.turn == earlier.turn {
        record.turn += 1;
    }
    Launch { recipe, task, record, earlier: Some(earlier), scratch: None, has_started: false, progress }.carry_out()
}

struct Launch<'a> {
    recipe: Recipe,
    task: String,
    record: Record,
    /// The record of the turn that this one resumes.
    earlier: Option<Record>,
    scratch: Option<Scratch>,
    has_started: bool,
    progress: Progress<'a>,
}

impl Launch<'_> {
    fn carry_out(mut self) -> Result<Record> {
        if let Err(refusal) = self.attempt() {
            self.record.fail(refusal.status, refusal.cause);
        }
        // A resume that was refused changes nothing about the launch.
        let is_latest = self.has_started || self.earlier.is_none();
        let is_spent = |scratch: &Scratch| is_latest && !self.record.resumable && !private::holds_work(&scratch.root);
        if let Some(scratch) = self.scratch.filter(is_spent) {
            self.record.scratch = None;
            self.record.notes.extend(scratch.remove().err());
        }
        let latest = if is_latest { Some(&self.record) } else { self.earlier.as_ref() };
        let saved = latest.map_or(Ok(()), |latest| latest.save_in(&self.record.out));
        // On a full disk the printed record is the only one, and it says where the work is.
        if let Err(cause) = saved.and_then(|()| self.record.save_in(&self.record.directory())) {
            self.record.fail(if self.has_started { Status::Failed } else { Status::NotRun }, cause);
        }
        Ok(self.record)
    }

    fn attempt(&mut self) -> Ready<()> {
        let request = self.record.request.clone();
        let state = Cache::open()?.root().join("launch");
        let mut place = Place::of(&request, &self.recipe)?;
        self.record.notes = self.recipe.remarks();
        let writes_in = place.repository.as_ref().filter(|_| request.role == Role::Write);
        let claim = writes_in.map(|repository| Claim::take(&state, repository)).transpose()?;
        if let Some(left) = claim.as_ref().and_then(Claim::last_scratch).filter(|root| private::holds_work(root)) {
            self.finish_last_launch(&left, &place)?;
            place = Place::of(&request, &self.recipe)?;
        }
        self.reopen_scratch()?;
        let (program, tools) = self.admitted_program(&place, &state)?;
        let inbox = Inbox::open().map_err(|error| format!("cannot listen for signals: {error}"))?;
        let (scratch, invocation) = self.render(&place, &program)?;
        claim.iter().try_for_each(|claim| claim.use_scratch(&scratch))?;

        let (recipe, record) = (&self.recipe, &mut self.record);
        let session = Session { recipe, place: &place, program: &program, tools: &tools, invocation: &invocation };
        let (ended, aftermath) = session.run(&inbox, &scratch, &state, record)?;
        self.has_started = true;
        let mut output = Output { recipe, ended: &ended, vars: place.vars.clone() };
        output.fill(record);
        let kept_role = output.compare_permissions(&invocation.grant.args, record);
        aftermath.settle(record);
        if record.reviewed_commit.take_if(|_| output.was_blind()).is_some() {
            record.notes.push("no commit counts as reviewed: each of the reviewer's commands has failed".into());
        }
        record.resumable = record.session.is_some() && recipe.can_resume() && kept_role;
        Ok(())
    }

    /// Brings over what a launch in this checkout has left behind, as one does whose supervisor was killed.
    fn finish_last_launch(&mut self, root: &Path, place: &Place) -> Ready<()> {
        let git = machine::find_outside("git", &place.target).map(|git| Git::new(&git));
        let mut theirs = Record::new(self.record.request.clone(), self.record.out.clone(), 0);
        let outcome = match PrivateGit::left_in(root).zip(git) {
            Some((left, git)) => left.bring_over(&git, &mut theirs),
            None => Err("its files cannot be read, or `git` is not on PATH".to_owned()),
        };
        if let Err(cause) = outcome {
            return refuse(format!(
                "the last launch in this checkout has left work in {}, which cannot be brought over: {cause}. \
                 Mend that, or take what you need from that directory and remove it",
                root.join("git").display()
            ));
        }
        self.record
            .notes
            .push("the last launch in this checkout had left its work behind; it is now brought over".into());
        self.record.notes.extend([theirs.notes, theirs.problems].concat());
        self.record.kept.extend(theirs.kept);
        self.record.discarded.extend(theirs.discarded);
        Ok(())
    }

    fn reopen_scratch(&mut self) -> Ready<()> {
        let Some(earlier) = &self.earlier else { return Ok(()) };
        if let Some(damage) = earlier.damage.first() {
            return refuse(format!("this launch did damage, to {} first; undo it, and start a new one", damage.what));
        }
        if self.recipe.launching.session.is_none() {
            return refuse(format!("{} cannot resume a session by its id; start a new one", self.recipe.host.name()));
        }
        if !earlier.resumable {
            return refuse("this launch has no session that was checked to its end; start a new one");
        }
        self.scratch = earlier.scratch.as_ref().and_then(|root| Scratch::reopen(root, &self.record.out));
        if self.scratch.is_none() {
            return refuse("this launch's scratch directory is gone, as it is after 7 days; start a new one");
        }
        Ok(())
    }

    fn admitted_program(&mut self, place: &Place, state: &Path) -> Ready<(Program, Tools)> {
        let recipe = &self.recipe;
        let mut program = Program::find(recipe, place)?;
        let tools = machine::check(recipe, &program, &place.target, state)?;
        if program.is_yet_to_unpack(recipe) {
            program.version(recipe, place, &tools, state)?;
            program = Program::find(recipe, place)?;
        }
        let version = program.version(recipe, place, &tools, state)?;
        self.record.version = Some(version.to_string());
        let candidate = Candidate { recipe, program: &program, version: &version };
        self.record.notes.extend(candidate.admit(state, &self.record.directory().join("trial"), self.progress)?);
        self.recipe.host = self.recipe.host.at(&version)?;
        self.recipe.launching = self.recipe.host.file.launch.clone().unwrap_or_default();
        Ok((program, tools))
    }

    /// Gives the scratch directory too, and stores the prompt.
    fn render(&mut self, place: &Place, program: &Program) -> Ready<(PathBuf, Invocation)> {
        let scratch = self.scratch.take().map_or_else(|| Scratch::create(&self.record.out), Ok)?;
        let (root, record) = (&self.scratch.insert(scratch).root, &mut self.record);
        let request = &record.request;
        let prompt = prompt::compose(&self.task, request.role, self.recipe.has_shell(), request.report);
        let turn = Turn { scratch: root, prompt: &prompt, session: record.session.as_deref() };
        let invocation = Invocation::render(request, &self.recipe, place, program, &turn)?;
        if self.earlier.as_ref().is_some_and(|earlier| earlier.permissions.as_ref() != Some(&invocation.permissions)) {
            return refuse(
                "its permissions would differ now, as the branch, a path, your own rules or the recipe have changed; start a new launch",
            );
        }
        record.scratch = Some(root.clone());
        record.permissions = Some(invocation.permissions.clone());
        record.notes.extend_from_slice(&invocation.grant.notes);
        record.removed_flags.clone_from(&invocation.removed_flags);
        for flag in &record.removed_flags {
            (self.progress)(&format!("removed, as the role decides this or it is not known to be harmless: {flag}"));
        }
        replace_file(&invocation.prompt_file, &prompt)?;
        replace_file(&record.directory().join("prompt.txt"), &prompt)?;
        Ok((root.clone(), invocation))
    }
}
