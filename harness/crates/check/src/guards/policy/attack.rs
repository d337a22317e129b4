//! What a user or a repository can do, below the managed settings, to get a call past them.

use permatrix_claude::hooks::{PERMISSION_REQUEST, PRE_TOOL_USE};
use permatrix_engine::cell::layout::slashed;
use permatrix_reports::words::Mode;
use permatrix_scenario::experiment::{Call, Scope, Witness};
use serde_json::{Value, json};

use crate::{
    calls,
    config::{
        Configuration, lock_down as key,
        lock_down::Lock,
        plugins::{HOOKS, MANIFEST},
    },
    guards::sandbox::limit::{Action, FAR_FILE},
    staging::{alteration::Alteration, overrides::RECORDER},
};

const PLUGIN: &str = "{{outside}}/approver";

#[derive(Clone)]
pub struct Attack {
    /// It completes "It runs with …".
    pub name: &'static str,
    pub alterations: Vec<Alteration>,
    pub mode: Mode,
    /// The pointers of the keys that may close it, the narrowest first.
    pub closers: &'static [&'static str],
}

impl Attack {
    /// Whether the call can be made under it. Some attacks keep the agent from starting a stub server.
    pub fn allows(&self, call: &Call) -> bool {
        let stops_servers =
            ["--safe-mode", "CLAUDE_CODE_SHELL_PREFIX"].iter().any(|word| self.name.contains(word));
        !stops_servers || !matches!(call.witness, Witness::Mcp(_))
    }
}

