//! An entry of a list that a role and a scenario both add to.

use super::Source;
use crate::base::Rendered;
use crate::base::error::Result;
use std::sync::Arc;

/// With the place where it is written.
#[derive(Clone, Debug)]
pub struct Listed {
    pub text: String,
    source: Arc<Source>,
    key: &'static str,
    index: usize,
}

impl Listed {
    pub(super) fn all(source: &Source, key: &'static str, texts: &[String]) -> Vec<Self> {
        let source = Arc::new(source.clone());
        let listed = |(index, text): (usize, &String)| Self { text: text.clone(), source: source.clone(), key, index };
        texts.iter().enumerate().map(listed).collect()
    }

    pub fn place<T>(&self, rendered: Rendered<T>) -> Result<T> {
        self.source.place(&[self.key, &self.index.to_string()], rendered)
    }

    /// It stands in a file of the user's.
    pub fn is_users(&self) -> bool {
        self.source.directory.is_some()
    }
}
