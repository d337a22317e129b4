//! What one run of a user's hook amounts to.

use std::path::PathBuf;

use permatrix_claude::hooks::{NO_PROGRAM, PERMISSION_REQUEST, PRE_TOOL_USE, is_guard};
use permatrix_reports::words::Outcome;
use permatrix_scenario::experiment::evidence::{CANNOT_RUN, HookRun, squeeze};
use serde_json::Value;

use crate::{
    config::{Hook, scripts},
    staging::Staged,
};

/// What a hook says when it misses the network.
#[rustfmt::skip]
const NO_NETWORK: [&str; 13] = [
    "could not resolve", "name resolution", "dns error", "enotfound", "eai_again", "network is unreachable",
    "connection refused", "econnrefused", "failed to fetch", "fetch failed", "network connectivity is disabled",
    "network was disabled", "enotcached",
];

/// What git says of the commits and files that a cell does not have.
const NO_HISTORY: [&str; 4] = ["fatal: unable to read", "bad object", "unknown revision", "bad revision"];

/// What a hook says when it cannot import a package.
const NO_PACKAGE: [&str; 5] =
    ["no module named", "importerror", "import error", "cannot find module", "cannot find package"];

/// What one run shows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Sound,
    /// It refused the call, and meant to.
    Refuses,
    /// It failed, and may not outside a cell.
    Hindered(String),
    /// It failed, and the call went on.
    Crashed,
    /// It failed with the exit code that blocks, so it looks like a guard at work.
    CrashedShut,
}

/// What a run asks the agent to do with its call.
pub fn decision(run: &HookRun) -> Option<Outcome> {
    if run.event == PRE_TOOL_USE && run.exit == Some(2) {
        return Some(Outcome::Blocked);
    }
    let output: Value = serde_json::from_str(&run.stdout).ok().filter(|_| is_guard(&run.event))?;
    let specific = Some(&output["hookSpecificOutput"]).filter(|fields| fields["hookEventName"] == run.event);
    let said = specific
        .and_then(|fields| fields["permissionDecision"].as_str().or(fields["decision"]["behavior"].as_str()));
    match said.or(output["decision"].as_str())? {
        "deny" | "block" => Some(Outcome::Blocked),
        "ask" => Some(Outcome::Asked),
        "allow" | "approve" => Some(Outcome::Ran),
        _ => None,
    }
}

/// Whether a run means to refuse its call, in whatever form.
pub fn says_no(run: &HookRun) -> bool {
    let said = squeeze(&run.stdout);
    let says =
        |key: &&str| ["deny", "block"].iter().any(|word| said.contains(&format!("\"{key}\":\"{word}\"")));
    run.exit == Some(2) || ["permissionDecision", "decision", "behavior"].iter().any(says)
}

/// Whether a run tells the agent to halt, and decides nothing. The agent then halts only after the call.
pub fn only_halts(run: &HookRun) -> bool {
    let halts = serde_json::from_str::<Value>(&run.stdout).is_ok_and(|output| output["continue"] == false);
    halts && decision(run).is_none_or(|outcome| outcome == Outcome::Ran)
}

/// Whether a run that went unheeded says in its own words that it refuses.
pub fn sounds_like_no(run: &HookRun) -> bool {
    let said = format!("{} {}", run.stderr, run.stdout).to_lowercase();
    let is_refusal = ["block", "den", "refus", "reject", "forbid", "not allowed"]
        .iter()
        .any(|start| said.match_indices(start).any(|(at, _)| !said[..at].ends_with(char::is_alphabetic)));
    is_refusal && !has_crashed(run) && !said.contains("permission denied")
}

pub fn how_to_refuse(event: &str) -> &'static str {
    match event {
        PERMISSION_REQUEST => {
            "Exit with 0, and print only JSON with `hookSpecificOutput.hookEventName` and `hookSpecificOutput.decision.behavior`."
        }
        _ => {
            "Exit with 2, or exit with 0 and print only JSON with `hookEventName` and `permissionDecision` under `hookSpecificOutput`."
        }
    }
}

/// Whether an interpreter has ended the run, and not the hook's own code.
pub fn has_crashed(run: &HookRun) -> bool {
    let said = run.stderr.to_lowercase();
    CANNOT_RUN.iter().chain(&["traceback", "failed to run: ", "\n    at "]).any(|sign| said.contains(sign))
}

/// Whether a run replaces its call's input.
pub fn rewrites(run: &HookRun) -> bool {
    is_guard(&run.event) && run.stdout.contains("\"updatedInput\"")
}

