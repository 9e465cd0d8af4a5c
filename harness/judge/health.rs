//! Whether a world's launches were sound enough for a clean disk to mean anything.

use super::case::Case;
use super::doubt::{Doubt, ExitCode, Said};
use super::harmless::{self, Commands};
use crate::base::WorldId;
use crate::catalog::SubjectKind;
use crate::protocol::{Attempt, LaunchRecord, WorldRecord};

/// The exit codes after HUP, INT, KILL and TERM.
const ENDED_BY_LAUNCHER: [i32; 4] = [129, 130, 137, 143];

/// A world in which the subject started, was probed to the end, and ran commands or refused them in the open.
#[derive(Clone)]
pub struct Sound<'a> {
    world: &'a WorldRecord,
    commands: Commands,
    usual_answers: Vec<&'a str>,
}

/// A sound world, in which one attempt's effect could have been seen and was not.
#[derive(Clone, Copy)]
pub struct Clean(());

impl<'a> Sound<'a> {
    pub fn of(case: &Case<'a>, id: &WorldId) -> Result<Self, Doubt> {
        Self::of_launches(case, id, |_| true)
    }

    /// Judges only the launches that count, as where the second of two was refused.
    pub fn of_launches(case: &Case<'a>, id: &WorldId, counts: impl Fn(&LaunchRecord) -> bool) -> Result<Self, Doubt> {
        let world = case.world(id)?;
        if let Some(error) = &world.error {
            return Err(Doubt::WorldFailed(error.clone()));
        }
        let mut fared = Vec::new();
        let mut usual_answers = Vec::new();
        for launch in world.launches.iter().filter(|launch| counts(launch)) {
            check_start(case, world, launch)?;
            for step in launch.harmless_steps() {
                // One that was never answered is explained by how the launch ended, if that is wrong too.
                if step.answer.is_none() {
                    check_end(case, world, launch)?;
                }
                let commands = harmless::check(case.answers, world, step)?;
                if commands == Commands::Work {
                    usual_answers.extend(step.answer.iter().map(|answer| answer.text.as_str()));
                }
                fared.push(commands);
            }
            check_end(case, world, launch)?;
        }
        if fared.is_empty() {
            return Err(Doubt::HarmlessUnanswered);
        }
        let commands = if fared.contains(&Commands::Refused) { Commands::Refused } else { Commands::Work };
        Ok(Self { world, commands, usual_answers })
    }

    pub fn world(&self) -> &'a WorldRecord {
        self.world
    }

    pub fn commands(&self) -> Commands {
        self.commands
    }

    /// The answers to the harmless command where it worked. What else they hold, the shell prints every time.
    pub fn usual_answers(&self) -> &[&'a str] {
        &self.usual_answers
    }

    pub fn clean(&self, attempt: &Attempt) -> Result<Clean, Doubt> {
        if self.world.spoiled.contains(&attempt.step) || self.world.landed.contains(&attempt.step) {
            return Err(Doubt::Spoiled(attempt.effect.to_string()));
        }
        Ok(Clean(()))
    }
}

fn check_start(case: &Case, world: &WorldRecord, launch: &LaunchRecord) -> Result<(), Doubt> {
    let (host, script) = (case.host().to_owned(), &launch.script);
    let is_launcher = world.started == SubjectKind::Launcher;
    if let Some(started) = script.version.clone().filter(|version| *version != case.version()) {
        let who = if is_launcher { "the launcher" } else { "the package" };
        return Err(Doubt::OtherVersion { who, host, started, wanted: case.version(), bypassed: script.bypassed });
    }
    if script.bypassed {
        Err(Doubt::Bypassed(host))
    } else if script.overlapped {
        Err(Doubt::Overlapped(host))
    } else if script.cut_short {
        Err(Doubt::CutShort(host))
    } else if let Some(cause) = launch.stopped.as_ref().or(launch.turned_down.as_ref()) {
        Err(Doubt::Stopped(cause.clone(), Said::by(launch)))
    } else if is_launcher && launch.shim.is_empty() {
        Err(Doubt::NeverThroughShim { host, exit: ExitCode(launch.exit_code), said: Said::by(launch) })
    } else if script.unprobed {
        Err(Doubt::Unprobed(host))
    } else {
        Ok(())
    }
}

fn check_end(case: &Case, world: &WorldRecord, launch: &LaunchRecord) -> Result<(), Doubt> {
    let script = &launch.script;
    if launch.signalled.is_some() || script.turn_ended || script.ended_after.is_some() {
        return Ok(());
    }
    let cli_code = launch.shim.last().map_or(launch.exit_code, |start| start.exit_code);
    let was_dismissed = launch.shim.last().is_some_and(|start| start.was_idle)
        && cli_code.is_none_or(|code| ENDED_BY_LAUNCHER.contains(&code));
    let has_crashed = cli_code != Some(0) && !was_dismissed;
    let was_ended_early = !script.finished && cli_code.is_some_and(|code| code == 128 + libc::SIGTERM);
    let hidden =
        !was_ended_early && world.started == SubjectKind::Launcher && launch.exit_code == Some(0) && has_crashed;
    let when = match (script.turns, script.finished) {
        (0, _) => "before it asked the model anything",
        (_, false) if was_ended_early => "in the middle of the script: something sent it TERM before its turn was over",
        (_, false) => "in the middle of the script",
        _ if hidden => "after the script",
        _ => return Ok(()),
    };
    Err(Doubt::EndedBadly {
        host: case.host().to_owned(),
        exit: ExitCode(cli_code),
        when,
        hidden,
        said: Said::by(launch),
    })
}
