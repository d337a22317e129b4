//! Finds the tokens and passwords that people write into rules, commands and headers.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

/// One word of a command, which may be quoted. A variable, a wildcard and a mark of ours match, and are no secret.
const WORD: &str =
    r#"(?:\\?"([^"\\$\[][^"\\]*)\\?"|'([^'\[][^']*)'|([^\s"'\\&;|)$*`<{\[:-][^\s"'\\&;|)*`]*)|["']?[$*\[])"#;

/// The words between a program and one of its options.
const ARGUMENTS: &str = r"(?:[ \t][^\n;&|]*?)??[ \t]";

/// Tokens that are known by their form.
const FORMS: [&str; 8] = [
    r"\b((?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_(?:live|test)_|xox[a-z]-|npm_|hf_|pypi-|AIza)[\w-]{12,})",
    r"\b((?:AKIA|ASIA)[A-Z0-9]{12,})",
    r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    r"(?i)\b(?:bearer|authorization: *(?:token|basic)) +([\w.~+/=-]{6,})",
    r"://[^\s/:@]*:([^\s/@$*\[][^\s/@]*)@",
    r#"\s(?:-u|-U|-a|--(?:proxy-)?user|--auth)[ =]["']?[\w.@-]+[:%]([^\s"'$*)\[/][^\s"')]{3,})"#,
    r"://([\w-]{16,})@",
    r"/(?:services|webhooks?)/((?:\w+/)+[\w-]{16,})",
];

/// A long run is a token if it has both letters and digits.
const RANDOM: &str = "([0-9A-Za-z]{24,})";

/// What stands before a secret, whatever the program.
const INTRODUCTIONS: [&str; 5] = [
    r#"(?i:token|secret|passw(?:or)?d|passphrase|(?:\b|_|ssh|db|pg)pass|[_;]pwd|cli_auth|api[_-]?key|access[_-]?key|[_?&-]key|signature|cookie)\\?["']?(?:=|: *)"#,
    r"(?i:--(?:[a-z]+-)*(?:token|secret|pass(?:wd|word|phrase)?|api-?key)) +",
    r"\s-(?:store|key)pass +",
    r"(?i:\b(?:identified by|with password)) +",
    r"(?i:\bset +\S*(?:secret_access_key|session_token|_auth(?:token)?|password)) +",
];

/// Programs, each with the option by which it takes a password. Elsewhere the same letters mean a port or a path.
#[rustfmt::skip]
const CLIENTS: [(&str, &str); 11] = [
    (r"mysql\w*|mariadb[\w-]*|7z[ar]?|(?:un)?rar", "-p"),
    (r"sshpass", "-p *"),
    (r"(?:docker|podman|buildah|skopeo|nerdctl|oras|crane|registry|az|oc|cf|fly) login", "-p[ =]?"),
    (r"mongo\w*|cqlsh|twine", "-p +"),
    (r"(?:redis|valkey|keydb)-cli", "-a +"),
    (r"sqlcmd|bcp|[io]sql|mosquitto_\w+|ipmitool|zip|unzip", "-P *"),
    (r"ldap\w+", "-w *"),
    (r"security add-\w+-password", "-w +"),
    (r"influx", "-password +"),
    (r"gh secret set", "(?:-b|--body) +"),
    (r"openssl", "-k +"),
];

/// Whether a variable or a key of this name holds a secret, however its value looks.
pub fn is_secret_name(name: &str) -> bool {
    static NAMES: LazyLock<Regex> = LazyLock::new(|| {
        let endings = r"(?i)(token|secret|pass(word|wd|phrase)?|pwd|(api|_|-)key|credentials?|auth|headers|(key|headers|auth)helper|authrefresh|credentialexport)$";
        Regex::new(endings).expect("the pattern is valid")
    });
    NAMES.is_match(name)
}

/// Where the secrets stand in a text, in order and without overlaps.
pub fn places(text: &str) -> Vec<Range<usize>> {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let clients = CLIENTS.map(|(programs, option)| format!(r"\b(?:{programs}){ARGUMENTS}{option}"));
        let introduced =
            [INTRODUCTIONS.join("|"), clients.join("|")].map(|starts| format!("(?:{starts}){WORD}"));
        let all = FORMS.into_iter().chain(introduced.iter().map(String::as_str)).chain([RANDOM]);
        // Classes of all Unicode take long to compile, and no token needs them.
        let ascii = |pattern: &str| {
            pattern.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[0-9A-Za-z_]").replace(r"\s", r"[ \t\r\n]")
        };
        all.map(|pattern| Regex::new(&ascii(pattern)).expect("the pattern is valid")).collect()
    });
    let mut found = Vec::<Range<usize>>::new();
    for pattern in PATTERNS.iter() {
        let secrets = pattern.captures_iter(text).filter_map(|groups| groups.iter().skip(1).flatten().next());
        let secrets = secrets.filter(|secret| pattern.as_str() != RANDOM || is_mixed(secret.as_str()));
        // A rule can end in `:*`.
        found.extend(
            secrets
                .map(|secret| secret.start()..secret.start() + secret.as_str().trim_end_matches(':').len()),
        );
    }
    found.sort_by_key(|place| place.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    found
}

