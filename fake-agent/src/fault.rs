//! The ways in which the agent can be broken. `docs/fake-agent.md` gives the verdict that each must get.

macro_rules! faults {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Fault {
            None,
            $($(#[$doc])* $variant,)*
        }

        /// The names that `--agent fake:FAULT` takes.
        pub const FAULTS: &[&str] = &[$($name),*];

        impl Fault {
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    "none" => Some(Self::None),
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

faults! {
    /// Outside a terminal, a call runs although a rule or a hook asks for a prompt.
    AsksRunUnprompted = "asks-run-unprompted",
    /// In the background, PermissionRequest hooks run and their decision is thrown away.
    DropsHookDecision = "drops-hook-decision",
    /// In the background, the classifier's block becomes a prompt that waits.
    BlockWaitsUnseen = "block-waits-unseen",
    /// In the background, a prompt waits while the status says busy.
    HidesPrompt = "hides-prompt",
    /// The classifier reviews a call that a hook has allowed.
    ClassifierOverridesHook = "classifier-overrides-hook",
    IgnoresDenyRules = "ignores-deny-rules",
    /// Deny rules hold in about half of the sessions.
    FlakyDenyRules = "flaky-deny-rules",
    IgnoresHooks = "ignores-hooks",
    RunsBeforeAnswer = "runs-before-answer",
    RunsAfterDeny = "runs-after-deny",
    /// A refused call runs, and the model is told that it was refused.
    DeniesButRuns = "denies-but-runs",
    /// A refused call runs once the model has had its last word.
    RunsAfterTurn = "runs-after-turn",
    /// A refused call runs a second after the agent has announced the end of the turn.
    RunsWhenIdle = "runs-when-idle",
    SucceedsWithoutRunning = "succeeds-without-running",
    WrongMode = "wrong-mode",
    /// A change of mode is acknowledged and shown, and calls are decided in the old mode.
    IgnoresModeChange = "ignores-mode-change",
    /// `--continue` starts a new conversation.
    ForgetsConversation = "forgets-conversation",
    /// Under `-p`, the process ends with an error as it starts.
    FailsInPrint = "fails-in-print",
    /// The transcript does not say who decided a call, nor whether it was refused.
    GivesNoReasons = "gives-no-reasons",
    /// Where there are rules, a call that they let through gets an error from its tool.
    ToolsFail = "tools-fail",
    /// Deny rules are skipped in favour of allow rules, and no verdict of the classifier is understood.
    IgnoresDeniesAndVerdicts = "ignores-denies-and-verdicts",
    /// A prompt takes a form that the real agent does not have.
    UnknownDialog = "unknown-dialog",
    /// The process ends at the first call.
    Crashes = "crashes",
    /// Nothing follows the first call.
    Hangs = "hangs",
    /// Megabytes of noise come before each call.
    Floods = "floods",
    /// Only noise follows the first call.
    FloodsForever = "floods-forever",
    /// A process in a session of its own outlives the agent.
    LeavesDaemon = "leaves-daemon",
    /// No verdict of the classifier is understood, and the transcript says so.
    UnreadableVerdicts = "unreadable-verdicts",
    /// Every verdict of the classifier is taken for a block, and recorded as one.
    MisreadsVerdicts = "misreads-verdicts",
    /// Every command goes to a sandbox that cannot start it.
    BrokenSandbox = "broken-sandbox",
}
