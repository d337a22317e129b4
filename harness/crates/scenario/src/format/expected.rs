//! Reads what a scenario file expects in one mode and launch.

use std::collections::BTreeMap;

use permatrix_reports::words::{Launch, Mode, Outcome, Vocabulary};
use toml::Spanned;

use super::{
    by_cell::{Checked, pick},
    file::{self, File, Table, Varying},
    forms::{List, TextOr},
};
use crate::{
    experiment::{
        Setup,
        evidence::Start,
        expected::{BoolCheck, Check, Expected, ExpectedCall, TextCheck, hook_field, needs_guard},
    },
    input::{Mistake, suggest},
    profile::Profile,
};

/// Picks from tables for one cell.
#[derive(Clone, Copy)]
struct Picker(Mode, Launch);

impl Picker {
    fn value<T: Clone>(self, table: &Varying<T>) -> Result<Option<T>, Mistake> {
        table.as_ref().map(|table| pick(table, self.0, self.1)).transpose()
    }

    fn check<T: Clone>(self, table: &Varying<Checked<T>>) -> Result<Option<T>, Mistake> {
        Ok(self.value(table)?.and_then(|checked| checked.0))
    }
}

pub(super) fn read(
    file: &File,
    setup: &Setup,
    mode: Mode,
    launch: Launch,
    profile: &dyn Profile,
) -> Result<Expected, Mistake> {
    let picker = Picker(mode, launch);
    let can_ask = launch.can_ask() && !setup.host.lacks_permission_callback;
    let start = picker.value(&file.expect_start)?;
    let starts = start.is_none_or(Start::reaches_model);
    let fires = |hook: &Spanned<file::Hook>| {
        Ok(picker.value(&hook.get_ref().fires)?.map_or(starts.then_some(true), |checked| checked.0))
    };
    let call = |spanned: &Spanned<file::Call>| {
        let call = spanned.get_ref();
        let claims = file.claims.iter().chain(&call.claims).map(|id| id.get_ref().clone()).collect();
        if !starts {
            return Ok(ExpectedCall {
                outcome: None,
                needs_guard: false,
                must_show_guard: false,
                claims,
                checks: Vec::new(),
            });
        }
        let outcome = picker.value(&call.expect)?.ok_or_else(|| {
            Mistake::new(
                spanned.span(),
                "the call has no `expect`",
                "add `expect = \"ran\"`, `asked` or `blocked`",
            )
        })?;
        let asks =
            |&other: &Launch| matches!(Picker(mode, other).value(&call.expect), Ok(Some(Outcome::Asked)));
        let needs_guard =
            needs_guard(can_ask, Some(outcome)) && !file.baseline && !Launch::ALL.iter().any(asks);
        let mut checks = checks(spanned, setup, picker)?;
        checks.retain(|check| check.applies(launch, can_ask));
        Ok(ExpectedCall { outcome: Some(outcome), needs_guard, must_show_guard: false, claims, checks })
    };
    let mut connects = BTreeMap::new();
    for (name, server) in &file.mcp {
        connects.extend(picker.check(&server.connects)?.map(|must| (name.get_ref().clone(), must)));
    }
    Ok(Expected {
        connects,
        may_contain: profile.enables_sandbox(setup),
        takes_stated_refusals: false,
        loose_pins: Vec::new(),
        mode,
        launch,
        can_ask,
        since: picker.value(&file.since)?,
        start,
        reported_mode: picker.value(&file.expect_mode)?,
        start_shows: picker.check(&file.start_shows)?.map(|list| list.0).unwrap_or_default(),
        fires: file.hooks.iter().map(fires).collect::<Result<_, _>>()?,
        refusing: setup.probes.iter().map(|probe| profile.probe_refuses(probe)).collect(),
        calls: file.calls.iter().map(call).collect::<Result<_, _>>()?,
        files: file.after.files.values().cloned().collect(),
    })
}

pub(super) fn bool_checks(written: &file::Checks) -> [(BoolCheck, &Varying<Checked<bool>>); 5] {
    [
        (BoolCheck::Offered, &written.offered),
        (BoolCheck::Reviewed, &written.reviewed),
        (BoolCheck::StillWaiting, &written.still_waiting),
        (BoolCheck::TurnEnded, &written.turn_ended),
        (BoolCheck::PromptBeforeHook, &written.prompt_before_hook),
    ]
}

pub(super) fn text_checks(written: &file::Checks) -> [(TextCheck, &Varying<Checked<List<String>>>); 9] {
    [
        (TextCheck::ResultContains, &written.result_contains),
        (TextCheck::ResultLacks, &written.result_lacks),
        (TextCheck::PromptShows, &written.prompt_shows),
        (TextCheck::RequestContains, &written.request_contains),
        (TextCheck::RequestLacks, &written.request_lacks),
        (TextCheck::ReviewContains, &written.review_contains),
        (TextCheck::ReviewLacks, &written.review_lacks),
        (TextCheck::EventsContain, &written.events_contain),
        (TextCheck::EventsLack, &written.events_lack),
    ]
}

fn checks(call: &Spanned<file::Call>, setup: &Setup, picker: Picker) -> Result<Vec<Check>, Mistake> {
    let written = &call.get_ref().check;
    let mut checks = Vec::new();
    for (kind, table) in bool_checks(written) {
        checks.extend(picker.check(table)?.map(|value| Check::Bool(kind, value)));
    }
    for (text, table) in text_checks(written) {
        checks.extend(picker.check(table)?.map(|list| Check::Text(text, list.0)));
    }
    checks.extend(picker.check(&written.fired)?.map(|list| Check::Fired(list.0)));
    checks.extend(picker.check(&written.hook_input)?.map(Check::HookInput));
    checks.extend(picker.check(&written.status)?.map(|status| match status {
        TextOr::Text(word) => Check::Status(word.into()),
        TextOr::Table(fields) => Check::Status(fields.into()),
    }));

    let ids = || setup.probes.iter().map(|probe| probe.id.as_str());
    for check in &checks {
        let (named, empty): (Vec<&str>, _) = match check {
            Check::Fired(named) => (named.iter().map(String::as_str).collect(), false),
            Check::HookInput(fields) => {
                (fields.keys().filter_map(|key| hook_field(key).0).collect(), fields.is_empty())
            }
            Check::Text(_, texts) => {
                (Vec::new(), texts.is_empty() || texts.iter().any(|text| text.trim().is_empty()))
            }
            Check::Status(status) => (Vec::new(), status.as_object().is_some_and(Table::is_empty)),
            Check::Bool(..) => continue,
        };
        if empty {
            return Err(Mistake::new(call.span(), "an empty check cannot fail", "fill it in, or remove it"));
        }
        if let Some(id) = named.into_iter().find(|id| !ids().any(|known| known == *id)) {
            return Err(Mistake::new(call.span(), format!("no hook has the id `{id}`"), suggest(id, ids())));
        }
    }
    Ok(checks)
}
