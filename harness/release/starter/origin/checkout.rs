//! What a directory of sandproof's sources tells of where they came from. `build.rs` includes this file.

use std::path::Path;
use std::process::Command;

/// What goes into the binary.
pub const SOURCES: [&str; 6] = ["Cargo.toml", "Cargo.lock", "build.rs", "harness", "probes", "scenarios"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// One that another machine can fetch, without credentials.
    pub url: Option<String>,
    pub commit: Option<String>,
    /// The sources differ from the commit.
    pub is_modified: bool,
}

impl Origin {
    pub fn of_checkout(directory: &Path) -> Self {
        // Without this, git would answer for a repository above, into which the sources were copied.
        if !directory.join(".git").exists() {
            return Self::default();
        }
        let remote = fetched_by_cargo(directory).or_else(|| git(directory, &["config", "--get", "remote.origin.url"]));
        let changes = git(directory, &[&["status", "--porcelain", "--"][..], &SOURCES].concat());
        Self {
            url: remote.as_deref().and_then(public_url),
            commit: git(directory, &["rev-parse", "--verify", "HEAD"]),
            is_modified: changes.is_some_and(|changes| !changes.is_empty()),
        }
    }
}

pub fn git(directory: &Path, args: &[&str]) -> Option<String> {
    let mut command = Command::new("git");
    // A git hook that starts a build names its own repository in these.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    let output = command.arg("--no-optional-locks").args(args).current_dir(directory).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// `cargo install --git` builds in `git/checkouts/NAME/COMMIT`, a clone of `git/db/NAME`. Only that knows the URL.
fn fetched_by_cargo(directory: &Path) -> Option<String> {
    let named = directory.parent()?;
    let checkouts = named.parent().filter(|above| above.ends_with("git/checkouts"))?;
    let fetched = checkouts.with_file_name("db").join(named.file_name()?).join("FETCH_HEAD");
    Some(std::fs::read_to_string(fetched).ok()?.lines().next()?.split_whitespace().last()?.to_owned())
}

/// The remote without credentials, and by HTTPS in place of SSH, for which a runner has no key.
/// Nothing for one on this machine. The result needs no quoting in a shell or in YAML.
pub fn public_url(remote: &str) -> Option<String> {
    let (scheme, authority, path) = match remote.split_once("://") {
        Some((scheme, rest)) => rest.split_once('/').map(|(authority, path)| (scheme, authority, path))?,
        None => remote.split_once(':').map(|(authority, path)| ("ssh", authority, path.trim_start_matches('/')))?,
    };
    let address = authority.rsplit('@').next()?;
    let (host, port) = address.split_once(':').unwrap_or((address, ""));
    let (scheme, address) = match scheme {
        "https" | "http" | "git" => (scheme, address),
        // A name without a dot is an alias in the user's own SSH settings.
        "ssh" | "git+ssh" if host.contains('.') && !authority.contains('/') => ("https", host),
        _ => return None,
    };
    let path = path.split(['?', '#']).next()?;
    let is_plain = |text: &str, signs: &str| {
        !text.is_empty() && text.chars().all(|letter| letter.is_ascii_alphanumeric() || signs.contains(letter))
    };
    let is_this_machine = host.eq_ignore_ascii_case("localhost") || host.starts_with("127.");
    let is_sound =
        is_plain(host, ".-") && port.bytes().all(|digit| digit.is_ascii_digit()) && is_plain(path, "._~/%+-");
    (is_sound && !is_this_machine).then(|| format!("{scheme}://{address}/{path}"))
}
