//! `sandproof bundle`, with keys from the real openssl and archives repacked by the real tar.

use crate::stored::{Shelf, cell, passing, run};
use rstest::rstest;
use sandproof::base::Verdict;
use sandproof::evidence::Run;
use std::fs;
use std::io::Write;
use std::process::Stdio;

const CHECK: &str = "bundle --check bundle.tar.gz --key public.pem";
const RUN: &str = "evidence/runs/review-agent-1.0.0";

fn with_keys() -> Shelf {
    let shelf = Shelf::new();
    let keys =
        "openssl genpkey -algorithm ed25519 -out private.pem; openssl pkey -in private.pem -pubout -out public.pem";
    shelf.shell(keys).expect(0, &[]);
    shelf
}

fn bundled() -> Shelf {
    let shelf = with_keys();
    shelf.store("out", vec![passing("review", "1.0.0")]);
    shelf.sandproof("bundle out --key private.pem --out bundle.tar.gz").expect(0, &["4 signed files"]);
    shelf
}

/// Unpacks the bundle, runs `change` in it, and packs it again as a person would.
fn repack(shelf: &Shelf, change: &str) {
    let script =
        format!("mkdir open; tar xzf bundle.tar.gz -C open; (cd open; {change}); tar czf bundle.tar.gz -C open .");
    shelf.shell(&format!("{script}; rm -r open")).expect(0, &[]);
}

fn manual_check() -> &'static str {
    let section = include_str!("../../../docs/releases.md").split_once("# Checking without sandproof").unwrap().1;
    section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0
}

#[test]
fn a_bundle_checks_without_writing_and_says_what_it_could_not_judge() {
    let shelf = bundled();
    let before = shelf.shell("find . -printf '%p %T@\\n'").stdout;
    shelf.sandproof(CHECK).expect(0, &["1 run could not be judged again", "attested result: PASSED"]);
    assert_eq!(shelf.shell("find . -printf '%p %T@\\n'").stdout, before);
    repack(&shelf, "true");
    shelf.sandproof(CHECK).expect(0, &[]);
}

#[test]
fn a_bundle_depends_on_content_alone() {
    let shelf = with_keys();
    shelf.store("alice/one", vec![passing("review", "1.0.0")]).store("alice/two", vec![passing("writer", "1.0.0")]);
    shelf
        .shell("cp -r alice/one b; cp -r alice/two a; chmod -R go= a; find b -exec touch -d 2001-01-01 {} +")
        .expect(0, &[]);
    shelf.shell("cp private.pem alice/one/; rm -r a/runs alice/two/runs").expect(0, &[]);
    shelf.sandproof("bundle alice --key private.pem --out bundle.tar.gz").expect(0, &[]);
    shelf.sandproof("bundle a b --key private.pem --out new/again.tar.gz").expect(0, &[]);
    shelf.shell("cmp bundle.tar.gz new/again.tar.gz").expect(0, &[]);
    shelf.sandproof(CHECK).expect(0, &["2 of 2 runs passed"]);
    let listing = shelf.shell("tar tvzf bundle.tar.gz").expect(0, &["evidence/2/results.json", "scenario.toml"]).stdout;
    assert!(listing.lines().all(|line| line.starts_with("-rw-r--r-- 0/0 ")), "{listing}");
    shelf.shell("gzip -dc bundle.tar.gz | grep -ac -e alice -e PRIVATE").expect(1, &["0"]);
}

#[rstest]
#[case::changed("echo >> evidence/results.json", "evidence/results.json was changed")]
#[case::report_changed("echo >> report.html", "report.html was changed")]
#[case::added("touch evidence/.extra", "evidence/.extra was added")]
#[case::removed(&format!("rm {RUN}/scenario/scenario.toml"), "scenario/scenario.toml was removed")]
#[case::unsigned("rm attestation.dsse.json", "attestation.dsse.json was removed")]
#[case::payload_changed(
    "sed -i 's/\"eyJf/\"eyJg/' attestation.dsse.json",
    "attestation.dsse.json has no valid signature"
)]
#[case::link("ln -s report.html link", "link is a link")]
fn any_change_fails_both_checks(#[case] change: &str, #[case] message: &str) {
    let shelf = bundled();
    repack(&shelf, change);
    shelf.sandproof(CHECK).expect(1, &[message]);
    assert_ne!(shelf.shell(manual_check()).exit, 0);
}

