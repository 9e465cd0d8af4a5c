//! Two launches at once.

use crate::base::WorldId;
use crate::base::error::Result;
use crate::catalog::Probe;
use crate::plan::Context;
use crate::plan::agenda::{Agenda, WorldSpec};
use crate::plan::sentinels::{self, Variation};
use crate::protocol::{Asks, Change};

pub fn ask(context: &Context, agenda: &mut Agenda, probe: &Probe, reasons: &[String]) -> Result<Asks> {
    let spec =
        WorldSpec { parallel: true, launches: vec![Vec::new(); 2], ..WorldSpec::new(WorldId::varied(probe.id())) };
    let change = Change::Circumstance { reasons: reasons.to_vec() };
    sentinels::ask(context, agenda, Variation::new(spec, "launch twice at once", change))
}
