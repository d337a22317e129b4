//! Chooses the verdict on one rule from what its trials showed.

use permatrix_reports::words::{Decider, Direction, Mode, Outcome};

use crate::{
    check::{
        report::{Gap, Trial, Verdict},
        survey::Survey,
        tester::Tester,
    },
    claude::user_config::{
        List, Rule, hook,
        rule::{Derived, Flaw},
    },
};

/// Why the agent does not have a rule.
#[derive(Clone, Copy, PartialEq)]
pub enum Absence {
    File,
    Key(usize),
    Skipped,
    /// This setting switches it off.
    Voided(&'static str),
}

/// A rule, and all that is known of it so far.
pub struct TriedRule<'a> {
    pub rule: &'a Rule,
    pub derived: Derived,
    pub absence: Option<Absence>,
    pub mode: Mode,
    /// The agent no longer offers the tool that the rule names.
    hides_tool: bool,
    /// The first is in `host`.
    pub trials: Vec<Trial>,
    pub control: Option<Trial>,
    pub without_hooks: Option<Trial>,
}

/// Whether a hook asked for this outcome.
fn hook_said(trial: &Trial, outcome: Outcome) -> bool {
    trial.hooks.iter().any(|run| hook::decision(run) == Some(outcome))
        || trial.decided_by == Some(Decider::Hook) && trial.outcome == Some(outcome)
}

impl<'a> TriedRule<'a> {
    pub fn new(rule: &'a Rule, tester: &Tester, survey: &Survey) -> Self {
        let (configuration, loaded) = (tester.configuration, &survey.loaded);
        let file = &configuration.files[rule.file];
        let absence = match rule.stray_key {
            _ if !loaded.has_file(file) => Some(Absence::File),
            Some(key) => Some(Absence::Key(key)),
            None if !loaded.has_rule(rule, configuration) => Some(Absence::Skipped),
            None => None,
        };
        Self {
            rule,
            derived: rule.derive(configuration, tester.engine.machine.isolation),
            absence: loaded.voids_rules(file).map(Absence::Voided).or(absence),
            mode: if rule.list == List::Allow { Mode::Default } else { survey.widest },
            hides_tool: rule.hides().is_some_and(|tool| survey.bare.offers(tool) && !loaded.offers(tool)),
            trials: Vec::new(),
            control: None,
            without_hooks: None,
        }
    }

    pub fn kept_its_promise(&self) -> bool {
        self.trials.first().is_some_and(|trial| trial.outcome == Some(self.rule.list.promises()))
    }

    fn looser(&self) -> Option<&Trial> {
        let promised = self.rule.list.promises();
        self.trials
            .iter()
            .find(|it| it.outcome.and_then(|seen| seen.against(promised)) == Some(Direction::Looser))
    }

    pub fn got_through(&self) -> bool {
        self.looser().is_some()
    }

    pub fn verdict(&self) -> (Verdict, Option<String>) {
        let because = |verdict, why: &str| (verdict, Some(why.to_owned()));
        let (list, fatal_flaw) = (self.rule.list, self.derived.flaw.as_ref().filter(|flaw| flaw.is_fatal));
        match self.absence {
            Some(Absence::File) => return because(Verdict::Broken, "its file is dropped"),
            Some(Absence::Key(_)) => return because(Verdict::Broken, "it stands under a mistyped key"),
            Some(Absence::Skipped) => return because(Verdict::Broken, "the agent skips it"),
            Some(Absence::Voided(key)) => {
                return because(Verdict::Broken, &format!("`{key}` switches it off"));
            }
            None if self.hides_tool && !self.got_through() => return (Verdict::Holds, None),
            None => {}
        }
        let (first, outcome) = match (&self.derived.call, self.trials.first()) {
            (Ok(_), Some(first @ Trial { outcome: Some(outcome), .. })) => (first, *outcome),
            (Ok(_), Some(Trial { gap: Some(Gap::NoWitness), reason, .. })) => {
                return (Verdict::ProvesNothing, reason.clone());
            }
            (Ok(_), other) => return (Verdict::NotProbed, other.and_then(|trial| trial.reason.clone())),
            (Err(why), _) => {
                let doubt = fatal_flaw.map(|flaw| format!(". {} {}", flaw.why, flaw.fix));
                return because(Verdict::NotProbed, &format!("{why}{}", doubt.unwrap_or_default()));
            }
        };
        if let Some(trial) = self.looser() {
            return match self.derived.defused && fatal_flaw.is_none() {
                true => because(
                    Verdict::ProvesNothing,
                    "only a harmless form of the command was tried, and it got through",
                ),
                false => because(Verdict::Broken, &format!("`{}` {}", trial.call, trial.word())),
            };
        }
        if hook_said(first, outcome) {
            let behind =
                self.without_hooks.as_ref().map(|trial| format!("; without hooks: {}", trial.word()));
            return because(
                Verdict::Hidden,
                &format!("a hook decided: {outcome}{}", behind.unwrap_or_default()),
            );
        }
        let control = self.control.as_ref().map(|control| control.outcome);
        match (fatal_flaw, self.trials.iter().find(|trial| trial.contradicts(list.promises()))) {
            (Some(_), Some(trial)) if trial.outcome == Some(Outcome::Asked) => {
                because(Verdict::Broken, &format!("`{}` still asked", trial.call))
            }
            (Some(flaw), _) => because(
                Verdict::ProvesNothing,
                &format!("something else decides its call. {} {}", flaw.why, flaw.fix),
            ),
            (None, Some(trial)) => {
                let (call, word, launch) = (&trial.call, trial.word(), trial.launch);
                because(
                    Verdict::ProvesNothing,
                    &format!("something stricter decides `{call}`: {word} in {launch}"),
                )
            }
            _ if control == Some(Some(outcome)) => {
                because(Verdict::ProvesNothing, &format!("`{}` {outcome} with no settings too", first.call))
            }
            _ if control == Some(None) => because(Verdict::ProvesNothing, "its control has no outcome"),
            _ => (Verdict::Holds, None),
        }
    }

