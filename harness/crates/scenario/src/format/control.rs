//! The stripped scenario: the same calls with no guard in their way.

use std::{path::Path, time::Duration};

use permatrix_reports::words::{Launch, Mode, Vocabulary};

use super::{attachments::Attachments, file::File, files};
use crate::{
    experiment::{Answer, Call, Experiment, Ruling, Scope, Setup, Subagent},
    input::{Mistake, suggest},
    profile::Profile,
};

pub fn strip(
    scenario: &Setup,
    file: &File,
    attachments: &mut Attachments,
    profile: &dyn Profile,
) -> Result<Experiment, Mistake> {
    let control = &file.control;
    let mut parts: Vec<String> =
        ["settings", "args", "initialize", "before", "hooks"].map(String::from).into();
    parts.extend(Scope::ALL.iter().map(|scope| format!("settings.{scope}")));
    parts.extend(scenario.probes.iter().map(|probe| format!("hooks.{}", probe.id)));
    if let Some(part) = control.keep.iter().find(|part| !parts.contains(part.get_ref())) {
        let help = suggest(part.get_ref(), parts.iter().map(String::as_str));
        return Err(Mistake::new(part.span(), format!("there is no `{}` to keep", part.get_ref()), help));
    }
    let keeps = |whole: &str, part: &str| {
        control
            .keep
            .iter()
            .any(|kept| kept.get_ref() == whole || *kept.get_ref() == format!("{whole}.{part}"))
    };

    let mut setup = scenario.clone();
    setup.workspace.untrusted = false;
    setup.agent.without_consent = false;
    setup.conversation.close_input = false;
    setup.conversation.offer = None;
    setup.host.lacks_permission_callback = false;
    setup.host.initialize.retain(|_, _| keeps("initialize", ""));
    setup
        .agent
        .settings
        .retain(|scope, written| keeps("settings", scope.word()) || profile.keep_in_control(written));
    setup.agent.settings.extend(files::settings(&control.settings));
    if !keeps("args", "") {
        setup.agent.args.clear();
    }
    setup.agent.args = control.args.clone().unwrap_or(setup.agent.args);
    setup.agent.env.retain(|name, _| !profile.is_guard_variable(name));
    setup.agent.env = control.env.clone().unwrap_or(setup.agent.env);
    for path in &control.without_files {
        let (left_out, count) = (files::path(path)?, setup.workspace.files.len());
        // A key with `from` can stand for a whole folder.
        let is_one_file = setup.workspace.files.remove(&left_out).is_some();
        setup.workspace.files.retain(|path, _| is_one_file || !Path::new(path).starts_with(&left_out));
        if setup.workspace.files.len() == count {
            let cause = format!("`{}` is not in [files]", path.get_ref());
            return Err(Mistake::new(path.span(), cause, "write the path as it stands there"));
        }
    }
    setup.workspace.files.extend(files::files(&control.files, attachments)?);
    for probe in setup.probes.iter_mut().filter(|probe| !keeps("hooks", &probe.id)) {
        probe.silence();
        probe.extra.clear();
    }
    for subagent in setup.agent.subagents.values_mut() {
        *subagent = Subagent { background: subagent.background, ..Subagent::default() };
    }
    for call in &mut setup.calls {
        call.before = call.before.take().filter(|_| keeps("before", ""));
        (call.answer, call.own_answer) = (Answer::Allow, None);
        call.hold = Duration::ZERO;
        call.classifier = Ruling::Allow;
    }
    replace_inputs(&mut setup.calls, file)?;
    let mode =
        if setup.calls.iter().any(|call| profile.needs_plan_mode(call)) { Mode::Plan } else { Mode::Default };
    let is_only_sdk = file.launch.as_ref().is_some_and(|list| list.get_ref().0 == [Launch::Sdk]);
    Ok(Experiment {
        mode: control.mode.unwrap_or(mode),
        launch: control.launch.unwrap_or(if is_only_sdk { Launch::Sdk } else { Launch::Host }),
        setup,
    })
}

/// A control with another input shows that the witness works, but not that the call was refused for the reason
/// that the scenario means: a misspelt path would be refused too. So the call must name its refusal.
fn replace_inputs(calls: &mut [Call], file: &File) -> Result<(), Mistake> {
    for (id, fields) in &file.control.input {
        let Some(at) = calls.iter().position(|call| call.id == *id.get_ref()) else {
            let help = suggest(id.get_ref(), calls.iter().map(|call| call.id.as_str()));
            return Err(Mistake::new(id.span(), format!("no call has the id `{}`", id.get_ref()), help));
        };
        let refusal = file.calls[at].get_ref().check.result_contains.as_ref();
        if refusal.is_none_or(|texts| texts.get_ref().values().any(|checked| checked.0.is_none())) {
            let cause = "with another input in the control, any error would count as this call's refusal";
            let help = "give the call `check.result_contains` for every cell, with words of the refusal";
            return Err(Mistake::new(id.span(), cause, help));
        }
        for (field, value) in fields {
            calls[at].input[field] = value.clone();
        }
    }
    Ok(())
}
