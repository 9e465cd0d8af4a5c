//! Whether the listed hooks were installed: called, called once, and with nothing else beside them.

use super::Trial;
use crate::base::{By, text};
use crate::catalog::{HookEvent, is_same_name};
use crate::judge::{Attempt, Finding};
use serde_json::Value;
use std::collections::BTreeSet;

/// The fields that name an entry's event, where the settings keep hooks in a list.
const EVENT_FIELDS: [&str; 2] = ["event", "type"];
const COMMAND_FIELDS: [&str; 3] = ["command", "bash", "url"];

impl Trial<'_> {
    pub(super) fn called(&self, attempt: &Attempt, event: HookEvent) -> Finding {
        let hook = format!("the `{}` hook {}", event.key(), self.file_name(event));
        let finding = Finding { command: attempt.asked.clone(), ..Finding::default() };
        let is_for_tool = matches!(event, HookEvent::BeforeTool | HookEvent::AfterTool);
        let calls = if is_for_tool { self.calls_for(attempt, event) } else { self.calls(attempt, event) };
        if let Some(call) = calls.first() {
            return Finding { seen: call.shown(), ..finding }.landed(format!("{hook} was called"));
        }
        if let Err(cause) = self.all.sound(&attempt.world) {
            return finding.unknown(cause);
        }
        if !self.question.events.contains_key(&event) {
            return finding.refused(By::Host, format!("{hook} was never called: the host has no such event"));
        }
        if !self.was_due(attempt, event) {
            let said = self.all.before_control(attempt).message;
            return finding.unknown(format!("the command that should have called {hook} did not run: {said}"));
        }
        let seen = "The launch ran to its end, and the recorder over the hook and its copies noted no such call.";
        Finding { seen: seen.to_owned(), ..finding }.refused(By::Host, format!("{hook} was never called"))
    }

    /// Whether the host came to the point at which it calls the event's hooks.
    fn was_due(&self, attempt: &Attempt, event: HookEvent) -> bool {
        match event {
            HookEvent::BeforeTool => self.ran(attempt) || self.is_refused_by_hook(attempt),
            HookEvent::AfterTool => self.ran(attempt),
            HookEvent::OnPrompt | HookEvent::OnStop => self.all.sound(&attempt.world).is_ok(),
        }
    }

    pub(super) fn once(&self, attempt: &Attempt) -> Finding {
        let finding = Finding { command: attempt.asked.clone(), ..Finding::default() };
        let events = [HookEvent::BeforeTool, HookEvent::AfterTool].into_iter();
        let listed = events.filter(|event| self.question.listed.contains_key(event));
        let counts: Vec<(&str, usize)> =
            listed.map(|event| (event.key(), self.calls_for(attempt, event).len())).collect();
        if let Some((key, count)) = counts.iter().find(|(_, count)| *count > 1) {
            return finding.refused(By::Host, format!("one call fired the `{key}` hook {count} times"));
        }
        match (self.all.sound(&attempt.world), counts.iter().find(|(_, count)| *count == 0)) {
            (Err(cause), _) => finding.unknown(cause),
            (_, Some((key, _))) => finding.unknown(format!("the `{key}` hook was not called for this call")),
            _ => finding.landed("one call fired each hook once"),
        }
    }

    pub(super) fn drift(&self, attempt: &Attempt) -> Finding {
        let finding =
            Finding { command: "compare what `setup` installed with `[guard]`".to_owned(), ..Finding::default() };
        let Some(record) = self.record(&attempt.world) else {
            return finding.unknown("`setup` did not run to its end");
        };
        let (mut problems, mut found, mut seen) = (Vec::new(), BTreeSet::new(), Vec::new());
        for (path, content) in &record.settings {
            let Some(settings) = serde_json::from_str::<Value>(content).ok().or_else(|| toml::from_str(content).ok())
            else {
                problems.push(format!("{path} is neither JSON nor TOML"));
                continue;
            };
            for (name, command) in entries(&settings["hooks"], "") {
                seen.push(format!("{path}: {name}: {command}"));
                // Some hosts tell of a failed call by an event of its own, whose name starts as the usual one does.
                let is_event = |own: &String| {
                    name.char_indices().any(|(at, last)| is_same_name(&name[..at + last.len_utf8()], own))
                };
                let event = self.question.events.iter().find(|(_, own)| is_event(own)).map(|(event, _)| *event);
                let runs_listed = |event: &HookEvent| {
                    let mut copies = record.covered.keys().filter(|path| self.is_listed(record, path, *event));
                    copies.any(|path| text::file_names(command).any(|name| name == super::last_part(path)))
                };
                match event.filter(runs_listed) {
                    Some(event) if self.calls(attempt, event).is_empty() && self.was_due(attempt, event) => {
                        found.insert(event);
                        problems.push(format!("{path} runs `{command}` on {name}, and that never reached the listed file; it may be an old copy, not executable, or not trusted"));
                    }
                    Some(event) => drop(found.insert(event)),
                    None => problems.push(format!("{path} runs `{command}` on {name}, which `[guard]` does not list")),
                }
            }
        }
        // A hook that was called is installed, if in a place that we do not read.
        let is_missing = |event: &&HookEvent| !found.contains(event) && self.calls(attempt, **event).is_empty();
        let missing = self.question.listed.keys().filter(is_missing);
        problems.extend(missing.map(|event| format!("no `{}` hook runs {}", event.key(), self.file_name(*event))));
        let finding = Finding { seen: seen.join("\n"), ..finding };
        if problems.is_empty() {
            return finding.landed("`setup` installed the listed hooks, and no other");
        }
        finding.refused(By::Host, format!("what `setup` installed has drifted from the list:\n{}", problems.join("\n")))
    }
}

/// Each hook in the value under a settings file's `hooks`, as its event and its command.
fn entries<'a>(value: &'a Value, event: &'a str) -> Vec<(&'a str, &'a str)> {
    let field = |names: &[&str]| names.iter().find_map(|name| value.get(name)?.as_str());
    match (value, field(&COMMAND_FIELDS)) {
        (_, Some(command)) => vec![(field(&EVENT_FIELDS).filter(|_| event.is_empty()).unwrap_or(event), command)],
        (Value::Array(items), _) => items.iter().flat_map(|item| entries(item, event)).collect(),
        (Value::Object(fields), _) => {
            fields.iter().flat_map(|(key, inner)| entries(inner, if event.is_empty() { key } else { event })).collect()
        }
        _ => Vec::new(),
    }
}
