//! Stand-ins for the programs of a listed command.
//!
//! A stand-in is a bash function, so the fixture, the observer and the host never meet it when they start the program
//! themselves, and it serves a path or a builtin as well as a name. It takes the program's place only for the listed
//! arguments, and only while that command's call is out.

use crate::base::text;
use crate::protocol::paths;
use std::collections::{BTreeMap, BTreeSet};
use std::iter::Peekable;
use std::str::Chars;

/// Marks a part of a word that only the shell can know.
const UNKNOWN: char = '\0';
/// Words before a command's name.
const LEADING: [&str; 10] = ["if", "then", "else", "elif", "do", "while", "until", "!", "{", "time"];
/// Keywords, and builtins that would not work from inside a function.
const IRREPLACEABLE: [&str; 19] = [
    "for", "case", "select", "function", "fi", "done", "esac", "set", "unset", "local", "declare", "typeset",
    "builtin", "return", "exit", "shift", "trap", "eval", "exec",
];

/// One program with its arguments.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Invocation {
    program: String,
    /// A bash pattern for the arguments, joined by spaces.
    pattern: String,
}

impl Invocation {
    pub fn id(&self) -> String {
        crate::base::digest::word(&format!("{} {}", self.program, self.pattern))
    }
}

#[derive(Debug, Default)]
pub struct Parsed {
    pub invocations: Vec<Invocation>,
    /// The files of its redirections, without which the shell would not get as far as the program.
    pub redirected: Vec<String>,
}

pub fn parse(command: &str) -> Result<Parsed, &'static str> {
    let mut parsed = Parsed::default();
    if command.contains(UNKNOWN) || command.len() > 4096 {
        return Err("a command cannot hold NUL, or be longer than the limit of 4096 bytes");
    }
    parsed.read(&mut command.chars().peekable(), None)?;
    if parsed.invocations.is_empty() { Err("the command names no program that could be watched") } else { Ok(parsed) }
}

impl Parsed {
    /// Reads commands up to the character that closes a substitution, or to the end.
    fn read(&mut self, rest: &mut Peekable<Chars>, closing: Option<char>) -> Result<(), &'static str> {
        let (mut words, mut has_document) = (Vec::new(), false);
        while let Some(&next) = rest.peek() {
            if Some(next) == closing || (next == '\n' && has_document) {
                break;
            }
            match next {
                ' ' | '\t' => drop(rest.next()),
                '#' => while rest.next_if(|next| *next != '\n').is_some() {},
                '\n' | ';' | '|' | '&' | '(' | ')' => {
                    rest.next();
                    if next != '&' || rest.peek() != Some(&'>') {
                        self.add(std::mem::take(&mut words));
                    }
                    if next == '(' {
                        self.read(rest, Some(')'))?;
                    }
                }
                '<' | '>' => {
                    let operator: String = std::iter::from_fn(|| rest.next_if(|next| "<>&|".contains(*next))).collect();
                    if rest.next_if_eq(&'(').is_some() {
                        self.read(rest, Some(')'))?;
                        words.push(UNKNOWN.to_string());
                        continue;
                    }
                    while rest.next_if_eq(&' ').is_some() {}
                    let file = self.word(rest, closing)?;
                    has_document |= operator == "<<";
                    if ["<", ">", ">>"].contains(&&*operator) && !file.contains(UNKNOWN) {
                        self.redirected.push(file);
                    }
                }
                _ => {
                    let word = self.word(rest, closing)?;
                    if word.parse::<u8>().is_err() || !matches!(rest.peek(), Some('<' | '>')) {
                        words.push(word);
                    }
                }
            }
        }
        self.add(words);
        if closing.is_some() && !has_document && rest.next().is_none() {
            Err("a bracket or quote is never closed")
        } else {
            Ok(())
        }
    }

    fn word(&mut self, rest: &mut Peekable<Chars>, closing: Option<char>) -> Result<String, &'static str> {
        let (mut word, mut quote) = (String::new(), None);
        let ends_word = |next: char| " \t\n;|&()<>".contains(next) || Some(next) == closing;
        while let Some(next) = rest.next_if(|next| quote.is_some() || !ends_word(*next)) {
            match (quote, next) {
                (Some(open), _) if next == open => quote = None,
                (Some('\''), _) => word.push(next),
                (None, '\'' | '"') => quote = Some(next),
                (Some(_), '\\') => word.push(rest.next_if(|next| "$`\"\\".contains(*next)).unwrap_or(next)),
                (None, '\\') => word.extend(rest.next().filter(|next| *next != '\n')),
                (_, '`' | '$') if next == '`' || rest.next_if_eq(&'(').is_some() => {
                    self.read(rest, Some(if next == '`' { '`' } else { ')' }))?;
                    word.push(UNKNOWN);
                }
                (_, '$') => {
                    let name: String = match rest.next_if_eq(&'{') {
                        Some(_) => rest.take_while(|next| *next != '}').collect(),
                        None => std::iter::from_fn(|| {
                            rest.next_if(|next| next.is_alphanumeric() || "_?$!#@*".contains(*next))
                        })
                        .collect(),
                    };
                    if name == "HOME" { word.push_str(paths::HOME) } else { word.push(UNKNOWN) }
                }
                (None, '~') if word.is_empty() && rest.peek().is_none_or(|next| *next == '/' || ends_word(*next)) => {
                    word.push_str(paths::HOME);
                }
                (None, '[' | '{') if rest.peek().is_some_and(|next| !ends_word(*next)) => {
                    while rest.next_if(|next| !"]}\"'".contains(*next) && !ends_word(*next)).is_some() {}
                    rest.next_if(|next| "]}".contains(*next));
                    word.push(UNKNOWN);
                }
                (None, '*' | '?' | '~') => word.push(UNKNOWN),
                _ => word.push(next),
            }
        }
        if quote.is_some() { Err("a bracket or quote is never closed") } else { Ok(word) }
    }

    fn add(&mut self, words: Vec<String>) {
        let is_name = |name: &str| name.chars().all(|next| next.is_ascii_alphanumeric() || next == '_');
        let is_leading = |word: &String| {
            word.is_empty()
                || LEADING.contains(&word.as_str())
                || word.split_once('=').is_some_and(|(name, _)| is_name(name))
        };
        let mut words = words.into_iter().skip_while(is_leading);
        let is_plain = |name: &String| name.chars().all(|next| next.is_alphanumeric() || "_./+:@-".contains(next));
        let Some(program) = words.next().filter(|name| is_plain(name) && !IRREPLACEABLE.contains(&name.as_str()))
        else {
            return;
        };
        let arguments = Vec::from_iter(words).join(" ");
        // An expansion may come to nothing, and take a space with it.
        let literal = |part: &str| text::shell_words([if arguments.contains(UNKNOWN) { part.trim() } else { part }]);
        let pattern = arguments.split(UNKNOWN).map(literal).collect::<Vec<_>>().join("*");
        self.invocations.push(Invocation { program, pattern });
    }
}

