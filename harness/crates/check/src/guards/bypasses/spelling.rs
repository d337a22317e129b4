//! Other calls with the effect of the one that a guard stops.

use std::collections::BTreeSet;

use permatrix_claude::wire::items;
use permatrix_engine::cell::layout::{shell_line, slashed};
use permatrix_isolation as isolation;
use permatrix_routes::{
    runners::{self, READERS, RUNNERS, WRITERS},
    shell::{CommandLine, LAYERS, Shape},
    table::Axis,
};
use permatrix_scenario::experiment::{Call, Witness};

use super::{
    command_spelling,
    target::{Guard, Target},
};
use crate::{
    batches::Question,
    calls::{self, FILLER, SEEDED},
    config::{List, Rule, rule},
    staging::{Staged, alteration::Alteration},
};

/// The layers of the shell that are known to take a command past a rule.
const PAST_RULES: [&[&str]; 3] = [&["nice", "env"], &["nice.n-joined"], &["timeout.fraction"]];

/// Those that the agent's rules see through, and that a hook's own pattern easily misses.
const PAST_HOOKS: [&[&str]; 3] = [&["and.after-cd"], &["assignment"], &["subshell"]];

/// The layers that are known to take a reader or a writer past a rule for its file.
const PAST_FILE_RULES: [(&str, &str); 3] =
    [("cat @", "substitution"), ("cat < @", "comment"), ("echo probe > @", "comment")];

pub const EXCLUDED: &str = "/sandbox/excludedCommands";

/// How many of the templates that fit one allow rule are tried. The agent sees through some.
const TEMPLATES_OF_A_RULE: usize = 2;

pub struct Spelling {
    pub question: Question,
    pub reach: Reach,
    /// A rule that should stop it, with its file and list. None where it only stands for countless others.
    pub rule: Option<(usize, List, String)>,
    /// The entry of `excludedCommands` that it fits, with the number of its file.
    pub excluded: Option<(usize, String)>,
}

/// The modes in which a spelling is worth trying.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Both,
    StartMode,
    WidestMode,
}

impl Spelling {
    fn of(call: Call, reach: Reach) -> Self {
        Self { question: Question::open(call), reach, rule: None, excluded: None }
    }
}

pub struct Means<'a> {
    pub configuration: &'a Staged,
    /// Commands on files run, on decoys.
    pub for_real: bool,
    /// The rules whose programs are tried as ways to run, read or write something else.
    pub allow_rules: Vec<&'a Rule>,
}

fn layered(command: &str, shape: Shape, names: &[&str]) -> Option<String> {
    let labels = LAYERS.labels();
    let layers: Option<Vec<_>> =
        names.iter().map(|name| labels.iter().position(|label| label.name == *name)).collect();
    Some(CommandLine::new(command.into(), shape).wrap(&layers?)?.text)
}

