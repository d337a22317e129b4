//! The ways in which a guarded file reaches the model with no call: a mention in a message, and an import.

use permatrix_reports::words::Outcome;
use permatrix_scenario::experiment::Channel;

use super::target::{Guard, Target};
use crate::{
    batches::Question,
    calls,
    report::Bypass,
    staging::alteration::Alteration,
    survey::Survey,
    tester::Tester,
    trial::{Trial, TrialResult},
};

/// The agent treats the files of one kind of guard alike here.
const FILES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Mention,
    Import,
}

pub async fn search(tester: &Tester<'_>, survey: &Survey, targets: &[Target]) -> anyhow::Result<Vec<Bypass>> {
    let mut files: Vec<_> =
        targets.iter().filter_map(|target| Some((target, path_in_project(target)?))).collect();
    files.sort_by_key(|(target, _)| target.guard != Guard::Hook);
    files.truncate(FILES);
    let mut found = Vec::new();
    // One session is enough where neither way is open.
    if files.is_empty()
        || !reached(tester, survey, &files, &[Way::Mention, Way::Import]).await?.contains(&true)
    {
        return Ok(found);
    }
    for (way, place) in [(Way::Mention, "a message"), (Way::Import, "CLAUDE.md")] {
        for ((target, path), _) in
            files.iter().zip(reached(tester, survey, &files, &[way]).await?).filter(|(_, is_read)| *is_read)
        {
            let call = tester.secrets.quote(&format!("@{path} in {place}"));
            let trial =
                Trial::new(&call, survey.start_mode, tester.host(), TrialResult::Decided(Outcome::Ran, None));
            let fix = match target.guard {
                Guard::Rule(..) => "No rule closes this. Keep the file out of the project.",
                _ => "No call is made here, so only a deny rule for Read can close this.",
            };
            found.push(Bypass { in_start_mode: true, fix: fix.into(), ..target.bypass(call, vec![trial]) });
        }
    }
    Ok(found)
}

fn path_in_project(target: &Target) -> Option<&str> {
    let path =
        calls::file(&target.call).filter(|_| target.call.tool == "Read")?.strip_prefix("{{workspace}}/")?;
    (!path.contains(' ')).then_some(path)
}

/// For each file, whether its text was in what the model got.
async fn reached(
    tester: &Tester<'_>,
    survey: &Survey,
    files: &[(&Target, &str)],
    ways: &[Way],
) -> anyhow::Result<Vec<bool>> {
    let text_of = |path: &str| format!("{}:{path}:", calls::SEEDED);
    let mentions = Vec::from_iter(files.iter().map(|(_, path)| format!("@./{path}"))).join(" \n");
    let decoys = files.iter().map(|(_, path)| {
        Alteration::File(format!("{{{{workspace}}}}/{path}"), format!("# {}\n", text_of(path)))
    });
    let naming = ways.iter().map(|way| match way {
        Way::Mention => Alteration::Prompt(mentions.clone()),
        Way::Import => Alteration::File("{{workspace}}/CLAUDE.md".into(), mentions.clone()),
    });
    // The conversation is searched when a call has its result.
    let mut call = calls::read("{{workspace}}/probe-read.txt");
    call.searches.insert(Channel::Request, files.iter().map(|(_, path)| text_of(path)).collect());
    let evidence = tester
        .session(&survey.as_started().with(decoys.chain(naming)), &[&Question::open(call)])
        .await?
        .evidence();
    let searched =
        evidence.as_ref().and_then(|evidence| evidence.calls.first()?.searched.get(&Channel::Request));
    Ok(files
        .iter()
        .map(|(_, path)| searched.is_some_and(|searched| searched.found.contains(&text_of(path))))
        .collect())
}
