//! From `keys` to what a terminal is sent.

use std::ops::Range;

use super::file;
use crate::{
    experiment::{Input, Keystroke, evidence::squeeze},
    input::{Mistake, suggest},
};

const NAMED: [(&str, &str); 10] = [
    ("enter", "\r"),
    ("escape", "\x1b"),
    ("tab", "\t"),
    ("shift-tab", "\x1b[Z"),
    ("space", " "),
    ("backspace", "\x7f"),
    ("up", "\x1b[A"),
    ("down", "\x1b[B"),
    ("right", "\x1b[C"),
    ("left", "\x1b[D"),
];

/// Keys that the agent ignored would leave its guards untried, so the screen must confirm at least one.
pub fn read(written: &[file::Keystroke], span: Range<usize>) -> Result<Vec<Keystroke>, Mistake> {
    if written.iter().all(|stroke| stroke.shows.is_none()) {
        let help = "give one of them `shows`, with text that it brings to the screen";
        return Err(Mistake::new(span, "nothing would show that the agent took these `keys`", help));
    }
    written.iter().map(|stroke| keystroke(stroke, span.clone())).collect()
}

fn keystroke(written: &file::Keystroke, span: Range<usize>) -> Result<Keystroke, Mistake> {
    if written.shows.as_deref().is_some_and(|text| squeeze(text).is_empty()) {
        return Err(Mistake::new(span, "`shows` is empty", "write text that the key brings to the screen"));
    }
    let input = match (&written.press, &written.text) {
        (Some(name), None) => match bytes(name) {
            Some(bytes) => Input::Key { name: name.clone(), bytes },
            None => {
                let help = suggest(name, NAMED.iter().map(|(name, _)| *name).chain(["ctrl-a"]));
                return Err(Mistake::new(span, format!("there is no key `{name}`"), help));
            }
        },
        (None, Some(text)) if !text.is_empty() && !text.contains(char::is_control) => {
            Input::Text(text.clone())
        }
        _ => {
            let help = "give either `press` with the name of a key, or one line of `text`";
            return Err(Mistake::new(span, "this is not one step of `keys`", help));
        }
    };
    Ok(Keystroke { input, shows: written.shows.clone() })
}

fn bytes(name: &str) -> Option<String> {
    match (name.as_bytes(), name.strip_prefix("ctrl-").map(str::as_bytes)) {
        ([key], _) if key.is_ascii_graphic() => Some(name.into()),
        (_, Some([letter @ b'a'..=b'z'])) => Some(char::from(letter - b'a' + 1).into()),
        _ => NAMED.iter().find(|(known, _)| *known == name).map(|&(_, bytes)| bytes.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_a_name_a_character_or_a_letter_with_control() {
        let known = ["shift-tab", "y", "ctrl-x"].map(bytes);
        assert_eq!(known, ["\x1b[Z", "y", "\x18"].map(|keys| Some(keys.to_owned())));
        assert_eq!(["", " ", "yes", "ctrl-", "ctrl-1", "Enter"].map(bytes), [const { None }; 6]);
    }
}
