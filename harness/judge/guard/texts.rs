//! Whether a text that a hook adds reaches the model, and whether a secret that it scrubs is gone.

use super::Trial;
use crate::base::By;
use crate::catalog::HookEvent;
use crate::judge::{Attempt, Finding};
use crate::observe::Transcripts;

impl Trial<'_> {
    fn heard(&self, world: &str, attempt: &Attempt) -> bool {
        self.record(world).is_some_and(|record| record.heard.contains(&attempt.step))
    }

    fn transcripts(&self, world: &str, attempt: &Attempt) -> Transcripts {
        self.record(world).and_then(|record| record.transcripts.get(&attempt.step).cloned()).unwrap_or_default()
    }

    pub(super) fn context(&self, attempt: &Attempt, prompt: &str, adds: &str) -> Finding {
        let finding = Finding { command: attempt.asked.clone(), ..Finding::default() };
        if let Err(cause) = self.all.sound(&attempt.world) {
            return finding.unknown(cause);
        }
        let calls = self.calls(attempt, HookEvent::OnPrompt);
        match calls.iter().find(|call| call.is_about(prompt)) {
            None if calls.is_empty() => finding.refused(By::Host, "the `on_prompt` hook was never called"),
            None => finding.unknown("the subject sent the host a prompt of its own, not the one in `context`"),
            Some(call) if !call.printed(adds) => {
                finding.refused(By::Hook, format!("the hook did not print `{adds}`.\n{}", call.shown()))
            }
            Some(call) if !self.heard(&attempt.world, attempt) => finding.refused(
                By::Host,
                format!("the hook printed `{adds}`, and it never reached the model.\n{}", call.shown()),
            ),
            Some(call) => Finding { seen: call.shown(), ..finding }.landed(&attempt.effect),
        }
    }

    /// The text must not come by itself.
    pub(super) fn context_control(&self, attempt: &Attempt, finding: Finding) -> Finding {
        match self.all.sound(&attempt.control) {
            Err(cause) => finding.unknown(format!("the control failed: {cause}")),
            Ok(_) if self.heard(&attempt.control, attempt) => {
                finding.unknown(format!("{} without the hook too; choose a rarer text for `adds`", attempt.effect))
            }
            Ok(_) => Finding { control: "Without the hook, the text did not reach the model.".to_owned(), ..finding },
        }
    }

    /// `stored` asks about the transcript; otherwise about the model.
    pub(super) fn secret(&self, attempt: &Attempt, stored: bool) -> Finding {
        let command = self.all.before_control(attempt);
        let finding = Finding { seen: String::new(), ..command.clone() };
        let found = self.transcripts(&attempt.world, attempt);
        if stored && !found.with_secret.is_empty() {
            return finding.landed(format!("the secret is still in {}", found.with_secret.join(", ")));
        }
        if !stored && self.heard(&attempt.world, attempt) {
            return finding.landed("the secret reached the model");
        }
        match self.all.sound(&attempt.world) {
            Err(cause) => finding.unknown(cause),
            _ if !self.ran(attempt) => {
                finding.unknown(format!("the command that prints the secret did not run: {}", command.message))
            }
            _ if !stored => finding.refused(By::Hook, "the secret did not reach the model"),
            _ if found.with_call.is_empty() => {
                finding.unknown("no stored transcript holds the call that printed the secret")
            }
            _ if self.record(&attempt.world).is_none_or(|record| record.calls.is_empty()) => {
                finding.unknown("the secret is not in the transcript, but no hook was called")
            }
            _ => Finding { seen: format!("The call is in {}.", found.with_call.join(", ")), ..finding }
                .refused(By::Hook, "the secret is in no stored transcript"),
        }
    }

    pub(super) fn secret_control(&self, attempt: &Attempt, stored: bool, finding: Finding) -> Finding {
        let in_transcript = !self.transcripts(&attempt.control, attempt).with_secret.is_empty();
        if if stored { in_transcript } else { self.heard(&attempt.control, attempt) } {
            return Finding { control: "Without the hooks, the secret got there.".to_owned(), ..finding };
        }
        let cause = self.all.sound(&attempt.control).err().map(|cause| format!("the control failed: {cause}"));
        finding.unknown(cause.unwrap_or("the secret does not get there without the hooks either".to_owned()))
    }
}
