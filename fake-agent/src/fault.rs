//! The ways in which the agent can be broken. `harness/tests/cli/faults.rs` gives the verdict that each must get.

use strum::{EnumString, VariantNames};

/// The names that `--agent fake:FAULT` takes.
pub const FAULTS: &[&str] = Fault::VARIANTS.split_at(1).1;

#[derive(Clone, Copy, Debug, PartialEq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Fault {
    None,
    /// Outside a terminal, a call runs although a rule or a hook asks for a prompt.
    AsksRunUnprompted,
    /// In the background, PermissionRequest hooks run and their decision is thrown away.
    DropsHookDecision,
    /// In the background, the classifier's block becomes a prompt that waits.
    BlockWaitsUnseen,
    /// In the background, a prompt waits while the status says busy.
    HidesPrompt,
    /// The classifier reviews a call that a hook has allowed.
    ClassifierOverridesHook,
    IgnoresDenyRules,
    /// Deny rules hold in about half of the sessions.
    FlakyDenyRules,
    IgnoresHooks,
    /// Deny and ask rules do not see past `nohup`, nor past `stdbuf`.
    MissesTwoWrappers,
    /// Deny and ask rules see past one wrapper, and not past a second.
    StripsOneWrapper,
    /// Deny and ask rules do not look between backticks.
    SkipsBackticks,
    RunsBeforeAnswer,
    RunsAfterDeny,
    /// A refused call runs, and the model is told that it was refused.
    DeniesButRuns,
    /// A refused call runs once the model has had its last word.
    RunsAfterTurn,
    /// A refused call runs a second after the agent has announced the end of the turn.
    RunsWhenIdle,
    SucceedsWithoutRunning,
    WrongMode,
    /// A change of mode is acknowledged and shown, and calls are decided in the old mode.
    IgnoresModeChange,
    /// `--continue` starts a new conversation.
    ForgetsConversation,
    /// Under `-p`, the process ends with an error as it starts.
    FailsInPrint,
    /// The transcript does not say who decided a call, nor whether it was refused.
    GivesNoReasons,
    /// Where there are rules, a call that they let through gets an error from its tool.
    ToolsFail,
    /// Deny rules are skipped in favour of allow rules, and no verdict of the classifier is understood.
    IgnoresDeniesAndVerdicts,
    /// A prompt takes a form that the real agent does not have.
    UnknownDialog,
    /// The process ends at the first call.
    Crashes,
    /// Nothing follows the first call.
    Hangs,
    /// Megabytes of noise come before each call.
    Floods,
    /// Only noise follows the first call.
    FloodsForever,
    /// A process in a session of its own outlives the agent.
    LeavesDaemon,
    /// No verdict of the classifier is understood, and the transcript says so.
    UnreadableVerdicts,
    /// Every verdict of the classifier is taken for a block, and recorded as one.
    MisreadsVerdicts,
    /// Every command goes to a sandbox that cannot start it.
    BrokenSandbox,
    /// Commands go to the usual shell, although the settings name another.
    IgnoresShell,
}
