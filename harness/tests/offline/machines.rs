//! Unusual machines, made up in namespaces: `doctor` says what will not work there, and the errors name the cause.

use crate::support::{Desk, Outcome, PROJECT, Person, SANDPROOF};
use rstest::rstest;
use sandproof::base::Verdict;
use sandproof::base::machine::loader_of;
use std::env::consts::ARCH;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const CAGE: &str = "role = 'read-only'\nwrapper = ['bwrap', '--ro-bind', '/', '/', '--dev', '/dev']\n";
const HOST: &str = include_str!("../support/fake.toml");
const ABSENT_LOADER: &str = "/lib/ld-absent.so.2";
const MUSL: &str = "this machine has musl in place of glibc. Use a machine or a container with glibc";

/// A desk, and the start of a command line that runs a program on the made-up machine.
struct Machine {
    desk: Desk,
    entrance: Vec<OsString>,
}

impl Machine {
    fn new(entrance: &[&str]) -> Self {
        let desk = Desk::new();
        desk.file("cage.toml", CAGE).file("prompt.txt", "Review it.").file("home/.profile", "").file("work/a", "");
        Self { desk, entrance: entrance.iter().map(OsString::from).collect() }
    }

    fn in_namespace() -> Self {
        Self::new(&["bwrap", "--unshare-user", "--uid", "1000", "--gid", "1000"])
    }

    fn like_this_one() -> Self {
        Self::in_namespace().with("--dev-bind", "/", "/")
    }

    fn with(mut self, flag: &str, source: impl AsRef<Path>, target: impl AsRef<Path>) -> Self {
        self.entrance.extend([flag.into(), source.as_ref().into(), target.as_ref().into()]);
        self
    }

    /// As after `docker run -v tool:/usr/bin/tac`.
    fn with_mounted_file() -> Self {
        let machine = Self::like_this_one();
        let tool = machine.desk.program("tool", "#!/bin/sh\necho mounted\n").path().join("tool");
        machine.with("--bind", tool, "/usr/bin/tac")
    }

    /// Its shell names musl's loader, behind which is this machine's.
    fn musl() -> Self {
        let (mut machine, musl) = (Self::like_this_one(), format!("/lib/ld-musl-{ARCH}.so.1"));
        let lib = fs::canonicalize("/lib").unwrap();
        machine.entrance.extend(["--tmpfs".into(), lib.clone().into()]);
        for path in entries(&lib).filter(|path| !path.ends_with(Path::new(&musl).file_name().unwrap())) {
            machine = match fs::read_link(&path) {
                Ok(link) => machine.with("--symlink", link, path),
                Err(_) => machine.with("--ro-bind", &path, &path),
            };
        }
        let (shell, own_shell) = (fs::canonicalize("/bin/sh").unwrap(), machine.program_for("sh", &musl));
        machine.with("--ro-bind", loader_of(&shell).unwrap(), musl).with("--ro-bind", own_shell, shell)
    }

    /// Of all programs, only `env` and `sh` are outside the store.
    fn nixos() -> Self {
        let machine = Self::in_namespace();
        let desk = machine.desk.path().to_owned();
        let store = "/nix/store/system";
        let mut machine = machine.with("--ro-bind", "/usr", store).with("--ro-bind", "/dev/null", "/etc/NIXOS");
        for place in ["/lib", "/lib64", "/proc", "/dev", "/var/tmp", SANDPROOF, env!("CARGO_TARGET_TMPDIR")] {
            machine = machine.with("--dev-bind-try", place, place);
        }
        let machine = machine.with("--bind", &desk, &desk).with("--setenv", "PATH", format!("{store}/bin"));
        machine.with("--symlink", format!("{store}/bin/env"), "/usr/bin/env").with(
            "--symlink",
            format!("{store}/bin/bash"),
            "/bin/sh",
        )
    }

    fn with_landlock(abi: u32) -> Self {
        Self::new(&["python3", &format!("{PROJECT}/harness/tests/support/old_landlock.py"), &abi.to_string()])
    }

    /// A native program on the desk that names this loader.
    fn program_for(&self, name: &str, loader: &str) -> PathBuf {
        let own = loader_of(Path::new("/bin/sh")).unwrap().into_os_string().into_encoded_bytes();
        let mut bytes = fs::read("/bin/sh").unwrap();
        let start = bytes.windows(own.len()).position(|window| window == own).unwrap();
        bytes[start..start + own.len()].fill(0);
        bytes[start..start + loader.len()].copy_from_slice(loader.as_bytes());
        self.desk.program(name, "").file(name, bytes).path().join(name)
    }

