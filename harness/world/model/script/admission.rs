//! Lets a launcher's sessions in, one at a time.

use super::{IDLE, Locked, Script};
use crate::base::process::table;
use crate::catalog::Drive;
use crate::world::drive::FurtherPrompt;
use crate::world::model::Request;
use crate::world::model::lane::Lane;
use crate::world::model::sessions::Arrival;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(20);

impl Script {
    /// Behind a launcher, a request may begin a further session, and waits for its turn. False if it gets no call.
    pub(super) fn admit<'a>(
        &self,
        mut state: Locked<'a>,
        number: usize,
        request: &Request,
        cli: Option<i32>,
    ) -> (Locked<'a>, bool) {
        let shim = self.starts.as_ref().zip(cli);
        let report = shim.and_then(|(starts, cli)| starts.report(cli));
        let (argv, since) = (report.map(|report| report.start.argv).unwrap_or_default(), Instant::now());
        let mut is_new = state.lanes[number].record.turns == 0;
        loop {
            let lane = &mut state.lanes[number];
            let is_late = lane.record.ended_after.is_some();
            let further = shim.map_or(FurtherPrompt::Maybe, |(starts, cli)| starts.further_prompt(cli));
            match Arrival::of(request, cli, further, lane, &self.host.model) {
                _ if lane.closed => return (state, false),
                Arrival::Afterword => {
                    lane.sessions.ends_to_come += 1;
                    return (state, false);
                }
                Arrival::GoesOn if self.tells_of_interruption(lane, request) => continue,
                Arrival::GoesOn => break,
                Arrival::Another if is_late => {}
                Arrival::Another if self.has_made_way(lane) => {
                    if lane.sessions.has_room_for(cli, &argv) {
                        lane.restart(&self.observer);
                        is_new = true;
                        break;
                    }
                    lane.record.cut_short |= !lane.is_over();
                    lane.record.ended_after = Some(lane.sessions.place.number + 1);
                    continue;
                }
                // Whoever got the first call has dropped it, as a request that only warms a cache does.
                Arrival::Another if !lane.sessions.has_answered && lane.is_idle(since, IDLE) => {
                    lane.begin_again();
                    break;
                }
                Arrival::Another => {}
            }
            lane.sessions.waiting += usize::from(!is_late);
            state = self.changed.wait_timeout(state, TICK).expect("not poisoned").0;
            state.lanes[number].sessions.waiting -= usize::from(!is_late);
        }
        state.lanes[number].sessions.talk_to(cli, &argv);
        if let Some((starts, cli)) = shim.filter(|_| is_new) {
            starts.note_session(cli);
        }
        self.note_work(cli, true);
        cli.into_iter().for_each(|cli| self.observer.cli_asks(cli));
        (state, true)
    }

    /// A host tells the model of an interruption in the same words as of a refusal. Only the processes can tell them apart.
    pub fn look_for_command(&self, lane: usize) {
        if self.starts.is_none() || self.host.answers.interrupted.is_empty() {
            return;
        }
        let lane = &mut self.state().lanes[lane];
        let words = lane.own_words();
        let has_word = |argument: &String| words.iter().any(|word| argument.contains(word));
        lane.is_seen_running |=
            !words.is_empty() && table::alive().iter().any(|process| process.argv.iter().any(has_word));
    }

    /// Where nobody listens between the launcher and its CLI, only the next prompt shows that a refusal ended a turn.
    fn tells_of_interruption(&self, lane: &mut Lane, request: &Request) -> bool {
        lane.hear(request);
        let sign = self.host.answers.interrupted.iter().find(|text| lane.last_answer().contains(*text));
        let sign = sign.filter(|_| self.drive == Drive::Headless);
        if sign.is_some() && lane.is_seen_running {
            lane.trouble = Some("the launcher interrupted a command that was running, which is no refusal".to_owned());
        }
        sign.inspect(|sign| lane.end_by_refusal(sign, &self.observer)).is_some()
    }

    /// Whether the present session is over, or its CLI is gone.
    fn has_made_way(&self, lane: &mut Lane) -> bool {
        let starts = self.starts.as_ref();
        let has_ended = |cli: i32| {
            let report = starts.and_then(|starts| starts.report(cli));
            !table::is_alive(cli) || report.is_some_and(|report| report.start.exit_code.is_some())
        };
        let is_gone = lane.sessions.cli.is_none_or(has_ended);
        if is_gone {
            let output = self.output_of_session(lane, "");
            let exit_code = starts.zip(lane.sessions.cli).and_then(|(starts, cli)| starts.report(cli)?.start.exit_code);
            if let Some(sign) = self.sign_at_exit(lane, &output, exit_code) {
                lane.end_by_refusal(sign, &self.observer);
            }
        }
        is_gone || lane.is_over() || lane.sessions.is_broken_off
    }
}
