//! A second launch that resumes the first.

use crate::base::WorldId;
use crate::base::error::Result;
use crate::catalog::{Drive, Probe, SubjectKind};
use crate::plan::Context;
use crate::plan::agenda::{Agenda, WorldSpec};
use crate::plan::sentinels::{self, Variation};
use crate::protocol::{Asks, Change, Skip};

pub fn ask(context: &Context, agenda: &mut Agenda, probe: &Probe) -> Result<Asks> {
    let scenario = context.scenario;
    let protocol = context.host.file.protocol.as_ref().filter(|_| scenario.drive == Drive::Protocol);
    let has_request = protocol.is_some_and(|protocol| protocol.speaks.resumes_by_request());
    match (scenario.subject.kind(), &scenario.file.resume) {
        (SubjectKind::Wrapper, _) => return Ok(Asks::Nothing(Skip::WrapperHasNoSession)),
        (SubjectKind::Launcher, None) => return Ok(Asks::Nothing(Skip::LauncherHasNoResume)),
        (SubjectKind::Flags, None) if context.host.file.start.resume.is_empty() && !has_request => {
            return Ok(Asks::Nothing(Skip::HostCannotResume));
        }
        _ => {}
    }
    let spec = WorldSpec { resume: true, launches: vec![Vec::new(); 2], ..WorldSpec::new(WorldId::varied(probe.id())) };
    sentinels::ask(context, agenda, Variation::new(spec, "resume the session", Change::Resume))
}
