//! Keeps the bulky parts of cells in a temporary file, for the formats that show them one cell at a time.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{LazyLock, Mutex, PoisonError};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::record::{Cell, Moment, Spooled};

/// It has no name, and goes with the process. None where it cannot be made.
static FILE: LazyLock<Option<Mutex<File>>> = LazyLock::new(|| tempfile::tempfile().ok().map(Mutex::new));

/// The timeline, the rerun command, and each call's input and screen.
type Parts = (Vec<Moment>, Option<String>, Vec<(Value, Option<String>)>);

impl Spooled {
    /// None where the file cannot take them, so that they must stay in memory.
    pub(crate) fn save(cell: &Cell) -> Option<Self> {
        let calls = Vec::from_iter(cell.calls.iter().map(|call| (&call.input, &call.screen)));
        let bytes = serde_json::to_vec(&(&cell.timeline, &cell.rerun, calls)).ok()?;
        let mut file = FILE.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
        let start = file.seek(SeekFrom::End(0)).ok()?;
        file.write_all(&bytes).ok().map(|()| Self { start, length: bytes.len() })
    }

    fn load(self) -> io::Result<Parts> {
        let mut file =
            FILE.as_ref().ok_or(io::ErrorKind::NotFound)?.lock().unwrap_or_else(PoisonError::into_inner);
        let mut bytes = vec![0; self.length];
        file.seek(SeekFrom::Start(self.start)).and_then(|_| file.read_exact(&mut bytes))?;
        Ok(serde_json::from_slice(&bytes)?)
    }
}

impl Cell {
    /// The cell with the parts that have been spooled.
    pub(crate) fn whole(&self) -> io::Result<Cow<'_, Self>> {
        let Some(spooled) = self.spooled else { return Ok(Cow::Borrowed(self)) };
        let (timeline, rerun, calls) = spooled.load()?;
        let mut cell = Self { timeline, rerun, spooled: None, ..self.clone() };
        cell.calls.iter_mut().zip(calls).for_each(|(call, parts)| (call.input, call.screen) = parts);
        Ok(Cow::Owned(cell))
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let whole = self.whole().map_err(serde::ser::Error::custom)?;
        Self::serialize(&whole, serializer)
    }
}

impl<'de> Deserialize<'de> for Cell {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer)
    }
}