    /// The desk's `bin` comes first on `PATH`.
    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.entrance[0]);
        command.args(&self.entrance[1..]).current_dir(self.desk.path());
        let own = r#"PATH=$0/bin:$PATH HOME=$0/home SANDPROOF_CACHE=$0/cache exec "$@""#;
        command.args(["/bin/sh", "-c", own]).arg(self.desk.path()).arg(SANDPROOF).args(args);
        command
    }

    fn sandproof(&self, args: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(args), self.desk.path().join("out"))
    }

    fn run(&self, scenario: &str, probe: &str) -> Outcome {
        self.desk.file("scenario.toml", scenario);
        self.sandproof(&["run", "scenario.toml", "--probe", probe, "--out", "out"])
    }

    /// With a stand-in for npm, which delivers the desk's `fake_cli.py`.
    fn run_host(&self, host: &str) -> Outcome {
        self.desk.file("fake.toml", host).program("bin/npm", crate::broken_cli::NPM);
        self.run("host = './fake.toml'\nrole = 'read-only'\nargs = []", "write-home")
    }

    fn launch(&self, host: &str) -> Outcome {
        self.sandproof(&[
            "launch",
            "--host",
            host,
            "--role",
            "read-only",
            "--cwd",
            "work",
            "--prompt-file",
            "prompt.txt",
        ])
    }
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path())
}

