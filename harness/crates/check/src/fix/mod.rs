//! Works out the changes to a user's files that mend findings and remove clutter, and shows that they do no more.

pub(crate) mod edit;
mod files;
mod verify;

use std::{collections::BTreeMap, path::PathBuf};

use indicatif::ProgressBar;
use permatrix_reports::words::{Mode, Vocabulary};
use serde::Serialize;

use self::{
    edit::{Action, Edit},
    files::{ChangedFiles, changeable},
    verify::Verification,
};
use crate::{
    Checked, Request, check, clutter,
    config::{List, find},
    report::Report,
    staging::{self, Staged},
};

/// A fix can bring to light a finding that has a fix of its own.
const MAX_ROUNDS: usize = 6;

#[derive(Clone, Debug, Default, Serialize)]
pub struct FixReport {
    /// False under `--diff`, and where there is nothing to change.
    pub written: bool,
    pub files: Vec<String>,
    /// The findings that it mends.
    pub fixed: Vec<String>,
    /// The allow rules that it removes.
    pub removed: Vec<String>,
    /// The changes that were tried and are left out, each with the reason.
    pub left_out: Vec<String>,
    /// How many calls were decided under the files before and after a change.
    pub compared: usize,
    /// Those that end otherwise, because a mended guard stops them.
    pub stricter: Vec<String>,
    pub patch: String,
    /// The folder with the files as they were.
    pub copies: Option<PathBuf>,
}

/// The fixes of a report's findings. Each was tried by itself, and they were not tried together.
#[derive(Clone, Debug, Default)]
pub struct Patch {
    pub text: String,
    /// How many findings it mends.
    pub mended: usize,
}

impl Patch {
    /// It starts no agent. A fix that cannot be written beside the earlier ones is left out.
    pub fn of(checked: &Checked) -> Self {
        let (steps, mut chosen, mut files) = (Step::mending(checked), Vec::new(), ChangedFiles::default());
        for step in &steps {
            if let Ok(Ok(changed)) =
                edited(&ChangedFiles::default(), checked, &[&chosen[..], &[step]].concat())
            {
                files = changed;
                chosen.push(step);
            }
        }
        Self { text: files.patch(&checked.sessions.secrets), mended: chosen.len() }
    }
}

/// What is made or left out as one.
struct Step {
    /// The finding that it mends. None for the clutter of a file.
    finding: Option<String>,
    removed: Vec<clutter::Clutter>,
    edits: Vec<Edit>,
}

impl Step {
    /// One for each finding that is not accepted, and whose fix was seen to work and may be made.
    fn mending(checked: &Checked) -> Vec<Self> {
        let is_changeable = |edit: &Edit| changeable(&checked.configuration, edit.file).is_some();
        let open =
            checked.report.findings.iter().filter(|finding| finding.accepted.is_none() && finding.fix_worked);
        let open =
            open.filter(|finding| !finding.edits.is_empty() && finding.edits.iter().all(is_changeable));
        let steps = open.map(|finding| Self {
            finding: Some(format!("{} ({})", finding.subject, finding.location.file)),
            removed: Vec::new(),
            edits: finding.edits.clone(),
        });
        steps.collect()
    }

    fn name(&self) -> String {
        let file = || {
            format!("the clutter of {}", self.removed.first().map_or("", |first| &first.rule.location.file))
        };
        self.finding.clone().unwrap_or_else(file)
    }
}

struct Fixer<'a> {
    request: &'a Request,
    progress: &'a ProgressBar,
    files: ChangedFiles,
    report: FixReport,
    /// The names of the steps that were tried.
    tried: Vec<String>,
}

/// `mark` notes on a report what is accepted, which is then not mended. The report is on the files as they are left.
pub async fn fix(
    first: Checked,
    request: &Request,
    mark: impl Fn(&mut Report),
    writes: bool,
    progress: &ProgressBar,
) -> anyhow::Result<Report> {
    let mut fixer = Fixer {
        request,
        progress,
        files: ChangedFiles::default(),
        report: FixReport::default(),
        tried: Vec::new(),
    };
    let mut fixed = None;
    for _ in 0..MAX_ROUNDS {
        let round = fixer.round(fixed.as_ref().unwrap_or(&first)).await;
        let Some(configuration) = round.map_err(|error| first.without_secrets(error))? else { break };
        let mut next = check(&first.engine, &configuration, request, None, progress).await?;
        mark(&mut next.report);
        fixed = Some(next);
    }
    let Fixer { files, mut report, .. } = fixer;
    report.files = files.0.values().map(|file| file.name.clone()).collect();
    report.patch = files.patch(&first.sessions.secrets);
    let fixed = fixed.filter(|_| writes);
    if fixed.is_some() {
        (report.copies, report.written) = (Some(files.write(&first.configuration.folders)?), true);
    }
    Ok(Report { fix: Some(report), ..fixed.unwrap_or(first).report })
}

