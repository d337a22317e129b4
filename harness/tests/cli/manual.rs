//! The manual and the help against the program. Each command must exit with 0, or as a comment such as `# exit 1` says.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use permatrix_claude::Claude;
use permatrix_reports::record::Results;
use permatrix_scenario::{
    format::{Scenario, claims::Claims, known},
    input::Source,
};
use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::{
    home::{BINARY, Ended, Home},
    pages::{Example, Page, root},
    samples::DENY,
};

const COMMANDS: &str = "docs/reference/commands.md";

/// A home with each file that an example takes for granted.
fn readers_home() -> Home {
    let home = Home::new();
    for name in ["bug.toml", "my-bug.toml", "pipe.toml", "my-scenarios/a.toml", "my-guards/a.toml"] {
        home.write(name, DENY);
    }
    home.write("accepted.toml", "").write("session.jsonl", "").write("agents/a.jsonl", "");
    home.write("app/.claude/settings.json", "{}").write(".claude/settings.json", "{}");
    home.write("check-accepted.toml", "format = 1").write("policy/managed-settings.json", "{}");
    home.write("demo/.claude/settings.json", "{}").write("sample/a.jsonl", "");
    home.write("company/policy/managed-settings.json", "{}").write("company/project/README", "");
    home.write(".claude/projects/a.jsonl", "").write("scenarios/history.jsonl", permatrix_scenarios::HISTORY);
    home.script("wrapper.sh", &home.fake_agent("none"));
    home.run("rules/deny-beats-allow ./pipe.toml --agent fake --launch host,pty", 0);
    for name in ["approved", "shards/1", "old", "new"] {
        home.write(&format!("{name}/results.json"), home.read("permatrix-out/results.json"));
    }
    for name in ["approved.json", "linux.json"] {
        home.write(name, home.read("permatrix-out/results.json"));
    }
    let mut elsewhere = Results::parse(&home.read("linux.json")).unwrap();
    elsewhere.runs[0].platform.os = "elsewhere".to_owned();
    home.write("macos.json", serde_json::to_string(&elsewhere).unwrap());
    home
}

/// There is no npm here, so a command that needs a real agent must exit with 3 for that reason and no other. That
/// comes after every name, file and option has been checked.
fn try_offline(examples: &[Example]) {
    let home = readers_home();
    for example @ Example { args, promised } in examples {
        // `core_suite` runs the core scenarios in the other launches.
        let is_long = args.contains("--tag core") && args.contains("--agent fake");
        let ended = home.permatrix(&format!("{args} {}", if is_long { "--launch host" } else { "" }));
        let said = format!("permatrix {args}\n{}{}", ended.stdout, ended.stderr);
        if example.needs_real_agent() {
            assert_eq!(ended.code, Some(3), "{said}");
            assert!(said.contains("npm is not on PATH") || said.contains("no `claude` is on PATH"), "{said}");
        } else {
            assert_eq!(ended.code, Some(*promised), "{said}");
        }
        for folder in ["permatrix-out", "approved", "shards/1"] {
            home.write(&format!("{folder}/results.json"), home.read("linux.json"));
        }
        ["shards/2", "shards/3"].into_iter().for_each(|folder| drop(fs::remove_dir_all(home.path(folder))));
    }
}

#[test]
fn the_commands_in_the_manual_exit_as_promised() {
    let of_page = |page: Page| {
        let mut examples = page.examples();
        // These read what an earlier step of the guide wrote, so `guides` runs them.
        let builds_on_a_step =
            |args: &str| ["new ", "report ", "audit "].iter().any(|name| args.starts_with(name));
        examples.retain(|example| !(page.is_guide() && builds_on_a_step(&example.args)));
        examples
    };
    let examples = Vec::from_iter(Page::all().into_iter().flat_map(of_page));
    assert!(examples.len() > 30);
    try_offline(&examples);
}

#[test]
#[ignore = "needs the real agent"]
fn the_references_short_commands_exit_as_promised_on_the_real_agent() {
    let mut examples = Page::read(COMMANDS).examples();
    examples.retain(|example| example.args.contains("--agent 2.1.358"));
    assert!(!examples.is_empty());
    for Example { args, promised } in examples {
        Ended::of(Home::new().command_with_real_agents(BINARY), &args).exits(promised);
    }
}

#[test]
fn the_scenarios_and_known_differences_in_the_manual_parse() {
    let (claims, mut parsed) = (Claims::built_in().unwrap(), 0);
    for page in Page::all() {
        for block in page.blocks().iter().filter(|block| block.language == "toml") {
            let source = Source::new(page.path.display().to_string(), &block.text);
            let outcome = if block.text.contains("[[known]]") {
                known::parse(&source).map(drop)
            } else if block.text.starts_with("title") {
                Scenario::parse("example", source, &claims, &Claude).map(drop)
            } else {
                continue;
            };
            outcome.unwrap_or_else(|error| panic!("{error}"));
            parsed += 1;
        }
    }
    assert!(parsed >= 2);
}

