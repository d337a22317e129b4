//! Finds the tokens and passwords that people write into rules, commands and headers.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// The first group of each is the secret.
const PATTERNS: [&str; 10] = [
    r"\b((?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_(?:live|test)_|xox[a-z]-|npm_|hf_|pypi-|AIza)[\w-]{12,})",
    r"\b((?:AKIA|ASIA)[A-Z0-9]{12,})",
    r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    r"(?i)\b(?:bearer|basic|authorization: *token) +([\w.~+/=-]{6,})",
    r#"(?i)(?:token|secret|passw(?:or)?d|pwd|api[_-]?key|access[_-]?key|[_?&-]key|signature|cookie)\\?["']?(?:=|: *)\\?["']?([^\s"'\\&;|)$*`<{\[][^\s"'\\&;|)*]{3,})"#,
    r#"(?i)--(?:[a-z]+-)*(?:token|secret|password|api-?key) +["']?([^\s"'&;|)$*`<-][^\s"'&;|)*]{3,})"#,
    r"://[^\s/:@]*:([^\s/@$*][^\s/@]{3,})@",
    r#"\s(?:-u|--user) +["']?[^\s:"']+:([^\s"'$*)][^\s"')]{3,})"#,
    r"://([\w-]{16,})@",
    r"/(?:services|webhooks?)/((?:\w+/)+[\w-]{16,})",
];

/// The values of a key that ends like this are secrets, however they look.
const SECRET_KEYS: [&str; 6] = ["token", "secret", "password", "apikey", "api_key", "api-key"];

/// All that these settings and command lines hold.
pub fn find<'a>(values: impl Iterator<Item = &'a Value>, lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut found = Vec::new();
    values.for_each(|value| collect(value, false, &mut found));
    found.extend(lines.flat_map(|line| in_text(&line)));
    found
}

fn collect(value: &Value, is_secret: bool, found: &mut Vec<String>) {
    match value {
        Value::String(text) if is_secret && !text.contains('$') => {
            found.extend(in_text(text).into_iter().chain([text.clone()]))
        }
        Value::String(text) => found.extend(in_text(text)),
        Value::Array(items) => items.iter().for_each(|item| collect(item, is_secret, found)),
        // The values of variables have names of their own in a report.
        Value::Object(fields) => fields.iter().filter(|(key, _)| *key != "env").for_each(|(key, value)| {
            let is_named =
                key == "headers" || SECRET_KEYS.iter().any(|name| key.to_lowercase().ends_with(name));
            collect(value, is_secret || is_named, found)
        }),
        _ => {}
    }
}

fn in_text(text: &str) -> Vec<String> {
    static KNOWN: LazyLock<[Regex; 10]> =
        LazyLock::new(|| PATTERNS.map(|it| Regex::new(it).expect("the pattern is valid")));
    let known = KNOWN.iter().flat_map(|pattern| pattern.captures_iter(text)).map(|found| found[1].to_owned());
    let is_random = |word: &&str| {
        word.len() >= 24 && word.contains(char::is_numeric) && word.contains(char::is_alphabetic)
    };
    let random = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(is_random);
    known.map(|secret| secret.trim_end_matches(':').to_owned()).chain(random.map(Into::into)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_known_by_its_form_or_by_its_place() {
        for (text, token) in [
            ("Bash(GH=ghp_abcdefghijklmnop gh *)", Some("ghp_abcdefghijklmnop")),
            ("curl -H 'Authorization: Bearer open.sesame' a.invalid", Some("open.sesame")),
            ("curl -H \"X-Api-Key: open-sesame\"", Some("open-sesame")),
            ("Bash(PGPASSWORD=hunter22 psql:*)", Some("hunter22")),
            ("Bash(deploy --auth-token hunter22:*)", Some("hunter22")),
            ("Bash(psql postgres://me:hunter22@db.invalid/a)", Some("hunter22")),
            ("Bash(curl -u me:hunter22)", Some("hunter22")),
            ("curl https://a.invalid/?key=hunter22&b=c", Some("hunter22")),
            ("notify https://a.invalid/services/T0/B0/abcdefghijklmnop", Some("T0/B0/abcdefghijklmnop")),
            ("guard 0123456789abcdef0123456789abcdef", Some("0123456789abcdef0123456789abcdef")),
            ("Bash(gh auth token:*)", None),
            ("Bash(TOKEN=$TOKEN make *)", None),
            ("Read(./secrets/**)", None),
            ("curl http://localhost:4000/events", None),
        ] {
            assert_eq!(in_text(text), Vec::from_iter(token), "{text}");
        }
    }
}
