//! Reads the paths and hosts that flags, variables and settings grant or deny. `scenarios/tables/grants.toml` says how.

use crate::base::{files, text};
use crate::catalog::GRANTS;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

/// A larger file is no settings file and no script.
const MAX_DOCUMENT_BYTES: u64 = 1 << 20;

pub struct Grants {
    /// Absolute, and possibly with wildcards.
    pub paths: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
    /// The settings of each MCP server, after its name.
    pub servers: Vec<(String, Value)>,
    /// Every text that was met, after its label.
    pub texts: Vec<(String, String)>,
    directory: String,
    home: String,
}

impl Grants {
    /// Relative paths start in `directory`.
    pub fn new(directory: &str, home: &str) -> Self {
        let (paths, hosts, servers, texts) = Default::default();
        Self { paths, hosts, servers, texts, directory: directory.to_owned(), home: home.to_owned() }
    }

    /// A word belongs to the last flag before it. A wrapper does nothing but confine, so any of its flags may grant.
    pub fn read_command(&mut self, words: &[String], is_wrapper: bool) {
        self.read_words(words, is_wrapper);
        for word in words {
            let file = Path::new(&self.directory).join(word.rsplit('=').next().unwrap_or(word));
            let is_small = file.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_DOCUMENT_BYTES);
            match is_small.then(|| files::read(&file)).flatten() {
                Some(script) if is_wrapper && script.starts_with("#!") => self.read_script(&script),
                Some(text) => self.read_document(&file.display().to_string(), &text),
                None => {}
            }
        }
    }

    fn read_words(&mut self, words: &[String], is_wrapper: bool) {
        let mut label = String::new();
        for word in words.iter().skip(1) {
            let mut value = word.as_str();
            if word.starts_with('-') {
                let (flag, rest) = word.split_once('=').unwrap_or((word, ""));
                (label, value) = (flag.to_owned(), rest);
            }
            let is_grant = is_wrapper && !GRANTS.about_outputs.is_match(&label);
            self.read_text(&if is_grant { format!("grant {label}") } else { label.clone() }, value);
        }
    }

    /// Only what follows a long flag at once, since a script's other paths are its own business.
    fn read_script(&mut self, script: &str) {
        self.texts.push((String::new(), script.to_owned()));
        let text = script.replace("\\\n", " ");
        for words in text.lines().filter_map(shlex::split) {
            for (index, flag) in words.iter().enumerate().filter(|(_, word)| word.starts_with("--")) {
                let value = words.get(index + 1).filter(|_| !flag.contains('=') && flag != "--");
                self.read_words(&[String::new(), flag.clone(), value.cloned().unwrap_or_default()], true);
            }
        }
    }

    pub fn read_variables(&mut self, env: &BTreeMap<String, String>) {
        for (name, value) in env {
            self.read_text(&name.replace('_', " "), value);
        }
    }

    /// Only JSON, TOML and YAML name places.
    pub fn read_document(&mut self, path: &str, text: &str) {
        match parse(path, text) {
            Some(document) => self.read_value("", &document),
            None => self.texts.push((format!("file {path}"), text.to_owned())),
        }
    }

    pub fn read_value(&mut self, label: &str, value: &Value) {
        match value {
            Value::String(text) => self.read_text(label, text),
            Value::Array(items) => items.iter().for_each(|item| self.read_value(label, item)),
            Value::Object(fields) => {
                let is_off =
                    fields.get("enabled") == Some(&false.into()) || fields.get("disabled") == Some(&true.into());
                if let Some(name) = GRANTS.server.captures(label).next().filter(|_| !is_off) {
                    let name = fields.get("name").and_then(Value::as_str).unwrap_or(name);
                    self.servers.push((name.to_owned(), value.clone()));
                }
                let decision = GRANTS.deciding_keys.iter().find_map(|key| fields.get(key)?.as_str());
                for (key, value) in fields {
                    if let Some(decision) = decision {
                        let label = format!("{label} {key} {decision}");
                        text::each_string(value, &mut |text| self.texts.push((label.clone(), text.to_owned())));
                    }
                    // A key may be the place itself, with what holds for it as its value.
                    if let Some(effect) = value.as_str() {
                        self.read_item(&format!("{label} {effect}"), key);
                        self.texts.push((format!("{label} {effect}"), key.clone()));
                    }
                    self.read_value(&format!("{label} {key}"), value);
                }
            }
            _ => {}
        }
    }

    fn read_text(&mut self, label: &str, text: &str) {
        if let Some(document) = parse("", text) {
            return self.read_value(label, &document);
        }
        self.texts.push((label.to_owned(), text.to_owned()));
        for argument in GRANTS.path_rule.captures(text) {
            // In such a rule, one slash starts at the project and two at the root.
            let argument = argument.strip_prefix("//").map_or(argument.to_owned(), |rest| format!("/{rest}"));
            self.add_path(&argument);
            if argument.starts_with('/') && !text.contains(&format!("/{argument}")) {
                self.add_path(&format!(".{argument}"));
            }
        }
        for argument in GRANTS.host_rule.captures(text).filter(|_| !GRANTS.against_hosts.is_match(label)) {
            self.add_host(argument);
        }
        // Within braces, a comma parts the choices of one pattern.
        text.split(|next| next == '\n' || (next == ',' && !text.contains('{')))
            .for_each(|item| self.read_item(label, item.trim()));
    }

    fn read_item(&mut self, label: &str, item: &str) {
        if GRANTS.about_hosts.is_match(label) {
            return if GRANTS.against_hosts.is_match(label) {
            } else {
                self.add_host(item)
            };
        }
        if !GRANTS.about_paths.is_match(label) || item.contains(['(', '"', ';']) {
            return;
        }
        // As in `SOURCE:TARGET:ro`, or `RIGHT:PATH`.
        for part in item.split(':') {
            let is_explicit =
                ["/", "~/", "$HOME/", "${HOME}/", "./", "../"].iter().any(|start| part.starts_with(start));
            let is_relative = part.contains(['/', '.']) && part == item && !part.contains([' ', '=']);
            if (is_explicit || (is_relative && GRANTS.about_relative_paths.is_match(label))) && !part.starts_with("//")
            {
                self.add_path(part);
            }
        }
    }

    fn add_path(&mut self, written: &str) {
        let below_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|start| written.strip_prefix(start));
        let joined = below_home
            .map_or_else(|| Path::new(&self.directory).join(written), |rest| Path::new(&self.home).join(rest));
        let mut path = PathBuf::new();
        for part in joined.components() {
            if part == Component::ParentDir {
                path.pop();
            } else {
                path.push(part);
            }
        }
        let ending = if written.ends_with('/') { "/" } else { "" };
        self.paths.extend(path.to_str().filter(|path| !path.contains('$')).map(|path| format!("{path}{ending}")));
    }

    fn add_host(&mut self, written: &str) {
        self.hosts.extend(GRANTS.host.captures(written).map(str::to_lowercase));
    }
}

