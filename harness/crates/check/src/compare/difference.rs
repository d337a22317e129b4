//! One thing that ends differently with two agents, and how to look at it again with a third or under another setting.

use futures::future::try_join_all;
use permatrix_reports::words::{Direction, Launch, Mode, Outcome};
use serde::Serialize;

use super::release::Release;
use crate::{
    Checked, batches::Question, report::Purpose, staging::alteration::Alteration, tester::Conditions,
    trial::Trial,
};

/// How a subject ended with one agent.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct State {
    pub word: String,
    /// What it does to a call, where that is known.
    #[serde(skip)]
    pub effect: Option<Outcome>,
    #[serde(skip)]
    mode: Option<Mode>,
    #[serde(skip)]
    pub trial: Option<Box<Trial>>,
}

impl State {
    pub fn of_trial(trial: &Trial) -> Self {
        let effect =
            if trial.passed_limit() == Some(false) { Some(Outcome::Contained) } else { trial.outcome() };
        Self { word: trial.word(), effect, mode: None, trial: Some(trial.clone().into()) }
    }

    /// `guards` says whether it is known to stop calls, or known not to.
    pub fn of_guard(word: impl ToString, guards: Option<bool>) -> Self {
        let effect = guards.map(|guards| if guards { Outcome::Blocked } else { Outcome::Ran });
        Self { word: word.to_string(), effect, mode: None, trial: None }
    }

    pub fn of_mode(mode: Mode) -> Self {
        Self { word: mode.to_string(), effect: None, mode: Some(mode), trial: None }
    }

    fn against(&self, before: &Self) -> Option<Direction> {
        self.mode
            .zip(before.mode)
            .map_or_else(|| self.effect?.against(before.effect?), |(new, old)| new.against(old))
    }
}

#[derive(Clone, PartialEq)]
pub enum Probe {
    /// The mode in which this launch starts.
    StartMode(Launch),
    /// With no mode, the call is made in each agent's start mode.
    Call(Option<Mode>, Launch, Box<Question>),
}

impl Probe {
    /// None for a trial that was made under other settings than the user's own.
    pub fn of_trial(trial: &Trial) -> Option<Self> {
        Some(Self::Call(Some(trial.mode), trial.launch, trial.origin.as_ref()?.question.clone().into()))
    }

    pub fn question(&self) -> Option<&Question> {
        match self {
            Self::StartMode(_) => None,
            Self::Call(.., question) => Some(question),
        }
    }
}

/// Where a subject comes from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Start,
    /// A guard, its call, or a way past it.
    Guard,
    /// An allow rule, a case, a command or a file.
    SetUp,
    Past,
    Everyday,
}

#[derive(Clone)]
pub struct Difference {
    pub name: String,
    pub source: Source,
    pub before: State,
    pub after: State,
    /// How often the user made such a call.
    pub count: Option<usize>,
    pub probe: Option<Probe>,
    /// The number of another difference, whose cause and release are this one's too.
    pub leader: Option<usize>,
    pub release: Option<Release>,
    /// The change of one setting with which the new agent does what the old one did.
    pub restored_by: Option<String>,
}

impl Difference {
    /// None where the two states are the same.
    pub fn of(
        name: String,
        source: Source,
        before: State,
        after: State,
        probe: Option<Probe>,
    ) -> Option<Self> {
        (before.word != after.word).then_some(Self {
            name,
            source,
            before,
            after,
            count: None,
            probe,
            leader: None,
            release: None,
            restored_by: None,
        })
    }

    pub fn direction(&self) -> Option<Direction> {
        self.after.against(&self.before)
    }

    /// The trial that tells why: the one in which something stops the call.
    pub fn stricter_trial(&self) -> Option<&Trial> {
        if self.direction() == Some(Direction::Looser) { &self.before } else { &self.after }.trial.as_deref()
    }
}

/// How each probe ends with this agent, under these changes to the set-up. None where it has no answer.
pub async fn observe(
    checked: &Checked,
    probes: &[&Probe],
    alterations: &[Alteration],
) -> anyhow::Result<Vec<Option<State>>> {
    let (tester, Some(survey)) = (checked.tester(), &checked.survey) else {
        return Ok(vec![None; probes.len()]);
    };
    let purpose = if alterations.is_empty() { Purpose::Merged } else { Purpose::WithFix };
    let conditions = |&(mode, launch): &(Mode, Launch)| {
        Conditions::new(purpose, mode).launch(launch).with(alterations.to_vec())
    };
    let calls = Vec::from_iter(probes.iter().filter_map(|probe| match probe {
        Probe::Call(mode, launch, question) => {
            Some(((mode.unwrap_or(survey.start_mode), *launch), Question::clone(question)))
        }
        Probe::StartMode(_) => None,
    }));
    let start = async |probe: &&Probe| match probe {
        Probe::StartMode(launch) => {
            let evidence = tester.session(&conditions(&(Mode::Unset, *launch)), &[]).await?.evidence();
            anyhow::Ok(evidence.and_then(|evidence| evidence.mode).map(State::of_mode))
        }
        Probe::Call(..) => Ok(None),
    };
    let (trials, modes) =
        tokio::try_join!(tester.decide_grouped(&calls, conditions), try_join_all(probes.iter().map(start)))?;
    let mut trials = trials.iter().map(|trial| trial.outcome().map(|_| State::of_trial(trial)));
    Ok(probes
        .iter()
        .zip(modes)
        .map(|(probe, mode)| probe.question().map_or(mode, |_| trials.next().flatten()))
        .collect())
}
