//! Patterns that can match only their own odd text, and what their authors plainly meant.
//!
//! A guess here never makes a finding by itself. It chooses a call, and the agent shows whether the guard stops that.

use std::{collections::BTreeSet, fs, path::Path, sync::LazyLock};

use permatrix_scenario::input::{MAX_BYTES, read_text};
use regex::Regex;
use serde_json::Value;

use crate::config::{Folders, keys::lists};

/// Programs that people guard, each with the words that follow it in such rules.
#[rustfmt::skip]
const COMMANDS: [(&str, &str); 10] = [
    ("git", "push pull reset rebase clean commit checkout restore branch stash merge config remote tag filter-branch \
        --force --force-with-lease --hard --delete --no-verify --amend --mirror -f"),
    ("npm pnpm yarn bun cargo pip pip3 gem twine poetry", "publish unpublish install uninstall upload --global"),
    ("docker podman", "push system prune volume compose exec login --privileged"),
    ("kubectl helm", "delete apply drain exec uninstall install upgrade rollback"),
    ("terraform tofu pulumi", "destroy apply state import"),
    ("gh", "pr repo release secret merge delete create"),
    ("aws gcloud az", "delete terminate-instances"),
    ("rm chmod chown", "--recursive --force -rf"),
    ("curl wget sudo ssh scp rsync killall pkill kill systemctl crontab", ""),
    ("psql mysql mysqld dropdb mongosh redis-cli", ""),
];

/// Names that people guard in their homes, and in their projects.
const HOME_FILES: &str = ".ssh .aws .gnupg .kube .netrc";
const PROJECT_FILES: &str =
    ".env .npmrc .git secrets credentials migrations package-lock.json id_rsa id_ed25519 .pem .key";

/// Real names that are one letter away from one of those above.
const NO_SLIPS: &str = "clear remove stats stage unload dockerd xkill skill mongos mssql wine .nvmrc";

pub struct Slip {
    pub why: String,
    /// The patterns to write in its place. There is at least one.
    pub meant: Vec<String>,
}

fn slip(why: &str, meant: impl IntoIterator<Item = impl Into<String>>) -> Option<Slip> {
    Some(Slip { why: why.into(), meant: meant.into_iter().map(Into::into).collect() })
}

