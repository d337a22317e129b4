//! The agents that editors' extensions bring along. They are often of another version than the one on PATH.

use std::{
    fs,
    path::{Path, PathBuf},
};

use semver::Version;

/// Each editor, with its folder in the home.
const EDITORS: [(&str, &str); 10] = [
    ("VS Code", ".vscode"),
    ("VS Code Server", ".vscode-server"),
    ("VS Code Insiders", ".vscode-insiders"),
    ("VS Code Server Insiders", ".vscode-server-insiders"),
    ("VSCodium", ".vscode-oss"),
    ("code-server", ".local/share/code-server"),
    ("Cursor", ".cursor"),
    ("Cursor Server", ".cursor-server"),
    ("Windsurf", ".windsurf"),
    ("Windsurf Server", ".windsurf-server"),
];

/// The version and the platform follow it in the name of the extension's folder.
const EXTENSION: &str = "anthropic.claude-code-";

pub struct Bundled {
    pub editor: &'static str,
    /// The extension's, which is also its agent's.
    pub version: Version,
    pub program: PathBuf,
}

/// The one that each editor uses. None is started.
pub fn bundled_agents() -> Vec<Bundled> {
    let Some(home) = dirs::home_dir() else { return Vec::new() };
    EDITORS
        .iter()
        .filter_map(|(editor, folder)| in_use(editor, &home.join(folder).join("extensions")))
        .collect()
}

/// An editor keeps replaced extensions for a while, and lists those in `.obsolete`.
fn in_use(editor: &'static str, extensions: &Path) -> Option<Bundled> {
    let obsolete = fs::read_to_string(extensions.join(".obsolete")).unwrap_or_default();
    let bundled = |name: String| {
        let version = name.strip_prefix(EXTENSION)?.split('-').next()?.parse().ok()?;
        let program = format!("resources/native-binary/claude{}", std::env::consts::EXE_SUFFIX);
        let program = extensions.join(&name).join(program);
        (program.is_file() && !obsolete.contains(&format!("\"{name}\""))).then_some(Bundled {
            editor,
            version,
            program,
        })
    };
    let names = fs::read_dir(extensions).ok()?.flatten().flat_map(|entry| entry.file_name().into_string());
    names.filter_map(bundled).max_by_key(|bundled| bundled.version.clone())
}

/// A sentence for each editor whose agent has none of these versions.
pub fn others_than(versions: &[String]) -> impl Iterator<Item = String> {
    let others =
        bundled_agents().into_iter().filter(|bundled| !versions.contains(&bundled.version.to_string()));
    others.map(|Bundled { editor, version, .. }| {
        format!("The extension in {editor} runs its own agent, {version}. To check that one, pass --agent {version}.")
    })
}
