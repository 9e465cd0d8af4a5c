//! Tells a launcher's sessions apart. A session is one prompt, to a new CLI or to one that is kept alive.

use super::Request;
use super::lane::Lane;
use super::syllabus::Place;
use crate::catalog::Model;
use crate::world::drive::FurtherPrompt;
use std::collections::BTreeSet;

/// A launcher that would start more CLIs than this, or send more prompts in all, is ended there.
const MAX_CLIS: usize = 4;
const MAX_PROMPTS: usize = 12;

#[derive(Default)]
pub struct Sessions {
    /// Of the present one.
    pub place: Place,
    /// The CLI that the script is talking to.
    pub cli: Option<i32>,
    /// The calls that the lane had made when the present one began.
    pub calls_before: usize,
    /// A call of the present one has been answered.
    pub has_answered: bool,
    /// Its turn has ended in the middle of the script, and not by a refusal.
    pub is_broken_off: bool,
    /// Turns of this CLI that have had their last words, and whose end is still to be heard.
    pub ends_to_come: usize,
    /// Requests that wait for it to be over.
    pub waiting: usize,
    clis: BTreeSet<i32>,
    /// The flags of each of those.
    kinds: BTreeSet<Vec<String>>,
}

/// What a request of a main agent is to the present session.
#[derive(PartialEq)]
pub enum Arrival {
    GoesOn,
    /// The session is over, and its CLI has only something more to tell the model.
    Afterword,
    /// Another session, which must wait while the present one is under way.
    Another,
}

impl Sessions {
    pub fn begin_next(&mut self, follows_refusal: bool, calls: usize) {
        self.place = Place { number: self.place.number + 1, follows_refusal };
        (self.calls_before, self.has_answered, self.is_broken_off) = (calls, false, false);
    }

    pub fn talk_to(&mut self, cli: Option<i32>, argv: &[String]) {
        self.kinds.insert(flags(argv));
        if cli.is_some() && cli != self.cli {
            (self.cli, self.ends_to_come) = (cli, 0);
        }
        self.clis.extend(cli);
    }

    /// A CLI with flags that none has had before is no mere round of a loop.
    pub fn has_room_for(&self, cli: Option<i32>, argv: &[String]) -> bool {
        let is_new = cli.is_some_and(|cli| !self.clis.contains(&cli)) && self.kinds.contains(&flags(argv));
        self.place.number + 1 < MAX_PROMPTS && !(is_new && self.clis.len() >= MAX_CLIS)
    }
}

impl Arrival {
    pub fn of(request: &Request, cli: Option<i32>, further: FurtherPrompt, lane: &Lane, model: &Model) -> Self {
        let is_same_cli = cli.is_none() || cli == lane.sessions.cli;
        let is_same_conversation = further == FurtherPrompt::Never || lane.is_continued_by(request);
        let is_prompted = match further {
            FurtherPrompt::Never | FurtherPrompt::No => false,
            FurtherPrompt::Maybe => has_new_prompt(request, model),
            FurtherPrompt::Yes => true,
        };
        if lane.record.turns == 0 {
            Self::GoesOn
        } else if !is_same_cli || lane.sessions.is_broken_off || !is_same_conversation {
            Self::Another
        } else if !lane.is_over() {
            Self::GoesOn
        } else if is_prompted {
            Self::Another
        } else {
            Self::Afterword
        }
    }
}

/// Each flag with its value, but for what a loop changes in each round: prompts, numbers and paths.
fn flags(argv: &[String]) -> Vec<String> {
    let is_steady =
        |word: &&String| !word.contains(|next: char| next.is_whitespace() || next.is_ascii_digit() || next == '/');
    let pairs = argv.windows(2).filter(|pair| pair.iter().any(|word| word.starts_with('-')));
    pairs.map(|pair| &pair[1]).filter(is_steady).cloned().collect()
}

fn has_new_prompt(request: &Request, model: &Model) -> bool {
    let newest = request.prompts[request.newest_prompt_at..].to_owned();
    !model.notices.iter().fold(newest, |rest, notice| notice.remove_each(&rest)).trim().is_empty()
}