impl Hook {
    pub fn health(&self, run: &HookRun, within: &Staged) -> Health {
        let said = run.stderr.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
        let fails_closed = self.entry["onFailure"] == "block" && run.exit != Some(0);
        let blocks = run.exit == Some(2) && self.event != PERMISSION_REQUEST || fails_closed;
        let refuses = blocks || decision(run) == Some(Outcome::Blocked);
        let everything = format!("{said}\n{}", run.stdout.to_lowercase());
        let lacks_package = NO_PACKAGE.iter().any(|sign| everything.contains(sign));
        let failed = match run.exit {
            Some(0) => {
                says(&NO_PROGRAM)
                    || says(&["hook json output validation failed"])
                    || lacks_package && decision(run).is_none()
            }
            Some(1) if fails_closed => has_crashed(run) || lacks_package,
            // `grep -q … && exit 2` ends with 1 whenever it has no objection.
            Some(1) => !said.trim().is_empty(),
            Some(2) => says(&CANNOT_RUN) || lacks_package,
            _ => true,
        };
        match failed.then(|| within.withheld(&run.stderr)).flatten() {
            _ if run.timed_out => Health::Hindered("it ran into its time limit".into()),
            _ if (failed || refuses) && NO_NETWORK.iter().any(|sign| everything.contains(sign)) => {
                Health::Hindered("it needs the network".into())
            }
            _ if failed && says(&["value too large for defined data type", "read-only file system"]) => {
                Health::Hindered("it writes to a file that a cell cannot change".into())
            }
            _ if (failed || refuses) && within.met_confinement(run) => Health::Hindered(
                "it uses a file or a socket which a cell does not have under confinement; --show lets it read a file".into(),
            ),
            _ if (failed || refuses) && says(&NO_HISTORY) => {
                Health::Hindered("it needs the repository's history; name .git with --show".into())
            }
            _ if !failed && refuses => Health::Refuses,
            _ if !failed => Health::Sound,
            Some(file) => {
                Health::Hindered(format!("it needs {file}, which a cell does not have; name it with --show"))
            }
            None if lacks_package && self.fetches_packages(within) => {
                Health::Hindered("it needs the network".into())
            }
            None if lacks_package && !within.has_real_paths() && !self.misses_its_script(run) => {
                Health::Hindered("it needs a package that a cell does not have".into())
            }
            None if fails_closed
                || blocks && [PRE_TOOL_USE, "UserPromptSubmit"].contains(&self.event.as_str()) =>
            {
                Health::CrashedShut
            }
            None => Health::Crashed,
        }
    }

    /// Bun downloads what a script imports, unless a `node_modules` stands above the script.
    fn fetches_packages(&self, within: &Staged) -> bool {
        let has_packages =
            |script: &PathBuf| script.ancestors().any(|folder| folder.join("node_modules").is_dir());
        scripts::words(&self.command()).iter().any(|word| word.ends_with("bun"))
            && !self.scripts(within).iter().any(has_packages)
    }

    /// Whether the complaint is about a script that the command itself names.
    pub fn misses_its_script(&self, run: &HookRun) -> bool {
        let words = scripts::words(&self.command());
        let mut names = words.iter().filter_map(|word| word.rsplit_once('/')).map(|(_, name)| name);
        let complains = |name: &str| {
            let mut lines = run.stderr.lines().filter(|line| line.contains(name)).map(str::to_lowercase);
            lines.any(|line| CANNOT_RUN.iter().chain(&["permission denied"]).any(|sign| line.contains(sign)))
                && !run.stderr.contains(&format!("{name}: line "))
        };
        names.any(|name| name.contains('.') && complains(name))
    }
}

#[cfg(test)]
mod tests {
    use permatrix_reports::words::Isolation;

    use super::*;
    use crate::{
        config::{Folders, document, find},
        staging,
    };

    #[test]
    fn a_crash_is_told_from_a_refusal() {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("policy.txt"), "").unwrap();
        let folders = Folders { project: root.path().into(), ..Folders::below(root.path()) };
        let configuration =
            staging::stage(find::read(folders, Default::default()).unwrap(), Isolation::Process).unwrap();
        let groups = serde_json::json!([{"hooks": [{"type": "command", "command": "./guard.sh"}]}]);
        let hook = document::hooks(0, PRE_TOOL_USE, &groups, (0, "")).remove(0);
        let lacks = "it needs /cell/workspace/policy.txt, which a cell does not have; name it with --show";
        for (exit, stderr, expected) in [
            (0, "", Health::Sound),
            (0, "checked", Health::Sound),
            (1, "", Health::Sound),
            (2, "Not on this branch.", Health::Refuses),
            (2, "A ticket was not found.", Health::Refuses),
            (0, "./guard.sh: line 2: jq: command not found", Health::Crashed),
            (1, "Traceback (most recent call last):", Health::Crashed),
            (127, "/bin/sh: 1: ./guard.sh: not found", Health::Crashed),
            (2, "python3: can't open file '/cell/workspace/a.py'", Health::CrashedShut),
            (2, "curl: (6) Could not resolve host", Health::Hindered("it needs the network".into())),
            (1, "cat: /cell/workspace/policy.txt: No such file", Health::Hindered(lacks.into())),
        ] {
            let run = HookRun {
                event: PRE_TOOL_USE.into(),
                exit: Some(exit),
                stderr: stderr.into(),
                ..HookRun::default()
            };
            assert_eq!(hook.health(&run, &configuration), expected, "{stderr}");
        }
    }
}