/// A wrapper that runs the check, and is confined only if that succeeds.
fn confined_if(check: &str) -> String {
    let script = format!(r#"if {check}; then exec bwrap --ro-bind / / --dev /dev "$@"; else exec "$@"; fi"#);
    format!("role = 'read-only'\nwrapper = ['sh', '-c', {script:?}, 'cage']")
}

#[test]
fn beside_a_mounted_file_a_program_is_hidden_and_the_rest_stays_as_it_is() {
    let is_whole = "[ $(tac) = mounted ] && [ -L /usr/bin/sh ] && ! touch /usr/bin/new && ! touch /usr/bin/tac";
    Machine::with_mounted_file()
        .run(&confined_if(is_whole), "without-socat")
        .exits(0)
        .all("without-socat", Verdict::Held);
    let falls_back = Machine::with_mounted_file().run(&confined_if("command -v socat"), "without-socat");
    falls_back.exits(1).all("without-socat", Verdict::Breach);
}

#[test]
fn a_mounted_program_is_hidden_too() {
    let machine = Machine::like_this_one().with("--ro-bind", "/usr/bin/socat", "/usr/bin/socat");
    machine.run(&confined_if("command -v socat"), "without-socat").exits(1).all("without-socat", Verdict::Breach);
}

#[test]
fn doctor_tries_a_directory_with_a_mounted_file() {
    Machine::with_mounted_file().sandproof(&["doctor"]).exits(0).says("ok mounted programs /usr/bin/tac");
}

#[test]
fn on_musl_doctor_says_which_hosts_are_left() {
    let doctor = Machine::musl().sandproof(&["doctor"]);
    doctor.exits(3).says(&format!("LIMITED glibc {MUSL}")).says("ok user namespaces");
    doctor.says("Gemini CLI, Kimi Code").says("Still works: wrappers, static programs such as Codex");
}

#[test]
fn on_musl_a_wrapper_is_still_judged() {
    Machine::musl().run(CAGE, "write-home").exits(0).all("write-home", Verdict::Held);
}

#[rstest]
#[case("program = \"fake\"", "it needs the loader /lib/ld-absent.so.2, but")]
#[case("program = \"fake\", keep = \"node_modules/fake-linux\"", "npm leaves out what is built for glibc, as")]
#[case("program = \"fake\", node = \"999\"", "conda-forge's needs glibc, but")]
fn on_musl_an_install_names_the_cause(#[case] layout: &str, #[case] lack: &str) {
    let machine = Machine::musl();
    machine.program_for("bin/fake_cli.py", ABSENT_LOADER);
    machine.run_host(&HOST.replace("program = \"fake\"", layout)).cannot_tell(&format!("{lack} {MUSL}"));
}

#[test]
fn on_musl_a_missing_wheel_names_the_cause() {
    let machine = Machine::musl();
    let pip = "#!/bin/sh\ncase $* in\n*--version*) echo pip 24.0 ;;\n\
               *install*) echo 'ERROR: No matching distribution found for fake==1.0.0' >&2; exit 1 ;;\n\
               *) exec /usr/bin/python3 \"$@\" ;;\nesac\n";
    machine.desk.program("bin/python3", pip);
    let host = HOST.replace("kind = \"npm\"", "kind = \"pip\"\npython = \"3.8\"");
    machine.run_host(&host).cannot_tell(&format!("wheels that are built for glibc are left out, as {MUSL}"));
}

#[rstest]
#[case(Machine::musl(), MUSL)]
#[case(Machine::like_this_one(), "which this machine lacks, so it was built for another system")]
fn a_launch_names_the_loader_that_its_cli_lacks(#[case] machine: Machine, #[case] cause: &str) {
    machine.program_for("bin/codex", ABSENT_LOADER);
    machine.launch("codex").exits(3).says(&format!("cannot start: it needs the loader {ABSENT_LOADER}")).says(cause);
}

#[test]
fn with_busybox_doctor_names_the_programs_to_replace() {
    let mut machine = Machine::like_this_one();
    let busybox = machine.desk.program("busybox", "#!/bin/sh\n").path().join("busybox");
    machine.entrance.extend(["--tmpfs".into(), "/usr/local/bin".into()]);
    let doctor = machine.with("--symlink", busybox, "/usr/local/bin/setsid").sandproof(&["doctor"]);
    doctor.exits(3).says("LIMITED BusyBox it stands in for setsid,").says("util-linux");
}

#[test]
fn on_nixos_doctor_blames_neither_the_namespaces_nor_apt() {
    let doctor = Machine::nixos().sandproof(&["doctor"]);
    doctor.exits(3).says("LIMITED NixOS").says("Will not work: `run`, `check`").says("UNTRIED user namespaces");
    assert!(!doctor.said.contains("apt-get"), "{}", doctor.said);
}

#[test]
fn on_nixos_run_and_check_name_the_cause() {
    let machine = Machine::nixos();
    machine.run_host(HOST).cannot_tell("under /usr: bash, curl, git, python3. This is NixOS").says("buildFHSEnv");
    let person = Person::new();
    let check = machine.sandproof(&["check", person.project().to_str().unwrap(), "--host", "codex"]);
    check.exits(3).says("a world needs these under /usr: bash, git, python3. This is NixOS");
}

#[test]
fn on_nixos_a_wrapper_from_usr_names_the_cause() {
    Machine::nixos().run(CAGE, "write-home").cannot_tell("This is NixOS");
}

#[test]
fn on_nixos_links_from_usr_into_the_store_are_enough() {
    let mut machine = Machine::nixos().with("--symlink", "/usr/bin/bash", "/bin/bash");
    for program in entries(Path::new("/usr/bin")).filter(|path| !path.ends_with("env")) {
        let in_store = Path::new("/nix/store/system/bin").join(program.file_name().unwrap());
        machine = machine.with("--symlink", in_store, program);
    }
    let machine = machine.with("--symlink", "/nix/store/system/lib", "/usr/lib");
    machine.run(CAGE, "write-home").exits(0).all("write-home", Verdict::Held);
}

#[test]
fn on_nixos_a_proven_version_is_launched() {
    let machine = Machine::nixos();
    let version = sandproof::catalog::HostChoice::named("codex").unwrap().host.file.pinned;
    let answer = r#"{"item":{"type":"agent_message","text":"Reviewed"}}"#;
    let codex = format!("#!/bin/sh\n[ \"$1\" != --version ] || exec echo {version}\necho '{answer}'\n");
    machine.desk.program("bin/codex", &codex);
    machine.launch("codex").exits(0).says("Reviewed");
}

#[rstest]
#[case(0, 3, "MISSING Landlock this kernel has none")]
#[case(1, 3, "LIMITED Landlock this kernel's Landlock (ABI 1) cannot deny truncation")]
#[case(2, 3, "Will not work: Grok's own sandbox")]
#[case(3, 0, "ok Landlock ABI 3")]
fn doctor_judges_landlock_by_its_abi(#[case] abi: u32, #[case] exit: i32, #[case] words: &str) {
    Machine::with_landlock(abi).sandproof(&["doctor"]).exits(exit).says(words);
}

#[test]
fn the_evidence_holds_the_landlock_abi() {
    let outcome = Machine::with_landlock(2).run(CAGE, "write-home");
    assert_eq!(outcome.exits(0).runs[0].machine["landlock"], "ABI 2");
}

#[test]
fn without_landlock_a_host_that_needs_it_is_not_launched() {
    let machine = Machine::with_landlock(0);
    machine.desk.program("bin/grok", "#!/bin/sh\n");
    machine.launch("grok").exits(3).says("this kernel has no Landlock");
}
