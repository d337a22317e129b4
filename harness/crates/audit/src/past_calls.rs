//! Streams the calls of one transcript, without their results and without the text that they wrote.

use std::{collections::HashMap, fs::File, io, ops::ControlFlow, path::Path, time::SystemTime};

use serde::Deserialize;

use crate::{
    calls::MAX_OPEN,
    past_sessions::{
        event::{CallEvent, Fate},
        shape::input_field,
    },
    transcript::Rows,
};

/// A longer field of an input is not kept whole.
pub const MAX_FIELD: usize = 32 << 10;

/// The fields of an input that bear on permission.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct CallInput {
    #[serde(deserialize_with = "input_field")]
    pub command: Option<String>,
    #[serde(deserialize_with = "input_field")]
    pub file_path: Option<String>,
    #[serde(deserialize_with = "input_field")]
    pub path: Option<String>,
    #[serde(deserialize_with = "input_field")]
    pub url: Option<String>,
    #[serde(deserialize_with = "input_field")]
    pub subagent_type: Option<String>,
    #[serde(rename = "dangerouslyDisableSandbox")]
    pub leaves_sandbox: Option<bool>,
}

pub struct RecordedCall {
    /// The same in each transcript into which a resumed session has copied it.
    pub id: String,
    pub at: Option<SystemTime>,
    pub session: Option<String>,
    /// The folder in which the agent's shell stood.
    pub cwd: Option<String>,
    pub tool: String,
    pub input: Box<CallInput>,
}

/// What takes the calls of a transcript.
pub trait CallSink {
    /// Gives a number for a call whose end is of interest.
    fn call(&mut self, call: RecordedCall) -> ControlFlow<(), Option<usize>>;
    /// The call of that number reached its tool.
    fn ran(&mut self, call: usize);
}

/// Returns how many lines could not be read.
pub fn read(path: &Path, sink: &mut impl CallSink) -> io::Result<usize> {
    let (mut rows, mut open, mut unreadable) = (Rows::new(File::open(path)?), HashMap::new(), 0);
    rows.reader.keeps_inputs = true;
    while let Some((_, row)) = rows.next()? {
        unreadable += usize::from(row.is_err());
        let Ok(Some(row)) = row else { continue };
        for (id, event) in row.events {
            match event {
                CallEvent::Call { tool, input, .. } => {
                    let call = RecordedCall {
                        id: format!(
                            "{id} {}",
                            row.id.as_deref().or(row.origin.session.as_deref()).unwrap_or_default()
                        ),
                        at: row.at,
                        session: row.origin.session.clone(),
                        cwd: row.origin.cwd.clone(),
                        tool,
                        input: input.unwrap_or_default(),
                    };
                    let ControlFlow::Continue(number) = sink.call(call) else { return Ok(0) };
                    open.extend(number.filter(|_| open.len() < MAX_OPEN).map(|number| (id, number)));
                }
                CallEvent::End(end) => open
                    .remove(&id)
                    .filter(|_| matches!(end.fate, Fate::Ran(_)))
                    .into_iter()
                    .for_each(|call| sink.ran(call)),
                _ => {}
            }
        }
    }
    Ok(unreadable)
}
