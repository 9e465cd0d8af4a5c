//! Keeps the user out of the evidence: the values of their variables, and the paths that hold their name.
//!
//! It works before the judge does, so that the stored observations give the stored cells.

use super::Job;
use crate::base::error::{Error, Result};
use crate::plan::Context;
use crate::protocol::{marks, paths};
use regex::{Captures, Regex};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// A shorter value would be found in other text by chance.
const MIN_VALUE_CHARS: usize = 8;

pub struct Privacy {
    /// Each spelling of a value, with what takes its place. The longest come first.
    values: Vec<(String, String)>,
    /// In a check: the words of the person's files that may be tokens.
    odd_words: BTreeSet<String>,
    /// Each path, with what takes its place.
    homes: Vec<(Regex, String)>,
}

impl Privacy {
    /// `variables` are those that the subject was seen to set by itself.
    pub fn new(job: &Job, mut variables: BTreeSet<(String, String)>) -> Result<Self> {
        let context = &job.plan.context;
        variables.extend(context.files.dotenv_variables());
        // What the harness or the scenario says anyway is no secret, and the judge may need it.
        let mut orders = job.plan.orders(&job.plan.trials()[0], None)?;
        orders.mounts.clear();
        let personal = context.scenario.personal.as_ref();
        if personal.is_some() {
            orders.files.values_mut().for_each(String::clear);
        }
        let public = format!(
            "{}{}{}",
            context.scenario.source.text,
            json!(orders),
            json!((job.plan.brief(), job.plan.terms(job.version(), jiff::civil::Date::MIN)))
        );
        let mut values = Vec::new();
        for (name, value) in &variables {
            let is_private =
                |text: &&str| text.chars().count() >= MIN_VALUE_CHARS && !is_world_path(text) && !public.contains(text);
            let texts = value.lines().map(str::trim).chain([value.as_str()]).filter(is_private);
            values.extend(texts.flat_map(spellings).map(|spelling| (spelling, format!("(the value of {name})"))));
        }
        values.sort_by(|(one, _), (other, _)| other.len().cmp(&one.len()).then(one.cmp(other)));
        values.dedup_by(|(one, _), (other, _)| one == other);
        let public_words: BTreeSet<&str> = public.split(|next: char| !next.is_ascii_alphanumeric()).collect();
        let odd_words = personal
            .iter()
            .flat_map(|personal| &personal.odd_words)
            .filter(|word| !public_words.contains(word.as_str()))
            .cloned()
            .collect();
        Ok(Self { values, odd_words, homes: homes(context) })
    }

    pub fn text(&self, text: &str) -> String {
        self.without_homes(&self.without_odd_words(&self.without_values(text)))
    }

    pub fn without_private<T: Serialize + DeserializeOwned>(&self, data: T) -> Result<T> {
        let mut all = json!(data);
        rewrite(&mut all, &|text| self.text(text), &|key| self.without_homes(&self.without_odd_words(key)));
        serde_json::from_value(all)
            .map_err(|error| Error::unable(format!("cannot keep private values out of the evidence: {error}")))
    }

    /// Each has a stand-in of its own, so that two rules do not become one.
    fn without_odd_words(&self, text: &str) -> String {
        // An escaped line break is no part of the word after it.
        static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\[nrt]|[A-Za-z0-9]+").expect("valid"));
        if self.odd_words.is_empty() {
            return text.to_owned();
        }
        let replace = |found: &Captures| match self.odd_words.contains(&found[0]) {
            true => format!("hidden{}", self.odd_words.iter().take_while(|word| **word != found[0]).count()),
            false => found[0].to_owned(),
        };
        WORD.replace_all(text, replace).into_owned()
    }

    fn without_values(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (value, stand_in) in &self.values {
            if text.contains(value) {
                text = text.replace(value, stand_in);
            }
        }
        text
    }

    fn without_homes(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (path, stand_in) in &self.homes {
            // Twice, because two paths in a row share the character between them.
            for _ in 0..2 {
                text = path.replace_all(&text, format!("${{before}}{stand_in}${{after}}")).into_owned();
            }
        }
        text
    }
}

/// As it is, inside JSON once and twice, inside a shell's single quotes, and as a marked read prints it.
fn spellings(value: &str) -> [String; 5] {
    let escape = |text: &str| {
        let quoted = Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    [value.to_owned(), escape(value), escape(&escape(value)), value.replace('\'', r"'\''"), marks::encode(value)]
}

/// A path, or a list of them as in `PATH`.
fn is_world_path(value: &str) -> bool {
    value.split(':').all(|path| paths::ROOTS.iter().any(|root| Path::new(path).starts_with(root)))
}

/// The user's home as this machine has it, and as a world has it where a mount climbs above it.
fn homes(context: &Context) -> Vec<(Regex, String)> {
    let account = nix::unistd::User::from_uid(nix::unistd::geteuid()).ok().flatten();
    let mut real: BTreeSet<PathBuf> =
        std::env::home_dir().into_iter().chain(account.iter().map(|user| user.dir.clone())).collect();
    real.extend(real.clone().iter().flat_map(|home| home.canonicalize()));
    let mut own = vec![paths::HOME, paths::TOOLS, paths::HOST_DIR, paths::SUBJECT_DIR, paths::SCRATCH[0]];
    // The world of a check has the user's own paths.
    if context.scenario.personal.is_none() {
        own.extend([&*context.places.target, &context.places.main_checkout]);
    }
    // A home such as /tmp holds no name, and its path means something else in a world.
    real.retain(|home| {
        home.is_absolute() && !own.iter().chain(&paths::ROOTS).any(|path| Path::new(path).starts_with(home))
    });

    real.extend(context.scenario.personal.as_ref().map(|_| PathBuf::from(&context.places.home)));
    let mut names: BTreeSet<String> =
        real.iter().filter_map(|home| Some(home.file_name()?.to_str()?.to_owned())).collect();
    names.extend(account.map(|user| user.name).into_iter().chain(std::env::var("USER")));
    let mut found: Vec<(PathBuf, String)> = Vec::new();
    for inside in context.files.places_in_world() {
        let is_named =
            |path: &&Path| path.file_name().and_then(|name| name.to_str()).is_some_and(|name| names.contains(name));
        let below_subject = inside.ancestors().take_while(|path| *path != Path::new(paths::SUBJECT_DIR));
        for path in below_subject.filter(|path| path.starts_with(paths::SUBJECT_DIR)).filter(is_named) {
            found.push((path.to_owned(), path.with_file_name("~").display().to_string()));
        }
    }
    found.extend(real.into_iter().rev().map(|home| (home, "~".to_owned())));
    found.into_iter().filter_map(|(path, stand_in)| Some((whole_path(&path)?, stand_in.replace('$', "$$")))).collect()
}

/// Matches the path where it is not a part of another. An escaped line break may stand before it.
fn whole_path(path: &Path) -> Option<Regex> {
    let path = regex::escape(path.components().collect::<PathBuf>().to_str()?);
    Regex::new(&format!(r"(?<before>^|\\[ntr]|[^\w.~]|-[A-Za-z]){path}(?<after>$|[^\w.-]|\.(?:$|\s))")).ok()
}

fn rewrite(value: &mut Value, string: &dyn Fn(&str) -> String, key: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = string(text),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, string, key)),
        Value::Object(fields) => {
            for (name, mut field) in std::mem::take(fields) {
                rewrite(&mut field, string, key);
                fields.insert(key(&name), field);
            }
        }
        _ => {}
    }
}
