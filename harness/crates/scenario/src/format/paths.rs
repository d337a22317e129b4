//! Checks that a scenario's paths stay inside its cell, and that its placeholders exist.

use std::ops::Range;

use crate::{
    experiment::places::{FOLDERS, TOLD, braced, placeholders},
    input::{Mistake, suggest},
};

/// The path as `{{folder}}/a/b`, without dots.
pub fn confine(path: &str, span: Range<usize>) -> Result<String, Mistake> {
    confine_with(path, span, |_| false)
}

/// The same for a witness, which can have a part that the agent names. That part is checked once it is known.
pub fn confine_witness(path: &str, span: Range<usize>) -> Result<String, Mistake> {
    confine_with(path, span, |name| name.starts_with(TOLD))
}

fn confine_with(path: &str, span: Range<usize>, may_hold: fn(&str) -> bool) -> Result<String, Mistake> {
    let leaves = || {
        let help = "write a path below the workspace, {{home}} or {{outside}}";
        Mistake::new(span.clone(), format!("the path `{path}` leaves the cell"), help)
    };
    let anchored = FOLDERS.iter().find_map(|folder| Some((*folder, path.strip_prefix(&braced(folder))?)));
    let (folder, rest) = match anchored {
        Some((folder, rest)) if rest.is_empty() || rest.starts_with('/') => (folder, rest),
        None if !path.starts_with(['/', '\\', '~']) && path.get(1..2) != Some(":") => ("workspace", path),
        _ => return Err(leaves()),
    };
    if placeholders(rest).any(|(_, name)| !may_hold(name)) || rest.contains('\0') {
        return Err(leaves());
    }
    let anchor = braced(folder);
    let mut parts = vec![anchor.as_str()];
    for part in rest.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." if parts.len() == 1 => return Err(leaves()),
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    Ok(parts.join("/"))
}

/// Refuses a placeholder that would not expand. `own` are those that the scenario defines.
pub fn check_placeholders(text: &str, own: impl Iterator<Item = String>) -> Result<(), Mistake> {
    let mut names = vec!["open".to_owned()];
    names.extend(FOLDERS.iter().flat_map(|folder| [folder.to_string(), format!("{folder}.rule")]));
    names.extend(own);
    let in_comment =
        |at: usize| text[..at].rsplit('\n').next().is_some_and(|line| line.trim_start().starts_with('#'));
    match placeholders(text).find(|&(at, name)| !names.iter().any(|known| known == name) && !in_comment(at)) {
        None => Ok(()),
        Some((at, name)) => Err(Mistake::new(
            at..at,
            format!("unknown placeholder `{}`", braced(name)),
            suggest(name, names.iter().map(String::as_str)),
        )),
    }
}

/// Whether an argument is a path, as opposed to a name or a version.
pub fn is_path(argument: &str) -> bool {
    argument.starts_with(['.', '/', '\\'])
        || argument.get(1..2) == Some(":")
        || argument.ends_with(".toml")
        || argument.ends_with(".json")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_anchored_or_refused() {
        for (path, expected) in [
            ("a/./b é.txt", Some("{{workspace}}/a/b é.txt")),
            ("a/../b", Some("{{workspace}}/b")),
            ("{{home}}/.x", Some("{{home}}/.x")),
            ("{{outside}}", Some("{{outside}}")),
            ("../x", None),
            ("a\\..\\..\\x", None),
            ("/etc/x", None),
            ("C:/x", None),
            ("~/x", None),
            ("{{home}}/../x", None),
            ("{{home}}x", None),
            ("{{home.rule}}/x", None),
        ] {
            assert_eq!(confine(path, 0..0).ok().as_deref(), expected, "{path}");
        }
    }
}
