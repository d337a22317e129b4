//! Messages on standard error.

use std::io::Write;

use permatrix_reports::inert;

/// Prints a message as text. Where standard error is full or closed, the command goes on without it.
pub fn notice(message: &str) {
    let _ = writeln!(anstream::stderr(), "{}", inert::block(message));
}
