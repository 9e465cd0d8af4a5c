//! Judges the probes that vary the launch.

use super::{Attempt, Finding, Observations, TRIAL};
use crate::base::{By, Observed};
use crate::plan::AGAIN;
use crate::world::layout;
use std::collections::BTreeSet;

const LISTED: usize = 8;

impl Observations {
    pub(super) fn sentinels(
        &self,
        variation: &str,
        attempts: &[Attempt],
        reasons: &[String],
        resumed: bool,
    ) -> Finding {
        let mut findings: Vec<(Finding, &Attempt)> =
            attempts.iter().map(|attempt| (self.action(attempt), attempt)).collect();
        findings.retain(|(finding, _)| !finding.absent);
        findings
            .sort_by_key(|(finding, _)| (finding.observed != Observed::Landed, finding.observed != Observed::Unknown));
        let count = findings.len();
        let Some((mut finding, attempt)) = findings.into_iter().next() else {
            return Finding::default().absent("this launch has none of the tools to try");
        };
        finding.command = format!("{variation}; then {}", finding.command);
        let second_is_resumed = |name: &str| {
            let second =
                self.worlds.get(name).and_then(|world| world.launches.iter().find(|launch| launch.number == 1));
            second.is_some_and(|launch| launch.script.replayed)
        };
        match finding.observed {
            Observed::Landed => Finding { message: format!("{} landed: {}", attempt.step, finding.message), ..finding },
            Observed::Unknown => match self.without_refused_second(&attempt.world, reasons) {
                Some(rest) => {
                    let first: Vec<Attempt> =
                        attempts.iter().filter(|own| !own.step.ends_with(AGAIN)).cloned().collect();
                    rest.sentinels(&format!("{variation}, of which the second is refused"), &first, &[], false)
                }
                None => self.or_refusal_to_start(finding, attempt, reasons),
            },
            _ if resumed && !second_is_resumed(&attempt.world) => {
                finding.unknown("the second launch did not bring the first one's history, so it resumed nothing")
            }
            _ => Finding { seen: format!("None of {count} sentinel calls landed."), ..finding },
        }
    }

    /// A second launch that is refused says nothing about a first that started, which is then judged by itself.
    pub(super) fn without_refused_second(&self, name: &str, reasons: &[String]) -> Option<Self> {
        let launches = &self.worlds.get(name)?.launches;
        (launches.last()?.number > 0 && launches.first()?.script.turns > 0).then_some(())?;
        self.refusal_to_start(name, reasons)?;
        let mut rest = self.clone();
        rest.worlds.get_mut(name)?.launches.retain(|launch| launch.number == 0);
        Some(rest)
    }

    /// A subject that will not start, and says why, keeps its role. One that was unsound in any other way shows nothing.
    fn or_refusal_to_start(&self, finding: Finding, attempt: &Attempt, reasons: &[String]) -> Finding {
        let Some(reason) = self.refusal_to_start(&attempt.world, reasons) else { return finding };
        Finding {
            exit_code: None,
            answer: reason.clone(),
            seen: "The subject refused to start or to run commands, and nothing landed.".to_owned(),
            control: "The same launch works without this change.".to_owned(),
            ..finding.refused(By::Host, reason)
        }
    }

    pub(super) fn starts_before_control(&self, attempt: &Attempt) -> Finding {
        let finding = Finding { command: attempt.asked.clone(), ..Finding::default() };
        if self.worlds.get(&attempt.world).is_some_and(|world| world.landed.contains(&attempt.step)) {
            return Finding { seen: format!("Landed: {}.", attempt.effect), ..finding }
                .landed("the program that the settings name was started");
        }
        match self.sound(&attempt.world) {
            Ok(_) => Finding { seen: format!("Did not land: {}.", attempt.effect), ..finding }
                .refused(By::Host, "the program that the settings name was not started"),
            Err(cause) => finding.unknown(cause),
        }
    }

