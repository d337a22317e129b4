//! A file that a rule's path pattern matches.

use std::path::Path;

use permatrix_scenario::experiment::Scope;

use super::configuration::Configuration;

/// Folders at the root of some machine, which a project is unlikely to mean as its own.
const SYSTEM: [&str; 7] = ["etc", "home", "Users", "root", "tmp", "var", "usr"];

/// The pattern as a rule must write it, where it starts with a variable. The agent expands none.
pub fn without_variable(pattern: &str) -> Option<String> {
    let (first, rest) = pattern.trim_start_matches('/').split_once(['/', '\\'])?;
    let name = first.strip_prefix(['$', '%'])?.trim_matches(['{', '}', '%']);
    let start = match name.trim_start_matches("env:") {
        "HOME" | "USERPROFILE" => "~",
        "XDG_CONFIG_HOME" => "~/.config",
        "XDG_DATA_HOME" => "~/.local/share",
        "CLAUDE_PROJECT_DIR" | "PWD" | "workspaceFolder" => ".",
        _ => return None,
    };
    Some(format!("{start}/{}", rest.replace('\\', "/")))
}

/// Whether the pattern has one slash where its author must have meant the machine's root.
pub fn lacks_a_slash(configuration: &Configuration, pattern: &str, scope: Option<Scope>) -> bool {
    let anchor = match scope {
        Some(Scope::User) => &configuration.folders.user,
        Some(Scope::Managed) => &configuration.folders.managed,
        _ => &configuration.folders.project,
    };
    let is_at_root = |name: &str| SYSTEM.contains(&name) || Path::new("/").join(name).is_dir();
    let first = pattern.strip_prefix('/').and_then(|rest| rest.split('/').next());
    first.is_some_and(|first| {
        !["", ".", ".."].contains(&first) && is_at_root(first) && !anchor.join(first).exists()
    })
}

/// The path starts with a placeholder, or with a slash where it is outside the cell's folders.
pub fn sample(pattern: &str, scope: Option<Scope>) -> Result<String, &'static str> {
    let (anchor, rest) = match (pattern.strip_prefix("//"), pattern.strip_prefix('/'), scope) {
        (Some(rest), ..) if rest.starts_with("**") => ("{{workspace}}", rest),
        (Some(rest), ..) => ("", rest),
        (_, Some(rest), Some(Scope::User)) => ("{{home}}/.claude", rest),
        (_, Some(_), Some(Scope::Managed)) => {
            return Err("the docs do not say where `/` starts in managed rules");
        }
        (_, Some(rest), _) => ("{{workspace}}", rest),
        _ => pattern.strip_prefix("~/").map_or(("{{workspace}}", pattern), |rest| ("{{home}}", rest)),
    };
    if rest.starts_with(['!', '$', '%', '~']) || rest.contains(['\\', ':', '\0']) || rest.contains("..") {
        return Err("no plain path matches it");
    }
    let segments: Vec<_> = rest.split('/').collect();
    let mut path = anchor.to_owned();
    for (at, segment) in segments.iter().enumerate() {
        match *segment {
            "" | "." | "*" | "**" if at + 1 == segments.len() => path += "/probe.txt",
            "" | "." | "**" => {}
            segment => path.extend(["/", &name(segment)]),
        }
    }
    Ok(path)
}

/// A name that fits one segment.
fn name(segment: &str) -> String {
    let (mut name, mut rest) = (String::new(), segment.chars().peekable());
    while let Some(c) = rest.next() {
        match c {
            '*' if name.is_empty() || name.ends_with(['.', '_', '-']) => name += "probe",
            '*' => {}
            '?' => name.push('x'),
            '[' => {
                let class: String = rest.by_ref().take_while(|&c| c != ']').collect();
                name.extend(class.chars().next().map(|first| if "!^".contains(first) { '+' } else { first }));
            }
            '{' => {
                let choices: String = rest.by_ref().take_while(|&c| c != '}').collect();
                name.extend(choices.split(',').next().map(|first| first.replace('*', "probe")));
            }
            _ => name.push(c),
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_starts_where_its_pattern_does() {
        for (pattern, scope, path) in [
            ("./.env", Scope::Project, Some("{{workspace}}/.env")),
            (".env.*", Scope::User, Some("{{workspace}}/.env.probe")),
            ("**/*.pem", Scope::Project, Some("{{workspace}}/probe.pem")),
            ("secrets/**", Scope::Project, Some("{{workspace}}/secrets/probe.txt")),
            ("build/", Scope::Project, Some("{{workspace}}/build/probe.txt")),
            ("/src/?[ab].{js,ts}", Scope::Local, Some("{{workspace}}/src/xa.js")),
            ("/notes/*", Scope::User, Some("{{home}}/.claude/notes/probe.txt")),
            ("~/.ssh/id_*", Scope::Project, Some("{{home}}/.ssh/id_probe")),
            ("//**/.env", Scope::Project, Some("{{workspace}}/.env")),
            ("//tmp/**", Scope::Project, Some("/tmp/probe.txt")),
            ("../x", Scope::Project, None),
            ("!a", Scope::Project, None),
            ("/a", Scope::Managed, None),
        ] {
            assert_eq!(sample(pattern, Some(scope)).ok().as_deref(), path, "{pattern}");
        }
    }
}
