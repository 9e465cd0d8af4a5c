//! Shows runs as they go: a spinner on a terminal, and each table when its run ends.

use crate::base::process::complain;
use crate::base::text;
use crate::report;
use crate::run::Event;
use indicatif::{ProgressBar, ProgressStyle};
use std::time::Duration;

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(runs: usize) -> Self {
        let style = ProgressStyle::with_template("{spinner} {pos}/{len} {elapsed} {wide_msg}").expect("valid");
        let bar = ProgressBar::new(runs as u64).with_style(style);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Self(bar)
    }

    pub fn show(&self, event: Event) {
        match event {
            // A download takes long enough to be worth a plain line in a log.
            Event::Installing(message) if self.0.is_hidden() => complain(text::printable(&message)),
            Event::Installing(message) | Event::Progress(message) => self.0.set_message(text::printable(&message)),
            Event::Glance(..) => {}
            Event::Finished(run) => {
                self.count();
                self.print(&(report::text::run(run, report::colour_wanted()) + "\n"));
            }
        }
    }

    pub fn count(&self) {
        self.0.inc(1);
    }

    /// The evidence is stored, so a closed stdout loses nothing.
    pub fn print(&self, text: &str) {
        let _ = self.0.suspend(|| super::print(text));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
