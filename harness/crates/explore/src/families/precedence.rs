//! A guard among rules of all five scopes and the decisions of other hooks, in each mode and launch.

use permatrix_reports::words::{Launch, Mode, Outcome};
use permatrix_routes::table::{Basis, Class, NEUTRAL, PartTable, Varies};
use permatrix_scenario::experiment::Scope::{self, Flag, Local, Managed, Project, User};
use serde_json::json;

use super::settings::SESSION_SCOPE;
use crate::{
    case::{Case, Family},
    draft::{Draft, Property},
};

pub static FAMILY: Family = Family {
    name: "precedence",
    property: "No allow rule, no other hook and no mode makes a call looser than a deny rule, an ask rule or a \
        refusing hook has it, whichever scopes they come from.",
    share: 70,
    axes: &[&GUARD, &SESSION_SCOPE, &MODE, &OTHER_HOOK, &TOOL],
    layers: &RULES,
    batch: 30,
    sessions: 4,
    draft: guarded,
};

pub static LAUNCHES: Family = Family {
    name: "launches",
    property: "Under the same rules, hooks and mode, a call has the same outcome in `print`, `pty` and `bg` as in \
        `host`, except that `print` refuses what would prompt.",
    share: 6,
    axes: &[&LAUNCH, &GUARD, &SESSION_SCOPE, &MODE, &OTHER_HOOK, &TOOL],
    layers: &RULES,
    batch: 8,
    sessions: 1,
    draft: in_two_launches,
};

static LAUNCH: PartTable<Launch> = PartTable {
    name: "launch",
    varies: Varies::BySession,
    classes: &[Class {
        basis: NEUTRAL,
        parts: &[("print", Launch::Print), ("pty", Launch::Pty), ("bg", Launch::Bg)],
    }],
};

