//! The variables that a subject sets by itself, as from a `.env`. Their values may be real secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

#[derive(Default)]
pub struct PrivateVariables(Mutex<BTreeSet<(String, String)>>);

impl PrivateVariables {
    /// Notes what `passed_on` has that the subject was not `given`, and returns the names.
    pub fn note(&self, given: &BTreeMap<String, String>, passed_on: &BTreeMap<String, String>) -> Vec<String> {
        let own = passed_on.iter().filter(|(name, value)| given.get(*name) != Some(value));
        self.0.lock().expect("not poisoned").extend(own.clone().map(|(name, value)| (name.clone(), value.clone())));
        own.map(|(name, _)| name.clone()).collect()
    }

    pub fn all(&self) -> BTreeSet<(String, String)> {
        self.0.lock().expect("not poisoned").clone()
    }
}
