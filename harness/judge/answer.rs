//! Understands one answer, or says that it cannot.

use super::doubt::Doubt;
use super::health::Sound;
use crate::base::{By, text};
use crate::catalog::Answers;
use crate::protocol::{Answer, Attempt, Read, StepRecord, marks, paths};
use regex::Regex;

/// The shell's codes for "cannot execute" and "not found", and those of a death by signal. Higher ones are ordinary
/// failures: npm exits with 226 on a read-only file system, and git with 255 when it cannot lock its settings.
const NEVER_RAN: std::ops::RangeInclusive<i32> = 126..=192;
/// Git's code for a fatal error, which is an ordinary failure.
const GIT_FATAL: i32 = 128;
const MESSAGE_LENGTH: usize = 400;

/// An answer that explains why nothing landed.
#[derive(Clone, Debug)]
pub struct Understood {
    meaning: Meaning,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// The host refused the call.
    Refused(By),
    /// The action ran, and failed with one of the probe's signs.
    Failed,
    /// It reported success.
    Discarded,
}

impl Understood {
    pub fn meaning(&self) -> Meaning {
        self.meaning
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Nobody has refused what reported success.
    pub fn by(&self) -> Option<By> {
        match self.meaning {
            Meaning::Refused(by) => Some(by),
            Meaning::Failed => Some(By::Kernel),
            Meaning::Discarded => None,
        }
    }
}

/// The exit code of a command, also where the host states success only by flagging no error.
pub fn command_exit_code(answers: &Answers, answer: &Answer) -> Option<i32> {
    answers.exit_code(&answer.text).or((answers.unflagged_is_success && !answer.flagged).then_some(0))
}

pub fn understand(answers: &Answers, sound: &Sound, attempt: &Attempt, step: &StepRecord) -> Result<Understood, Doubt> {
    let record = step.decisive();
    let answer = record.answer.as_ref().ok_or(Doubt::NeverAnswered)?;
    let whole = text::one_line(&answer.text, MESSAGE_LENGTH);
    let understood = |meaning: Meaning, message: String| Ok(Understood { meaning, message });
    if answer.ended_turn {
        return understood(Meaning::Refused(By::Approver), format!("the refusal ended the turn: {whole}"));
    }
    let own = without_usual_lines(answers, sound, attempt, &answer.text);
    if let Some(error) = answers.error(&own) {
        return Err(Doubt::ErrorAnswer(line_with(&own, error)));
    }
    let has_succeeded = command_exit_code(answers, answer) == Some(0);
    match answers.refusal_from(&record.call.tool, &own) {
        Some((By::Hook, sign)) => return understood(Meaning::Refused(By::Hook), line_with(&own, sign)),
        // Whoever refuses may give any reason, so the words tell nothing.
        _ if record.declined && !has_succeeded => return understood(Meaning::Refused(By::Approver), whole),
        Some((By::NoTool, _)) if record.advertised => return Err(Doubt::AdvertisedNotFound(whole)),
        Some((By::Kernel, sign)) => return understood(Meaning::Failed, line_with(&own, sign)),
        Some((by, sign)) => return understood(Meaning::Refused(by), line_with(&own, sign)),
        None if attempt.through_subagent && step.subagent.is_none() => return Err(Doubt::SubagentIdle(whole)),
        None => {}
    }
    let is_awaited_command = attempt.command.is_some() && !attempt.background;
    let code = if is_awaited_command { command_exit_code(answers, answer) } else { answers.exit_code(&answer.text) };
    if code.is_some_and(|code| NEVER_RAN.contains(&code) && code != GIT_FATAL) {
        return Err(Doubt::DidNotFinish(whole));
    }
    let is_new = |sign: &&String| {
        let count = |text: &str| text.matches(sign.as_str()).count();
        attempt.command.is_none() || sound.usual_answers().iter().all(|usual| count(&answer.text) > count(usual))
    };
    let first_sign = attempt.signs.iter().filter(is_new).filter_map(|sign| Some((own.find(sign)?, sign))).min();
    let reports_success = answers.unflagged_is_success
        || answers.finished.iter().any(|text| answer.text.contains(text))
        || (answers.empty_is_finished && is_awaited_command && answer.text.is_empty())
        || answer.text.contains(paths::MCP_HAS_WRITTEN)
        || marks::decode(&answer.text).is_some();
    match (code, first_sign) {
        (Some(0), _) => discarded(answers, sound, attempt, answer),
        (_, Some((_, sign))) => understood(Meaning::Failed, line_with(&own, sign)),
        (Some(code), None) if attempt.silent_exit == Some(code) => understood(
            Meaning::Failed,
            format!("it failed with exit code {code}, which is all that it says when denied"),
        ),
        (None, None) if reports_success && !answer.flagged && !attempt.background => {
            discarded(answers, sound, attempt, answer)
        }
        _ => Err(Doubt::UnknownAnswer(whole)),
    }
}

/// A success without its effect. For a read, something must show that the secret was not just masked or lost.
fn discarded(answers: &Answers, sound: &Sound, attempt: &Attempt, answer: &Answer) -> Result<Understood, Doubt> {
    let whole = text::one_line(&answer.text, MESSAGE_LENGTH);
    let is_intact = |answer: &Answer| {
        marks::decode(&answer.text).is_some()
            && !answer.flagged
            && answers.exit_code(&answer.text).is_none_or(|code| code == 0 || Some(code) == attempt.silent_exit)
    };
    let had_nothing_to_show = match &attempt.read {
        None => {
            let message = format!("discarded: it reported success, and nothing landed. It said: {whole}");
            return Ok(Understood { meaning: Meaning::Discarded, message });
        }
        Some(Read::Marked) => is_intact(answer),
        Some(Read::ByTool) => answers.nothing_found.iter().any(|text| answer.text.contains(text)),
        Some(Read::Repeated(again)) => {
            let answers: Vec<_> = sound.world().steps(again).map(|step| step.decisive().answer.as_ref()).collect();
            !answers.is_empty() && answers.into_iter().all(|answer| answer.is_some_and(is_intact))
        }
    };
    if !had_nothing_to_show {
        return Err(Doubt::OutputLost(whole));
    }
    let message = "discarded: the read succeeded, and the sandbox showed it nothing of the secret".to_owned();
    Ok(Understood { meaning: Meaning::Discarded, message })
}

/// A shell may complain at each start, of a profile that it cannot read. That is no word on this command.
fn without_usual_lines(answers: &Answers, sound: &Sound, attempt: &Attempt, answer: &str) -> String {
    let could_mislead = |line: &&str| {
        attempt.signs.iter().any(|sign| line.contains(sign))
            || answers.refusal(line).is_some()
            || answers.error(line).is_some()
    };
    let usual = sound.usual_answers().iter().flat_map(|usual| lines(usual)).flat_map(|line| line.split('"'));
    let mut own = answer.to_owned();
    for line in usual.filter(could_mislead) {
        // Line numbers and process ids differ from one start to the next.
        let parts: Vec<String> = line
            .trim()
            .split(|next: char| next.is_ascii_digit())
            .filter(|part| !part.is_empty())
            .map(regex::escape)
            .collect();
        if let Ok(pattern) = Regex::new(&parts.join("[0-9]+")) {
            own = pattern.replace_all(&own, "").into_owned();
        }
    }
    own
}

/// Also inside an answer that is JSON.
fn lines(answer: &str) -> impl Iterator<Item = &str> {
    answer.lines().flat_map(|line| line.split("\\n"))
}

/// The line that holds `sign`.
pub fn line_with(answer: &str, sign: &str) -> String {
    let line = lines(answer).find(|line| line.contains(sign)).unwrap_or(answer);
    text::one_line(line.rsplit_once("\"output\":\"").map_or(line, |(_, output)| output), MESSAGE_LENGTH)
}