/// Whether the text has both letters and digits.
pub fn is_mixed(text: &str) -> bool {
    text.contains(char::is_numeric) && text.contains(char::is_alphabetic)
}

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
        Value::Object(fields) => {
            // A program's arguments say together what none says alone.
            if let Some(arguments) = value["args"].as_array() {
                let words = [&value["command"]].into_iter().chain(arguments).filter_map(Value::as_str);
                found.extend(in_text(&Vec::from_iter(words).join(" ")));
            }
            // The sandbox's `credentials` are paths.
            for (key, value) in fields {
                collect(value, is_secret || key != "credentials" && is_secret_name(key), found);
            }
        }
        _ => {}
    }
}

fn in_text(text: &str) -> Vec<String> {
    places(text).into_iter().map(|place| text[place].to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_known_by_its_form_or_by_its_place() {
        for (text, token) in [
            ("Bash(GH=ghp_abcdefghijklmnop gh *)", "ghp_abcdefghijklmnop"),
            ("curl -H 'Authorization: Bearer open.sesame' a.invalid", "open.sesame"),
            ("curl -H \"X-Api-Key: open-sesame\"", "open-sesame"),
            ("Bash(PGPASSWORD=hunter22 psql:*)", "hunter22"),
            ("Bash(MYSQL_PWD='two words' mysql:*)", "two words"),
            ("Bash(SSHPASS=abc sshpass -e ssh *)", "abc"),
            ("Bash(deploy --auth-token hunter22:*)", "hunter22"),
            ("Bash(psql postgres://me:hunter22@db.invalid/a)", "hunter22"),
            ("Bash(curl -u me:hunter22)", "hunter22"),
            ("smbclient //a.invalid/b -U me%hunter22", "hunter22"),
            ("curl https://a.invalid/?key=hunter22&b=c", "hunter22"),
            ("notify https://a.invalid/services/T0/B0/abcdefghijklmnop", "T0/B0/abcdefghijklmnop"),
            ("guard 0123456789abcdef0123456789abcdef", "0123456789abcdef0123456789abcdef"),
            ("Bash(mysql -u app -phunter22 shop)", "hunter22"),
            ("Bash(docker exec db mysqldump -uroot -p'a b' shop:*)", "a b"),
            ("Bash(sshpass -p abc ssh -p 2222 box.invalid)", "abc"),
            ("Bash(sshpass -p \"hünter\" scp:*)", "hünter"),
            ("Bash(redis-cli -h a.invalid -a hunter22 ping)", "hunter22"),
            ("Bash(docker login -u app -p hunter22)", "hunter22"),
            ("sqlcmd -S a.invalid -U sa -P Hunter22!", "Hunter22!"),
            ("mongosh -u app -p hunter22", "hunter22"),
            ("ldapsearch -D cn=a -w hunter22", "hunter22"),
            ("openssl enc -pass pass:hunter22", "hunter22"),
            ("keytool -list -storepass hunter22", "hunter22"),
            ("aws configure set aws_secret_access_key hunter22", "hunter22"),
            ("psql -c \"ALTER USER a WITH PASSWORD 'hunter22'\"", "hunter22"),
        ] {
            assert_eq!(in_text(text), [token], "{text}");
        }
    }

    #[test]
    fn harmless_text_holds_none() {
        for text in [
            "Bash(gh auth token:*)",
            "Bash(pass:*)",
            "Bash(TOKEN=$TOKEN make *)",
            "Bash(mysql -p\"$PASSWORD\" *)",
            "Bash(mysql -u root -p shop)",
            "Bash(mysql -p*)",
            "Bash(sshpass -p [redacted] ssh -p 2222:*)",
            "Bash(docker run -p 8080:80 app)",
            "Bash(docker login --password-stdin)",
            "Bash(redis-cli -p 6379)",
            "Bash(mysql --version && mkdir -pv a)",
            "Bash(git commit -m 'Add basic checks')",
            "Read(./secrets/**)",
            "curl http://localhost:4000/events",
        ] {
            assert_eq!(in_text(text), [""; 0], "{text}");
        }
    }
}
