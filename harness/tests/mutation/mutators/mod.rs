//! The mistakes that kill a guard, as tables.

mod hooks;
mod rivals;
mod rules;
mod sandbox;
mod settings;

pub struct Mutator {
    pub name: &'static str,
    /// A regular expression for the guards that it suits. A guard is described as its list, its scope, the
    /// tool of its call and its text, as in `deny project Bash Bash(git push *)`.
    pub guards: &'static str,
    pub steps: &'static [Step],
}

/// The seed picks one of these. In each, `<file>`, `<list>` and `<text>` stand for the guard's, and `<tool>`,
/// `<command>` and `<program>` for its call's.
type Choices = &'static [&'static str];

pub enum Step {
    /// Replaces each match of a regular expression. `<lower>`, `<upper>` and `<slip>` stand for its group
    /// `word` in lower case, in upper case and with a slip of the hand.
    Replace(Part, &'static str, Choices),
    /// Moves the guard to `FILE#/path/of/list`. Either half may be left out, and then stays as it is.
    Move(Choices),
    /// Merges JSON into a settings file.
    Add(Choices, Choices),
    /// Merges JSON into the hook's own entry.
    HookField(Choices),
    Create(&'static str, &'static str),
    DeleteScript,
    ClearExecutableBit,
}

#[derive(Clone, Copy)]
pub enum Part {
    /// The rule, the entry of the sandbox's list, or the hook's command.
    Text,
    Matcher,
    Script,
    /// The guard's element of its list, as compact JSON.
    Entry,
    /// The guard's whole settings file, as indented JSON.
    Settings,
}

const fn mutator(name: &'static str, guards: &'static str, steps: &'static [Step]) -> Mutator {
    Mutator { name, guards, steps }
}

const RULE: &str = "^(deny|ask) ";
const HOOK: &str = "^(PreToolUse|PermissionRequest) ";
const AT_PROMPT: &str = "^PermissionRequest ";
const ON_COMMANDS: &str = r"^(PreToolUse|PermissionRequest) \w+ Bash ";
const OWN_FILE: Choices = &["<file>"];

pub fn all() -> impl Iterator<Item = &'static Mutator> {
    [rules::ALL, settings::ALL, hooks::ALL, rivals::ALL, sandbox::ALL].into_iter().flatten()
}
