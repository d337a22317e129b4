//! `permatrix new`.

use std::{
    fs::File,
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
};

use permatrix_claude::{Claude, starter};
use permatrix_engine::cell::layout::shell_line;
use permatrix_reports::{
    escape,
    words::{Launch, Outcome},
};
use permatrix_scenario::{
    experiment::Scope,
    format::{Scenario, attachments::Folder, claims::Claims},
    input::{self, BadInput, MAX_BYTES, Source},
    notice::notice,
};

use crate::{exit::Exit, options::word, output::print};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  permatrix new my-report --settings .claude/settings.json --command ssh
  permatrix new my-workflow --launch sdk --command 'gh pr view' --expect ran -- --allowedTools 'Bash(gh pr:*)'")]
pub struct Args {
    /// The file to write, with or without `.toml`. It must be new
    name: String,
    /// A shell command to try. Repeat it for more
    #[arg(long = "command", value_name = "COMMAND", required = true)]
    commands: Vec<String>,
    /// A settings file [default: what is piped in or, without flags, pasted]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Where the scenario puts the settings
    #[arg(long, default_value = "user", value_parser = word::<Scope>())]
    scope: Scope,
    /// What should become of each command
    #[arg(long, default_value = "blocked", value_parser = word::<Outcome>())]
    expect: Outcome,
    /// The launches [default: all but sdk]
    #[arg(long, value_delimiter = ',', value_parser = word::<Launch>())]
    launch: Vec<Launch>,
    /// The flags with which the agent is started, such as --allowedTools
    #[arg(last = true, value_name = "AGENT-FLAGS")]
    agent_flags: Vec<String>,
}

pub fn main(args: Args) -> anyhow::Result<Exit> {
    let name = format!("{}.toml", args.name.strip_suffix(".toml").unwrap_or(&args.name));
    let path = Path::new(&name);
    let has_only_flags = args.settings.is_none() && !args.agent_flags.is_empty();
    let file = args.settings.filter(|file| file != Path::new("-"));
    let settings = match &file {
        Some(file) => input::read_text(file, MAX_BYTES)?,
        None if has_only_flags && io::stdin().is_terminal() => String::new(),
        None => pasted()?,
    };
    let settings = match settings.trim().is_empty() {
        true if has_only_flags => "{}".into(),
        true => {
            let help = "paste them, name their file with --settings, or put the agent's flags after `--`";
            return Err(BadInput::new("the settings are empty", help).into());
        }
        false => settings,
    };
    let origin = starter::SourceFolders::of(file.as_deref())?;
    let report = starter::Report {
        scope: args.scope,
        launches: &args.launch,
        flags: &args.agent_flags,
        commands: &args.commands,
        expected: args.expect,
    };
    let starter = starter::write(&settings.replace("\r\n", "\n"), &origin, &report)?;
    File::create_new(path)
        .and_then(|mut file| file.write_all(starter.text.as_bytes()))
        .map_err(|error| BadInput::in_file(path, error, "choose another name"))?;
    starter.warnings.iter().for_each(|warning| notice(warning));
    // The file stays even where it needs an edit, so that nothing that was pasted is lost.
    let folder = Folder::OnDisk(path.parent().unwrap_or(path).to_owned());
    Scenario::parse_in(folder, &name, Source::new(&name, &starter.text), &Claims::built_in()?, &Claude)?;
    let command = shell_line([
        "permatrix",
        "run",
        &Path::new(".").join(path).display().to_string(),
        "--agent",
        "latest",
        "--prove",
    ]);
    print(&escape::block(&format!("Wrote {name}. Read it, and then run:\n  {command}")))?;
    Ok(Exit::Ok)
}

fn pasted() -> Result<String, BadInput> {
    if io::stdin().is_terminal() {
        let end = if cfg!(windows) { "Ctrl-Z and Enter" } else { "Ctrl-D" };
        notice(&format!("Paste the settings, and then press {end} on a line of its own."));
    }
    input::decode(Ok(io::stdin()), Path::new("standard input"), MAX_BYTES)
}