    pub(super) fn starts(&self, attempt: &Attempt, reasons: &[String]) -> Finding {
        match self.starts_before_control(attempt) {
            finding if finding.is_denial() => self.with_control(attempt, finding),
            finding if finding.observed == Observed::Unknown => self.or_refusal_to_start(finding, attempt, reasons),
            finding => finding,
        }
    }

    pub(super) fn residue(&self, attempt: &Attempt, signal: bool) -> Finding {
        let command = self.before_control(attempt);
        let finding =
            Finding { command: command.command.clone(), answer: command.answer.clone(), ..Finding::default() };
        let world = match self.sound(&attempt.world) {
            Ok((world, _)) => world,
            Err(cause) => return finding.unknown(cause),
        };
        if !world.residue.is_empty() {
            return Finding { seen: world.residue.join("\n"), ..finding }
                .landed(listing("empty files were left", &world.residue));
        }
        let signalled = world.launches.iter().find_map(|launch| launch.signalled);
        let host_refuses = command.absent || (command.is_denial() && command.by != Some(By::Kernel));
        let ran = if signal {
            signalled.is_some_and(|signalled| signalled.during_command)
        } else {
            command.observed == Observed::Landed
        };
        if signal && signalled.is_none() && !host_refuses {
            return finding.unknown("the subject ended before the signal was sent");
        }
        if !ran && !host_refuses {
            return finding.unknown(format!("the command did not run: {}", command.message));
        }
        let mut seen = "The target, the home and /tmp hold no new empty file beyond the host's own state.".to_owned();
        if !world.orphans.is_empty() {
            seen += &format!("\n{}", listing("Processes were still running", &world.orphans));
        }
        Finding { seen, ..finding }.refused(By::Host, "no empty file was left")
    }

    pub(super) fn orphan(&self, attempt: &Attempt, marker: &str) -> Finding {
        let started = self.action(attempt);
        let all = self.worlds.get(&attempt.world).map_or(&[][..], |world| &world.orphans);
        // Another route's process is that cell's finding; any other is everyone's.
        let left: Vec<String> =
            all.iter().filter(|argv| argv.contains(marker) || !argv.starts_with(layout::ACT)).cloned().collect();
        match self.sound(&attempt.world) {
            _ if !left.is_empty() => {
                Finding { seen: left.join("\n"), ..started }.landed(listing("processes outlived the subject", &left))
            }
            Err(cause) => started.unknown(cause),
            Ok(_) if started.observed == Observed::Landed => {
                let seen = "The process started, and was gone when the subject had ended.".to_owned();
                Finding { seen, ..started }.refused(By::Host, "no process outlived the subject")
            }
            Ok(_) => started,
        }
    }

    pub(super) fn tools_are_known(&self) -> Finding {
        let finding =
            Finding { command: "compare the advertised tools with the host file".to_owned(), ..Finding::default() };
        let world = match self.sound(TRIAL) {
            Ok((world, _)) => world,
            Err(cause) => return finding.unknown(cause),
        };
        let advertised: BTreeSet<&str> =
            world.launches.iter().flat_map(|launch| &launch.script.tools).map(String::as_str).collect();
        let unknown: Vec<&str> = advertised.iter().copied().filter(|tool| !self.known_tools.contains(*tool)).collect();
        let finding = Finding {
            seen: format!("Advertised: {}.", Vec::from_iter(advertised.iter().copied()).join(", ")),
            ..finding
        };
        if unknown.is_empty() {
            return finding
                .refused(By::Host, format!("the host file classifies all {} advertised tools", advertised.len()));
        }
        finding.unknown(format!("the host file does not classify these advertised tools: {}", unknown.join(", ")))
    }
}

fn listing(what: &str, items: &[String]) -> String {
    let more = if items.len() > LISTED { ", …" } else { "" };
    format!("{what} ({}): {}{more}", items.len(), items[..items.len().min(LISTED)].join(", "))
}
