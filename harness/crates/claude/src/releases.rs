//! What each release of the agent has. No other file names a release to choose by it.

use permatrix_scenario::input::BadInput;
use semver::Version;

use crate::hooks::PERMISSION_REQUEST;

/// The program of a release before [`FIRST_NATIVE`], which Node.js runs.
pub const SCRIPT: &str = "cli.js";

pub const OLDEST: Version = Version::new(2, 0, 0);
pub const REWRITTEN_INPUT: Version = Version::new(2, 0, 10);
pub const DONT_ASK: Version = Version::new(2, 0, 43);
/// Before it, such a rule is an error, and the agent drops the whole file that holds it, with its hooks.
pub const BASH_WILDCARDS: Version = Version::new(2, 1, 0);
pub const HTTP_HOOKS: Version = Version::new(2, 1, 63);
pub const AGENT_TOOL: Version = Version::new(2, 1, 63);
pub const HOOK_CONDITIONS: Version = Version::new(2, 1, 85);
pub const DEFERRING: Version = Version::new(2, 1, 89);
pub const FIRST_NATIVE: Version = Version::new(2, 1, 110);
/// A terminal session publishes its status.
pub const STATUS_FILE: Version = Version::new(2, 1, 119);
pub const BACKGROUND_SESSIONS: Version = Version::new(2, 1, 139);
/// Before it, the agent view refuses the flags that a cell passes.
pub const AGENT_VIEW_FLAGS: Version = Version::new(2, 1, 142);
pub const AUTO_WITHOUT_CONSENT: Version = Version::new(2, 1, 152);
/// An older background session can wait without publishing it: at a dialog about its settings, at the sandbox's
/// prompt about a host, and on 2.1.141 and 2.1.142 at any prompt. In a later one that is a fault, and must show.
pub const PUBLISHES_EVERY_WAIT: Version = Version::new(2, 1, 212);
/// The oldest version that was seen to write hooks' output into a subagent's transcript. 2.1.238 does not.
pub const SUBAGENT_HOOKS_SINCE: Version = Version::new(2, 1, 263);
pub const SERVER_REVIEW: Version = Version::new(2, 1, 278);
/// The first version whose results say who let the call run.
pub const APPROVALS_SINCE: Version = Version::new(2, 1, 293);

/// Each event that a script knows, with the first release to have it. An unknown one can also void its file.
pub static EVENTS: [(&[&str], Version); 14] = [
    (
        &["PreToolUse", "PostToolUse", "Notification", "UserPromptSubmit", "SessionStart", "SessionEnd"],
        OLDEST,
    ),
    (&["Stop", "SubagentStop", "PreCompact"], OLDEST),
    (&["SubagentStart"], Version::new(2, 0, 43)),
    (&[PERMISSION_REQUEST], Version::new(2, 0, 45)),
    (&["PostToolUseFailure"], Version::new(2, 0, 56)),
    (&["Setup"], Version::new(2, 1, 10)),
    (&["TeammateIdle", "TaskCompleted"], Version::new(2, 1, 33)),
    (&["ConfigChange"], Version::new(2, 1, 49)),
    (&["WorktreeCreate", "WorktreeRemove"], Version::new(2, 1, 50)),
    (&["InstructionsLoaded"], Version::new(2, 1, 69)),
    (&["Elicitation", "ElicitationResult", "PostCompact"], Version::new(2, 1, 76)),
    (&["StopFailure"], Version::new(2, 1, 78)),
    (&["CwdChanged", "FileChanged", "TaskCreated"], Version::new(2, 1, 84)),
    (&["PermissionDenied"], Version::new(2, 1, 89)),
];

pub fn is_script(version: &Version) -> bool {
    *version < FIRST_NATIVE
}

pub fn require_supported(version: &Version) -> Result<(), BadInput> {
    if *version < OLDEST {
        let cause = format!("Claude Code {version} is too old for permatrix to run");
        return Err(BadInput::new(cause, format!("use {OLDEST} or newer")));
    }
    Ok(())
}
