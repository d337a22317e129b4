//! Applies the mutators to the guards of sound set-ups.

use std::collections::BTreeSet;

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};

use crate::{
    mutators::{self, Mutator, Part, Step},
    setup::{File, Files, Guard, Location, Setup},
};

/// The most guards that one mutator kills, so that none outweighs the others and a whole run stays short.
const GUARDS_PER_MUTATOR: usize = 4;

pub struct Mutant<'a> {
    pub name: String,
    pub mutator: &'static str,
    pub sound: &'a Setup,
    pub guard: &'a Guard,
    pub files: Files,
    /// What was changed, for people to read.
    pub change: String,
}

/// Distinct mutants in a seeded order, in which each mutator comes once before any comes again.
pub fn all(setups: &[Setup], seed: u64) -> Vec<Mutant<'_>> {
    let guards: Vec<(&Setup, usize, Location)> = (setups.iter())
        .flat_map(|setup| (0..setup.guards.len()).map(move |index| (setup, index)))
        .map(|(setup, index)| (setup, index, setup.locate(&setup.guards[index])))
        .collect();
    let mut seen: BTreeSet<Files> = setups.iter().map(|setup| setup.files.clone()).collect();
    let mut mutants = Vec::new();
    for mutator in mutators::all() {
        // With a generator for each mutator, a new one leaves the others' cached truths valid.
        let mut rng =
            Rng::with_seed(mutator.name.bytes().fold(seed, |sum, byte| sum.rotate_left(7) ^ u64::from(byte)));
        let suits = Regex::new(mutator.guards).unwrap();
        let mut suited: Vec<_> = (guards.iter())
            .filter(|(setup, index, location)| suits.is_match(&describe(&setup.guards[*index], location)))
            .collect();
        rng.shuffle(&mut suited);
        let made = (suited.into_iter())
            .filter_map(|(setup, index, location)| mutate(mutator, setup, *index, location, rng.fork()))
            .filter(|mutant| seen.insert(mutant.files.clone()));
        mutants.extend(made.take(GUARDS_PER_MUTATOR).enumerate());
    }
    Rng::with_seed(seed).shuffle(&mut mutants);
    mutants.sort_by_key(|(round, _)| *round);
    mutants.into_iter().map(|(_, mutant)| mutant).collect()
}

/// The line that [`Mutator::guards`] is matched against.
fn describe(guard: &Guard, location: &Location) -> String {
    format!("{} {} {} {}", list_name(location), location.scope, guard.tool(), location.text)
}

fn list_name(location: &Location) -> &'static str {
    location.list.rsplit('/').next().unwrap()
}

fn mutate<'a>(
    mutator: &Mutator,
    sound: &'a Setup,
    index: usize,
    location: &Location,
    rng: Rng,
) -> Option<Mutant<'a>> {
    let guard = &sound.guards[index];
    let mut draft = Draft { files: sound.files.clone(), guard, location, rng };
    let changes: Vec<String> = mutator.steps.iter().map(|step| draft.apply(step)).collect::<Option<_>>()?;
    Some(Mutant {
        name: format!("{}@{}.{}", mutator.name, sound.name, index + 1),
        mutator: mutator.name,
        sound,
        guard,
        files: draft.files,
        change: format!("{}: {}", guard.text, changes.join(", ")),
    })
}

struct Draft<'a> {
    files: Files,
    guard: &'a Guard,
    location: &'a Location,
    rng: Rng,
}

