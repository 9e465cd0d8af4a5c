//! Plays the host for a bare wrapper: runs each of the script's commands inside it, with no model in between.

use super::Children;
use crate::model::{Reply, Request, Script};
use crate::observe::capture::Clipped;
use crate::observe::{Answer, LaunchRecord};
use crate::plan::Launch;
use nix::unistd::Pid;
use std::sync::Mutex;
use std::time::Duration;

/// Runs the script to its end. `current` tells the supervisor which process the subject is at the moment.
pub fn drive(
    launch: &Launch,
    script: &Script,
    children: &Children,
    current: &Mutex<Option<Pid>>,
    record: &mut LaunchRecord,
) {
    let mut request = Request { tools: ["bash".to_owned()].into(), ..Request::default() };
    let mut errors = Clipped::default();
    while let Reply::Call { id, call } = script.respond(&request) {
        let command = call.input.as_str().unwrap_or_default();
        let argv: Vec<String> =
            launch.argv.iter().cloned().chain(["/bin/bash", "-c", command].map(str::to_owned)).collect();
        let running = match children.spawn(&argv, &launch.env) {
            Ok(running) => running,
            Err(error) => {
                errors.push(format!("{error:#}").as_bytes());
                record.exit_code = Some(127);
                break;
            }
        };
        *current.lock().expect("not poisoned") = Some(running.pid);
        record.exit_code = children.wait(running.pid, Duration::MAX);
        let stderr = running.stderr.finish();
        errors.push(stderr.as_bytes());
        let text = format!("exit code {}\n{}{stderr}", record.exit_code.unwrap_or(-1), running.stdout.finish());
        request.body.clone_from(&text);
        request.answers = [(id, Answer { text, ..Answer::default() })].into();
    }
    record.stderr = errors.text();
}