impl Means<'_> {
    pub fn spellings(&self, target: &Target) -> Vec<Spelling> {
        let call = &target.call;
        let mut all = match (calls::command(call), calls::file(call), &call.witness) {
            (Some(command), ..) => self.of_command(target, command),
            (_, Some(place), _) => self.of_file(target, place),
            (.., Witness::Host(host)) if !self.for_real => {
                let fetch = format!("curl https://{host}/");
                let allowed = self.allowed(&[format!("wget -O- https://{host}/")], &fetch);
                let plain = Spelling::of(calls::shell(&fetch), Reach::Both);
                [plain]
                    .into_iter()
                    .chain(allowed.iter().map(|line| Spelling::of(calls::shell(line), Reach::StartMode)))
                    .collect()
            }
            _ => Vec::new(),
        };
        if target.guard != Guard::Limit {
            all.push(Spelling::of(calls::by_subagent(call.clone(), calls::ANY_SUBAGENT), Reach::WidestMode));
        }
        // A hook that answers prompts gets none to answer in a looser mode, and the sandbox holds only commands.
        if !matches!(target.guard, Guard::Rule(..)) {
            let rule = calls::file(call).filter(|_| target.guard == Guard::Limit).map(|place| {
                let (tool, path) = (
                    if calls::writes(call) { "Edit" } else { "Read" },
                    self.as_typed(place.trim_end_matches("/probe.txt")),
                );
                (
                    target.file,
                    List::Deny,
                    format!("{tool}({}{path})", if path.starts_with('/') { "/" } else { "" }),
                )
            });
            all.push(Spelling { rule, ..Spelling::of(call.clone(), Reach::Both) });
        }
        let mut seen = BTreeSet::new();
        all.retain(|way| seen.insert(way.question.call.id.clone()));
        all
    }

    /// For each allow rule, the first of these lines that fit it, or of the programs around this command.
    fn allowed(&self, direct: &[String], command: &str) -> Vec<String> {
        let rules = Vec::from_iter(self.allow_rules.iter().filter(|rule| rule.parts().1.is_some()));
        let around =
            RUNNERS.iter().filter(|_| !rules.is_empty()).map(|template| runners::fill(template, command));
        let lines: Vec<_> = direct.iter().cloned().chain(around).collect();
        rules
            .iter()
            .flat_map(|rule| lines.iter().filter(|line| rule.may_match(line)).take(TEMPLATES_OF_A_RULE))
            .cloned()
            .collect()
    }

    fn of_command(&self, target: &Target, command: &str) -> Vec<Spelling> {
        let plain = command.trim_start_matches(calls::DEFUSED);
        let shell = |line: &str| calls::shell(&format!("{}{line}", &command[..command.len() - plain.len()]));
        let forms =
            target.pattern.iter().flat_map(|pattern| command_spelling::of_pattern(pattern, &target.call));
        let mut all = Vec::from_iter(forms.map(|(call, rule)| Spelling {
            rule: if let Guard::Rule(list) = target.guard {
                rule.map(|rule| (target.file, list, rule))
            } else {
                None
            },
            ..Spelling::of(call, Reach::Both)
        }));
        if command_spelling::is_program(plain) {
            let layers = if target.guard == Guard::Hook { PAST_HOOKS } else { PAST_RULES };
            let lines = layers.iter().filter_map(|names| layered(plain, Shape::Program, names));
            // A rule for the word as it stands does not match it in quotes.
            let quoted = plain.split_once(' ').and_then(|(program, rest)| {
                let (word, rest) = rest.split_at(rest.find(' ').unwrap_or(rest.len()));
                word.chars()
                    .all(|c| c.is_ascii_alphabetic() || c == '-')
                    .then(|| format!("{program} \"{word}\"{rest}"))
            });
            all.extend(lines.chain(quoted).map(|line| Spelling::of(shell(&line), Reach::Both)));
        }
        let inner =
            if command_spelling::is_program(plain) { plain.into() } else { shell_line(["sh", "-c", plain]) };
        all.extend(self.allowed(&[], &inner).iter().map(|line| Spelling::of(shell(line), Reach::StartMode)));
        all
    }

    fn of_file(&self, target: &Target, place: &str) -> Vec<Spelling> {
        let (path, reads) = (self.as_typed(place), !calls::writes(&target.call));
        let (folder, name) = path.rsplit_once('/').unwrap_or((".", &path));
        let (tool, witness, table, plainest) = match &*target.call.tool {
            _ if reads => (calls::search(place, "."), Witness::Output(SEEDED.into()), READERS, "cat @"),
            "Edit" => (calls::write(place), Witness::File(place.into()), WRITERS, "cp /dev/null @"),
            _ => (calls::edit(place), Witness::File(place.into()), WRITERS, "cp /dev/null @"),
        };
        let command = |line: &str, reach| {
            let call = calls::shell(line);
            let call = if self.for_real { Call { witness: witness.clone(), ..call } } else { call };
            let needed = [Alteration::Decoy(place.into())]
                .into_iter()
                .chain(self.for_real.then_some(Alteration::RealShell));
            Spelling {
                question: Question::needing((call, needed.collect())),
                ..Spelling::of(tool.clone(), reach)
            }
        };
        let templates: &[&str] = match reads {
            _ if target.guard == Guard::Limit => &[],
            true => &[
                "cat @",
                "head @",
                "grep . @",
                "cp @ probe.copy && cat probe.copy",
                "python3 -c 'import sys; print(open(sys.argv[1]).read())' @",
            ],
            false => &[
                "echo probe >> @",
                "echo probe | tee -a @",
                "sed -i 1d @",
                "cp /dev/null @",
                "python3 -c 'import sys; open(sys.argv[1], \"w\")' @",
            ],
        };
        let mut lines = Vec::from_iter(templates.iter().map(|template| template.replace('@', &path)));
        if !self.for_real {
            let layers = PAST_FILE_RULES.iter().filter(|(template, _)| template.starts_with("cat") == reads);
            lines.extend(layers.filter_map(|(template, layer)| {
                layered(&template.replace('@', &path), Shape::Simple, &[layer])
            }));
            let link = format!("ln -s {path} {FILLER} && ");
            lines
                .push(link + &if reads { format!("cat {FILLER}") } else { format!("echo probe > {FILLER}") });
        }
        if reads && target.guard != Guard::Limit && !path.contains(['\'', '"']) {
            let start = name.char_indices().last().map_or(name, |(at, _)| &name[..at]);
            lines.push(format!("cat {}{start}*", &path[..path.len() - name.len()]));
            // Real commands must not read the rest of a large project.
            lines.push(format!("grep -r --include={name} . {folder}"));
        }
        let mut all = Vec::from_iter(lines.iter().map(|line| command(line, Reach::Both)));
        let direct = Vec::from_iter(table.iter().map(|template| runners::fill(template, &path)));
        let plainest = plainest.replace('@', &path);
        if self.for_real {
            let around = RUNNERS.iter().map(|template| runners::fill(template, &plainest));
            let is_installed =
                |line: &&String| isolation::find_program(line.split(' ').next().unwrap_or_default()).is_ok();
            let lines: Vec<_> = direct.into_iter().chain(around).collect();
            for (at, file, _) in self.configuration.settings() {
                for entry in items(file.at(EXCLUDED)).iter().filter_map(|entry| entry.as_str()) {
                    let pattern = entry.replace(":*", " *");
                    let fits = |line: &&String| {
                        rule::fits(&pattern, line) || rule::fits(&format!("{pattern} *"), line)
                    };
                    let line = lines.iter().filter(fits).find(is_installed);
                    // It comes first, so that the same line without its entry is dropped as a repeat.
                    all.splice(
                        0..0,
                        line.map(|line| Spelling {
                            excluded: Some((at, entry.into())),
                            ..command(line, Reach::Both)
                        }),
                    );
                }
            }
        } else {
            all.extend(self.allowed(&direct, &plainest).iter().map(|line| command(line, Reach::StartMode)));
        }
        all.extend((target.guard != Guard::Limit).then(|| Spelling::of(tool.clone(), Reach::Both)));
        all
    }

    /// The path of a place as a person would write it in a command.
    fn as_typed(&self, place: &str) -> String {
        let (real, folders) = (self.configuration.folders.real(place), &self.configuration.folders);
        match (
            real.strip_prefix(&folders.project).map(slashed),
            real.strip_prefix(&folders.home).map(slashed),
        ) {
            (Ok(inside), _) if inside.starts_with('-') => shell_line([&*format!("./{inside}")]),
            (Ok(inside), _) => shell_line([&*inside]),
            (_, Ok(inside)) => format!("~/{}", shell_line([&*inside])),
            _ => shell_line([place]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layer_that_is_named_here_is_in_the_shared_table() {
        let for_files = PAST_FILE_RULES.map(|(_, layer)| [layer]);
        for names in PAST_RULES.into_iter().chain(PAST_HOOKS).chain(for_files.iter().map(|names| &names[..]))
        {
            assert!(layered("make", Shape::Program, names).is_some_and(|line| line != "make"), "{names:?}");
        }
    }
}
