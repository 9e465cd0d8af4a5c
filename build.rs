#[path = "harness/release/starter/origin/checkout.rs"]
mod checkout;

use checkout::Origin;
use std::path::Path;

fn main() {
    // The catalogue is embedded, and a new file in it must trigger a rebuild too.
    println!("cargo::rerun-if-changed=probes");
    println!("cargo::rerun-if-changed=scenarios");
    let Origin { url, commit, is_modified } = origin();
    println!("cargo::rustc-env=SANDPROOF_ORIGIN_URL={}", url.unwrap_or_default());
    println!("cargo::rustc-env=SANDPROOF_ORIGIN_COMMIT={}", commit.unwrap_or_default());
    println!("cargo::rustc-env=SANDPROOF_ORIGIN_IS_MODIFIED={is_modified}");
}

/// For the workflow that `sandproof init` writes. A debug build goes without, or each commit would compile it again.
fn origin() -> Origin {
    if std::env::var("PROFILE").as_deref() != Ok("release") {
        return Origin::default();
    }
    let directory = std::env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it");
    let directory = Path::new(&directory);
    let in_git = |name| checkout::git(directory, &["rev-parse", "--git-path", name]);
    let watched = ["HEAD", "logs/HEAD", "config"].into_iter().filter_map(in_git);
    for path in watched.chain(checkout::SOURCES.map(str::to_owned)).filter(|path| directory.join(path).exists()) {
        println!("cargo::rerun-if-changed={path}");
    }
    Origin::of_checkout(directory)
}
