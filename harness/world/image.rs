//! A layout's files, taken from one world so that the next need not run git to have them.

use super::site::Site;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image(Vec<Entry>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    path: String,
    mode: u32,
    /// In hex. A directory has none.
    content: Option<String>,
}

impl Image {
    /// Takes every file and directory that the user can write, but for those of an empty world.
    pub(super) fn take(site: &Site, leave_out: &BTreeSet<String>) -> Result<Self> {
        let mut entries = Vec::new();
        for (path, metadata) in site.inventory().into_iter().filter(|(path, _)| !leave_out.contains(path)) {
            let content = metadata.is_file().then(|| fs::read(&path)).transpose()?.map(hex::encode);
            entries.push(Entry { path, mode: metadata.permissions().mode(), content });
        }
        Ok(Self(entries))
    }

    pub(super) fn unpack(&self) -> Result<()> {
        for Entry { path, mode, content } in &self.0 {
            match content {
                None => fs::create_dir_all(path)?,
                Some(content) => fs::write(path, hex::decode(content)?)?,
            }
            fs::set_permissions(path, Permissions::from_mode(*mode))?;
        }
        Ok(())
    }
}
