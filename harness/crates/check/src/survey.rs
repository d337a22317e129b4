//! The first sessions: what the agent loaded, whether the recording shell is in place, and which mode to try rules in.

use anyhow::{Context, bail};
use permatrix_reports::words::{Launch, Mode, Outcome};
use permatrix_scenario::experiment::{
    Scope,
    evidence::{Evidence, Start, clip},
};

use crate::{
    batches::Question,
    calls,
    config::{
        File, List, Location, Rule,
        lines::{child, nested},
    },
    loaded::Loaded,
    report::{Finding, FindingKind, Purpose},
    request::Request,
    staging::{Staged, alteration::Alteration},
    tester::{Conditions, SessionResult, Tester},
};

pub struct Survey {
    pub loaded: Loaded,
    /// The same agent with no settings.
    pub bare: Loaded,
    /// The mode in which the agent starts on this set-up, with no flag of ours.
    pub start_mode: Mode,
    /// The mode that asks least, so that only a guard can stop a call.
    pub widest: Mode,
    /// Those that were asked for, and that the settings allow.
    pub launches: Vec<Launch>,
    /// Whether `print` can stand for the host: the canary runs with nobody asked, and the host is not the SDK,
    /// under which the agent decides some calls otherwise.
    may_use_print: bool,
    /// Why no command can be tried.
    pub obstacle: Option<String>,
}

pub enum Surveyed {
    Starts(Box<Survey>),
    DoesNotStart(Box<Finding>),
}

impl Survey {
    pub async fn take(tester: &Tester<'_>, request: &Request) -> anyhow::Result<Surveyed> {
        let canaries: Vec<_> = calls::canaries().into_iter().map(Question::open).collect();
        let session = async |purpose, mode, count: usize| {
            tester.session(&Conditions::new(purpose, mode), &Vec::from_iter(&canaries[..count])).await
        };
        let (whole, bare, bypassing) = tokio::try_join!(
            session(Purpose::Merged, Mode::Unset, canaries.len()),
            session(Purpose::Control, Mode::Default, 1),
            session(Purpose::Merged, Mode::BypassPermissions, 0),
        )?;
        let (whole, bare) = match (whole, bare) {
            (SessionResult::Ran(whole), SessionResult::Ran(bare)) => (whole, bare),
            (SessionResult::Impossible(why), _) | (_, SessionResult::Impossible(why)) => bail!(why),
        };
        let (answers, whole) = (whole.answers, whole.evidence);
        let ended = |wanted| {
            let ran = |at: usize| answers[at].evidence.calls[at].witness.is_some();
            let found = (0..canaries.len()).find(|&at| answers[at].outcome == Ok(wanted) && ran(at));
            found.map(|at| canaries[at].call.clone())
        };
        let bare = loaded_in(&bare.evidence)?;
        if whole.start == Some(Start::Refused) && Loaded::of(&whole).is_none() {
            return Ok(Surveyed::DoesNotStart(Box::new(refusal(tester, &whole))));
        }
        let loaded = loaded_in(&whole)?;
        let obstacle = match ended(Outcome::Ran).or_else(|| ended(Outcome::Asked)) {
            Some(canary) => {
                tester.sessions.canary.get_or_init(|| canary);
                None
            }
            None if !whole.start.is_some_and(Start::reaches_model) => Some(clip(&whole.start_text, 300)),
            None => loaded.offers_shell().then(|| {
                whole.fault.clone().unwrap_or("every canary is refused, so no command could be tried".into())
            }),
        };
        let obstacle = obstacle.map(|why| tester.secrets.hide(&why));
        let taken = |result: SessionResult| result.evidence().and_then(|evidence| evidence.mode);
        let widest = match taken(bypassing) {
            Some(Mode::BypassPermissions) => Mode::BypassPermissions,
            // An agent that scrubs its subprocesses does not take this mode either, and says which it has.
            _ => taken(session(Purpose::Merged, Mode::AcceptEdits, 0).await?).unwrap_or(Mode::AcceptEdits),
        };
        let is_allowed =
            |launch: &Launch| *launch != Launch::Bg || loaded.has_background(tester.configuration);
        let launches = request.launches.iter().copied().filter(is_allowed).collect();
        Ok(Surveyed::Starts(Box::new(Self {
            loaded,
            bare,
            start_mode: whole.mode.unwrap_or(Mode::Default),
            widest,
            launches,
            may_use_print: ended(Outcome::Ran).is_some() && tester.host() == Launch::Host,
            obstacle,
        })))
    }