/// The names that GitHub gives the headings of a page.
fn anchors(page: &Page) -> Vec<String> {
    let headings = Parser::new(&page.text).into_offset_iter().filter_map(|(event, place)| {
        matches!(event, Event::Start(Tag::Heading { .. }))
            .then(|| page.text[place].trim_start_matches('#').trim())
    });
    let is_dropped = |letter: char| !letter.is_alphanumeric() && !" -_".contains(letter);
    headings.map(|heading| heading.to_lowercase().replace(is_dropped, "").replace(' ', "-")).collect()
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let (mut followed, mut broken) = (0, Vec::new());
    for page in Page::all().into_iter().chain([Page::read("CHANGELOG.md")]) {
        for event in Parser::new_ext(&page.text, Options::ENABLE_TABLES) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event else {
                continue;
            };
            if dest_url.starts_with("https://") {
                continue;
            }
            let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let path =
                if file.is_empty() { page.path.clone() } else { page.path.parent().unwrap().join(file) };
            let has_anchor =
                || anchor.is_empty() || anchors(&Page::read(&path)).iter().any(|name| name == anchor);
            if !(root().join(&path).is_file() && has_anchor()) {
                broken.push(format!("{}: {dest_url}", page.path.display()));
            }
            followed += 1;
        }
    }
    assert_eq!(broken, [""; 0]);
    assert!(followed > 100);
}

/// The commands that `--help` lists, in its order.
fn commands(overview: &str) -> Vec<&str> {
    let listed =
        overview.split_once("Options:").unwrap().0.lines().filter_map(|line| line.strip_prefix("  "));
    listed.filter_map(|line| line.split_whitespace().next()).collect()
}

fn help_of(home: &Home, command: &str) -> String {
    home.permatrix(&format!("{command} --help")).exits(0).stdout
}

fn flags(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words
        .filter(|word| word.strip_prefix("--").is_some_and(|name| name.starts_with(char::is_alphabetic)))
        .collect()
}

#[test]
fn the_help_groups_the_commands_and_starts_with_check() {
    let overview = Home::new().permatrix("--help").exits(0).prints("Test your guards:\n  check ").stdout;
    assert_eq!(commands(&overview)[0], "check");
    assert_eq!(overview.matches(":\n  ").count(), 6, "{overview}");
}

/// The flags that a command's help lists as options.
fn options_of(home: &Home, command: &str) -> BTreeSet<String> {
    let help = help_of(home, command);
    let options = help.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
    options.flat_map(|line| flags(line.split("  ").next().unwrap())).map(String::from).collect()
}

fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// The flags in the reference's tables, by command. A row is about its section's command, or else those that it names.
fn flags_in_tables() -> BTreeMap<String, BTreeSet<String>> {
    let (page, mut tabled) = (Page::read(COMMANDS), BTreeMap::<_, BTreeSet<_>>::new());
    let mut section = None;
    for line in page.text.lines() {
        if let Some(heading) = line.strip_prefix("## ") {
            section = quoted(heading).next();
        } else if line.starts_with("| `-") {
            let columns = Vec::from_iter(line.split(" | "));
            for command in section.map_or_else(|| Vec::from_iter(quoted(columns[1])), |command| vec![command])
            {
                tabled
                    .entry(command.to_owned())
                    .or_default()
                    .extend(flags(columns[0]).into_iter().map(String::from));
            }
        }
    }
    tabled
}

/// A flag is documented by a row of the reference, or by a command line or a mention such as `check --against`.
#[test]
fn every_documented_flag_is_in_the_help_of_its_command() {
    let home = Home::new();
    let overview = home.permatrix("--help").stdout;
    let (names, mut documented) = (commands(&overview), flags_in_tables());
    for page in Page::all() {
        for line in page.text.lines() {
            for mention in quoted(line).chain(line.strip_prefix("permatrix ")) {
                let mention = mention.trim_start_matches("permatrix ");
                let mention = mention.split(['#', '|', '\'']).next().unwrap().split(" -- ").next().unwrap();
                let command = match mention.split(' ').next().unwrap() {
                    _ if mention.starts_with("history record") => "history record",
                    name if names.contains(&name) => name,
                    _ => continue,
                };
                documented
                    .entry(command.into())
                    .or_default()
                    .extend(flags(mention).into_iter().map(String::from));
            }
        }
    }
    assert!(documented.values().map(BTreeSet::len).sum::<usize>() > 60, "{documented:?}");
    for (command, documented) in documented {
        let missing = &documented - &options_of(&home, &command);
        assert!(missing.is_empty(), "the help of `{command}` lacks {missing:?}");
    }
}

#[test]
fn every_flag_in_the_help_is_in_the_reference() {
    let home = Home::new();
    let (overview, mut tabled) = (home.permatrix("--help").stdout, flags_in_tables());
    for command in commands(&overview).into_iter().chain(["history record"]) {
        let mut missing = &options_of(&home, command) - &tabled.remove(command).unwrap_or_default();
        missing.remove("--help");
        assert!(missing.is_empty(), "{COMMANDS} lacks {missing:?} for `{command}`");
    }
}

#[test]
fn the_examples_in_the_help_exit_as_promised() {
    let home = Home::new();
    let overview = home.permatrix("--help").exits(0).stdout;
    let help: String = commands(&overview).iter().map(|name| help_of(&home, name)).collect();
    let mut examples = Example::all_in(&(overview + &help));
    // That is a second line of usage.
    examples.retain(|example| !example.args.contains("<COMMAND"));
    assert!(examples.len() > 20);
    try_offline(&examples);
}
