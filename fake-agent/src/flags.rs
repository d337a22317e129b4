//! The command line of a session.

use std::io;

use crate::mode::Mode;

/// Tells the daemon which background job it is.
pub const JOB: &str = "--fake-job";

#[derive(Default)]
pub struct Flags {
    pub message: Option<String>,
    pub print: bool,
    pub host: bool,
    pub asks_host: bool,
    pub hook_events: bool,
    pub background: bool,
    pub job: Option<String>,
    pub continued: bool,
    pub mode: Option<Mode>,
    /// A file, or JSON.
    pub settings: Option<String>,
    pub sources: Option<String>,
    pub allowed: Vec<String>,
    pub disallowed: Vec<String>,
}

impl Flags {
    /// A flag that is not imitated is refused, so that no scenario passes by having it ignored.
    pub fn parse(args: &[String]) -> io::Result<Self> {
        let mut flags = Self::default();
        let mut args = args.iter().cloned().peekable();
        while let Some(arg) = args.next() {
            let mut value = || args.next().ok_or_else(|| io::Error::other(format!("{arg} needs a value")));
            match arg.as_str() {
                "-p" | "--print" => flags.print = true,
                "--bg" => flags.background = true,
                "-c" | "--continue" => flags.continued = true,
                "--include-hook-events" => flags.hook_events = true,
                "--dangerously-skip-permissions" => flags.mode = Some(Mode::Bypass),
                "--allow-dangerously-skip-permissions" | "--strict-mcp-config" | "--verbose" => {}
                "--input-format" => flags.host = value()? == "stream-json",
                "--permission-mode" => flags.mode = Some(Mode::named(&value()?)?),
                "--settings" => flags.settings = Some(value()?),
                "--setting-sources" => flags.sources = Some(value()?),
                JOB => flags.job = Some(value()?),
                "--permission-prompt-tool" => flags.asks_host = value()? == "stdio",
                "--model" | "--output-format" => drop(value()?),
                "--allowedTools" | "--disallowedTools" => {
                    let list =
                        if arg == "--allowedTools" { &mut flags.allowed } else { &mut flags.disallowed };
                    list.extend(std::iter::from_fn(|| args.next_if(|next| !next.starts_with('-'))));
                }
                _ if arg.starts_with('-') => return Err(io::Error::other(format!("unknown option {arg}"))),
                _ => flags.message = Some(arg),
            }
        }
        Ok(flags)
    }
}
