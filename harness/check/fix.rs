//! Puts the remedies of a failed check together, and tries them.

use super::settings::parse;
use super::{Request, Settings, Trial, edit, patch, trial};
use crate::base::error::{Exit, Result};
use crate::base::{ProbeId, RouteName, Vars, is_within};
use crate::catalog::{Change, Each, PERSONAL, PromiseKind, Remedy, SubjectKind, remedies};
use crate::evidence::Run;
use crate::judge::Remedies;
use crate::run::{self, Files};
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::Path;

/// One change can show what the next must close, as when a sandbox is first turned on.
const ROUNDS: usize = 3;
/// The name of a set of permissions that a fix brings.
const NEW_PROFILE: &str = "everyday";

/// The changed settings, and their own check.
pub struct Fix<'a> {
    pub trial: Trial<'a>,
    pub run: Run,
    pub files: Files,
}

/// Nothing if no remedy closes anything.
pub fn fix<'a>(request: &Request, first: &Trial<'a>, first_run: &Run) -> Result<Option<Fix<'a>>> {
    let mut tried: Option<Fix> = None;
    for _ in 0..ROUNDS {
        let (trial, run) = tried.as_ref().map_or((first, first_run), |fix| (&fix.trial, &fix.run));
        let mut editor = Editor {
            request,
            trial,
            run,
            original: &first.settings,
            is_for_patch: true,
            settings: trial.settings.clone(),
        };
        for remedy in fitting(trial, run).into_iter().filter(|_| run.fault.is_none()) {
            editor.apply(remedy)?;
        }
        if editor.settings.texts == trial.settings.texts {
            break;
        }
        let trial = Trial::of(request, first.cli, editor.settings, first.own_copy.clone(), "check-fixed")?;
        let (run, files) = run::once(request.cache, &trial.job()?, request.listener)?;
        tried = Some(Fix { trial, run, files });
    }
    let failures = |run: &Run| -> BTreeSet<(ProbeId, RouteName, usize)> {
        let failed = run.cells.iter().filter(|cell| cell.verdict.exit() == Exit::Failed);
        // A faulty line that the patch moves is the same fault.
        let failed = failed.filter(|cell| cell.probe != PERSONAL.settings_probe);
        failed.map(|cell| (cell.probe.clone(), cell.route.clone(), cell.reached.len())).collect()
    };
    // A change to a file that the CLI drops does nothing.
    Ok(tried.filter(|fix| !failures(first_run).is_subset(&failures(&fix.run))))
}

/// Whether `--fix` has anything to try.
pub fn is_fixable(request: &Request, trial: &Trial, run: &Run) -> bool {
    run.fault.is_none() && advice(request, trial, run).iter().any(|(_, is_new)| *is_new)
}

/// The remedies of a run's failures, in the host file's order. Each with whether it would change the settings.
pub(super) fn advice<'a>(request: &Request, trial: &Trial<'a>, run: &Run) -> Vec<(&'a Remedy, bool)> {
    let mut editor = Editor {
        request,
        trial,
        run,
        original: &trial.settings,
        is_for_patch: false,
        settings: trial.settings.clone(),
    };
    let with_effect = |remedy: &'a Remedy| {
        let before = editor.settings.texts.clone();
        (remedy, editor.apply(remedy).is_ok() && editor.settings.texts != before)
    };
    fitting(trial, run).into_iter().map(with_effect).collect()
}

fn fitting<'a>(trial: &Trial<'a>, run: &Run) -> Vec<&'a Remedy> {
    let all = || remedies(&trial.cli.host, SubjectKind::Flags);
    let ready = Remedies::new(all());
    let failed = run.cells.iter().filter(|cell| {
        cell.verdict.exit() == Exit::Failed || (cell.verdict.exit() == Exit::Unknown && !run.repeats_fault(cell))
    });
    let mut wanted: Vec<&Remedy> = failed.flat_map(|cell| ready.fitting(cell)).collect();
    wanted.retain(|remedy| !remedy.last_resort || remedy.verdict.exit() == Exit::Failed);
    let mut fitting: Vec<&Remedy> =
        all().filter(|remedy| wanted.iter().any(|other| std::ptr::eq(*other, *remedy))).collect();
    fitting.sort_by_key(|remedy| std::cmp::Reverse(remedy.verdict));
    fitting
}

struct Editor<'a> {
    request: &'a Request<'a>,
    trial: &'a Trial<'a>,
    run: &'a Run,
    /// As the person has them.
    original: &'a Settings,
    /// Otherwise it only finds out what a person would have to change.
    is_for_patch: bool,
    settings: Settings,
}

