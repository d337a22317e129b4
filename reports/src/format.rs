//! The version and the size limit of `results.json`, and the ways in which a file can miss them.

/// The version of the format that this release writes, and the newest that it reads.
pub const FORMAT: u32 = 1;

/// The largest results file that is read.
pub const MAX_BYTES: u64 = 512 << 20;

/// Why a text is not a record that this release can read. It reads well after the file's name and a colon.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("the file is empty")]
    Empty,
    #[error("the file is larger than the limit of {} MiB on a results file", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the file is truncated: its JSON breaks off at line {line}")]
    Truncated { line: usize },
    #[error("not a permatrix results file: it is not JSON ({0})")]
    NotJson(String),
    #[error("not a permatrix results file: it has no `format` number")]
    Foreign,
    #[error("the file has the newer format {0}, and this permatrix reads format {FORMAT}: upgrade permatrix")]
    Newer(u64),
    #[error("not a valid permatrix results file: {0}")]
    Invalid(String),
}
