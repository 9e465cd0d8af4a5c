//! Evidence and a bundle as the first release stored them. Never make these files anew.

use crate::stored::Shelf;
use crate::support::PROJECT;

fn shelf() -> Shelf {
    let shelf = Shelf::new();
    shelf
        .shell(&format!(
            "cp -r '{PROJECT}/harness/tests/format-1' first; cp first/*.tar.gz first/*.pem .; tar xzf bundle.tar.gz"
        ))
        .expect(0, &[]);
    shelf
}

#[test]
fn its_evidence_opens_whole() {
    let shelf = shelf();
    for format in ["text", "markdown", "table", "html", "junit"] {
        shelf
            .sandproof(&format!("report first evidence --format {format}"))
            .expect(0, &["git-commit", "blocked", "caged"]);
    }
    shelf
        .sandproof("report evidence --cell caged/write-target")
        .expect(0, &["Read-only file system", "landed in the control"]);
    shelf.sandproof("report evidence").expect(0, &["older rules judged this run"]);
    shelf.sandproof("diff evidence evidence").expect(0, &["2 runs"]);
    shelf.sandproof("diff evidence first").expect(1, &["vanished"]);
}

#[test]
fn its_bundle_checks_unless_it_was_touched() {
    let shelf = shelf();
    let check = || shelf.sandproof("bundle --check bundle.tar.gz --key public.pem");
    check().expect(0, &["older rules judged 2 runs", "attested result: PASSED"]);
    shelf.shell("sed -i s/held/noted/ evidence/1/results.json; tar czf bundle.tar.gz evidence report.html attestation.dsse.json").expect(0, &[]);
    check().expect(1, &["evidence/1/results.json was changed"]);
}

#[test]
fn it_is_not_signed_anew_as_passed() {
    let shelf = shelf();
    shelf
        .shell("openssl genpkey -algorithm ed25519 -out new.pem; openssl pkey -in new.pem -pubout -out public.pem")
        .expect(0, &[]);
    shelf.sandproof("bundle evidence --key new.pem --out new.tar.gz").expect(0, &["attested result: WARNED"]);
    shelf.sandproof("bundle --check new.tar.gz --key public.pem").expect(0, &["older rules"]);
}

#[test]
fn the_gate_calls_it_stale() {
    let shelf = shelf();
    let scenario = "evidence/*/runs/caged-wrapper/scenario";
    shelf.shell(&format!("cp {scenario}/caged.toml {scenario}/roles/role.toml .; echo 'require = [{{ scenario = \"./caged.toml\" }}]' > policy.toml")).expect(0, &[]);
    shelf.sandproof("gate evidence --policy policy.toml").expect(3, &["stale", "the rules of sandproof's judge"]);
}
