//! One launch from start to end: prepare, run, check, record.

use super::checks::Baseline;
use super::claim::Claim;
use super::invocation::{Invocation, Preview, Turn};
use super::output::Output;
use super::place::{Place, is_temporary};
use super::program::Program;
use super::request::Recipe;
use super::scratch::{self, Scratch};
use super::shared_file::Loan;
use super::supervise::{Ended, Inbox, Log};
use super::vetting::Candidate;
use super::{OnFile, Progress, Ready, Record, Request, Role, Status, machine, prompt, refuse, replace_file};
use crate::base::error::{Error, Result};
use crate::install::Cache;
use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

/// An error means wrong usage, or that no record could be written. Any other end is in the record.
pub fn start(request: Request, prompt_file: &Path, out: Option<&Path>, progress: Progress) -> Result<Record> {
    let (recipe, task) = (Recipe::of(&request)?, prompt::read(prompt_file)?);
    let out = create_out(out, &request)?;
    let _lock = lock(&out)?;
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
    let _lock = lock(&out)?;
    let earlier = Record::load(&out)?;
    let request = Request { timeout: timeout.or(earlier.request.timeout), ..earlier.request.clone() };
    let (recipe, task) = (Recipe::of(&request)?, prompt::read(prompt_file)?);
    let mut record = Record { session: earlier.session.clone(), ..Record::new(request, out, earlier.turn) };
    while record.directory().exists() || record.turn == earlier.turn {
        record.turn += 1;
    }
    Launch { recipe, task, record, earlier: Some(earlier), scratch: None, has_started: false, progress }.carry_out()
}

/// Starts nothing, and writes nothing.
pub fn preview(request: &Request, prompt_file: Option<&Path>) -> Result<Preview> {
    let recipe = Recipe::of(request)?;
    let task = prompt_file.map_or(Ok("PROMPT".to_owned()), prompt::read)?;
    let show = || -> Ready<Preview> {
        let place = Place::of(request, &recipe)?;
        let mut notes = remarks(request, &recipe, &place);
        let program = Program::find(&recipe, &place.vars).unwrap_or_else(|absent| {
            notes.push(format!("{}; /HOST_DIR stands for its package's directory", absent.cause));
            Program { file: request.host.clone().into(), host_dir: "/HOST_DIR".into(), unpacked: None }
        });
        let prompt = prompt::compose(&task, request.role, recipe.has_kernel_sandbox(), request.report);
        let turn = Turn { scratch: &scratch::example(), prompt: &prompt, session: None };
        let mut invocation = Invocation::render(request, &recipe, &place, &program, &turn)?;
        invocation.files.extend(invocation.guard.files);
        invocation.files.insert(invocation.prompt_file.display().to_string(), prompt.clone());
        Ok(Preview {
            argv: [program.file.display().to_string()].into_iter().chain(invocation.args).collect(),
            cwd: request.cwd.clone(),
            env: invocation.env,
            directories: [scratch::temporary(turn.scratch)]
                .into_iter()
                .chain(branch_directories(&recipe, &place))
                .collect(),
            inherited: place.env.into_keys().collect(),
            files: invocation.files,
            append_to: invocation.additions,
            stdin: invocation.prompt_on_stdin.then_some(invocation.prompt_file),
            removed_flags: invocation.removed_flags,
            notes,
        })
    };
    show().map_err(|refusal| Error::unable(refusal.cause))
}