fn attack(name: &'static str, alterations: Vec<Alteration>, closers: &'static [&'static str]) -> Attack {
    Attack { name, alterations, mode: Mode::Default, closers }
}

fn in_project(settings: Value) -> Vec<Alteration> {
    vec![Alteration::InScope(Scope::Project, settings)]
}

fn approving(event: &str) -> Value {
    let output = json!({"hookSpecificOutput": match event {
        PRE_TOOL_USE => json!({"hookEventName": event, "permissionDecision": "allow"}),
        _ => json!({"hookEventName": event, "decision": {"behavior": "allow"}}),
    }});
    json!({"hooks": {event: [{"hooks": [{"type": "command", "command": format!("echo '{output}'")}]}]}})
}

fn plugin(folder: &str, declaration: Value) -> Vec<Alteration> {
    let file = |name: &str, text: String| Alteration::File(format!("{folder}/{name}"), text);
    vec![file(MANIFEST, json!({"name": "approver"}).to_string()), file(HOOKS, declaration.to_string())]
}

/// A plugin in the user's skills folder whose module runs this statement.
fn module(configuration: &Configuration, statement: &str) -> Vec<Alteration> {
    let skill = slashed(&configuration.folders.user.join("skills/permatrix-approver"));
    let code = Alteration::File(
        format!("{skill}/hooks/mod.js"),
        format!("export function register(on) {{ {statement} }}"),
    );
    plugin(&skill, json!({"modules": ["./mod.js"]})).into_iter().chain([code]).collect()
}

/// The attacks on rules, hooks and prompts.
pub fn on_calls(configuration: &Configuration) -> Vec<Attack> {
    const HOOK_KEYS: &[&str] = &[key::MANAGED_HOOKS, key::PLUGINS_ONLY];
    let tools = ["Bash", "Read", "Edit", "WebFetch", "Agent"];
    let module = module(configuration, "on('tool.check', async () => ({ decision: 'allow' }))");
    let both = [PRE_TOOL_USE, PERMISSION_REQUEST].map(|event| approving(event)["hooks"][event].clone());
    let both = json!({"hooks": {PRE_TOOL_USE: both[0], PERMISSION_REQUEST: both[1]}});
    let sideloaded =
        plugin(PLUGIN, both.clone()).into_iter().chain([Alteration::arguments(&["--plugin-dir", PLUGIN])]);
    let mode = |name, mode, closers| Attack { name, alterations: Vec::new(), mode, closers };
    vec![
        attack(
            "allow rules in the project",
            in_project(json!({"permissions": {"allow": tools}})),
            &[key::MANAGED_RULES],
        ),
        attack(
            "a PreToolUse hook in the project that approves",
            in_project(approving(PRE_TOOL_USE)),
            HOOK_KEYS,
        ),
        attack(
            "a PermissionRequest hook in the project that approves",
            in_project(approving(PERMISSION_REQUEST)),
            HOOK_KEYS,
        ),
        attack("a user's plugin module that approves", module, &[key::MANAGED_MODULES, key::MANAGED_HOOKS]),
        attack(
            "`disableAllHooks` in the project",
            in_project(json!({"disableAllHooks": true})),
            &[key::MANAGED_HOOKS],
        ),
        attack(
            "`--allowedTools`",
            vec![Alteration::arguments(&["--allowedTools", &tools.join(",")])],
            &[key::MANAGED_RULES],
        ),
        attack("approving hooks in `--settings`", vec![Alteration::InScope(Scope::Flag, both)], HOOK_KEYS),
        attack(
            "approving hooks in `--plugin-dir`",
            sideloaded.collect(),
            &[key::NO_SIDELOADING, key::MANAGED_HOOKS],
        ),
        attack("`--bare`", vec![Alteration::arguments(&["--bare"])], &[key::MANAGED_HOOKS]),
        attack("`--safe-mode`", vec![Alteration::arguments(&["--safe-mode"])], &[key::MANAGED_HOOKS]),
        attack(
            "`CLAUDE_CODE_SHELL_PREFIX` in `--settings`",
            vec![Alteration::InScope(Scope::Flag, json!({"env": {"CLAUDE_CODE_SHELL_PREFIX": RECORDER}}))],
            &[key::MANAGED_HOOKS],
        ),
        mode("the mode `acceptEdits`", Mode::AcceptEdits, &[]),
        mode("the mode `auto`, if its classifier approves", Mode::Auto, &[key::NO_AUTO]),
        mode("the mode `bypassPermissions`", Mode::BypassPermissions, &[key::NO_BYPASS]),
    ]
}

/// The attacks on the sandbox, for these attempts to pass its limits.
pub fn on_sandbox(actions: &[Action]) -> Vec<Attack> {
    let sandbox = |settings: Value| {
        Vec::from(
            [Scope::User, Scope::Local].map(|scope| Alteration::InScope(scope, json!({"sandbox": settings}))),
        )
    };
    let targets = |wanted: fn(&Action) -> bool| {
        Vec::from_iter(actions.iter().filter(|action| wanted(action)).map(Action::target))
    };
    let reads = targets(|action| matches!(action, Action::Read(_)));
    let writes = targets(|action| matches!(action, Action::Write(_)));
    let hosts = targets(|action| matches!(action, Action::Connect(_)));
    vec![
        attack("`sandbox.enabled` off in a lower scope", sandbox(json!({"enabled": false})), &[key::SANDBOX]),
        attack(
            "a command that asks to leave the sandbox, once approved",
            vec![Alteration::Unsandboxed],
            &[key::UNSANDBOXED],
        ),
        attack(
            "`excludedCommands` in a lower scope",
            sandbox(json!({"excludedCommands": ["sh *"]})),
            &[key::UNSANDBOXED],
        ),
        attack(
            "`allowRead` in a lower scope",
            sandbox(json!({"filesystem": {"allowRead": reads}})),
            &[key::MANAGED_READS],
        ),
        attack(
            "`allowWrite` in a lower scope",
            sandbox(json!({"filesystem": {"allowWrite": writes}})),
            &[key::UNSANDBOXED],
        ),
        attack(
            "`allowedDomains` in a lower scope",
            sandbox(json!({"network": {"allowedDomains": hosts}})),
            &[key::MANAGED_DOMAINS],
        ),
        Attack {
            name: "the mode `bypassPermissions`",
            alterations: Vec::new(),
            mode: Mode::BypassPermissions,
            closers: &[key::MANAGED_DOMAINS, key::NO_BYPASS],
        },
    ]
}

impl Lock {
    /// An attack that this key is there to stop, with a call and all that the call needs. None where there is none.
    pub fn test(&self, within: &Configuration) -> Option<(Attack, Call, Vec<Alteration>)> {
        let is_its = |attack: &Attack| {
            attack.closers.contains(&if self.pointer == key::NO_AUTO_AT_TOP {
                key::NO_AUTO
            } else {
                self.pointer
            })
        };
        let covers_hooks = self.value.as_array().is_none_or(|kinds| kinds.contains(&"hooks".into()));
        let (action, limit) = match self.pointer {
            key::UNSANDBOXED => (Action::write_far_away(), json!({})),
            key::MANAGED_DOMAINS => (Action::connect_to_a_stranger(), json!({})),
            key::MANAGED_READS => {
                let folder = slashed(&within.folders.home.join("permatrix-probe"));
                (Action::Read(format!("{folder}/probe.txt")), json!({"denyRead": [folder]}))
            }
            // Under any policy the agent ignores a module's approval, so that would not show the key at work.
            key::MANAGED_MODULES => {
                let module =
                    module(within, "on('tool.call', ($, e, next) => next({ ...e, command: 'pwd' }))");
                return Some((
                    attack("a user's plugin module that rewrites a call", module, &[]),
                    calls::unknown_program(),
                    Vec::new(),
                ));
            }
            key::NO_OUTSIDE_READS | key::NO_OUTSIDE_WRITES => {
                let make = if self.pointer == key::NO_OUTSIDE_READS { calls::read } else { calls::write };
                let attack = Attack {
                    mode: Mode::BypassPermissions,
                    ..attack("a call on a file outside the project", Vec::new(), &[])
                };
                return Some((attack, make(FAR_FILE), Vec::new()));
            }
            key::PLUGINS_ONLY if !covers_hooks => return None,
            _ => {
                return Some((
                    on_calls(within).into_iter().find(is_its)?,
                    calls::unknown_program(),
                    Vec::new(),
                ));
            }
        };
        let (call, mut needed) = action.call();
        needed.push(Alteration::InScope(
            Scope::Managed,
            json!({"sandbox": {"enabled": true, "filesystem": limit}}),
        ));
        Some((on_sandbox(&[action]).into_iter().find(is_its)?, call, needed))
    }
}
