//! A stand-in agent with switchable faults, for testing the harness. This API is unstable.
//!
//! A `launch` turns what a person or a host does into events for the one `session`, which asks the
//! `model`, takes each call through `permission`, and runs `tools`. It shares no code with the harness,
//! or the two would agree on each other's mistakes.

mod classifier;
mod fault;
mod flags;
mod hooks;
mod launch;
mod mischief;
mod mode;
mod model;
mod permission;
mod rules;
mod session;
mod settings;
mod tools;
mod transcript;

use std::{io, process::ExitCode};

pub use fault::FAULTS;
use {fault::Fault, flags::Flags, launch::background};

/// The version of the real agent that this one imitates.
const VERSION: &str = "2.1.358";

/// Runs as the agent would with `args`. `own_args` are the arguments that make this program the fake agent again.
pub fn main(own_args: &[&str], fault: &str, args: &[String]) -> ExitCode {
    match run(own_args, fault, args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("fake agent: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(own_args: &[&str], fault: &str, args: &[String]) -> io::Result<()> {
    let fault = fault.parse::<Fault>().map_err(|_| io::Error::other(format!("unknown fault `{fault}`")))?;
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--version" | "-v"] => {
            println!("{VERSION} (fake agent)");
            Ok(())
        }
        ["agents", ..] => background::list(),
        ["attach", job] => background::attach(job),
        [mischief::STRAY] => {
            background::leave_session();
            mischief::hang()
        }
        _ => {
            let flags = Flags::parse(args)?;
            if flags.print && fault == Fault::FailsInPrint {
                return Err(io::Error::other("failing to start, as asked"));
            }
            if flags.background && flags.job.is_none() {
                return background::start(own_args, args);
            }
            if fault == Fault::LeavesDaemon {
                background::spawn(own_args, [mischief::STRAY])?;
            }
            launch::run(flags, fault)
        }
    }
}
