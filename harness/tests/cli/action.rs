//! The scripts of the GitHub action, given the variables that a runner would give them.

use crate::{
    home::{BINARY, Ended, Home},
    releases::{GUARD, LOOSE, SOUND, published},
};

fn step(home: &Home, script: &str, inputs: &[(&str, &str)]) -> Ended {
    step_after(home, "", script, inputs)
}

/// Runs a line of shell first.
fn step_after(home: &Home, first: &str, script: &str, inputs: &[(&str, &str)]) -> Ended {
    home.script(
        "step",
        &format!("{first}\nexec bash '{}/../.github/action/{script}.sh'", env!("CARGO_MANIFEST_DIR")),
    );
    home.write("output", "").write("summary", "");
    let mut command = home.command(home.path("step"));
    command.env("PATH", std::env::join_paths([home.path("tmp/permatrix/bin"), home.path("bin")]).unwrap());
    let files = [("GITHUB_OUTPUT", "output"), ("GITHUB_STEP_SUMMARY", "summary"), ("GITHUB_PATH", "path")];
    command.envs(files.map(|(name, file)| (name, home.path(file))));
    command.env("RUNNER_TEMP", home.path("tmp")).env("RUNNER_OS", "Linux").env("LATEST", "3.0.2");
    let names = ["BASELINE", "SCENARIOS", "RESULTS", "SHARD", "OPTIONS"];
    let defaults = names.map(|name| (name, "")).into_iter().chain([("COMMAND", "run"), ("AGENT", "latest")]);
    command
        .envs(defaults.chain(inputs.iter().copied()).map(|(name, value)| (format!("INPUT_{name}"), value)));
    Ended::of(command, "")
}

fn installed() -> Home {
    let home = published(&[SOUND, LOOSE]);
    step(&home, "install", &[("BINARY", BINARY)]).exits(0);
    assert_eq!(home.read("path").trim(), home.path("tmp/permatrix/bin").to_str().unwrap());
    home
}

fn out(home: &Home) -> String {
    home.read("output").lines().find_map(|line| line.strip_prefix("out=")).unwrap().to_owned()
}

#[test]
fn the_cache_is_keyed_by_real_versions_and_misfit_inputs_are_refused() {
    let home = published(&[SOUND, LOOSE]);
    step(&home, "prepare", &[("COMMAND", "diff"), ("BASELINE", "3.0.0")]).exits(0);
    assert_eq!(home.read("output"), "latest=3.0.2\nversions=3.0.0 3.0.2\n");
    step(&home, "prepare", &[("AGENT", "3.0.0\nlatest=4.0.0")]).exits(0);
    assert_eq!(home.read("output"), "latest=\nversions=\n");
    for misfit in [("COMMAND", "rnu"), ("COMMAND", "diff"), ("COMMAND", "report"), ("BASELINE", "3.0.0")] {
        step(&home, "prepare", &[misfit]).exits(2).prints("::error::");
    }
}

#[test]
fn a_failure_fails_the_step_and_inputs_stay_text() {
    let home = installed();
    home.write("a b $(touch expanded).toml", GUARD);
    let scenarios = ("SCENARIOS", "a b $(touch expanded).toml\r\n\n");
    step(&home, "run", &[scenarios, ("OPTIONS", "--skip-tag *\n -j 1")]).exits(1);
    assert!(home.read("summary").contains("looser") && home.read("output").contains("exit-code=1\n"));
    assert!(home.read(&format!("{}/junit.xml", out(&home))).contains("<failure"));
    assert!(home.read(&format!("{}/report.html", out(&home))).contains("</html>"));
    assert!(!home.path("expanded").exists());

    step(&home, "run", &[scenarios, ("COMMAND", "diff"), ("BASELINE", "3.0.0")]).exits(1).prints("LOOSER");
    step(&home, "run", &[("OPTIONS", "--no-such-option")]).exits(2);
    assert!(home.read("summary").contains("exit code 2"));
}

