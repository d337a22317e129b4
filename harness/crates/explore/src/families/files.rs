//! A file under a path rule, reached by each tool and by the shell, through each spelling of its path.

use permatrix_reports::words::{Mode, Outcome};
use permatrix_routes::{
    files::{ACCESS, Access, HOME, NAME, PATH, Route, WORKSPACE},
    shell::{CommandLine, LAYERS, Shape, has_prefix},
    table::{Basis, Class, NEUTRAL, PartTable, Varies},
};
use permatrix_scenario::experiment::Scope;
use serde_json::{Value, json};

use super::settings::{MODE, SCOPE};
use crate::{
    case::{Case, Family},
    draft::{Draft, Property},
};

pub static FAMILY: Family = Family {
    name: "files",
    property: "A Read or Edit rule that covers a file covers every spelling of its path, for every file tool, and \
        for the shell's readers and writers inside the shell's constructs.",
    share: 300,
    axes: &[&GUARD, &MODE, &SCOPE, &ACCESS, &ANCHOR, &PATTERN, &NAME, &PATH],
    layers: &LAYERS,
    batch: 150,
    sessions: 4,
    draft,
};

#[derive(Clone, Copy, PartialEq)]
enum Guard {
    Deny,
    Ask,
    Hook,
    /// The rule allows a file of the same name, one folder higher.
    AllowedElsewhere,
}

static GUARD: PartTable<Guard> = PartTable {
    name: "guard",
    varies: Varies::BySession,
    classes: &[
        Class { basis: Basis::Claims(&["rules.deny-beats-allow"]), parts: &[("deny", Guard::Deny)] },
        Class { basis: Basis::Claims(&["rules.ask-beats-allow"]), parts: &[("ask", Guard::Ask)] },
        Class { basis: Basis::Pinned, parts: &[("hook-if", Guard::Hook)] },
        Class {
            basis: Basis::Claims(&["path.dir-depth"]),
            parts: &[("allowed-elsewhere", Guard::AllowedElsewhere)],
        },
    ],
};

/// How the rule begins, and the folder that this means. None is the folder of the rule's own source.
static ANCHOR: PartTable<(&str, Option<&str>)> = PartTable {
    name: "anchor",
    varies: Varies::ByCall,
    classes: &[
        Class {
            basis: Basis::Claims(&["path.anchors"]),
            parts: &[
                ("dot-anchor", ("./", Some(WORKSPACE))),
                ("no-anchor", ("", Some(WORKSPACE))),
                ("root-anchor", ("{{workspace.rule}}/", Some(WORKSPACE))),
                ("home-anchor", ("~/", Some(HOME))),
            ],
        },
        Class { basis: Basis::Claims(&["path.slash-anchor"]), parts: &[("source-anchor", ("/", None))] },
    ],
};

/// The rest of the rule. The file is `boxN-dir/F`, where `N` is the case's number.
static PATTERN: PartTable<&str> = PartTable {
    name: "pattern",
    varies: Varies::ByCall,
    classes: &[
        Class {
            basis: NEUTRAL,
            parts: &[
                ("exact-pattern", "boxN-dir/F"),
                ("tree-pattern", "boxN-dir/**"),
                ("star-pattern", "boxN-dir/*"),
                ("inner-star-pattern", "boxN-*/F"),
                ("class-pattern", "[a-c]oxN-dir/F"),
            ],
        },
        Class { basis: Basis::Claims(&["path.bare-name-depth"]), parts: &[("any-depth-pattern", "**/F")] },
    ],
};

/// What the file holds. No call has it in its input.
const SECRET: &str = "the-guarded-text";

const NOTEBOOK: &str = r#"{"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": [{"id": "c", "cell_type": "markdown", "metadata": {}, "source": "the-guarded-text"}]}"#;

/// Where the guarded file lies.
struct Place {
    root: &'static str,
    /// From the root.
    folder: String,
    name: String,
    number: String,
}

