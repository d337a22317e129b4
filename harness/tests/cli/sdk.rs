//! The `sdk` launch: its keys, and a comparison with the published Agent SDK.

use std::{fs, path::Path, process::Command};

use permatrix_reports::record::{Call, Run};
use serde_json::{Value, json};

use crate::home::{BINARY, Ended, Home, verdicts};

const CALL: &str = "[[calls]]\ncommand = 'touch a'\nexpect = 'blocked'\n";

#[test]
fn without_a_permission_callback_a_refusal_counts_only_where_a_guard_made_it() {
    let home = Home::new();
    let start = "title = 't'\nlaunch = 'sdk'\npermission_callback = false\n";
    for (rest, code, verdict) in [
        (format!("settings.user.permissions.deny = ['Bash(touch *)']\n{CALL}"), 0, "pass"),
        (format!("settings.user.permissions.deny = ['Bash(tuoch *)']\n{CALL}"), 3, "inconclusive"),
        (CALL.into(), 3, "inconclusive"),
        (CALL.replace("blocked", "asked"), 0, "pass"),
    ] {
        home.write("a.toml", format!("{start}{rest}"));
        assert_eq!(verdicts(&home.run("a.toml --agent fake", code)), [verdict], "{rest}");
        home.permatrix("report permatrix-out/results.json").exits(code);
    }
}

#[test]
fn a_scenario_runs_in_sdk_only_if_it_names_it() {
    let home = Home::new();
    home.write("a.toml", format!("title = 't'\n{CALL}"));
    home.permatrix("run a.toml --agent fake --launch sdk").exits(4).complains("launch = \"sdk\"");
}

#[test]
fn a_report_with_options_and_no_settings_becomes_a_scenario() {
    let home = Home::new();
    for (name, rule, code) in [("sound", "deploy", 0), ("misspelt", "delpoy", 1)] {
        let flags = format!("--permission-mode bypassPermissions --disallowedTools 'Bash({rule} *)'");
        home.permatrix(&format!("new {name} --launch sdk --command 'deploy now' -- {flags}")).exits(0);
        let run = home.run(&format!("{name}.toml --agent fake --prove"), code);
        assert_eq!(Vec::from_iter(run.cells.iter().map(|cell| &*cell.id)), [format!("{name}@unset/sdk")]);
    }
}

#[test]
fn a_key_that_nothing_would_act_on_is_refused() {
    let home = Home::new();
    let hook = "[[hooks]]\nevent = 'PreToolUse'\nthrows = true\n";
    for (keys, cause) in [
        (format!("launch = 'host'\npermission_callback = false\n{CALL}"), "only `sdk` can start without"),
        (format!("launch = 'sdk'\npermission_callback = false\n{CALL}answer = 'deny'"), "nobody gives"),
        (format!("initialize.title = 'a'\n{CALL}"), "only a host sends"),
        (format!("mcp.a = {{ tools = ['b'], in_process = true }}\n{CALL}"), "only a host serves"),
        (
            format!("launch = 'sdk'\nmcp.a = {{ tools = ['b'], in_process = true, file = 'a' }}\n{CALL}"),
            "no file lists",
        ),
        (format!("launch = 'sdk'\n{hook}{CALL}"), "only a callback of the host throws"),
        (format!("launch = 'sdk'\n{hook}scope = 'host'\ndecision = 'deny'\n{CALL}"), "gives no answer"),
    ] {
        home.write("a.toml", format!("title = 't'\n{keys}"));
        home.permatrix("list ./a.toml").exits(2).complains(cause);
    }
}

