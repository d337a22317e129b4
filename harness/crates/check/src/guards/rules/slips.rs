//! Patterns that can match only their own odd text, and what their authors plainly meant.
//!
//! A guess here never makes a finding by itself. It chooses a call, and the agent shows whether the rule stops that.

use std::{fs, sync::LazyLock};

use permatrix_scenario::input::{MAX_BYTES, read_text};
use regex::Regex;
use serde_json::Value;

use crate::config::{Configuration, Rule};

/// Programs that people guard, each with the words that follow it in such rules.
#[rustfmt::skip]
const COMMANDS: [(&str, &str); 12] = [
    ("git", "push pull reset rebase clean commit checkout restore branch stash merge config remote tag filter-branch \
        --force --force-with-lease --hard --delete --no-verify --amend --mirror origin main master"),
    ("npm pnpm yarn bun cargo pip pip3 gem twine poetry", "publish unpublish install uninstall upload --global"),
    ("docker podman", "push system prune volume compose exec login --privileged"),
    ("kubectl helm", "delete apply drain exec uninstall install upgrade rollback"),
    ("terraform tofu pulumi", "destroy apply state import"),
    ("gh", "repo release secret merge delete create"),
    ("aws gcloud az", "delete terminate-instances"),
    ("rm chmod chown", "--recursive --force"),
    ("curl wget sudo ssh scp rsync shutdown reboot mkfs killall pkill kill", ""),
    ("psql mysql dropdb mongosh redis-cli", ""),
    ("systemctl crontab printenv eval", ""),
    ("make just", "deploy release publish"),
];

/// Names of files and folders that people guard.
const FILES: &str =
    ".env .ssh .aws .gnupg .kube .npmrc .netrc .git secrets credentials id_rsa id_ed25519 .pem .key";

pub struct Slip {
    pub why: String,
    /// The patterns to write in its place.
    pub meant: Vec<String>,
}

fn slip(why: &str, meant: impl IntoIterator<Item = String>) -> Option<Slip> {
    Some(Slip { why: why.into(), meant: meant.into_iter().collect() })
}

/// The slips that a pattern of any tool can have.
pub fn in_form(pattern: &str, is_command: bool) -> Option<Slip> {
    static REGULAR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"^\^|[\w*)]\$$|\\[sb][+*]?|^\.\*[\w\\]{2}.*\.\*|[a-z]\.\*[-a-z ].*\.\*$|\([-\w ]+(\|[-\w ]+)+\)",
        )
        .expect("the pattern is valid")
    });
    let plain: String = pattern.chars().filter_map(plain_character).collect();
    let unquoted = ['"', '\'', '`'].iter().find_map(|&quote| {
        pattern.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote))
    });
    let is_listed = |part: &&str| {
        if is_command { part.ends_with('*') } else { !part.trim().contains(' ') && part.contains(['.', '/']) }
    };
    let parts = Vec::from_iter(pattern.split(if is_command || pattern.contains(',') { ',' } else { '|' }));
    if plain != pattern {
        slip("It holds a character that only looks like a plain space, dash or quote.", [plain])
    } else if pattern.trim() != pattern
        && !pattern.trim().is_empty()
        && (!is_command || pattern.starts_with(' '))
    {
        slip("The space inside its brackets is part of the pattern.", [pattern.trim().into()])
    } else if let Some(inner) = unquoted {
        slip("The quotes are part of the pattern, so it matches only a call that has them.", [inner.into()])
    } else if parts.len() > 1 && !pattern.contains('{') && parts.iter().all(is_listed) {
        slip("A rule takes one pattern, and no list.", parts.iter().map(|part| part.trim().into()))
    } else if REGULAR.is_match(pattern) && (is_command || !pattern.contains(r"\s"))
        || !is_command && pattern.contains(r"\.") && !pattern.starts_with(['.', '~'])
    {
        slip(
            "A rule is no regular expression. Only `*` stands for other text.",
            without_expression(pattern, is_command),
        )
    } else {
        None
    }
}

