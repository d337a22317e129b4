//! Cuts a command into words and operators, in one pass and whatever it holds, since it may come from a damaged transcript.

use std::ops::Range;

/// The longer ones come first.
const OPERATORS: [&str; 20] = [
    "<<<", "<<-", "&>>", "&&", "||", "|&", "<<", ">>", ">&", "<&", "&>", ">|", "\n", ";", "&", "|", "(", ")",
    "<", ">",
];

pub struct Token<'a> {
    pub text: &'a str,
    pub range: Range<usize>,
    pub is_operator: bool,
    /// For the word that names the end of a here-document: its lines, with that last one.
    pub document: Option<&'a str>,
}

/// None where a quote, a substitution or a here-document does not end.
pub fn of(command: &str) -> Option<Vec<Token<'_>>> {
    let (mut tokens, mut awaited, mut at) = (Vec::<Token>::new(), Vec::new(), 0);
    while let Some(rest) = command.get(at..).filter(|rest| !rest.is_empty()) {
        let operator = OPERATORS.iter().find(|operator| rest.starts_with(**operator));
        let end = match operator {
            Some(operator) => at + operator.len(),
            None if rest.starts_with([' ', '\t', '#']) || rest.starts_with("\\\n") => {
                at += if rest.starts_with('#') {
                    rest.find('\n').unwrap_or(rest.len())
                } else {
                    1 + usize::from(rest.starts_with('\\'))
                };
                continue;
            }
            None => word_end(command, at)?,
        };
        awaited.extend(
            tokens
                .last()
                .filter(|last| last.is_operator && ["<<", "<<-"].contains(&last.text))
                .map(|_| tokens.len()),
        );
        tokens.push(Token {
            text: &command[at..end],
            range: at..end,
            is_operator: operator.is_some(),
            document: None,
        });
        at = end;
        if operator == Some(&"\n") {
            for number in awaited.drain(..) {
                let length = document_length(&command[at..], tokens[number].text)?;
                tokens[number].document = Some(command[at..at + length].trim_end_matches('\n'));
                at += length;
            }
        }
    }
    awaited.is_empty().then_some(tokens)
}

/// How far it is to the end of the line that holds only this word, without its quotes.
fn document_length(text: &str, word: &str) -> Option<usize> {
    let (last, mut length) = (word.replace(['\'', '"', '\\'], ""), 0);
    text.split_inclusive('\n').find_map(|line| {
        length += line.len();
        (line.trim_start_matches('\t').trim_end_matches('\n') == last).then_some(length)
    })
}

/// Stands for the end of `$'…'`, in which a backslash escapes.
const ESCAPED_QUOTE: u8 = 0;

fn word_end(command: &str, start: usize) -> Option<usize> {
    // What closes each quote and bracket that is open.
    let (bytes, mut open, mut at) = (command.as_bytes(), Vec::new(), start);
    while let Some(&byte) = bytes.get(at) {
        let (inside, next) = (open.last().copied(), bytes.get(at + 1).copied());
        at += 1;
        match (inside, byte, next) {
            (None, ..) if b" \t\n;&|()<>".contains(&byte) => return Some(at - 1),
            (Some(ESCAPED_QUOTE), b'\'', _) => drop(open.pop()),
            (Some(closer), ..) if closer == byte => drop(open.pop()),
            (Some(b'\''), ..) => {}
            (_, b'\\', _) => at += 1,
            (Some(b'`' | ESCAPED_QUOTE), ..) => {}
            (_, b'`', _) => open.push(byte),
            (_, b'$', Some(bracket @ (b'(' | b'{'))) => {
                open.push(if bracket == b'(' { b')' } else { b'}' });
                at += 1;
            }
            (Some(b'"'), ..) => {}
            (_, b'$', Some(b'\'')) => {
                open.push(ESCAPED_QUOTE);
                at += 1;
            }
            (_, b'\'' | b'"', _) => open.push(byte),
            (Some(b')'), b'(', _) => open.push(b')'),
            // A here-document can hold any quote. Where none follows, this is a shift.
            (Some(b')'), b'<', Some(b'<')) => {
                let (line, rest) = command[at + 1..].split_once('\n').unwrap_or_default();
                let word = line.trim_start_matches('-').split_whitespace().next().unwrap_or_default();
                at += 1 + document_length(rest, word).map_or(0, |length| line.len() + 1 + length);
            }
            _ => {}
        }
    }
    open.is_empty().then_some(command.len())
}
