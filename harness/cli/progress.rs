//! Shows runs as they go: a spinner on a terminal, and each result when its run ends.

use crate::base::process::complain;
use crate::base::text;
use crate::report;
use crate::run::Event;
use indicatif::{ProgressBar, ProgressStyle};
use std::time::Duration;

pub struct Progress {
    bar: ProgressBar,
    is_verbose: bool,
}

impl Progress {
    pub fn new(runs: usize) -> Self {
        let style = ProgressStyle::with_template("{spinner} {pos}/{len} {elapsed} {wide_msg}").expect("valid");
        let bar = ProgressBar::new(runs as u64).with_style(style);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Self { bar, is_verbose: false }
    }

    pub fn verbose(mut self, is_verbose: bool) -> Self {
        self.is_verbose = is_verbose;
        self
    }

    pub fn show(&self, event: Event) {
        match event {
            // A download takes long enough to be worth a plain line in a log.
            Event::Installing(message) if self.bar.is_hidden() => complain(text::printable(&message)),
            Event::Installing(message) | Event::Progress(message) => self.bar.set_message(text::printable(&message)),
            Event::Glance(..) => {}
            Event::Finished(run) => {
                self.count();
                let wants_rows = self.is_verbose || !run.selection.is_empty();
                let render = if wants_rows { report::text::run } else { report::brief::run };
                self.print(&(render(run, report::colour_wanted()) + "\n"));
            }
        }
    }

    pub fn count(&self) {
        self.bar.inc(1);
    }

    /// The evidence is stored, so a closed stdout loses nothing.
    pub fn print(&self, text: &str) {
        let _ = self.bar.suspend(|| super::print(text));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
