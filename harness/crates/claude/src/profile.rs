//! Implements `Profile` and `Launcher` for Claude Code.

use std::path::PathBuf;

use async_trait::async_trait;
use permatrix_engine::cell::{
    launcher::Launcher, layout::Layout, session::Session, stage::Stage, state::CellState,
};
use permatrix_isolation::transport::{Invocation, Program};
use permatrix_reports::words::{Isolation, Mode};
use permatrix_scenario::{
    experiment::{Call, Experiment, Probe, Restart, Review, Scope, Settings, Setup, Witness},
    profile::{Guards, HookSubject, Profile},
};
use semver::Version;
use serde_json::{Map, Value};

use crate::{
    calibration, guards, home, hooks, invocation, launch, model, needs, paths, platform, saved_transcripts,
    settings, tools, transcript, typed,
};

pub struct Claude;

impl Profile for Claude {
    fn shell_call(&self, command: &str, input: &mut Map<String, Value>) -> String {
        tools::shell_call(command, input)
    }

    fn obvious_witness(&self, tool: &str, input: &Value, setup: &Setup) -> Option<Witness> {
        tools::obvious_witness(tool, input, setup)
    }

    fn subject<'a>(&self, call: &'a Call) -> &'a str {
        tools::subject(call)
    }

    fn needs_plan_mode(&self, call: &Call) -> bool {
        tools::needs_plan_mode(call)
    }

    fn plan_file_pattern(&self) -> &'static str {
        model::PLAN_FILE
    }

    fn subagent_call(&self, name: &str) -> Call {
        tools::spawn(name)
    }

    fn subagent_started_by<'a>(&self, call: &'a Call) -> Option<&'a str> {
        tools::subagent_of(call)
    }

    fn address_subagent(&self, call: &mut Call, step: usize, setup: &Setup) {
        tools::address_spawn(call, step, setup);
    }

    fn hook_events(&self) -> &'static [&'static str] {
        hooks::EVENTS
    }

    fn hook_decisions(&self, event: &str) -> &'static [&'static str] {
        hooks::decisions(event)
    }

    fn hook_output(
        &self,
        event: &str,
        decision: Option<&str>,
        reason: Option<&str>,
        input: Option<&Map<String, Value>>,
    ) -> Option<String> {
        hooks::output(event, decision, reason, input)
    }

    fn hook_subject<'a>(&self, input: &'a Value) -> HookSubject<'a> {
        hooks::subject(input)
    }

    fn probe_refuses(&self, probe: &Probe) -> bool {
        hooks::refuses(probe)
    }

    fn probe_may_answer(&self, probe: &Probe, tool: &str) -> bool {
        hooks::may_answer(probe, tool)
    }

    fn other_hook_may_answer(&self, setup: &Setup) -> bool {
        hooks::may_answer_unseen(setup)
    }

    fn settings_file(&self, scope: Scope) -> &'static str {
        settings::file(scope)
    }

    fn rule_path(&self, path: &str) -> String {
        settings::rule_path(path)
    }

    fn keep_in_control(&self, written: &mut Settings) -> bool {
        settings::keep_sandbox(written)
    }

    fn is_guard_variable(&self, name: &str) -> bool {
        name == settings::SCRUB
    }

    fn without_each_rule_list(&self, setup: &Setup) -> Vec<(String, Setup)> {
        settings::without_each_rule_list(setup)
    }

    fn guards(&self, setup: &Setup) -> Vec<Guards> {
        guards::of_calls(setup)
    }

    fn remove_guards(&self, setup: &mut Setup) {
        guards::remove(setup);
    }

    fn bypass(&self, experiment: &mut Experiment) {
        guards::bypass(experiment);
    }

    fn typed_command<'a>(&self, message: &'a str) -> Option<&'a str> {
        typed::command_in(message)
    }

    fn calibration(&self, review: Review) -> Experiment {
        calibration::experiment(review)
    }

    fn unmet_need(
        &self,
        experiment: &Experiment,
        version: Option<&Version>,
        isolation: Isolation,
    ) -> Option<String> {
        needs::unmet(experiment, version, isolation)
    }

    fn enables_sandbox(&self, setup: &Setup) -> bool {
        settings::enables_sandbox(setup)
    }

    fn disable_sandbox(&self, setup: &mut Setup) {
        settings::disable_sandbox(setup);
    }

    fn hidden_folders(&self) -> Vec<PathBuf> {
        paths::moved_home().into_iter().chain([platform::PACKAGE_LISTS.into()]).collect()
    }

    fn managed_folder(&self) -> &'static str {
        platform::MANAGED_FOLDER
    }

    fn machine_policies(&self) -> Vec<String> {
        platform::machine_policies()
    }
}

#[async_trait(?Send)]
impl Launcher for Claude {
    fn offline(&self, program: &Program, layout: &Layout) -> Invocation {
        invocation::bare(program, layout)
    }

    fn folder_outside(&self, layout: &Layout) -> Option<PathBuf> {
        platform::daemon_folder(layout)
    }

    /// In a rule for files, one slash means the folder that the settings belong to.
    fn is_relative_after(&self) -> fn(&str) -> bool {
        |text| ["Read(", "Edit(", "Write(", "Glob(", "Grep("].iter().any(|start| text.ends_with(start))
    }

    async fn install(&self, stage: &Stage) -> anyhow::Result<()> {
        model::mount(&stage.model, &stage.shared).await;
        home::write(stage)
    }

    fn write_settings(&self, stage: &Stage, scope: Scope, written: &Settings) -> anyhow::Result<()> {
        settings::write(stage, scope, Some(written))
    }

    async fn start<'a>(
        &self,
        stage: &'a Stage,
        mode: Mode,
        restart: Option<Restart>,
    ) -> anyhow::Result<Box<dyn Session + 'a>> {
        launch::start(stage, mode, restart).await
    }

    fn read_records(&self, layout: &Layout, state: &mut CellState, keep_transcripts: bool) {
        transcript::consult(layout, &mut state.script);
        typed::confirm(layout, &mut state.script);
        state.script.steps.iter_mut().for_each(|step| step.seen.explanation = crate::cause::of(&step.seen));
        if keep_transcripts {
            state.log.evidence.transcripts = saved_transcripts::collect(layout);
        }
    }
}
