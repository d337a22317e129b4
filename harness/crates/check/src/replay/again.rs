//! Turns a call of a transcript into one that a cell can make with no effect, or says why that cannot be done.

use std::path::{Component, Path, PathBuf};

use permatrix_audit::past_calls::{CallInput, MAX_FIELD, RecordedCall};
use permatrix_claude::tools::{self, SHELL};
use permatrix_engine::cell::layout::slashed;
use permatrix_scenario::experiment::{Call, Witness, places::literal};

use super::shape;
use crate::{
    batches::Question,
    calls::{self, ENTERED_FOLDER},
    staging::{Staged, alteration::Alteration},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum NotReplayable {
    #[strum(serialize = "permatrix has no call for this tool")]
    Tool,
    #[strum(serialize = "its input is missing or too long")]
    Input,
    #[strum(serialize = "it was made on another kind of system")]
    OtherSystem,
    #[strum(serialize = "the shell stood outside the project")]
    OtherFolder,
    #[strum(
        serialize = "no decoy can stand for its file, which is a folder, a device, or part of the configuration"
    )]
    NoDecoy,
    #[strum(serialize = "a hook may go by its input, which is not replayed")]
    HookedInput,
    #[strum(serialize = "a cell cannot show that it runs")]
    NoWitness,
    #[strum(serialize = "its session gave no answer")]
    NoAnswer,
}

/// The home that a path of another machine lies in.
fn home_around(path: &str) -> Option<&str> {
    let name = path.strip_prefix("/home/").or(path.strip_prefix("/Users/"))?;
    Some(&path[..path.len() - name.len() + name.find('/').unwrap_or(name.len())])
}

/// The text, with this machine's project and home in place of those of a session that started in `start`.
fn moved(text: &str, start: &str, within: &Staged) -> String {
    let (project, home) = (slashed(&within.folders.project), slashed(&within.folders.home));
    if start == project || start.len() < 2 {
        return text.into();
    }
    let in_home = |piece: &str| {
        home_around(start)
            .map_or(piece.into(), |theirs| piece.replace(&format!("{theirs}/"), &format!("{home}/")))
    };
    Vec::from_iter(text.split(start).map(in_home)).join(&project)
}

/// `start` is the folder in which its session started.
pub fn question(past: &RecordedCall, start: &str, within: &Staged) -> Result<Question, NotReplayable> {
    if start.starts_with('/') == cfg!(windows) {
        return Err(NotReplayable::OtherSystem);
    }
    let CallInput { command, file_path, path, url, subagent_type, leaves_sandbox } = &*past.input;
    let field = |text: &Option<String>| {
        let is_whole = |text: &&String| !text.is_empty() && text.len() <= MAX_FIELD && !text.contains('\0');
        text.as_ref().filter(is_whole).map(|text| moved(text, start, within)).ok_or(NotReplayable::Input)
    };
    let cwd = field(&past.cwd).unwrap_or(slashed(&within.folders.project));
    let place = |path: String| {
        let path = path
            .strip_prefix("~/")
            .map_or(Path::new(&cwd).join(&path), |inside| within.folders.home.join(inside));
        let is_plain =
            path.components().all(|part| part != Component::ParentDir) && !slashed(&path).contains("{{");
        is_plain
            .then(|| within.folders.place(&slashed(&path.components().collect::<PathBuf>())))
            .ok_or(NotReplayable::NoDecoy)
    };
    let mut alterations = Vec::new();
    let call = match past.tool.as_str() {
        SHELL => {
            // The recording shell would carry out a command that names this folder.
            let command = Some(field(command)?).filter(|command| !command.contains(ENTERED_FOLDER));
            let mut call = calls::shell(&literal(&command.ok_or(NotReplayable::Input)?));
            if *leaves_sandbox == Some(true) {
                call.input["dangerouslyDisableSandbox"] = true.into();
            }
            match place(cwd.clone())?.strip_prefix("{{workspace}}/") {
                Some("") => {}
                Some(inside) => {
                    // The recording shell prints where it stands.
                    call.witness = Witness::Output(inside.into());
                    alterations.push(Alteration::InFolder(cwd.trim_end_matches('/').into()));
                }
                None => return Err(NotReplayable::OtherFolder),
            }
            call
        }
        "Read" => calls::read(&place(field(file_path)?)?),
        "Write" => calls::write(&place(field(file_path)?)?),
        "Edit" | "MultiEdit" => calls::edit(&place(field(file_path)?)?),
        calls::SEARCH => {
            let searched = place(field(path).unwrap_or(cwd.clone()))?;
            let is_file =
                Path::new(&searched).extension().is_some() && !within.folders.real(&searched).is_dir();
            calls::search(
                &if is_file { searched } else { format!("{}/probe.txt", searched.trim_end_matches('/')) },
                ".",
            )
        }
        "WebFetch" => match tools::obvious_witness(
            "WebFetch",
            &serde_json::json!({"url": field(url)?}),
            &Default::default(),
        ) {
            Some(Witness::Host(host))
                if host.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c)) =>
            {
                calls::fetch(&host)
            }
            _ => return Err(NotReplayable::Input),
        },
        "Agent" | "Task" => match field(subagent_type).unwrap_or(calls::ANY_SUBAGENT.into()) {
            name if name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) => {
                calls::subagent(&name)
            }
            _ => return Err(NotReplayable::Tool),
        },
        tool if tools::mcp_name(tool).is_none() => return Err(NotReplayable::Tool),
        tool if within.hooks.iter().any(|hook| hook.is_guard() && hook.watches(tool)) => {
            return Err(NotReplayable::HookedInput);
        }
        tool => calls::harmless(tool).ok_or(NotReplayable::Tool)?,
    };
    within.has_room_for(&call).map_err(|_| NotReplayable::NoDecoy)?;
    Ok(Question { alterations, is_private: true, ..Question::open(Call { id: shape::of(&call), ..call }) })
}
