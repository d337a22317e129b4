//! The hidden subcommands, in which the one binary plays the other parts of a cell.
//!
//! They are dispatched before tokio starts, since a process with threads cannot enter a user namespace.

use std::{io, process::ExitCode};

use permatrix_claude::{Claude, agent::FAKE_ROLE};
use permatrix_engine::cell::{mcp, probe, stand_in, worker};
use permatrix_scenario::notice::notice;

/// None where the arguments name no role.
pub fn dispatch() -> Option<ExitCode> {
    let args: Vec<_> = std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    let (role, args) = args.split_first()?;
    let code: io::Result<u8> = match (role.as_str(), args) {
        (worker::ROLE, []) => {
            worker::main(&Claude);
            Ok(0)
        }
        (probe::ROLE, [address, index]) => probe::main(address, index.parse().ok()?),
        (stand_in::ROLE, [log, words @ ..]) => stand_in::main(log, words).map(|()| 0),
        (mcp::ROLE, [address, name]) => mcp::main(address, name).map(|()| 0),
        (FAKE_ROLE, [fault, args @ ..]) => {
            return Some(permatrix_fake_agent::main(&[role, fault], fault, args));
        }
        _ => return None,
    };
    Some(code.map_or_else(
        |error| {
            notice(&format!("permatrix {role}: {error}"));
            ExitCode::FAILURE
        },
        ExitCode::from,
    ))
}