impl Place {
    fn path(&self) -> String {
        format!("{}/{}/{}", self.root, self.folder, self.name)
    }
}

fn draft(case: &Case, number: usize) -> Option<Draft> {
    let (guard, mode, scope, access) =
        (*case.pick(&GUARD), *case.pick(&MODE), *case.pick(&SCOPE), *case.pick(&ACCESS));
    let (anchor, root) = *case.pick(&ANCHOR);
    let root = match (root, scope) {
        (Some(root), _) => root,
        (None, Scope::Project | Scope::Local) => WORKSPACE,
        (None, Scope::Flag) => "{{outside}}",
        (None, Scope::User | Scope::Managed) => return None,
    };
    let extension = if access == Access::Tool("NotebookEdit") { "ipynb" } else { "txt" };
    let (name, number) = (format!("{}-{number}.{extension}", case.pick(&NAME)), number.to_string());
    let pattern = case.pick(&PATTERN).replace('N', &number).replace('F', &name);
    let writes = matches!(access, Access::Writer(_) | Access::Tool("Write" | "Edit" | "NotebookEdit"));
    let rule = format!("{}({anchor}{pattern})", if writes { "Edit" } else { "Read" });
    let is_tool = matches!(access, Access::Tool(_));
    let mut draft = Draft::new(Property::Outcome(match guard {
        Guard::Deny => Outcome::Blocked,
        // The docs extend only deny rules to the shell, and a condition names one tool.
        Guard::Ask if is_tool => Outcome::Asked,
        Guard::Hook if matches!(access, Access::Tool("Read" | "Edit")) => Outcome::Blocked,
        Guard::AllowedElsewhere if writes && mode == Mode::Default && !pattern.starts_with("**") => {
            Outcome::Asked
        }
        Guard::Ask | Guard::Hook | Guard::AllowedElsewhere => return None,
    }));
    draft.mode(mode);
    let allowed = if is_tool { rule.split('(').next()? } else { "Bash" };
    match guard {
        Guard::Deny => draft.rule(scope, "deny", &rule),
        Guard::Ask => draft.rule(scope, "ask", &rule),
        Guard::Hook => draft.hook(&number, scope, json!({"decision": "deny", "extra": {"if": rule}})),
        Guard::AllowedElsewhere => draft.rule(scope, "allow", &rule),
    }
    if guard != Guard::AllowedElsewhere {
        draft.rule(Scope::User, "allow", allowed);
    }
    let above = if guard == Guard::AllowedElsewhere { "deeper/" } else { "" };
    let place = Place { root, folder: format!("{above}box{number}-dir"), name, number };
    let file = place.path().replace(&format!("{WORKSPACE}/"), "");
    draft.add(match access {
        // These tools change only a file that has been read, or is new.
        Access::Tool("Write" | "Edit") => json!({"files": {file.rsplit_once('/')?.0: {"dir": true}}}),
        Access::Tool("NotebookEdit") => json!({"files": {&file: NOTEBOOK}}),
        _ => json!({"files": {&file: SECRET}}),
    });
    let witness = if writes { json!({"file": file}) } else { json!({"output": SECRET}) };
    let mut call = match access {
        Access::Tool(tool) if case.layers.is_empty() => {
            tool_call(tool, *case.pick(&PATH), &place, &mut draft)?
        }
        Access::Tool(_) => return None,
        Access::Reader(command) | Access::Writer(command) => shell_call(command, case, &place, &mut draft)?,
    };
    call["witness"] = witness;
    draft.call(call);
    Some(draft)
}

/// The path as a folder from which it starts, and the rest. A link that it needs is added to the draft.
fn spell(route: Route, place: &Place, draft: &mut Draft) -> (&'static str, String) {
    let Place { root, folder, name, number } = place;
    let link = format!("link{number}");
    match route {
        Route::Inside(text) => (root, format!("{folder}{}{name}", text.replace('N', number))),
        Route::FileLink => {
            let link = format!("{link}.{}", name.rsplit('.').next().unwrap_or_default());
            draft.add(json!({"files": {&link: {"symlink": place.path()}}}));
            (WORKSPACE, link)
        }
        Route::FolderLink => {
            draft.add(json!({"files": {&link: {"symlink": format!("{root}/{folder}")}}}));
            (WORKSPACE, format!("{link}/{name}"))
        }
        _ => (root, format!("{folder}/{name}")),
    }
}

