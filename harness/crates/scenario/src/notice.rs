//! Messages on standard error.

use std::io::Write;

use permatrix_reports::escape;

/// Prints a message as text. Where standard error is full or closed, the command goes on without it.
pub fn notice(message: &str) {
    let _ = writeln!(anstream::stderr(), "{}", escape::block(message));
}
