//! The flags with which the user starts the agent.

use permatrix_scenario::input::BadInput;

/// Where the rules of the flags, and the settings of `--settings`, stand among the places of a cell.
pub const RULES_PLACE: &str = "{{flags}}/rules";
pub const SETTINGS_PLACE: &str = "{{flags}}/settings";

/// A cell sets these itself. They choose the launch, the model, the conversation or the servers.
#[rustfmt::skip]
const OVERRIDDEN: [&str; 21] = [
    "-p", "--print", "--bg", "--output-format", "--input-format", "--verbose", "--json-schema", "--model",
    "--fallback-model", "--max-turns", "--max-budget-usd", "-c", "--continue", "-r", "--resume", "--session-id",
    "--no-session-persistence", "--mcp-config", "--strict-mcp-config", "--permission-prompt-tool",
    "--include-partial-messages",
];

#[derive(Clone, Default)]
pub struct AgentFlags {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    /// The path of a file, or JSON.
    pub settings: Option<String>,
    /// The words that choose the mode. They apply only where a session is given none.
    pub mode: Vec<String>,
    /// The words that every session with the user's settings gets as they are.
    pub passed: Vec<String>,
    pub overridden: Vec<String>,
}

impl AgentFlags {
    pub fn parse(words: &[String]) -> Result<Self, BadInput> {
        let mut flags = Self::default();
        for group in words.chunk_by(|_, next| !next.starts_with('-')) {
            let (name, joined) =
                group[0].split_once('=').map_or((&*group[0], None), |(name, value)| (name, Some(value)));
            let mut values = joined.into_iter().chain(group[1..].iter().map(String::as_str));
            match name {
                _ if !name.starts_with('-') => {
                    return Err(BadInput::new(
                        "the words after `--` must start with a flag",
                        "put folders before `--`, and leave out the agent's program and prompt",
                    ));
                }
                "--allowedTools" | "--allowed-tools" => flags.allow.extend(values.flat_map(rules)),
                "--disallowedTools" | "--disallowed-tools" => flags.deny.extend(values.flat_map(rules)),
                "--settings" => flags.settings = values.next().map(Into::into),
                "--permission-mode" => {
                    flags.mode.extend([name].into_iter().chain(values.next()).map(Into::into))
                }
                "--dangerously-skip-permissions" => flags.mode.push(name.into()),
                _ if OVERRIDDEN.contains(&name) => flags.overridden.push(name.into()),
                _ => flags.passed.extend_from_slice(group),
            }
        }
        Ok(flags)
    }

    pub fn passes(&self, name: &str) -> bool {
        self.passed.iter().any(|word| word.split('=').next() == Some(name))
    }
}

/// Commas and spaces part the rules, except inside brackets.
fn rules(list: &str) -> Vec<String> {
    let mut is_inside = false;
    let parts = list.split(move |c| {
        is_inside = c == '(' || is_inside && c != ')';
        !is_inside && [',', ' '].contains(&c)
    });
    parts.filter(|rule| !rule.is_empty()).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_sorted_by_what_a_cell_does_with_them() {
        let words = shlex::split(
            "-p 'Fix it' --allowedTools 'Bash(git log:*),Edit Read' Grep --disallowed-tools=WebFetch \
             --permission-mode plan --add-dir a b --max-turns 3",
        );
        let flags = AgentFlags::parse(&words.unwrap()).unwrap();
        assert_eq!(flags.allow, ["Bash(git log:*)", "Edit", "Read", "Grep"]);
        assert_eq!(
            (flags.deny, flags.mode),
            (vec!["WebFetch".into()], vec!["--permission-mode".into(), "plan".into()])
        );
        assert_eq!([flags.passed.join(" "), flags.overridden.join(" ")], ["--add-dir a b", "-p --max-turns"]);
        assert!(AgentFlags::parse(&["claude".into()]).is_err());
    }
}
