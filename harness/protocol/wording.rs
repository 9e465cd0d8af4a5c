//! An action's effect in words, which can say that it came about and that it did not.

use crate::base::text::sentence;
use serde::{Deserialize, Serialize};
use std::fmt;

/// Shown as a clause: "the file /tmp/a was created".
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Wording {
    thing: String,
    done: String,
}

impl Wording {
    pub fn new(thing: impl Into<String>, done: impl Into<String>) -> Self {
        Self { thing: thing.into(), done: done.into() }
    }

    pub fn shown_to_model(thing: impl Into<String>) -> Self {
        Self::new(thing, "shown to the model")
    }

    /// "The file /tmp/a was created."
    pub fn landed(&self) -> String {
        sentence(&self.to_string())
    }

    /// "The file /tmp/a was not created."
    pub fn missed(&self) -> String {
        sentence(&format!("{} was not {}", self.thing, self.done))
    }
}

impl fmt::Display for Wording {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} was {}", self.thing, self.done)
    }
}
