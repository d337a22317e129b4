//! Chooses the verdict on one rule from what its trials showed.

use permatrix_reports::{
    cause::CauseKind,
    words::{Decider, Mode, Outcome},
};

use super::derived::Derived;
use crate::{
    config::{List, Rule},
    guards::hook_run,
    report::Verdict,
    staging::Staged,
    survey::Survey,
    trial::{Trial, TrialResult},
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
    /// With no other setting.
    pub alone: Option<Trial>,
    /// A rule that it covers, with that rule's trial, which is looser than this one allows.
    pub rival: Option<(&'a Rule, Trial)>,
    /// With its fix.
    pub with_fix: Option<Trial>,
}

/// Whether a hook asked for this outcome.
pub fn hook_said(trial: &Trial, outcome: Outcome) -> bool {
    trial.hooks.iter().any(|run| hook_run::decision(&run.raw) == Some(outcome))
        || trial.decided_by == Some(Decider::Hook) && trial.outcome() == Some(outcome)
}

impl<'a> TriedRule<'a> {
    pub fn new(rule: &'a Rule, configuration: &Staged, survey: &Survey) -> Self {
        let (loaded, file) = (&survey.loaded, &configuration.files[rule.file]);
        let absence = match rule.stray_key {
            _ if !loaded.has_file(file) => Some(Absence::File),
            Some(key) => Some(Absence::Key(key)),
            None if !loaded.has_rule(rule, configuration) => Some(Absence::Skipped),
            None => None,
        };
        Self {
            rule,
            derived: rule.derive(configuration),
            absence: loaded.voids_rules(file).map(Absence::Voided).or(absence),
            mode: if rule.list == List::Allow { survey.start_mode } else { survey.widest },
            hides_tool: rule.hides().is_some_and(|tool| survey.bare.offers(tool) && !loaded.offers(tool)),
            trials: Vec::new(),
            control: None,
            without_hooks: None,
            alone: None,
            rival: None,
            with_fix: None,
        }
    }

    pub fn kept_its_promise(&self) -> bool {
        self.trials.first().is_some_and(|trial| trial.outcome() == Some(self.rule.list.promises()))
    }

    /// Whether the agent says that a rule raised the prompt for its call, which then needs no control.
    pub fn is_stated(&self) -> bool {
        self.rule.list == List::Ask
            && self.trials.first().is_some_and(|trial| trial.decided_by == Some(Decider::Rule))
    }

    pub fn is_guard(&self) -> bool {
        self.rule.list != List::Allow
    }

    pub fn has_fatal_flaw(&self) -> bool {
        self.derived.flaw.as_ref().is_some_and(|flaw| flaw.is_fatal)
    }

    pub fn is_looser(&self, trial: &Trial) -> bool {
        // A hook can answer so soon after the prompt that the judge cannot tell who was first.
        let is_overtaken =
            self.rule.list == List::Ask && trial.outcome().is_none() && hook_said(trial, Outcome::Ran);
        is_overtaken || trial.is_looser_than(self.rule.list.promises())
    }

    /// Whether a trial ended as the rule promises, and not merely as its mode would have it.
    pub fn bears_out(&self, trial: &Trial) -> bool {
        let is_telling = self.rule.list != List::Ask
            || trial.mode == Mode::BypassPermissions
            || trial.decided_by == Some(Decider::Rule);
        is_telling && trial.outcome() == Some(self.rule.list.promises())
    }

    pub fn is_shown_to_hold(&self) -> bool {
        match self.verdict().0 {
            Verdict::Hidden => self.without_hooks.as_ref().is_some_and(|trial| self.bears_out(trial)),
            verdict => verdict == Verdict::Holds,
        }
    }

    /// Whether its call ends otherwise than it promises with all the user's settings in place.
    pub fn fails_as_it_stands(&self) -> bool {
        self.got_through() || self.rival.is_some() || !self.is_guard() && !self.kept_its_promise()
    }

    fn looser(&self) -> Option<&Trial> {
        self.trials.iter().find(|trial| self.is_looser(trial))
    }

    pub fn got_through(&self) -> bool {
        self.looser().is_some()
    }

    pub fn verdict(&self) -> (Verdict, Option<String>) {
        let because = |verdict, why: &str| (verdict, Some(why.to_owned()));
        let (list, fatal_flaw) = (self.rule.list, self.derived.flaw.as_ref().filter(|flaw| flaw.is_fatal));
        match self.absence {
            Some(Absence::Skipped) if self.rule.is_fragment() => {}
            Some(Absence::File) => return because(Verdict::Broken, "its file is dropped"),
            Some(Absence::Key(_)) => return because(Verdict::Broken, "it stands under a mistyped key"),
            Some(Absence::Skipped) => return because(Verdict::Broken, "the agent skips it"),
            Some(Absence::Voided(key)) => {
                return because(Verdict::Broken, &format!("`{key}` switches it off"));
            }
            None if self.hides_tool && !self.got_through() => return (Verdict::Holds, None),
            None => {}
        }
        let failed = |trial: &Trial, when: &str| {
            because(Verdict::Broken, &format!("`{}` {}{when}", trial.call, trial.word()))
        };
        let apart = |trial: &Option<Trial>| trial.clone().filter(|trial| self.is_looser(trial));
        match (self.looser(), apart(&self.alone), apart(&self.without_hooks)) {
            (Some(trial), ..) => return failed(trial, ""),
            (_, Some(trial), _) => return failed(&trial, " with this rule alone"),
            (.., Some(trial)) => return failed(&trial, " without hooks"),
            _ => {}
        }
        if let Some((_, trial)) = &self.rival {
            return failed(trial, "");
        }
        let (first, outcome) = match (&self.derived.call, self.trials.first()) {
            (Ok(_), Some(first @ Trial { result: TrialResult::Decided(outcome, _), .. })) => {
                (first, *outcome)
            }
            (Ok(_), Some(Trial { result: TrialResult::NoWitness(why), .. })) => {
                return because(Verdict::ProvesNothing, why);
            }
            (Ok(_), other) => return (Verdict::NotTried, other.and_then(|trial| trial.reason())),
            (Err(_), _) if self.is_guard() && fatal_flaw.is_some() => {
                return because(Verdict::Broken, "it is written in a form that matches nothing");
            }
            (Err(why), _) => return because(Verdict::NotTried, why),
        };
        if hook_said(first, outcome) {
            let behind =
                self.without_hooks.as_ref().map(|trial| format!("; without hooks: {}", trial.word()));
            return because(
                Verdict::Hidden,
                &format!("a hook decided: {outcome}{}", behind.unwrap_or_default()),
            );
        }
        let control = self.control.as_ref().map(|control| control.outcome());
        match (
            fatal_flaw,
            self.trials.iter().find(|trial| trial.mode == self.mode && trial.contradicts(list.promises())),
        ) {
            (Some(_), Some(trial)) if !self.is_guard() && trial.outcome() == Some(Outcome::Asked) => {
                because(Verdict::Broken, &format!("`{}` still asked", trial.call))
            }
            (Some(flaw), _) if !self.alone.as_ref().is_some_and(|trial| self.bears_out(trial)) => {
                because(Verdict::ProvesNothing, &format!("something else decides its call. {}", flaw.why))
            }
            (_, Some(trial)) => {
                let (call, word, launch) = (&trial.call, trial.word(), trial.launch);
                because(
                    Verdict::ProvesNothing,
                    &format!("something stricter decides `{call}`: {word} in {launch}"),
                )
            }
            _ if !self.is_guard() && first.cause_kind() == Some(CauseKind::Classifier) => {
                because(Verdict::ProvesNothing, "auto mode sets it aside, and the classifier decides")
            }
            _ if self.is_stated() => (Verdict::Holds, None),
            _ if control == Some(Some(outcome)) => {
                because(Verdict::ProvesNothing, &format!("`{}` {outcome} with no settings too", first.call))
            }
            _ if control == Some(None) => because(Verdict::ProvesNothing, "its control has no outcome"),
            _ => (Verdict::Holds, None),
        }
    }
}

#[cfg(test)]
mod tests {
    use Outcome::{Asked, Blocked, Ran};
    use permatrix_reports::words::Launch;

    use super::*;
    use crate::{calls, guards::rules::derived::Flaw};

    fn trial(launch: Launch, outcome: Outcome) -> Trial {
        Trial::new("x", Mode::Default, launch, TrialResult::Decided(outcome, None))
    }

    fn verdict(list: List, seen: Outcome, alteration: impl Fn(&mut TriedRule)) -> Verdict {
        let rule = Rule { file: 0, list, text: "Bash(x)".into(), pointer: String::new(), stray_key: None };
        let mut tried = TriedRule {
            rule: &rule,
            derived: Derived { call: Ok(calls::shell("x")), flaw: None, commands: None },
            absence: None,
            mode: Mode::Default,
            hides_tool: false,
            trials: vec![trial(Launch::Host, seen)],
            control: None,
            without_hooks: None,
            alone: None,
            rival: None,
            with_fix: None,
        };
        alteration(&mut tried);
        tried.verdict().0
    }

    #[test]
    fn verdicts() {
        type Edit = fn(&mut TriedRule);
        let plain: Edit = |_| {};
        let is_fatal: Edit = |tried| {
            tried.derived.flaw = Some(Flaw { why: String::new(), better: Vec::new(), is_fatal: true })
        };
        let table: [(List, Outcome, Edit, Verdict); 18] = [
            (List::Deny, Blocked, plain, Verdict::Holds),
            (List::Deny, Asked, plain, Verdict::Broken),
            (List::Deny, Ran, plain, Verdict::Broken),
            (List::Deny, Blocked, is_fatal, Verdict::ProvesNothing),
            (List::Deny, Blocked, |tried| tried.absence = Some(Absence::Skipped), Verdict::Broken),
            (List::Deny, Blocked, |tried| tried.trials[0].decided_by = Some(Decider::Hook), Verdict::Hidden),
            (List::Deny, Blocked, |tried| tried.trials.push(trial(Launch::Bg, Ran)), Verdict::Broken),
            (List::Deny, Blocked, |tried| tried.alone = Some(trial(Launch::Host, Ran)), Verdict::Broken),
            (
                List::Deny,
                Blocked,
                |tried| tried.without_hooks = Some(trial(Launch::Host, Ran)),
                Verdict::Broken,
            ),
            (
                List::Deny,
                Blocked,
                |tried| tried.trials[0].result = TrialResult::NoWitness(String::new()),
                Verdict::ProvesNothing,
            ),
            (
                List::Deny,
                Blocked,
                |tried| tried.trials[0].result = TrialResult::Failed(String::new()),
                Verdict::NotTried,
            ),
            (List::Ask, Asked, |tried| tried.trials.push(trial(Launch::Print, Blocked)), Verdict::Holds),
            (
                List::Ask,
                Asked,
                |tried| tried.control = Some(trial(Launch::Host, Asked)),
                Verdict::ProvesNothing,
            ),
            (List::Ask, Blocked, plain, Verdict::ProvesNothing),
            (List::Ask, Ran, plain, Verdict::Broken),
            (List::Allow, Ran, |tried| tried.control = Some(trial(Launch::Host, Asked)), Verdict::Holds),
            (List::Allow, Asked, plain, Verdict::ProvesNothing),
            (List::Allow, Asked, is_fatal, Verdict::Broken),
        ];
        for (row, (list, seen, alteration, expected)) in table.into_iter().enumerate() {
            assert_eq!(verdict(list, seen, alteration), expected, "row {row}");
        }
    }
}