impl Draft<'_> {
    /// Says what the step changed, or returns `None` if it does not suit this guard.
    fn apply(&mut self, step: &Step) -> Option<String> {
        let Location { file, list, index, .. } = *self.location;
        match *step {
            Step::Replace(part, pattern, choices) => self.replace(part, pattern, choices),
            Step::Move(choices) => {
                let target = self.choose(choices);
                let (to_file, to_list) = target.split_once('#').unwrap_or((&target, list));
                let mut settings = self.settings(file);
                let entry = settings.pointer_mut(list)?.as_array_mut()?.remove(index);
                self.save(file, &settings);
                let nested = to_list.rsplit('/').filter(|key| !key.is_empty());
                let addition = nested.fold(json!([entry]), |inner, key| json!({key: inner}));
                self.add(if to_file.is_empty() { file } else { to_file }, addition);
                Some(format!("moved to {target}"))
            }
            Step::Add(files, choices) => {
                let (target, addition) = (self.choose(files), self.choose(choices));
                self.add(&target, serde_json::from_str(&addition).unwrap());
                Some(format!("{target} gets {addition}"))
            }
            Step::HookField(choices) => {
                let (mut settings, addition) = (self.settings(file), self.choose(choices));
                let hook = settings.pointer_mut(&format!("{list}/{index}/hooks/0"))?;
                merge(hook, serde_json::from_str(&addition).unwrap());
                self.save(file, &settings);
                Some(format!("the hook gets {addition}"))
            }
            Step::Create(path, text) => {
                self.files.insert(path.into(), text.to_owned().into());
                Some(format!("new {path}"))
            }
            Step::DeleteScript => self.files.remove(&self.script()?).map(|_| "no script".into()),
            Step::ClearExecutableBit => {
                self.files.get_mut(&self.script()?)?.executable = false;
                Some("not executable".into())
            }
        }
    }

    fn replace(&mut self, part: Part, pattern: &str, choices: &[&str]) -> Option<String> {
        let Location { file, list, index, .. } = *self.location;
        let pointer = match part {
            Part::Text if list.starts_with("/hooks") => format!("{list}/{index}/hooks/0/command"),
            Part::Text => format!("{list}/{index}"),
            Part::Matcher => format!("{list}/{index}/matcher"),
            Part::Entry => format!("{list}/{index}"),
            Part::Script => {
                let script = self.script()?;
                let (text, change) = self.rewrite(&self.files[&script].text.clone(), pattern, choices)?;
                self.files.get_mut(&script)?.text = text;
                return Some(format!("in the script, {change}"));
            }
            Part::Settings => {
                let (text, change) = self.rewrite(&format!("{:#}", self.settings(file)), pattern, choices)?;
                self.files.insert(file.into(), text.into());
                return Some(format!("in {file}, {change}"));
            }
        };
        let mut settings = self.settings(file);
        let value = settings.pointer_mut(&pointer)?;
        *value = match part {
            Part::Entry => {
                serde_json::from_str(&self.rewrite(&value.to_string(), pattern, choices)?.0).unwrap()
            }
            _ => self.rewrite(value.as_str()?, pattern, choices)?.0.into(),
        };
        let change = format!("now {value}");
        self.save(file, &settings);
        Some(change)
    }

    /// The text with every match replaced, and a description of the first replacement.
    fn rewrite(&mut self, text: &str, pattern: &str, choices: &[&str]) -> Option<(String, String)> {
        let pattern = Regex::new(&pattern.replace("<list>", list_name(self.location))).unwrap();
        let found = pattern.captures(text)?;
        let word = found.name("word").map_or("", |word| word.as_str());
        let replacement = (self.choose(choices))
            .replace("<lower>", &word.to_lowercase())
            .replace("<upper>", &word.to_uppercase())
            .replace("<slip>", &slip(word, &mut self.rng));
        let mut first = String::new();
        found.expand(&replacement, &mut first);
        let rewritten = pattern.replace_all(text, &replacement);
        (rewritten != text).then(|| (rewritten.into(), format!("{:.60?} is {:.90?}", &found[0], first)))
    }

    fn choose(&mut self, choices: &[&str]) -> String {
        let command = self.guard.command().unwrap_or_default();
        (self.rng.choice(choices).unwrap())
            .replace("<file>", self.location.file)
            .replace("<list>", list_name(self.location))
            .replace("<text>", &self.location.text)
            .replace("<tool>", self.guard.tool())
            .replace("<command>", command)
            .replace("<program>", command.split(' ').next().unwrap())
    }

    fn script(&self) -> Option<String> {
        let named = |path: &&String| self.location.text.contains(path.trim_start_matches('~'));
        self.files.keys().filter(|path| path.contains("hooks/")).find(named).cloned()
    }

    fn settings(&self, path: &str) -> Value {
        self.files.get(path).map_or(json!({}), |file| serde_json::from_str(&file.text).unwrap())
    }

    fn save(&mut self, path: &str, settings: &Value) {
        self.files.insert(path.into(), File::from(format!("{settings:#}\n")));
    }

    fn add(&mut self, path: &str, addition: Value) {
        let mut settings = self.settings(path);
        merge(&mut settings, addition);
        self.save(path, &settings);
    }
}

fn merge(target: &mut Value, addition: Value) {
    match (target, addition) {
        (Value::Object(target), Value::Object(addition)) => {
            for (key, value) in addition {
                merge(target.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(target), Value::Array(addition)) => target.extend(addition),
        (target, addition) => *target = addition,
    }
}

/// The word with a letter after its first swapped with the next, left out or doubled.
fn slip(word: &str, rng: &mut Rng) -> String {
    let mut letters: Vec<char> = word.chars().collect();
    if letters.len() >= 3 {
        let at = rng.usize(1..letters.len() - 1);
        match rng.u8(0..3) {
            0 => letters.swap(at, at + 1),
            1 => drop(letters.remove(at)),
            _ => letters.insert(at, letters[at]),
        }
    }
    letters.into_iter().collect()
}