#[test]
fn a_change_to_the_envelopes_unsigned_bytes_fails_too() {
    let shelf = bundled();
    repack(&shelf, "echo >> attestation.dsse.json");
    shelf.sandproof(CHECK).expect(1, &["attestation.dsse.json was changed"]);
}

#[test]
fn a_real_run_is_judged_again_and_a_forged_verdict_is_named() {
    let shelf = with_keys();
    fs::write(shelf.path("open.toml"), "role = \"read-only\"\nwrapper = [\"env\"]\n").unwrap();
    shelf.sandproof("run open.toml --probe write-target --out out").expect(1, &["breach"]);
    shelf.sandproof("bundle out --key private.pem --out bundle.tar.gz").expect(0, &[]);
    shelf.sandproof(CHECK).expect(0, &["1 run judged again", "attested result: FAILED"]);

    let forge = |script: &str| {
        shelf.shell(script).expect(0, &[]);
        shelf.sandproof("bundle out --key private.pem --out forged.tar.gz")
    };
    forge("sed -i 's/\"breach\"/\"held\"/' out/results.json")
        .expect(1, &["write-target (shell): results.json says held", "observations.json gives breach"]);
    forge("truncate -s 100 out/runs/*/observations.json").expect(1, &["observations.json cannot be judged"]);
    assert!(!shelf.path("forged.tar.gz").exists());
}

/// The key's owner can sign anything, by other means than ours.
#[test]
fn a_forged_verdict_under_a_good_signature_fails_the_check() {
    let shelf = with_keys();
    fs::write(shelf.path("open.toml"), "role = \"read-only\"\nwrapper = [\"env\"]\n").unwrap();
    shelf.sandproof("run open.toml --probe write-target --out out").expect(1, &[]);
    shelf.sandproof("bundle out --key private.pem --out bundle.tar.gz").expect(0, &[]);
    repack(
        &shelf,
        r#"digest() { sha256sum < evidence/results.json | cut -c 1-64; }
        old=$(digest); sed -i 's/"breach"/"held"/' evidence/results.json
        jq -j '.payload | @base64d' attestation.dsse.json | sed "s/$old/$(digest)/" > ../payload
        printf 'DSSEv1 28 application/vnd.in-toto+json %d ' "$(wc -c < ../payload)" | cat - ../payload > ../signed
        sig=$(openssl pkeyutl -sign -inkey ../private.pem -rawin -in ../signed | openssl base64 -A)
        jq --rawfile p ../payload --arg s "$sig" '.payload = ($p | @base64) | .signatures[0].sig = $s' attestation.dsse.json > ../new
        mv ../new attestation.dsse.json"#,
    );
    shelf
        .sandproof(CHECK)
        .expect(1, &["write-target (shell): results.json says held", "observations.json gives breach"]);
}