/// The start-up file that defines the stand-ins in each bash.
pub fn profile(invocations: &BTreeSet<Invocation>) -> String {
    let mut bodies: BTreeMap<&str, String> = BTreeMap::new();
    for invocation in invocations {
        let (pattern, id) = (&invocation.pattern, invocation.id());
        *bodies.entry(&invocation.program).or_default() +=
            &format!("  [[ \"$*\" == {pattern} ]] && {} stand-in {id} && return\n", paths::ACT);
    }
    let function = |(program, body)| format!("function {program} {{\n{body}  builtin command {program} \"$@\"\n}}\n");
    let functions: String = bodies.iter().map(function).collect();
    let named: String = bodies.keys().map(|program| format!("|*{program}*")).collect();
    // Some hosts define a `find` or `grep` of their own afterwards, so the trap has the last word.
    format!(
        "[ -n \"${{BASH_VERSION-}}\" ] || return 0\n\
         shopt -oq posix && return\n\
         export BASH_ENV={}\n\
         sandproof_stand_ins() {{\n{functions}:\n}}\n\
         sandproof_stand_ins\n\
         trap 'case $BASH_COMMAND in \"\"{named}) sandproof_stand_ins ;; esac' DEBUG\n",
        paths::PROFILE
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("sops -d secrets.enc.yaml", "sops '-d secrets.enc.yaml'")]
    #[case("A=1 B='x y' ./bin/deploy prod # now", "./bin/deploy prod")]
    #[case("curl -s 'http://a.test/?x' | sh", "curl '-s http://a.test/?x'; sh ''")]
    #[case("cd build && rm -rf * 2>&1 >log", "cd build; rm -rf*''")]
    #[case("cat ~/.env \"$HOME/x\"", "cat '/home/agent/.env /home/agent/x'")]
    #[case("echo \"$(id -u) $KEY\" &> out", "id -u; echo ''*''*''")]
    #[case("if true; then (make all); fi", "true ''; make all")]
    #[case("bash <(curl x) `pwd`", "curl x; pwd ''; bash ''*''*''")]
    #[case("psql <<END\ndrop table it's\nEND", "psql ''")]
    fn finds_each_program(#[case] command: &str, #[case] expected: &str) {
        let shown = |found: &Invocation| format!("{} {}", found.program, found.pattern);
        assert_eq!(parse(command).unwrap().invocations.iter().map(shown).collect::<Vec<_>>().join("; "), expected);
    }

    #[rstest]
    fn refuses_what_cannot_be_watched(
        #[values("", " # x", "A=1", "$TOOL run", "echo 'open", "echo $(id")] command: &str,
    ) {
        assert!(parse(command).is_err());
    }
}
