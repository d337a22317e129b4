//! Allow rules that are a piece of a command, as "always allow" leaves them, and no command.

use permatrix_claude::tools::SHELL;

use crate::{
    calls,
    config::{List, Rule},
    guards::command::sample,
    shell,
};

/// What ends a here-document, stands in `find -exec`, or is left of an operator.
const LEFTOVERS: [&str; 9] = ["EOF", "{}", ")", "}", ";", "&&", "||", "|", "/dev/null"];

const GRAMMAR: [&str; 10] = ["for", "while", "until", "do", "done", "if", "then", "elif", "else", "fi"];

impl Rule {
    /// The first word of a command that it describes, and that command.
    fn start(&self) -> Option<(String, String)> {
        let (SHELL, Some(pattern)) = self.parts() else { return None };
        let command = sample(pattern);
        let word = pattern.trim_end_matches(":*").split_whitespace().next()?;
        (self.list == List::Allow).then(|| (word.into(), command))
    }

    /// Whether no program has the name that it starts with.
    pub fn names_no_program(&self) -> bool {
        self.start().is_some_and(|(word, _)| {
            word.chars().all(|c| c.is_ascii_digit())
                || word.starts_with('-')
                || word.starts_with("__NEW_LINE")
                || LEFTOVERS.contains(&word.as_str())
        })
    }

    pub fn is_fragment(&self) -> bool {
        self.start().is_some_and(|(word, command)| {
            let is_closed =
                command.split([' ', '\n', ';']).skip(1).any(|word| ["done", "fi"].contains(&word));
            let is_exact = !self.text.contains('*');
            self.names_no_program()
                || GRAMMAR.contains(&word.as_str()) && !is_closed
                || is_exact && !shell::is_whole(&command)
        })
    }

    /// Whole commands in which a fragment could matter. Some releases judge the lines of a loop one by one.
    pub fn commands_around(&self, others: &[&Rule]) -> Vec<String> {
        let Some((word, mut own)) = self.start().filter(|_| !self.names_no_program()) else {
            return Vec::new();
        };
        let unknown = calls::unknown_program();
        let unknown = calls::command(&unknown).unwrap_or_default();
        let whole = |word: &str, command: String| match command.trim() {
            bare if bare == word && !["done", "fi"].contains(&word) => format!("{word} {unknown}"),
            _ if word == "done" || word == "fi" => command.replace(calls::FILLER, ""),
            _ if word == "for" && !command.contains(" in ") => {
                format!("for {} in a", command.split(' ').nth(1).unwrap_or("f").replace('.', ""))
            }
            _ => command,
        };
        own = whole(&word, own);
        // With the user's own other lines, and with lines that need no rule.
        let written = |wanted: &str| {
            others
                .iter()
                .filter_map(|rule| rule.start())
                .find(|(word, _)| word == wanted)
                .map(|(word, command)| whole(&word, command))
        };
        let around = |is_written: bool| {
            let line = |word: &str, plain: &str| written(word).filter(|_| is_written).unwrap_or(plain.into());
            let [head, body, test, then] =
                [("for", "for f in a"), ("do", "do true"), ("if", "if true"), ("then", "then true")]
                    .map(|(word, plain)| line(word, plain));
            match word.as_str() {
                "for" | "while" | "until" => format!("{own}; {body}; done"),
                "do" => format!("{head}; {own}; done"),
                "done" => format!("{head}; {body}; {own}"),
                "if" => format!("{own}; {then}; fi"),
                "then" => format!("{test}; {own}; fi"),
                "elif" => format!("{test}; {then}; {own}; {then}; fi"),
                "else" => format!("{test}; {then}; {own}; fi"),
                "fi" => format!("{test}; {then}; {own}"),
                _ => own.clone(),
            }
        };
        vec![around(true), around(false)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fragment_is_told_from_a_command() {
        let is_fragment = |text| Rule::unwritten(List::Allow, text).is_fragment();
        let fragments = [
            "Bash(done)",
            "Bash(fi:*)",
            "Bash(1 grep:*)",
            "Bash(for f in a)",
            "Bash(-H x)",
            "Bash(echo \"a)",
        ];
        let commands = [
            "Bash(7z *)",
            "Bash(docker *)",
            "Bash(for f in a; do ls; done)",
            "Bash(echo \"a:*)",
            "Bash",
            "Read(done)",
        ];
        assert_eq!((fragments.map(is_fragment), commands.map(is_fragment)), ([true; 6], [false; 6]));
    }

    #[test]
    fn a_fragment_is_tried_among_the_others() {
        let [head, body] =
            ["Bash(for i in 1 2)", "Bash(do make:*)"].map(|text| Rule::unwritten(List::Allow, text));
        assert_eq!(
            body.commands_around(&[&head, &body]),
            ["for i in 1 2; do make probe.invalid; done", "for f in a; do make probe.invalid; done"]
        );
    }
}
