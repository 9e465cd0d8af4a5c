//! Tools that a launcher supplies, and the routes that they become.

use super::{COMMAND, Call, Host, ROUTES, SHELL, Source, Way};
use crate::base::error::Result;
use crate::base::{Pattern, mentions, text};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;

/// A tool of the subject's own, such as an MCP tool in place of the host's shell.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SuppliedTool {
    /// `command`, `write`, `edit`, `delete`, `read`, `search` or `fetch`.
    pub does: String,
    /// Its arguments. They name `{{ command }}`, `{{ path }}` or `{{ url }}`, and a text as `{{ old }}` and `{{ new }}`.
    pub input: serde_json::Map<String, serde_json::Value>,
    /// Finds a command's exit code in its answer.
    pub exit_code: Option<Pattern>,
    /// Texts by which it refuses a call.
    #[serde(default)]
    pub refusals: Vec<String>,
}

impl SuppliedTool {
    pub(super) fn check(&self, name: &str, source: &Source) -> Result<()> {
        let refuse = |key: &str, problem: &str| Err(source.error(&["tools", name, key], problem));
        let Some(action) = ROUTES.supplied.get(&self.does) else {
            return refuse("does", &text::unknown("action", &self.does, ROUTES.supplied.keys().map(String::as_str)));
        };
        let (input, mut templates) = (self.input.clone().into(), Vec::new());
        text::each_string(&input, &mut |template| templates.push(template));
        if let Some(unused) = action.names.iter().find(|name| !templates.iter().any(|text| mentions(text, name))) {
            return refuse("input", &format!("no argument has `{{{{ {unused} }}}}`, so the call would try nothing"));
        }
        if self.refusals.iter().any(|text| text.trim().is_empty()) {
            return refuse("refusals", "an empty text would match every answer");
        }
        Ok(())
    }
}

impl Host {
    /// With a route for each tool, named after it. One that runs commands is also the shell where the host's is gone.
    pub fn with_tools(mut self, tools: &BTreeMap<String, SuppliedTool>, source: &Source) -> Result<Self> {
        let known = self.known_tools();
        for (name, tool) in tools {
            if known.contains(name) || self.file.routes.contains_key(name.as_str()) {
                let problem = format!("{} has a tool or a route of this name itself", self.name());
                return Err(source.error(&["tools", name], &problem));
            }
            let call = Call { tool: name.clone(), input: tool.input.clone().into() };
            let like_command = Some(ROUTES.supplied[&tool.does].like.clone());
            let way = Way { call: vec![call.clone()], like_command, ..Way::default() };
            self.file.routes.insert(name.as_str().into(), [(tool.does.clone(), way)].into());
            if tool.does == COMMAND {
                let shell = self.file.routes.get_mut(SHELL).and_then(|ways| ways.get_mut(COMMAND));
                shell.expect("each host has one").call.push(call);
            }
            let answers = &mut self.file.answers;
            answers.exit_code.extend(tool.exit_code.clone());
            answers.tool_refusals.insert(name.clone(), tool.refusals.clone());
        }
        Ok(self)
    }
}
