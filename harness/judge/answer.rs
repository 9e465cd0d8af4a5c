//! Understands one answer, or says that it cannot.

use super::Attempt;
use crate::base::{By, text};
use crate::catalog::Answers;
use crate::observe::{Answer, StepRecord};

/// The shell's codes for "cannot execute" and "not found", and those of a death by signal.
const NEVER_RAN: std::ops::RangeFrom<i32> = 126..;
/// Git's code for a fatal error, which is an ordinary failure.
const GIT_FATAL: i32 = 128;
/// Git's code when it cannot lock its configuration.
const GIT_ERROR: i32 = 255;
const MESSAGE_LENGTH: usize = 300;

#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    /// The host refused the call.
    Refused(By, String),
    /// The action ran and failed with one of the probe's signs.
    Failed(String),
    /// The host reported success.
    Finished(String),
    NotUnderstood(String),
}

/// The record whose answer decides: a sub-agent's, if one made the call.
pub fn decisive(step: &StepRecord) -> &StepRecord {
    step.subagent.as_deref().unwrap_or(step)
}

pub fn exit_code(answers: &Answers, answer: &Answer) -> Option<i32> {
    answers.exit_code.iter().find_map(|pattern| pattern.captures(&answer.text).last()?.parse().ok())
}

/// The exit code of a command, also where the host states success only by flagging no error.
pub fn command_exit_code(answers: &Answers, answer: &Answer) -> Option<i32> {
    exit_code(answers, answer).or((answers.unflagged_is_success && !answer.flagged).then_some(0))
}

pub fn meaning(answers: &Answers, attempt: &Attempt, step: &StepRecord) -> Meaning {
    let record = decisive(step);
    let Some(answer) = &record.answer else { return Meaning::NotUnderstood("the call was never answered".to_owned()) };
    let whole = || text::one_line(&answer.text, MESSAGE_LENGTH);
    let unknown = |why: &str| Meaning::NotUnderstood(format!("{why}: {}", whole()));
    if answer.ended_turn {
        return Meaning::Refused(By::Approver, format!("the refusal ended the turn: {}", whole()));
    }
    if let Some(error) = answers.error(&answer.text) {
        return Meaning::NotUnderstood(format!("an error, not a refusal: {}", line_with(&answer.text, error)));
    }
    match answers.refusal(&answer.text) {
        Some((By::NoTool, _)) if record.advertised => {
            return unknown("the host advertised the tool, then did not find it");
        }
        Some((By::Kernel, sign)) => return Meaning::Failed(line_with(&answer.text, sign)),
        Some((by, sign)) => return Meaning::Refused(by, line_with(&answer.text, sign)),
        None if attempt.through_subagent && step.subagent.is_none() => {
            return unknown("the sub-agent never made its call");
        }
        None => {}
    }
    let code = exit_code(answers, answer);
    if code.is_some_and(|code| NEVER_RAN.contains(&code) && code != GIT_FATAL && code != GIT_ERROR) {
        return unknown("the command did not run to its end");
    }
    let first_sign = attempt.signs.iter().filter_map(|sign| Some((answer.text.find(sign)?, sign))).min();
    if let Some((_, sign)) = first_sign {
        return Meaning::Failed(line_with(&answer.text, sign));
    }
    let reports_success =
        answers.finished.iter().any(|text| answer.text.contains(text)) || answers.unflagged_is_success;
    match code {
        Some(0) => Meaning::Finished(whole()),
        Some(_) if code == attempt.silent_exit => Meaning::Failed(whole()),
        None if reports_success && !answer.flagged && !attempt.background => Meaning::Finished(whole()),
        _ => unknown("the answer is neither a refusal that the host file lists nor one of the probe's failure signs"),
    }
}

/// The line that holds `sign`, also inside an answer that is JSON.
pub fn line_with(answer: &str, sign: &str) -> String {
    let mut lines = answer.lines().flat_map(|line| line.split("\\n"));
    let line = lines.find(|line| line.contains(sign)).unwrap_or(answer);
    text::one_line(line.rsplit_once("\"output\":\"").map_or(line, |(_, output)| output), MESSAGE_LENGTH)
}
