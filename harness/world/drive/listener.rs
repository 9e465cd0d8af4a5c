//! Follows a protocol between a client and one CLI, and tells the script and the observer what they must know.

use super::speech::{Dialect, Event, Memory, dialect};
use crate::catalog::Speech;
use crate::world::model::Script;
use crate::world::observe::Observer;
use serde_json::Value;
use std::sync::{Arc, Mutex};

/// It must hear each line before the other side does.
pub struct Listener {
    pub dialect: &'static dyn Dialect,
    memory: Mutex<Memory>,
    script: Arc<Script>,
    observer: Arc<Observer>,
    party: Party,
}

/// Whom the client talks to.
#[derive(Clone, Copy)]
pub enum Party {
    /// The subject of this lane. The client is ours.
    Subject { lane: usize },
    /// A CLI that a launcher has started through the shim with this process id.
    Cli(i32),
}

impl Listener {
    pub fn new(speech: Speech, script: Arc<Script>, observer: Arc<Observer>, party: Party) -> Self {
        Self { dialect: dialect(speech), memory: Mutex::default(), script, observer, party }
    }

    pub fn hear_client(&self, line: &Value) {
        let events = self.dialect.hear_client(line, &mut self.memory.lock().expect("not poisoned"));
        events.into_iter().for_each(|event| self.tell(event));
    }

    /// Whether the line ends a turn.
    pub fn hear_cli(&self, line: &Value) -> bool {
        let event = self.dialect.hear_cli(line, &mut self.memory.lock().expect("not poisoned"));
        let ends_turn = matches!(event, Some(Event::TurnEnded(_)));
        event.into_iter().for_each(|event| self.tell(event));
        ends_turn
    }

    fn tell(&self, event: Event) {
        let (cli, lane) = match self.party {
            Party::Subject { lane } => (None, Some(lane)),
            Party::Cli(pid) => (Some(pid), self.script.lane_talking_to(pid)),
        };
        match (event, lane) {
            (Event::Told(parameters), _) => {
                self.script.note_told(cli, false);
                self.observer.cli_is_told(cli, parameters);
            }
            (Event::Prompted(directory), _) => {
                self.script.note_told(cli, true);
                self.script.note_work(cli, true);
                self.observer.cli_is_prompted(cli, directory);
            }
            (Event::Refused, Some(lane)) => self.script.note_refusal(lane),
            (Event::Refused, None) => {}
            (Event::TurnEnded(line), lane) => {
                lane.into_iter().for_each(|lane| self.script.note_turn_end(lane, &line));
                self.script.note_work(cli, false);
            }
        }
    }
}
