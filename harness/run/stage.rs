//! Makes worlds take place, as many at once as the pool allows.

use super::memo::Memo;
use super::pool::Pool;
use super::{Event, Listener};
use crate::base::error::Result;
use crate::base::{LayoutName, WorldId};
use crate::install::Installed;
use crate::plan::{Plan, WorldSpec};
use crate::protocol::{Orders, WorldRecord, WorldReply};
use crate::world::{self, Image};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

pub struct Stage<'a> {
    pub memo: Memo,
    listener: Listener<'a>,
    /// Runs share it, so that the last run does not leave cores idle.
    pool: Pool,
    images: Mutex<BTreeMap<LayoutName, Arc<Image>>>,
}

impl<'a> Stage<'a> {
    pub fn new(memo: Memo, workers: usize, listener: Listener<'a>) -> Result<Self> {
        Ok(Self { memo, listener, pool: Pool::new(workers)?, images: Mutex::default() })
    }

    /// A reply for each world that was started.
    ///
    /// A subject that had to be stopped in the main trial would hang in every launch, so then no further one starts.
    pub fn all(
        &self,
        plan: &Plan,
        installed: Option<&Installed>,
        specs: &[WorldSpec],
        on_each: &(dyn Fn(&WorldId, &WorldRecord) + Sync),
    ) -> Vec<(WorldId, Result<WorldReply>)> {
        let is_hopeless = AtomicBool::new(false);
        let replies = self.pool.map(specs, |_, spec| {
            if is_hopeless.load(Ordering::Relaxed) {
                return None;
            }
            let reply = self.one(plan, installed, spec);
            reply.iter().for_each(|reply| on_each(&spec.id, &reply.record));
            let was_stopped = |reply: &WorldReply| reply.record.launches.iter().any(|launch| launch.stopped.is_some());
            if spec.id == WorldId::trial() && reply.as_ref().ok().is_none_or(was_stopped) {
                is_hopeless.store(true, Ordering::Relaxed);
            }
            Some((spec.id.clone(), reply))
        });
        replies.into_iter().flatten().collect()
    }

    fn one(&self, plan: &Plan, installed: Option<&Installed>, spec: &WorldSpec) -> Result<WorldReply> {
        let orders = plan.orders(spec, installed)?;
        (self.listener)(Event::Progress(format!("{}: {}", plan.title(), spec.id)));
        match world::run(&orders, &*self.image(&orders)?) {
            // A machine that cannot be degraded spoils that probe alone.
            Err(error) if spec.without.is_some() => {
                let record = WorldRecord { error: Some(error.message), ..WorldRecord::default() };
                Ok(WorldReply { record, ..WorldReply::default() })
            }
            outcome => outcome,
        }
    }

    fn image(&self, orders: &Orders) -> Result<Arc<Image>> {
        let mut images = self.images.lock().expect("not poisoned");
        if let Some(image) = images.get(&orders.layout.name) {
            return Ok(image.clone());
        }
        let key = self.memo.key(&orders.layout);
        let make = || world::make_image(orders).inspect(|image| self.memo.put(&key, image));
        let image = Arc::new(self.memo.get(&key).map_or_else(make, Ok)?);
        images.insert(orders.layout.name.clone(), image.clone());
        Ok(image)
    }
}
