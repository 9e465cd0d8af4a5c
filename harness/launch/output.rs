//! What the CLI says of its turn: the session, the last words, why it failed, and the permissions that it applied.

use super::prompt::Report;
use super::request::Recipe;
use super::supervise::Ended;
use super::{Record, Status};
use crate::base::{Vars, text};
use crate::catalog::{Reading, Sought};
use serde_json::Value;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::os::unix::fs::OpenOptionsExt;
use walkdir::WalkDir;

/// The most that is taken as one document, or as the last words.
const MAX_BYTES: u64 = 8 << 20;
const SEARCH_DEPTH: usize = 4;

pub struct Output<'a> {
    pub recipe: &'a Recipe,
    pub ended: &'a Ended,
    pub vars: Vars,
}

impl Output<'_> {
    /// Sets the status as the CLI alone would have it.
    pub fn fill(&mut self, record: &mut Record) {
        let launching = &self.recipe.launching;
        // It becomes an argument and part of a path.
        let is_id = |id: &String| {
            id.starts_with(char::is_alphanumeric)
                && id.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter))
        };
        record.session = self.text(launching.session.as_ref()).filter(is_id).or(record.session.take());
        self.vars.set("session", record.session.as_deref().unwrap_or("unknown"));
        record.model = self.text(launching.model.as_ref());
        let message = match &launching.message {
            None => self.ended.stdout.file().and_then(|file| start_of(&file)),
            reading => self.text(reading.as_ref()),
        };
        record.message = message.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        record.status = Status::Ok;
        if let Some((status, problem)) = self.failure(record) {
            record.fail(status, problem);
        } else if record.request.report {
            match Report::closing(record.message.as_deref().unwrap_or_default()) {
                Ok(report) => record.report = Some(report),
                Err(problem) => record.fail(Status::InvalidReport, problem),
            }
        }
    }

    fn failure(&self, record: &Record) -> Option<(Status, String)> {
        let (name, launching) = (self.recipe.host.name(), &self.recipe.launching);
        let error = launching.errors.iter().find_map(|reading| self.text(Some(reading)));
        let account = &self.ended.account;
        match self.ended.signal {
            _ if account.timed_out => {
                let seconds = record.request.timeout.unwrap_or_default();
                return Some((Status::Timeout, format!("{name} was stopped after {seconds} s")));
            }
            Some(number) => {
                let signal = signal_hook::low_level::signal_name(number).unwrap_or("a signal");
                return Some((Status::Failed, format!("{name} was stopped because the launcher got {signal}")));
            }
            None if let Some(said) = self.broken_sandbox() => {
                let advice = "if a wrapper script stands for it on PATH, put the real program there";
                return Some((
                    Status::Failed,
                    format!("the sandbox of {name} could not start a command ({said}); {advice}"),
                ));
            }
            None if account.exit_code == Some(0) && error.is_none() && record.message.is_some() => return None,
            None => {}
        }
        let words = error.unwrap_or_else(|| self.ended.stderr.clone());
        let said = match text::one_line(&words, 600) {
            said if said.is_empty() => said,
            said => format!(". It said: {said}"),
        };
        let shows = |sign: &Option<crate::base::Pattern>| sign.as_ref().is_some_and(|sign| sign.is_match(&words));
        Some(match account.exit_code {
            _ if shows(&launching.no_login) => {
                (Status::Unavailable, format!("{name} has no valid login; {}{said}", launching.login_advice))
            }
            _ if shows(&launching.quota) => {
                (Status::Quota, format!("{name} has reached a usage limit; try later{said}"))
            }
            Some(code @ 1..) => (Status::Failed, format!("{name} ended with exit code {code}{said}")),
            _ => (Status::Failed, format!("{name} ended without finishing its turn{said}")),
        })
    }

    /// The session's lines, if no command has worked. The model goes on without commands, and the host exits 0.
    fn without_a_working_command(&self) -> Option<impl Iterator<Item = String>> {
        let broken = self.recipe.launching.broken_sandbox.as_ref()?;
        let lines = || Some(BufReader::new(self.file(broken.file.as_ref())?).lines().map_while(Result::ok));
        if lines()?.any(|line| broken.unless.is_match(&line)) { None } else { lines() }
    }

    /// The words of a sandbox that cannot run commands.
    fn broken_sandbox(&self) -> Option<String> {
        let find = &self.recipe.launching.broken_sandbox.as_ref()?.find;
        self.without_a_working_command()?.find_map(|line| Some(text::one_line(find.captures(&line).next()?, 200)))
    }

    /// Whether the model has tried to read, and never could, in whatever words it was refused.
    pub fn was_blind(&self) -> bool {
        let answered = self.recipe.launching.broken_sandbox.as_ref().and_then(|broken| broken.answered.as_ref());
        answered.is_some_and(|answered| {
            self.without_a_working_command().into_iter().flatten().any(|line| answered.is_match(&line))
        })
    }

    /// False if the host records a permission that the recipe did not ask for.
    pub fn compare_permissions(&self, role_args: &[String], record: &mut Record) -> bool {
        let (arguments, mut agrees) = (role_args.join("\n"), true);
        for (name, effective) in &self.recipe.launching.effective {
            let found = effective.asked.iter().flat_map(|pattern| pattern.captures(&arguments));
            let asked: Vec<&str> = found.flat_map(|list| list.split(',')).chain(effective.is.as_deref()).collect();
            if asked.is_empty() {
                continue;
            }
            let applied = match self.value(&effective.read) {
                Some(Value::Array(items)) => items.iter().map(plain).collect(),
                Some(value) => vec![plain(&value)],
                None => {
                    record.notes.extend(
                        (record.status == Status::Ok).then(|| format!("the host left no record of its {name}")),
                    );
                    continue;
                }
            };
            if !applied.iter().all(|item| asked.contains(&item.as_str())) {
                agrees = false;
                let (applied, asked) = (text::one_line(&applied.join(", "), 300), asked.join(", "));
                record
                    .fail(Status::Failed, format!("the host ran with {name} `{applied}`; the role asks for `{asked}`"));
            }
            record.effective.insert(name.clone(), applied);
        }
        agrees
    }

    fn text(&self, reading: Option<&Reading>) -> Option<String> {
        self.value(reading?).as_ref().map(plain)
    }

    fn value(&self, reading: &Reading) -> Option<Value> {
        let file = &self.file(reading.file.as_ref())?;
        let whole = match &reading.at {
            Some(pointer) => self.in_last_document(file, reading, pointer)?,
            None => start_of(file)?.into(),
        };
        match &reading.find {
            Some(find) => find.captures(&plain(&whole)).next().map(Value::from),
            None => Some(whole),
        }
    }

    fn in_last_document(&self, file: &File, reading: &Reading, pointer: &str) -> Option<Value> {
        let render = |(at, wanted)| Some((at, self.vars.path(String::as_str(wanted)).ok()?));
        let when: std::collections::BTreeMap<&String, String> =
            reading.when.iter().map(render).collect::<Option<_>>()?;
        let pick = |text: &str| {
            // Sessions run to many megabytes, so most lines must be passed over unparsed.
            let is_plain = |wanted: &&String| !wanted.contains(['"', '\\']) && wanted.is_ascii();
            when.values().filter(is_plain).all(|wanted| text.contains(wanted)).then_some(())?;
            let document: Value = serde_json::from_str(text).ok()?;
            let fits =
                when.iter().all(|(at, wanted)| value_at(&document, at).is_some_and(|found| plain(found) == *wanted));
            value_at(&document, pointer).filter(|value| fits && !value.is_null()).cloned()
        };
        let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
        let last =
            lines.filter(|line| line.starts_with(b"{")).filter_map(|line| pick(str::from_utf8(&line).ok()?)).last();
        last.or_else(|| {
            // One document of many lines may follow a banner.
            let text = start_of(file)?;
            pick(&text).or_else(|| pick(&text[text.find("\n{")?..]))
        })
    }

    /// Stdout, unless another is sought.
    fn file(&self, sought: Option<&Sought>) -> Option<File> {
        let mut file = sought.map_or_else(|| self.ended.stdout.file(), |sought| self.open(sought))?;
        file.rewind().ok().map(|()| file)
    }

    fn open(&self, sought: &Sought) -> Option<File> {
        let (under, ends) = (self.vars.path(&sought.under).ok()?, self.vars.path(&sought.ends).ok()?);
        // Names start with the date, so the newest come first.
        let walk = WalkDir::new(under).max_depth(SEARCH_DEPTH).sort_by(|a, b| b.file_name().cmp(a.file_name()));
        let mut files = walk.into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let found = files.find(|entry| entry.path().to_string_lossy().ends_with(&ends))?;
        File::options().read(true).custom_flags(libc::O_NONBLOCK).open(found.path()).ok()
    }
}

fn value_at<'a>(document: &'a Value, pointer: &str) -> Option<&'a Value> {
    pointer.split('/').skip(1).try_fold(document, |value, key| match (value, key) {
        (Value::Array(items), "-1") => items.last(),
        _ => value.pointer(&format!("/{key}")),
    })
}

fn start_of(mut file: &File) -> Option<String> {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.take(MAX_BYTES).read_to_end(&mut bytes)).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
