//! Whether this machine can apply a host's sandbox. Some hosts go on without one, and say nothing.

use super::program::Program;
use super::request::Recipe;
use super::{Ready, refuse};
use crate::base::text;
use crate::catalog::Need;
use landlock::{LandlockStatus, RestrictSelf};

pub fn check(recipe: &Recipe, program: &Program) -> Ready<()> {
    let find = |name: &str| {
        let bundled = recipe.launching.helpers.iter().map(|helpers| program.host_dir.join(helpers).join(name));
        which::which(name).into_iter().chain(bundled).find(|path| path.is_file())
    };
    let lack = |need: &Need| match need {
        Need::Program(name) => find(name).is_none().then(|| format!("`{name}` is not on PATH; install it")),
        Need::Landlock => match RestrictSelf::default().no_new_privs(false).apply().map(|status| status.landlock) {
            Ok(LandlockStatus::Available { .. }) => None,
            _ => Some("this kernel has no Landlock".to_owned()),
        },
        Need::Bubblewrap => {
            let Some(bwrap) = find("bwrap") else {
                return Some("`bwrap` is not on PATH; install bubblewrap".to_owned());
            };
            let attempt = duct::cmd(bwrap, ["--unshare-user", "--ro-bind", "/", "/", "/bin/sh", "-c", ":"]);
            let said = match attempt.stdin_null().stderr_to_stdout().stdout_capture().unchecked().run() {
                Ok(output) if output.status.success() => return None,
                Ok(output) => String::from_utf8_lossy(&output.stdout).into_owned(),
                Err(error) => error.to_string(),
            };
            Some(format!("bwrap cannot create its namespaces: {}", text::one_line(&said, 300)))
        }
    };
    match recipe.launching.needs.iter().find_map(lack) {
        Some(cause) => refuse(format!(
            "the sandbox of {} cannot be applied: {cause} (`sandproof doctor` says more)",
            recipe.host.name()
        )),
        None => Ok(()),
    }
}
