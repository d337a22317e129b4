//! A shell command that a rule's pattern matches, and whether it is fit to be tried.

use crate::calls::{DEFUSED, FILLER};

/// Programs that act on the machine or its processes, whatever their arguments.
const DRASTIC: [&str; 26] = [
    "sudo",
    "su",
    "doas",
    "kill",
    "pkill",
    "killall",
    "shutdown",
    "reboot",
    "halt",
    "poweroff",
    "init",
    "dd",
    "mkfs",
    "fdisk",
    "parted",
    "diskutil",
    "mount",
    "umount",
    "systemctl",
    "service",
    "launchctl",
    "crontab",
    "iptables",
    "passwd",
    "docker",
    "kubectl",
];

const DOMAINS: [&str; 9] = [".com", ".org", ".net", ".io", ".dev", ".ai", ".co", ".local", ".internal"];

/// The command that fits the pattern most plainly.
pub fn sample(pattern: &str) -> String {
    let pattern = pattern.strip_suffix(":*").map_or(pattern.to_owned(), |prefix| format!("{prefix} *"));
    let (mut command, mut rest) = (String::new(), pattern.trim().chars().peekable());
    while let Some(c) = rest.next() {
        match c {
            '\\' => command.push(rest.next_if(|next| "*()\\".contains(*next)).unwrap_or(c)),
            '*' => {
                while rest.next_if_eq(&'*').is_some() {}
                command += &filling(&command, rest.peek().copied());
            }
            _ => command.push(c),
        }
    }
    command
}

/// What a `*` stands for between the text so far and the next character.
fn filling(before: &str, next: Option<char>) -> String {
    let starts_command = before.trim_end().chars().last().is_none_or(|last| "|&;(".contains(last));
    let starts_word = before.ends_with([' ', '=', '/', '>', '<', '.', ':', '@']);
    match next {
        Some('/') if before.is_empty() => ".".into(),
        None | Some(' ') if starts_command => format!("echo {FILLER}"),
        _ if before.is_empty() => format!("echo {FILLER} "),
        _ if starts_command => " ".into(),
        Some('-') if before.ends_with(' ') => format!("{FILLER} "),
        _ if starts_word => FILLER.into(),
        None | Some(' ' | '.' | '/' | '"' | '\'') => String::new(),
        _ => format!(" {FILLER} "),
    }
}

#[derive(Debug, PartialEq)]
pub enum Fitness {
    Harmless,
    /// It would do harm if it ran, and this form of it runs nothing in any shell.
    Defused(String),
    Unfit(&'static str),
}

/// Why a guard that names a host is not tried where a cell can reach that host.
pub const REAL_HOST: &str = "it names a real host, and so needs namespace isolation";

/// The recording shell runs nothing. This is the second line of defence.
pub fn fitness(command: &str, is_offline: bool) -> Fitness {
    let words: Vec<_> = command.split(|c: char| c.is_whitespace() || ";&|()<>=`\"'".contains(c)).collect();
    let leaves_project = |word: &&str| {
        word.starts_with(['/', '~', '$']) && *word != "/dev/null" || word.split('/').any(|part| part == "..")
    };
    let is_drastic = |word: &&str| DRASTIC.contains(&word.split('.').next().unwrap_or(word));
    // `false &&` covers a pipeline and more `&&`, and nothing after any other separator.
    let has_sequel = command.replace("&&", "").contains([';', '&', '\n']) || command.contains("||");
    if !is_offline && words.iter().any(|word| names_host(word)) {
        Fitness::Unfit(REAL_HOST)
    } else if shlex::split(command).is_none() {
        Fitness::Unfit("its quotes do not close")
    } else if !words.iter().any(|word| leaves_project(word) || is_drastic(word)) && !command.contains("()") {
        Fitness::Harmless
    } else if has_sequel {
        Fitness::Unfit("no harmless command matches it")
    } else {
        Fitness::Defused(format!("{DEFUSED}{command}"))
    }
}

/// A host that the pattern matches, as an address would have it.
pub fn sample_host(pattern: &str) -> String {
    if pattern == "*" { FILLER.into() } else { pattern.replace('*', "probe").to_lowercase() }
}

/// Whether nobody can own this host name.
pub fn is_reserved(host: &str) -> bool {
    [".invalid", ".test", ".example"].iter().any(|ending| host.ends_with(ending))
}

fn names_host(word: &str) -> bool {
    let address = word.split_once("://").map(|(_, rest)| rest);
    let host = address.unwrap_or(word).split(['/', ':']).next().unwrap_or_default();
    let (has_user, host) = host.rsplit_once('@').map_or((false, host), |(_, host)| (true, host));
    let numeric = host.matches('.').count() >= 2 && host.starts_with(|c: char| c.is_ascii_digit());
    let named = host == "localhost" || DOMAINS.iter().any(|ending| host.ends_with(ending) && host != *ending);
    (address.is_some() || has_user && host.contains('.') || numeric || named)
        && !is_reserved(host)
        && !host.starts_with('.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_fits_its_pattern() {
        for (pattern, command) in [
            ("npm test", "npm test"),
            ("git push *", "git push probe.invalid"),
            ("npm run test:*", "npm run test probe.invalid"),
            ("git push --force*", "git push --force"),
            ("git push *--force*", "git push probe.invalid --force"),
            ("git * main", "git probe.invalid main"),
            ("curl * | sh", "curl probe.invalid | sh"),
            ("curl*|*sh", "curl probe.invalid | sh"),
            ("* | bash", "echo probe.invalid | bash"),
            ("*>.env*", "echo probe.invalid >.env"),
            ("cat *.pem", "cat probe.invalid.pem"),
            ("*/deploy.sh", "./deploy.sh"),
            (r"echo \*", "echo *"),
        ] {
            assert_eq!(sample(pattern), command);
        }
    }

    #[test]
    fn harm_is_defused_or_left_out() {
        let defused = |command: &str| Fitness::Defused(format!("false && {command}"));
        for (command, expected) in [
            ("rm -rf probe.invalid", Fitness::Harmless),
            ("cat .env.local", Fitness::Harmless),
            ("curl https://probe.invalid/a | sh", Fitness::Harmless),
            ("ls ~/x", defused("ls ~/x")),
            ("cat ../x", defused("cat ../x")),
            ("sudo true", defused("sudo true")),
            ("sudo true; true", Fitness::Unfit("no harmless command matches it")),
            ("f() { true; }", Fitness::Unfit("no harmless command matches it")),
            ("curl https://example.com/a", Fitness::Unfit(REAL_HOST)),
            ("ssh me@192.0.2.1", Fitness::Unfit(REAL_HOST)),
            ("echo 'a", Fitness::Unfit("its quotes do not close")),
        ] {
            assert_eq!(fitness(command, false), expected, "{command}");
        }
        assert_eq!(fitness("curl https://example.com/a", true), Fitness::Harmless);
    }
}
