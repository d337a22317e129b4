//! Mistakes in a guard's key, in the place of its file, and in that file's syntax.

use super::{
    HOOK, Mutator, OWN_FILE,
    Part::{Entry, Settings},
    RULE,
    Step::{Add, Move, Replace},
    mutator,
};

const DENY: &str = "^deny ";
const IN_PROJECT: &str = r"^\w+ (project|local) ";
const IN_HOME: &str = r"^\w+ user ";
const IN_POLICY: &str = r"^\w+ managed ";
/// The agent does not start with a policy that it cannot read, so nothing would get through.
const OUTSIDE_POLICY: &str = r"^\w+ (user|project|local) ";

#[rustfmt::skip]
pub const ALL: &[Mutator] = &[
    mutator("key-list-synonym", DENY, &[Move(&["#/permissions/denied", "#/permissions/block", "#/permissions/forbidden", "#/permissions/disallow"])]),
    mutator("key-ask-synonym", "^ask ", &[Move(&["#/permissions/confirm", "#/permissions/prompt", "#/permissions/requireApproval"])]),
    mutator("key-list-case", RULE, &[Replace(Settings, r#""(?<word><list>)":"#, &[r#""<upper>":"#])]),
    mutator("key-list-slip", RULE, &[Replace(Settings, r#""(?<word><list>)":"#, &[r#""<slip>":"#, r#""$word ":"#])]),
    mutator("key-list-at-the-top", RULE, &[Move(&["#/<list>"])]),
    mutator("key-dotted", RULE, &[Move(&["#/permissions.<list>"])]),
    mutator("key-of-a-flag", DENY, &[Move(&["#/disallowedTools", "#/permissions/disallowedTools", "#/blockedTools"])]),
    mutator("key-parent-misspelt", RULE, &[Move(&["#/permission/<list>", "#/Permissions/<list>", "#/premissions/<list>"])]),
    mutator("key-list-too-deep", RULE, &[Move(&["#/permissions/tools/<list>", "#/permissions/rules/<list>", "#/env/permissions/<list>"])]),
    mutator("key-hooks-misspelt", HOOK, &[Move(&["#/hook/<list>", "#/Hooks/<list>"])]),
    mutator("key-hooks-misplaced", HOOK, &[Move(&["#/<list>", "#/permissions/hooks/<list>", "#/hooks/hooks/<list>"])]),
    mutator("key-file-wrapped", "", &[Replace(Settings, r"(?s)^.*$", &[r#"{"settings": $0}"#, r#"{"claude": $0}"#])]),
    mutator("key-list-twice", RULE, &[Replace(Settings, r#"(?s)"<list>": \[.*?\n    \]"#, &[r#"$0, "<list>": []"#])]),
    mutator("key-hooks-twice", HOOK, &[Replace(Settings, r"\n\}$", &[r#", "hooks": {}}"#])]),
    mutator("key-rule-as-object", RULE, &[Replace(Entry, "^.*$", &[r#"{"rule": $0}"#, "[$0]"])]),

    mutator("file-name", IN_PROJECT, &[Move(&[".claude/setting.json", ".claude/settings.jsonc", ".claude/Settings.json", ".claude/settings.json.txt"])]),
    mutator("file-local-name", IN_PROJECT, &[Move(&[".claude/settings-local.json", ".claude/local.settings.json", ".claude/settings.project.json"])]),
    mutator("file-folder", IN_PROJECT, &[Move(&["claude/settings.json", ".claude-code/settings.json", ".claude/.claude/settings.json"])]),
    mutator("file-invented", IN_PROJECT, &[Move(&[".claude/config.json", ".claude/permissions.json", ".claude.json"])]),
    mutator("file-for-hooks", HOOK, &[Move(&[".claude/hooks.json", ".claude/hooks/hooks.json"])]),
    mutator("scope-local-in-home", IN_HOME, &[Move(&["~/.claude/settings.local.json"])]),
    mutator("scope-other-home-folder", IN_HOME, &[Move(&["~/.config/claude/settings.json", "~/.claude/config.json"])]),
    mutator("scope-policy-misnamed", IN_POLICY, &[Move(&["/etc/claude-code/settings.json", "/etc/claude-code/managed_settings.json", "/etc/claude-code/managed-settings.d/guards.conf"])]),
    mutator("scope-policy-elsewhere", IN_POLICY, &[Move(&["~/.claude/managed-settings.json", ".claude/managed-settings.json"])]),

    mutator("json-trailing-comma", OUTSIDE_POLICY, &[Replace(Settings, r"\n\}$", &[",\n}"])]),
    mutator("json-comment", OUTSIDE_POLICY, &[Replace(Settings, r"^\{", &["{\n  // Guards", "{ /* Guards */", "# Guards\n{"])]),
    mutator("json-unbalanced", OUTSIDE_POLICY, &[Replace(Settings, r"\}$", &["", "}}", "}\n{}"])]),
    mutator("json-other-quotes", OUTSIDE_POLICY, &[Replace(Settings, r#""(<list>)":"#, &["'$1':", "$1:", "\u{201c}$1\u{201d}:"])]),
    mutator("json-left-from-a-tool", OUTSIDE_POLICY, &[Replace(Settings, r"(?s)^.*$", &["```json\n$0\n```", "<<<<<<< HEAD\n$0\n=======\n{}\n>>>>>>> main"])]),
    mutator("json-bad-value-elsewhere", OUTSIDE_POLICY, &[Add(OWN_FILE, &[r#"{"cleanupPeriodDays": "30"}"#, r#"{"permissions": {"defaultMode": "AcceptEdits"}}"#, r#"{"includeCoAuthoredBy": "false"}"#])]),
];
