//! Puts the wall up, runs the CLI behind it, and afterwards settles what it has done to the checkout.

use super::git::Git;
use super::invocation::Invocation;
use super::leftovers::Leftovers;
use super::log::Log;
use super::machine::Tools;
use super::place::Place;
use super::private::PrivateGit;
use super::program::Program;
use super::request::Recipe;
use super::review::{Inspector, Tree};
use super::supervise::{Ended, Inbox};
use super::wall::keeper::Orders;
use super::wall::{self, HostState, Wall};
use super::{Ready, Record, Role, Status, remove_tree, replace_file, scratch};
use std::path::Path;
use std::time::Duration;

pub struct Session<'a> {
    pub recipe: &'a Recipe,
    pub place: &'a Place,
    pub program: &'a Program,
    pub tools: &'a Tools,
    pub invocation: &'a Invocation,
}

/// What is left to do once the CLI has ended.
pub enum Aftermath<'a> {
    Nothing,
    Reader(Inspector<'a>, Result<Tree, String>),
    Writer(PrivateGit, Git, Leftovers),
}

impl<'a> Session<'a> {
    /// `state` is the launcher's own memory.
    pub fn run(
        &self,
        inbox: &Inbox,
        scratch: &Path,
        state: &Path,
        record: &mut Record,
    ) -> Ready<(Ended, Aftermath<'a>)> {
        let mut wall = wall::surround(&self.tools.bwrap, self.place);
        let aftermath = self.prepare_checkout(&mut wall, scratch, record)?;
        let ended = self.run_cli(inbox, wall, scratch, state, &aftermath, record);
        record.notes.extend(remove_tree(&scratch::stand_ins(scratch)).err());
        match ended {
            Ok(ended) => Ok((ended, aftermath)),
            Err(refusal) => {
                if matches!(aftermath, Aftermath::Writer(..)) {
                    aftermath.settle(record);
                }
                Err(refusal)
            }
        }
    }

    fn prepare_checkout(&self, wall: &mut Wall, scratch: &Path, record: &Record) -> Ready<Aftermath<'a>> {
        let (place, request) = (self.place, &record.request);
        let Some(repository) = &place.repository else { return Ok(Aftermath::Nothing) };
        let git = self.tools.git.as_deref();
        if request.role == Role::ReadOnly {
            let inspector = Inspector { wall: wall.clone(), git, place, out: record.out.clone() };
            let before = inspector.look();
            return Ok(Aftermath::Reader(inspector, before));
        }
        let git = Git::new(git.ok_or("`git` is not on PATH; install it".to_owned())?);
        let leftovers = Leftovers::watch(&place.target, &request.cwd, &self.recipe.launching.wall.placeholders);
        wall.open(&place.target)?;
        Ok(Aftermath::Writer(PrivateGit::prepare(repository, &git, scratch, wall)?, git, leftovers))
    }

    fn run_cli(
        &self,
        inbox: &Inbox,
        mut wall: Wall,
        scratch: &Path,
        state: &Path,
        aftermath: &Aftermath,
        record: &mut Record,
    ) -> Ready<Ended> {
        let Self { place, program, invocation, .. } = *self;
        for (path, content) in &invocation.grant.files {
            replace_file(Path::new(path), content)?;
            wall.protect(Path::new(path));
        }
        wall.admit_cli(&record.request, program, invocation, &scratch.join(format!("tmp-{}", record.turn)))?;
        for own in [&program.host_dir, state] {
            own.canonicalize().iter().for_each(|real| wall.protect_in(&place.target, real));
        }
        let (host_state, store) =
            (HostState::of(&self.recipe.launching.wall, &place.vars)?, scratch::stand_ins(scratch));
        remove_tree(&store)?;
        let sifted = host_state.open_kept(&mut wall, &store, record.session.as_deref())?;
        let mut logins = host_state.build(&mut wall, &store, &invocation.grant.stand_ins()?, &place.target)?;

        let mut provisional = record.clone();
        let mut problem = "the launch is still running, or its supervisor was killed".to_owned();
        if let Aftermath::Writer(private, ..) = aftermath {
            provisional.kept.extend(private.whereabouts());
            problem = format!("{problem}; {}", private.advice());
        }
        provisional.save_provisional(Status::Failed, &problem)?;

        let orders = Orders {
            program: program.file.clone(),
            argv: [self.recipe.host.name().to_owned()].into_iter().chain(invocation.args.clone()).collect(),
            env: invocation.grant.environment(&place.env),
            cwd: record.request.cwd.clone(),
            stdin: if invocation.prompt_on_stdin { invocation.prompt_file.clone() } else { "/dev/null".into() },
            timeout: record.request.timeout.map(Duration::from_secs),
        };
        let logs = ["stdout.txt", "stderr.txt"].map(|name| Log::at(record.directory().join(name)));
        let ended = inbox.run(&wall, &orders, &mut logins, logs);
        let ended = ended.map_err(|error| format!("the sandbox around {} did not start: {error}", orders.argv[0]))?;
        record.exit_code = ended.account.exit_code;
        record.cli_ms = ended.account.elapsed.as_millis().try_into().unwrap_or(u64::MAX);
        record.stopped.clone_from(&ended.account.stopped);
        record.notes.extend_from_slice(&ended.troubles);
        record.notes.extend(sifted.iter().flat_map(|kept| kept.carry_over()));
        Ok(ended)
    }
}

impl Aftermath<'_> {
    /// Call it once the record has the CLI's own status.
    pub fn settle(self, record: &mut Record) {
        match self {
            Self::Nothing => {}
            Self::Reader(inspector, before) => {
                match before.and_then(|before| before.reviewed_commit(&inspector.look()?)) {
                    Ok(commit) => record.reviewed_commit = (record.status == Status::Ok).then_some(commit),
                    Err(cause) => record.notes.push(format!("no commit counts as reviewed: {cause}")),
                }
            }
            Self::Writer(private, git, leftovers) => {
                if record.status != Status::Ok || !record.stopped.is_empty() {
                    leftovers.remove_placeholders();
                }
                if let Err(cause) = private.bring_over(&git, record) {
                    record.kept.extend(private.whereabouts());
                    let problem = format!("the writer's work was not brought over: {cause}; {}", private.advice());
                    record.fail(Status::Failed, problem);
                }
                record.new_empty_files = leftovers.new_empty_files();
            }
        }
    }
}
