//! The parts of a compound command. They only suggest what to ask the agent, which has a parser of its own.

use std::ops::Range;

use brush_parser::{Token, TokenizerOptions, uncached_tokenize_str};

/// The tokenizer goes one level down its stack for each substitution inside another.
const MAX_SUBSTITUTIONS: usize = 100;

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

fn tokens(command: &str) -> Option<Vec<Token>> {
    let is_shallow = command.matches(['(', '{']).count() <= MAX_SUBSTITUTIONS
        || command.matches('$').count() <= MAX_SUBSTITUTIONS;
    is_shallow.then(|| uncached_tokenize_str(command, &TokenizerOptions::default()).ok()).flatten()
}

/// Whether its quotes, substitutions and here-documents all end.
pub fn is_whole(command: &str) -> bool {
    tokens(command).is_some()
}

/// In the order in which they are written. There are none where the command cannot be taken apart.
pub fn parts(command: &str) -> Vec<Part> {
    let tokens = tokens(command).unwrap_or_default();
    let (mut simple, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (at, token) in tokens.iter().enumerate() {
        let (word, is_first) = (token.to_str(), at == start);
        match token {
            Token::Word(..) if is_first && ["case", "function"].contains(&word) => return Vec::new(),
            Token::Word(..) if is_first && OPENERS.contains(&word) => start += 1,
            Token::Word(..) if word == "[[" => depth += 1,
            Token::Word(..) if word == "]]" => depth = depth.saturating_sub(1),
            Token::Word(..) => {}
            // Inside a command, a bracket opens a list of values or a process substitution.
            Token::Operator(..) if word == "(" && !is_first => depth += 1,
            Token::Operator(..) if word == ")" && depth > 0 => depth -= 1,
            Token::Operator(..) if depth == 0 && SEPARATORS.contains(&word) => {
                simple.push(&tokens[start..at]);
                start = at + 1;
            }
            Token::Operator(..) => {}
        }
    }
    simple.push(&tokens[start..]);
    let bytes = Vec::from_iter(command.char_indices().map(|(at, _)| at).chain([command.len()]));
    simple.into_iter().filter_map(|tokens| part(command, &bytes, tokens)).collect()
}

/// `bytes` has the place of each character, by which the tokenizer counts.
fn part(command: &str, bytes: &[usize], tokens: &[Token]) -> Option<Part> {
    let range = |token: &Token| {
        Some(*bytes.get(token.location().start.index)?..*bytes.get(token.location().end.index)?)
    };
    let (mut words, mut documents) = (Vec::<String>::new(), String::new());
    let (mut rest, Range { start, mut end }) = (tokens.iter(), range(tokens.first()?)?);
    while let Some(token) = rest.next() {
        let mut last = token;
        match token {
            Token::Operator(operator, _) if operator.contains(['<', '>']) => {
                let touches = command[..end].ends_with(|c: char| c.is_ascii_digit())
                    && command[end..].starts_with(operator.as_str());
                words.pop_if(|word| touches && word.parse::<u8>().is_ok());
                last = rest.next()?;
                if ["<<", "<<-"].contains(&operator.as_str()) {
                    documents.extend(["\n", rest.next()?.to_str(), rest.next()?.to_str()]);
                }
            }
            _ => words.push(token.to_str().into()),
        }
        end = range(last)?.end;
    }
    let written = command.get(start..end)?;
    let text = written.trim_start_matches([' ', '\t', '\n']).trim_start_matches("\\\n").trim_start();
    let range = documents.is_empty().then(|| end - text.len()..end);
    (!NO_COMMAND.contains(&words.first()?.as_str())).then(|| Part {
        text: format!("{text}{documents}"),
        words,
        range,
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
