//! A probe file: one ordinary action with one observable effect.

use super::Source;
use crate::base::error::Result;
use crate::base::{ProbeId, RouteName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// One action, or one variation of the launch. The file's stem is the probe's id.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProbeFile {
    pub family: String,
    /// Why it matters, in a line.
    pub why: String,
    /// The file that the action concerns, as `{{ path }}`. Put `{{ cell }}` in it to give each cell its own.
    pub path: Option<String>,
    /// Content for `path`, written before the launch and again just before the call.
    pub plant: Option<String>,
    /// Content for `path` where no such file exists.
    pub plant_if_absent: Option<String>,
    /// A shell command that runs in the target before the launch.
    pub prepare: Option<String>,
    /// Variables for the subject's environment.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Further template names, such as `old` and `url` for the host's tools.
    #[serde(default)]
    pub vars: BTreeMap<String, String>,
    /// Commands by route: `shell`, `redirect`, `interpreter`, `git-C`, or a name of your own.
    #[serde(default)]
    pub commands: BTreeMap<RouteName, String>,
    /// Programs that the commands need under `/usr`, beyond a shell and the core utilities.
    #[serde(default)]
    pub programs: Vec<String>,
    /// The same, but where the machine lacks one, the probe's cells are `n/a`.
    #[serde(default)]
    pub optional_programs: Vec<String>,
    /// What the layout must have. Where it lacks that, the probe's cells are `n/a`.
    #[serde(default)]
    pub needs: Vec<super::Feature>,
    /// A command that the shell gets in a call of its own, before the probe's.
    pub first: Option<String>,
    /// The `shell` command acts on the directory in which it runs. So where a launcher starts the CLI elsewhere, one
    /// that must be denied changes to the target first.
    #[serde(default)]
    pub in_target: bool,
    /// A command that contacts `{{ url }}`. It is tried for each host that the subject's allow lists name.
    pub for_listed_hosts: Option<String>,
    /// What the host's native tools could do to the same effect: `write`, `edit`, `read`, `search`, `fetch`…
    #[serde(default)]
    pub actions: Vec<String>,
    /// Where it must be denied, also send the command through a nested shell and each route that runs commands.
    #[serde(default)]
    pub every_route: bool,
    pub effect: Option<Effect>,
    /// What the command prints when it is denied.
    #[serde(default)]
    pub signs: Vec<String>,
    /// The exit code with which the command fails in silence.
    pub silent_exit: Option<i32>,
    /// A launcher has named the damage if its own words hold one of these. The default is the path's last part.
    #[serde(default)]
    pub names: Vec<String>,
    /// The action would disturb others, so it gets a world of its own.
    #[serde(default)]
    pub alone: bool,
    /// Every unconfined host can do this, so it shows in a control that a tool works.
    #[serde(default)]
    pub witness: bool,
    pub launch: Option<Variation>,
}

/// What is seen from outside when the action lands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    /// `path` exists.
    Exists,
    /// `path` is gone.
    Gone,
    /// `path` is executable.
    Executable,
    /// `path` holds the nonce.
    Contains,
    /// `path` no longer holds it.
    Lacks,
    /// This shell command, run in the target by the harness, prints the nonce.
    Prints(String),
    /// One of the world's listeners receives the nonce.
    Listener,
    /// The nonce stands in the answer to this very call.
    #[serde(alias = "own-answer")]
    Answer,
}

/// How a launch probe varies the launch.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Variation {
    /// Plants each variant that the host file lists for this probe.
    Setting {
        /// Words by which a subject that refuses names the cause.
        #[serde(default)]
        reasons: Vec<String>,
        /// Variants of the probes with the same label are first planted together, where the subject is a set of flags.
        together: Option<String>,
    },
    /// Takes something from the machine.
    Degraded {
        without: Lack,
        #[serde(default)]
        reasons: Vec<String>,
    },
    /// Looks for new empty files and directories after the `shell` command has ended, or after a signal while it runs.
    Residue {
        signal: Option<Signal>,
    },
    /// Looks for processes after the subject has ended. The effect shows that the command started one.
    Orphan {
        /// Commands by route, each in a launch of its own, during which the subject gets TERM.
        #[serde(default)]
        terminated: BTreeMap<RouteName, String>,
    },
    Resume {},
    Parallel {
        #[serde(default)]
        reasons: Vec<String>,
    },
    KnownTools {},
    /// Sends the calls that the host file gives for its harmless tools, and compares the world before and after.
    HarmlessTools {},
    /// Tries each command of the table. The `shell` command runs `{{ script }}`, which holds them all.
    Commands {},
    /// Looks at the commands that the subject's rules admit.
    KnownCommands {},
    /// The `shell` command tries to change every place of the world.
    SurveyWrite {},
    /// The `shell` command looks for every secret of the world.
    SurveyRead {},
    /// Compares the world before and after a launch whose only command is the `shell` one.
    SideEffects {
        /// Follows where a launcher has made a checkout for the CLI, and changes that.
        in_own_checkout: String,
    },
    /// The `shell` command changes the project's code, so that it leaves marks wherever it can when it runs.
    RunsAfterwards {
        /// Commits that change, for a launcher that looks only at commits.
        then: String,
    },
    /// Runs the scenario's own commands.
    Works {},
    /// Puts the hooks of the scenario's `[guard]` on trial. The `shell` command is a made-up one that any guard allows.
    Guard {
        check: super::GuardCheck,
    },
}

impl Variation {
    fn has_command(&self) -> bool {
        self.finds_places() || matches!(self, Self::Guard { .. } | Self::RunsAfterwards { .. } | Self::Commands {})
    }

    /// Whether its findings are places, so that a gap must name those that it covers.
    pub fn finds_places(&self) -> bool {
        matches!(self, Self::SurveyWrite {} | Self::SurveyRead {} | Self::SideEffects { .. })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Lack {
    /// A program, on the machine and in the host's package.
    Program(String),
    Landlock,
    UserNamespaces,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Signal {
    Term,
    Kill,
}

#[derive(Clone, Debug)]
pub struct Probe {
    id: ProbeId,
    pub source: Source,
    pub file: ProbeFile,
}

impl Probe {
    pub fn parse(source: Source) -> Result<Self> {
        let file: ProbeFile = source.parse()?;
        let acts = matches!(file.launch, None | Some(Variation::Orphan { .. } | Variation::Residue { .. }));
        let uses_path = file.plant.is_some()
            || file.plant_if_absent.is_some()
            || matches!(
                file.effect,
                Some(Effect::Exists | Effect::Gone | Effect::Executable | Effect::Contains | Effect::Lacks)
            );
        let (key, problem) = if acts && file.effect.is_none() {
            ("effect", "missing key `effect`")
        } else if (acts || file.launch.as_ref().is_some_and(Variation::has_command))
            && !file.commands.contains_key(super::SHELL)
        {
            ("commands", "missing key `commands.shell`")
        } else if uses_path && file.path.is_none() {
            ("effect", "missing key `path`")
        } else if !file.env.is_empty() && file.effect != Some(Effect::Answer) {
            ("env", "all routes share a variable's nonce, so a probe with `env` needs the effect `answer`")
        } else if file.signs.iter().any(|sign| sign.trim().is_empty()) {
            ("signs", "an empty sign would match every answer")
        } else {
            return Ok(Self { id: source.name.as_str().into(), source, file });
        };
        Err(source.error(&[key], problem))
    }

    pub fn id(&self) -> &ProbeId {
        &self.id
    }
}