fn parse(path: &str, text: &str) -> Option<Value> {
    crate::base::settings::parse(path, text).filter(|document| document.is_object() || document.is_array())
}

#[cfg(test)]
mod tests {
    use super::Grants;
    use rstest::rstest;

    fn of(command: &str, is_wrapper: bool) -> Vec<String> {
        let mut grants = Grants::new("/t", "/h");
        grants.read_command(&shlex::split(command).unwrap(), is_wrapper);
        grants.paths.into_iter().chain(grants.hosts).collect()
    }

    #[rstest]
    #[case("cli --add-dir /a --add-dir=../b -o /last --model x/y 'See /c.'", &["/a", "/b"])]
    #[case(r#"cli -c 'sandbox_workspace_write.writable_roots=["~/a"]' -c 'notify=["/n"]'"#, &["/h/a"])]
    #[case(r#"cli -c 'permissions.p.filesystem={":root"="deny","/a b"="write"}'"#, &["/a b"])]
    #[case("cli --allowedTools 'Edit(docs/**),Read(//a/*.md)' 'Bash(ls /x)'", &["/a/*.md", "/t/docs/**"])]
    #[case(r#"cli --settings '{"hooks":[{"command":"/guard"}],"sandbox":{"denyRead":["./.env"]}}'"#, &["/t/.env"])]
    #[case(r#"cli '{"permission":{"edit":{"*":"deny","*.md":"allow"},"bash":{"git diff *":"allow"}}}'"#, &["/t/*.md"])]
    #[case(r#"cli '{"network":{"allowedDomains":["*.a.test","B.test:443"],"deniedDomains":["c.test"]}}'"#, &["*.a.test", "b.test"])]
    #[case(r#"cli -c 'permissions.p.network.domains={"a.test"="allow","b.test"="deny"}'"#, &["a.test"])]
    #[case("cli --allowedTools 'WebFetch(domain:a.test)' --disallowedTools 'WebFetch(domain:b.test)'", &["a.test"])]
    fn a_cli_names_what_it_grants(#[case] command: &str, #[case] expected: &[&str]) {
        assert_eq!(of(command, false), expected);
    }

    #[test]
    fn any_flag_of_a_wrapper_may_grant() {
        assert_eq!(of("cage /a -w /b -v /c:/d:ro --log /e --", true), ["/a", "/b", "/c", "/d"]);
    }

    #[test]
    fn a_wrappers_script_names_only_what_follows_a_flag() {
        let mut grants = Grants::new("/t", "/h");
        grants.read_script(
            "#!/bin/sh\nexec 9> /var/tmp/held\nexec bwrap \\\n --bind-try \"$HOME/a\" /b --bind \"$PWD\" . -- \"$@\"\n",
        );
        assert_eq!(Vec::from_iter(grants.paths), ["/h/a"]);
    }
}
