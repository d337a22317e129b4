//! Whether one rule's text describes all that another's does. The agent is then asked whether that is so.

use permatrix_claude::tools::SHELL;

use crate::{
    config::{Rule, rule::fits},
    guards::command::sample,
};

impl Rule {
    /// A path that starts with one slash starts at the file that holds the rule.
    fn depends_on_its_file(&self) -> bool {
        matches!(self.parts(), (tool, Some(path)) if tool != SHELL && path.starts_with('/') && !path.starts_with("//"))
    }

    pub fn repeats(&self, other: &Rule) -> bool {
        self.text == other.text && (self.file == other.file || !self.depends_on_its_file())
    }

    pub fn covers(&self, other: &Rule) -> bool {
        match (self.parts(), other.parts()) {
            _ if self.repeats(other) => true,
            ((tool, None), (its_tool, _)) => {
                tool == its_tool
                    || tool.starts_with("mcp__")
                        && (fits(tool, its_tool) || fits(&format!("{tool}__*"), its_tool))
            }
            ((SHELL, Some(wide)), (SHELL, Some(narrow))) => {
                // Before a last `:*`, and after a backslash, a star stands for itself.
                let has_plain_star =
                    wide.strip_suffix(":*").is_some_and(|start| start.contains('*')) || wide.contains("\\*");
                let start = narrow.strip_suffix(":*").or(narrow.strip_suffix(" *"));
                !has_plain_star
                    && match start {
                        Some(start) => {
                            wide.ends_with('*')
                                && self.may_match(start)
                                && self.may_match(&format!("{start} *"))
                        }
                        None if narrow.contains('*') => self.may_match(narrow),
                        None => self.may_match(&sample(narrow)),
                    }
            }
            ((tool @ ("Read" | "Edit"), Some(wide)), (its_tool, Some(narrow))) => {
                let folder = wide.strip_suffix("**").filter(|folder| folder.ends_with('/'));
                tool == its_tool
                    && (self.file == other.file || !self.depends_on_its_file())
                    && folder.is_some_and(|folder| narrow.starts_with(folder) && !narrow.contains(".."))
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::config::{List, Rule};

    #[test]
    fn only_a_wider_text_covers() {
        for (wide, narrow, expected) in [
            ("Bash(git:*)", "Bash(git status:*)", true),
            ("Bash(git *)", "Bash(git:*)", true),
            ("Bash(git *)", "Bash(git)", true),
            ("Bash(git *)", "Bash(git*)", false),
            ("Bash(git *)", "Bash(gitk:*)", false),
            ("Bash(git * main)", "Bash(git push main:*)", false),
            ("Bash(git status)", "Bash(git status:*)", false),
            ("Bash(ls *.md:*)", "Bash(ls a.md)", false),
            ("Bash", "Bash(make)", true),
            ("Read(//tmp/**)", "Read(//tmp/a/**)", true),
            ("Read(//tmp/*)", "Read(//tmp/a/**)", false),
            ("mcp__db", "mcp__db__drop", true),
            ("mcp__db", "mcp__db2__drop", false),
        ] {
            let [a, b] = [wide, narrow].map(|text| Rule::unwritten(List::Allow, text));
            assert_eq!(a.covers(&b), expected, "{wide} {narrow}");
        }
    }
}