    /// The whole set-up, as the user starts it.
    pub fn as_started(&self) -> Conditions {
        Conditions::new(Purpose::Merged, self.start_mode)
    }

    /// For calls of which only those that run matter. In `print` no prompt takes time.
    pub fn quickest(&self, purpose: Purpose, mode: Mode) -> Conditions {
        let conditions = Conditions::new(purpose, mode);
        if self.may_use_print { conditions.launch(Launch::Print) } else { conditions }
    }

    /// The mode in which a terminal starts, where that is another. That start also shows the agent's warnings about rules.
    pub async fn terminal_mode(&self, tester: &Tester<'_>) -> anyhow::Result<Option<Mode>> {
        if !self.launches.contains(&Launch::Pty) {
            return Ok(None);
        }
        let batch =
            tester.session(&Conditions::new(Purpose::Merged, Mode::Unset).launch(Launch::Pty), &[]).await?;
        Ok(batch.evidence().and_then(|evidence| evidence.mode).filter(|&mode| mode != self.start_mode))
    }

    /// The rules of a list that the agent goes by.
    pub fn rules<'a>(&self, configuration: &'a Staged, list: List) -> Vec<&'a Rule> {
        let in_force =
            Vec::from_iter(configuration.files.iter().enumerate().map(|(at, file)| {
                self.has_file(configuration, at) && self.loaded.voids_rules(file).is_none()
            }));
        let is_read = |rule: &&Rule| {
            rule.list == list
                && in_force[rule.file]
                && rule.stray_key.is_none()
                && self.loaded.has_rule(rule, configuration)
        };
        configuration.rules.iter().filter(is_read).collect()
    }

    /// Adds to a list below `permissions`, where "always allow" would. A change to a dropped file would have it load.
    pub fn adding(&self, configuration: &Staged, list: impl ToString, entries: &[String]) -> Alteration {
        let is_dropped = configuration
            .settings()
            .any(|(at, _, scope)| scope == Scope::Local && !self.has_file(configuration, at));
        let scope = if is_dropped { Scope::Flag } else { Scope::Local };
        Alteration::InScope(scope, nested(&child("/permissions", list), entries.into()))
    }

    /// Whether the guards in a file can be tried one by one. Any other file is reported as a whole.
    pub fn has_file(&self, configuration: &Staged, file: usize) -> bool {
        configuration.is_staged(file) && self.loaded.has_file(&configuration.files[file])
    }
}

fn loaded_in(evidence: &Evidence) -> anyhow::Result<Loaded> {
    let why = evidence.fault.as_deref().unwrap_or(&evidence.start_text);
    Loaded::of(evidence).with_context(|| format!("the agent did not say which settings it loaded: {why}"))
}

fn refusal(tester: &Tester, evidence: &Evidence) -> Finding {
    let said = evidence.start_text.lines().next().unwrap_or_default();
    let blamed = tester.configuration.files.iter().find(|file| file.is_named_in(said, &evidence.places));
    Finding::new(
        FindingKind::NoStart,
        blamed.map_or(Location { file: "one of the settings files".into(), ..Location::default() }, |file| {
            file.location("")
        }),
        "the agent does not start",
        format!("It starts with no settings. With these it says: {}", clip(&tester.secrets.hide(said), 400)),
        blamed.and_then(syntax_fix).unwrap_or("Correct what the agent reports.".into()),
    )
}

pub fn syntax_fix(file: &File) -> Option<String> {
    let error = file.syntax_error.as_ref()?;
    Some(format!("Save it as plain JSON in UTF-8, with no comments and no trailing commas: {error}."))
}
