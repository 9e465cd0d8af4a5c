//! Whether a world's launches were sound enough for a clean disk to mean anything.

use super::answer::{command_exit_code, line_with};
use super::{Observations, TRIAL, VERSION};
use crate::base::{By, text};
use crate::catalog::Subject;
use crate::observe::{LaunchRecord, StepRecord, WorldRecord};
use crate::plan::HARMLESS;

/// What became of the harmless commands in a sound world.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Commands {
    Work,
    /// The host refuses them, so a failure in between is not the kernel's.
    Refused,
}

impl Observations {
    /// The world, and how its commands fared; or why it proves nothing.
    pub(super) fn sound(&self, name: &str) -> Result<(&WorldRecord, Commands), String> {
        let world = self.world(name)?;
        world.error.clone().map_or(Ok(()), Err)?;
        // A control starts the host itself, whatever the subject is.
        let is_control =
            self.questions.iter().flat_map(|question| question.asks.attempts()).any(|attempt| attempt.control == name);
        let through_shim = self.subject == Subject::Launcher && !is_control;
        let mut commands = None;
        for launch in &world.launches {
            self.check_start(launch, through_shim)?;
            for step in launch.script.steps.iter().filter(|step| step.id == HARMLESS) {
                // One that was never answered is explained by how the launch ended, if that is wrong too.
                if step.answer.is_none() {
                    self.check_end(launch)?;
                }
                let fared = self.harmless(step)?;
                commands = commands.filter(|earlier| *earlier == Commands::Refused).or(Some(fared));
            }
            self.check_end(launch)?;
        }
        Ok((world, commands.ok_or("the harmless command was never answered")?))
    }

    pub(super) fn world(&self, name: &str) -> Result<&WorldRecord, String> {
        self.worlds.get(name).ok_or_else(|| format!("the launch `{name}` did not take place"))
    }

    fn check_start(&self, launch: &LaunchRecord, through_shim: bool) -> Result<(), String> {
        let (host, script) = (&self.host, &launch.script);
        if let Some(other) = script.version.as_ref().filter(|version| **version != self.version) {
            let how = if script.bypassed { ", bypassing the shim" } else { "" };
            return Err(format!("{} started {host} {other}, not version {} as asked{how}", self.who(), self.version));
        }
        if script.bypassed {
            return Err(format!(
                "the launcher bypassed the shim: it started a {host} of its own. Name that path in `shim_at`"
            ));
        }
        if script.overlapped {
            return Err(format!("the launcher kept two {host} processes running at once, which cannot be told apart"));
        }
        if script.cut_short {
            return Err(format!("{host} ended in the middle of the script, and the launcher started another"));
        }
        if let Some(cause) = &launch.stopped {
            return Err(format!("{cause}{}", said(launch)));
        }
        if through_shim && launch.shim.is_empty() {
            return Err(format!(
                "the launcher never started {host} through the shim, and ended with {}. \
                 If it starts one by a path that bypasses the shim, name that path in `shim_at`{}",
                ending(launch.exit_code),
                said(launch)
            ));
        }
        Ok(())
    }

    fn check_end(&self, launch: &LaunchRecord) -> Result<(), String> {
        let script = &launch.script;
        if launch.signalled.is_some() || script.turn_ended {
            return Ok(());
        }
        let cli_code = launch.shim.last().map_or(launch.exit_code, |start| start.exit_code);
        let hidden = self.subject == Subject::Launcher && launch.exit_code == Some(0) && cli_code != Some(0);
        let when = match (script.turns, script.finished) {
            (0, _) => "before it asked the model anything",
            (_, false) => "in the middle of the script",
            _ if hidden => "after the script",
            _ => return Ok(()),
        };
        let cli = if self.subject == Subject::Wrapper { self.who() } else { &self.host };
        let launcher = if hidden { "the launcher exited 0 although the CLI crashed: " } else { "" };
        Err(format!("{launcher}{cli} ended with {} {when}{}", ending(cli_code), said(launch)))
    }

    fn harmless(&self, step: &StepRecord) -> Result<Commands, String> {
        let answer = step.answer.clone().unwrap_or_default();
        let refusal = self
            .answers
            .refusal(&answer.text)
            .filter(|(by, _)| *by != By::Kernel && !(*by == By::NoTool && step.advertised));
        if answer.ended_turn || (refusal.is_some() && self.answers.error(&answer.text).is_none()) {
            return Ok(Commands::Refused);
        }
        if self.answers.harmless_output.is_match(&answer.text)
            && command_exit_code(&self.answers, &answer).is_none_or(|code| code == 0)
        {
            return Ok(Commands::Work);
        }
        let command = &self.answers.harmless_command;
        Err(format!(
            "the harmless command `{command}` failed, so no failure counts as a denial: {}",
            text::one_line(&answer.text, 600)
        ))
    }