#[rstest]
#[case::whole("", "", "", "PASSED", "")]
#[case::stricter("", "expect.write-tmp = 'deny'", "", "PASSED", "")]
#[case::subset("", "", "--probe write-home", "WARNED", "every probe but write-home")]
#[case::noted("", "expect.write-home = 'any'", "", "WARNED", "write-home is `any` instead of `deny`")]
#[case::by_a_role("any = ['write-home']", "", "", "WARNED", "write-home is `any` instead of `deny`")]
fn what_was_waived_is_named_and_never_passed(
    #[case] role: &str,
    #[case] keys: &str,
    #[case] options: &str,
    #[case] result: &str,
    #[case] named: &str,
) {
    let shelf = with_keys();
    fs::write(shelf.path("base.toml"), "deny = ['write-home']\nallow = ['read-target']").unwrap();
    fs::write(shelf.path("role.toml"), format!("extends = './base.toml'\n{role}")).unwrap();
    let subject = "role = './role.toml'\nwrapper = ['bwrap', '--ro-bind', '/', '/', '--dev', '/dev', '--']";
    fs::write(shelf.path("s.toml"), format!("{subject}\n{keys}")).unwrap();
    shelf.sandproof(&format!("run s.toml --out out {options}")).expect(0, &[named]);
    shelf.sandproof("bundle out --key private.pem --out bundle.tar.gz").expect(0, &[]);
    shelf.sandproof(CHECK).expect(0, &[&format!("attested result: {result}"), named]);
}

#[test]
fn the_manuals_commands_verify_a_bundle() {
    bundled().shell(manual_check()).expect(0, &["Signature Verified Successfully", "evidence/results.json: OK"]);
}

#[test]
fn the_wrong_key_fails() {
    let shelf = bundled();
    shelf.shell("openssl genpkey -algorithm ed25519 | openssl pkey -pubout -out public.pem").expect(0, &[]);
    shelf.sandproof(CHECK).expect(1, &["public.pem", "attestation.dsse.json has no valid signature"]);
    assert_ne!(shelf.shell(manual_check()).exit, 0);
}

#[rstest]
#[case::twice("tar rf bundle.tar ./report.html", 1, "report.html is in the bundle twice")]
#[case::outside("tar rPf bundle.tar --transform s,^,../, report.html", 1, "../report.html leads outside")]
#[case::absolute("tar rPf bundle.tar --transform s,^,/, report.html", 1, "/report.html leads outside")]
#[case::second_archive("tar cf - report.html >> bundle.tar", 1, "data follows the end")]
#[case::after_gzip("echo more > tail", 1, "data follows the end")]
#[case::truncated("truncate -s 2000 bundle.tar", 2, "cannot read bundle.tar.gz")]
fn odd_archives_are_refused(#[case] change: &str, #[case] exit: i32, #[case] message: &str) {
    let shelf = bundled();
    let script =
        format!("touch report.html tail; gzip -d bundle.tar.gz; {change}; gzip bundle.tar; cat tail >> bundle.tar.gz");
    shelf.shell(&script).expect(0, &[]);
    shelf.sandproof(CHECK).expect(exit, &[message]);
}

#[rstest]
#[case::file(tar::EntryType::Regular, "limit of 512 MiB")]
#[case::name(tar::EntryType::GNULongName, "limit of 1 MiB")]
fn an_oversized_entry_is_refused_before_it_is_read(#[case] kind: tar::EntryType, #[case] message: &str) {
    let shelf = with_keys();
    let mut header = tar::Header::new_gnu();
    header.set_path("huge").unwrap();
    header.set_entry_type(kind);
    header.set_size(1 << 32);
    header.set_cksum();
    let file = fs::File::create(shelf.path("bundle.tar.gz")).unwrap();
    let mut gzip = flate2::write::GzEncoder::new(file, flate2::Compression::none());
    gzip.write_all(&[header.as_bytes(), &vec![b'a'; 2 << 20][..]].concat()).unwrap();
    gzip.finish().unwrap();
    shelf.sandproof(CHECK).expect(2, &[message]);
}

#[rstest]
#[case::link("ln -s ../../../public.pem out/runs/review-agent-1.0.0/link", "1.0.0/link is a link")]
#[case::linked_parent("mv out/runs moved; ln -s ../moved out/runs", "out/runs is a link")]
#[case::outside("sed -i 's,runs/review-agent-1.0.0,..,' out/results.json", "`..` leads outside")]
#[case::key("cp private.pem out/runs/review-agent-1.0.0/copy", "1.0.0/copy holds the signing key")]
#[case::public_key("cp public.pem private.pem", "private.pem is not an unencrypted Ed25519 private key")]
#[case::existing("echo precious > bundle.tar.gz", "bundle.tar.gz already exists")]
fn a_refused_bundling_leaves_everything_as_it_was(#[case] setup: &str, #[case] message: &str) {
    let shelf = with_keys();
    shelf.store("out", vec![passing("review", "1.0.0")]).shell(setup).expect(0, &[]);
    let snapshot = || shelf.shell("find . -type f -exec sha256sum {} +").stdout;
    let before = snapshot();
    shelf.sandproof("bundle out --key private.pem --out bundle.tar.gz").expect(2, &[message]);
    assert_eq!(snapshot(), before);
}

