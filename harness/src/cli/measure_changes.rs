//! `permatrix measure-changes`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use permatrix_reports::{escape, record::Run};
use semver::Version;

use super::{exit::Exit, options::Running, output::print, runner::Runner, signals::Signals};
use crate::{
    changes::{
        measurement::{self, Measurement, Measurements},
        recall::Recall,
        sides,
    },
    claude::{Claude, agent::Choice, npm, old_releases::FIRST_NATIVE},
    engine::{
        out::replace,
        plan::{Plan, Selection, plan},
    },
    input::{BadInput, Source, suggest},
    notice::notice,
    scenario::{
        Scenario,
        claims::Claims,
        ledger::{self, Change, Test},
        suite,
    },
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  permatrix measure-changes ./scenarios")]
pub struct Args {
    /// A folder of scenarios with a changes.toml. The measurements go into its measured.jsonl
    #[arg(value_name = "DIR")]
    suite: PathBuf,
    #[command(flatten)]
    running: Running,
}

/// A change with its scenario.
struct Subject<'a> {
    change: &'a Change,
    test: &'a Test,
    scenario: &'a Arc<Scenario>,
}

pub async fn main(args: Args, signals: &Signals) -> anyhow::Result<Exit> {
    let ledger = ledger::parse(&Source::read(&args.suite.join(ledger::FILE))?)?;
    let claims = Claims::with_changes(&ledger)?;
    let scenarios = load(&args.suite, &claims)?;
    let subjects = subjects(&ledger, &scenarios)?;
    let path = args.suite.join(measurement::FILE);
    let mut measured =
        if path.exists() { measurement::parse(&Source::read(&path)?)? } else { Measurements::new() };
    measured.retain(|id, _| subjects.iter().any(|subject| subject.change.id == *id));

    let runner = Runner::new(&args.running, false, signals).await?;
    let stop = &runner.machine.stop;
    let Some(published) = stop.run_until_cancelled(npm::published(&FIRST_NATIVE)).await.transpose()? else {
        return Ok(Exit::Interrupted);
    };
    let mut pending = BTreeMap::<_, Vec<_>>::new();
    for subject in &subjects {
        let sides = sides::of(subject.change, subject.test, &published)?;
        if !subject.is_caught(&measured, &sides) {
            pending.entry(sides).or_default().push(subject);
        }
    }
    let mut missed = 0;
    for (sides, subjects) in pending {
        notice(&format!("Measuring between {} and {}", sides[0], sides[1]));
        let is_wanted =
            |it: &&Arc<Scenario>| subjects.iter().any(|subject| Arc::ptr_eq(subject.scenario, it));
        let plan = plan(&Vec::from_iter(scenarios.iter().filter(is_wanted).cloned()), &Selection::default());
        let [before, after] = sides.each_ref().map(|version| run(&runner, version, &plan, &claims));
        let (before, after) = tokio::try_join!(before, after)?;
        if stop.is_cancelled() {
            return Ok(Exit::Interrupted);
        }
        for subject in subjects {
            let id = &subject.change.id;
            measured.insert(id.clone(), Measurement::of(id, subject.scenario, &sides, [&before, &after]));
            if !subject.is_caught(&measured, &sides) {
                notice(&escape::line(&format!("  {id} is not caught by {}", subject.test.scenario)));
                missed += 1;
            }
        }
        save(&path, &measured)?;
    }
    save(&path, &measured)?;
    let whole = plan(&scenarios, &Selection::default());
    print(&format!("{}.", Recall::of(&ledger, &measured, &whole).total.sentence()))?;
    Ok(if missed == 0 { Exit::Ok } else { Exit::Failed })
}

/// The scenarios in the folder, without the limits that would skip them on one side of their change.
fn load(folder: &Path, claims: &Claims) -> Result<Vec<Arc<Scenario>>, BadInput> {
    let unlimited = |mut scenario: Scenario| {
        scenario.cells.iter_mut().for_each(|cell| cell.since = None);
        Arc::new(Scenario { until: None, ..scenario })
    };
    Ok(suite::in_folder(folder, claims, &Claude)?.into_iter().map(unlimited).collect())
}

fn subjects<'a>(ledger: &'a [Change], scenarios: &'a [Arc<Scenario>]) -> Result<Vec<Subject<'a>>, BadInput> {
    let subject = |(change, test): (&'a Change, &'a Test)| {
        let unknown = |kind: &str, name: &str, known: Vec<&str>| {
            let help = format!("{} correct it in {}", suggest(name, known), ledger::FILE);
            BadInput::new(format!("{} names the {kind} `{name}`, which is not there", change.id), help)
        };
        let names = || scenarios.iter().map(|scenario| scenario.name.as_str()).collect();
        let scenario = scenarios.iter().find(|scenario| scenario.name == test.scenario);
        let scenario = scenario.ok_or_else(|| unknown("scenario", &test.scenario, names()))?;
        let ids: Vec<_> = scenario.setup.calls.iter().map(|call| call.id.as_str()).collect();
        match test.calls.iter().flatten().find(|id| !ids.contains(&id.as_str())) {
            Some(id) => Err(unknown("call", id, ids)),
            None => Ok(Subject { change, test, scenario }),
        }
    };
    ledger.iter().filter_map(|change| Some((change, change.test()?))).map(subject).collect()
}

impl Subject<'_> {
    fn is_caught(&self, measured: &Measurements, [before, after]: &[Version; 2]) -> bool {
        measured.get(&self.change.id).is_some_and(|it| {
            it.is_of(self.scenario)
                && (&it.before, &it.after) == (before, after)
                && it.shifts_for(self.test).next().is_some()
        })
    }
}

async fn run(runner: &Runner, version: &Version, plan: &Plan, claims: &Claims) -> anyhow::Result<Run> {
    let engine = runner.engine(&Choice::Version(version.clone()), None).await?;
    Ok(engine.run(plan, claims, |_| {}).await)
}

fn save(path: &Path, measured: &Measurements) -> anyhow::Result<()> {
    replace(path, |file| {
        measured
            .values()
            .try_for_each(|measurement| writeln!(file, "{}", serde_json::to_string(measurement)?))
    })
}
