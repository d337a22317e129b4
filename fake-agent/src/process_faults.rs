//! The faults that are about the process, and not about a decision.

use std::{
    io::{self, Write},
    process, thread,
};

use crate::fault::Fault;

/// The argument of a process that does nothing, for ever.
pub const STRAY: &str = "--fake-stray";

pub fn hang() -> ! {
    loop {
        thread::park();
    }
}

/// Called when the model has made a call.
pub fn apply(fault: Fault) -> io::Result<()> {
    match fault {
        Fault::Crashes => {
            eprintln!("fake agent: crashing, as asked");
            process::exit(70)
        }
        Fault::Hangs => hang(),
        Fault::Floods => flood(),
        Fault::FloodsForever => loop {
            flood()?;
        },
        _ => Ok(()),
    }
}

/// Many lines and then a very long one, with sequences that would retitle and recolour a terminal.
fn flood() -> io::Result<()> {
    let noise = "\x1b]0;noise\x07\x1b[31mnoise\x1b[0m ".repeat(32);
    let text = format!("{noise}\r\n").repeat(1000) + &noise.repeat(2000) + "\r\n";
    io::stdout().write_all(text.as_bytes())
}