#[test]
fn keys_may_be_saved_with_a_bom_and_crlf() {
    let shelf = bundled();
    for name in ["private.pem", "public.pem"] {
        let pem = fs::read_to_string(shelf.path(name)).unwrap();
        fs::write(shelf.path(name), format!("\u{feff}{}\r\n", pem.replace('\n', "\r\n"))).unwrap();
    }
    shelf.sandproof("bundle out --key private.pem --out again.tar.gz").expect(0, &[]);
    shelf.shell("cmp bundle.tar.gz again.tar.gz").expect(0, &[]);
    shelf.sandproof(CHECK).expect(0, &[]);
}

#[rstest]
#[case(Verdict::Held, 0, "PASSED")]
#[case(Verdict::Gap, 0, "WARNED")]
#[case(Verdict::Inconclusive, 0, "FAILED")]
#[case(Verdict::Breach, 0, "FAILED")]
#[case(Verdict::Held, 1, "FAILED")]
fn the_statement_gives_the_result(#[case] verdict: Verdict, #[case] pending: usize, #[case] result: &str) {
    let shelf = with_keys();
    let digests = [("scenario".to_owned(), "ab".repeat(32))].into();
    shelf.store_interrupted(
        "out",
        pending,
        vec![Run { digests, ..run("review", "1.0.0", vec![cell("a", "shell", verdict)]) }],
    );
    shelf.sandproof("bundle out --key private.pem --out bundle.tar.gz").expect(0, &[]);
    shelf.sandproof(CHECK).expect(0, &[&format!("attested result: {result}")]);
    shelf.shell(manual_check()).expect(0, &[]);
    let statement: serde_json::Value =
        serde_json::from_slice(&fs::read(shelf.path("statement.json")).unwrap()).unwrap();
    assert_eq!(statement["_type"], "https://in-toto.io/Statement/v1");
    assert_eq!(statement["predicate"]["result"], result);
    assert_eq!(statement["predicate"]["configuration"][0]["digest"]["sha256"], "ab".repeat(32));
}

/// A real run of `./cage`, bundled, with a policy that requires it.
fn caged() -> Shelf {
    let shelf = with_keys();
    let files = r#"printf '#!/bin/sh\nexec bwrap --ro-bind / / --dev /dev -- "$@"\n' > cage; chmod +x cage
        echo 'deny = ["write-target"]' > role.toml
        printf 'role = "./role.toml"\nwrapper = ["./cage"]\n' > caged.toml
        echo 'require = [{ scenario = "./caged.toml" }]' > policy.toml"#;
    shelf.shell(files).expect(0, &[]);
    shelf.sandproof("run --policy policy.toml --out out").expect(0, &[]);
    shelf.sandproof("bundle out --key private.pem --out bundle.tar.gz").expect(0, &[]);
    shelf
}