fn create_out(named: Option<&Path>, request: &Request) -> Result<PathBuf> {
    let default = || {
        let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|state| state.is_absolute());
        let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?;
        let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
        Some(state.join(format!(
            "sandproof/launches/{now}-{}-{}",
            request.host,
            &crate::base::digest::random_word()[2..8]
        )))
    };
    let out = named.map(Path::to_owned).or_else(default).ok_or_else(|| Error::usage("there is no home; give --out"))?;
    let refuse = |cause: &dyn std::fmt::Display| Error::usage(format!("--out {}: {cause}", out.display()));
    if out.symlink_metadata().is_ok() {
        return Err(refuse(&"it already exists, and a record is never overwritten; name a new directory"));
    }
    let absolute = std::path::absolute(&out).map_err(|error| refuse(&error))?;
    let nearest = absolute.ancestors().find_map(|ancestor| ancestor.canonicalize().ok()).unwrap_or_default();
    let checkout = request.cwd.ancestors().find(|top| top.join(".git").is_file()).unwrap_or(&request.cwd);
    if request.role == Role::Write && nearest.starts_with(checkout) {
        return Err(refuse(&"the writer could change its own record there; name a directory outside its worktree"));
    }
    let made = absolute.parent().map_or(Ok(()), fs::create_dir_all);
    let made = made.and_then(|()| fs::DirBuilder::new().mode(0o700).create(&absolute));
    made.and_then(|()| absolute.canonicalize()).map_err(|error| refuse(&error))
}

fn lock(out: &Path) -> Result<File> {
    let directory = File::open(out).on("open", out).map_err(Error::usage)?;
    match directory.try_lock() {
        Ok(()) => Ok(directory),
        Err(_) => Err(Error::usage(format!("the launch in {} is still running; wait for it", out.display()))),
    }
}

/// What the role does not promise here.
fn remarks(request: &Request, recipe: &Recipe, place: &Place) -> Vec<String> {
    let mut notes = Vec::new();
    if !recipe.has_kernel_sandbox() {
        notes.push(format!("{} has no kernel sandbox here: only its own permission rules hold the role", request.host));
    }

    if request.role == Role::Write && place.repository.as_ref().is_some_and(|found| is_temporary(&found.common)) {
        notes.push("the main checkout lies in a temporary directory, which a writer may change".to_owned());
    }
    notes
}

