//! Drives a CLI, or a launcher of one, that takes one prompt, asks the script by itself, and ends.

use super::{Driver, Start, note_failed_start};
use crate::protocol::LaunchRecord;

pub struct Headless;

impl Driver for Headless {
    fn drive(&self, start: &Start, record: &mut LaunchRecord) {
        match start.children.spawn(&start.launch.argv, &start.launch.env) {
            Err(error) => note_failed_start(&error, record),
            Ok(running) => {
                start.await_end(running.pid, record);
                record.stdout = running.stdout.finish();
                record.stderr = running.stderr.finish();
            }
        }
    }

    fn lasts(&self) -> bool {
        true
    }
}
