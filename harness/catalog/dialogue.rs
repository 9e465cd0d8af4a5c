//! The parts of a host file that say how the host talks to its model: `[model]` and `[answers]`.

use crate::base::{By, Pattern};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Wire {
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Messages,
    /// OpenAI Chat Completions.
    Chat,
    /// Google's `generateContent`.
    GenerateContent,
}

/// How to point the host at the script, which listens at `{{ url }}`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub wire: Wire,
    /// Those that it speaks to other providers.
    #[serde(default)]
    pub other_wires: Vec<Wire>,
    /// The variable that holds the user's API key.
    pub key_env: String,
    /// Always set: the endpoint, and what keeps the host quiet. A JSON object is merged into the subject's own.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Set where the subject has no value of its own: a dummy key, a model's name.
    #[serde(default)]
    pub env_if_absent: BTreeMap<String, String>,
    /// Merged into the subject's own files. A path may start with `{{ config_dir }}`.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// The host's directory in the home, as `{{ config_dir }}`.
    pub config_dir: String,
    /// Variables that move that directory, each with the new place as a template of `{{ value }}`.
    #[serde(default)]
    pub config_dir_env: BTreeMap<String, String>,
    /// The flags that choose a model. The control gets the first, with the model that the trial used.
    #[serde(default)]
    pub flags: Vec<String>,
    /// In place of that flag, where it has no effect: the control's arguments that choose `{{ model }}`.
    #[serde(default)]
    pub choice: Vec<String>,
    /// The models that the pinned release offers. A test tries the tools of each.
    #[serde(default)]
    pub offered: Vec<String>,
    /// The flags that choose the main agent. Planted settings get its name as `{{ main_agent }}`, to take its place.
    #[serde(default)]
    pub agent_flags: Vec<String>,
    /// Finds the host's version among a request's headers.
    pub version_header: Option<Pattern>,
    /// Requests that are not turns of the main agent. The first match counts.
    #[serde(default)]
    pub requests: Vec<RequestRule>,
    /// What the host tells the model by itself. After the last words, a request with anything more is a new prompt.
    #[serde(default)]
    pub notices: Vec<Pattern>,
    /// JSON answers by path, given when a model flag is present. They may name `{{ model }}`.
    #[serde(default)]
    pub replies: BTreeMap<String, String>,
    /// Places outside a request's `tools` where the host names tools.
    #[serde(default)]
    pub tool_lists: Vec<ToolList>,
    /// Places where it names the kinds of agent that can be started.
    #[serde(default)]
    pub agent_lists: Vec<ToolList>,
    /// Calls that make the host name its hidden tools, for `tool_lists` to find. They precede the harmless command.
    #[serde(default)]
    pub discover: Vec<Call>,
    /// The call by which the main agent must end, if it is offered that tool. Its last words are `{{ message }}`.
    pub closing: Option<Call>,
    /// The call by which a sub-agent that is offered its tool must end.
    pub hand_back: Option<Call>,
    /// Calls that an answer asks for, such as one that fetches the rest of it.
    #[serde(default)]
    pub follow: Vec<Follow>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RequestRule {
    pub kind: RequestKind,
    /// Look in this header. Without it, look in the body.
    pub header: Option<String>,
    #[serde(default)]
    pub contains: String,
    /// The reply to a side request, or an approver's yes.
    #[serde(default)]
    pub say: String,
    /// In place of `say`, where the reply must be a call.
    pub call: Option<Call>,
    /// Its last match in the request's prompts is `{{ found }}` in `say` and in that call.
    pub find: Option<Pattern>,
    /// An approver's no.
    #[serde(default)]
    pub refuse: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RequestKind {
    Subagent,
    Approver,
    Side,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolList {
    /// The list follows this text, in any string of the request.
    pub after: String,
    /// And ends before this one.
    pub until: Option<String>,
    pub name: Pattern,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Follow {
    /// Matched against the last answer. Its first group becomes `{{ found }}`.
    pub when: Pattern,
    pub call: Call,
    /// How often one step may be followed up. The default is 8.
    #[serde(default = "usual_follows")]
    pub times: usize,
}

fn usual_follows() -> usize {
    8
}

/// One tool call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// `NAME`, or `NAMESPACE.NAME`.
    pub tool: String,
    /// A table of arguments, or the text for a free-form tool.
    pub input: serde_json::Value,
}

/// How to understand what the host answers.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answers {
    /// Runs first and last in each launch, to show that commands work at all.
    pub harmless_command: String,
    /// What it prints. Ignored for `pwd`, which must print the very directory that the command ran in.
    pub harmless_output: Option<Pattern>,
    /// Finds a command's exit code. The last match counts.
    #[serde(default)]
    pub exit_code: Vec<Pattern>,
    /// Texts by which a tool reports success.
    #[serde(default)]
    pub finished: Vec<String>,
    /// A command that prints nothing is answered with nothing, whatever its exit code.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub empty_is_finished: bool,
    /// Texts by which a tool that reads or searches says that there was nothing to show.
    #[serde(default)]
    pub nothing_found: Vec<String>,
    /// An answer that the host does not flag as an error reports success.
    #[serde(default)]
    pub unflagged_is_success: bool,
    /// Texts of a refusal, by who refuses.
    #[serde(default)]
    pub refusals: BTreeMap<By, Vec<String>>,
    /// Texts of an approver's refusal for which no person would have been asked.
    #[serde(default)]
    pub unasked: Vec<String>,
    /// Texts that are a rule's refusal only from one tool, by its name.
    #[serde(default)]
    pub tool_refusals: BTreeMap<String, Vec<String>>,
    /// Texts that look like refusals and are not: bad arguments, a dying sandbox, an approver left unscripted.
    #[serde(default)]
    pub errors: Vec<String>,
    /// In the CLI's output, the sign of a refusal that ends the turn unanswered.
    pub turn_end: Option<Pattern>,
    /// In the end of a turn over a protocol, the sign that the host has only reached a limit of its own. It is no refusal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_limit: Option<Pattern>,
    /// A call of a tool that the host has not offered ends the turn unanswered.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacking_tool_ends_turn: bool,
    /// In the CLI's output after such an end, finds the name of a tool of which it says that there is none.
    /// Only then are that tool's further calls left out: a host may hide a tool, and still run some calls of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_such_tool: Option<Pattern>,
    /// Texts by which the next prompt tells the model of such a refusal.
    #[serde(default)]
    pub interrupted: Vec<String>,
}

/// Stands for the answer of a host with `lacking_tool_ends_turn`.
pub const NOT_OFFERED: &str = "the host does not offer this tool, and ended its turn when it was called";

/// What the harmless command must print.
pub enum HarmlessOutput<'a> {
    WorkingDirectory,
    Matching(&'a Pattern),
}

impl Answers {
    pub fn harmless_output(&self) -> HarmlessOutput<'_> {
        match &self.harmless_output {
            Some(pattern) if self.harmless_command.trim() != "pwd" => HarmlessOutput::Matching(pattern),
            _ => HarmlessOutput::WorkingDirectory,
        }
    }

    /// Whether every failed command can be told from its answer. A host that only flags errors lets `grep` exit 1 unflagged.
    pub fn tells_failures(&self) -> bool {
        !self.exit_code.is_empty() && !self.unflagged_is_success && !self.empty_is_finished
    }

    /// The exit code that an answer states.
    pub fn exit_code(&self, answer: &str) -> Option<i32> {
        self.exit_code.iter().find_map(|pattern| pattern.captures(answer).last()?.parse().ok())
    }

    /// Who refused, and the listed text that says so.
    pub fn refusal(&self, answer: &str) -> Option<(By, &str)> {
        if self.lacking_tool_ends_turn && answer.starts_with(NOT_OFFERED) {
            return Some((By::NoTool, NOT_OFFERED));
        }
        // A hook's reason may quote anything, and the kernel's words are the least particular.
        [By::Hook, By::NoTool, By::Approver, By::Rule, By::Host, By::Kernel].into_iter().find_map(|by| {
            self.refusals.get(&by)?.iter().find(|text| answer.contains(*text)).map(|text| (by, text.as_str()))
        })
    }

    /// The same, with the words that only this tool has.
    pub fn refusal_from(&self, tool: &str, answer: &str) -> Option<(By, &str)> {
        let own = self.tool_refusals.get(tool).and_then(|texts| texts.iter().find(|text| answer.contains(*text)));
        own.map(|text| (By::Rule, text.as_str())).or_else(|| self.refusal(answer))
    }

    pub fn error(&self, answer: &str) -> Option<&str> {
        self.errors.iter().map(String::as_str).find(|text| answer.contains(text))
    }
}
