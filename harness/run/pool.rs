//! A fixed number of threads that take work in the order in which it comes.

use crate::base::error::{Error, Result};
use std::sync::mpsc;

pub struct Pool(rayon::ThreadPool);

impl Pool {
    pub fn new(threads: usize) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.max(1)).build();
        pool.map(Self).map_err(|error| Error::unable(format!("cannot start threads: {error}")))
    }

    /// The results keep the order of `items`. The caller only waits, so it never takes up another caller's work.
    pub fn map<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(usize, &T) -> R + Sync) -> Vec<R> {
        let (sender, receiver) = mpsc::channel();
        let work = &work;
        let mut results: Vec<(usize, R)> = self.0.in_place_scope_fifo(|scope| {
            for (index, item) in items.iter().enumerate() {
                let sender = sender.clone();
                scope.spawn_fifo(move |_| drop(sender.send((index, work(index, item)))));
            }
            drop(sender);
            receiver.iter().collect()
        });
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}
