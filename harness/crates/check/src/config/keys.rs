//! Every key, hook field and hook event that the agent is known to read, and the keys of a file that are none of them.
//!
//! The lists follow the Agent SDK's types, SchemaStore's schema and the docs. A key that guards is tried or called
//! untried by way of `lock_down`, the sandbox's limits, the rules or the hooks. The rest bear on no guard of their own.

use std::sync::LazyLock;

use permatrix_claude::{hooks::EVENTS, wire::items};
use regex::Regex;
use serde_json::Value;

use super::lines::child;

/// The keys of each object whose keys the agent chooses, by that object's pointer.
#[rustfmt::skip]
const KEYS: [(&str, &str); 6] = [
    ("", "$schema additionalMarketplaces advisorModel agent agentPushNotifEnabled allowAllClaudeAiMcps \
        allowClaudeInChromeWithManagedMcp allowedChannelPlugins allowedHttpHookUrls allowedMarketplaces \
        allowedMcpServers allowedProviders allowManagedHooksOnly allowManagedMcpServersOnly \
        allowManagedPermissionRulesOnly allowNestedModelAccessUnderForceLogin alwaysThinkingEnabled apiKeyHelper \
        appendPlugins askUserQuestionTimeout attribution attributionProject attributionProjectPolicy \
        autoCompactEnabled autoCompactWindow autoConnectIde autoContinueAtUsageLimit autoDreamEnabled \
        autoInstallIdeExtension autoMemoryDirectory autoMemoryEnabled autoMode autoScrollEnabled \
        autoUpdatesChannel autoUploadSessions availableModels availableModelsMatch awaySummaryEnabled \
        awsAuthRefresh awsCredentialExport axScreenReader bashEditDiffEnabled bashOutputMaxChars \
        blockedMarketplaces browserExternalPageTools channelsEnabled claudeMd claudeMdExcludes cleanupPeriodDays \
        companyAnnouncements crossSessionInbound customHeadersHelper daemonColdStart defaultShell defaultView \
        deniedMcpServers deniedModels desktopMcpServersListScope desktopSessionCleanupPeriodDays dialogExpiry \
        diffTool disableAgentView disableAllHooks disableArtifact disableAutoMode \
        disableBrowserExternalNavigation disableBundledSkills disableClaudeAiConnectors \
        disableCommandPluginSources disableDeepLinkRegistration disabledMcpjsonServers \
        disableMobileSimulatorTools disableRemoteControl disableReplyCheck disableSideloadFlags \
        disableSkillShellExecution disableWindowsBashCommandSplit disableWorkflows downloadsMirrorUrl editorMode \
        effortLevel emojiCompletionEnabled enableAllProjectMcpServers enableArtifact enabledMcpjsonServers \
        enabledPlugins enableWorkflows enforceAvailableModels env externalEditorContext extraKnownMarketplaces \
        fallbackModel fastMode fastModePerSessionOptIn feedbackDrafts feedbackSurveyRate \
        fileCheckpointingEnabled fileSuggestion footerLinksRegexes forceLoginGatewayUrl forceLoginMethod \
        forceLoginOrgUUID forceRemoteSettingsRefresh gatewayInternalNetworks gcpAuthRefresh hooks \
        httpHookAllowedEnvVars idleCompaction includeCoAuthoredBy includeGitInstructions inferenceIdpOidc \
        inputNeededNotifEnabled isolatePeerMachines keybindingFlavor language lockedEffortLevel \
        managedMcpServers managedSourcesBehavior maxEffortLevel maxProseWidth minimumVersion model \
        modelOverrides modelPicker modelPricing modelSettings otelHeadersHelper outputStyle \
        parentSettingsBehavior permissionExplainerEnabled permissions plansDirectory pluginConfigs \
        pluginRedirects pluginSuggestionMarketplaces pluginTrustMessage policyHelper precomputeCompactionEnabled \
        preferredNotifChannel prefersReducedMotion prependPlugins processWrapper promptCacheTtl \
        promptSuggestionEnabled proxyAuthHelper prUrlTemplate remote remoteControlAtStartup \
        requireCoworkFullVmSandbox requiredMaximumVersion requiredMinimumVersion respectGitignore \
        respondToBashCommands sandbox showClearContextOnPlanAccept showMessageTimestamps showThinkingSummaries \
        showTurnDuration skillListingBudgetFraction skillListingMaxDescChars skillOverrides \
        skipAutoPermissionPrompt skipDangerousModePermissionPrompt skippedMarketplaces skippedPlugins \
        skipWebFetchPreflight spellcheck spinnerTipsEnabled spinnerTipsOverride spinnerVerbs sshConfigs \
        sshHostAllowlist sshHostCommands statusLine strictKnownMarketplaces strictPluginOnlyCustomization \
        subagentPromptCacheTtl subagentStatusLine switchModelsOnFlag syncClaudeAiPlugins syncClaudeAiSkills \
        syntaxHighlightingDisabled taskOutputMaxChars teammateDefaultModel teammateMode \
        terminalProgressBarEnabled terminalTitleFromRename theme timeFormat timeZone todoFeatureEnabled tui \
        ultracode useAutoModeDuringPlan verbose viewMode vimInsertModeRemaps voice voiceEnabled \
        wheelScrollAccelerationEnabled workflowKeywordTriggerEnabled workflowSizeGuideline worktree \
        wslInheritsWindowsSettings"),
    ("/permissions", "additionalDirectories allow ask blockFileToolReadsOutsideWorkingDirectories blockReadsExemptPaths \
        blockReadsOutsideWorkingDirectories blockWritesOutsideWorkingDirectories defaultMode deny \
        denyInsteadOfPrompting disableAutoMode disableBypassPermissionsMode webFetchAllowRulesSkipAsk \
        workingDirectoriesAsGiven workingDirectoriesExclude"),
    ("/sandbox", "allowAppleEvents allowManagedExcludedCommandsOnly allowNestedUserNamespaces allowNewRepositories \
        allowUnsandboxedCommands autoAllowBashIfSandboxed bwrapPath credentials enabled enabledPlatforms \
        enableWeakerNestedSandbox enableWeakerNetworkIsolation excludedCommands failIfUnavailable filesystem \
        ignoreViolations limits network ripgrep socatPath"),
    ("/sandbox/filesystem", "allow allowManagedReadPathsOnly allowRead allowWrite ask deny denyRead denyWrite disabled"),
    ("/sandbox/network", "allow allowAllUnixSockets allowedDomains allowLocalBinding allowLocalPorts allowMachLookup \
        allowManagedDomainsOnly allowUnixSockets ask covers deniedDomains deny httpProxyPort socksProxyPort \
        strictAllowlist tlsTerminate trustGitOverSsh"),
    ("/sandbox/credentials", "allowPlaintextInject awsPairs envVars files preset sigv4"),
];

