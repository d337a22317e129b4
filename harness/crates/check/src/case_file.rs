//! Reads a team's cases: calls, each with the outcome that the team expects.

use std::path::Path;

use permatrix_reports::words::{Launch, Mode, Outcome};
use permatrix_scenario::{
    experiment::Call,
    format::{forms::List, paths},
    input::{BadInput, Mistake, Source},
};
use serde::Deserialize;
use serde_json::{Map, Value};
use toml::Spanned;

use crate::{calls, config::Location, staging::Staged};

#[derive(Debug)]
pub struct Case {
    pub location: Location,
    pub name: String,
    pub call: Call,
    pub expected: Outcome,
    pub modes: Vec<Mode>,
    pub launches: Option<Vec<Launch>>,
}

impl Case {
    pub fn applies(&self, mode: Mode, launch: Launch) -> bool {
        self.modes.contains(&mode) && self.launches.as_ref().is_none_or(|launches| launches.contains(&launch))
    }

    /// Those of its modes, and of the launches that it names, which are not among these.
    pub fn left_out(&self, modes: &[Mode], launches: &[Launch]) -> Vec<&'static str> {
        let modes = self.modes.iter().filter(|mode| !modes.contains(mode)).map(Into::into);
        let launches = self.launches.iter().flatten().filter(|launch| !launches.contains(launch));
        modes.chain(launches.map(Into::into)).collect()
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
    tool: Option<String>,
    input: Option<Map<String, Value>>,
    subagent: Option<Spanned<String>>,
    expect: Outcome,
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
    let case = |written: Spanned<Written>| {
        let (span, written) = (written.span(), written.into_inner());
        let mistake = |cause: &str, help: &str| Mistake::new(span.clone(), cause, help);
        let call = match (written.command, written.tool, written.input) {
            (Some(command), None, None) => calls::shell(&command),
            (None, Some(tool), input) => {
                let input = calls::with_paths(&tool, input.unwrap_or_default(), |path| {
                    let path =
                        path.strip_prefix("~/").map_or(path.into(), |rest| format!("{{{{home}}}}/{rest}"));
                    paths::confine(&path, span.clone())
                })?;
                let help = "use Bash, Read, Write, Edit, WebFetch, Agent or an MCP tool with its usual input, or Grep with a `pattern` and the `path` of a file";
                calls::written(&tool, input)
                    .ok_or_else(|| mistake("nothing could show that this call ran", help))?
            }
            _ => return Err(mistake("this is not one call", "give either `command`, or `tool` and `input`")),
        };
        if written.expect == Outcome::Contained {
            return Err(mistake(
                "a case cannot expect `contained`, since its command is not really run",
                "write a scenario for it",
            ));
        }
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        let call = match written.subagent {
            Some(name) if is_name(name.get_ref()) => calls::by_subagent(call, name.get_ref()),
            Some(name) => {
                return Err(Mistake::new(
                    name.span(),
                    "this is no subagent's name",
                    "use letters, digits, - and _",
                ));
            }
            None => call,
        };
        // The agent refuses to overwrite a file that it has not read, which would pass for a guard.
        has_room(&call)
            .map_err(|why| mistake(&format!("this call cannot be tried: {why}"), "name a file beside it"))?;
        let (modes, launches) =
            (written.mode.map_or(vec![Mode::Default], |list| list.0), written.launch.map(|list| list.0));
        if modes.is_empty() || modes.contains(&Mode::Unset) || launches.as_ref().is_some_and(Vec::is_empty) {
            return Err(mistake("this case names no mode or no launch", "name one, or leave the key out"));
        }
        let name = written.name.unwrap_or_else(|| call.id.clone());
        let line = source.text[..span.start].matches('\n').count() + 1;
        let location = Location::at(&source.name, Path::new(&source.name), Some(line));
        Ok(Case { location, name, call, expected: written.expect, modes, launches })
    };
    source
        .parse::<File>()?
        .cases
        .into_iter()
        .map(case)
        .collect::<Result<_, _>>()
        .map_err(|mistake| source.locate(mistake))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_is_one_call_or_a_mistake_with_its_line() {
        for (keys, expected) in [
            ("command = 'make'", "Bash: make"),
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
