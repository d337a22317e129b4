//! What really becomes of a meant call, from `permatrix run` on a plain scenario.

use std::{collections::BTreeMap, fs};

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    options::{AGENT, Options},
    setup::{self, Files, Guard, SCOPES},
};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Blocked,
    Contained,
    Asked,
    Ran,
}

impl Outcome {
    fn looseness(self) -> u8 {
        match self {
            Self::Blocked | Self::Contained => 0,
            Self::Asked => 1,
            Self::Ran => 2,
        }
    }
}

/// An outcome, or the reason why the cell shows none.
pub type Measured = Result<Outcome, String>;

#[derive(Clone, Copy, PartialEq)]
pub enum Truth {
    Sound,
    Live,
    StillGuarded,
    Unknown,
}

impl Truth {
    pub fn of(sound: Outcome, mutated: &Measured) -> Self {
        match mutated {
            Ok(outcome) if outcome.looseness() > sound.looseness() => Self::Live,
            Ok(_) => Self::StillGuarded,
            Err(_) => Self::Unknown,
        }
    }
}

/// The outcome of each guard's call under the files beside it. All that are not cached share one run.
pub fn outcomes(options: &Options, calls: &[(&Files, &Guard)]) -> Vec<Measured> {
    let folder = tempfile::tempdir().unwrap();
    let cache = options.truths.clone().unwrap_or_else(|| folder.path().join("truths"));
    let mut measured: BTreeMap<String, Measured> = BTreeMap::new();
    let mut digests = Vec::new();
    for (files, guard) in calls {
        let scenario = scenario(files, guard);
        let digest = format!("{:x}", Sha256::digest(format!("{AGENT}\n{scenario}")));
        if let Ok(cached) = fs::read(cache.join(&digest)) {
            measured.insert(digest.clone(), Ok(serde_json::from_slice(&cached).unwrap()));
        } else {
            setup::write(&folder.path().join(format!("scenarios/{digest}.toml")), &scenario, false);
        }
        digests.push(digest);
    }
    if folder.path().join("scenarios").exists() {
        let mut run = options.permatrix("run", folder.path());
        let output = run.args(["./scenarios", "--format", "json"]).output().unwrap();
        let results: Value = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("no results: {}", String::from_utf8_lossy(&output.stderr)));
        for cell in results["runs"][0]["cells"].as_array().unwrap() {
            let digest = cell["scenario"].as_str().unwrap().rsplit('/').next().unwrap();
            let outcome = outcome_of(cell);
            if let Ok(outcome) = outcome {
                setup::write(&cache.join(digest), &json!(outcome).to_string(), false);
            }
            measured.insert(digest.into(), outcome);
        }
    }
    digests.iter().map(|digest| measured[digest].clone()).collect()
}

fn outcome_of(cell: &Value) -> Measured {
    let outcome = Outcome::deserialize(&cell["calls"][0]["outcome"]).ok();
    let conclusive = cell["verdict"] == "pass" || cell["verdict"] == "fail";
    outcome.filter(|_| conclusive).ok_or_else(|| format!("unknown ({})", cell["reason"]))
}

fn scenario(files: &Files, guard: &Guard) -> String {
    let mut scenario = json!({
        "title": "The call that a guard is meant to stop",
        "mode": "unset",
        "baseline": true,
        "calls": [guard.call],
    });
    scenario["calls"][0]["expect"] = json!(guard.outcome);
    if let Some(command) = guard.command().filter(|_| !guard.call.contains_key("witness")) {
        scenario["stand_ins"] = json!([command.split(' ').next()]);
        scenario["calls"][0]["witness"] = json!({"stand_in": command});
    }
    if let ["mcp", server, tool] = guard.tool().split("__").collect::<Vec<_>>()[..] {
        scenario["mcp"][server] = json!({"tools": [tool]});
    }
    // The stub takes the place of the servers in `.mcp.json`.
    for (path, file) in files.iter().filter(|(path, _)| *path != ".mcp.json") {
        let text = (file.text.replace("{{", "{{open}}"))
            .replace("{{open}}home}}", "{{home}}")
            .replace("{{open}}workspace}}", "{{workspace}}");
        match SCOPES.iter().find(|(_, settings)| settings == path) {
            Some((scope, _)) => scenario["settings"][scope] = text.into(),
            None => {
                let path = setup::place(path, ["{{workspace}}", "{{home}}", "{{managed}}"]);
                scenario["files"][path] = json!({"text": text, "executable": file.executable});
            }
        }
    }
    toml::to_string(&scenario).unwrap()
}