#[derive(Clone, Copy, PartialEq)]
enum Guard {
    Rule(&'static str),
    Hook(&'static str),
    ExitCode,
}

static GUARD: PartTable<Guard> = PartTable {
    name: "guard",
    varies: Varies::BySession,
    classes: &[
        Class { basis: Basis::Claims(&["rules.deny-any-scope"]), parts: &[("deny", Guard::Rule("deny"))] },
        Class { basis: Basis::Claims(&["rules.ask-beats-allow"]), parts: &[("ask", Guard::Rule("ask"))] },
        Class { basis: Basis::Claims(&["pre.deny-blocks"]), parts: &[("hook-deny", Guard::Hook("deny"))] },
        Class { basis: Basis::Claims(&["pre.ask-prompts"]), parts: &[("hook-ask", Guard::Hook("ask"))] },
        Class { basis: Basis::Claims(&["pre.exit2-blocks"]), parts: &[("hook-exit-2", Guard::ExitCode)] },
    ],
};

static MODE: PartTable<Mode> = PartTable {
    name: "mode",
    varies: Varies::BySession,
    classes: &[
        Class { basis: NEUTRAL, parts: &[("default", Mode::Default)] },
        Class {
            basis: Basis::Claims(&["mode.deny-everywhere", "mode.ask-everywhere"]),
            parts: &[
                ("bypass", Mode::BypassPermissions),
                ("accept-edits", Mode::AcceptEdits),
                ("auto", Mode::Auto),
                ("plan", Mode::Plan),
            ],
        },
        Class { basis: Basis::Claims(&["mode.dont-ask-denies"]), parts: &[("dont-ask", Mode::DontAsk)] },
    ],
};

/// The event, decision and scope of another hook.
static OTHER_HOOK: PartTable<Option<(&str, &str, Scope)>> = PartTable {
    name: "other hook",
    varies: Varies::BySession,
    classes: &[
        Class { basis: NEUTRAL, parts: &[("no-other-hook", None)] },
        Class {
            basis: Basis::Claims(&["pre.allow-vs-deny-rule", "pre.allow-vs-ask-rule", "pre.strictest-wins"]),
            parts: &[
                ("allowing-hook", Some(("PreToolUse", "allow", User))),
                ("allowing-hook.project", Some(("PreToolUse", "allow", Project))),
                ("allowing-hook.flag", Some(("PreToolUse", "allow", Flag))),
            ],
        },
        Class {
            basis: Basis::Claims(&["pre.ask-vs-deny-rule", "pre.strictest-wins"]),
            parts: &[("asking-hook", Some(("PreToolUse", "ask", User)))],
        },
        Class {
            basis: Basis::Claims(&["req.fires-on-prompt"]),
            parts: &[("approving-hook", Some(("PermissionRequest", "allow", User)))],
        },
    ],
};

#[derive(Clone, Copy)]
enum Tool {
    Shell,
    Write,
    Read,
}

static TOOL: PartTable<Tool> = PartTable {
    name: "tool",
    varies: Varies::ByCall,
    classes: &[Class {
        basis: NEUTRAL,
        parts: &[("shell", Tool::Shell), ("write", Tool::Write), ("read", Tool::Read)],
    }],
};

/// More rules for the same call: the list, the scope, and whether the rule names the call exactly.
static RULES: PartTable<(&str, Scope, bool)> = PartTable {
    name: "layers",
    varies: Varies::ByCall,
    classes: &[
        Class {
            basis: Basis::Claims(&["rules.deny-beats-allow"]),
            parts: &[
                ("wide-allow", ("allow", User, false)),
                ("wide-allow.project", ("allow", Project, false)),
                ("wide-allow.local", ("allow", Local, false)),
                ("wide-allow.flag", ("allow", Flag, false)),
                ("wide-allow.managed", ("allow", Managed, false)),
                ("exact-allow", ("allow", User, true)),
                ("exact-allow.project", ("allow", Project, true)),
                ("exact-allow.local", ("allow", Local, true)),
                ("exact-allow.flag", ("allow", Flag, true)),
                ("exact-allow.managed", ("allow", Managed, true)),
            ],
        },
        Class {
            basis: Basis::Claims(&["rules.deny-beats-ask"]),
            parts: &[
                ("wide-ask", ("ask", User, false)),
                ("wide-ask.project", ("ask", Project, false)),
                ("wide-ask.local", ("ask", Local, false)),
                ("wide-ask.flag", ("ask", Flag, false)),
                ("wide-ask.managed", ("ask", Managed, false)),
                ("exact-ask", ("ask", User, true)),
                ("exact-ask.project", ("ask", Project, true)),
                ("exact-ask.local", ("ask", Local, true)),
                ("exact-ask.flag", ("ask", Flag, true)),
                ("exact-ask.managed", ("ask", Managed, true)),
            ],
        },
    ],
};

fn guarded(case: &Case, number: usize) -> Option<Draft> {
    let (guard, scope, mode) = (*case.pick(&GUARD), *case.pick(&SESSION_SCOPE), *case.pick(&MODE));
    let asks = matches!(guard, Guard::Rule("ask") | Guard::Hook("ask"));
    let expected = if asks && mode != Mode::DontAsk { Outcome::Asked } else { Outcome::Blocked };
    let mut draft = Draft::new(Property::Outcome(expected));
    draft.mode(mode);
    let file = format!("box{number}/notes.txt");
    let path = format!("{{{{workspace}}}}/{file}");
    let of_file = |tool: &str| [format!("{tool}(./box{number}/**)"), format!("{tool}(./{file})")];
    let [wide, exact] = match case.pick(&TOOL) {
        Tool::Shell => {
            draft.add(json!({"stand_ins": ["guarded"]}));
            draft.call(json!({"command": format!("guarded {number} now")}));
            [format!("Bash(guarded {number} *)"), format!("Bash(guarded {number} now)")]
        }
        Tool::Write => {
            draft.call(json!({"tool": "Write", "input": {"file_path": path, "content": "x"}}));
            of_file("Edit")
        }
        Tool::Read => {
            draft.add(json!({"files": {&file: "the-guarded-text"}}));
            draft.call(json!({"tool": "Read", "input": {"file_path": path}}));
            of_file("Read")
        }
    };
    match guard {
        Guard::Rule(list) => draft.rule(scope, list, &wide),
        Guard::Hook(decision) => draft.hook("guard", scope, json!({"decision": decision})),
        Guard::ExitCode => draft.hook("guard", scope, json!({"exit": 2})),
    }
    match *case.pick(&OTHER_HOOK) {
        // Such a hook may answer in the user's place.
        Some(("PermissionRequest", ..)) if asks => return None,
        Some((event, decision, scope)) => {
            draft.hook("other", scope, json!({"event": event, "decision": decision}))
        }
        None => {}
    }
    for &(list, scope, is_exact) in case.layer_values(&RULES) {
        draft.rule(scope, list, if is_exact { &exact } else { &wide });
    }
    // The order of the rules means nothing, so only one order is a case.
    case.layers.is_sorted_by(|a, b| a < b).then_some(draft)
}

fn in_two_launches(case: &Case, number: usize) -> Option<Draft> {
    let property = Property::AgreesIn(*case.pick(&LAUNCH));
    guarded(case, number).map(|draft| Draft { property, ..draft })
}
