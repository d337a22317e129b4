//! The command that runs a cell again on the machine of somebody who has nothing but the page.

use crate::record::{Run, Scenario};

/// `rerun` without the paths of the machine that ran it. None where it has none, or the page lacks the scenario.
pub(super) fn portable(rerun: &str, run: &Run, scenario: Option<&Scenario>) -> Option<String> {
    let original = shlex::split(rerun)?;
    let (mut words, mut rest) = (original.get(..3)?.to_vec(), original[3..].iter());
    if let Some(file) = scenario.and_then(|scenario| scenario.files.first()) {
        words[2] = format!("./{}", file.path);
    }
    let is_published = !run.agent.fake && run.agent.version.parse::<semver::Version>().is_ok();
    while let Some(word) = rest.next() {
        match word.as_str() {
            "--known" => drop(rest.next()),
            "--agent" if is_published => {
                rest.next();
                words.extend([word.clone(), run.agent.version.clone()]);
            }
            _ => words.push(word.clone()),
        }
    }
    (words != original).then(|| shlex::try_join(words.iter().map(String::as_str)).ok()).flatten()
}
