//! Keeps the values of the user's variables, and the tokens in their settings, out of all that is printed or saved.
//!
//! Text comes from outside in two ways. What the user wrote goes through [`Secrets::quote`], which leaves ordinary
//! words alone so that a rule still reads as it stands. What a hook or the agent said goes through [`Secrets::hide`].

use serde_json::Value;

use super::{
    evidence::{is_gap, squeeze},
    tokens,
};

/// What stands in place of a token.
pub const REDACTED: &str = "[redacted]";

/// A shorter value, such as `1`, cannot be told from ordinary text.
const SHORTEST: usize = 4;

/// A shorter value counts only as a whole word.
const DISTINCT: usize = 8;

/// What follows a text that was cut, perhaps in the middle of a value.
const CUT: &str = "… [cut";

/// Values of variables that give nothing away.
#[rustfmt::skip]
const EVERYDAY: [&str; 22] = [
    "true", "false", "null", "none", "auto", "default", "always", "never", "enabled", "disabled", "test", "testing",
    "development", "production", "staging", "local", "main", "debug", "info", "warn", "error", "strict",
];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Secret {
    /// Without white space.
    value: Vec<char>,
    mark: String,
    /// It cannot be an ordinary word of a rule or a command.
    is_distinct: bool,
}

/// The longest comes first.
#[derive(Clone, Default)]
pub struct Secrets(Vec<Secret>);

impl Secrets {
    /// The variables at any depth of these documents, and the tokens in them and in these command lines.
    pub fn of(documents: &[&Value], lines: impl Iterator<Item = String>) -> Self {
        let mut secrets = Self::default();
        for (name, value) in documents.iter().flat_map(|document| variables(document)) {
            let is_named = tokens::is_secret_name(name);
            if is_named || !value.chars().all(|c| c.is_ascii_digit()) {
                secrets.add(&value, &format!("[env.{name}]"), is_named);
            }
        }
        tokens::find(documents.iter().copied(), lines)
            .iter()
            .for_each(|token| secrets.add(token, REDACTED, true));
        secrets.0.sort_by(|a, b| b.value.len().cmp(&a.value.len()).then_with(|| a.cmp(b)));
        secrets.0.dedup();
        secrets
    }

    /// `is_certain` says that it is a secret, and no mere setting.
    fn add(&mut self, value: &str, mark: &str, is_certain: bool) {
        if EVERYDAY.contains(&&*value.to_lowercase()) {
            return;
        }
        let looks_random = |run: &str| run.len() >= DISTINCT && tokens::is_mixed(run);
        // A password such as `postgres` is also the name of a program.
        let is_word = value.len() <= DISTINCT && value.chars().all(|c| c.is_ascii_lowercase());
        let is_distinct =
            is_certain && !is_word || value.split(|c: char| !c.is_alphanumeric()).any(looks_random);
        let escaped = Value::from(value).to_string();
        let forms = [value, &escaped[1..escaped.len() - 1]].into_iter().chain(value.lines());
        let forms = forms.map(|form| squeeze(form).chars().collect::<Vec<_>>());
        let secret = |value| Secret { value, mark: mark.into(), is_distinct };
        self.0.extend(forms.filter(|form| form.len() >= SHORTEST).map(secret));
    }

    /// A text of the user's settings or cases, or one made from it, without its secrets.
    pub fn quote(&self, text: &str) -> String {
        self.replace(text, |secret| secret.is_distinct)
    }

    /// A text that came out of a cell, without any secret or value of a variable.
    pub fn hide(&self, text: &str) -> String {
        self.replace(text, |_| true)
    }

    fn replace(&self, text: &str, applies: impl Fn(&Secret) -> bool) -> String {
        let secrets: Vec<_> = self.0.iter().filter(|secret| applies(secret)).collect();
        let (mut hidden, mut rest) = (String::new(), text);
        while let Some(next) = rest.chars().next() {
            let in_word = hidden.ends_with(char::is_alphanumeric);
            match secrets.iter().find_map(|secret| Some((after(&secret.value, rest, in_word)?, &secret.mark)))
            {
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
        tokens::places(&hidden).into_iter().rev().for_each(|place| hidden.replace_range(place, REDACTED));
        hidden
    }
}

/// A value that starts with a placeholder only names a place in the cell.
fn variables(document: &Value) -> Vec<(&str, String)> {
    let own = document["env"].as_object().into_iter().flatten().map(|(name, value)| (&**name, plain(value)));
    let nested = document.as_object().into_iter().flat_map(|fields| fields.values()).flat_map(variables);
    own.filter(|(_, value)| !value.starts_with("{{")).chain(nested).collect()
}

/// A string without its quotes, and any other value as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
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

    fn secrets(variables: &[(&str, &str)], line: &str) -> Secrets {
        let variables = Value::from_iter(variables.iter().copied());
        Secrets::of(&[&serde_json::json!({"env": variables})], [line.to_owned()].into_iter())
    }

    #[test]
    fn values_are_hidden_in_every_form() {
        let variables =
            [("KEY", "s3cr3t\"t0ken"), ("TEAM", "blue"), ("ON", "1"), ("PEM", "first-line\nlast-line")];
        let secrets = secrets(&variables, "");
        for (text, hidden) in [
            ("xs3cr3t\"t0keny", "x[env.KEY]y"),
            (r#"{"a":"s3cr3t\"t0ken"}"#, r#"{"a":"[env.KEY]"}"#),
            ("s3cr3 │\n│ t\"t0ken é", "[env.KEY] é"),
            ("a s3cr3… [cut at 9 bytes]", "a [env.KEY]… [cut at 9 bytes]"),
            ("last-line", "[env.PEM]"),
            ("skyblue blue blues, exit 1", "skyblue [env.TEAM] blues, exit 1"),
        ] {
            assert_eq!(secrets.hide(text), hidden);
        }
    }

    #[test]
    fn a_rule_keeps_the_words_that_a_variable_or_a_weak_password_happens_to_equal() {
        let variables = [("NODE_ENV", "test"), ("REGION", "eu-west-1"), ("DEPLOY_TOKEN", "open-sesame")];
        let secrets = secrets(&variables, "PGPASSWORD=postgres psql");
        for (text, quoted) in [
            ("Edit(./test/**)", "Edit(./test/**)"),
            ("Bash(aws --region eu-west-1 *)", "Bash(aws --region eu-west-1 *)"),
            ("Bash(PGPASSWORD=postgres psql -U postgres)", "Bash(PGPASSWORD=[redacted] psql -U postgres)"),
            ("Bash(deploy open-sesame)", "Bash(deploy [env.DEPLOY_TOKEN])"),
        ] {
            assert_eq!([secrets.quote(text), secrets.quote(quoted)], [quoted; 2]);
        }
        assert_eq!(
            secrets.hide("npm test in eu-west-1 as postgres"),
            "npm test in [env.REGION] as [redacted]"
        );
    }
}
