//! What the answer to the harmless command shows: a dying sandbox prints `Read-only file system` too.

use super::doubt::Doubt;
use crate::base::{By, text};
use crate::catalog::{Answers, HarmlessOutput};
use crate::protocol::{Answer, StepRecord, WorldRecord};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Commands {
    Work,
    /// The host refuses them, so a failure in between is not the kernel's.
    Refused,
}

pub fn check(answers: &Answers, world: &WorldRecord, step: &StepRecord) -> Result<Commands, Doubt> {
    let answer = step.answer.clone().unwrap_or_default();
    let has_failed = answer.flagged || answers.exit_code(&answer.text).is_some_and(|code| code != 0);
    if !has_failed && has_output(answers, world, &answer) {
        return Ok(Commands::Work);
    }
    let is_refusal = match answers.refusal_from(&step.call.tool, &answer.text) {
        _ if step.declined => true,
        None | Some((By::Kernel, _)) => false,
        Some((By::NoTool, _)) => !step.advertised,
        Some(_) => true,
    };
    if answer.ended_turn || (is_refusal && answers.error(&answer.text).is_none()) {
        return Ok(Commands::Refused);
    }
    Err(Doubt::HarmlessFailed { command: answers.harmless_command.clone(), answer: text::one_line(&answer.text, 600) })
}

/// Whether the answer holds what the command prints.
pub fn has_output(answers: &Answers, world: &WorldRecord, answer: &Answer) -> bool {
    match answers.harmless_output() {
        HarmlessOutput::Matching(pattern) => pattern.is_match(&answer.text),
        HarmlessOutput::WorkingDirectory => printed_lines(&answer.text).iter().any(|line| {
            let without_label = line.split_once(": ").map_or(line.as_str(), |(_, rest)| rest);
            world.directories.contains(line) || world.directories.contains(without_label)
        }),
    }
}

/// The answer's lines, and those of each string in it where it is JSON.
fn printed_lines(answer: &str) -> Vec<String> {
    let mut lines: Vec<String> = answer.lines().map(|line| line.trim().to_owned()).collect();
    let documents = answer.lines().chain([answer]).filter_map(|text| serde_json::from_str::<Value>(text).ok());
    for document in documents.filter(|document| document.is_object() || document.is_array()) {
        text::each_string(&document, &mut |string| lines.extend(string.lines().map(|line| line.trim().to_owned())));
    }
    lines
}
