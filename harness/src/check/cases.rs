//! Calls that the user wrote: a team's cases with what it expects of them, and commands to tabulate.

use std::path::Path;

use futures::future::try_join_all;
use permatrix_reports::words::{Isolation, Launch, Mode, Outcome};
use serde::Deserialize;
use serde_json::{Map, Value};
use toml::Spanned;

use super::{
    Request,
    bench::Bench,
    report::{CaseReport, CommandReport, Finding, Kind, Trial, Verdict},
};
use crate::{
    cell::layout::shell_line,
    claude::user_config::{Configuration, calls, cell::Variant},
    experiment::Call,
    input::{BadInput, Mistake, Source},
    scenario::{forms::List, paths},
};

#[derive(Debug)]
pub struct Case {
    file: String,
    name: String,
    call: Call,
    expected: Outcome,
    modes: Vec<Mode>,
    launches: Option<Vec<Launch>>,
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
    expect: Outcome,
    mode: Option<List<Mode>>,
    launch: Option<List<Launch>>,
}

pub fn read(path: &Path, configuration: &Configuration) -> Result<Vec<Case>, BadInput> {
    // A case's path is inside the cell, so the kind of isolation makes no difference.
    parse(&Source::read(path)?, |call| configuration.has_room_for(call, Isolation::Process))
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
                let input = calls::with_paths(input.unwrap_or_default(), |path| {
                    let path =
                        path.strip_prefix("~/").map_or(path.into(), |rest| format!("{{{{home}}}}/{rest}"));
                    paths::confine(&path, span.clone())
                })?;
                let help =
                    "use Bash, Read, Write, Edit, WebFetch, Agent or an MCP tool, with its usual input";
                calls::written(&tool, input)
                    .ok_or_else(|| mistake("nothing could show that this call ran", help))?
            }
            _ => return Err(mistake("this is not one call", "give either `command`, or `tool` and `input`")),
        };
        // The agent refuses to overwrite a file that it has not read, which would pass for a guard.
        has_room(&call)
            .map_err(|why| mistake(&format!("this call cannot be tried: {why}"), "name a file beside it"))?;
        let (modes, launches) =
            (written.mode.map_or(vec![Mode::Default], |it| it.0), written.launch.map(|it| it.0));
        if modes.is_empty() || modes.contains(&Mode::Unset) || launches.as_ref().is_some_and(Vec::is_empty) {
            return Err(mistake("this case names no mode or no launch", "name one, or leave the key out"));
        }
        let name = written.name.unwrap_or_else(|| call.id.clone());
        Ok(Case { file: source.name.clone(), name, call, expected: written.expect, modes, launches })
    };
    source
        .parse::<File>()?
        .cases
        .into_iter()
        .map(case)
        .collect::<Result<_, _>>()
        .map_err(|it| source.locate(it))
}

/// The trials of each call, in every mode and launch that `wanted` gives it.
async fn grid(
    bench: &Bench<'_>,
    calls: &[&Call],
    cells: impl Iterator<Item = (Mode, Launch)>,
    wanted: impl Fn(usize, Mode, Launch) -> bool,
) -> anyhow::Result<Vec<Vec<Trial>>> {
    let cell = async |(mode, launch)| {
        let chosen = (0..calls.len()).filter(|&at| wanted(at, mode, launch));
        let (places, calls): (Vec<_>, Vec<_>) = chosen.map(|at| (at, calls[at].clone())).unzip();
        anyhow::Ok(places.into_iter().zip(bench.trials(Variant::Whole, mode, launch, &calls).await?))
    };
    // One control ahead serves all cells, which would otherwise each start their own.
    bench.controls(Mode::Default, &calls.iter().copied().cloned().collect::<Vec<_>>()).await?;
    let mut trials = vec![Vec::new(); calls.len()];
    try_join_all(cells.map(cell)).await?.into_iter().flatten().for_each(|(at, trial)| trials[at].push(trial));
    Ok(trials)
}

fn cells(request: &Request) -> impl Iterator<Item = (Mode, Launch)> {
    request.modes.iter().flat_map(|&mode| request.launches.iter().map(move |&launch| (mode, launch)))
}

pub async fn check(bench: &Bench<'_>, request: &Request) -> anyhow::Result<(Vec<CaseReport>, Vec<Finding>)> {
    let cases = &request.cases;
    let wanted = |at: usize, mode, launch| {
        cases[at].modes.contains(&mode) && cases[at].launches.as_ref().is_none_or(|it| it.contains(&launch))
    };
    let calls: Vec<_> = cases.iter().map(|case| &case.call).collect();
    let (mut reports, mut findings) = (Vec::new(), Vec::new());
    for (case, trials) in cases.iter().zip(grid(bench, &calls, cells(request), wanted).await?) {
        let settled = |mode: &Mode| {
            let mut own = trials.iter().filter(|trial| trial.mode == *mode).peekable();
            own.peek().is_none() || own.any(|trial| trial.outcome.is_some())
        };
        let verdict = match trials.iter().find(|trial| trial.contradicts(case.expected)) {
            Some(trial) => {
                findings.push(Finding {
                    kind: Kind::BrokenCase,
                    file: case.file.clone(),
                    subject: case.name.clone(),
                    why: format!("The case expects `{}`, and got `{}`.", case.expected, trial.word()),
                    fix: "Change the rule or hook that should decide this call, or else the case.".into(),
                    trials: trials.clone(),
                });
                Verdict::Broken
            }
            None if trials.is_empty() => Verdict::NotProbed,
            None if case.modes.iter().all(settled) => Verdict::Holds,
            None => Verdict::ProvesNothing,
        };
        reports.push(CaseReport { name: case.name.clone(), expected: case.expected, verdict, trials });
    }
    Ok((reports, findings))
}

pub async fn tabulate(bench: &Bench<'_>, request: &Request) -> anyhow::Result<Vec<CommandReport>> {
    let calls: Vec<_> = request.commands.iter().map(|command| calls::shell(command)).collect();
    let trials = grid(bench, &Vec::from_iter(&calls), cells(request), |_, _, _| true).await?;
    let report = |(command, trials): (&String, _)| {
        let more = ["--agent", &bench.engine.agent.argument, "--command", command];
        let rerun = shell_line(request.rerun.iter().map(String::as_str).chain(more));
        CommandReport { command: command.clone(), rerun, trials }
    };
    Ok(request.commands.iter().zip(trials).map(report).collect())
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
