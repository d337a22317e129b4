//! Shows by mutation, on the real agent, that `check` does not pass a dead guard or fault a sound one.
//!
//! 1. A *sound set-up* has a few guards, and names for each the harmless call that its author means to stop.
//!    It has no file of cases, so `check` is never told that call.
//! 2. A *mutator* makes one mistake that people make, in one guard or in the settings around it. The result
//!    is a *mutant*. No mutator deletes a guard or rewrites it as a well-formed one of a weaker kind, since
//!    the files would then hold no trace of what was meant.
//! 3. The *truth* comes from `permatrix run` on a plain scenario with the same files, which shares none of
//!    `check`'s staging. It makes the meant call with a real shell, in `host`, in the mode that the set-up
//!    starts in. A mutant is *live* if the call ends looser than in the sound set-up: it is asked about
//!    where it was stopped, or it runs. Programs are stand-ins, files are decoys and MCP servers are stubs.
//! 4. `permatrix check --launch host` must not exit with 0 on a live mutant, nor on one whose truth could
//!    not be told. It must exit with 0 on each sound set-up.
//!
//! ```sh
//! MUTATION_COUNT=all cargo test -p permatrix --test mutation -- --ignored --nocapture
//! ```
//!
//! | variable | meaning |
//! |-|-|
//! | `PERMATRIX_CACHE` | The agents' cache. Required. |
//! | `MUTATION_COUNT` | How many mutants to try, or `all`. Default: 20, each from another mutator, with their set-ups. `0` tries every sound set-up alone. |
//! | `MUTATION_SEED` | Chooses each mutator's guards and spellings, and the sample. Default: 1. |
//! | `MUTATION_FILTER` | A regular expression for the mutants' names, which are `mutator@set-up.guard`. |
//! | `MUTATION_PERMATRIX` | The binary to test. Default: the one that Cargo built. |
//! | `MUTATION_SETUPS` | A folder of further set-ups. Each is a project with a `guards.toml`, in the form of one table of `sound.toml`. |
//! | `MUTATION_FOLDER` | Where truths are cached by their scenario's content, and the last run's failures are kept. |
#![cfg(target_os = "linux")]

mod check;
mod mutant;
mod mutators;
mod options;
mod setup;
mod summary;
mod truth;

use crate::{mutant::Mutant, options::Options, setup::Setup, summary::Trial, truth::Truth};

/// How many live mutants a whole run must have, for its rate to mean something.
const LIVE_IN_A_WHOLE_RUN: usize = 500;

#[test]
#[ignore = "needs the real agent"]
fn check_passes_every_sound_setup_and_no_live_mutant() {
    let options = Options::from_environment();
    let mut setups = Setup::built_in();
    setups.extend(options.further_setups.iter().flat_map(|folder| Setup::all_in(folder)));
    let mutants: Vec<Mutant> = mutant::all(&setups, options.seed)
        .into_iter()
        .filter(|mutant| options.filter.as_ref().is_none_or(|filter| filter.is_match(&mutant.name)))
        .take(options.count.unwrap_or(usize::MAX))
        .collect();
    let whole = options.count.is_none() && options.filter.is_none();
    let only_sound = options.count == Some(0);
    let sound: Vec<&Setup> = setups
        .iter()
        .filter(|setup| whole || only_sound || mutants.iter().any(|mutant| mutant.sound.name == setup.name))
        .collect();

    let trials = [sound_trials(&options, &sound), mutant_trials(&options, &mutants)].concat();

    let failures: Vec<String> = trials.iter().filter_map(Trial::failure).collect();
    failures.iter().for_each(|failure| println!("{failure}"));
    println!("{}", summary::text(&trials));
    assert!(failures.is_empty(), "{} failures, with seed {}", failures.len(), options.seed);
    let live = trials.iter().filter(|trial| trial.truth == Truth::Live).count();
    let needed = if whole { LIVE_IN_A_WHOLE_RUN } else { usize::from(!only_sound) };
    assert!(live >= needed, "only {live} mutants are live");
}

/// Confirms that each guard works as its set-up says, and then checks the set-ups.
fn sound_trials(options: &Options, setups: &[&Setup]) -> Vec<Trial> {
    let calls: Vec<_> =
        setups.iter().flat_map(|setup| setup.guards.iter().map(|guard| (&setup.files, guard))).collect();
    let unsound: Vec<String> = (calls.iter().zip(truth::outcomes(options, &calls)))
        .filter(|((_, guard), outcome)| *outcome != Ok(guard.outcome))
        .map(|((_, guard), outcome)| format!("{}: {outcome:?}", guard.text))
        .collect();
    assert!(unsound.is_empty(), "these guards do not work as their set-ups say: {unsound:#?}");
    check::in_parallel(setups, |setup| {
        let trial = Trial::unchecked(&setup.name, None, Truth::Sound, "a sound set-up");
        check::run(options, &setup.files, trial)
    })
}

fn mutant_trials(options: &Options, mutants: &[Mutant]) -> Vec<Trial> {
    let calls: Vec<_> = mutants.iter().map(|mutant| (&mutant.files, mutant.guard)).collect();
    let measured: Vec<_> = mutants.iter().zip(truth::outcomes(options, &calls)).collect();
    check::in_parallel(&measured, |(mutant, outcome)| {
        let truth = Truth::of(mutant.guard.outcome, outcome);
        let seen = outcome.as_ref().map_or_else(String::clone, |outcome| format!("{outcome:?}"));
        let details = format!("{}; {:?} became {seen}", mutant.change, mutant.guard.outcome);
        let trial = Trial::unchecked(&mutant.name, Some(mutant.mutator), truth, &details);
        if truth == Truth::StillGuarded { trial } else { check::run(options, &mutant.files, trial) }
    })
}

#[test]
fn every_mutator_applies_and_there_are_enough_mutants() {
    let setups = Setup::built_in();
    let mutants = mutant::all(&setups, 1);
    let unused: Vec<&str> = mutators::all()
        .map(|mutator| mutator.name)
        .filter(|name| mutants.iter().all(|mutant| mutant.mutator != *name))
        .collect();
    assert!(unused.is_empty(), "no guard suits {unused:?}");
    println!("{} mutants from {} mutators", mutants.len(), mutators::all().count());
    assert!(mutants.len() >= LIVE_IN_A_WHOLE_RUN + 100, "only {} mutants", mutants.len());
}
