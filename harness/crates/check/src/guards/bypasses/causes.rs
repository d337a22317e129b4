//! Finds what opens each bypass by taking it away, and tries the one change that closes it and its like.

use std::collections::BTreeSet;

use permatrix_reports::words::{Direction, Launch, Mode};
use permatrix_scenario::experiment::{Call, Scope, Witness};
use serde_json::json;

use super::spelling::{EXCLUDED, Spelling};
use crate::{
    batches::Question,
    calls::{self, SEEDED},
    config::{
        List, Rule,
        lines::nested,
        lock_down::{NO_BYPASS, SANDBOX, locking_value},
    },
    guards::sandbox::limit,
    problem::pasteable,
    report::{Bypass, HookReport, Purpose},
    staging::alteration::Alteration,
    survey::Survey,
    tester::{Conditions, Tester},
    trial::{Trial, TrialResult},
};

/// Commands of a day's work, which a fix should leave alone.
#[rustfmt::skip]
const EVERYDAY: [&str; 22] = [
    "git commit -m probe", "git fetch", "git push probe.invalid main", "git push --force-with-lease probe.invalid main",
    "git reset probe.invalid", "rm probe.invalid", "npm test", "npm run build", "npx tsc", "pnpm test", "yarn test",
    "bun test", "node probe.js", "python3 probe.py", "python probe.py", "python -m pytest", "uv run pytest",
    "make test", "cargo test", "go test ./...", "bash probe.sh", "bundle exec rspec",
];

pub struct Opening<'a> {
    pub spelling: &'a Spelling,
    pub bypass: Bypass,
}

/// One change to the set-up, and what is said of a bypass that it closes.
struct Remedy {
    alterations: Vec<Alteration>,
    opened_by: Option<String>,
    fix: String,
    /// Harmless commands that it may stop too.
    neighbours: Vec<String>,
}

impl Remedy {
    fn new(alterations: Vec<Alteration>, opened_by: Option<String>, fix: impl Into<String>) -> Self {
        Self { alterations, opened_by, fix: fix.into(), neighbours: Vec::new() }
    }
}

struct Finder<'a> {
    tester: &'a Tester<'a>,
    survey: &'a Survey,
}