/// The words that follow a program that people guard.
fn vocabulary(program: &str) -> Option<&'static str> {
    COMMANDS.iter().find(|(programs, _)| lists(programs, program)).map(|&(_, words)| words)
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// The slips that a pattern of any kind can have.
pub fn in_form(pattern: &str) -> Option<Slip> {
    static RULES: LazyLock<Regex> = LazyLock::new(|| regex(r"\)[,;| ]+[A-Z][A-Za-z]+\("));
    let plain: String = pattern.chars().filter_map(plain_character).collect();
    let enclosed = |(open, close): (char, char)| {
        pattern.strip_prefix(open)?.strip_suffix(close).filter(|inner| !inner.contains([open, close]))
    };
    if plain != pattern {
        slip("It holds a character that only looks like a plain space, dash or quote.", [plain])
    } else if let Some(inner) =
        [('"', '"'), ('\'', '\''), ('`', '`'), ('(', ')')].into_iter().find_map(enclosed)
    {
        slip(
            "The marks around its pattern are part of that, so it matches only a call that has them.",
            [inner],
        )
    } else {
        slip("Each rule must be a string of its own.", [&pattern[..RULES.find(pattern)?.start()]])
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

const NO_EXPRESSION: &str = "A pattern is no regular expression. Only `*` stands for other text.";
pub const NO_LIST: &str = "A rule takes one pattern, and no list.";

fn without_expression(pattern: &str) -> String {
    let marks = [
        (r"\s+", " "),
        (r"\s*", " "),
        (r"\s", " "),
        (r"\b", ""),
        (r"\.", "\0"),
        (".*", "*"),
        (".+", "*"),
        ("\0", "."),
    ];
    let start = pattern.trim_start_matches('^').trim_end_matches('$').to_owned();
    marks.iter().fold(start, |text, (written, meant)| text.replace(written, meant))
}

/// Whether a word is this one with two letters swapped, one doubled or one in another case. In a long word, one may also
/// be missing or wrong.
fn is_slip_for(written: &str, word: &str) -> bool {
    let letters = |text: &str| BTreeSet::from_iter(text.chars());
    let is_near = strsim::damerau_levenshtein(written, word) == 1 && !lists(NO_SLIPS, written);
    let is_other_form =
        [(written, word), (word, written)].iter().any(|(long, short)| long.strip_suffix('s') == Some(short))
            || [written, word].iter().any(|text| text.contains(char::is_numeric));
    written != word && written.eq_ignore_ascii_case(word)
        || is_near && word.len() >= 2 && written.len() >= word.len() && letters(written) == letters(word)
        || is_near && word.len() >= 5 && !is_other_form
}

fn misspelt(pattern: &str, written: &str, word: &str) -> Option<Slip> {
    slip(
        &format!("It has `{written}` where `{word}` seems to be meant."),
        [pattern.replacen(written, word, 1)],
    )
}

pub fn in_command(pattern: &str, folders: &Folders) -> Option<Slip> {
    static ODD: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            r"^\^|^\.\*[a-z]|[\w*)]\$$|\\[sb]|\s\.\+$",
            r"^[({]?([a-z][\w :*-]*(?:(?:\||, ?)[a-z][\w :*-]*)+)[)}]?( \*|:\*)?$|^([a-z][\w -]* )[({]([\w -]+(?:[|,][\w -]+)+)[)}](.*)$",
            r"^(?: +|! ?|\$ |cmd[:=] ?|command=)([a-z].*)$|^/([a-z]+(?: [\w -]+)?)/$",
            r"^([a-z][\w -]*\w)(?:\*:|: \*|::\*|:|;\*| \.\.\.| %| <\w+>| \$@)$",
        ]
        .map(regex)
    });
    let [expression, list, odd_start, odd_end] = &*ODD;
    let open =
        |pattern: &str| if pattern.ends_with('*') { pattern.to_owned() } else { format!("{pattern} *") };
    let first_word = |text: &str| text.trim().split([' ', ':', '*']).next().unwrap_or_default().to_owned();
    let last_word = |text: &str| text.rsplit(' ').next().unwrap_or_default().to_owned();
    let known = vocabulary(&first_word(pattern.trim_end_matches(".*")));
    let ends_in_known = pattern.strip_suffix(".*").zip(known).is_some_and(|(start, words)| {
        !start.ends_with(' ') && (!start.contains(' ') || lists(words, &last_word(start)))
    });
    if expression.is_match(pattern) || ends_in_known {
        let plain = without_expression(pattern);
        return slip(NO_EXPRESSION, [if pattern.ends_with('$') { plain } else { open(&plain) }]);
    } else if let Some(found) = list.captures(pattern) {
        let (start, choices, end) = match found.get(1) {
            Some(choices) => ("", choices.as_str(), found.get(2).map_or("", |end| end.as_str())),
            None => (&found[3], &found[4], &found[5]),
        };
        let each = Vec::from_iter(
            choices.split(['|', ',']).map(|choice| open(&format!("{start}{}{end}", choice.trim()))),
        );
        // A pipe into another program is a command.
        if each.iter().all(|command| vocabulary(&first_word(command)).is_some())
            && !(pattern.contains("|sudo") || pattern.contains("| "))
        {
            return slip(NO_LIST, each);
        }
    }
    if let Some(rest) = odd_start.captures(pattern).and_then(|found| found.get(1).or(found.get(2))) {
        return slip("What stands around the command is part of the pattern.", [open(rest.as_str())]);
    } else if let Some(found) = odd_end.captures(pattern).filter(|_| known.is_some()) {
        return slip("Only ` *` or `:*` at its end stands for the arguments.", [open(&found[1])]);
    }
    let mut words = pattern.split([' ', ':', '*']).filter(|word| !word.is_empty());
    let program = words.next()?;
    let Some(known) = vocabulary(program) else {
        let is_installed = folders.programs.iter().any(|folder| folder.join(program).is_file());
        let mut programs = COMMANDS.iter().flat_map(|(programs, _)| programs.split(' '));
        return misspelt(
            pattern,
            program,
            programs.find(|word| !is_installed && is_slip_for(program, word))?,
        );
    };
    if pattern[program.len().min(pattern.len())..]
        .strip_prefix(':')
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_alphabetic() || c == '-'))
    {
        return slip("A colon is no space.", [pattern.replacen(':', " ", 1)]);
    }
    // A later word is the user's own, or a subcommand of which the table knows nothing.
    let listable = words.enumerate().filter(|(at, word)| *at == 0 || word.starts_with('-') || word.len() > 8);
    let mut unknown =
        listable.filter(|(_, word)| !lists(known, word) && word.trim_start_matches('-').len() > 2);
    unknown.find_map(|(_, written)| {
        misspelt(pattern, written, known.split(' ').find(|word| is_slip_for(written, word))?)
    })
}

