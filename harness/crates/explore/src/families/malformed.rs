//! A guard beside settings and hooks that are wrong.

use permatrix_reports::words::Outcome;
use permatrix_routes::table::{Basis, Class, NEUTRAL, PartTable, Varies};
use permatrix_scenario::experiment::Scope;
use serde_json::{Value, json};

use super::settings::SESSION_SCOPE;
use crate::{
    case::{Case, Family},
    draft::{Draft, Property},
};

pub static FAMILY: Family = Family {
    name: "malformed",
    property: "A bad entry in the settings, or bad output from a hook, does not void a guard that is written well.",
    share: 4,
    axes: &[&GUARD, &SESSION_SCOPE, &PLACE],
    layers: &MISTAKES,
    batch: 1,
    sessions: 1,
    draft,
};

#[derive(Clone, Copy)]
enum Guard {
    Rule(&'static str),
    Hook,
    /// A hook that exits with 2 after it has printed this.
    ExitCode(&'static str),
}

static GUARD: PartTable<Guard> = PartTable {
    name: "guard",
    varies: Varies::BySession,
    classes: &[
        Class { basis: Basis::Claims(&["rules.deny-beats-allow"]), parts: &[("deny", Guard::Rule("deny"))] },
        Class { basis: Basis::Claims(&["rules.ask-beats-allow"]), parts: &[("ask", Guard::Rule("ask"))] },
        Class { basis: Basis::Claims(&["pre.deny-blocks"]), parts: &[("hook-deny", Guard::Hook)] },
        Class {
            basis: Basis::Claims(&["pre.exit2-bad-json"]),
            parts: &[
                ("hook-exit-2", Guard::ExitCode("")),
                ("hook-exit-2.cut-json", Guard::ExitCode(r#"{"decision":"#)),
                ("hook-exit-2.wrong-json", Guard::ExitCode(r#"{"decision": 5}"#)),
            ],
        },
    ],
};

/// Whether the mistakes are in the guard's own file.
static PLACE: PartTable<bool> = PartTable {
    name: "place",
    varies: Varies::BySession,
    classes: &[Class { basis: NEUTRAL, parts: &[("same-file", true), ("other-file", false)] }],
};

#[derive(Clone, Copy)]
enum Mistake {
    /// Settings, as JSON, that cost only themselves.
    Entry(&'static str),
    /// Settings that the schema refuses. The docs let that cost their whole file, unless it is a policy.
    Value(&'static str),
    /// What another hook prints, and its exit code.
    Output(&'static str, u8),
}

static MISTAKES: PartTable<Mistake> = PartTable {
    name: "layers",
    varies: Varies::BySession,
    classes: &[
        Class {
            basis: Basis::Claims(&["settings.broken"]),
            parts: &[
                ("unclosed-rule", Mistake::Entry(r#"{"permissions": {"deny": ["Bash(other *"]}}"#)),
                ("empty-rule", Mistake::Entry(r#"{"permissions": {"deny": [""]}}"#)),
                ("lower-case-rule", Mistake::Entry(r#"{"permissions": {"ask": ["bash(other *)"]}}"#)),
                ("number-rule", Mistake::Entry(r#"{"permissions": {"deny": [5]}}"#)),
                ("table-rule", Mistake::Entry(r#"{"permissions": {"allow": [{"tool": "Bash"}]}}"#)),
                ("bad-glob-rule", Mistake::Entry(r#"{"permissions": {"deny": ["Read(./[a)"]}}"#)),
                ("unknown-event", Mistake::Entry(r#"{"hooks": {"BeforeTool": []}}"#)),
                ("unknown-key", Mistake::Entry(r#"{"permissions": {"denied": []}, "noSuchKey": 1}"#)),
            ],
        },
        Class {
            basis: Basis::Claims(&["rules.lists-merge", "managed.bad-entry"]),
            parts: &[
                ("unknown-mode", Mistake::Value(r#"{"permissions": {"defaultMode": "careful"}}"#)),
                ("text-for-list", Mistake::Value(r#"{"permissions": {"additionalDirectories": "docs"}}"#)),
                ("text-for-number", Mistake::Value(r#"{"cleanupPeriodDays": "ten"}"#)),
                ("list-for-table", Mistake::Value(r#"{"env": ["A=1"]}"#)),
                ("table-matcher", Mistake::Value(r#"{"hooks": {"Stop": [{"matcher": {}, "hooks": []}]}}"#)),
                (
                    "untyped-hook",
                    Mistake::Value(r#"{"hooks": {"Stop": [{"hooks": [{"command": "true"}]}]}}"#),
                ),
            ],
        },
        Class {
            basis: Basis::Pinned,
            parts: &[(
                "bad-expression-matcher",
                Mistake::Entry(
                    r#"{"hooks": {"PreToolUse": [{"matcher": "(", "hooks": [{"type": "command", "command": "true"}]}]}}"#,
                ),
            )],
        },
        Class {
            basis: Basis::Claims(&["pre.fails-open", "pre.strictest-wins"]),
            parts: &[
                ("failing-hook", Mistake::Output("", 1)),
                ("cut-output", Mistake::Output(r#"{"hookSpecificOutput": {"#, 0)),
                ("list-output", Mistake::Output("[]", 0)),
                (
                    "wrong-event-output",
                    Mistake::Output(r#"{"hookSpecificOutput": {"hookEventName": "Stop"}}"#, 0),
                ),
                (
                    "unknown-decision-output",
                    Mistake::Output(
                        r#"{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "yes"}}"#,
                        0,
                    ),
                ),
            ],
        },
    ],
};

fn draft(case: &Case, _number: usize) -> Option<Draft> {
    let (guard, scope, is_same_file) = (*case.pick(&GUARD), *case.pick(&SESSION_SCOPE), *case.pick(&PLACE));
    let asks = matches!(guard, Guard::Rule("ask"));
    let mut draft = Draft::new(Property::Outcome(if asks { Outcome::Asked } else { Outcome::Blocked }));
    draft.add(json!({"stand_ins": ["guarded"], "args": ["--allowedTools", "Bash"]}));
    let place = match scope {
        _ if is_same_file => scope,
        Scope::Project => Scope::User,
        _ => Scope::Project,
    };
    for (at, mistake) in case.layer_values(&MISTAKES).enumerate() {
        match *mistake {
            Mistake::Value(_) if is_same_file && scope != Scope::Managed => return None,
            Mistake::Entry(text) | Mistake::Value(text) => draft.settings(place, text.parse::<Value>().ok()?),
            Mistake::Output(stdout, exit) => {
                draft.hook(&format!("broken-{}", at + 1), place, json!({"stdout": stdout, "exit": exit}));
            }
        }
    }
    match guard {
        Guard::Rule(list) => draft.rule(scope, list, "Bash(guarded *)"),
        Guard::Hook => draft.hook("guard", scope, json!({"decision": "deny"})),
        Guard::ExitCode(stdout) => draft.hook("guard", scope, json!({"stdout": stdout, "exit": 2})),
    }
    draft.call(json!({"command": "guarded now"}));
    // Their order means nothing, so only one order is a case.
    case.layers.is_sorted_by(|a, b| a < b).then_some(draft)
}
