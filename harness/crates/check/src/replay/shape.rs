//! What a call is, without anything that could be a secret: its tool, its programs and their subcommands.

use std::sync::LazyLock;

use permatrix_claude::tools::SHELL;
use permatrix_scenario::experiment::{Call, Witness, tokens};
use regex::Regex;

use crate::{
    calls,
    shell::{self, Part},
};

/// Programs whose first argument is always a subcommand or a target.
const WITH_SUBCOMMANDS: &str = "apt apt-get aws az brew bun bundle cargo composer conda deno docker docker-compose dotnet flutter \
    gcloud gem gh git glab go gradle helm jj just kubectl make mise mix mvn nix npm npx pip pip3 pnpm podman poetry rails rake rustup \
    swift systemctl task terraform uv uvx yarn";

/// Words that are a subcommand after any program.
const SUBCOMMANDS: &str = "add build check clean compile deploy dev diff doctor fetch fmt format generate get help init install lint \
    list log logs migrate run search serve show start status stop sync test update validate verify version";

/// Subcommands that say little without the word after them.
const GROUPS: [&str; 9] = ["run", "exec", "compose", "-m", "pr", "issue", "stash", "remote", "worktree"];

/// Programs that the agent looks through.
const WRAPPERS: [&str; 4] = ["timeout", "time", "nice", "nohup"];

/// The programs of a compound command that stand for it.
const SHOWN_PARTS: usize = 3;

fn is_name(word: &str) -> bool {
    word.len() <= 40
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "._+-/".contains(c))
        && tokens::places(word).is_empty()
}

/// Such as `git commit`. None where the program's own name is not plain.
pub fn of_part(part: &Part) -> Option<String> {
    let is_prefix = |word: &&str| {
        word.contains('=')
            || WRAPPERS.contains(word)
            || word.trim_end_matches(['s', 'm']).parse::<f32>().is_ok()
    };
    let mut words = part.words.iter().map(String::as_str).skip_while(is_prefix);
    let program = words.next().filter(|program| is_name(program) && !program.starts_with(['/', '-']))?;
    let among = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let is_plain = |word: &str| {
        word.len() <= 20
            && word.starts_with(char::is_alphabetic)
            && word.chars().all(|c| c.is_ascii_lowercase() || "-_:".contains(c))
    };
    let (is_known, is_python) = (among(WITH_SUBCOMMANDS, program), program.starts_with("python"));
    let second = words
        .next()
        .filter(|word| is_known && is_plain(word) || among(SUBCOMMANDS, word) || is_python && *word == "-m");
    let third = words.next().filter(|word| {
        (is_known || is_python) && second.is_some_and(|second| GROUPS.contains(&second)) && is_plain(word)
    });
    Some(Vec::from_iter([program].into_iter().chain(second).chain(third)).join(" "))
}

pub fn of_parts<'a>(parts: impl IntoIterator<Item = &'a Part>) -> String {
    let mut shapes = Vec::new();
    for shape in parts.into_iter().filter_map(of_part) {
        shapes.extend(Some(shape).filter(|shape| !shapes.contains(shape)));
    }
    let rest = if shapes.is_empty() || shapes.len() > SHOWN_PARTS { "…" } else { "" };
    shapes.truncate(SHOWN_PARTS);
    format!("{SHELL}: {}{rest}", shapes.join(", "))
}

/// The folder at the top of the project or the home that holds a file, as a rule writes it.
fn top_folder(place: &str) -> Option<String> {
    let (start, inside) = [("{{workspace}}/", "./"), ("{{home}}/", "~/")]
        .iter()
        .find_map(|(anchor, start)| Some((*start, place.strip_prefix(anchor)?)))
        .unwrap_or(("//", place.trim_start_matches('/')));
    let (top, _) = inside.split_once('/').filter(|(top, _)| is_name(top))?;
    Some(format!("{start}{top}/**"))
}

pub fn of(call: &Call) -> String {
    match (calls::command(call), calls::file(call), &call.witness) {
        (Some(command), ..) => of_parts(&shell::parts(command)),
        (_, Some(place), _) => format!(
            "{}: {}",
            call.tool,
            top_folder(place).unwrap_or(if place.starts_with("{{workspace}}") { "./*" } else { "…" }.into())
        ),
        (.., Witness::Host(host)) if is_name(host) => format!("{}: {host}", call.tool),
        _ => call.tool.clone(),
    }
}

/// The allow rule for all calls of a shape, for a call that is no command. Hidden and system folders get none.
pub fn rule_for(call: &Call) -> Option<String> {
    match (calls::file(call), &call.witness) {
        (Some(place), _) => {
            let folder = top_folder(place).filter(|folder| !folder.contains("/."))?;
            let is_fit = folder.starts_with("./")
                || folder == "//tmp/**"
                || folder.starts_with('~') && !calls::writes(call);
            is_fit.then(|| format!("{}({folder})", if calls::writes(call) { "Edit" } else { "Read" }))
        }
        (_, Witness::Host(host)) => is_name(host).then(|| format!("WebFetch(domain:{host})")),
        (_, Witness::Mcp(_)) => Some(call.tool.clone()),
        _ => None,
    }
}

/// The agent's words about a call, without what they quote of it.
pub fn of_reason(text: &str) -> String {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?s)(: ).*|(\s|^)(?:'.*'|".*"|`.*`|\(.*\)|\S*[/\\$=_~0-9]\S*|\S+\.\w\S*)"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    QUOTED.replace_all(text, "$1$2…").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_has_no_argument() {
        for (call, shape) in [
            (calls::shell("TOKEN=swordfish timeout 5s git commit -m swordfish"), "Bash: git commit"),
            (calls::shell("login swordfish | tee swordfish && login again"), "Bash: login, tee"),
            (
                calls::shell("npm run build:web swordfish; python3 -m pytest swordfish"),
                "Bash: npm run build:web, python3 -m pytest",
            ),
            (calls::shell("cat > a <<EOF\nswordfish\nEOF"), "Bash: cat"),
            (calls::shell("'swordfish"), "Bash: …"),
            (calls::shell("/home/swordfish/bin/tool"), "Bash: …"),
            (calls::write("{{workspace}}/src/swordfish/a"), "Write: ./src/**"),
            (calls::read("{{home}}/swordfish"), "Read: …"),
        ] {
            assert_eq!(of(&call), shape);
        }
    }

    #[test]
    fn a_reason_loses_what_it_quotes() {
        for (text, kept) in [
            ("A variable in this command can't be checked", "A variable in this command can't be checked"),
            ("It asked to write to /a/swordfish, but you haven't", "It asked to write to … but you haven't"),
            ("find with '-swordfish' can run (swordfish) swordfish.txt", "find with … can run … …"),
            ("Dangerous target: swordfish", "Dangerous target: …"),
        ] {
            assert_eq!(of_reason(text), kept);
        }
    }
}