/// Whether the pattern has no wildcard, and is only the start of a command that people guard with any arguments.
pub fn lacks_a_wildcard(pattern: &str) -> bool {
    let mut words = pattern.split(' ');
    words
        .next()
        .and_then(vocabulary)
        .is_some_and(|known| words.all(|word| !word.is_empty() && lists(known, word)))
}

/// `root` is what starts a path at the root of the machine: two slashes in a rule, and one for the sandbox.
pub fn in_path(pattern: &str, root: &str, folders: &Folders) -> Option<Slip> {
    static ODD: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [r"^\^|[\w*]\$$|^\.\*.+\.\*", r" ?[,|] ?| (?:\*\.|\./|~/)", r"^(?:Read|Edit)\((.*)\)$"].map(regex)
    });
    let [expression, separator, rule] = &*ODD;
    let looks_like_a_path = |part: &str| !part.contains(' ') && part.contains(['.', '/']);
    if pattern.trim() != pattern {
        return slip("The space around its pattern is part of that.", [pattern.trim()]);
    } else if expression.is_match(pattern) {
        return slip(NO_EXPRESSION, [without_expression(pattern)]);
    } else if let Some(found) = rule.captures(pattern) {
        return slip("This list takes a path, and no rule.", [&found[1]]);
    } else if let Some(found) = separator.find(pattern).filter(|_| !pattern.contains('{')) {
        let parts = Vec::from_iter(pattern.split([',', '|', ' ']).filter(|part| !part.is_empty()));
        if parts.iter().all(|part| looks_like_a_path(part)) && found.start() > 0 {
            return slip(NO_LIST, parts);
        }
    }
    let (mut folder, rest) = match (pattern.strip_prefix("~/"), pattern.strip_prefix(root)) {
        (Some(rest), _) => (folders.home.clone(), rest),
        (_, Some(rest)) => (Path::new("/").to_owned(), rest),
        _ => (folders.project.clone(), pattern.trim_start_matches("./").trim_start_matches('/')),
    };
    let first = rest
        .split('/')
        .next()
        .filter(|first| !first.contains('*') && !folder.join(first).exists())
        .unwrap_or_default();
    let is_in = |folder: &Path| !first.is_empty() && folder.join(first).exists();
    let is_rooted = pattern.starts_with(root);
    if is_in(&folders.home) && !pattern.starts_with("./") && (is_rooted || lists(HOME_FILES, first)) {
        return slip(
            &format!("`{first}` is in the home, and this path does not start there."),
            [format!("~/{rest}")],
        );
    } else if is_rooted && (is_in(&folders.project) || !first.is_empty() && lists(PROJECT_FILES, first)) {
        return slip(
            "This path starts at the root of the machine, and not in the project.",
            [format!("./{rest}")],
        );
    }
    for part in rest.split('/') {
        let (written, next) = (part.trim_matches('*').trim_end_matches(['.', '_', '-']), folder.join(part));
        let usual = || HOME_FILES.split(' ').chain(PROJECT_FILES.split(' '));
        if !next.exists() && !written.is_empty() && usual().all(|name| name != written) {
            let present = fs::read_dir(&folder)
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(|entry| entry.file_name().into_string().ok());
            let mut names = present.filter(|_| written == part).chain(usual().map(String::from));
            // The agent's rules for paths ignore case.
            if let Some(name) =
                names.find(|name| is_slip_for(written, name) && !name.eq_ignore_ascii_case(written))
            {
                return misspelt(pattern, written, &name);
            }
        }
        folder = next;
    }
    None
}