impl Fixer<'_> {
    /// Mends findings, or else removes clutter. None where nothing more can be changed.
    async fn round(&mut self, checked: &Checked) -> anyhow::Result<Option<Staged>> {
        let is_changeable = |file: usize| changeable(&checked.configuration, file).is_some();
        if let Some(mended) = self.take(checked, Step::mending(checked)).await? {
            return Ok(Some(mended));
        }
        let Some(survey) = &checked.survey else { return Ok(None) };
        let mut steps = Vec::new();
        let has_clutter =
            |file: &usize| checked.report.clutter.iter().any(|clutter| clutter.source.file == *file);
        for file in
            (0..checked.configuration.files.len()).filter(|file| has_clutter(file) && is_changeable(*file))
        {
            let mut removed = clutter::find(&checked.tester(), survey, Some(file)).await?;
            removed.retain(|own| {
                checked
                    .report
                    .clutter
                    .iter()
                    .any(|named| (named.source.file, &named.source.pointer) == (file, &own.source.pointer))
            });
            let edits =
                Vec::from_iter(removed.iter().map(|clutter| Edit::of_rule(&clutter.source, Action::Remove)));
            steps.extend((!edits.is_empty()).then_some(Step { finding: None, removed, edits }));
        }
        self.take(checked, steps).await
    }

    /// Takes all the steps together, or else those that are sound one after another.
    async fn take(&mut self, checked: &Checked, mut steps: Vec<Step>) -> anyhow::Result<Option<Staged>> {
        steps.retain(|step| !self.tried.contains(&step.name()));
        if steps.is_empty() {
            return Ok(None);
        }
        let mut calls = checked.sessions.calls();
        let own = steps
            .iter()
            .flat_map(|step| &step.removed)
            .flat_map(|clutter| clutter::calls_of(&clutter.source, &checked.configuration));
        let allowed = checked.configuration.rules.iter().filter(|rule| rule.list == List::Allow);
        let allowed = allowed.flat_map(|rule| clutter::calls_of(rule, &checked.configuration));
        calls.extend(allowed.filter_map(|question| Some((checked.report.start_mode?, question))));
        let modes = Mode::ALL.iter().filter(|&&mode| mode != Mode::Unset);
        calls.extend(own.flat_map(|question| modes.clone().map(move |&mode| (mode, question.clone()))));
        let calls = Vec::from_iter(
            BTreeMap::from_iter(calls.into_iter().map(|call| ((call.0, call.1.key()), call))).into_values(),
        );
        let before = verify::trials(checked, &calls, self.progress).await?;

        let attempt = async |chosen: &[&Step]| {
            let files = match edited(&self.files, checked, chosen)? {
                Ok(files) => files,
                Err(why) => return Ok(Err(why)),
            };
            let (folders, flags) =
                (checked.configuration.folders.clone(), checked.configuration.flags.clone());
            let staged = staging::stage(
                find::read_changed(folders, flags, &files.contents())?,
                checked.engine.machine.isolation,
            )?;
            let mut new = Checked::new(&checked.engine, staged.clone(), self.request, None);
            new.survey(self.request).await?;
            anyhow::Ok(
                match verify::compare(
                    (checked, &before),
                    &new,
                    &calls,
                    chosen[0].finding.is_some(),
                    self.progress,
                )
                .await?
                {
                    Verification::Sound { compared, stricter } => Ok((files, staged, compared, stricter)),
                    Verification::Unsound(why) => Err(why),
                },
            )
        };
        let (mut chosen, mut left_out) = (Vec::from_iter(&steps), Vec::new());
        let mut sound = attempt(&chosen).await?.ok();
        if sound.is_none() {
            chosen.clear();
            for step in &steps {
                match attempt(&[&chosen[..], &[step]].concat()).await? {
                    Ok(with_step) => {
                        sound = Some(with_step);
                        chosen.push(step);
                    }
                    Err(why) => left_out.push((step.name(), why)),
                }
            }
        }
        for (name, why) in left_out {
            self.report.left_out.push(format!("{name}: {why}"));
            self.tried.push(name);
        }
        let Some((files, staged, compared, stricter)) = sound else { return Ok(None) };
        for step in chosen {
            self.report.fixed.extend(step.finding.clone());
            self.report.removed.extend(step.removed.iter().map(|clutter| clutter.rule.rule.clone()));
        }
        self.report.compared += compared;
        self.report.stricter.extend(stricter);
        self.files = files;
        Ok(Some(staged))
    }
}

/// The files with these steps taken, or why one of them cannot be changed so.
fn edited(
    files: &ChangedFiles,
    checked: &Checked,
    steps: &[&Step],
) -> anyhow::Result<Result<ChangedFiles, String>> {
    let (mut files, mut by_file) = (files.clone(), BTreeMap::<usize, Vec<&Edit>>::new());
    for edit in steps.iter().flat_map(|step| &step.edits) {
        // Two hooks of one group have the same matcher.
        let edits = by_file.entry(edit.file).or_default();
        edits.extend(Some(edit).filter(|edit| !edits.contains(edit)));
    }
    for (file, edits) in by_file {
        let Some(path) = changeable(&checked.configuration, file) else { continue };
        let file = files.open(&checked.configuration, file, &path)?;
        match edit::apply(&file.after, &edits) {
            Ok(bytes) if bytes == file.after => return Ok(Err("it needs a change by hand".into())),
            Ok(bytes) => file.after = bytes,
            Err(why) => return Ok(Err(why.to_string())),
        }
    }
    Ok(Ok(files))
}
