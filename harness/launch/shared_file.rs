//! Tables lent to one of the user's TOML files for the length of a launch, where a host reads them nowhere else.
//!
//! The file is changed in place: replacing it would break a link, and lift the read-only mount that a running
//! sandbox has put over it.

use super::OnFile;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub struct Loan {
    path: PathBuf,
    /// The comment lines around the tables.
    marks: [String; 2],
}

impl Loan {
    pub fn make(path: &Path, tables: &str, id: &str) -> Result<Self, String> {
        let marks = [format!("\n# sandproof launch {id} added this, and removes it\n"), format!("\n# end of {id}\n")];
        let loan = Self { path: path.to_owned(), marks };
        path.parent().map_or(Ok(()), fs::create_dir_all).on("create", path)?;
        loan.take_back().on("change", path)?;
        let (file, text) = loan.open().on("change", path)?;
        let block = [&loan.marks[0], tables, &loan.marks[1]].concat();
        if let Err(error) = toml::from_str::<toml::Table>(&format!("{text}{block}")) {
            return Err(format!("cannot add the role's profile to {}; mend that file: {error}", path.display()));
        }
        let written = file.write_all_at(block.as_bytes(), text.len() as u64);
        written.inspect_err(|_| drop(file.set_len(text.len() as u64))).on("write", path)?;
        Ok(loan)
    }

    fn open(&self) -> io::Result<(File, String)> {
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(&self.path)?;
        file.lock()?;
        let mut text = String::new();
        file.read_to_string(&mut text)?;
        Ok((file, text))
    }

    fn take_back(&self) -> io::Result<()> {
        let (file, text) = self.open()?;
        let Some((before, rest)) = text.split_once(&self.marks[0]) else { return Ok(()) };
        let Some((_, after)) = rest.split_once(&self.marks[1]) else { return Ok(()) };
        let joins_lines =
            !before.is_empty() && !before.ends_with('\n') && !after.is_empty() && !after.starts_with('\n');
        let after = if joins_lines { format!("\n{after}") } else { after.to_owned() };
        file.write_all_at(after.as_bytes(), before.len() as u64)?;
        file.set_len((before.len() + after.len()) as u64)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // A profile that stays behind is one that no launch names.
        let _ = self.take_back();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_loans_leave_the_file_as_the_user_has_it() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("sandbox.toml");
        let own = "\u{feff}# mine\r\n[profiles.mine]\r\nx = 1";
        fs::write(&path, own).unwrap();
        let [one, two] = ["a", "b"].map(|id| Loan::make(&path, &format!("[profiles.{id}]\n"), id).unwrap());
        let profiles =
            || toml::from_str::<toml::Table>(&fs::read_to_string(&path).unwrap()).unwrap()["profiles"].clone();
        assert_eq!(profiles().as_table().unwrap().len(), 3);
        drop(one);
        assert!(profiles().get("a").is_none() && profiles().get("b").is_some());
        fs::write(&path, fs::read_to_string(&path).unwrap() + "[profiles.later]\n").unwrap();
        drop(two);
        assert_eq!(fs::read_to_string(&path).unwrap(), format!("{own}\n[profiles.later]\n"));
    }

    #[test]
    fn a_file_that_cannot_take_the_tables_is_left_alone() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "profiles = {}").unwrap();
        assert!(Loan::make(file.path(), "[profiles.a]\n", "a").is_err_and(|cause| cause.contains("mend that file")));
        assert_eq!(fs::read_to_string(&file).unwrap(), "profiles = {}");
    }
}
