//! The conversation, in memory and on disk.

use std::{
    env,
    fs::{self, OpenOptions},
    io::{self, Write},
    path::PathBuf,
    time::{SystemTime, UNIX_EPOCH},
};

use serde_json::{Value, json};

use crate::{
    events::Kind,
    mode::Mode,
    permission::{Decider, Settled},
    settings,
    tools::{Call, Output},
    version::VERSION,
};

pub struct Transcript {
    pub id: String,
    pub path: PathBuf,
    pub messages: Vec<Value>,
    launch: Kind,
}

impl Transcript {
    /// `continued` takes up the newest conversation of this folder, if there is one.
    pub fn open(launch: Kind, continued: bool) -> io::Result<Self> {
        let project =
            env::current_dir()?.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let folder = settings::folder().join("projects").join(project);
        fs::create_dir_all(&folder)?;
        // A name is the time of its start, so the greatest is the newest.
        let earlier = fs::read_dir(&folder)?.flatten().map(|entry| entry.path()).max().filter(|_| continued);
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let path = earlier.unwrap_or_else(|| folder.join(format!("{now:032x}.jsonl")));
        let text = fs::read_to_string(&path).unwrap_or_default();
        let rows = text.lines().flat_map(serde_json::from_str::<Value>);
        let id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { id, messages: rows.map(|mut row| row["message"].take()).collect(), path, launch })
    }

    pub fn user(&mut self, text: &str, mode: Mode) -> io::Result<Value> {
        self.append("user", json!(text), json!({"permissionMode": mode.name()}))
    }

    pub fn assistant(&mut self, content: &[Value]) -> io::Result<Value> {
        self.append("assistant", json!(content), json!({}))
    }

    pub fn result(&mut self, call: &Call, settled: Option<&Settled>, output: &Output) -> io::Result<Value> {
        let row = settled.map_or(json!({}), decision_fields);
        let (Ok(text) | Err(text)) = output;
        let block = json!({"type": "tool_result", "tool_use_id": call.id, "is_error": output.is_err(), "content": text});
        self.append("user", json!([block]), row)
    }

    /// Returns the row.
    fn append(&mut self, role: &str, content: Value, mut row: Value) -> io::Result<Value> {
        let entrypoint = if self.launch == Kind::Print { "sdk-cli" } else { "cli" };
        row["type"] = role.into();
        row["message"] = json!({"role": role, "content": content});
        row["sessionId"] = self.id.as_str().into();
        row["version"] = VERSION.into();
        row["entrypoint"] = env::var("CLAUDE_CODE_ENTRYPOINT").unwrap_or(entrypoint.into()).into();
        row["timestamp"] = humantime::format_rfc3339_millis(SystemTime::now()).to_string().into();
        if self.launch == Kind::Background {
            row["sessionKind"] = "bg".into();
        }
        OpenOptions::new()
            .create(true)
            .append(true)
            .open(&self.path)?
            .write_all(format!("{row}\n").as_bytes())?;
        self.messages.push(row["message"].clone());
        Ok(row)
    }
}

/// The fields of a result's row that say who decided.
fn decision_fields(settled: &Settled) -> Value {
    let (source, reason, denial) = match settled.by {
        Decider::Rule => ("config", "rule", Some("permission-rule")),
        Decider::Hook => ("hook", "hook", Some("permission-rule")),
        Decider::Mode => ("config", "mode", Some("permission-rule")),
        Decider::Nobody => ("config", "mode", Some("user-rejected")),
        Decider::Classifier => ("config", "classifier", Some("automode-blocked")),
        Decider::NoVerdict => ("config", "classifier", Some("automode-parsing-error")),
        Decider::Person => ("user_temporary", "other", Some("user-rejected")),
    };
    let decision = if settled.refusal.is_some() { "reject" } else { "accept" };
    let mut row =
        json!({"permissionDecision": {"decision": decision, "source": source, "reasonType": reason}});
    if let Some(denial) = denial.filter(|_| settled.refusal.is_some()) {
        row["toolDenialKind"] = denial.into();
    }
    row
}
