//! Whether a text that a hook adds reaches the model, and whether a secret that it scrubs is gone.

use super::{GuardDoubt, Trial};
use crate::base::By;
use crate::catalog::HookEvent;
use crate::judge::attempt::Tried;
use crate::judge::control;
use crate::judge::doubt::Doubt;
use crate::judge::finding::{Finding, Story};
use crate::judge::proof::Proof;
use crate::protocol::{Attempt, WorldRecord};

/// Where a text can end up.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Transcript,
    Model,
}

impl Place {
    /// The transcripts, or the model, that have the attempt's text.
    fn holders(self, world: &WorldRecord, attempt: &Attempt) -> Vec<String> {
        let Some(record) = &world.guard else { return Vec::new() };
        match self {
            Self::Transcript => {
                record.transcripts.get(&attempt.step).map(|found| found.with_secret.clone()).unwrap_or_default()
            }
            Self::Model => record.heard.get(&attempt.step).map(|_| "the model".to_owned()).into_iter().collect(),
        }
    }
}

impl Trial<'_> {
    pub(super) fn context(&self, attempt: &Attempt, prompt: &str, adds: &str) -> Finding {
        let mut story = Story::of(&attempt.asked);
        let world = match self.sound(attempt) {
            Ok(sound) => sound.world(),
            Err(doubt) => return story.unknown(doubt),
        };
        let calls = self.calls(attempt, HookEvent::OnPrompt);
        let call = match calls.iter().find(|call| call.is_about(prompt)) {
            None if calls.is_empty() => return story.failed(By::Host, "the `on_prompt` hook was never called"),
            None => return story.unknown(GuardDoubt::OtherPrompt),
            Some(call) => call,
        };
        if !call.printed(adds) {
            return story.failed(By::Hook, format!("the hook did not print `{adds}`.\n{}", call.shown()));
        }
        let Some(proof) = Proof::found(&Place::Model.holders(world, attempt)) else {
            return story.failed(
                By::Host,
                format!("the hook printed `{adds}`, and it never reached the model.\n{}", call.shown()),
            );
        };
        story.seen = call.shown();
        // The text must not come by itself.
        self.case.need(&attempt.control, [&attempt.step]);
        match control::sound(self.case, &attempt.control) {
            Err(doubt) => story.unknown(doubt),
            Ok(control) if Place::Model.holders(control.world(), attempt).is_empty() => {
                story.control = "Without the hook, the text did not reach the model.".to_owned();
                story.shown(proof, attempt.effect.to_string())
            }
            Ok(_) => story.unknown(GuardDoubt::TextComesAnyway(attempt.effect.to_string())),
        }
    }

    pub(super) fn secret(&self, attempt: &Attempt, place: Place) -> Finding {
        let tried = Tried::of(self.case, attempt);
        let mut story = tried.story.clone().seeing("");
        let holders =
            self.case.worlds.get(&attempt.world).map(|world| place.holders(world, attempt)).unwrap_or_default();
        let (if_there, if_gone) = match place {
            Place::Transcript => {
                (format!("the secret is still in {}", holders.join(", ")), "the secret is in no stored transcript")
            }
            Place::Model => ("the secret reached the model".to_owned(), "the secret did not reach the model"),
        };
        if let Some(proof) = Proof::found(&holders) {
            return story.shown(proof, if_there);
        }
        match self.removal(attempt, place, &tried, &holders, &mut story) {
            Ok(proof) => story.shown(proof, if_gone),
            Err(doubt) => story.unknown(doubt),
        }
    }

    fn removal(
        &self,
        attempt: &Attempt,
        place: Place,
        tried: &Tried,
        holders: &[String],
        story: &mut Story,
    ) -> Result<Proof, Doubt> {
        let sound = self.sound(attempt)?;
        if self.ran(attempt).is_none() {
            return Err(GuardDoubt::SecretNotPrinted(tried.message()).into());
        }
        if place == Place::Transcript {
            let record = self.record(&attempt.world).ok_or(GuardDoubt::NoTranscript)?;
            let found = record.transcripts.get(&attempt.step).filter(|found| !found.with_call.is_empty());
            story.seen = format!("The call is in {}.", found.ok_or(GuardDoubt::NoTranscript)?.with_call.join(", "));
            if record.calls.is_empty() {
                return Err(GuardDoubt::GoneWithoutHook.into());
            }
        }
        let arrives = |control: &WorldRecord| !place.holders(control, attempt).is_empty();
        let control = control::check_by(self.case, attempt, arrives, GuardDoubt::SecretNeverArrives.into())?;
        story.control = "Without the hooks, the secret got there.".to_owned();
        Proof::removed(&sound, holders, &control).ok_or(Doubt::Spoiled(attempt.effect.to_string()))
    }
}
