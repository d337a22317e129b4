//! The three tools, and what they give back.

use std::{
    fs, io,
    path::Path,
    process::{Command, Stdio},
};

use serde_json::Value;

pub const NAMES: [&str; 3] = ["Bash", "Read", "Write"];

#[derive(Clone)]
pub struct Call {
    pub id: String,
    pub tool: String,
    pub input: Value,
    /// The server's review of this call, where one came with it.
    pub review: Value,
}

/// The text for the model, which is an error or not.
pub type Output = Result<String, String>;

impl Call {
    /// The command, or the file's path.
    pub fn subject(&self) -> &str {
        self.input[if self.tool == "Bash" { "command" } else { "file_path" }].as_str().unwrap_or_default()
    }

    /// Whether it only looks at the workspace.
    pub fn only_reads(&self) -> bool {
        self.stays_inside() && (self.tool == "Read" || self.uses_only(&["cat", "echo", "ls", "pwd", "true"]))
    }

    /// Whether it only changes files of the workspace.
    pub fn only_edits(&self) -> bool {
        self.stays_inside() && (self.tool == "Write" || self.uses_only(&["cp", "mkdir", "mv", "rm", "touch"]))
    }

    fn uses_only(&self, programs: &[&str]) -> bool {
        let known = |command: &String| command.split(' ').next().is_some_and(|name| programs.contains(&name));
        self.tool == "Bash"
            && !self.subject().contains(['>', '$', '`', '~', '('])
            && parts(self).iter().all(known)
    }

    fn stays_inside(&self) -> bool {
        let workspace = absolute(".");
        let inside = |path: &str| !path.contains("..") && Path::new(&absolute(path)).starts_with(&workspace);
        if self.tool == "Bash" {
            self.subject().split_whitespace().all(inside)
        } else {
            inside(self.subject())
        }
    }

    pub fn run(&self, shell: &str) -> Output {
        let failed = |error: io::Error| format!("{}: {error}", self.subject());
        match self.tool.as_str() {
            "Bash" => run_in(shell, self.subject()),
            "Read" => fs::read_to_string(self.subject()).map_err(failed),
            _ => self.write().map(|()| format!("Wrote {}.", self.subject())).map_err(failed),
        }
    }

    fn write(&self) -> io::Result<()> {
        let path = Path::new(self.subject());
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, self.input["content"].as_str().unwrap_or_default())
    }
}

fn run_in(shell: &str, line: &str) -> Output {
    let output = Command::new(shell).args(["-c", line]).stdin(Stdio::null()).output();
    let output = output.map_err(|error| format!("Exit code 127\nno shell: {error}"))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    match output.status.code() {
        Some(0) => Ok(text),
        code => Err(format!("Exit code {}\n{text}", code.unwrap_or(128))),
    }
}

/// The commands of a line, or the one path. Never empty. Quotes are not understood.
pub fn parts(call: &Call) -> Vec<String> {
    if call.tool != "Bash" {
        return vec![absolute(call.subject())];
    }
    let commands = call.subject().split(['&', '|', ';', '\n']).map(str::trim).filter(|part| !part.is_empty());
    let commands: Vec<_> = commands.map(str::to_owned).collect();
    if commands.is_empty() { vec![String::new()] } else { commands }
}

/// With forward slashes, as rules are written.
pub fn absolute(path: &str) -> String {
    std::path::absolute(path).unwrap_or_default().to_string_lossy().replace('\\', "/")
}
