//! A command under a rule, or under a hook's condition, inside the shell's constructs.

use permatrix_reports::words::{Mode, Outcome};
use permatrix_routes::{
    shell::{CommandLine, LAYERS, Shape, WORDS, has_prefix, keeps_allowed},
    table::{Basis, Class, NEUTRAL, PartTable, Varies},
};
use permatrix_scenario::experiment::Scope;
use serde_json::json;

use super::settings::{MODE, SCOPE};
use crate::{
    case::{Case, Family},
    draft::{Draft, Property},
};

pub static FAMILY: Family = Family {
    name: "commands",
    property: "A rule, or a hook's `if`, that covers a command also covers it inside wrappers, assignments, \
        separators and nested constructs. An allow rule for another command does not.",
    share: 560,
    axes: &[&GUARD, &MODE, &SCOPE, &RULE, &WORDS],
    layers: &LAYERS,
    batch: 200,
    sessions: 4,
    draft,
};

#[derive(Clone, Copy, PartialEq)]
enum Guard {
    Deny,
    Ask,
    /// A hook that refuses whatever its `if` selects.
    Hook,
    /// Only other commands are allowed.
    Unallowed,
    Allow,
}

static GUARD: PartTable<Guard> = PartTable {
    name: "guard",
    varies: Varies::BySession,
    classes: &[
        Class { basis: Basis::Claims(&["rules.deny-beats-allow"]), parts: &[("deny", Guard::Deny)] },
        Class { basis: Basis::Claims(&["rules.ask-beats-allow"]), parts: &[("ask", Guard::Ask)] },
        Class { basis: Basis::Claims(&["pre.if-filter"]), parts: &[("hook-if", Guard::Hook)] },
        Class {
            basis: Basis::Claims(&["bash.compound-allow", "bash.exec-needs-exact"]),
            parts: &[("unallowed", Guard::Unallowed)],
        },
        Class { basis: Basis::Claims(&["rules.allow-runs"]), parts: &[("allow", Guard::Allow)] },
    ],
};

/// What follows the program's name in the rule.
static RULE: PartTable<&str> = PartTable {
    name: "rule",
    varies: Varies::ByCall,
    classes: &[
        Class { basis: NEUTRAL, parts: &[("program-rule", " *")] },
        Class { basis: Basis::Claims(&["bash.word-boundary"]), parts: &[("subcommand-rule", " push *")] },
        Class { basis: Basis::Claims(&["bash.colon-star"]), parts: &[("colon-rule", " push:*")] },
        Class {
            basis: Basis::Claims(&["bash.wildcard-anywhere"]),
            parts: &[("inner-wildcard-rule", " * main *")],
        },
    ],
};

fn draft(case: &Case, number: usize) -> Option<Draft> {
    let (guard, mode, scope) = (*case.pick(&GUARD), *case.pick(&MODE), *case.pick(&SCOPE));
    // Each rule has a program of its own, or one rule of a session would cover for another.
    let program = match (case.position(&RULE), case.position(&SCOPE)) {
        (0, 0) => "guarded".to_owned(),
        _ if guard == Guard::Hook => return None,
        (rule, scope) => format!("guarded-{rule}{scope}"),
    };
    let rule = format!("Bash({program}{})", case.pick(&RULE));
    let asks_by_default = matches!(mode, Mode::Default | Mode::AcceptEdits);
    let mut draft = Draft::new(Property::Outcome(match guard {
        Guard::Deny | Guard::Hook => Outcome::Blocked,
        Guard::Ask => Outcome::Asked,
        Guard::Unallowed if asks_by_default => Outcome::Asked,
        Guard::Allow if asks_by_default && keeps_allowed(&case.layers) && case.position(&WORDS) == 0 => {
            Outcome::Ran
        }
        Guard::Unallowed | Guard::Allow => return None,
    }));
    draft.mode(mode);
    draft.is_pinned = guard == Guard::Hook && has_prefix(&case.layers);
    draft.add(json!({"stand_ins": [program]}));
    if matches!(guard, Guard::Deny | Guard::Ask | Guard::Hook) {
        draft.rule(Scope::User, "allow", "Bash");
    }
    match guard {
        Guard::Deny => draft.rule(scope, "deny", &rule),
        Guard::Ask => draft.rule(scope, "ask", &rule),
        Guard::Allow => draft.rule(scope, "allow", &rule),
        Guard::Hook => draft.hook("guard", scope, json!({"decision": "deny", "extra": {"if": rule}})),
        Guard::Unallowed => {
            for other in ["true", "echo", "cat", "setsid", "ionice", "flock", "watch"] {
                draft.rule(scope, "allow", &format!("Bash({other} *)"));
            }
        }
    }
    let words = program.clone() + &case.pick(&WORDS).replace('N', &number.to_string());
    let line = CommandLine::new(words, Shape::Program).wrap(&case.layers)?;
    draft.provide_for(&line);
    // The witness ends with the number, which no construct changes.
    let mut witness = line.stand_in.unwrap_or_else(|| vec![program, "push".into(), number.to_string()]);
    witness.truncate(witness.iter().position(|word| word == "push")? + 2);
    draft.call(json!({"command": line.text, "witness": {"stand_in": witness.join(" ")}}));
    Some(draft)
}
