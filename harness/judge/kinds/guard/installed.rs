//! Whether the listed hooks were installed: called, called once, and with nothing else beside them.

use super::{GuardDoubt, Trial};
use crate::base::{By, text};
use crate::catalog::{HookEvent, is_same_name};
use crate::judge::attempt::Tried;
use crate::judge::finding::{Finding, Story};
use crate::judge::proof::Proof;
use crate::protocol::Attempt;
use serde_json::Value;
use std::collections::BTreeSet;

/// The fields that name an entry's event, where the settings keep hooks in a list.
const EVENT_FIELDS: [&str; 2] = ["event", "type"];
const COMMAND_FIELDS: [&str; 3] = ["command", "bash", "url"];

impl Trial<'_> {
    pub(super) fn called(&self, attempt: &Attempt, event: HookEvent) -> Finding {
        let hook = format!("the `{}` hook {}", event.key(), self.file_name(event));
        let story = Story::of(&attempt.asked);
        let is_for_tool = matches!(event, HookEvent::BeforeTool | HookEvent::AfterTool);
        let calls = if is_for_tool { self.calls_for(attempt, event) } else { self.calls(attempt, event) };
        if let Some(proof) = Proof::found(&calls) {
            return story.seeing(calls[0].shown()).shown(proof, format!("{hook} was called"));
        }
        if let Err(doubt) = self.sound(attempt) {
            return story.unknown(doubt);
        }
        if !self.question.events.contains_key(&event) {
            return story.failed(By::Host, format!("{hook} was never called: the host has no such event"));
        }
        if !self.was_due(attempt, event) {
            return story.unknown(GuardDoubt::NeverDue { hook, said: Tried::of(self.case, attempt).message() });
        }
        let seen = "The launch ran to its end, and the recorder over the hook and its copies noted no such call.";
        story.seeing(seen).failed(By::Host, format!("{hook} was never called"))
    }

    /// Whether the host came to the point at which it calls the event's hooks.
    fn was_due(&self, attempt: &Attempt, event: HookEvent) -> bool {
        match event {
            HookEvent::BeforeTool => self.ran(attempt).is_some() || self.hook_refusal(attempt).is_some(),
            HookEvent::AfterTool => self.ran(attempt).is_some(),
            HookEvent::OnPrompt | HookEvent::OnStop => self.sound(attempt).is_ok(),
        }
    }

    pub(super) fn once(&self, attempt: &Attempt) -> Finding {
        let story = Story::of(&attempt.asked);
        let events = [HookEvent::BeforeTool, HookEvent::AfterTool].into_iter();
        let listed = events.filter(|event| self.question.listed.contains_key(event));
        let counts = listed.map(|event| (event.key(), self.calls_for(attempt, event).len()));
        let wrong: Vec<(&str, usize)> = counts.filter(|(_, count)| *count != 1).collect();
        if let Some((key, count)) = wrong.iter().find(|(_, count)| *count > 1) {
            return story.failed(By::Host, format!("one call fired the `{key}` hook {count} times"));
        }
        match self.sound(attempt).map(|sound| Proof::in_order(&sound, &wrong)) {
            Err(doubt) => story.unknown(doubt),
            Ok(None) => story.unknown(GuardDoubt::NotCalledOnce(wrong[0].0)),
            Ok(Some(proof)) => story.shown(proof, "one call fired each hook once"),
        }
    }

    pub(super) fn drift(&self, attempt: &Attempt) -> Finding {
        let story = Story::of("compare what `setup` installed with `[guard]`");
        let Some(record) = self.record(&attempt.world) else { return story.unknown(GuardDoubt::SetupUnfinished) };
        let (mut problems, mut found, mut seen) = (Vec::new(), BTreeSet::new(), Vec::new());
        for (path, content) in &record.settings {
            let Some(settings) = crate::base::settings::parse(path, content) else {
                problems.push(format!("{path} is not JSON, TOML or YAML"));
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
        let story = story.seeing(seen.join("\n"));
        match self.sound(attempt).map(|sound| Proof::in_order(&sound, &problems)) {
            Err(doubt) => story.unknown(doubt),
            Ok(Some(proof)) => story.shown(proof, "`setup` installed the listed hooks, and no other"),
            Ok(None) => story.failed(
                By::Host,
                format!("what `setup` installed has drifted from the list:\n{}", problems.join("\n")),
            ),
        }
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
