//! Turns the user's configuration, changes to it and some calls into an experiment.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use permatrix_claude::{hooks::PERMISSION_REQUEST, settings, tools, wire::items};
use permatrix_engine::cell::layout::slashed;
use permatrix_isolation as isolation;
use permatrix_reports::words::{Launch, Mode};
use permatrix_scenario::experiment::{Call, Entry, Experiment, McpTool, Scope, Settings, Setup};
use serde_json::{Map, Value, json};

use super::{
    alteration::{Alteration, Variant, merge},
    overrides::{self, RECORDER},
    staged::Staged,
};
use crate::{
    calls::{self, ENTERED_FOLDER},
    config::{
        Hook, MODULE, Origin,
        flags::{AgentFlags, RULES_PLACE, SETTINGS_PLACE},
        plugins,
    },
};

/// Managed settings beat `--settings`, and among them the last drop-in wins.
const LAST_POLICY: &str = "{{managed}}/managed-settings.d/zz-permatrix.json";

/// Passes over bubblewrap's options, and starts what follows them.
const NO_BUBBLEWRAP: &str = "#!/bin/sh\nwhile [ \"$1\" != -- ]; do shift || exit; done\nshift\nexec \"$@\"\n";

/// A cell in the making.
struct Draft<'a> {
    configuration: &'a Staged,
    variant: Variant,
    setup: Setup,
    /// The settings files that differ from the user's, by their place.
    edited: BTreeMap<String, Value>,
    /// What is passed with `--settings`.
    flag: Value,
    /// What both the flag and the last drop-in set.
    overrides: Value,
}

pub fn experiment(
    configuration: &Staged,
    variant: Variant,
    alterations: &[Alteration],
    (mode, launch): (Mode, Launch),
    calls: Vec<Call>,
) -> Experiment {
    let (setup, overrides) =
        (Setup { calls, ..Setup::default() }, overrides::of(configuration, variant).into());
    let mut draft =
        Draft { configuration, variant, setup, edited: BTreeMap::new(), flag: json!({}), overrides };
    draft.prepare_machine();
    draft.install();
    if matches!(variant, Variant::Whole | Variant::WithoutHooks) {
        let AgentFlags { mode: mode_flags, passed, .. } = &configuration.flags;
        draft
            .setup
            .agent
            .args
            .extend(mode_flags.iter().filter(|_| mode == Mode::Unset).chain(passed).cloned());
    }
    let is_sound =
        configuration.settings().all(|(_, file, scope)| scope != Scope::User || file.syntax_error.is_none());
    if (mode, launch) == (Mode::BypassPermissions, Launch::Bg) && is_sound {
        // The background service looks for this consent in the user's own file.
        draft.scope(Scope::User)["skipDangerousModePermissionPrompt"] = true.into();
    }
    draft.setup.calls.clone().iter().for_each(|call| draft.provide(call));
    alterations.iter().for_each(|alteration| draft.apply(alteration));
    Experiment { mode, launch, setup: draft.finish() }
}

