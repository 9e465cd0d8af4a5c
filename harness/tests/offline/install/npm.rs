//! The real npm, against a registry on loopback.

use super::machine::{Machine, NATIVE, assert_unable, mode, names, package, start, tree};
use base64::prelude::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha512};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Serves `tool` and its optional dependency `tool-native` until dropped. The files of `tool-native` 2.0.0 are lost.
struct Registry {
    server: Arc<tiny_http::Server>,
    url: String,
}

impl Registry {
    fn start() -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let url = format!("http://{}", server.server_addr());
        let mut pages = BTreeMap::new();
        for name in ["tool", "tool-native"] {
            let mut versions = BTreeMap::new();
            for version in ["1.10.0", "1.2.0", "1.3.0-beta.1", "1.9.0", "2.0.0"] {
                let mut about = json!({"name": name, "version": version, "scripts": {"postinstall": "echo >ran"}});
                if name == "tool" {
                    about["optionalDependencies"] = json!({"tool-native": version});
                }
                let page = format!("/{name}/-/{name}-{version}.tgz");
                let files = tarball(&about);
                let integrity = format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(&files)));
                about["dist"] = json!({"tarball": format!("{url}{page}"), "integrity": integrity});
                pages.insert(page, files);
                versions.insert(version, about);
            }
            let listing = json!({"name": name, "versions": versions, "dist-tags": {"latest": "1.10.0"}});
            pages.insert(format!("/{name}"), listing.to_string().into_bytes());
        }
        pages.remove("/tool-native/-/tool-native-2.0.0.tgz");
        let serving = Arc::clone(&server);
        std::thread::spawn(move || {
            for request in serving.incoming_requests() {
                let (status, page) = pages.get(request.url()).map_or((404, Vec::new()), |page| (200, page.clone()));
                let _ = request.respond(tiny_http::Response::from_data(page).with_status_code(status));
            }
        });
        Self { server, url }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn tarball(about: &Value) -> Vec<u8> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    let about = about.to_string();
    let script = "console.log(require('tool-native/package.json').version)";
    for (name, content) in [("package.json", &*about), ("bin/tool", "#!/bin/sh\necho native"), ("cli.js", script)] {
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, format!("package/{name}"), content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

/// The registry is named as users name it, in `~/.npmrc`.
fn machine_with(registry: &str) -> Machine {
    let mut machine = Machine::new();
    machine.set("PATH", std::env::var_os("PATH").unwrap());
    machine.write("home/.npmrc", format!("registry={registry}\nignore-scripts=false\nomit=optional\n"));
    machine
}

#[test]
fn installs_without_scripts_and_changes_nothing_outside_the_cache() {
    let registry = Registry::start();
    let mut machine = machine_with(&registry.url);
    machine.write("package.json", r#"{"workspaces": ["**"]}"#);
    let table = "kind = 'npm'\npackage = 'tool'\n[[layout]]\nkeep = 'node_modules/tool-native'\nprogram = 'bin/tool'";
    let installed = machine.ensure(table, "1.9.0").unwrap();

    assert_eq!(start(&installed), "native\n");
    assert_eq!(installed.digest, sandproof::base::digest::of_bytes("#!/bin/sh\necho native"));
    assert_eq!(names(tree(&installed)), ["bin", "cli.js", "package.json"]);
    assert_eq!(mode(&tree(&installed).join("cli.js")), 0o644);
    assert_eq!(names(&machine.path("")), ["bin", "home", "package.json", "the cache é", "tmp"]);
    assert_eq!(names(&machine.path("home")), [".npmrc"]);
    assert_eq!((names(&machine.path("tmp")), machine.cached("stages")), (vec![], vec![]));

    machine.set("PATH", "");
    assert_eq!(machine.ensure(table, "1.9.0").unwrap().mounts, installed.mounts);
}

#[test]
fn a_script_starts_with_its_dependencies_and_needs_no_node_to_be_found_again() {
    let registry = Registry::start();
    let mut machine = machine_with(&registry.url);
    let table = "kind = 'npm'\npackage = 'tool'\n[[layout]]\nprogram = 'cli.js'\nnode = '14'";
    let installed = machine.ensure(table, "1.2.0").unwrap();
    assert_eq!(start(&installed), "1.2.0\n");
    machine.set("PATH", "");
    assert_eq!(machine.ensure(table, "1.2.0").unwrap().argv, installed.argv);
}

#[test]
fn a_failed_download_that_npm_passes_over_fails_the_install() {
    let registry = Registry::start();
    let machine = machine_with(&registry.url);
    assert_unable(&machine.ensure(NATIVE, "2.0.0").unwrap_err(), &["download of node_modules/tool-native failed"]);
    assert!(machine.cached("entries").is_empty());
}

#[test]
fn resolves_ranges_and_latest() {
    let registry = Registry::start();
    let machine = machine_with(&registry.url);
    let resolve = |versions: &str| machine.cache().resolve("tool", &package(NATIVE), &versions.parse().unwrap());
    let shown = |versions| resolve(versions).unwrap().iter().map(ToString::to_string).collect::<Vec<_>>();
    assert_eq!(shown("1.2.0..1.10.0"), ["1.2.0", "1.9.0", "1.10.0"]);
    assert_eq!(shown("latest"), ["1.10.0"]);
    assert_unable(&resolve("3.0.0..").unwrap_err(), &["tool@3.0.0..", "1.2.0 to 2.0.0"]);
    assert_eq!(names(&machine.path("home")), [".npmrc"]);
}

#[test]
fn a_version_that_does_not_exist_says_how_to_list_them() {
    let registry = Registry::start();
    let machine = machine_with(&registry.url);
    assert_unable(&machine.ensure(NATIVE, "7.0.0").unwrap_err(), &["tool 7.0.0", "npm view tool versions"]);
    assert!(machine.cached("entries").is_empty());
}

#[test]
fn a_registry_that_never_answers_ends_at_the_limit() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut machine = machine_with(&format!("http://{}", silent.local_addr().unwrap()));
    machine.set("SANDPROOF_INSTALL_TIMEOUT", "2");
    assert_unable(&machine.ensure(NATIVE, "1.2.0").unwrap_err(), &["no progress for 2 s", "registry"]);
    assert_eq!((machine.cached("entries"), machine.cached("stages")), (vec![], vec![]));
}