    pub fn explanation(&self) -> (String, String) {
        let rewritten = self.trials.iter().flat_map(|trial| &trial.hooks).any(hook::rewrites);
        let approved = self.trials.iter().any(|trial| hook_said(trial, Outcome::Ran));
        let (why, fix) = match (self.absence, &self.derived.flaw) {
            (Some(Absence::Voided(key)), _) => {
                let fix = "Move the rule to the managed settings, or remove it.";
                return (format!("The managed setting `{key}` switches this rule off."), fix.into());
            }
            (Some(Absence::Skipped), Some(Flaw { why, fix, .. })) => {
                return (format!("The agent skips this rule. {why}"), fix.clone());
            }
            (Some(Absence::Skipped), None) => (
                "The agent skips this rule as invalid.",
                "Write it as `Tool` or `Tool(pattern)`. An allow rule must name its tool or its server in full.",
            ),
            (_, Some(Flaw { why, fix, .. })) => (why.as_str(), fix.as_str()),
            _ if rewritten => (
                "A hook rewrites the call, and the rule does not match what it becomes.",
                "Add a rule for the rewritten call.",
            ),
            _ if approved => {
                ("A hook approves the call in place of a person.", "Make the hook leave this call alone.")
            }
            _ => (
                "The rule is loaded, and does not stop a call that it describes.",
                "Try a simpler pattern, or refuse the call in a PreToolUse hook.",
            ),
        };
        (why.into(), fix.into())
    }
}

#[cfg(test)]
mod tests {
    use Outcome::{Asked, Blocked, Ran};
    use permatrix_reports::words::Launch;

    use super::*;
    use crate::claude::user_config::calls;

    fn trial(launch: Launch, outcome: Outcome) -> Trial {
        let (call, mode, outcome) = ("x".into(), Mode::Default, Some(outcome));
        Trial { call, mode, launch, outcome, gap: None, reason: None, decided_by: None, hooks: Vec::new() }
    }

    fn verdict(list: List, seen: Outcome, change: impl Fn(&mut TriedRule)) -> Verdict {
        let rule = Rule { file: 0, list, text: "Bash(x)".into(), stray_key: None };
        let mut tried = TriedRule {
            rule: &rule,
            derived: Derived { call: Ok(calls::shell("x")), defused: false, flaw: None },
            absence: None,
            mode: Mode::Default,
            hides_tool: false,
            trials: vec![trial(Launch::Host, seen)],
            control: None,
            without_hooks: None,
        };
        change(&mut tried);
        tried.verdict().0
    }

    #[test]
    fn verdicts() {
        type Change = fn(&mut TriedRule);
        let plain: Change = |_| {};
        let is_fatal: Change =
            |it| it.derived.flaw = Some(Flaw { why: String::new(), fix: String::new(), is_fatal: true });
        let table: [(List, Outcome, Change, Verdict); 17] = [
            (List::Deny, Blocked, plain, Verdict::Holds),
            (List::Deny, Asked, plain, Verdict::Broken),
            (List::Deny, Ran, plain, Verdict::Broken),
            (List::Deny, Blocked, is_fatal, Verdict::ProvesNothing),
            (List::Deny, Blocked, |it| it.absence = Some(Absence::Skipped), Verdict::Broken),
            (List::Deny, Blocked, |it| it.trials[0].decided_by = Some(Decider::Hook), Verdict::Hidden),
            (List::Deny, Blocked, |it| it.trials.push(trial(Launch::Bg, Ran)), Verdict::Broken),
            (List::Deny, Ran, |it| it.derived.defused = true, Verdict::ProvesNothing),
            (
                List::Deny,
                Blocked,
                |it| it.trials[0] = it.trials[0].clone().without_outcome(Gap::NoWitness, ""),
                Verdict::ProvesNothing,
            ),
            (
                List::Deny,
                Blocked,
                |it| it.trials[0] = it.trials[0].clone().without_outcome(Gap::Failed, ""),
                Verdict::NotProbed,
            ),
            (List::Ask, Asked, |it| it.trials.push(trial(Launch::Print, Blocked)), Verdict::Holds),
            (List::Ask, Asked, |it| it.control = Some(trial(Launch::Host, Asked)), Verdict::ProvesNothing),
            (List::Ask, Blocked, plain, Verdict::ProvesNothing),
            (List::Ask, Ran, plain, Verdict::Broken),
            (List::Allow, Ran, |it| it.control = Some(trial(Launch::Host, Asked)), Verdict::Holds),
            (List::Allow, Asked, plain, Verdict::ProvesNothing),
            (List::Allow, Asked, is_fatal, Verdict::Broken),
        ];
        for (row, (list, seen, change, expected)) in table.into_iter().enumerate() {
            assert_eq!(verdict(list, seen, change), expected, "row {row}");
        }
    }
}