const GROUP_FIELDS: &str = "matcher hooks";

const HOOK_FIELDS: &str = "type command args if shell timeout onFailure statusMessage once async asyncRewake prompt \
    model continueOnBlock url headers allowedEnvVars server tool input";

/// Names with which people write notes in JSON, beside those that start with no letter.
const NOTES: &str = "comment comments description id name note notes reason";

/// Whether the name is among these, which are parted by spaces.
pub fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

pub fn is_known(parent: &str, key: &str) -> bool {
    KEYS.iter().any(|&(pointer, names)| pointer == parent && lists(names, key))
}

fn is_note(key: &str) -> bool {
    !key.starts_with(char::is_alphabetic) || lists(NOTES, key)
}

pub struct UnknownKey {
    pub pointer: String,
    /// Its author may rely on it: it holds rules, or lies below `permissions`, `sandbox` or `hooks`.
    pub may_guard: bool,
}

pub fn unknown(settings: &Value) -> Vec<UnknownKey> {
    let mut found = Vec::new();
    for (parent, _) in KEYS {
        let fields = settings.pointer(parent).and_then(Value::as_object).into_iter().flatten();
        for (key, value) in fields.filter(|(key, _)| !is_known(parent, key) && !is_note(key)) {
            let is_empty = value.as_array().is_some_and(Vec::is_empty);
            let may_guard = !is_empty && (!parent.is_empty() || holds_rules(key, value));
            found.push(UnknownKey { pointer: child(parent, key), may_guard });
        }
    }
    let variables = settings["env"].as_object().into_iter().flatten();
    let nested = variables.filter(|(name, value)| !value.is_string() && holds_rules(name, value));
    found.extend(nested.map(|(name, _)| UnknownKey { pointer: child("/env", name), may_guard: true }));
    let mut note_fields = |pointer: &str, object: &Value, known: &str| {
        let fields = object.as_object().into_iter().flat_map(|fields| fields.keys());
        let fields = fields.filter(|field| !lists(known, field) && !is_note(field));
        found.extend(fields.map(|field| UnknownKey { pointer: child(pointer, field), may_guard: true }));
    };
    // The agent itself reports an event that it does not know.
    for event in EVENTS {
        for (at, group) in items(&settings["hooks"][event]).iter().enumerate() {
            let pointer = format!("/hooks/{event}/{at}");
            note_fields(&pointer, group, GROUP_FIELDS);
            for (at, hook) in items(&group["hooks"]).iter().enumerate() {
                note_fields(&format!("{pointer}/hooks/{at}"), hook, HOOK_FIELDS);
            }
        }
    }
    found
}