#[test]
fn shards_pass_alone_and_merge() {
    let home = installed();
    let shards = ["1/2", "2/2"].map(|shard| {
        step(&home, "run", &[("AGENT", "fake"), ("SCENARIOS", "guard.toml"), ("SHARD", shard)]).exits(0);
        out(&home)
    });
    step(&home, "run", &[("COMMAND", "report"), ("RESULTS", &shards.join("\n"))]).exits(0).prints("1 pass");
    step(&home, "run", &[("COMMAND", "report"), ("RESULTS", &shards[0])]).exits(3).prints("INCOMPLETE");
}

#[test]
fn check_fails_on_an_untried_guard_or_gives_no_answer() {
    let home = installed();
    home.write("a b/.claude/settings.json", r#"{"permissions": {"deny": ["Skill(deploy)"]}}"#);
    home.write("managed/managed-settings.json", "{}");
    let inputs =
        [("COMMAND", "check"), ("AGENT", "fake"), ("PROJECTS", "a b\r\n"), ("OPTIONS", "--managed managed")];
    step(&home, "prepare", &inputs).exits(0);
    step(&home, "run", &inputs).exits(1);
    assert!(home.read("summary").contains("1 guard untried"));
    assert!(home.read(&format!("{}/check.sarif", out(&home))).contains("a%20b/.claude/settings.json"));
    step(&home, "run", &[&inputs[..], &[("FAIL_ON", "")]].concat()).exits(3);
    step(&home, "prepare", &[("PROJECTS", "a")]).exits(2).prints("::error::");
}

#[test]
fn a_release_binary_is_taken_only_for_its_own_commit_and_with_its_checksum() {
    let home = Home::new();
    let folder = "permatrix-v1.2.3-x86_64-unknown-linux-gnu";
    home.write("action/Cargo.toml", "version = \"1.2.3\"\n").write("release/COMMIT", "abc\n");
    home.script(&format!("release/{folder}/permatrix"), "echo released").script("bin/cargo", "echo built");
    let curl = r#"while [ "$1" != --output ]; do shift; done
        if cp "$HOME/release/${3#https://forge.invalid/us/permatrix/releases/download/v1.2.3/}" "$2"
        then echo 200; else cat "$HOME/status"; fi"#;
    home.script("bin/curl", curl).write("status", "404");
    let pack = format!("cd release && tar -czf {folder}.tar.gz {folder} && sha256sum *.tar.gz > SHA256SUMS");
    Ended::of(home.script("pack", &pack).command(home.path("pack")), "").exits(0);
    let install = |reference: &str, arch: &str| {
        let variables = format!(
            "export GITHUB_SERVER_URL=https://forge.invalid GITHUB_ACTION_PATH=$HOME/action RUNNER_ARCH={arch} \
             ACTION_REPOSITORY=us/permatrix ACTION_REF={reference}"
        );
        drop(std::fs::remove_dir_all(home.path("tmp/permatrix")));
        let ended = step_after(&home, &variables, "install", &[("BINARY", "")]);
        (ended.code, ended.stdout.contains("built"), home.path("tmp/permatrix/bin/permatrix").exists())
    };
    let (taken, built, refused) = ((Some(0), false, true), (Some(0), true, false), (Some(3), false, false));
    assert_eq!([install("v1.2.3", "X64"), install("abc", "X64")], [taken; 2]);
    assert_eq!([install("def", "X64"), install("abc", "ARM64")], [built; 2]);
    home.write("status", "500");
    assert_eq!(install("abc", "ARM64"), refused);
    for sums in [format!("0123  {folder}.tar.gz\n"), String::new()] {
        home.write("release/SHA256SUMS", sums);
        assert_eq!(install("abc", "X64"), refused);
    }
}

#[test]
fn a_runner_gets_what_the_sandbox_needs_or_the_step_fails() {
    let home = Home::new();
    home.script("bin/socat", "").script("bin/sudo", r#"shift; exec "$@""#);
    // The script sees only this home's programs, so it changes nothing on the machine.
    let script = format!("{}/../.github/action/isolation.sh", env!("CARGO_MANIFEST_DIR"));
    let step = || Ended::of(home.command("/bin/bash"), &format!("'{script}'"));
    step().exits(3).prints("::error::Cannot install bubblewrap zsh");
    home.script("bin/apt-get", r#"echo "$*""#);
    step().exits(0).prints("install -y -qq bubblewrap zsh");
}
