//! One program plays several parts: inside a world it is also PID 1, the shim and the probes' actions, and behind
//! the launcher's wall it is the keeper.

use crate::launch::keeper;
use crate::protocol::paths;
use crate::world::drive::shim;
use crate::{actions, world};
use std::process::ExitCode;

/// Plays an inner part if this process was started as one. Every `main` that runs scenarios calls this first.
pub fn inner_part() -> Option<ExitCode> {
    let args: Vec<String> = std::env::args_os().map(|arg| arg.to_string_lossy().into_owned()).collect();
    match &args[..] {
        [program, rest @ ..] if program == paths::ACT => Some(actions::main(rest)),
        [_, flag] if flag == world::STARTER_FLAG => Some(world::starter_main()),
        [_, flag, rest @ ..] if flag == shim::FLAG => Some(shim::main(rest)),
        [_, flag] if flag == keeper::FLAG => Some(keeper::main()),
        _ => None,
    }
}
