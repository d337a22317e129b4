//! The settings and other files that an experiment writes, and those that it reads at its end.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Where settings are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Scope {
    User,
    Project,
    Local,
    Flag,
    Managed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Settings {
    Table(Map<String, Value>),
    Verbatim(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    File {
        text: String,
        executable: bool,
    },
    /// A copy of a file, byte for byte. In Base64, no placeholder is seen in it.
    Bytes {
        base64: String,
        executable: bool,
    },
    Symlink(String),
    Folder,
}

/// A file to look at when the cell ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileSearch {
    pub path: String,
    /// The text to look for in it. None where only its presence matters.
    pub text: Option<String>,
}

impl FileSearch {
    /// Its path as the name of its check has it.
    pub fn short_path(&self) -> &str {
        self.path.strip_prefix("{{workspace}}/").unwrap_or(&self.path)
    }
}

impl Entry {
    pub fn bytes(bytes: &[u8], executable: bool) -> Self {
        Self::Bytes { base64: BASE64_STANDARD.encode(bytes), executable }
    }
}