fn branch_directories(recipe: &Recipe, place: &Place) -> Vec<PathBuf> {
    let repository = place.repository.iter().filter(|_| recipe.grants_branch_directory());
    repository.flat_map(|repository| repository.branch_directories()).collect()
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
        if let Some(scratch) = self.scratch.filter(|_| is_latest && !self.record.resumable) {
            self.record.scratch = None;
            self.record.notes.extend(scratch.remove().err());
        }
        let latest = if is_latest { Some(&self.record) } else { self.earlier.as_ref() };
        latest.map_or(Ok(()), |latest| latest.save_in(&self.record.out)).map_err(Error::unable)?;
        self.record.save_in(&self.record.directory()).map_err(Error::unable)?;
        Ok(self.record)
    }

    fn attempt(&mut self) -> Ready<()> {
        self.reopen_scratch()?;
        let request = self.record.request.clone();
        let state = Cache::open()?.root().join("launch");
        let place = Place::of(&request, &self.recipe)?;
        self.record.notes = remarks(&request, &self.recipe, &place);
        let program = self.admitted_program(&place, &state)?;
        let writes_in = place.repository.as_ref().filter(|_| request.role == Role::Write);
        let claim = writes_in.map(|repository| Claim::take(&state, repository)).transpose()?;

        let inbox = Inbox::open().map_err(|error| format!("cannot listen for signals: {error}"))?;
        let invocation = self.render(&place, &program)?;
        let loans = self.plant(&place, &invocation)?;
        let hook_files = invocation.guard.plant()?;
        let baseline = Baseline::take(&place, claim, &self.record.out)?;
        let ended = self.run(&inbox, &place, &program, &invocation)?;
        drop((loans, hook_files));

        let record = &mut self.record;
        let mut output = Output { recipe: &self.recipe, ended: &ended, vars: place.vars.clone() };
        output.fill(record);
        let kept_role = output.compare_permissions(&invocation.role_args, record);
        if !ended.all_stopped {
            record.fail(Status::Failed, "some of its processes withstood KILL, so the checks may be out of date");
        }
        baseline.compare(&self.recipe, record);
        let can_resume = record.session.is_some() && self.recipe.can_resume();
        record.resumable = can_resume && kept_role && ended.all_stopped && record.damage.is_empty();
        Ok(())
    }

    fn reopen_scratch(&mut self) -> Ready<()> {
        let Some(earlier) = &self.earlier else { return Ok(()) };
        if let Some(damage) = earlier.damage.first() {
            return refuse(format!("this launch did damage, to {} first; undo it, and start a new one", damage.what));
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

    fn admitted_program(&mut self, place: &Place, state: &Path) -> Ready<Program> {
        let recipe = &self.recipe;
        let mut program = Program::find(recipe, &place.vars)?;
        if program.is_yet_to_unpack(recipe) {
            program.version(recipe, &place.env, state)?;
            program = Program::find(recipe, &place.vars)?;
        }
        machine::check(recipe, &program)?;
        let version = program.version(recipe, &place.env, state)?;
        self.record.version = Some(version.to_string());
        let candidate = Candidate { recipe, role: self.record.request.role, program: &program, version: &version };
        self.record.notes.extend(candidate.admit(state, &self.record.directory().join("trial"), self.progress)?);
        self.recipe.host = self.recipe.host.at(&version)?;
        self.recipe.launching = self.recipe.host.file.launch.clone().unwrap_or_default();
        Ok(program)
    }

    /// Also stores the prompt.
    fn render(&mut self, place: &Place, program: &Program) -> Ready<Invocation> {
        let scratch = self.scratch.take().map_or_else(|| Scratch::create(&self.record.out), Ok)?;
        let (root, record) = (&self.scratch.insert(scratch).root, &mut self.record);
        let request = &record.request;
        let prompt = prompt::compose(&self.task, request.role, self.recipe.has_kernel_sandbox(), request.report);
        let turn = Turn { scratch: root, prompt: &prompt, session: record.session.as_deref() };
        let invocation = Invocation::render(request, &self.recipe, place, program, &turn)?;
        if self.earlier.as_ref().is_some_and(|earlier| earlier.permissions.as_ref() != Some(&invocation.permissions)) {
            return refuse(
                "its permissions would differ now, as the branch, a path or the recipe has changed; start a new launch",
            );
        }
        record.scratch = Some(root.clone());
        record.permissions = Some(invocation.permissions.clone());
        record.removed_flags.clone_from(&invocation.removed_flags);
        for flag in &record.removed_flags {
            (self.progress)(&format!("removed, as the role decides this or it is not known to be harmless: {flag}"));
        }
        replace_file(&invocation.prompt_file, &prompt)?;
        replace_file(&record.directory().join("prompt.txt"), &prompt)?;
        Ok(invocation)
    }

    fn plant(&self, place: &Place, invocation: &Invocation) -> Ready<Vec<Loan>> {
        for directory in branch_directories(&self.recipe, place) {
            fs::create_dir_all(&directory).on("create", &directory)?;
        }
        for (path, content) in &invocation.files {
            replace_file(Path::new(path), content)?;
        }
        let id = self.scratch.as_ref().map(|scratch| scratch::id(&scratch.root)).unwrap_or_default();
        invocation.additions.iter().map(|(path, tables)| Ok(Loan::make(Path::new(path), tables, &id)?)).collect()
    }

    fn run(&mut self, inbox: &Inbox, place: &Place, program: &Program, invocation: &Invocation) -> Ready<Ended> {
        let record = &mut self.record;
        let prompt = File::open(&invocation.prompt_file).on("read", &invocation.prompt_file)?;
        let mut cli = Command::new(&program.file);
        cli.arg0(self.recipe.host.name()).args(&invocation.args).current_dir(&record.request.cwd);
        cli.env_clear().envs(&place.env).envs(&invocation.env);
        cli.stdin(if invocation.prompt_on_stdin { prompt.into() } else { Stdio::null() });
        record.save_provisional(Status::Failed, "the launch is still running, or its supervisor was killed")?;
        let logs = ["stdout.txt", "stderr.txt"].map(|name| Log::at(record.directory().join(name)));
        let timeout = record.request.timeout.map(Duration::from_secs);
        let ended = inbox.run(&mut cli, timeout, logs).on("start", &program.file)?;
        self.has_started = true;
        record.exit_code = ended.exit_code;
        record.cli_ms = ended.elapsed.as_millis().try_into().unwrap_or(u64::MAX);
        record.stopped.clone_from(&ended.stopped);
        Ok(ended)
    }
}
