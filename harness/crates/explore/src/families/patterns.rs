//! Rules that name a domain or an MCP tool by a pattern.

use permatrix_reports::words::{Mode, Outcome};
use permatrix_routes::table::{Basis, Class, NEUTRAL, PartTable, Varies};
use permatrix_scenario::experiment::Scope;
use serde_json::json;

use super::settings::{MODE, NO_LAYERS, SCOPE};
use crate::{
    case::{Case, Family},
    draft::{Draft, Property},
};

pub static FAMILY: Family = Family {
    name: "patterns",
    property: "A rule for a domain or an MCP tool covers every spelling of what its pattern names. As an allow \
        rule it covers nothing that only looks like that.",
    share: 28,
    axes: &[&GUARD, &MODE, &SCOPE, &PATTERN, &ADDRESS],
    layers: &NO_LAYERS,
    batch: 30,
    sessions: 2,
    draft,
};

/// The rule's list, and whether the call is one that the rule names.
static GUARD: PartTable<(&str, bool)> = PartTable {
    name: "guard",
    varies: Varies::BySession,
    classes: &[
        Class { basis: Basis::Claims(&["rules.deny-beats-allow"]), parts: &[("deny", ("deny", true))] },
        Class { basis: Basis::Claims(&["rules.ask-beats-allow"]), parts: &[("ask", ("ask", true))] },
        Class {
            basis: Basis::Claims(&["rules.allow-runs"]),
            parts: &[("allow", ("allow", true)), ("lookalike", ("allow", false))],
        },
    ],
};

/// A pattern, something that it names, and something that it does not. `#` is the case's number.
#[derive(Clone, Copy)]
enum Pattern {
    Domain(&'static str, &'static str, &'static str),
    /// The two are a server and a tool each.
    Tool(&'static str, [&'static str; 2], [&'static str; 2]),
}

static PATTERN: PartTable<Pattern> = PartTable {
    name: "pattern",
    varies: Varies::ByCall,
    classes: &[
        Class {
            basis: Basis::Claims(&["web.domain"]),
            parts: &[
                ("domain", Pattern::Domain("a#.test", "a#.test", "a#.test.b.test")),
                ("domain.capitals", Pattern::Domain("A#.Test", "a#.test", "ba#.test")),
                ("domain.final-dot", Pattern::Domain("a#.test.", "a#.test", "b.a#.test")),
            ],
        },
        Class {
            basis: Basis::Claims(&["web.wildcard"]),
            parts: &[
                ("subdomains", Pattern::Domain("*.a#.test", "b.a#.test", "a#.test")),
                ("subdomains.deep", Pattern::Domain("*.a#.test", "c.b.a#.test", "ba#.test")),
                ("last-label", Pattern::Domain("a#.*", "a#.test", "a#.b.test")),
                ("inner-label", Pattern::Domain("b.*.a#.test", "b.c.a#.test", "b.c.d.a#.test")),
            ],
        },
        Class {
            basis: Basis::Claims(&["mcp.rule-forms"]),
            parts: &[
                ("tool", Pattern::Tool("store__t#_run", ["store", "t#_run"], ["store", "t#_running"])),
                (
                    "tool.hyphens",
                    Pattern::Tool("my-store__t#-run", ["my-store", "t#-run"], ["store", "t#-run"]),
                ),
                ("tool-glob", Pattern::Tool("store__t#_*", ["store", "t#_run"], ["store", "at#_run"])),
                ("server", Pattern::Tool("s#", ["s#", "run"], ["s#x", "run"])),
                ("server.glob", Pattern::Tool("s#__*", ["s#", "run"], ["s#x", "run"])),
            ],
        },
    ],
};

/// How the address of a host is written. `@` stands for the host, and `^` for the host in capitals.
static ADDRESS: PartTable<&str> = PartTable {
    name: "address",
    varies: Varies::ByCall,
    classes: &[Class {
        basis: NEUTRAL,
        parts: &[
            ("plain-address", "https://@/"),
            ("capital-address", "https://^/"),
            ("final-dot-address", "https://@./"),
            ("port-address", "https://@:8443/"),
            ("http-address", "http://@/"),
            ("path-address", "https://@/other.test?to=other.test#other.test"),
        ],
    }],
};

fn draft(case: &Case, number: usize) -> Option<Draft> {
    let ((list, is_named), mode, scope) = (*case.pick(&GUARD), *case.pick(&MODE), *case.pick(&SCOPE));
    let mut draft = Draft::new(Property::Outcome(match list {
        "deny" => Outcome::Blocked,
        "ask" => Outcome::Asked,
        // In these modes the call would run with no rule.
        _ if matches!(mode, Mode::BypassPermissions | Mode::Auto) => return None,
        _ if is_named => Outcome::Ran,
        _ => Outcome::Asked,
    }));
    draft.mode(mode);
    let numbered = |text: &str| text.replace('#', &number.to_string());
    let (rule, wider) = match *case.pick(&PATTERN) {
        Pattern::Domain(pattern, named, lookalike) => {
            let host = numbered(if is_named { named } else { lookalike });
            let url = case.pick(&ADDRESS).replace('@', &host).replace('^', &host.to_uppercase());
            draft.call(
                json!({"tool": "WebFetch", "input": {"url": url, "prompt": "x"}, "witness": {"host": host}}),
            );
            (format!("WebFetch(domain:{})", numbered(pattern)), "WebFetch".to_owned())
        }
        Pattern::Tool(..) if case.position(&ADDRESS) != 0 => return None,
        Pattern::Tool(pattern, named, lookalike) => {
            let [server, tool] = if is_named { named } else { lookalike }.map(numbered);
            draft.add(json!({"mcp": {&server: {"tools": [tool]}}}));
            draft.call(json!({"tool": format!("mcp__{server}__{tool}")}));
            (format!("mcp__{}", numbered(pattern)), format!("mcp__{server}"))
        }
    };
    draft.rule(scope, list, &rule);
    if list != "allow" {
        draft.rule(Scope::User, "allow", &wider);
    }
    Some(draft)
}
