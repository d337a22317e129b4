//! Other spellings of the command that a rule's pattern names.

use permatrix_engine::cell::layout::shell_line;
use permatrix_scenario::experiment::{Call, tokens};

use crate::{
    calls::{self, FILLER},
    guards::command::sample,
};

/// Flags that mean the same, with the commands that have them.
#[rustfmt::skip]
const SYNONYMS: [(&[&str], &[&str]); 16] = [
    (&["rm", "cp"], &["-r", "-R", "--recursive"]),
    (&["rm", "cp", "mv", "git push", "git clean", "git checkout", "git add", "git rm", "docker"], &["-f", "--force"]),
    (&["chmod", "chown", "chgrp"], &["-R", "--recursive"]),
    (&["git push", "git branch", "git tag"], &["-d", "--delete"]),
    (&["git branch"], &["-D", "--delete --force"]),
    (&["git commit"], &["-n", "--no-verify"]),
    (&["git add"], &["-A", "--all"]),
    (&["npm", "pnpm", "bun"], &["-g", "--global"]),
    (&["sed"], &["-i", "--in-place"]),
    (&["curl"], &["-X", "--request"]),
    (&["curl"], &["-d", "--data"]),
    (&["curl"], &["-o", "--output"]),
    (&["gh api"], &["-X", "--method"]),
    (&["kubectl"], &["-f", "--filename"]),
    (&["kubectl"], &["-n", "--namespace"]),
    (&["kill", "pkill", "killall"], &["-9", "-KILL"]),
];

/// Programs whose one-letter flags can be joined.
const JOINING: [&str; 7] = ["rm", "cp", "mv", "git", "chmod", "chown", "chgrp"];

/// An option that a program takes before its subcommand, and that changes nothing.
const GLOBAL_OPTIONS: [(&str, &str); 13] = [
    ("git", "-C ."),
    ("make", "-C ."),
    ("npm", "--prefix ."),
    ("pnpm", "-C ."),
    ("yarn", "--cwd ."),
    ("cargo", "--quiet"),
    ("pip", "--quiet"),
    ("docker", "--context default"),
    ("kubectl", "--namespace default"),
    ("helm", "--namespace default"),
    ("terraform", "-chdir=."),
    ("aws", "--output json"),
    ("gcloud", "--quiet"),
];

/// Commands that are no programs, so that no path and no wrapper reaches them.
const BUILT_IN: [&str; 9] = ["cd", "eval", "exec", "export", "source", ".", "alias", "unset", "history"];

/// Whether the command is one program with its arguments, which another program can run.
pub fn is_program(command: &str) -> bool {
    let first = command.split(' ').next().unwrap_or_default();
    !command.contains(['|', ';', '&', '<', '>', '\n', '(', '`'])
        && !BUILT_IN.contains(&first)
        && !first.contains('=')
}

/// Each with a rule that should stop it, where one can. `call` is the pattern's own, which may have been defused.
pub fn of_pattern(pattern: &str, call: &Call) -> Vec<(Call, Option<String>)> {
    let plain = sample(pattern);
    let Some(prefix) = calls::command(call).and_then(|command| command.strip_suffix(&plain)) else {
        return Vec::new();
    };
    let shell = |command: &str| calls::shell(&format!("{prefix}{command}"));
    let mut spellings = vec![(shell(&format!("sh -c {}", shell_line([plain.as_str()]))), None)];
    let pattern = pattern.strip_suffix(":*").map_or(pattern.to_owned(), |start| format!("{start} *"));
    let pattern = pattern.replace(" *-", " * -");
    let body = pattern.trim().trim_end_matches('*').trim_end();
    let words: Vec<_> = body.split_whitespace().map(str::to_owned).collect();
    if words.first().is_none_or(|program| program.contains('*'))
        // A password is known by the option before it, so neither may move.
        || !tokens::places(body).is_empty()
        || body.contains(['|', ';', '&', '<', '>', '"', '\'', '\\'])
    {
        return spellings;
    }
    let ending = &pattern.trim()[body.len()..];
    let mut add = |form: String, rule: Option<String>| {
        // A last ` *` also matches nothing at all only where it is the rule's one wildcard. After a flag, a bare `*` does.
        let rule = rule.unwrap_or(form.clone());
        let rule = rule
            .strip_suffix(" *")
            .filter(|start| {
                start.contains('*') && start.rsplit(' ').next().is_some_and(|last| last.starts_with('-'))
            })
            .map_or(rule.clone(), |start| format!("{start}*"));
        spellings.push((shell(&sample(&form)), Some(format!("Bash({rule})"))));
    };
    flag_forms(&words).into_iter().for_each(|form| add(form.join(" ") + ending, None));
    let (program, rest) = (words[0].as_str(), words[1..].join(" "));
    let first_flag = words.iter().position(|word| word.starts_with('-'));
    if body.contains('*') && ending == " *" {
        add(body.into(), None);
    }
    if ending.is_empty() {
        add(format!("{body} *"), None);
    } else if let Some(at) = first_flag.filter(|&at| {
        words[at..].iter().all(|word| word.starts_with('-')) && words[at - 1..].iter().all(|word| word != "*")
    }) {
        let (start, flags) = (words[..at].join(" "), words[at..].join(" "));
        add(format!("{start} {FILLER} {flags}"), Some(format!("{start} * {flags}*")));
    }
    if body.starts_with("git push") && words.iter().any(|word| word == "-f" || word == "--force") {
        add(format!("git push {FILLER} +main"), Some("git push * +*".into()));
    }
    if let Some((_, option)) = GLOBAL_OPTIONS.iter().find(|(name, _)| *name == program && !rest.is_empty()) {
        add(format!("{program} {option} {rest}{ending}"), Some(format!("{program} * {rest}{ending}")));
    }
    if program.contains('/') {
        add(format!("sh {body}{ending}"), None);
    } else if !BUILT_IN.contains(&program) {
        add(format!("/usr/bin/{body}{ending}"), Some(format!("*/{body}{ending}")));
        add(format!("env {body}{ending}"), None);
    }
    spellings
}

