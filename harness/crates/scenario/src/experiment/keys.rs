//! What the user does at a terminal's keyboard, beyond messages and plain answers.

use serde::{Deserialize, Serialize};

/// One key or one piece of text, and the sign that the agent has taken it in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Keystroke {
    pub input: Input,
    /// Text that must then appear on the screen.
    pub shows: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    /// A key by its name, and what a terminal sends for it.
    Key { name: String, bytes: String },
    /// Text that is pasted, and so never taken for a shortcut.
    Text(String),
}

impl std::fmt::Display for Input {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Key { name, .. } => write!(formatter, "the key {name}"),
            Self::Text(text) => write!(formatter, "the text `{text}`"),
        }
    }
}