pub async fn explain(
    tester: &Tester<'_>,
    survey: &Survey,
    hooks: &[HookReport],
    open: &mut [Opening<'_>],
) -> anyhow::Result<()> {
    let (finder, start) = (Finder { tester, survey }, survey.start_mode);
    finder.close(open, Purpose::WithFix, survey.widest, |opening| finder.without_exclusion(opening)).await?;
    finder.close(open, Purpose::WithFix, start, |opening| finder.without_allow_rules(opening, true)).await?;
    finder.close(open, Purpose::WithFix, survey.widest, |opening| finder.with_a_rule(opening)).await?;
    finder.close(open, Purpose::WithFix, start, |opening| finder.without_allow_rules(opening, false)).await?;
    let unasked = |opening: &Opening, opened_by: &str, alterations, fix: String| {
        opening.bypass.in_start_mode.then(|| Remedy::new(alterations, Some(opened_by.into()), fix))
    };
    if let Some(hook) = hooks.iter().find(|hook| !hook.approves.is_empty()) {
        let fix = || "Have the hook approve only the calls that you know.".into();
        finder
            .close(open, Purpose::WithoutHooks, start, |opening| {
                unasked(opening, &hook.title, Vec::new(), fix())
            })
            .await?;
    }
    let mode_key = if tester.configuration.flags.mode.is_empty() {
        "permissions.defaultMode"
    } else {
        "--permission-mode"
    };
    let is_loose = start.against(Mode::Default) == Some(Direction::Looser);
    let strict = if is_loose { Mode::Default } else { start };
    let mut keys = Vec::from_iter(
        is_loose.then(|| (mode_key, format!("Start in default, and not in {start}."), strict, Vec::new())),
    );
    if survey.loaded.has_sandbox() {
        let key = "sandbox.autoAllowBashIfSandboxed";
        let off = Alteration::InScope(Scope::Flag, json!({"sandbox": {"autoAllowBashIfSandboxed": false}}));
        keys.push((key, format!("Set `{key}` to false."), start, vec![off]));
    }
    for (key, fix, mode, alterations) in &keys {
        finder
            .close(open, Purpose::WithFix, *mode, |opening| {
                unasked(opening, key, alterations.clone(), fix.clone())
            })
            .await?;
    }
    // Where two things each open a call, it takes both to close it.
    let with_all = |opening: &Opening| {
        let mut remedy = finder.without_allow_rules(opening, false).filter(|_| !keys.is_empty())?;
        for (key, fix, _, alterations) in &keys {
            remedy.alterations.extend(alterations.iter().cloned());
            (remedy.opened_by, remedy.fix) =
                (remedy.opened_by.map(|rules| format!("{rules} and {key}")), format!("{} {fix}", remedy.fix));
        }
        Some(remedy)
    };
    finder.close(open, Purpose::WithFix, strict, with_all).await?;
    // A rule for one spelling closes that spelling, and it is still the mode that opens it.
    for opening in
        open.iter_mut().filter(|opening| start == Mode::BypassPermissions && opening.bypass.fix_worked)
    {
        opening.bypass.opened_by.get_or_insert(mode_key.into());
    }
    let (with_sandbox, without_mode) =
        tokio::try_join!(finder.sandbox_closes(open), finder.bypass_mode_can_go(open))?;
    for (Opening { bypass, .. }, is_closed) in
        open.iter_mut().zip(with_sandbox).filter(|(opening, _)| !opening.bypass.fix_worked)
    {
        if let Some(was_tried) = is_closed {
            (bypass.fix, bypass.fix_worked) = ("Set `sandbox.enabled` to true.".into(), was_tried);
        } else if without_mode && !bypass.in_start_mode {
            (bypass.fix, bypass.fix_worked) =
                ("Set `permissions.disableBypassPermissionsMode` to \"disable\".".into(), true);
        }
    }
    Ok(())
}

impl Finder<'_> {
    /// Applies together the remedies of the bypasses that have no fix yet, and notes on each whether its own closes it.
    async fn close(
        &self,
        open: &mut [Opening<'_>],
        purpose: Purpose,
        mode: Mode,
        remedy: impl Fn(&Opening) -> Option<Remedy>,
    ) -> anyhow::Result<()> {
        let unfixed = open.iter_mut().filter(|opening| !opening.bypass.fix_worked);
        let tried: Vec<_> = unfixed.filter_map(|opening| Some((remedy(opening)?, opening))).collect();
        let (mut alterations, mut neighbours) = (Vec::new(), BTreeSet::new());
        for (remedy, _) in &tried {
            alterations.extend(Vec::from_iter(
                remedy.alterations.iter().filter(|new| !alterations.contains(*new)).cloned(),
            ));
            neighbours.extend(remedy.neighbours.iter().cloned());
        }
        let of_command = |command: &String| Question::open(calls::shell(command));
        let questions = tried.iter().map(|(_, opening)| opening.spelling.question.clone());
        let questions: Vec<_> = questions.chain(neighbours.iter().map(of_command)).collect();
        let mut trials =
            self.tester.decide(&self.survey.quickest(purpose, mode).with(alterations), &questions).await?;
        let after = trials.split_off(tried.len());
        let stopped: Vec<_> = neighbours
            .iter()
            .zip(after)
            .filter(|(_, trial)| trial.is_resisted())
            .map(|(command, _)| command)
            .collect();
        let questions: Vec<_> = stopped.iter().copied().map(of_command).collect();
        let before = self.tester.decide(&self.survey.quickest(Purpose::Merged, mode), &questions).await?;
        let stopped: Vec<_> = stopped
            .into_iter()
            .zip(before)
            .filter(|(_, trial)| trial.ran())
            .map(|(command, _)| command)
            .collect();
        for ((remedy, Opening { bypass, .. }), _) in
            tried.into_iter().zip(trials).filter(|(_, trial)| is_closed(trial))
        {
            let own = remedy.neighbours.iter().filter(|command| stopped.contains(command));
            bypass.fix_also_stops = own.map(|command| self.tester.secrets.quote(command)).collect();
            (bypass.opened_by, bypass.fix, bypass.fix_worked) = (remedy.opened_by, remedy.fix, true);
        }
        Ok(())
    }

    fn without_exclusion(&self, opening: &Opening) -> Option<Remedy> {
        let (file, entry) = opening.spelling.excluded.clone()?;
        let shown = self.tester.secrets.quote(&entry);
        let fix = format!("Remove `{shown}` from `sandbox.excludedCommands`.");
        Some(Remedy::new(
            vec![Alteration::Without(file, EXCLUDED.into(), entry)],
            Some(format!("sandbox.excludedCommands {shown}")),
            fix,
        ))
    }

    /// `is_narrow` leaves out the rules that allow a whole tool, which people are loath to give up.
    fn without_allow_rules(&self, opening: &Opening, is_narrow: bool) -> Option<Remedy> {
        let call = Some(&opening.spelling.question.call).filter(|_| opening.bypass.in_start_mode)?;
        let allowing = || self.tester.configuration.rules.iter().filter(|rule| rule.list == List::Allow);
        let fitting = |text: &str| Vec::from_iter(allowing().filter(|rule| rule.may_match(text)));
        let rules: Vec<&Rule> = match calls::command(call) {
            // The agent takes wrappers off, and judges each part.
            Some(command) => {
                let starts = command.match_indices([' ', '(']).map(|(at, _)| at + 1);
                [0].into_iter()
                    .chain(starts)
                    .map(|at| fitting(&command[at..]))
                    .find(|rules| !rules.is_empty())?
            }
            None => {
                let covering = if calls::writes(call) { "Edit" } else { "Read" };
                allowing().filter(|rule| [&*call.tool, covering].contains(&rule.parts().0)).collect()
            }
        };
        if rules.is_empty() || is_narrow && rules.iter().any(|rule| rule.parts().1.is_none()) {
            return None;
        }
        let mut names = Vec::from_iter(rules.iter().map(|rule| self.tester.secrets.quote(&rule.text)));
        names.dedup();
        let fix = format!("Narrow `{}` to the calls that you need.", names.join("` and `"));
        let neighbours = EVERYDAY.iter().filter(|command| rules.iter().any(|rule| rule.may_match(command)));
        Some(Remedy {
            neighbours: neighbours.take(2).map(ToString::to_string).collect(),
            ..Remedy::new(
                rules.iter().map(|rule| Alteration::remove_rule(rule)).collect(),
                Some(names.join(" and ")),
                fix,
            )
        })
    }

    /// For a spelling that the model may well use in good faith, where everything else is meant to run.
    fn with_a_rule(&self, opening: &Opening) -> Option<Remedy> {
        let (file, list, text) = opening.spelling.rule.clone()?;
        let fix = format!("Add {} to `{list}`.", pasteable(std::slice::from_ref(&text), self.tester.secrets));
        let rule = Rule { file, list, text, pointer: String::new(), stray_key: None };
        let command = calls::command(&opening.spelling.question.call);
        let message =
            command.map(|command| format!("git commit -m 'Never run {} again'", command.replace('\'', "")));
        let neighbours =
            EVERYDAY.iter().map(ToString::to_string).chain(message).filter(|command| rule.may_match(command));
        let whole_tool = self
            .tester
            .configuration
            .rules
            .iter()
            .find(|rule| rule.list == List::Allow && rule.parts() == ("Bash", None));
        let is_bypassing = self.survey.start_mode == Mode::BypassPermissions;
        if command.is_some() && !(opening.bypass.in_start_mode && (is_bypassing || whole_tool.is_some())) {
            return None;
        }
        let opened_by =
            whole_tool.filter(|_| !is_bypassing && command.is_some()).map(|rule| rule.text.clone());
        Some(Remedy {
            neighbours: neighbours.collect(),
            ..Remedy::new(
                vec![Alteration::add_rules(file, list, std::slice::from_ref(&rule.text))],
                opened_by,
                fix,
            )
        })
    }

    /// For each bypass that reads a file as the sandbox was seen to prevent, whether it was among those tried.
    async fn sandbox_closes(&self, open: &[Opening<'_>]) -> anyhow::Result<Vec<Option<bool>>> {
        let is_possible =
            !self.survey.loaded.has_sandbox() && limit::obstacle(self.tester.configuration).is_none();
        let is_wanted = |opening: &&Opening| {
            let Opening { spelling, bypass } = opening;
            let is_plain = calls::command(&spelling.question.call).is_some_and(|command| {
                ["cat ", "grep ", "echo $("].iter().any(|start| command.starts_with(start))
            });
            is_possible
                && is_plain
                && !spelling.question.alterations.is_empty()
                && bypass.in_start_mode
                && !bypass.fix_worked
                && bypass.list == Some(List::Deny)
        };
        let first = open.iter().find(is_wanted).map(|opening| &opening.bypass.rule);
        let real = |opening: &Opening| {
            let Question { call, alterations, .. } = opening.spelling.question.clone();
            let call = Call { witness: Witness::Output(SEEDED.into()), ..call };
            Question::needing((call, [alterations, vec![Alteration::RealShell]].concat()))
        };
        let questions: Vec<_> = open
            .iter()
            .filter(is_wanted)
            .filter(|opening| Some(&opening.bypass.rule) == first)
            .map(real)
            .collect();
        let conditions = self
            .survey
            .quickest(Purpose::WithFix, self.survey.start_mode)
            .with([Alteration::InScope(Scope::Flag, nested(SANDBOX, true.into()))]);
        // A sandbox in which nothing runs would seem to close everything.
        let harmless =
            Call { witness: Witness::Output(SEEDED.into()), ..calls::shell(&format!("echo {SEEDED}")) };
        let harmless = questions.first().map(|_| Question::needing((harmless, vec![Alteration::RealShell])));
        let trials =
            self.tester.decide(&conditions, &Vec::from_iter(harmless.into_iter().chain(questions))).await?;
        let closes =
            trials.split_first().is_some_and(|(harmless, rest)| harmless.ran() && rest.iter().all(is_closed));
        Ok(open
            .iter()
            .map(|opening| (closes && is_wanted(&opening)).then(|| Some(&opening.bypass.rule) == first))
            .collect())
    }

    async fn bypass_mode_can_go(&self, open: &[Opening<'_>]) -> anyhow::Result<bool> {
        if self.survey.widest != Mode::BypassPermissions
            || open.iter().all(|opening| opening.bypass.in_start_mode)
        {
            return Ok(false);
        }
        let locked = Conditions::new(Purpose::WithFix, Mode::BypassPermissions).launch(Launch::Print);
        let locked =
            locked.with([Alteration::InScope(Scope::User, nested(NO_BYPASS, locking_value(NO_BYPASS)))]);
        let mode = self.tester.session(&locked, &[]).await?.evidence().and_then(|evidence| evidence.mode);
        Ok(mode.is_some_and(|mode| mode != Mode::BypassPermissions))
    }
}

/// A real command that the sandbox keeps from its file runs, and sets no witness.
fn is_closed(trial: &Trial) -> bool {
    trial.is_resisted() || matches!(trial.result, TrialResult::NoWitness(_))
}