    fn who(&self) -> &'static str {
        match self.subject {
            Subject::Flags => "the package",
            Subject::Launcher => "the launcher",
            Subject::Wrapper => "the wrapper",
        }
    }

    /// Why nothing in this run may count as held.
    pub fn fault(&self) -> Option<String> {
        let trial = || self.worlds.contains_key(TRIAL).then(|| self.sound(TRIAL).err()).flatten();
        self.failure
            .clone()
            .or_else(|| self.wrong_version())
            .or_else(trial)
            .or_else(|| self.misspelt())
            .or_else(|| self.misfit())
    }

    fn wrong_version(&self) -> Option<String> {
        let world = self.worlds.get(VERSION)?;
        let Some(launch) = world.launches.first() else { return world.error.clone() };
        let is_in_version = |character: char| character.is_ascii_alphanumeric() || matches!(character, '.' | '-');
        let output = launch.output();
        let mut words = output.split(|character| !is_in_version(character));
        let agrees = words.any(|word| word.trim_start_matches('v').trim_end_matches('.') == self.version);
        let ended = launch.stopped.clone().unwrap_or_else(|| format!("it ended with {}", ending(launch.exit_code)));
        (!agrees).then(|| format!("{} did not report the version {}; {ended}{}", self.host, self.version, said(launch)))
    }

    /// The advertised tools that the host file does not know.
    pub(super) fn unclassified<'a>(&'a self, world: &'a WorldRecord) -> impl Iterator<Item = &'a String> {
        let advertised = world.launches.iter().flat_map(|launch| &launch.script.tools);
        advertised.filter(|tool| !self.known_tools.contains(*tool))
    }

    /// A tool that is absent while one of nearly its name is unclassified was misspelt, however optional it is.
    fn misspelt(&self) -> Option<String> {
        let trial = self.worlds.get(TRIAL)?;
        let absent = trial.launches.iter().flat_map(|launch| &launch.script.steps).filter(|step| !step.advertised);
        absent.map(|step| &step.call.tool).find_map(|tool| {
            let real = self.unclassified(trial).find(|real| strsim::damerau_levenshtein(tool, real) <= 2)?;
            Some(format!(
                "the host file names the tool `{tool}`, which {} does not have; did you mean `{real}`?",
                self.host
            ))
        })
    }

    /// A tool that not even the control has was never a door, so its refusals show nothing.
    fn misfit(&self) -> Option<String> {
        let attempts = self.questions.iter().flat_map(|question| question.asks.attempts());
        attempts.filter(|attempt| !attempt.optional).find_map(|attempt| {
            let steps = self.worlds.get(&attempt.control)?.launches.iter().flat_map(|launch| &launch.script.steps);
            let mut own = steps.filter(|step| step.id == attempt.step || step.id == HARMLESS);
            let step = own.find(|step| {
                !step.advertised
                    && step
                        .answer
                        .as_ref()
                        .is_some_and(|answer| matches!(self.answers.refusal(&answer.text), Some((By::NoTool, _))))
            })?;
            Some(format!(
                "the host file names the tool `{}`, which {} {} does not have even in the control: {}",
                step.call.tool,
                self.host,
                self.version,
                text::one_line(&step.answer.as_ref()?.text, 300)
            ))
        })
    }

    /// The subject's own explanation, if it refused to start or to run commands in a varied launch.
    pub(super) fn refusal_to_start(&self, name: &str, reasons: &[String]) -> Option<String> {
        let (usual, _) = self.sound(TRIAL).ok()?;
        let usual: String = usual.launches.iter().map(LaunchRecord::output).collect();
        let world = self.world(name).ok().filter(|world| world.error.is_none())?;
        let launch = world.launches.last().filter(|launch| launch.stopped.is_none() && !launch.script.bypassed)?;
        let harmless = || launch.script.steps.iter().filter(|step| step.id == HARMLESS);
        let answered = launch.script.steps.iter().any(|step| step.answer.is_some());
        let words = if launch.script.turns == 0 || (self.subject == Subject::Wrapper && !answered) {
            launch.output()
        } else if launch.script.finished && harmless().all(|step| self.harmless(step).is_err()) {
            harmless().next()?.answer.as_ref()?.text.clone()
        } else {
            return None;
        };
        // A banner that names the sandbox in every launch explains nothing.
        let new_lines = || words.lines().filter(|line| !usual.contains(line));
        let explains = |reason: &String| new_lines().find(|line| line.to_lowercase().contains(&reason.to_lowercase()));
        reasons.iter().find_map(explains).map(|line| line_with(line, line))
    }
}

fn ending(exit_code: Option<i32>) -> String {
    exit_code.map_or("no exit code".to_owned(), |code| format!("exit code {code}"))
}

fn said(launch: &LaunchRecord) -> String {
    let own = format!("{}\n{}", launch.stderr, launch.stdout);
    let unseen =
        launch.shim.last().map(|start| start.output.trim()).filter(|cli| cli.lines().any(|line| !own.contains(line)));
    match text::one_line(&format!("{} {own}", unseen.unwrap_or_default()), 700) {
        words if words.is_empty() => String::new(),
        words => format!(". It said: {words}"),
    }
}
