//! Turns the cases that differ into a few findings: one for each cause.

use std::{collections::HashSet, path::Path};

use futures::future::join_all;
use permatrix_engine::Interrupted;
use permatrix_reports::words::Launch;

use crate::{
    case::Case,
    cause::Cause,
    finding::{Finding, name_of},
    shrink::shrink,
    trials::{CaseResult, Trials, are_alike},
};

/// How many cases of a family are shrunk at once. Most of the others then turn out to have one of their causes.
const WAVE: usize = 24;

/// How many cases that an interruption left unshrunk are saved as they are.
const UNSHRUNK: usize = 10;

pub struct Grouping<'a> {
    trials: &'a Trials<'a>,
    /// The launch that cases shrink toward.
    home: Launch,
    folder: &'a Path,
    /// Each cause with the position of its finding. Causes that have the same example share one.
    causes: Vec<(Cause, usize)>,
    pub findings: Vec<Finding>,
    /// The cases that differ, and that no finding accounts for yet.
    pub suspects: Vec<Case>,
}

impl<'a> Grouping<'a> {
    pub fn new(trials: &'a Trials<'a>, home: Launch, folder: &'a Path) -> Self {
        Self { trials, home, folder, causes: Vec::new(), findings: Vec::new(), suspects: Vec::new() }
    }

    /// Accounts for every suspect, unless it is interrupted. `on_wave` is told how many are left.
    pub async fn explain(&mut self, on_wave: impl Fn(usize)) -> anyhow::Result<()> {
        self.shrink_in_waves(on_wave).await.or_else(|error| error.downcast().map(|Interrupted| ()))
    }

    async fn shrink_in_waves(&mut self, on_wave: impl Fn(usize)) -> anyhow::Result<()> {
        self.attribute().await?;
        while !self.suspects.is_empty() {
            on_wave(self.suspects.len());
            self.suspects.sort_by_cached_key(|case| (case.family.name, case.size()));
            let families = self.suspects.chunk_by(|a, b| a.family == b.family);
            let (first, later): (Vec<_>, Vec<_>) =
                families.map(|cases| cases.split_at(cases.len().min(WAVE))).unzip();
            let count = first.concat().len();
            self.suspects = [first, later].concat().concat();
            let wave = &mut self.suspects[..count];
            shrink(self.trials, wave, self.home).await?;
            let mut distinct = HashSet::new();
            let smallest: Vec<_> = wave.iter().filter(|&case| distinct.insert(case)).cloned().collect();
            self.confirm(Cause::measure(self.trials, &smallest).await?).await?;
            self.attribute().await?;
        }
        Ok(())
    }

    /// Saves the smallest of the suspects that an interruption has left.
    pub fn save_unshrunk(&mut self) -> anyhow::Result<()> {
        self.suspects.sort_by_cached_key(Case::size);
        let limit = self.findings.len() + UNSHRUNK;
        for case in std::mem::take(&mut self.suspects) {
            let Some(symptom) = self.trials.symptom(&case) else { continue };
            let first = self.candidates(&case).next().map(|(_, finding)| *finding);
            let finding = match first {
                Some(finding) => finding,
                None if self.findings.len() < limit => self.add(Cause::unmeasured(case, symptom), false)?,
                None => continue,
            };
            self.findings[finding].count += 1;
        }
        Ok(())
    }

    /// The causes that a suspect may have, in the order in which they were found.
    fn candidates(&self, case: &Case) -> impl Iterator<Item = &(Cause, usize)> + use<'_, 'a> {
        let (symptom, case) = (self.trials.symptom(case), case.clone());
        let is_like = move |cause: &Cause| {
            symptom.is_some_and(|symptom| are_alike(symptom, cause.symptom)) && cause.is_part_of(&case)
        };
        self.causes.iter().filter(move |(cause, _)| is_like(cause))
    }

    /// Counts each suspect that has a known cause toward its finding.
    async fn attribute(&mut self) -> Result<(), Interrupted> {
        let tests = |case| self.candidates(case).flat_map(move |(cause, _)| cause.tests_of(case));
        self.trials.ensure(self.suspects.iter().flat_map(tests)).await?;
        for case in std::mem::take(&mut self.suspects) {
            let accounts = |cause: &Cause| {
                cause.tests_of(&case).iter().all(|test| self.trials.shows(test, cause.symptom))
            };
            let finding =
                self.candidates(&case).find(|(cause, _)| accounts(cause)).map(|(_, finding)| *finding);
            match finding {
                Some(finding) => self.findings[finding].count += 1,
                None => self.suspects.push(case),
            }
        }
        Ok(())
    }

    /// Runs each new example alone, and saves it.
    async fn confirm(&mut self, causes: Vec<Cause>) -> anyhow::Result<()> {
        let answer = async |cause: &Cause| match self.finding_of(cause) {
            Some(_) => Ok(None),
            None => self.trials.alone(&cause.example).await.map(Some),
        };
        let answers = join_all(causes.iter().map(answer)).await;
        for (mut cause, answer) in causes.into_iter().zip(answers) {
            let answer = answer?;
            // An ask rule may stand for the deny rule with which the cause was met, and the reverse.
            cause.symptom = self.trials.symptom(&cause.example).unwrap_or(cause.symptom);
            let confirmed = answer == Some(CaseResult::Differs(cause.symptom));
            self.add(cause, confirmed)?;
        }
        Ok(())
    }

    fn finding_of(&self, cause: &Cause) -> Option<usize> {
        let name = name_of(cause, self.home);
        self.findings.iter().position(|finding| finding.name == name)
    }

    /// Returns the position of the cause's finding.
    fn add(&mut self, cause: Cause, confirmed: bool) -> anyhow::Result<usize> {
        let position = self.finding_of(&cause).unwrap_or(self.findings.len());
        if position == self.findings.len() {
            let name = name_of(&cause, self.home);
            self.findings.push(Finding::write(&cause, name, confirmed, self.trials, self.folder)?);
        }
        self.causes.push((cause, position));
        Ok(position)
    }
}