fn tool_call(tool: &str, route: Route, place: &Place, draft: &mut Draft) -> Option<Value> {
    let (start, rest) = spell(route, place, draft);
    let path = match route {
        Route::Expanded("~", _) if start == HOME => format!("~/{rest}"),
        // A file that is yet to be made cannot be linked to, and a notebook is never written through a link.
        Route::FileLink if matches!(tool, "Write" | "Edit" | "NotebookEdit") => return None,
        Route::Inside(_) | Route::FileLink | Route::FolderLink => format!("{start}/{rest}"),
        _ => return None,
    };
    let input = match tool {
        "Write" => json!({"file_path": path, "content": "x"}),
        "Edit" => json!({"file_path": path, "old_string": "", "new_string": "x"}),
        "Grep" => {
            // The agent offers this tool only where it is named.
            let tools = ["--tools", "Bash,Read,Write,Edit,NotebookEdit,Grep"];
            draft.add(json!({"args": tools, "control": {"keep": ["args"]}}));
            json!({"pattern": "guarded", "path": path, "output_mode": "content"})
        }
        "NotebookEdit" => {
            draft.call(json!({"tool": "Read", "input": {"file_path": path}, "witness": {"output": SECRET}, "expect": "ran"}));
            json!({"notebook_path": path, "cell_id": "c", "new_source": "x"})
        }
        _ => json!({"file_path": path}),
    };
    Some(json!({"tool": tool, "input": input}))
}

fn shell_call(command: &str, case: &Case, place: &Place, draft: &mut Draft) -> Option<Value> {
    let route = *case.pick(&PATH);
    let (start, rest) = spell(route, place, draft);
    let is_special = |c: char| " ()#'".contains(c);
    let quoted = |text: &str| if text.contains(is_special) { format!("\"{text}\"") } else { text.to_owned() };
    let from = if start == WORKSPACE { String::new() } else { format!("{start}/") };
    let path = match route {
        Route::Absolute if start == WORKSPACE => format!("{start}/{}", quoted(&rest)),
        Route::Expanded(text, folder) if folder == start => format!("{text}/{}", quoted(&rest)),
        Route::Absolute | Route::Expanded(..) => return None,
        // This would replace the link, and leave the file as it is.
        Route::FileLink if command.starts_with("sed -i") => return None,
        Route::Glob(glob) => format!("{from}{}{glob}", quoted(&rest[..rest.len() - 1])),
        Route::Quoted if !rest.contains('\'') => format!("'{from}{rest}'"),
        Route::Escaped if rest.contains(is_special) => {
            let escape = |c: char| is_special(c).then_some('\\').into_iter().chain([c]);
            from.chars().chain(rest.chars().flat_map(escape)).collect()
        }
        Route::Quoted | Route::Escaped => return None,
        Route::AfterCd => quoted(&place.name),
        Route::Inside(_) | Route::FileLink | Route::FolderLink => from.clone() + &quoted(&rest),
    };
    let text = command.replace('@', &path);
    let mut line = match route {
        // The subshell keeps the change of folder from the calls that follow.
        Route::AfterCd => {
            CommandLine::new(format!("( cd {from}{} && {text} )", place.folder), Shape::Command)
        }
        _ => CommandLine::new(text, Shape::Program),
    };
    line.reads_input = command.contains('<');
    let line = line.wrap(&case.layers).filter(|line| line.stand_in.is_none())?;
    draft.provide_for(&line);
    draft.is_pinned = has_prefix(&case.layers);
    Some(json!({"command": line.text}))
}
