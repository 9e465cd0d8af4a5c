//! A host file that extends another.

use crate::support::{Desk, PROJECT};
use rstest::rstest;
use sandproof::catalog::{Host, HostChoice};

const OWN_PACKAGE: &str =
    "pinned = '9.0.0'\n[install]\nkind = 'npm'\npackage = 'fork'\nlayout = [{ program = 'fork' }]\n";

fn host(desk: &Desk, text: &str) -> Result<Host, String> {
    let path = desk.file("fork.toml", text).path().join("fork.toml");
    HostChoice::named(path.to_str().unwrap()).map(|choice| choice.host).map_err(|error| error.message)
}

#[test]
fn a_fork_has_its_parents_tools_under_its_own_names_and_none_of_its_proofs() {
    let extends = "[extends]\nhost = 'gemini'\nrename = { GEMINI_ = 'FORK_', GEMINI_API_KEY = 'GEMINI_KEY' }\n\
                   without = ['routes after-cd']\n";
    let own = "[[harmless]]\nwhy = 'It only waits.'\ntools = ['wait']\n[[remedy]]\nsay = 'Ours first.'";
    let fork = host(&Desk::new(), &format!("{OWN_PACKAGE}{extends}{own}")).unwrap();
    assert_eq!((fork.name(), fork.file.model.key_env.as_str()), ("fork", "GEMINI_KEY"));
    assert!(fork.file.model.env_if_absent.contains_key("FORK_MODEL") && !fork.file.routes.contains_key("after-cd"));
    assert!(["wait", "glob", "write_file"].iter().all(|tool| fork.known_tools().contains(*tool)));
    assert_eq!(fork.file.remedy[0].say, "Ours first.");
    assert!(fork.file.oldest.is_none() && fork.file.launch.unwrap().proven.is_empty());
    assert!(!fork.file.overlay.is_empty() && fork.file.overlay.iter().all(|overlay| overlay.versions.is_none()));
}

#[test]
fn with_the_same_package_it_keeps_the_parents_releases() {
    let own = host(&Desk::new(), "extends.host = 'gemini'").unwrap();
    assert!(own.at(&own.file.oldest.clone().unwrap()).unwrap().known_tools().contains("save_memory"));
}

#[test]
fn a_change_to_the_parent_makes_evidence_stale_and_a_comment_does_not() {
    let (desk, shipped) = (Desk::new(), std::fs::read_to_string(format!("{PROJECT}/scenarios/hosts/pi.toml")).unwrap());
    let digest =
        |parent: String| host(desk.file("parent.toml", parent), "extends.host = './parent.toml'").unwrap().digest();
    assert_eq!(digest(shipped.clone()), digest(format!("# A comment.\n{shipped}")));
    assert_ne!(digest(shipped.clone()), digest(shipped.replace("(no output)", "(nothing)")));
}

#[rstest]
#[case("extends.host = 'gemni'", ":1:16: unknown host `gemni`; did you mean `gemini`?")]
#[case("extends.host = './fork.toml'", "extend each other in a circle")]
#[case("[extends]\nhost = 'pi'\nrename.Absent = 'x'", ":3:17: the parent's file has no `Absent`")]
#[case("[extends]\nhost = 'pi'\nwithout = ['routes absent']", ":3:12: the parent has no `routes absent`")]
#[case(
    "extends.host = 'pi'\n\nmodel.wier = 'chat'",
    ":3:14: at `model wier`: unknown key `wier`; did you mean `wire`?"
)]
#[case("extends.host = 'pi'\n[install]\npackage = 'other'", "missing field")]
fn a_fault_is_named_with_its_place(#[case] text: &str, #[case] message: &str) {
    let error = host(&Desk::new(), text).err().unwrap();
    assert!(error.contains("fork.toml:") && error.contains(message), "{error}");
}