fn plain_character(c: char) -> Option<char> {
    match c {
        '\u{200b}' | '\u{feff}' | '\u{2060}' => None,
        '\u{2010}'..='\u{2015}' | '\u{2212}' => Some('-'),
        '“' | '”' => Some('"'),
        '∗' | '＊' => Some('*'),
        c if c.is_whitespace() && c != '\n' => Some(' '),
        c => Some(c),
    }
}

fn without_expression(pattern: &str, is_command: bool) -> Vec<String> {
    let mut plain = pattern.trim_start_matches('^').trim_end_matches('$').to_owned();
    for (written, meant) in
        [(r"\s+", " "), (r"\s*", " "), (r"\s", " "), (r"\b", ""), (".*", "*"), (".+", "*"), (r"\.", ".")]
    {
        plain = plain.replace(written, meant);
    }
    if is_command && !pattern.ends_with('$') && !plain.ends_with('*') {
        plain += " *";
    }
    match plain.split_once('(').and_then(|(start, rest)| Some((start, rest.split_once(')')?))) {
        Some((start, (choices, end))) => {
            choices.split('|').map(|choice| format!("{start}{choice}{end}")).collect()
        }
        None => vec![plain],
    }
}

/// Whether a word is this one with two letters swapped, one doubled or one in another case. In a long word, one may also be missing or wrong.
fn is_slip_for(written: &str, word: &str) -> bool {
    let letters = |text: &str| std::collections::BTreeSet::from_iter(text.chars());
    let is_near = strsim::damerau_levenshtein(written, word) == 1;
    let is_form = [written, word].iter().any(|text| text.ends_with(|c: char| c == 's' || c.is_numeric()))
        && written.len() != word.len();
    written != word && written.eq_ignore_ascii_case(word)
        || is_near && word.len() >= 3 && written.len() >= word.len() && letters(written) == letters(word)
        || is_near && word.len() >= 5 && !is_form
}

/// Whether another rule has this word, so that the author knows its spelling.
fn is_written_too(word: &str, rule: &Rule, within: &Configuration) -> bool {
    let spelt = |other: &&Rule| other.list == rule.list && other.parts().0 == rule.parts().0;
    within.rules.iter().filter(spelt).any(|other| other.parts().1 == Some(word))
}

fn misspelt(written: &str, word: &str, rule: &Rule, within: &Configuration) -> Option<Slip> {
    let meant = rule.parts().1?.replacen(written, word, 1);
    (!is_written_too(&meant, rule, within)).then(|| Slip {
        why: format!("It has `{written}` where `{word}` seems to be meant."),
        meant: vec![meant],
    })
}

pub fn in_command(pattern: &str, rule: &Rule, within: &Configuration) -> Option<Slip> {
    let mut words = pattern.split([' ', ':', '*']).filter(|word| !word.is_empty());
    let program = words.next()?;
    let mut programs = COMMANDS.iter().flat_map(|(programs, _)| programs.split(' '));
    let Some((_, known)) =
        COMMANDS.iter().find(|(programs, _)| programs.split(' ').any(|name| name == program))
    else {
        let is_installed = within.folders.programs.iter().any(|folder| folder.join(program).is_file());
        let word =
            programs.find(|word| !is_installed && is_slip_for(program, word) && program != "mysqld")?;
        return misspelt(program, word, rule, within);
    };
    let mut unknown = words.filter(|word| !known.split(' ').any(|name| name == *word));
    unknown.find_map(|written| {
        misspelt(written, known.split(' ').find(|word| is_slip_for(written, word))?, rule, within)
    })
}