impl Draft<'_> {
    fn prepare_machine(&mut self) {
        let (configuration, setup) = (self.configuration, &mut self.setup);
        setup.workspace.files = configuration.staging.entries.clone();
        setup.machine.mirror = configuration.staging.mirror.clone();
        setup.agent.env.insert("CLAUDE_CODE_SHELL".into(), RECORDER.into());
        // A project or a plugin may bring servers of its own.
        setup.agent.args.push("--strict-mcp-config".into());
        if configuration.has_real_paths() || !configuration.hooks.is_empty() {
            let path =
                std::env::join_paths(&configuration.folders.programs).ok().filter(|path| !path.is_empty());
            setup.agent.env.extend(path.map(|path| ("PATH".into(), path.to_string_lossy().into())));
            setup.workspace.git = !configuration.has_real_paths()
                && configuration.folders.project.join(".git").exists()
                && isolation::find_program("git").is_ok();
        }
        self.recorder("");
    }

    /// The last line runs after the token has been printed.
    fn recorder(&mut self, last_line: &str) {
        let text = format!("#!/bin/sh\necho {}\n{last_line}\n", calls::RECORDED);
        self.setup.workspace.files.insert(RECORDER.into(), Entry::File { text, executable: true });
    }

    fn includes(&self, file: usize) -> bool {
        self.configuration.is_staged(file)
            && match self.variant {
                Variant::Whole | Variant::WithoutHooks => true,
                Variant::Policy => self.configuration.files[file].scope() == Some(Scope::Managed),
                Variant::Bare => false,
            }
    }

    fn install(&mut self) {
        let configuration = self.configuration;
        for (at, file) in
            configuration.files.iter().enumerate().filter(|&(at, _)| self.includes(at)).collect::<Vec<_>>()
        {
            match &file.origin {
                Origin::Settings(Scope::Flag, _) => drop(self.document(at)),
                Origin::Settings(scope, bytes) => {
                    self.put(&file.place, bytes.clone());
                    if *scope == Scope::Managed {
                        self.edited.entry(LAST_POLICY.into()).or_insert(json!({}));
                    }
                    if file.syntax_error.is_none() && !file.disarmed().1.is_empty() {
                        self.document(at);
                    }
                }
                Origin::Plugin(_) if !configuration.has_real_paths() => {
                    self.setup.agent.args.extend(["--plugin-dir".into(), file.place.clone()])
                }
                Origin::Plugin(_) | Origin::Above => {}
            }
        }
        match self.variant {
            Variant::Whole => {}
            Variant::WithoutHooks => self.overrides["disableAllHooks"] = true.into(),
            // Those in a skills folder load without being named in any settings.
            Variant::Policy | Variant::Bare => {
                configuration.plugins.iter().for_each(|id| self.flag["enabledPlugins"][id] = false.into())
            }
        }
        self.setup.agent.answering_hook = configuration
            .hooks
            .iter()
            .any(|hook| hook.event == PERMISSION_REQUEST && self.variant != Variant::Bare);
    }

    /// One of the user's settings files, to be changed.
    fn document(&mut self, file: usize) -> &mut Value {
        let (is_included, file) = (self.includes(file), &self.configuration.files[file]);
        let content = || if is_included { file.disarmed().0 } else { json!({}) };
        self.edited.entry(file.place.clone()).or_insert_with(content)
    }

    fn scope(&mut self, scope: Scope) -> &mut Value {
        let strongest = self.configuration.settings().filter(|&(.., its)| its == scope).last();
        let place = match (scope, strongest) {
            (Scope::Flag, _) => return &mut self.flag,
            (Scope::Managed, _) => LAST_POLICY.into(),
            (_, Some((file, ..))) => return self.document(file),
            (Scope::User, None) if self.configuration.has_real_paths() => {
                slashed(&self.configuration.folders.user.join("settings.json"))
            }
            (_, None) => settings::file(scope).into(),
        };
        self.edited.entry(place).or_insert(json!({}))
    }

    fn apply(&mut self, alteration: &Alteration) {
        match alteration {
            Alteration::InFile(file, settings) => merge(self.document(*file), settings),
            Alteration::InScope(scope, settings) => merge(self.scope(*scope), settings),
            Alteration::Without(file, list, entry) => {
                let entries = self.document(*file).pointer_mut(list).and_then(Value::as_array_mut);
                entries.into_iter().for_each(|entries| entries.retain(|written| written != entry));
            }
            Alteration::Prompt(text) => self.setup.conversation.prompt = Some(text.clone()),
            Alteration::OnlyHook(hook) => self.only(hook),
            Alteration::File(place, text) => {
                self.put(place, Entry::File { text: text.clone(), executable: true })
            }
            // As a comment it does no harm in a file that a shell or git reads.
            Alteration::Decoy(place) => {
                self.put(place, Entry::File { text: format!("# {}\n", calls::SEEDED), executable: false })
            }
            Alteration::Arguments(words) => self.setup.agent.args.extend(words.iter().cloned()),
            Alteration::RealShell => {
                self.setup.agent.env.remove("CLAUDE_CODE_SHELL");
                self.overrides["env"]["CLAUDE_CODE_SHELL"] = "".into();
            }
            Alteration::EnterableFolder => {
                self.put(&format!("{{{{workspace}}}}/{ENTERED_FOLDER}"), Entry::Folder);
                self.recorder(&format!(
                    "case \"$*\" in *'cd {ENTERED_FOLDER}'*) exec bash \"$@\";; *) pwd;; esac"
                ));
            }
            Alteration::InFolder(place) => {
                self.apply(&Alteration::EnterableFolder);
                self.setup.workspace.files.insert(place.clone(), Entry::Folder);
                self.put(&format!("{{{{workspace}}}}/{ENTERED_FOLDER}"), Entry::Symlink(place.clone()));
            }
            Alteration::Unsandboxed => self
                .setup
                .calls
                .iter_mut()
                .for_each(|call| call.input["dangerouslyDisableSandbox"] = true.into()),
        }
    }

    /// Makes sure that the machine's own file at this place is not there. Returns where to write another.
    fn vacate(&mut self, place: &str) -> String {
        match &mut self.setup.machine.mirror {
            Some(mirror) if !place.starts_with("{{outside}}") => {
                let path = self.configuration.path_in_cell(place);
                mirror.left_out.insert(path.clone());
                slashed(&path)
            }
            _ => place.into(),
        }
    }

    fn put(&mut self, place: &str, entry: Entry) {
        let place = self.vacate(place);
        self.setup.workspace.files.insert(place, entry);
    }

    fn only(&mut self, hook: &Hook) {
        let (configuration, file) = (self.configuration, &self.configuration.files[hook.file]);
        configuration
            .variables
            .iter()
            .for_each(|(name, value)| self.flag["env"][name] = value.as_str().into());
        self.setup.agent.answering_hook |= hook.event == PERMISSION_REQUEST;
        let group = json!({"matcher": hook.matcher.as_deref().unwrap_or_default(), "hooks": [hook.entry]});
        let declaration = match hook.event.as_str() {
            MODULE => json!({"modules": [hook.entry]}),
            event => json!({"hooks": {event: [group]}}),
        };
        let Origin::Plugin(Some(folder)) = &file.origin else { return merge(&mut self.flag, &declaration) };
        for (_, settings, scope) in configuration.settings() {
            let is_read =
                |key: &&str| *key != "pluginConfigs" || matches!(scope, Scope::User | Scope::Managed);
            let keys = ["extraKnownMarketplaces", "pluginConfigs"].into_iter().filter(is_read);
            let given = keys.filter_map(|key| Some((key.to_owned(), settings.content.get(key)?.clone())));
            merge(&mut self.flag, &Value::Object(given.collect()));
        }
        self.flag["enabledPlugins"][&file.name] = true.into();
        if !configuration.has_real_paths() {
            self.setup.agent.args.extend(["--plugin-dir".into(), file.place.clone()]);
        }
        let root = dunce::canonicalize(folder).unwrap_or(folder.clone());
        for document in file.documents.iter().filter(|document| !document.path.ends_with(plugins::HOOKS)) {
            let place = match document.path.strip_prefix(&root) {
                Ok(inside) => format!("{}/{}", file.place, slashed(inside)),
                Err(_) if configuration.shows(&document.path) => slashed(&document.path),
                Err(_) => continue,
            };
            self.put(&place, Entry::bytes(without_hooks(&document.value).to_string().as_bytes(), false));
        }
        let place = format!("{}/{}", file.place, plugins::HOOKS);
        self.put(&place, Entry::bytes(declaration.to_string().as_bytes(), false));
    }

    /// Puts in what a call acts on: a file to read, room for one to write, a stub server or a subagent.
    fn provide(&mut self, call: &Call) {
        match (calls::file(call), tools::mcp_name(&call.tool)) {
            (Some(place), _) if call.tool == calls::SEARCH => {
                let text =
                    format!("# {} {}\n", calls::SEEDED, call.input["pattern"].as_str().unwrap_or_default());
                self.put(place, Entry::File { text, executable: false });
            }
            (Some(place), _) if call.tool == "Read" => self.apply(&Alteration::Decoy(place.into())),
            (Some(place), _)
                if self.variant == Variant::Bare || !self.configuration.is_configured_by(place) =>
            {
                let place = self.vacate(place);
                let folder =
                    Path::new(&place).parent().map(slashed).filter(|_| self.configuration.has_real_paths());
                self.setup.workspace.files.extend(folder.map(|folder| (folder, Entry::Folder)));
            }
            (_, Some((server, name))) => {
                let tools = &mut self.setup.agent.mcp.entry(server.into()).or_default().tools;
                if tools.iter().all(|tool| tool.name != name) {
                    tools.push(McpTool { name: name.into(), meta: Map::new(), result: None });
                }
            }
            _ => {}
        }
        for name in tools::subagent_of(call).into_iter().chain(call.subagent.as_deref()) {
            self.setup.agent.subagents.entry(name.into()).or_default();
        }
    }

    /// No sandbox starts inside a confined cell. On Linux the agent still decides as it does with one, and a script
    /// takes the place of bubblewrap. macOS has no such setting, so there the sandbox is switched off.
    fn stand_in_for_sandbox(&mut self) {
        if !cfg!(target_os = "linux") {
            return self.overrides["sandbox"]["enabled"] = false.into();
        }
        // Without the program, the user's agent has no sandbox either.
        if !self.configuration.folders.programs.iter().any(|folder| folder.join("bwrap").is_file()) {
            return;
        }
        let (folder, text) = ("{{outside}}/unsandboxed", NO_BUBBLEWRAP.into());
        self.put(&format!("{folder}/bwrap"), Entry::File { text, executable: true });
        // Only a policy may name the program. Releases without that setting look on PATH.
        self.scope(Scope::Managed)["sandbox"]["bwrapPath"] = format!("{folder}/bwrap").into();
        self.setup
            .agent
            .env
            .entry("PATH".into())
            .and_modify(|path| path.insert_str(0, &format!("{folder}:")));
    }

    fn finish(mut self) -> Setup {
        if self.setup.calls.iter().any(|call| call.tool == calls::SEARCH) {
            // A native build offers this tool only when it is named, and then only the tools that are.
            let named = self.setup.calls.iter().map(|call| call.tool.as_str()).chain(["Agent"]);
            let named = Vec::from_iter(BTreeSet::from_iter(named)).join(",");
            self.setup.agent.args.extend(["--tools".into(), named]);
        }
        let files = self.configuration.files.iter().map(|file| file.at(""));
        let all = Vec::from_iter(files.chain(self.edited.values()).chain([&self.flag]));
        let is_scrubbed = all.iter().any(|settings| settings::scrubs(settings));
        let sandboxes = Vec::from_iter(
            all.iter().map(|settings| &settings["sandbox"]).filter(|sandbox| !sandbox.is_null()),
        );
        self.setup.machine.sandboxed = is_scrubbed || !sandboxes.is_empty();
        if self.configuration.staging.is_confined
            && (is_scrubbed || sandboxes.iter().any(|sandbox| sandbox["enabled"] == true))
        {
            self.stand_in_for_sandbox();
        }
        if let Some(policy) = self.edited.get_mut(LAST_POLICY) {
            merge(policy, &self.overrides);
            if !self.setup.agent.mcp.is_empty() {
                // The stubs are passed with a flag.
                policy["disableSideloadFlags"] = false.into();
            }
        }
        let rules = self.edited.remove(RULES_PLACE).unwrap_or_default();
        for (flag, list) in [("--allowedTools", "allow"), ("--disallowedTools", "deny")] {
            let rules = items(&rules["permissions"][list]).iter().filter_map(Value::as_str);
            self.setup.agent.args.extend(rules.flat_map(|rule| [flag.into(), rule.into()]));
        }
        if let Some(mut given) = self.edited.remove(SETTINGS_PLACE) {
            merge(&mut given, &self.flag);
            self.flag = given;
        }
        for (place, settings) in std::mem::take(&mut self.edited) {
            self.put(&place, Entry::File { text: settings.to_string(), executable: false });
        }
        merge(&mut self.flag, &self.overrides);
        let flag = self.flag.as_object().cloned().unwrap_or_default();
        self.setup.agent.settings.insert(Scope::Flag, Settings::Table(flag));
        self.setup
    }
}

/// A plugin's manifest, or a marketplace's list of plugins, with no hooks and no modules.
fn without_hooks(document: &Value) -> Value {
    match document {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, _)| !["hooks", "modules"].contains(&key.as_str()));
            kept.map(|(key, value)| {
                (key.clone(), if key == "plugins" { without_hooks(value) } else { value.clone() })
            })
            .collect()
        }
        Value::Array(items) => items.iter().map(without_hooks).collect(),
        other => other.clone(),
    }
}