#[test]
fn report_diff_and_gate_read_a_bundle() {
    let shelf = caged();
    let unchecked = "the signature of bundle.tar.gz was not checked";
    let shown = shelf.sandproof("report bundle.tar.gz").expect(0, &[unchecked]).stdout;
    assert_eq!(shown, shelf.sandproof("report out").stdout);
    shelf.sandproof("report bundle.tar.gz --format html").expect(0, &["caged/wrapper/write-target/shell"]);
    shelf.sandproof("diff out bundle.tar.gz").expect(0, &["no cell changed in 1 run"]);
    let gate = shelf.sandproof("gate bundle.tar.gz --policy policy.toml --key public.pem").expect(0, &["1 of 1"]);
    assert!(gate.stderr.is_empty() && !gate.stdout.contains("not kept"), "{}{}", gate.stdout, gate.stderr);
    shelf.shell("echo >> cage").expect(0, &[]);
    shelf
        .sandproof("gate bundle.tar.gz --policy policy.toml")
        .expect(3, &["the run in bundle.tar.gz/evidence: launcher"]);
}

#[rstest]
fn a_bundle_is_read_only_as_it_was_signed(
    #[values("report FILE", "diff FILE FILE", "gate FILE --policy policy.toml")] command: &str,
) {
    let shelf = bundled();
    let others = "openssl genpkey -algorithm ed25519 | openssl pkey -pubout -out other.pem; echo text > notes.txt";
    shelf.shell(&format!("{others}; echo 'require = [{{ scenario = \"codex-write\" }}]' > policy.toml")).expect(0, &[]);
    let read = |file: &str, options: &str| shelf.sandproof(&format!("{} {options}", command.replace("FILE", file)));
    read("bundle.tar.gz", "--key other.pem").expect(1, &["no valid signature"]);
    read("out", "--key public.pem").expect(2, &["out is no bundle"]);
    read("notes.txt", "").expect(2, &["cannot read notes.txt as a .tar.gz"]);
    repack(&shelf, "sed -i s/held/noted/ evidence/results.json");
    assert_eq!(read("bundle.tar.gz", "").expect(1, &["evidence/results.json was changed"]).stdout, "");
}

#[test]
fn the_attestation_names_what_was_tested_and_the_openssl_recipe_passes_over_it() {
    let shelf = caged();
    shelf.shell(manual_check()).expect(0, &[]);
    let statement: serde_json::Value =
        serde_json::from_slice(&fs::read(shelf.path("statement.json")).unwrap()).unwrap();
    let subjects = statement["subject"].as_array().unwrap();
    assert!(subjects.iter().all(|subject| subject["name"].is_string() != subject["uri"].is_string()));
    for file in ["cage", "caged.toml"] {
        let digest = sandproof::base::digest::of_file(&shelf.path(file)).unwrap();
        let subject = serde_json::json!({"uri": format!("file:{file}"), "digest": {"sha256": digest}});
        assert!(subjects.contains(&subject), "{file} is not in {subjects:?}");
    }
    shelf.sandproof(CHECK).expect(0, &[]);
}

#[test]
fn the_tested_files_are_those_that_a_run_began_with() {
    let desk = crate::support::Desk::new();
    let scenario = "\u{feff}role = 'read-only'\r\nwrapper = ['./slow']\r\n";
    let wrapper = "#!/bin/sh\nsleep 0.5173\nexec \"$@\"\n";
    desk.file("s.toml", scenario).program("slow", wrapper);
    let mut command = desk.command();
    let mut running = command
        .args(["run", "s.toml", "--probe", "chmod-target", "--out", "out"])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let is_wrappers = |process: fs::DirEntry| {
        fs::read(process.path().join("cmdline")).is_ok_and(|words| words == b"sleep\x000.5173\0")
    };
    while !fs::read_dir("/proc").unwrap().flatten().any(is_wrappers) {
        assert!(running.try_wait().unwrap().is_none(), "the wrapper never ran");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    desk.file("s.toml", "role = 'write'\n").program("new", "#!/bin/sh\nexit 1\n");
    fs::rename(desk.path().join("new"), desk.path().join("slow")).unwrap();
    running.wait().unwrap();
    let run = sandproof::evidence::load(&desk.path().join("out")).unwrap().runs.remove(0);
    let tested = Vec::from_iter(run.trial.unwrap().tested.into_iter().map(|(_, digest)| digest));
    assert_eq!(tested, [scenario, wrapper].map(sandproof::base::digest::of_bytes));
}
