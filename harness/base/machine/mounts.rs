//! What is mounted inside a directory. In a user namespace, the kernel lays no overlay over such a directory.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub fn mounts_below(directory: &Path) -> BTreeSet<PathBuf> {
    let table = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    directory.canonicalize().map(|real| below(&String::from_utf8_lossy(&table), &real)).unwrap_or_default()
}

fn below(table: &str, directory: &Path) -> BTreeSet<PathBuf> {
    let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
    let unescaped = |place: &str| escapes.iter().fold(place.to_owned(), |text, (from, to)| text.replace(from, to));
    let places = table.lines().filter_map(|line| line.split(' ').nth(4)).map(unescaped).map(PathBuf::from);
    places.filter(|place| place.starts_with(directory) && place != directory).collect()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn neither_the_directory_nor_its_neighbour_is_below_it() {
        let places = ["/usr/bin", "/usr/bin2/tool", r"/usr/bin/my\040tool"];
        let table = places.map(|place| format!("36 35 98:0 /source {place} rw - ext4 /dev/root rw\n")).concat();
        assert_eq!(Vec::from_iter(super::below(&table, Path::new("/usr/bin"))), [Path::new("/usr/bin/my tool")]);
    }
}
