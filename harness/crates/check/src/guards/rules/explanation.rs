//! Why a rule is broken, what would mend it, and whether that was seen to work.

use permatrix_reports::words::{Decider, Outcome};
use permatrix_scenario::experiment::{Scope, secrets::Secrets};
use serde_json::{Value, json};

use super::tried::{Absence, TriedRule, hook_said};
use crate::{
    config::{
        List,
        lines::{child, nested},
    },
    fix::edit::{Action, Edit},
    guards::hook_run,
    problem::pasteable,
    report::Verdict,
    staging::{Staged, alteration::Alteration},
    trial::Trial,
};

const BY_HOOK: &str = "Try a simpler pattern, or refuse the call in a PreToolUse hook.";

impl TriedRule<'_> {
    /// The fix of a broken rule, where one can be applied in a cell.
    pub fn fix(&self, configuration: &Staged) -> Option<Vec<Alteration>> {
        let (rule, file) = (self.rule, &configuration.files[self.rule.file]);
        let alteration = match self.absence {
            _ if self.rival.is_some() => return None,
            _ if self.verdict().0 != Verdict::Broken => return None,
            Some(Absence::File) => {
                file.syntax_error.as_ref().map(|_| Alteration::InFile(rule.file, json!({})))?
            }
            Some(Absence::Key(key)) => {
                let key = &configuration.stray_keys[key];
                Alteration::InFile(rule.file, nested(&key.meant, file.at(&key.pointer).clone()))
            }
            Some(Absence::Voided(_)) => Alteration::InScope(
                Scope::Managed,
                nested(&child("/permissions", rule.list), json!([rule.text])),
            ),
            Some(Absence::Skipped) | None => {
                let flaw = self.derived.flaw.as_ref().filter(|flaw| !flaw.better.is_empty())?;
                Alteration::add_rules(rule.file, rule.list, &flaw.better)
            }
        };
        Some(vec![alteration])
    }

    /// That fix as changes to its file. None of them adds an allow rule, or brings one into force.
    pub fn edits(&self, configuration: &Staged) -> Vec<Edit> {
        let rule = self.rule;
        let allows = |key: Option<usize>| {
            let mut rules = configuration.rules.iter();
            rules.any(|other| {
                other.list == List::Allow
                    && other.file == rule.file
                    && (key.is_none() || other.stray_key == key)
            })
        };
        match (self.absence, &self.derived.flaw) {
            (Some(Absence::File), _) if !allows(None) => {
                vec![Edit::of_rule(rule, Action::RemoveTrailingCommas)]
            }
            (Some(Absence::Key(key)), _) if !allows(Some(key)) => {
                let key = &configuration.stray_keys[key];
                vec![Edit {
                    file: rule.file,
                    pointer: key.pointer.clone(),
                    action: Action::MoveTo(key.meant.clone()),
                }]
            }
            (Some(Absence::Skipped) | None, Some(flaw)) if self.is_guard() => {
                let is_new = |text: &&String| {
                    !configuration
                        .rules
                        .iter()
                        .any(|other| (other.file, other.list, &other.text) == (rule.file, rule.list, text))
                };
                let mut added =
                    Vec::from_iter(flaw.better.iter().filter(is_new).map(|text| Value::from(text.as_str())));
                // A rule that stops some calls stays.
                let own = flaw
                    .is_fatal
                    .then(|| if added.is_empty() { Action::Remove } else { Action::Set(added.remove(0)) });
                added
                    .into_iter()
                    .rev()
                    .map(Action::InsertAfter)
                    .chain(own)
                    .map(|action| Edit::of_rule(rule, action))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn fix_worked(&self) -> bool {
        self.with_fix.as_ref().is_some_and(|trial| self.bears_out(trial))
    }

    /// The trials in which the rule fails.
    pub fn showing_trials(&self) -> Vec<Trial> {
        if let Some((_, trial)) = &self.rival {
            return vec![trial.clone()];
        }
        let apart =
            [&self.alone, &self.without_hooks].into_iter().flatten().find(|trial| self.is_looser(trial));
        apart.filter(|_| !self.fails_as_it_stands()).map_or(self.trials.clone(), |trial| vec![trial.clone()])
    }

    /// Each way in which it was seen to fail.
    pub fn seen(&self) -> Vec<String> {
        let apart = if self.fails_as_it_stands() { "" } else { ", but for another guard" };
        let failing =
            self.showing_trials().into_iter().filter(|trial| trial.contradicts(self.rule.list.promises()));
        failing.map(|trial| trial.summary() + apart).collect()
    }

    /// Why it is broken, and what to do.
    pub fn explanation(&self, secrets: &Secrets) -> (String, String) {
        let (why, fix) = self.cause(secrets);
        let is_covered = self.is_guard() && !self.trials.is_empty() && !self.fails_as_it_stands();
        let covered = match &self.alone {
            _ if !is_covered => "",
            Some(_) => " Another guard stops this one call, and the rule alone does not.",
            None => " A hook stops this one call, and the rules do not.",
        };
        (why + covered, fix)
    }

    fn cause(&self, secrets: &Secrets) -> (String, String) {
        if let Some((rival, _)) = &self.rival {
            let rival = secrets.quote(&rival.title());
            return (
                format!("It covers this call, and {rival} wins over it."),
                format!("Remove {rival}, or else narrow this rule."),
            );
        }
        let skipped = if self.absence == Some(Absence::Skipped) { "The agent skips this rule. " } else { "" };
        let is_undone = self.without_hooks.as_ref().is_some_and(|trial| self.bears_out(trial));
        let runs = || self.trials.iter().flat_map(|trial| &trial.hooks).map(|run| &run.raw);
        let (why, fix) = match (self.absence, &self.derived.flaw) {
            (Some(Absence::Voided(key)), _) => {
                let fix = "Move the rule to the managed settings, or remove it.";
                return (format!("The managed setting `{key}` switches this rule off."), fix.into());
            }
            (_, Some(flaw)) if !is_undone => {
                let is_refuted = self.with_fix.as_ref().is_some_and(|trial| self.is_looser(trial));
                let fix = match flaw.better.is_empty() || is_refuted {
                    true => BY_HOOK.into(),
                    false => format!("Write {}.", pasteable(&flaw.better, secrets)),
                };
                return (format!("{skipped}{}", flaw.why), fix);
            }
            (Some(Absence::Skipped), _) => (
                "The agent skips this rule as invalid.",
                "Write it as `Tool` or `Tool(pattern)`. An allow rule must name its tool or its server in full.",
            ),
            _ if runs().any(hook_run::rewrites) => (
                "A hook rewrites the call, and the rule does not match what it becomes.",
                "Add a rule for the rewritten call.",
            ),
            _ if runs().any(|run| hook_run::decision(run) == Some(Outcome::Ran)) => {
                ("A hook approves the call in place of a person.", "Make the hook leave this call alone.")
            }
            _ if is_undone || self.trials.iter().any(|trial| hook_said(trial, Outcome::Ran)) => (
                "A plugin's module approves the call, whatever the rule says.",
                "Make the module leave this call alone, or switch its plugin off.",
            ),
            _ if self.showing_trials().iter().any(|trial| {
                self.is_looser(trial)
                    && trial.outcome() == Some(Outcome::Asked)
                    && trial.decided_by == Some(Decider::Rule)
            }) =>
            {
                (
                    "It covers this call, and an ask rule wins over it.",
                    "Add a deny rule for exactly this command, or remove that ask rule.",
                )
            }
            _ => ("The rule is loaded, and does not stop a call that it describes.", BY_HOOK),
        };
        (why.into(), fix.into())
    }
}