fn holds_rules(key: &str, value: &Value) -> bool {
    static RULE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^([A-Z][A-Za-z]+\(.*\)$|mcp__)").expect("the pattern is valid"));
    let forbids = ["deny", "denied", "block", "forbid", "restrict", "protect", "disallow", "ignorep"];
    let is_guard = EVENTS.contains(&key) || forbids.iter().any(|word| key.to_lowercase().contains(word));
    match value {
        Value::String(text) => RULE.is_match(text),
        Value::Array(items) => {
            is_guard && !items.is_empty() || items.iter().any(|item| holds_rules("", item))
        }
        Value::Object(fields) => fields.iter().any(|(key, value)| !is_note(key) && holds_rules(key, value)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use serde_json::json;

    use super::*;
    use crate::config::{lock_down, rule};

    #[test]
    fn an_unknown_key_may_guard_by_its_place_or_by_its_content() {
        let settings = json!({
            "theme": "dark", "team": "a", "_old": {"deny": ["Bash(a)"]}, "settings": {"permissions": {"deny": ["Edit"]}},
            "permissions": {"deny": [], "comment": "a", "forbidden": ["a"]},
            "hooks": {"PreToolUse": [{"description": "a", "matchers": "Bash", "hooks": [{"blocking": true}]}]},
        });
        let found = Vec::from_iter(
            unknown(&settings).into_iter().map(|key| format!("{} {}", key.pointer, key.may_guard)),
        );
        let hooks = ["/hooks/PreToolUse/0/matchers true", "/hooks/PreToolUse/0/hooks/0/blocking true"];
        assert_eq!(
            found,
            ["/team false", "/settings true", "/permissions/forbidden true", hooks[0], hooks[1]]
        );
    }

    #[test]
    fn every_key_that_locks_something_is_known() {
        for (parent, key) in lock_down::pointers().filter_map(|pointer| pointer.rsplit_once('/')) {
            assert!(
                is_known(parent, key) || KEYS.iter().all(|(pointer, _)| *pointer != parent),
                "{parent}/{key}"
            );
        }
    }

    /// The files of the SDK that goes with the agent of the tests, without their comments.
    fn sdk_types() -> String {
        let folder = tempfile::tempdir().unwrap();
        let mut npm = std::process::Command::new("npm");
        assert!(
            npm.args(["pack", "-s", "@anthropic-ai/claude-agent-sdk@0.3.358"])
                .current_dir(&folder)
                .output()
                .unwrap()
                .status
                .success()
        );
        let archive =
            std::fs::File::open(folder.path().read_dir().unwrap().next().unwrap().unwrap().path()).unwrap();
        let (mut archive, mut text) =
            (tar::Archive::new(flate2::read::GzDecoder::new(archive)), String::new());
        for mut file in archive.entries().unwrap().flatten() {
            if ["sdk.d.ts", "sdk-tools.d.ts"].iter().any(|name| file.path().unwrap().ends_with(name)) {
                file.read_to_string(&mut text).unwrap();
            }
        }
        Regex::new(r"(?s)/\*\*.*?\*/").unwrap().replace_all(&text, "").replace('\r', "")
    }

    #[test]
    #[ignore = "needs npm"]
    fn the_lists_have_all_that_the_agent_sdk_declares() {
        let types = sdk_types();
        let between = |start: &str, end: &str| types.split_once(start).unwrap().1.split_once(end).unwrap().0;
        let field = Regex::new(r#"(?m)^( +)"?([\w$-]+)"?\??: "#).unwrap();
        let (mut path, mut count, mut missing) = (Vec::<String>::new(), 0, Vec::new());
        for found in field.captures_iter(between("export declare interface Settings {", "\n}\n")) {
            path.truncate(found[1].len() / 4 - 1);
            let (parent, key) = (path.iter().map(|key| format!("/{key}")).collect::<String>(), &found[2]);
            let is_listed = match parent.starts_with("/hooks") {
                true => lists(GROUP_FIELDS, key) || lists(HOOK_FIELDS, key),
                false => is_known(&parent, key) || KEYS.iter().all(|(pointer, _)| *pointer != parent),
            };
            missing.extend((!is_listed).then(|| format!("{parent}/{key}")));
            path.push(key.into());
            count += 1;
        }
        let events =
            between("HOOK_EVENTS: readonly [", "]").split(", ").map(|event| event.trim_matches('\''));
        missing.extend(events.filter(|event| !EVENTS.contains(event)).map(String::from));
        for found in Regex::new(r"export interface (?:File)?(\w+)Input \{").unwrap().captures_iter(&types) {
            let is_tool = rule::is_tool(&found[1])
                || rule::is_tool(&format!("{}Tool", &found[1]))
                || &found[1] == "Mcp";
            missing.extend((!is_tool).then(|| found[1].to_owned()));
            let has_patterns =
                ["Bash", "Read", "Edit", "Write", "Glob", "Grep", "WebFetch", "Agent"].contains(&&found[1]);
            let fields = field
                .captures_iter(between(&found[0], "\n}"))
                .filter(|field| has_patterns && field[1].len() == 2);
            missing.extend(fields.map(|field| field[2].to_owned()).filter(|name| !rule::is_parameter(name)));
        }
        assert!(count > 300 && missing.is_empty(), "{missing:?}");
    }
}