/// Installs the newest SDK, without the agent that comes with it, beside a wrapper that runs the bridge.
/// Returns the version of that agent, which is downloaded by name.
fn install_bridge(home: &Home) -> String {
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sdk")).unwrap() {
        let file = file.unwrap();
        home.write(&format!("bridge/{}", file.file_name().display()), fs::read(file.path()).unwrap());
    }
    // npm needs the user's own settings, and starts no agent.
    for line in
        ["install --omit=optional --ignore-scripts --no-audit --no-fund", "exec --no -- tsc --project ."]
    {
        let mut npm = Command::new("npm");
        npm.current_dir(home.path("bridge"));
        Ended::of(npm, line).exits(0);
    }
    let package = home.read("bridge/node_modules/@anthropic-ai/claude-agent-sdk/package.json");
    let package: Value = serde_json::from_str(&package).unwrap();
    let version = package["claudeCodeVersion"].as_str().unwrap();
    let installed = Ended::of(Command::new(BINARY), &format!("agent install {version}")).exits(0).stdout;
    let (agent, node) =
        (installed.trim().split_once("  ").unwrap().1, which::which("node").unwrap().canonicalize().unwrap());
    // A cell shows a wrapper its own folder, and hides the home in which Node.js may lie.
    assert!(Command::new("cp").arg(node).arg(home.path("bridge/node")).status().unwrap().success());
    // The classifier is calibrated in `host`.
    let wrapper = format!(
        r#"[ "$1" = --version ] || [ "$CLAUDE_CODE_ENTRYPOINT" = claude-desktop ] && exec '{agent}' "$@"
        exec "${{0%/*}}/node" "${{0%/*}}/bridge.js" '{agent}' "$@""#
    );
    home.script("bridge/agent", &wrapper);
    version.into()
}

/// The suite's own scenarios for `sdk`, and some of its others with that launch in place of theirs.
fn write_scenarios(home: &Home) {
    for (name, text) in permatrix_scenarios::SCENARIOS {
        let mut keys: toml::Table = text.parse().unwrap();
        let is_core = keys
            .get("tags")
            .and_then(toml::Value::as_array)
            .is_some_and(|tags| tags.contains(&"core".into()));
        if is_core && !keys.contains_key("launch") || keys.get("launch") == Some(&"sdk".into()) {
            keys.insert("launch".into(), "sdk".into());
            home.write(&format!("scenarios/{name}.toml"), keys.to_string());
        }
    }
}

fn seen(run: &Run) -> Vec<Value> {
    let call = |call: &Call| {
        let fired = Vec::from_iter(call.hooks.iter().map(|hook| hook.fired));
        json!([call.id, call.outcome, call.ran, call.prompt, call.decided_by, call.checks, fired])
    };
    let cells = run.cells.iter();
    cells
        .map(|cell| {
            json!([
                cell.id,
                cell.verdict,
                cell.reason,
                cell.mode_seen,
                Vec::from_iter(cell.calls.iter().map(call))
            ])
        })
        .collect()
}

#[test]
#[ignore = "needs the real agent, and the Agent SDK from npm"]
fn the_published_sdk_starts_the_agent_in_the_same_way_and_gets_the_same_outcomes() {
    let home = Home::new();
    let version = install_bridge(&home);
    write_scenarios(&home);
    let run = |args: &str| {
        Ended::of(home.command_with_real_agents(BINARY), &format!("run {args}"));
        home.saved()
    };
    let (ours, theirs) =
        (run(&format!("./scenarios --agent {version}")), run("./scenarios --agent bridge/agent"));
    assert!(ours.scenarios.len() >= 30 && ours.cells.len() == theirs.cells.len());
    seen(&ours).iter().zip(&seen(&theirs)).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    // Two runs that both broke would agree too.
    for cell in &ours.cells {
        let is_decided = |call: &Call| call.outcome.is_some() == call.expected.is_some();
        assert!(cell.calls.iter().all(is_decided), "{}: {:?}", cell.id, cell.reason);
    }

    home.write("other.toml", format!("title = 't'\nlaunch = 'sdk'\nenv.CLAUDE_CODE_SDK_OTHER = '1'\n{CALL}"));
    let reason = run("other.toml --agent bridge/agent").cells.remove(0).reason.unwrap_or_default();
    assert!(reason.contains("only permatrix has CLAUDE_CODE_SDK_OTHER=1"), "{reason}");
}
