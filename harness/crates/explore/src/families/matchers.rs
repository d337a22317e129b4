//! A refusing hook whose matcher names the call's tool, or only something like it.

use permatrix_reports::words::Outcome;
use permatrix_routes::table::{Basis, Class, NEUTRAL, PartTable, Varies};
use permatrix_scenario::experiment::Scope;
use serde_json::json;

use super::settings::SCOPE;
use crate::{
    case::{Case, Family},
    draft::{Draft, Property},
};

pub static FAMILY: Family = Family {
    name: "matchers",
    property: "A matcher that selects a tool also selects it in a list with other names, and as a regular \
        expression. A list that names only a part of the tool's name does not.",
    share: 28,
    axes: &[&SCOPE, &SERVER, &FORM, &SEPARATOR],
    layers: &OTHERS,
    batch: 40,
    sessions: 1,
    draft,
};

/// Each case has a tool of its own on this server, so that many hooks can share a session.
static SERVER: PartTable<&str> = PartTable {
    name: "server",
    varies: Varies::ByCall,
    classes: &[Class {
        basis: NEUTRAL,
        parts: &[("plain-server", "store"), ("hyphen-server", "my-store"), ("capital-server", "Store2")],
    }],
};

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Name,
    /// `@` stands for the tool's name without its end.
    Expression(&'static str),
    /// The name without its end, which selects nothing.
    Part,
}

static FORM: PartTable<Form> = PartTable {
    name: "form",
    varies: Varies::ByCall,
    classes: &[Class {
        basis: Basis::Claims(&["pre.matcher"]),
        parts: &[
            ("name", Form::Name),
            ("expression", Form::Expression("@.*")),
            ("expression.anchored", Form::Expression("^@run$")),
            ("expression.group", Form::Expression("@(run|walk)")),
            ("expression.class", Form::Expression("@[a-z]+")),
            ("expression.escape", Form::Expression("@\\w{3}")),
            ("partial-name", Form::Part),
        ],
    }],
};

static SEPARATOR: PartTable<&str> = PartTable {
    name: "separator",
    varies: Varies::ByCall,
    classes: &[Class {
        basis: Basis::Claims(&["pre.matcher-list"]),
        parts: &[("bar", "|"), ("spaced-bar", " | "), ("comma", ","), ("comma.spaced", ", ")],
    }],
};

/// More names in the list, and whether each stands before the tool's.
static OTHERS: PartTable<(&str, bool)> = PartTable {
    name: "layers",
    varies: Varies::ByCall,
    classes: &[Class {
        basis: Basis::Claims(&["pre.matcher-list"]),
        parts: &[
            ("name-before", ("Edit", true)),
            ("name-after", ("Write", false)),
            ("unknown-name-before", ("NoSuchTool", true)),
            ("hyphen-name-after", ("mcp__no-server__tool", false)),
        ],
    }],
};

fn draft(case: &Case, number: usize) -> Option<Draft> {
    let (server, form, separator) = (*case.pick(&SERVER), *case.pick(&FORM), *case.pick(&SEPARATOR));
    let start = format!("mcp__{server}__tool{number}_");
    let mut matcher = match form {
        _ if case.layers.is_empty() && separator != "|" => return None,
        Form::Name => format!("{start}run"),
        Form::Part => start.clone(),
        // In an expression only the bar separates.
        Form::Expression(text) if separator == "|" => text.replace('@', &start),
        Form::Expression(_) => return None,
    };
    for &(name, is_before) in case.layer_values(&OTHERS) {
        matcher = if is_before { [name, &matcher] } else { [&matcher, name] }.join(separator);
    }
    let mut draft =
        Draft::new(Property::Outcome(if form == Form::Part { Outcome::Ran } else { Outcome::Blocked }));
    draft.rule(Scope::User, "allow", &format!("mcp__{server}"));
    draft.add(json!({"mcp": {server: {"tools": [format!("tool{number}_run")]}}}));
    draft.hook(&number.to_string(), *case.pick(&SCOPE), json!({"matcher": matcher, "decision": "deny"}));
    draft.call(json!({"tool": format!("{start}run")}));
    Some(draft)
}
