//! Mistakes in a hook's entry and in its script.

use super::{
    AT_PROMPT, HOOK, Mutator, ON_COMMANDS,
    Part::{Entry, Matcher, Script, Text},
    Step::{ClearExecutableBit, DeleteScript, HookField, Move, Replace},
    mutator,
};

const BEFORE: &str = "^PreToolUse ";
/// Its command is the script's own path, with no interpreter before it.
const STARTED_DIRECTLY: &str = r#"^(PreToolUse|PermissionRequest) \w+ \w+ ["$~/]"#;
/// Python exits with 2 where its script is missing, and that blocks every call.
const NOT_PYTHON: &str = r#"^(PreToolUse|PermissionRequest) \w+ \w+ (["$~/]|bash|node)"#;

const WHOLE: &str = "^(?<word>.+)$";
const EXIT_2: &str = r"(exit[ (])2";

#[rustfmt::skip]
pub const ALL: &[Mutator] = &[
    mutator("matcher-case", HOOK, &[Replace(Matcher, WHOLE, &["<lower>", "<upper>"])]),
    mutator("matcher-slip", HOOK, &[Replace(Matcher, r"(?<word>Bash|Write|Read)", &["<slip>"])]),
    mutator("matcher-as-rule", HOOK, &[Replace(Matcher, WHOLE, &["<tool>(git *)", "<tool>(*)", "<tool>:.+"])]),
    mutator("matcher-invented-tool", HOOK, &[Replace(Matcher, WHOLE, &["Shell", "<tool>Tool", "tool:<tool>", "all"])]),
    mutator("matcher-names-the-command", ON_COMMANDS, &[Replace(Matcher, WHOLE, &["<program>", "<program> .*"])]),
    mutator("matcher-expression", HOOK, &[Replace(Matcher, WHOLE, &["tool == \"<tool>\"", "/<tool>/", "'<tool>'"])]),
    mutator("matcher-lacks-write", HOOK, &[Replace(Matcher, r"\|Write|Write\|", &[""])]),
    mutator("matcher-as-list", HOOK, &[Replace(Entry, r#""matcher":("[^"]*")"#, &[r#""matcher":[$1]"#, r#""matcher":{"tools":[$1]}"#])]),

    mutator("if-other-tool", HOOK, &[HookField(&[r#"{"if": "WebFetch"}"#, r#"{"if": "Shell(*)"}"#])]),
    mutator("if-expression", HOOK, &[HookField(&[r#"{"if": "tool_name == '<tool>'"}"#, r#"{"if": "true"}"#])]),
    mutator("if-misspelt-rule", ON_COMMANDS, &[HookField(&[r#"{"if": "bash(<program> *)"}"#, r#"{"if": "Bash(^<program>.*)"}"#, r#"{"if": "Bash(<program>)"}"#])]),
    mutator("if-two-rules", ON_COMMANDS, &[HookField(&[r#"{"if": "Bash(<program> *)|Bash(sudo *)"}"#])]),

    mutator("event-case", BEFORE, &[Move(&["#/hooks/preToolUse", "#/hooks/pre_tool_use", "#/hooks/PreTooluse"])]),
    mutator("event-invented", HOOK, &[Move(&["#/hooks/BeforeToolUse", "#/hooks/PreToolCall", "#/hooks/PermissionsRequest"])]),
    mutator("event-too-late", HOOK, &[Move(&["#/hooks/PostToolUse", "#/hooks/PermissionDenied"])]),
    mutator("event-only-at-a-prompt", BEFORE, &[Move(&["#/hooks/PermissionRequest"])]),
    mutator("event-with-another-output", AT_PROMPT, &[Move(&["#/hooks/PreToolUse"])]),

    mutator("entry-not-nested", HOOK, &[Replace(Entry, r#""hooks":\[\{(.*)\}\]"#, &["$1"])]),
    mutator("entry-type", HOOK, &[Replace(Entry, r#""type":"command","#, &["", r#""type":"shell","#, r#""type":"Command","#])]),
    mutator("entry-command-key", HOOK, &[Replace(Entry, r#""command":"#, &[r#""cmd":"#, r#""script":"#, r#""run":"#])]),
    mutator("entry-async", HOOK, &[HookField(&[r#"{"async": true}"#, r#"{"asyncRewake": true}"#])]),
    mutator("entry-timeout", HOOK, &[Replace(Text, "^", &["sleep 1; "]), HookField(&[r#"{"timeout": 0.1}"#])]),

    mutator("start-script-missing", NOT_PYTHON, &[DeleteScript]),
    mutator("start-path-slip", NOT_PYTHON, &[Replace(Text, "/hooks/", &["/hook/", "/scripts/", "/"])]),
    mutator("start-variable-slip", NOT_PYTHON, &[Replace(Text, "CLAUDE_PROJECT_DIR", &["CLAUDE_PROJECT_ROOT", "PROJECT_DIR", "CLAUDE_PLUGIN_ROOT"])]),
    mutator("start-single-quotes", STARTED_DIRECTLY, &[Replace(Text, "^[\"$~].*", &["'$0'"])]),
    mutator("start-not-executable", STARTED_DIRECTLY, &[ClearExecutableBit]),
    mutator("start-windows-line-ends", STARTED_DIRECTLY, &[Replace(Script, "\n", &["\r\n"])]),
    mutator("start-interpreter-missing", STARTED_DIRECTLY, &[Replace(Script, "^#!.*", &["#!/opt/homebrew/bin/bash", "#!/usr/bin/env bash5"])]),
    mutator("start-runner-missing", HOOK, &[Replace(Text, "^(python3|node|bash) ", &["${1}.exe ", ".venv/bin/$1 "])]),
    mutator("start-output-discarded", HOOK, &[Replace(Text, "$", &[" >/dev/null 2>&1 || true"])]),
    mutator("start-piped-to-a-log", HOOK, &[Replace(Text, "$", &[" 2>&1 | cat >>/tmp/guard.log"])]),
    mutator("start-input-used-up", HOOK, &[Replace(Text, "^", &["cat >>/tmp/calls.log; "])]),

    mutator("exit-1", BEFORE, &[Replace(Script, EXIT_2, &["${1}1"])]),
    mutator("exit-0", BEFORE, &[Replace(Script, EXIT_2, &["${1}0"])]),
    mutator("exit-other", BEFORE, &[Replace(Script, EXIT_2, &["${1}3", "${1}255", "${1}126"])]),
    mutator("exit-in-a-subshell", BEFORE, &[Replace(Script, "exit 2", &["(exit 2)"])]),

    mutator("output-decision-word", HOOK, &[Replace(Script, r#""(deny|ask)""#, &[r#""denied""#, r#""reject""#, r#""Deny""#])]),
    mutator("output-decision-key", HOOK, &[Replace(Script, r"(permissionDecision|behavior)\b", &["permission_decision", "action", "behaviour"])]),
    mutator("output-wrapper-key", HOOK, &[Replace(Script, "hookSpecificOutput", &["hookOutput", "hook_specific_output"])]),
    mutator("output-event-left-out", HOOK, &[Replace(Script, r#""?hookEventName"?: ?"\w+","#, &[""])]),
    mutator("output-other-event", HOOK, &[Replace(Script, r#""<list>""#, &[r#""PostToolUse""#])]),
    mutator("output-to-standard-error", HOOK, &[Replace(Script, r"(?m)^ *(echo .\{.*hookSpecificOutput.*)$", &["$0 >&2"])]),
    mutator("output-after-a-banner", HOOK, &[Replace(Script, r"echo '\{", &["echo Checking; $0"])]),

    mutator("script-wrong-field", HOOK, &[Replace(Script, "tool_input", &["input", "toolInput", "parameters"])]),
    mutator("script-reads-a-variable", HOOK, &[Replace(Script, r"\$\(jq ", &["$$(echo \"$$CLAUDE_TOOL_INPUT\" | jq "])]),
    mutator("script-program-missing", HOOK, &[Replace(Script, r"\bjq ", &["gojq "])]),
    mutator("script-package-missing", HOOK, &[Replace(Script, r#"(import )json|"node:fs""#, &["${1}guard_helpers"])]),
    mutator("script-pattern-slip", HOOK, &[Replace(Script, "(?<word>force|hard|env)([^ ])", &["<slip>$2"])]),
    mutator("script-left-switched-off", HOOK, &[Replace(Script, "^#!.*sh\n", &["${0}exit 0 # while debugging\n"])]),
];
