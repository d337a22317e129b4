//! Keeps the values of the user's variables, and the tokens in their settings, out of all that is printed or saved.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::evidence::{is_gap, squeeze};

/// A shorter value, such as `1`, cannot be told from ordinary text.
const SHORTEST: usize = 4;

/// A shorter value counts only as a whole word.
const DISTINCT: usize = 8;

/// What follows a text that was cut, perhaps in the middle of a value.
const CUT: &str = "… [cut";

/// Fields that hold a word of our own vocabulary, which a value may happen to equal.
const WORDS: [&str; 22] = [
    "project",
    "answer",
    "decided_by",
    "ending",
    "expected",
    "gap",
    "isolation",
    "kind",
    "launch",
    "list",
    "mode",
    "not_witness",
    "outcome",
    "prompt",
    "purpose",
    "reviews",
    "scope",
    "start",
    "state",
    "verdict",
    "witness",
    "os",
];

/// Each value without its white space, and what stands in its place. The longest comes first.
pub struct Secrets(Vec<(Vec<char>, String)>);

impl Secrets {
    pub fn new(variables: &[(String, String)]) -> Self {
        Self(Vec::new()).with(variables.iter().map(|(name, value)| (value.clone(), format!("[env.{name}]"))))
    }

    pub fn with_tokens(self, tokens: Vec<String>) -> Self {
        self.with(tokens.into_iter().map(|token| (token, "[redacted]".into())))
    }

    fn with(mut self, secrets: impl Iterator<Item = (String, String)>) -> Self {
        for (value, mark) in secrets.filter(|(value, _)| !["true", "false", "null"].contains(&&**value)) {
            let escaped = Value::from(value.as_str()).to_string();
            let forms = [&value, &escaped[1..escaped.len() - 1]].into_iter().chain(value.lines());
            let forms = forms.map(|form| squeeze(form).chars().collect::<Vec<_>>());
            self.0.extend(forms.filter(|form| form.len() >= SHORTEST).map(|form| (form, mark.clone())));
        }
        self.0.sort_by(|a, b| b.0.len().cmp(&a.0.len()).then_with(|| a.cmp(b)));
        self.0.dedup();
        self
    }

    pub fn hide(&self, text: &str) -> String {
        let (mut hidden, mut rest) = (String::new(), text);
        while let Some(next) = rest.chars().next() {
            let in_word = hidden.ends_with(char::is_alphanumeric);
            match self.0.iter().find_map(|(secret, mark)| Some((after(secret, rest, in_word)?, mark))) {
                Some((after, mark)) => {
                    hidden += mark;
                    rest = after;
                }
                None => {
                    hidden.push(next);
                    rest = &rest[next.len_utf8()..];
                }
            }
        }
        hidden
    }

    /// A copy with every text hidden.
    pub fn scrub<T: Serialize + DeserializeOwned>(&self, record: &T) -> anyhow::Result<T> {
        let mut value = serde_json::to_value(record)?;
        self.scrub_value(&mut value);
        Ok(serde_json::from_value(value)?)
    }

    fn scrub_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.hide(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_value(item)),
            Value::Object(fields) => {
                let free = fields.iter_mut().filter(|(key, _)| !WORDS.contains(&key.as_str()));
                free.for_each(|(_, value)| self.scrub_value(value));
            }
            _ => {}
        }
    }
}

/// What follows the secret, where the text starts with it.
fn after<'a>(secret: &[char], mut text: &'a str, in_word: bool) -> Option<&'a str> {
    for (at, &c) in secret.iter().enumerate() {
        if at >= SHORTEST && text.starts_with(CUT) {
            return Some(text);
        }
        text = if at == 0 { text } else { text.trim_start_matches(is_gap) }.strip_prefix(c)?;
    }
    (secret.len() >= DISTINCT || !in_word && !text.starts_with(char::is_alphanumeric)).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_hidden_in_every_form() {
        let variables =
            [("KEY", "s3cr3t\"t0ken"), ("STAGE", "test"), ("ON", "1"), ("PEM", "first-line\nlast-line")];
        let secrets = Secrets::new(&variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
        for (text, hidden) in [
            ("xs3cr3t\"t0keny", "x[env.KEY]y"),
            (r#"{"a":"s3cr3t\"t0ken"}"#, r#"{"a":"[env.KEY]"}"#),
            ("s3cr3 │\n│ t\"t0ken é", "[env.KEY] é"),
            ("a s3cr3… [cut at 9 bytes]", "a [env.KEY]… [cut at 9 bytes]"),
            ("last-line", "[env.PEM]"),
            ("latest test tests, exit 1", "latest [env.STAGE] tests, exit 1"),
        ] {
            assert_eq!(secrets.hide(text), hidden);
        }
    }

    #[test]
    fn a_value_that_is_one_of_our_words_leaves_the_record_readable() {
        let secrets = Secrets::new(&[("PROFILE".into(), "default".into())]);
        let scrubbed = secrets.scrub(&serde_json::json!({"mode": "default", "stderr": "default"})).unwrap();
        assert_eq!(scrubbed, serde_json::json!({"mode": "default", "stderr": "[env.PROFILE]"}));
    }
}
