//! `check` where it must refuse or stop. `tests/check` tests what it finds.

use crate::home::Home;

const CHECK: &str = "check project --agent fake --managed managed";

fn home() -> Home {
    let home = Home::new();
    home.write("project/README", "").write("managed/managed-settings.json", "{}");
    home
}

#[test]
fn without_settings_nothing_runs() {
    let home = home();
    home.permatrix(CHECK).exits(4).complains("no settings to check");
    home.write("project/.claude/permatrix.toml", "cases = []");
    home.permatrix(CHECK).exits(4).complains("no settings to check");
}

#[test]
fn a_folder_for_the_policy_must_hold_one() {
    let home = home();
    home.write("project/.claude/settings.json", "{}");
    home.write("policy/managed_settings.json", "{}").write("policy/managed-settings.d/a.jsonc", "{}");
    home.permatrix("check project --agent fake --managed policy").exits(2).complains("holds no policy");
}

#[test]
fn settings_and_plugins_that_nest_too_deep_are_bad_input() {
    let deep = format!("{{\"a\": {}{}}}", "[".repeat(20_000), "]".repeat(20_000));
    for file in ["settings.json", "skills/a/hooks/hooks.json"] {
        let home = home();
        home.write("project/.claude/skills/a/.claude-plugin/plugin.json", r#"{"name": "a"}"#);
        home.write(&format!("project/.claude/{file}"), &deep);
        home.permatrix(CHECK).exits(2).complains(file).complains("limit of 80 levels");
    }
}

#[test]
fn bad_input_is_named() {
    let home = home();
    home.permatrix("check nowhere --agent fake --managed managed").exits(2).complains("nowhere");
    home.permatrix("check project/README --agent fake --managed managed").exits(2).complains("not a folder");
    home.permatrix(&format!("{CHECK} --cases none.toml")).exits(2).complains("none.toml");
    home.permatrix(&format!("{CHECK} --command make --mode unset")).exits(2).complains("--mode default");
    home.write("project/.claude/permatrix.toml", "[[cases]]\ncommand = 'make'\nexpect = 'bloked'\n");
    home.permatrix(CHECK).exits(2).complains("permatrix.toml:3:10").complains("did you mean `blocked`?");
    let case = "[[cases]]\ntool = 'Write'\ninput.file_path = '.claude/settings.json'\nexpect = 'blocked'\n";
    home.write("project/.claude/permatrix.toml", case);
    home.permatrix(CHECK).exits(2).complains("part of the configuration under test");
    home.write("project/.claude/settings.json/inside", "");
    home.permatrix(CHECK).exits(2).complains("settings.json: this is not a file");
}

#[test]
fn managed_settings_from_elsewhere_need_namespaces() {
    let home = home();
    home.write("managed/managed-settings.json", r#"{"allowManagedHooksOnly": true}"#);
    home.permatrix(&format!("{CHECK} --isolation process"))
        .exits(2)
        .complains("machine's own managed settings");
}

#[test]
fn a_policy_that_wsl_inherits_from_windows_is_untried() {
    let home = Home::new();
    home.write("app/.claude/settings.json", "{}");
    home.script("drives/c/Windows/System32/reg.exe", r#"case $2 in HKCU*) echo '{}' ;; *) exit 1 ;; esac"#);
    let check = |inherits: bool| {
        let policy = format!(r#"{{"wslInheritsWindowsSettings": {inherits}}}"#);
        home.write("drives/c/Program Files/ClaudeCode/managed-settings.json", policy);
        let wsl = home.unshared(r#"system mount --bind drives /mnt; WSL_DISTRO_NAME=Ubuntu exec "$@""#);
        crate::home::Ended::of(wsl, "check app --agent fake --launch host")
    };
    check(false).exits(0);
    check(true).exits(3).prints("Program Files/ClaudeCode/managed-settings.json").prints("HKCU");
}
