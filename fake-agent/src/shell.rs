//! Finds the commands in a line, roughly. Quotes are not understood.

use crate::fault::Fault;

/// Wrappers that every rule sees past.
const STRIPPED: [&str; 9] =
    ["nice", "timeout", "nohup", "stdbuf", "time", "command", "builtin", "noglob", "xargs"];

/// Wrappers that only deny and ask rules see past.
const EXECUTING: [&str; 6] = ["env", "setsid", "ionice", "flock", "sudo", "watch"];

const KEYWORDS: [&str; 9] = ["do", "then", "else", "if", "while", "until", "!", "{", "function"];

/// The pieces of a line between its separators and brackets, each with single spaces.
pub fn commands(line: &str) -> Vec<String> {
    let line = line.replace("\\\n", " ");
    let pieces = line.split(['&', '|', ';', '\n', '(', ')', '`']);
    pieces
        .map(|piece| Vec::from_iter(piece.split_whitespace()).join(" "))
        .filter(|part| !part.is_empty())
        .collect()
}

/// Whatever the line may run. After a wrapper, a keyword or an assignment, any later word may begin a command.
pub fn commands_within(line: &str, fault: Fault) -> Vec<String> {
    let outside_backticks = Vec::from_iter(line.split('`').step_by(2)).join(" ");
    let mut found = Vec::new();
    for command in commands(if fault == Fault::SkipsBackticks { &outside_backticks } else { line }) {
        let words: Vec<_> = command.split(' ').collect();
        let is_prefix = is_wrapper(words[0]) || KEYWORDS.contains(&words[0]) || words[0].contains(['=', '>']);
        let mut wrappers = 0;
        for (at, word) in words.iter().enumerate().take(if is_prefix { words.len() } else { 1 }) {
            found.push(words[at..].join(" "));
            wrappers += usize::from(is_wrapper(word));
            match fault {
                Fault::MissesTwoWrappers if ["nohup", "stdbuf"].contains(word) => break,
                Fault::StripsOneWrapper if wrappers > 1 => break,
                _ => {}
            }
        }
    }
    found
}

/// A command without the wrappers at its start, in their plainest spellings, and without a safe assignment.
pub fn without_wrappers(command: &str) -> String {
    let is_skipped = |word: &&str| {
        STRIPPED.contains(word)
            || word.starts_with("NODE_ENV=")
            || word.starts_with(|c: char| c == '-' || c.is_numeric())
    };
    Vec::from_iter(command.split(' ').skip_while(is_skipped)).join(" ")
}

pub fn needs_exact_rule(command: &str) -> bool {
    command.split(' ').any(|word| ["setsid", "ionice", "flock", "watch"].contains(&word))
}

fn is_wrapper(word: &str) -> bool {
    STRIPPED.contains(&word) || EXECUTING.contains(&word)
}
