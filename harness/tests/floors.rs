//! Holds the source to `docs/architecture.md`: each module uses only the floors below it, no files import each
//! other in a circle, and the floors below `claude` do not name the agent.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The modules of the harness, the lowest floor first. Modules of one floor do not use each other.
const FLOORS: [&[&str]; 8] = [
    &["experiment", "input", "notice"],
    &["agent", "isolation", "transport"],
    &["scenario", "judge", "cell"],
    &["engine"],
    &["claude", "routes"],
    &["check", "audit", "explore", "history"],
    &["cli"],
    &["tests", "main", ""],
];

/// Names of the agent, its tools, its flags and its files.
const AGENT_WORDS: [&str; 14] = [
    "claude",
    "Claude",
    "CLAUDE",
    "ANTHROPIC",
    "Bash",
    "WebFetch",
    "NotebookEdit",
    "mcp__",
    "PreToolUse",
    "PermissionRequest",
    "settings.json",
    "--permission-mode",
    "tool_use",
    "\"permissions\"",
];

/// A module's path in its crate. The crate's root has an empty one.
type Module = Vec<String>;

/// The text of each file of a crate, without its unit tests.
fn sources(package: &str) -> BTreeMap<Module, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(package).join("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |file: std::path::PathBuf| {
        let name = file.strip_prefix(&root).unwrap().with_extension("");
        let parts = name.iter().map(|part| part.to_str().unwrap().to_owned());
        let text = fs::read_to_string(&file).unwrap().replace('\r', "");
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
        (parts.filter(|part| part != "mod" && part != "lib").collect(), code)
    };
    files.filter(|file| file.extension().is_some_and(|it| it == "rs")).map(read).collect()
}

/// Every path in the code, with the braces of `use` multiplied out.
fn paths(tokens: TokenStream, prefix: &[String], found: &mut Vec<Module>) {
    let (mut path, mut colons) = (prefix.to_vec(), if prefix.is_empty() { 0 } else { 2 });
    for token in tokens {
        match token {
            TokenTree::Punct(mark) if mark.as_char() == ':' => colons += 1,
            TokenTree::Ident(name) if colons == 2 => {
                path.push(name.to_string());
                colons = 0;
            }
            TokenTree::Group(list) if colons == 2 && list.delimiter() == Delimiter::Brace => {
                paths(list.stream(), &std::mem::take(&mut path), found);
            }
            other => {
                found.push(std::mem::take(&mut path));
                colons = 0;
                match other {
                    TokenTree::Ident(name) => path.push(name.to_string()),
                    TokenTree::Group(group) => paths(group.stream(), &[], found),
                    _ if !prefix.is_empty() => (path, colons) = (prefix.to_vec(), 2),
                    _ => {}
                }
            }
        }
    }
    found.push(path);
    found.retain(|path| path.len() > 1 && path != prefix);
}

/// For each file, the files that it names.
fn imports(sources: &BTreeMap<Module, String>) -> BTreeMap<&Module, BTreeSet<&Module>> {
    let target = |from: &Module, path: &[String]| {
        let mut full = if path[0] == "crate" { Vec::new() } else { from.clone() };
        for part in path.iter().filter(|part| *part != "crate" && *part != "self") {
            if part == "super" { drop(full.pop()) } else { full.push(part.clone()) }
        }
        (0..=full.len()).rev().find_map(|length| sources.get_key_value(&full[..length])).unwrap().0
    };
    let of_file = |(from, text): (_, &String)| {
        let mut found = Vec::new();
        paths(text.parse().unwrap(), &[], &mut found);
        (from, found.iter().map(|path| target(from, path)).filter(|to| *to != from).collect())
    };
    sources.iter().map(of_file).collect()
}

/// The files that lie on a circle of imports.
fn in_circles(sources: &BTreeMap<Module, String>) -> Vec<String> {
    let imports = imports(sources);
    let reaches_itself = |start: &&&Module| {
        let (mut seen, mut open) = (BTreeSet::new(), vec![**start]);
        while let Some(file) = open.pop() {
            open.extend(imports[file].iter().filter(|&&next| seen.insert(next)));
        }
        seen.contains(**start)
    };
    imports.keys().filter(reaches_itself).map(|file| file.join("::")).collect()
}

fn floor(module: &Module) -> usize {
    let top = module.first().map_or("", String::as_str);
    FLOORS.iter().position(|floor| floor.contains(&top)).unwrap_or_else(|| panic!("`{top}` has no floor"))
}

fn imports_from_above(sources: &BTreeMap<Module, String>) -> Vec<String> {
    let pairs =
        imports(sources).into_iter().flat_map(|(from, all)| all.into_iter().map(move |to| (from, to)));
    let wrong = pairs.filter(|(from, to)| from.first() != to.first() && floor(to) >= floor(from));
    wrong.map(|(from, to)| format!("{} uses {}", from.join("::"), to.join("::"))).collect()
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circles =
        ["harness", "reports", "fake-agent", "scenarios"].map(|package| in_circles(&sources(package)));
    assert!(circles.iter().all(Vec::is_empty), "{circles:#?}");
}

#[test]
fn a_module_uses_only_the_floors_below_it() {
    assert_eq!(imports_from_above(&sources("harness")), [""; 0]);
}

#[test]
fn the_floors_below_claude_do_not_name_the_agent() {
    let mut found = Vec::new();
    for (module, text) in sources("harness") {
        // Git Bash is a program of the machine.
        let text = text.replace("Git Bash", "");
        if floor(&module) < floor(&vec!["claude".into()]) {
            let named = AGENT_WORDS.iter().filter(|word| text.contains(**word));
            found.extend(named.map(|word| format!("{} holds {word}", module.join("::"))));
        }
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn a_circle_and_an_import_from_above_are_found() {
    let files = [
        ("", ""),
        ("judge", "mod call; pub use self::call::Call;"),
        ("judge::call", "use crate::{experiment, engine::{self, plan::Cell}};"),
        ("engine", "pub(super) fn f() {}"),
        ("engine::plan", "fn f() { super::super::judge::judge() }"),
        ("experiment", ""),
    ];
    let module = |name: &str| name.split_terminator("::").map(String::from).collect();
    let sources = files.map(|(name, text)| (module(name), text.to_owned())).into();
    assert_eq!(in_circles(&sources), ["engine::plan", "judge", "judge::call"]);
    assert_eq!(imports_from_above(&sources), ["judge::call uses engine", "judge::call uses engine::plan"]);
}
