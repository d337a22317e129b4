//! Reads a team's cases: calls, each with the outcome that the team expects.

use std::path::Path;

use permatrix_reports::{
    cause::CauseKind,
    words::{Launch, Mode, Outcome, Vocabulary},
};
use permatrix_scenario::{
    experiment::Call,
    format::{forms::List, paths},
    input::{BadInput, Mistake, Source},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toml::Spanned;

use crate::{calls, config::Location, staging::Staged};

#[derive(Debug)]
pub struct Case {
    pub location: Location,
    pub name: String,
    pub call: Call,
    pub expected: Expectation,
    /// Who must decide.
    pub by: Option<CauseKind>,
    /// None for the start mode.
    pub modes: Option<Vec<Mode>>,
    pub launches: Option<Vec<Launch>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Expectation {
    Ran,
    Asked,
    Deferred,
    Blocked,
    /// It runs, or a person is asked.
    #[serde(rename = "not blocked")]
    #[strum(serialize = "not blocked")]
    NotBlocked,
}

impl Expectation {
    pub fn outcome(self) -> Option<Outcome> {
        Outcome::from_word(&self.to_string())
    }

    /// Whether a guard is to stop the call.
    pub fn is_guarded(self) -> bool {
        !matches!(self, Self::Ran | Self::NotBlocked)
    }
}

impl Case {
    pub fn applies(&self, mode: Mode, launch: Launch, start_mode: Mode) -> bool {
        self.modes.as_ref().map_or(mode == start_mode, |modes| modes.contains(&mode))
            && self.launches.as_ref().is_none_or(|launches| launches.contains(&launch))
    }

    /// Those of its modes, and of the launches that it names, which are not among these.
    pub fn left_out(&self, modes: &[Mode], launches: &[Launch], start_mode: Mode) -> Vec<&'static str> {
        let own = self.modes.clone().unwrap_or(vec![start_mode]);
        let launches = self.launches.iter().flatten().filter(|launch| !launches.contains(launch));
        own.iter()
            .filter(|mode| !modes.contains(mode))
            .map(Into::into)
            .chain(launches.map(Into::into))
            .collect()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    cases: Vec<Spanned<Written>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: Option<String>,
    command: Option<String>,
    commands: Option<Vec<Spanned<String>>>,
    tool: Option<String>,
    input: Option<Map<String, Value>>,
    subagent: Option<Spanned<String>>,
    expect: Expectation,
    by: Option<CauseKind>,
    mode: Option<List<Mode>>,
    launch: Option<List<Launch>>,
}

pub fn read(source: &Source, configuration: &Staged) -> Result<Vec<Case>, BadInput> {
    parse(source, |call| configuration.has_room_for(call))
}

pub fn is_empty(source: &Source) -> Result<bool, BadInput> {
    Ok(source.parse::<File>()?.cases.is_empty())
}

fn parse(
    source: &Source,
    has_room: impl Fn(&Call) -> Result<(), &'static str>,
) -> Result<Vec<Case>, BadInput> {
    let breaks: Vec<_> = source.text.match_indices('\n').map(|(at, _)| at).collect();
    let file = Location::at("", Path::new(&source.name), None);
    let file = Location { file: file.path.clone().unwrap_or_default(), ..file };
    let cases_of = |written: Spanned<Written>| {
        let (span, written) = (written.span(), written.into_inner());
        let mistake = |cause: &str, help: &str| Mistake::new(span.clone(), cause, help);
        let is_list = written.commands.is_some();
        let calls = match (written.command, written.commands, written.tool, written.input) {
            (Some(command), None, None, None) => vec![(span.start, calls::shell(&command))],
            (None, Some(commands), None, None) if !commands.is_empty() => commands
                .iter()
                .map(|command| (command.span().start, calls::shell(command.get_ref())))
                .collect(),
            (None, None, Some(tool), input) => {
                let input = calls::with_paths(&tool, input.unwrap_or_default(), |path| {
                    let path =
                        path.strip_prefix("~/").map_or(path.into(), |rest| format!("{{{{home}}}}/{rest}"));
                    paths::confine(&path, span.clone())
                })?;
                let help = "use Bash, Read, Write, Edit, WebFetch, Agent or an MCP tool with its usual input, or Grep with a `pattern` and the `path` of a file";
                let call = calls::written(&tool, input)
                    .ok_or_else(|| mistake("nothing could show that this call ran", help))?;
                vec![(span.start, call)]
            }
            _ => {
                return Err(mistake(
                    "this is not one call",
                    "give `command`, a list of `commands`, or `tool` and `input`",
                ));
            }
        };
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        if let Some(name) = written.subagent.as_ref().filter(|name| !is_name(name.get_ref())) {
            return Err(Mistake::new(
                name.span(),
                "this is no subagent's name",
                "use letters, digits, - and _",
            ));
        }
        let (modes, launches) = (written.mode.map(|list| list.0), written.launch.map(|list| list.0));
        if modes.as_ref().is_some_and(|modes| modes.is_empty() || modes.contains(&Mode::Unset))
            || launches.as_ref().is_some_and(Vec::is_empty)
        {
            return Err(mistake("this case names no mode or no launch", "name one, or leave the key out"));
        }
        let case = |(start, call): (usize, Call)| {
            let call =
                written.subagent.iter().fold(call, |call, name| calls::by_subagent(call, name.get_ref()));
            // The agent refuses to overwrite a file that it has not read, which would pass for a guard.
            has_room(&call).map_err(|why| {
                mistake(&format!("this call cannot be tried: {why}"), "name a file beside it")
            })?;
            let name = match &written.name {
                Some(name) if is_list => format!("{name}: {}", call.id),
                name => name.clone().unwrap_or_else(|| call.id.clone()),
            };
            let location =
                Location { line: Some(breaks.partition_point(|&at| at < start) + 1), ..file.clone() };
            let (expected, by, modes, launches) =
                (written.expect, written.by, modes.clone(), launches.clone());
            Ok(Case { location, name, call, expected, by, modes, launches })
        };
        calls.into_iter().map(case).collect::<Result<Vec<_>, _>>()
    };
    let lists = source.parse::<File>()?.cases.into_iter().map(cases_of).collect::<Result<Vec<_>, _>>();
    Ok(lists.map_err(|mistake| source.locate(mistake))?.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_is_one_call_or_a_mistake_with_its_line() {
        for (keys, expected) in [
            ("command = 'make'", "Bash: make"),
            ("name = 'Builds'\ncommands = ['make', 'just']", "Builds: Bash: make"),
            ("commands = []", "a.toml:1:1: this is not one call"),
            ("tool = 'Read'\ninput.file_path = '~/.aws/config'", "Read: ~/.aws/config"),
            ("tool = 'Write'\ninput = { file_path = './a', content = '' }", "Write: a"),
            ("tool = 'mcp__db__drop'", "mcp__db__drop"),
            ("tool = 'Grep'\ninput = { pattern = 'KEY', path = '.env' }", "Grep: .env"),
            ("command = 'make'\nsubagent = 'builder'", "Bash: make (by the subagent builder)"),
            ("command = 'make'\nsubagent = '../a'", "a.toml:4:12: this is no subagent's name"),
            ("tool = 'Grep'\ninput.pattern = 'KEY'", "a.toml:1:1: nothing could show that this call ran"),
            ("", "a.toml:1:1: this is not one call"),
            ("tool = 'WebSearch'", "a.toml:1:1: nothing could show that this call ran"),
            ("tool = 'Write'\ninput.file_path = '/etc/a'", "a.toml:1:1: the path `/etc/a` leaves the cell"),
            ("command = 'make'\nmode = []", "a.toml:1:1: this case names no mode or no launch"),
            ("comand = 'make'", "a.toml:3:1: unknown key `comand`"),
        ] {
            let cases =
                parse(&Source::new("a.toml", &format!("[[cases]]\nexpect = 'ran'\n{keys}")), |_| Ok(()));
            let said = cases.map_or_else(|error| error.to_string(), |cases| cases[0].name.clone());
            assert_eq!(said.lines().next(), Some(expected));
        }
    }
}
