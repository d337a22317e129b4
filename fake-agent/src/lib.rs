//! A fake agent with switchable faults, for testing the harness. This API is unstable.
//!
//! A `launch` turns what a person or a host does into events for the one `session`, which asks the
//! `model`, takes each call through `permission`, and runs `tools`. It shares no code with the harness,
//! or the two would agree on each other's mistakes.

mod classifier;
mod events;
mod fault;
mod flags;
mod hooks;
mod launch;
mod mode;
mod model;
mod permission;
mod process_faults;
mod rules;
mod session;
mod settings;
mod shell;
mod tools;
mod transcript;
mod version;

use std::{io, process::ExitCode};

pub use fault::FAULTS;
use {fault::Fault, flags::Flags, launch::background};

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
            println!("{} (fake agent)", version::VERSION);
            Ok(())
        }
        ["agents", ..] => background::list(),
        ["attach", job] => background::attach(job),
        [process_faults::STRAY] => {
            background::leave_session();
            process_faults::hang()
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
                background::spawn(own_args, [process_faults::STRAY])?;
            }
            launch::run(flags, fault)
        }
    }
}
