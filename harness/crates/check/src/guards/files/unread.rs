//! The places that can hold guards which `check` does not read.

use permatrix_claude::{hooks::is_guard, platform};
use permatrix_scenario::input::{MAX_BYTES, read_text};

use crate::config::{Configuration, File, Location, contents};

/// Where the agent keeps the policy that it last fetched.
const SERVER_POLICY: &str = "remote-settings.json";

pub struct Unread {
    pub location: Location,
    pub subject: String,
    pub why: &'static str,
    pub guards: Vec<String>,
}

pub fn find(configuration: &Configuration) -> Vec<Unread> {
    let helpers = configuration.settings().filter(|(_, file, _)| file.content.contains_key("policyHelper"));
    let why = "it is not run, so the settings that it would put in place of the managed ones are unknown";
    let helper = |file: &File| Unread {
        location: file.location("/policyHelper"),
        subject: "policyHelper".into(),
        why,
        guards: contents::below("/policyHelper", file.at("/policyHelper")),
    };
    let mut found: Vec<_> = helpers.map(|(_, file, _)| helper(file)).collect();
    let whole = |name: String, why| Unread {
        location: Location { file: name.clone(), ..Location::default() },
        subject: format!("all of {name}"),
        why,
        guards: Vec::new(),
    };
    let cached = configuration.folders.user.join(SERVER_POLICY);
    if read_text(&cached, MAX_BYTES).is_ok_and(|text| text.contains('"')) {
        found.push(whole(
            configuration.folders.name(&cached),
            "it is a policy from your organisation's server, which a cell cannot reach",
        ));
    }
    // Those in files are read.
    let managed = platform::machine_policies()
        .into_iter()
        .filter(|policy| !policy.starts_with(platform::MANAGED_FOLDER));
    found.extend(
        managed.map(|policy| {
            whole(policy, "it is a policy from device management, which permatrix does not read")
        }),
    );
    if configuration.flags.passes("--plugin-dir") {
        found.push(whole("--plugin-dir".into(), "the hooks of a plugin that a flag names are not read"));
    }
    let mut own = vec![configuration.folders.user.clone(), configuration.folders.project.join(".claude")];
    own.dedup();
    let folders = own.iter().flat_map(|own| ["agents", "skills", "commands"].map(|name| own.join(name)));
    let files =
        folders.flat_map(|folder| walkdir::WalkDir::new(folder).max_depth(3).sort_by_file_name()).flatten();
    for file in files.filter(|file| {
        file.file_type().is_file() && file.path().extension().is_some_and(|ending| ending == "md")
    }) {
        let text = read_text(file.path(), MAX_BYTES).unwrap_or_default();
        let front = text.strip_prefix("---").and_then(|rest| rest.split_once("\n---")).unwrap_or_default().0;
        if let Some(line) = front.lines().position(|line| line.trim().strip_suffix(':').is_some_and(is_guard))
        {
            let name = configuration.folders.name(file.path());
            let why = "hooks in front matter apply only while their skill or subagent is at work";
            found.push(Unread {
                location: Location::at(&name, file.path(), Some(line + 1)),
                subject: format!("the hooks of {name}"),
                why,
                guards: vec![contents::digest(&Vec::from_iter(front.lines().skip(line)).join("\n"))],
            });
        }
    }
    found
}