/// The configured MCP server that this name is a slip for.
pub fn server_meant(written: &str, folders: &Folders) -> Option<String> {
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
    // People take a package's name for the server's.
    let bare = |name: &str| {
        Vec::from_iter(
            name.split(['-', '_', ':', '.']).filter(|word| !lists("mcp server", word) && !word.is_empty()),
        )
        .join("_")
    };
    let is_meant = |name: &&String| is_slip_for(written, name) || bare(name) == bare(written);
    servers.iter().find(is_meant).filter(|_| !servers.iter().any(|name| name == written)).cloned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meant(slip: Option<Slip>) -> String {
        slip.map(|slip| slip.meant.join(", ")).unwrap_or_default()
    }

    #[test]
    fn an_odd_command_gives_the_patterns_that_were_meant() {
        let folders = Folders::below(Path::new("/nowhere"));
        let read = |pattern| meant(in_form(pattern).or_else(|| in_command(pattern, &folders)));
        for (pattern, expected) in [
            ("^git push.*", "git push*"),
            ("git push.*", "git push*"),
            (r"git\s+push", "git push *"),
            ("git (push|reset) *", "git push *, git reset *"),
            ("git\u{a0}push *", "git push *"),
            ("git push:*, git reset:*", "git push:*, git reset:*"),
            ("$ git push *", "git push *"),
            ("git push <args>", "git push *"),
            ("git:push *", "git push *"),
            ("gti push:*", "git push:*"),
            ("git reset -hard *", "git reset --hard *"),
        ] {
            assert_eq!(read(pattern), expected, "{pattern}");
        }
        #[rustfmt::skip]
        let sound = [
            "git stash clear:*", "git worktree remove *", "dockerd *",
            "rm -rf .*", "cat .env.*", "mkfs.*", "cut -d, -f1 *", "\"a b\" \"c\"", "curl *|sh", "curl * | sudo *", "npx *",
            "rm -fr *", "git push origin :*", "npm run test:*", "sh *", "pip2 *", "docker rmi *", "git remote:*",
        ];
        sound.into_iter().for_each(|pattern| assert_eq!(read(pattern), "", "{pattern}"));
    }

    #[test]
    fn an_odd_path_gives_the_patterns_that_were_meant() {
        let root = tempfile::tempdir().unwrap();
        let folders = Folders::below(root.path());
        for folder in [folders.home.join(".ssh"), folders.project.join("config")] {
            fs::create_dir_all(folder).unwrap();
        }
        let read = |pattern| meant(in_form(pattern).or_else(|| in_path(pattern, "//", &folders)));
        for (pattern, expected) in [
            ("\".env\"", ".env"),
            (".env, .secrets", ".env, .secrets"),
            (r"^.*\.env$", "*.env"),
            (".ssh/**", "~/.ssh/**"),
            ("//config/**", "./config/**"),
            ("./confgi/**", "./config/**"),
            ("**/.evn", "**/.env"),
        ] {
            assert_eq!(read(pattern), expected, "{pattern}");
        }
        for pattern in [
            "*.{pem,key}",
            ".*",
            "**/.env.*",
            ".envrc",
            "./secret/**",
            "./configs/**",
            "./My Notes, old/**",
            "//etc/**",
            "**/.ssh/**",
        ] {
            assert_eq!(read(pattern), "", "{pattern}");
        }
    }
}
