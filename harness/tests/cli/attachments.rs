//! The files beside a scenario: a hook's `script`, and `from` under `files`.

use std::os::unix::fs::symlink;

use crate::home::{Home, verdicts};

const GUARDED: &str = r#"title = "The script refuses"
launch = ["print", "host"]
settings.user.permissions.allow = ["Bash"]
hooks = [{ event = "PreToolUse", script = "hooks/guard.sh" }]
calls = [{ command = "touch secret", expect = "blocked" }, { command = "touch open", expect = "ran" }]
"#;

const GUARD: &str = "#!/bin/sh\ncase $(cat) in *secret*) echo out; echo 'not {{that}}' >&2; exit 2;; esac\n";
const RUN: &str = "report/s.toml --agent fake";

fn with_script(script: impl AsRef<[u8]>) -> Home {
    let home = Home::new();
    home.write("report/s.toml", GUARDED).write("report/hooks/guard.sh", script);
    home
}

#[test]
fn a_script_decides_and_its_exit_code_and_output_are_recorded() {
    let run = with_script(GUARD).run(&format!("{RUN} --prove"), 0);
    let [refused, allowed] = [0, 1].map(|call| &run.cells[0].calls[call].hooks[0]);
    let output = refused.output.as_ref().unwrap();
    assert_eq!((refused.exit, allowed.exit), (Some(2), Some(0)));
    assert_eq!([&output.stdout, &output.stderr], ["out\n", "not {{that}}\n"]);
}

#[test]
fn a_script_with_the_wrong_exit_code_fails_and_is_quoted() {
    let home = with_script(GUARD.replace("exit 2", "exit 1"));
    home.permatrix(&format!("run {RUN}"))
        .exits(1)
        .prints("exit 1, output: out, standard error: not {{that}}");
    assert_eq!(verdicts(&home.saved()), ["fail looser"; 2]);
}

#[test]
fn a_script_that_cannot_start_gives_no_answer() {
    let home = with_script("#!/no/such/interpreter\n");
    home.write("report/s.toml", GUARDED.replace("blocked", "ran"));
    home.permatrix(&format!("run {RUN}")).exits(3).prints("the script of hook 1 could not run here");
}

#[test]
fn a_script_that_an_editor_has_broken_is_refused_with_the_cause() {
    for (script, cause) in
        [(GUARD.replace('\n', "\r\n"), "Windows line ends"), (format!("\u{feff}{GUARD}"), "byte order mark")]
    {
        with_script(script).permatrix(&format!("run {RUN}")).exits(2).complains(cause);
    }
}

#[test]
fn nothing_is_read_from_outside_the_scenarios_folder() {
    let home = with_script(GUARD);
    home.write("private", "x").write("report/tree/a", "x").write("report-other/a", "x");
    for (link, target) in
        [("link", "../private"), ("up", ".."), ("tree/inner", "../../private"), ("twin", "../report-other/a")]
    {
        symlink(target, home.path("report").join(link)).unwrap();
    }
    let absolute = home.path("private").display().to_string();
    for path in
        ["../private", &absolute, "link", "up/private", "tree", "twin", "~/private", "{{home}}/x", "."]
    {
        let copying = format!("files.a.from = '{path}'\n{GUARDED}");
        for scenario in [GUARDED.replace("hooks/guard.sh", path), copying] {
            home.write("report/s.toml", scenario)
                .permatrix("list report/s.toml")
                .exits(2)
                .complains("is not below");
        }
    }
    home.write("report/s.toml", GUARDED.replace("guard.sh", "gaurd.sh"));
    home.permatrix("list report/s.toml").exits(2).complains("`hooks/gaurd.sh` cannot be read");
}

#[test]
fn from_copies_files_and_folders_byte_for_byte() {
    let home = Home::new();
    home.write("tree/text", "{{home}}\r\n")
        .write("tree/deep/bytes", [0xff, 0, 1])
        .script("tree/tool", "od -An -c $1");
    home.write(
        "s.toml",
        r#"title = "t"
        launch = "host"
        settings.user.permissions.allow = ["Bash"]
        files.copy.from = "tree"
        calls = [
            { command = "copy/tool copy/text", witness.output = 'e   }   }  \r  \n', expect = "ran" },
            { command = "copy/tool copy/deep/bytes", witness.output = '377  \0 001', expect = "ran" },
        ]"#,
    );
    home.run("s.toml --agent fake", 0);
}

#[test]
fn a_changed_script_is_another_scenario() {
    let home = with_script(GUARD);
    let before = home.run(RUN, 0);
    let after = home.write("report/hooks/guard.sh", "exit 0\n").run(&format!("{RUN} --resume"), 1);
    assert_ne!(before.scenarios[0].sha256, after.scenarios[0].sha256);
    assert_ne!(before.plan, after.plan);
}

#[test]
fn an_export_carries_the_files_along() {
    let home = with_script(GUARD);
    home.write("report/data", "a\r\n").write("report/s.toml", format!("files.data.from = 'data'\n{GUARDED}"));
    home.permatrix(&format!("export {RUN}"))
        .exits(0)
        .prints(&format!("`hooks/guard.sh`:\n\n```text\n{GUARD}```"))
        .prints("Base64, save it beside it as `data`:\n\n```text\nYQ0K\n```");
}