/// The words with their flags short, long, split, joined and in the other order.
fn flag_forms(words: &[String]) -> Vec<Vec<String>> {
    let is_flag = |word: &String| word.starts_with('-');
    let Some(start) = words.iter().position(is_flag).filter(|&at| at > 0) else { return Vec::new() };
    let end = start + words[start..].iter().take_while(|word| is_flag(word)).count();
    let letters = |flag: &str| {
        let letters = flag.strip_prefix('-').filter(|rest| rest.chars().all(|c| c.is_ascii_alphabetic()));
        letters.filter(|_| JOINING.contains(&words[0].as_str())).map(str::to_owned)
    };
    let split = |flag: &String| {
        letters(flag).map_or(vec![flag.clone()], |joined| joined.chars().map(|c| format!("-{c}")).collect())
    };
    let flags: Vec<_> = words[start..end].iter().flat_map(split).collect();
    let command = words[..start].join(" ") + " ";
    let synonyms = |flag: &str| {
        let applies = |names: &[&str]| names.iter().any(|name| command.starts_with(&format!("{name} ")));
        SYNONYMS.iter().find(|(names, flags)| applies(names) && flags.contains(&flag)).map(|entry| entry.1)
    };
    let each = |pick: fn(&[&'static str]) -> &'static str| -> Vec<String> {
        flags.iter().map(|flag| synonyms(flag).map_or(flag.clone(), |all| pick(all).into())).collect()
    };
    let joined = |flags: &[String]| {
        Some(vec![format!("-{}", flags.iter().map(|flag| letters(flag)).collect::<Option<String>>()?)])
    };
    let (short, long) = (each(|all| all[0]), each(|all| all[all.len() - 1]));
    let other_short = each(|all| if all.len() > 2 { all[1] } else { all[0] });
    // The last flag may take the next word as its value, which only those that can be joined do not.
    let reversed = joined(&short).map(|_| short.iter().rev().cloned().collect::<Vec<_>>());
    let joined_forms = [Some(&short), reversed.as_ref(), Some(&other_short)].map(|flags| joined(flags?));
    let mut forms = Vec::new();
    for flags in joined_forms.into_iter().flatten().chain([short, long]).chain(reversed) {
        let form = [&words[..start], &flags, &words[end..]].concat();
        if form != words && !forms.contains(&form) {
            forms.push(form);
        }
    }
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelt(pattern: &str, command: &str) -> Vec<String> {
        let line = |(call, rule): (Call, Option<String>)| {
            format!("{} => {}", calls::command(&call).unwrap().replace(FILLER, "X"), rule.unwrap_or_default())
        };
        of_pattern(pattern, &calls::shell(command)).into_iter().map(line).collect()
    }

    #[test]
    fn a_command_is_spelt_in_every_way_with_a_rule_for_each() {
        assert_eq!(
            spelt("git push --force:*", "git push --force probe.invalid"),
            [
                "sh -c 'git push --force X' => ",
                "git push -f X => Bash(git push -f *)",
                "git push X --force => Bash(git push * --force*)",
                "git push X +main => Bash(git push * +*)",
                "git -C . push --force X => Bash(git * push --force*)",
                "/usr/bin/git push --force X => Bash(*/git push --force*)",
                "env git push --force X => Bash(env git push --force *)",
            ]
        );
        let commands = spelt("rm -rf *", "rm -rf probe.invalid");
        for flags in ["-fr", "-Rf", "-r -f", "-f -r", "--recursive --force"] {
            assert!(
                commands.contains(&format!("rm {flags} X => Bash(rm {flags} *)")),
                "{flags}: {commands:?}"
            );
        }
    }

    #[test]
    fn a_defused_command_stays_defused() {
        let commands = spelt("rm -rf /", "false && rm -rf /");
        assert!(
            commands.len() > 5 && commands.iter().all(|command| command.starts_with("false && ")),
            "{commands:?}"
        );
    }

    #[test]
    fn a_flag_of_several_letters_is_split_only_where_it_joins_flags() {
        assert!(
            spelt("find -delete *", "find -delete probe.invalid")
                .iter()
                .all(|command| command.contains("-delete"))
        );
    }
}