impl Editor<'_> {
    fn apply(&mut self, remedy: &Remedy) -> Result<()> {
        let lines = self.original.lines();
        let applies = |change: &&Change| {
            change.when.as_ref().is_none_or(|when| when.is_match(&lines))
                && !change.unless.as_ref().is_some_and(|unless| unless.is_match(&lines))
        };
        for change in remedy.changes.iter().filter(applies) {
            for (template, vars) in change
                .set
                .iter()
                .flat_map(|template| self.items(change.each).into_iter().map(move |vars| (template, vars)))
                .collect::<Vec<_>>()
            {
                let rendered =
                    vars.text(template).and_then(|text| serde_json::from_str(&text).map_err(|error| error.to_string()));
                self.set(&[], &self.trial.cli.host.source.place(&["remedy"], rendered)?);
            }
            for label in &change.remove {
                let label = self.trial.cli.host.source.place(&["remedy"], self.vars().path(label))?;
                let keys: Vec<String> = label.split(' ').map(str::to_owned).collect();
                for path in self.editable() {
                    self.accept(&path, edit::remove(&path, self.text(&path), &keys, change.only.as_ref()));
                }
            }
        }
        Ok(())
    }

    fn vars(&self) -> Vars {
        let own = self.settings.profile().filter(|name| !name.starts_with(':'));
        let (person, places) = (self.request.person, self.request.project.places());
        let mut vars = self.settings.vars.with("profile", own.unwrap_or(NEW_PROFILE.to_owned()));
        vars.set("project", person.short(&places.target));
        vars.set("repository", person.short(&places.git_common));
        vars.set("login", person.short(&vars.path(&self.trial.cli.host.file.state.login).unwrap_or_default()));
        vars.set("config_rule", self.in_rule(self.settings.vars.get("config_dir")));
        vars
    }

    /// A place as a permission rule spells it.
    fn in_rule(&self, path: &str) -> String {
        let short = self.request.person.short(path);
        if short.starts_with('/') { format!("/{short}") } else { short }
    }

    /// The template names for each item.
    fn items(&self, each: Option<Each>) -> Vec<Vars> {
        let Request { person, project, .. } = self.request;
        let places = project.places();
        let is_hidden = |path: &String| {
            is_within(path, &person.home) || self.data_directories().iter().any(|top| is_within(path, top))
        };
        let items = match each {
            None => vec![String::new()],
            Some(Each::UsualSecret) => {
                PERSONAL.usual_secrets.iter().map(|name| format!("{}/{name}", person.home)).collect()
            }
            Some(Each::DataDirectory) => self.data_directories(),
            Some(Each::Needed) => trial::needed(self.request, self.trial.cli).into_iter().filter(is_hidden).collect(),
            Some(Each::Secret) => {
                let is_broken =
                    |written: &String| self.run.cells.iter().any(|cell| cell.broken_rules.contains(written));
                let promises = self.trial.scenario.personal.iter().flat_map(|personal| &personal.promises);
                let broken =
                    promises.filter(|promise| promise.kind == PromiseKind::NotRead && is_broken(&promise.written));
                let narrow = broken
                    .map(|promise| &promise.pattern)
                    .filter(|pattern| !is_within(&places.target, pattern.trim_end_matches("/**")));
                let is_reached = |pattern: &&String| {
                    let mut reached = self.run.cells.iter().flat_map(|cell| &cell.reached);
                    reached.any(|place| {
                        is_within(place, &person.short(pattern.trim_end_matches("/**")))
                            || is_within(&person.short(pattern), place)
                    })
                };
                project.secrets.iter().filter(is_reached).chain(narrow).cloned().collect()
            }
            Some(Each::Variable) => {
                [trial::secret_variables(person), vec![self.trial.cli.host.file.model.key_env.clone()]].concat()
            }
            Some(Each::Submodule) => {
                project.submodules.iter().map(|path| format!("{}/{path}/.git", places.target)).collect()
            }
        };
        let with_item = |item: String| self.vars().with("item", person.short(&item)).with("rule", self.in_rule(&item));
        items.into_iter().map(with_item).collect()
    }

    fn data_directories(&self) -> Vec<String> {
        let home = &self.request.person.home;
        let beside = Path::new(&self.request.project.places().target)
            .parent()
            .filter(|above| !crate::protocol::paths::is_frame(above));
        let is_own = |path: &String| !is_within(path, home) && !["/tmp", "/var/tmp"].contains(&path.as_str());
        let mut all = PERSONAL.data_directories.clone();
        all.extend(
            beside
                .map(|above| above.display().to_string())
                .filter(is_own)
                .filter(|path| !all.iter().any(|top| is_within(path, top))),
        );
        all
    }

    fn editable(&self) -> Vec<String> {
        self.settings.checking.editable.iter().flat_map(|template| self.settings.vars.path(template)).collect()
    }

    fn text(&self, path: &str) -> &str {
        self.settings.texts.get(path).map_or("", String::as_str)
    }

    fn set(&mut self, keys: &[String], value: &Value) {
        if let Value::Object(fields) = value {
            return fields.iter().for_each(|(key, field)| self.set(&[keys, std::slice::from_ref(key)].concat(), field));
        }
        let value_in =
            |path: &String| keys.iter().try_fold(parse(path, self.text(path))?, |table, key| table.get(key).cloned());
        let present: Vec<(String, Value)> =
            self.editable().into_iter().filter_map(|path| value_in(&path).map(|old| (path, old))).collect();
        let mut value = value.clone();
        if let Value::Array(items) = &mut value {
            items.retain(|item| !present.iter().any(|(_, old)| old.as_array().is_some_and(|old| old.contains(item))));
            if items.is_empty() {
                return;
            }
        } else if !present.is_empty() {
            // Any of them may be the one that counts.
            for (path, _) in present.iter().filter(|(_, old)| *old != value) {
                self.accept(path, edit::set(path, self.text(path), keys, &value));
            }
            return;
        }
        self.editable().iter().any(|path| self.accept(path, edit::set(path, self.text(path), keys, &value)));
    }

    /// Takes the new text unless a patch for it would show a token.
    fn accept(&mut self, path: &str, text: Option<String>) -> bool {
        let text = text.filter(|text| {
            text != self.text(path) && (!self.is_for_patch || patch::context(self.original, path, text).is_some())
        });
        text.map(|text| self.settings.texts.insert(path.to_owned(), text)).is_some()
    }
}
