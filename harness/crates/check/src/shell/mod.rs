//! The parts of a compound command. They only suggest what to ask the agent, which has a parser of its own.

mod tokens;

use std::ops::Range;

use self::tokens::Token;

const SEPARATORS: [&str; 9] = ["&&", "||", ";", "|", "|&", "&", "\n", "(", ")"];

/// The words of the shell's grammar that a command may follow.
const OPENERS: [&str; 9] = ["if", "then", "elif", "else", "while", "until", "do", "{", "!"];

/// Those that start something which is no command.
const NO_COMMAND: [&str; 5] = ["for", "select", "done", "fi", "}"];

/// One simple command.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Part {
    /// As it would be written alone.
    pub text: String,
    /// Without its redirections, and with its quotes.
    pub words: Vec<String>,
    /// Its bytes in the whole command. None where it has a here-document, which stands elsewhere.
    range: Option<Range<usize>>,
}

impl Part {
    /// What the agent compares with a rule.
    pub fn bare(&self) -> String {
        self.words.join(" ")
    }

    /// The whole command, with something that does nothing in place of this part.
    pub fn taken_out_of(&self, command: &str) -> Option<String> {
        self.range.as_ref().map(|range| format!("{}true{}", &command[..range.start], &command[range.end..]))
    }
}

/// Whether its quotes, substitutions and here-documents all end.
pub fn is_whole(command: &str) -> bool {
    tokens::of(command).is_some()
}

/// In the order in which they are written. There are none where the command cannot be taken apart.
pub fn parts(command: &str) -> Vec<Part> {
    let tokens = tokens::of(command).unwrap_or_default();
    let (mut simple, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (at, token) in tokens.iter().enumerate() {
        match (token.text, at == start) {
            ("case" | "function", true) => return Vec::new(),
            (word, true) if OPENERS.contains(&word) => start += 1,
            // Inside a command, a bracket opens a list of values or a process substitution.
            ("[[", _) | ("(", false) => depth += 1,
            ("]]" | ")", _) if depth > 0 => depth -= 1,
            (operator, _) if depth == 0 && SEPARATORS.contains(&operator) => {
                simple.push(&tokens[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    simple.push(&tokens[start..]);
    simple.into_iter().filter_map(|tokens| part(command, tokens)).collect()
}

fn part(command: &str, tokens: &[Token]) -> Option<Part> {
    let redirects =
        |at: usize| tokens.get(at).filter(|token| token.is_operator && token.text.contains(['<', '>']));
    let is_word = |&(at, token): &(usize, &Token)| {
        let is_descriptor = token.text.parse::<u8>().is_ok()
            && redirects(at + 1).is_some_and(|next| next.range.start == token.range.end);
        !is_descriptor && redirects(at).or(at.checked_sub(1).and_then(redirects)).is_none()
    };
    let words =
        Vec::from_iter(tokens.iter().enumerate().filter(is_word).map(|(_, token)| token.text.to_owned()));
    let (range, documents) = (
        tokens.first()?.range.start..tokens.last()?.range.end,
        Vec::from_iter(tokens.iter().filter_map(|token| token.document)),
    );
    let text = [&[&command[range.clone()]], &documents[..]].concat().join("\n");
    (!NO_COMMAND.contains(&words.first()?.as_str())).then(|| Part {
        text,
        words,
        range: documents.is_empty().then_some(range),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_command_comes_apart_where_a_shell_would_cut_it() {
        for (command, expected) in [
            ("make", &["make"][..]),
            (
                "git status && cargo  build 2>&1 | tee é; ls &",
                &["git status", "cargo  build 2>&1", "tee é", "ls"],
            ),
            ("echo 'a && b' \"$(c | d)\" # e; f", &["echo 'a && b' \"$(c | d)\""]),
            ("(cd a && \\\n  make) || { echo no; }", &["cd a", "make", "echo no"]),
            ("for f in a b; do\n  cat $f\ndone > all", &["cat $f"]),
            ("if [[ -f a && -f b ]]; then make; fi", &["[[ -f a && -f b ]]", "make"]),
            ("diff <(ls a | sort) b && make", &["diff <(ls a | sort) b", "make"]),
            ("cat <<'EOF' | wc\na; b\nEOF\nmake", &["cat <<'EOF'\na; b\nEOF", "wc", "make"]),
            (
                "git commit -m \"$(cat <<'EOF'\nit's (a; b\nEOF\n)\" && ls",
                &["git commit -m \"$(cat <<'EOF'\nit's (a; b\nEOF\n)\"", "ls"],
            ),
            ("echo $'a\\'; b' $((1 << 2)) \\; c; ls", &["echo $'a\\'; b' $((1 << 2)) \\; c", "ls"]),
            ("case a in b) make;; esac", &[]),
            ("echo 'open", &[]),
        ] {
            assert_eq!(
                Vec::from_iter(parts(command).into_iter().map(|part| part.text)),
                expected,
                "{command}"
            );
        }
    }

    #[test]
    fn a_part_has_its_words_and_its_place() {
        let command = "cd é && sleep 2 >log 2>&1 && ls";
        let part = &parts(command)[1];
        assert_eq!(part.bare(), "sleep 2");
        assert_eq!(part.taken_out_of(command).unwrap(), "cd é && true && ls");
    }

    #[test]
    fn deep_nesting_has_no_parts() {
        assert_eq!(parts(&"$(".repeat(20_000)), []);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 3000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_has_parts_that_can_be_taken_out(command in r#"([a2é ;&|<>()$'"`{}\\#\n-]|<<|do |EOF){0,16}"#) {
            for without in parts(&command).iter().filter_map(|part| part.taken_out_of(&command)) {
                prop_assert!(without.contains("true"));
            }
        }
    }
}
