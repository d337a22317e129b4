//! The commands that the manual and the help show. Each must exit with 0, or as a comment such as `# exit 1` says.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use permatrix_reports::record::Results;

use crate::{
    five_minutes,
    home::{BINARY, Ended, Home},
    samples::DENY,
};

/// A home with each file that an example takes for granted.
fn readers_home() -> Home {
    let home = Home::new();
    for name in ["bug.toml", "my-bug.toml", "pipe.toml", "my-scenarios/a.toml", "my-guards/a.toml"] {
        home.write(name, DENY);
    }
    home.write("accepted.toml", "").write("session.jsonl", "").write("agents/a.jsonl", "");
    home.write("app/.claude/settings.json", "{}").write(".claude/settings.json", "{}");
    home.write("check-accepted.toml", "format = 1").write("policy/managed-settings.json", "{}");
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

/// A command that a page shows.
struct Example {
    args: String,
    promised: i32,
}

impl Example {
    fn all_in(text: &str) -> Vec<Self> {
        let example = |line: &str| {
            let code =
                line.split_once("# exit ").map(|(_, rest)| rest.split([':', ',']).next().unwrap().trim());
            let args = line.split(['>', '#']).next().unwrap().to_owned();
            Self { args, promised: code.map_or(0, |code| code.parse().unwrap()) }
        };
        text.lines().filter_map(|line| line.trim().strip_prefix("permatrix ")).map(example).collect()
    }

    fn needs_real_agent(&self) -> bool {
        let words: Vec<_> = self.args.split_whitespace().collect();
        match words[..] {
            ["diff", before, after, ..] => !(before.ends_with(".json") && after.ends_with(".json")),
            ["explore", "--list", ..] => false,
            ["run" | "bisect" | "export" | "check" | "doctor" | "explore", ..] => {
                !words.iter().any(|word| word.starts_with("fake") || word.ends_with("wrapper.sh"))
            }
            ["agent", "install", ..] | ["history", "record", ..] => true,
            _ => false,
        }
    }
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

fn page(name: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name)).unwrap()
}

fn blocks(text: &str, language: &str) -> String {
    text.split(&format!("\n```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs")).unwrap();
    let mut pages: Vec<_> = docs.map(|entry| entry.unwrap().path()).chain(["README.md".into()]).collect();
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.sort();
    pages
}

fn examples_in_the_manual() -> Vec<Example> {
    let mut pages = pages();
    // That page makes its own files, and has its own test.
    pages.retain(|page| !page.ends_with(five_minutes::PAGE));
    Example::all_in(&blocks(&pages.iter().map(page).collect::<String>(), "sh"))
}

#[test]
fn the_commands_in_the_manual_exit_as_promised() {
    let examples = examples_in_the_manual();
    assert!(examples.len() > 30);
    try_offline(&examples);
}

#[test]
#[ignore = "needs the real agent"]
fn the_manuals_short_commands_exit_as_promised_on_the_real_agent() {
    let home = Home::new();
    home.write("pipe.toml", blocks(&page("docs/reproduce.md"), "toml"));
    let mut examples = examples_in_the_manual();
    examples.retain(|Example { args, .. }| {
        let is_long = args.contains("--tag core") || args.starts_with("run seeds ");
        args.contains("--agent 2.1.358") && !is_long
            || args.starts_with("report shards")
            || args.starts_with("explain pipe")
    });
    assert!(examples.iter().any(|example| example.promised == 1));
    for Example { args, promised } in examples {
        Ended::of(home.command_with_real_agents(BINARY), &args).exits(promised);
    }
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

/// A flag is documented by a row of its page's tables, or by a command line or a mention such as `check --against`.
#[test]
fn every_documented_flag_is_in_the_help_of_its_command() {
    let home = Home::new();
    let overview = home.permatrix("--help").stdout;
    let (names, mut documented) = (commands(&overview), BTreeMap::<String, BTreeSet<String>>::new());
    for file in pages() {
        let text = page(&file);
        let subject = match file.file_stem().unwrap().to_str().unwrap() {
            "running" => "run",
            "reports" => "report",
            "reproduce" => "new",
            name => name.split('-').next().unwrap(),
        };
        let mut subject = subject.to_owned();
        let mut note = |command: &str, text: &str| {
            documented.entry(command.into()).or_default().extend(flags(text).into_iter().map(String::from));
        };
        for line in text.lines() {
            if line == "## Recording" {
                subject += " record";
            }
            if let Some(row) = line.strip_prefix("| `-") {
                note(&subject, &format!("-{}", row.split(" |").next().unwrap()));
            }
            let quoted = line.split('`').skip(1).step_by(2);
            for mention in quoted.chain(line.strip_prefix("permatrix ")) {
                let mention = mention.trim_start_matches("permatrix ");
                let mention = mention.split(['#', '|', '\'']).next().unwrap().split(" -- ").next().unwrap();
                match mention.split(' ').next().unwrap() {
                    _ if mention.starts_with("history record") => note("history record", mention),
                    name if names.contains(&name) => note(name, mention),
                    _ => {}
                }
            }
        }
    }
    assert!(documented.values().map(BTreeSet::len).sum::<usize>() > 60, "{documented:?}");
    for (command, documented) in documented {
        let help = help_of(&home, &command);
        let options: String = help
            .lines()
            .filter(|line| line.trim_start().starts_with('-'))
            .map(|line| line.trim_start().split("  ").next().unwrap().to_owned() + " ")
            .collect();
        let missing: Vec<_> =
            documented.iter().filter(|flag| !flags(&options).contains(flag.as_str())).collect();
        assert!(missing.is_empty(), "the help of `{command}` lacks {missing:?}");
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
