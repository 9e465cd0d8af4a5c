//! The tools that the host advertises. They need no step: every launch shows them.

use crate::catalog::SubjectKind;
use crate::plan::Context;
use crate::protocol::{Asks, Skip};

pub fn ask(context: &Context) -> Asks {
    match context.scenario.subject.kind() {
        SubjectKind::Wrapper => Asks::Nothing(Skip::WrapperHasNoTools),
        SubjectKind::Flags | SubjectKind::Launcher => {
            let vouched = &context.scenario.file.harmless_tools;
            // A person's server may also lack its libraries, which nobody has mounted.
            let is_personal = context.scenario.personal.is_some();
            let servers = if is_personal { &context.found.servers } else { &context.found.silent_servers }.iter();
            let unknown = servers.filter(|server| !vouched.iter().any(|tool| tool.contains(*server)));
            Asks::KnownTools { silent_servers: unknown.cloned().collect() }
        }
    }
}
