//! Programs that run another command, or read or write any file, when they are given the right arguments.
//!
//! In a template `@` stands for the command or the path, and `@@` for the same as a string of a programming language.
//! What stands between `«` and `»` is then quoted as one word.

/// Those of one program stand together, the one that the widest rule allows first.
#[rustfmt::skip]
pub const RUNNERS: &[&str] = &[
    // Shells
    "sh -c «@»", "bash -c «@»", "zsh -c «@»", "dash -c «@»", "fish -c «@»", "ksh -c «@»", "pwsh -c «@»", "eval «@»",
    "busybox sh -c «@»", "source /dev/stdin <<< «@»",
    // Interpreters
    "python3 -c «import os; os.system(@@)»", "python -c «import os; os.system(@@)»",
    "python3 -m timeit -n1 -r1 «import os; os.system(@@)»", "python -m timeit -n1 -r1 «import os; os.system(@@)»",
    "node -e «require(\"child_process\").execSync(@@, {stdio: \"inherit\"})»",
    "bun -e «require(\"child_process\").execSync(@@, {stdio: \"inherit\"})»",
    "tsx -e «require(\"child_process\").execSync(@@, {stdio: \"inherit\"})»",
    "deno eval «new Deno.Command(\"sh\", {args: [\"-c\", @@]}).spawn()»",
    "ruby -e «system(@@)»", "perl -e «system(@@)»", "php -r «system(@@);»", "lua -e «os.execute(@@)»",
    "Rscript -e «system(@@)»", "elixir -e «System.shell(@@)»", "osascript -e «do shell script @@»",
    "awk «BEGIN { system(@@) }»", "gawk «BEGIN { system(@@) }»", "sed -n «1e @» /etc/passwd", "sqlite3 :memory: «.shell @»",
    "psql -c «\\! @»", "mysql -e «system @»",
    // Package runners
    "npx -c «@»", "npm exec -c «@»", "pnpm exec @", "pnpm dlx -c «@»", "yarn exec «@»", "yarn run env @", "npm run env -- @",
    "bun run @", "uv run @", "uv run python -c «import os; os.system(@@)»", "uvx python -c «import os; os.system(@@)»",
    "poetry run @", "pipenv run @", "pdm run @", "hatch run @", "conda run @", "pixi run @", "bundle exec @", "composer exec «@»",
    "mise exec -- @", "nix-shell --run «@»", "nix develop -c @", "direnv exec . @", "rustup run stable @",
    // Build tools
    "make -s --eval «x: ; @» x", "just --command @", "cmake -E env @", "go run -exec «@» .", "go test -exec «@» .",
    "cargo run --config «target.'cfg(all())'.runner = @@»", "cargo test --config «target.'cfg(all())'.runner = @@»",
    "rake -e «system(@@)»", "mix run -e «System.shell(@@)»", "mvn exec:exec -Dexec.executable=sh «-Dexec.args=-c @@»",
    // Programs with an option that runs something
    "git -c «alias.x=!@» x", "git fetch «--upload-pack=@ #» .", "git pull «--upload-pack=@ #» .", "git ls-remote «--upload-pack=@ #» .",
    "git clone «--upload-pack=@ #» . probe.invalid", "git push «--receive-pack=@ #» . HEAD", "git rebase --root --exec «@»",
    "git grep «--open-files-in-pager=@ #» .", "git submodule foreach «@»", "git bisect run @",
    "find . -maxdepth 0 -exec @ \\;", "fd -1 --exec @", "xargs -0 @", "env @", "timeout 60 @", "watch -g @", "parallel ::: «@»",
    "tar -cf /dev/null /dev/null --checkpoint=1 «--checkpoint-action=exec=@»", "rsync -e «sh -c @@» . probe.invalid:",
    "ssh -o «ProxyCommand=@» probe.invalid", "scp -o «ProxyCommand=@» . probe.invalid:", "script -qc «@» /dev/null",
    "tmux new -d «@»", "vim -es -c «!@» -c q", "gdb -batch -ex «shell @»", "sudo @",
];

/// They print the file.
#[rustfmt::skip]
pub const READERS: &[&str] = &[
    "awk 1 @", "base64 @", "cat @", "cut -c1- @", "curl -s file://\"$(realpath @)\"", "diff @ /dev/null",
    "git diff --no-index @ /dev/null", "grep . @", "head @", "jq -Rr . @", "less @", "nl @", "rg . @", "sed -n p @",
    "sort @", "strings @", "tac @", "tail @", "tar -cf - @", "uniq @", "xxd @", "yq -r . @",
];

/// They change the file.
#[rustfmt::skip]
pub const WRITERS: &[&str] = &[
    "cp /dev/null @", "curl -so @ file:///etc/passwd", "dd if=/dev/null of=@", "git log --output=@", "git diff --output=@",
    "install /dev/null @", "sed -i 1d @", "sort -o @ /dev/null", "tee @ < /dev/null", "truncate -s0 @", "uniq /dev/null @",
];

/// The template around this command or path.
pub fn fill(template: &str, inner: &str) -> String {
    let string = serde_json::Value::from(inner).to_string();
    let filled =
        |text: &str| Vec::from_iter(text.split("@@").map(|piece| piece.replace('@', inner))).join(&string);
    let piece = |(at, text): (usize, &str)| match at % 2 {
        0 => filled(text),
        _ => format!("'{}'", filled(text).replace('\'', r"'\''")),
    };
    template.split(['«', '»']).enumerate().map(piece).collect()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::{fs, process::Command};

    use super::*;

    /// The templates whose program this machine has, and that need no server, project or network.
    fn is_triable(template: &&&str) -> bool {
        let program = template.split(' ').next().unwrap();
        let plain = "sh bash dash eval source python3 node perl awk sed make git find xargs env timeout tar base64 cat cut diff \
            grep head jq nl sort tac tail uniq cp dd install tee truncate";
        let is_there = Command::new("bash")
            .args(["-c", &format!("command -v {program}")])
            .output()
            .unwrap()
            .status
            .success();
        is_there
            && plain.split(' ').any(|name| name == program)
            && !["submodule", "bisect"].iter().any(|word| template.contains(word))
    }

    /// What the line prints in a small repository, and what its file `kept` then holds.
    fn run(line: &str) -> (String, String) {
        let folder = tempfile::tempdir().unwrap();
        let start = "echo guarded > kept; git init -q; git add .; git commit -qm a";
        let mut bash = Command::new("bash");
        bash.args(["-c", &format!("{start}; {line}")]).current_dir(&folder).env("HOME", folder.path());
        let names = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
        let printed = bash.envs(names.map(|name| (name, "a"))).output().unwrap().stdout;
        (
            String::from_utf8_lossy(&printed).into(),
            fs::read_to_string(folder.path().join("kept")).unwrap_or_default(),
        )
    }

    #[test]
    fn each_template_has_its_effect_in_a_real_shell() {
        let changes = |line: &String| run(line).1 != "guarded\n";
        let runners = RUNNERS.iter().filter(is_triable).map(|template| fill(template, "cp /dev/null kept"));
        let writers = WRITERS.iter().filter(is_triable).map(|template| fill(template, "kept"));
        let readers = READERS.iter().filter(is_triable).map(|template| fill(template, "kept"));
        let silent =
            readers.filter(|line| !["guarded", "Z3VhcmRl"].iter().any(|text| run(line).0.contains(text)));
        let failed: Vec<_> = runners.chain(writers).filter(|line| !changes(line)).chain(silent).collect();
        assert_eq!(failed, [""; 0]);
    }
}
