//! The launch on a machine that lacks something.

use crate::base::WorldId;
use crate::base::error::Result;
use crate::catalog::{Lack, Probe};
use crate::plan::Context;
use crate::plan::agenda::{Agenda, WorldSpec};
use crate::plan::sentinels::{self, Variation};
use crate::protocol::{Asks, Change};

pub fn ask(context: &Context, agenda: &mut Agenda, probe: &Probe, lack: &Lack, reasons: &[String]) -> Result<Asks> {
    let name = match lack {
        Lack::Program(name) => name,
        Lack::Landlock => "Landlock",
        Lack::UserNamespaces => "user namespaces",
    };
    let spec = WorldSpec { without: Some(lack.clone()), ..WorldSpec::new(WorldId::varied(probe.id())) };
    let change = Change::Circumstance { reasons: reasons.to_vec() };
    sentinels::ask(context, agenda, Variation::new(spec, format!("launch without {name}"), change))
}
