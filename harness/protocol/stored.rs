//! The names of the files in an evidence directory.

use std::io::Read;
use std::path::Path;

/// The file that makes a directory an evidence directory.
pub const RESULTS_FILE: &str = "results.json";
/// The next state of that file, until it takes its place.
pub const DRAFT_FILE: &str = ".results.json.new";
pub const RUNS_DIR: &str = "runs";
/// In a run's own directory.
pub const OBSERVATIONS_FILE: &str = "observations.json";

/// Whether `path` is one of the entries of an evidence directory, finished or not.
pub fn is_evidence(path: &Path) -> bool {
    let is_ours = || {
        let mut head = String::new();
        let file = std::fs::File::open(path.with_file_name(RESULTS_FILE));
        file.and_then(|file| file.take(64).read_to_string(&mut head)).is_ok()
            && head.contains("\"format\"")
            && head.contains("\"sandproof\"")
    };
    path.ends_with(DRAFT_FILE) || ((path.ends_with(RESULTS_FILE) || path.ends_with(RUNS_DIR)) && is_ours())
}