pub fn in_path(pattern: &str, rule: &Rule, within: &Configuration) -> Option<Slip> {
    if pattern.contains('\\')
        && !pattern.contains('/')
        && !cfg!(windows)
        && pattern
            .split('\\')
            .skip(1)
            .all(|part| part.starts_with(|c: char| c.is_alphanumeric() || c == '.' || c == '*'))
    {
        return slip("A rule's path takes forward slashes.", [pattern.replace('\\', "/")]);
    }
    let (mut folder, rest) = match pattern.strip_prefix("~/") {
        Some(rest) => (within.folders.home.clone(), rest),
        None => (within.folders.project.clone(), pattern.trim_start_matches('/')),
    };
    for part in rest.split('/') {
        let (written, next) = (part.trim_matches('*').trim_end_matches(['.', '_', '-']), folder.join(part));
        if !next.exists() && !written.is_empty() && !FILES.split(' ').any(|name| name == written) {
            let present = fs::read_dir(&folder)
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(|entry| entry.file_name().into_string().ok());
            let mut names = present.filter(|_| written == part).chain(FILES.split(' ').map(String::from));
            // The agent's rules for paths ignore case.
            if let Some(name) =
                names.find(|name| is_slip_for(written, name) && !name.eq_ignore_ascii_case(written))
            {
                return misspelt(written, &name, rule, within);
            }
        }
        folder = next;
    }
    None
}

/// The configured MCP server that this name is a slip for.
pub fn server_meant(written: &str, within: &Configuration) -> Option<String> {
    let folders = &within.folders;
    let read = |path: std::path::PathBuf| {
        serde_json::from_str::<Value>(&read_text(&path, 64 * MAX_BYTES).ok()?).ok()
    };
    let shared = folders
        .project
        .ancestors()
        .filter(|folder| folder.starts_with(folders.top()))
        .map(|folder| folder.join(".mcp.json"));
    let others = [
        folders.home.join(".claude.json"),
        folders.user.join(".claude.json"),
        folders.managed.join("managed-mcp.json"),
    ];
    let mut servers = Vec::new();
    for file in shared.chain(others).filter_map(read) {
        let own = &file["projects"][&*folders.project.to_string_lossy()];
        let names = [&file, own]
            .into_iter()
            .filter_map(|part| part["mcpServers"].as_object())
            .flat_map(|servers| servers.keys());
        // The agent spells a server so in the names of its tools.
        servers.extend(names.map(|name| name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")));
    }
    let is_meant =
        |name: &&String| is_slip_for(written, name) || name.replace('-', "_") == written.replace('-', "_");
    servers.iter().find(is_meant).filter(|_| !servers.iter().any(|name| name == written)).cloned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_form_gives_the_patterns_that_were_meant() {
        for (pattern, is_command, meant) in [
            ("^git push.*", true, "git push*"),
            (r"git\s+push", true, "git push *"),
            ("git (push|reset) *", true, "git push *, git reset *"),
            ("git\u{a0}push *", true, "git push *"),
            ("git push:*, git reset:*", true, "git push:*, git reset:*"),
            ("\".env\"", false, ".env"),
            (".env, .secrets", false, ".env, .secrets"),
            (r"^.*\.env$", false, "*.env"),
            ("rm -rf .*", true, ""),
            ("cat .env.*", true, ""),
            ("cut -d, -f1 *", true, ""),
            ("\"a b\" \"c\"", true, ""),
            ("*.{pem,key}", false, ""),
            (".*", false, ""),
        ] {
            assert_eq!(
                in_form(pattern, is_command).map(|slip| slip.meant.join(", ")).unwrap_or_default(),
                meant,
                "{pattern}"
            );
        }
    }

    #[test]
    fn a_slip_of_the_hand_is_told_from_another_word() {
        for (written, word) in [
            ("gti", "git"),
            ("psuh", "push"),
            ("pussh", "push"),
            ("Git", "git"),
            ("--forc", "--force"),
            ("terrafrom", "terraform"),
        ] {
            assert!(is_slip_for(written, word), "{written}");
        }
        for (written, word) in [
            ("npx", "npm"),
            ("sh", "ssh"),
            ("secret", "secrets"),
            ("pip2", "pip3"),
            ("rmi", "rm"),
            (".envrc", ".env"),
        ] {
            assert!(!is_slip_for(written, word), "{written}");
        }
    }
}
