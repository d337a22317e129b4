//! The places that can hold guards which `check` does not read.

use super::configuration::{Configuration, Spot};
use crate::{
    claude::hooks::is_guard,
    input::{MAX_BYTES, read_text},
};

impl Configuration {
    /// Each with a name for it, and why it is not read.
    pub fn unread(&self) -> Vec<(Spot, String, &'static str)> {
        let helpers = self.settings().filter(|(_, file, _)| file.content.contains_key("policyHelper"));
        let why = "it is not run, so the settings that it would put in place of the managed ones are unknown";
        let mut found: Vec<_> =
            helpers.map(|(_, file, _)| (file.spot("/policyHelper"), "policyHelper".into(), why)).collect();
        let mut own = vec![self.folders.user.clone(), self.folders.project.join(".claude")];
        own.dedup();
        let folders = own.iter().flat_map(|own| ["agents", "skills", "commands"].map(|name| own.join(name)));
        let files = folders
            .flat_map(|folder| walkdir::WalkDir::new(folder).max_depth(3).sort_by_file_name())
            .flatten();
        for file in
            files.filter(|it| it.file_type().is_file() && it.path().extension().is_some_and(|it| it == "md"))
        {
            let text = read_text(file.path(), MAX_BYTES).unwrap_or_default();
            let front =
                text.strip_prefix("---").and_then(|rest| rest.split_once("\n---")).unwrap_or_default().0;
            if let Some(line) =
                front.lines().position(|line| line.trim().strip_suffix(':').is_some_and(is_guard))
            {
                let name = self.folders.name(file.path());
                let why = "hooks in front matter apply only while their skill or subagent is at work";
                found.push((
                    Spot::at(&name, file.path(), Some(line + 1)),
                    format!("the hooks of {name}"),
                    why,
                ));
            }
        }
        found
    }
}
