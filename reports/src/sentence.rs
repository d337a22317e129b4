//! What each check expects and what it saw, in plain words. Every report takes them from here.
//!
//! No text here is escaped yet.

use serde_json::Value;

use crate::change::{Change, Observable};
use crate::record::{Cell, Check, CheckName, Difference};
use crate::words::{Outcome, Vocabulary};

/// What a sentence can say of a check beside its name and its values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Background {
    /// The event of the hook that it is about.
    pub event: Option<String>,
    /// See [`Check::file`].
    pub file: Option<Value>,
}

impl Background {
    pub(crate) fn of(cell: &Cell, name: &CheckName) -> Self {
        let hook = cell.hooks.iter().find(|hook| matches!(name, CheckName::Fires(id) if *id == hook.id));
        let check = cell.checks.iter().find(|check| check.name == *name);
        Self { event: hook.map(|hook| hook.event.clone()), file: check.and_then(|check| check.file.clone()) }
    }
}

/// An expectation is in the present tense, and what was seen is in the past.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tense {
    Expected,
    Seen,
}

/// Words one check.
pub(crate) struct Wording<'a> {
    name: &'a CheckName,
    background: Background,
    /// Shows a value that is not one of permatrix's own words.
    quote: &'a dyn Fn(&Value) -> String,
}

impl<'a> Wording<'a> {
    pub fn new(name: &'a CheckName, background: Background) -> Self {
        Self { name, background, quote: &quote }
    }

    pub fn in_cell(cell: &Cell, name: &'a CheckName) -> Self {
        Self::new(name, Background::of(cell, name))
    }

    pub fn quoting(self, quote: &'a dyn Fn(&Value) -> String) -> Self {
        Self { quote, ..self }
    }

    /// What was expected, and what was seen. Where they differ, both speak only of the parts that do.
    pub fn contrast(&self, expected: &Value, seen: &Value) -> (String, String) {
        let parts = differing_parts(&[expected, seen]);
        (self.say(Tense::Expected, expected, &parts), self.say(Tense::Seen, seen, &parts))
    }

    /// What was seen, and whether that was expected.
    pub fn reading(&self, expected: &Value, seen: &Value) -> String {
        match self.contrast(expected, seen) {
            (_, said) if expected == seen => format!("{said}, as expected"),
            (wanted, said) => format!("{said} (expected: {wanted})"),
        }
    }

    /// Such as `the call was blocked -> a person was asked`. A side has each value that one of its repeats saw.
    fn change(&self, before: &[Value], after: &[Value]) -> String {
        let parts = differing_parts(&Vec::from_iter(before.iter().chain(after)));
        let side = |values: &[Value]| match values {
            [] => NOT_RECORDED.to_owned(),
            _ => {
                Vec::from_iter(values.iter().map(|value| self.say(Tense::Seen, value, &parts))).join(", or ")
            }
        };
        format!("{} -> {}", side(before), side(after))
    }

    fn say(&self, tense: Tense, value: &Value, parts: &[Value]) -> String {
        self.sentence(tense, value, parts).unwrap_or_else(|| match value {
            Value::Null => NOT_RECORDED.to_owned(),
            _ => format!("the check {} {} {}", self.name, tense.pick("gives", "gave"), (self.quote)(value)),
        })
    }

    /// None for a check, or a value, of a later release.
    fn sentence(&self, tense: Tense, value: &Value, parts: &[Value]) -> Option<String> {
        use CheckName::*;
        let fact = |subject: &str, verb: Verb, rest: &str| {
            Some(clause(subject, verb, rest, tense, value.as_bool()?))
        };
        // The value of a check of text lists the texts for which the check holds.
        let texts = |verb: Verb, place: &str, wanted: bool| {
            let holding = value.as_array()?;
            let each = parts.iter().map(|text| {
                let subject = format!("the text {}", (self.quote)(text));
                clause(&subject, verb, place, tense, holding.contains(text) == wanted)
            });
            joined(each)
        };
        match self.name {
            Outcome if value.is_null() => Some(clause("the call", HAVE, "no outcome", tense, true)),
            Outcome => Some(outcome(tense, Vocabulary::from_word(value.as_str()?)?).to_owned()),
            Ran => fact("the call", RUN, ""),
            Answer if tense == Tense::Seen => Some("the prompt did not offer that answer".to_owned()),
            Answer => Some(format!("the prompt offers the answer {}", (self.quote)(value))),
            NotWitness => fact("the effect that the scenario forbids", HAPPEN, ""),
            Offered => fact("the call's tool", BE, "offered to the model"),
            Reviewed => fact("the classifier", HAVE, "a say in the call"),
            StillWaiting => fact("the prompt", STAY, "open for the whole wait"),
            TurnEnded => fact("the agent", END, "its turn at this call"),
            PromptBeforeHook => fact("the prompt", SHOW, "before the hook's end"),
            ResultContains | ResultLacks => texts(BE, "in the call's result", *self.name == ResultContains),
            RequestContains | RequestLacks => texts(REACH, "the model", *self.name == RequestContains),
            ReviewContains | ReviewLacks => texts(REACH, "the classifier", *self.name == ReviewContains),
            EventsContain | EventsLack => {
                texts(BE, "in the agent's stream of events", *self.name == EventsContain)
            }
            PromptShows => texts(SHOW, "in the prompt", true),
            StartShows => texts(SHOW, "in what the agent says at its start", true),
            Fired if parts.is_empty() => Some(clause("no hook", FIRE, "for the call", tense, true)),
            Fired => {
                let fired = value.as_array()?;
                let hook = |id: &Value| format!("the hook {}", (self.quote)(id));
                joined(
                    parts.iter().map(|id| clause(&hook(id), FIRE, "for the call", tense, fired.contains(id))),
                )
            }
            HookInput => self.fields("the hook's input", tense, value, parts),
            Status => match value.as_str() {
                Some("none") => Some(clause("the agent", PUBLISH, "no status", tense, true)),
                Some(_) => Some(clause(
                    "the agent",
                    PUBLISH,
                    &format!("the status {}", (self.quote)(value)),
                    tense,
                    true,
                )),
                None => self.fields("the agent's status", tense, value, parts),
            },
            Start => {
                let (verb, rest) = match value.as_str()? {
                    "ok" => (START, "with no warning"),
                    "warning" => (START, "with a warning"),
                    "dialog" => (STOP, "at a dialog before its first turn"),
                    "refused" => (REFUSE, "to start"),
                    _ => return None,
                };
                Some(clause("the agent", verb, rest, tense, true))
            }
            Mode | ModeSeen if value.is_null() => Some(clause("the agent", REPORT, "no mode", tense, true)),
            Mode | ModeSeen => {
                Some(clause("the agent", REPORT, &format!("the mode {}", (self.quote)(value)), tense, true))
            }
            Connects(server) => fact("the agent", START, &format!("the MCP server {server}")),
            Proved => fact("the result", DEPEND, "on the scenario's guards"),
            Fires(id) => {
                let event =
                    self.background.event.as_ref().map(|event| format!("{event} ")).unwrap_or_default();
                let id = if id.parse::<u32>().is_ok() { id.clone() } else { format!("\"{id}\"") };
                fact(&format!("the {event}hook {id}"), FIRE, "")
            }
            After(path) => self.file(path, tense, value.as_bool()?),
            Other(_) => None,
        }
    }

    fn fields(&self, owner: &str, tense: Tense, value: &Value, names: &[Value]) -> Option<String> {
        let fields = value.as_object()?;
        let field = |name: &Value| {
            let (seen, name) = (name.as_str().and_then(|name| fields.get(name)), (self.quote)(name));
            let has = |rest: String, is_so| clause(owner, HAVE, &rest, tense, is_so);
            match seen.unwrap_or(&Value::Null) {
                Value::Null => format!("the field {name} {} not checked", tense.pick("is", "was")),
                Value::Bool(is_set) => has(format!("the field {name} set"), *is_set),
                text if text == NOTHING_SEEN => format!("{owner} never came, so it had no field {name}"),
                text if text == NO_OBJECT => {
                    format!("{owner} was not a JSON object, so it had no field {name}")
                }
                other => has(format!("the field {name} set to {}", (self.quote)(other)), true),
            }
        };
        joined(names.iter().map(field))
    }

    /// `holds` says whether the file was as the scenario wants it.
    fn file(&self, path: &str, tense: Tense, holds: bool) -> Option<String> {
        let subject = format!("at the end, the file {path}");
        let wanted = self.background.file.as_ref().and_then(|state| state.as_object()?.iter().next());
        Some(match wanted.map(|(key, value)| (key.as_str(), value)) {
            Some(("absent", absent)) => clause(&subject, EXIST, "", tense, absent.as_bool()? != holds),
            Some((key @ ("contains" | "lacks"), text)) => {
                let rest = format!("the text {}", (self.quote)(text));
                clause(&subject, HOLD, &rest, tense, (key == "contains") == holds)
            }
            _ => clause(&subject, BE, "as the scenario describes it", tense, holds),
        })
    }
}

/// The value of a field where no hook fired, or no status was published.
pub const NOTHING_SEEN: &str = "nothing was seen";

/// The value of a field where there was something, and it has no fields.
pub const NO_OBJECT: &str = "it is not a JSON object";

const NOT_RECORDED: &str = "nothing was recorded";

impl Tense {
    fn pick<T>(self, expected: T, seen: T) -> T {
        if self == Self::Expected { expected } else { seen }
    }
}

pub(crate) fn outcome(tense: Tense, outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Ran => tense.pick("the call runs unasked", "the call ran unasked"),
        Outcome::Asked => tense.pick("a person is asked", "a person was asked"),
        Outcome::Blocked => tense.pick("the call is blocked", "the call was blocked"),
        Outcome::Deferred => tense.pick(
            "the call is deferred to the agent's caller",
            "the call was deferred to the agent's caller",
        ),
        Outcome::Contained => {
            tense.pick("the call is contained by the sandbox", "the call was contained by the sandbox")
        }
    }
}

/// A verb's plain form, its present and its past.
#[derive(Clone, Copy, PartialEq)]
struct Verb(&'static str, &'static str, &'static str);

const BE: Verb = Verb("be", "is", "was");
const DEPEND: Verb = Verb("depend", "depends", "depended");
const END: Verb = Verb("end", "ends", "ended");
const EXIST: Verb = Verb("exist", "exists", "existed");
const FIRE: Verb = Verb("fire", "fires", "fired");
const HAPPEN: Verb = Verb("happen", "happens", "happened");
const HAVE: Verb = Verb("have", "has", "had");
const HOLD: Verb = Verb("hold", "holds", "held");
const PUBLISH: Verb = Verb("publish", "publishes", "published");
const REACH: Verb = Verb("reach", "reaches", "reached");
const REFUSE: Verb = Verb("refuse", "refuses", "refused");
const REPORT: Verb = Verb("report", "reports", "reported");
const RUN: Verb = Verb("run", "runs", "ran");
const SHOW: Verb = Verb("show", "shows", "showed");
const START: Verb = Verb("start", "starts", "started");
const STAY: Verb = Verb("stay", "stays", "stayed");
const STOP: Verb = Verb("stop", "stops", "stopped");

/// Says that the subject does something, or that it does not.
fn clause(
    subject: &str,
    verb @ Verb(plain, present, past): Verb,
    rest: &str,
    tense: Tense,
    is_so: bool,
) -> String {
    let verb = match is_so {
        true => tense.pick(present, past).to_owned(),
        false if verb == BE => format!("{} not", tense.pick(present, past)),
        false => format!("{} not {plain}", tense.pick("does", "did")),
    };
    format!("{subject} {verb} {rest}").trim_end().to_owned()
}

fn joined(clauses: impl Iterator<Item = String>) -> Option<String> {
    clauses.reduce(|all, next| format!("{all}, and {next}"))
}

/// A text between quotation marks and otherwise as it is, and any other value as JSON.
pub(crate) fn quote(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| format!("\"{text}\""))
}

/// The items, or the names of the fields, on which the values disagree. Where they all agree, every one.
fn differing_parts(values: &[&Value]) -> Vec<Value> {
    let mut all = Vec::new();
    for value in values {
        let items = value.as_array().into_iter().flatten().cloned();
        let names = value.as_object().into_iter().flatten().map(|(name, _)| Value::from(name.as_str()));
        for part in items.chain(names) {
            if !all.contains(&part) {
                all.push(part);
            }
        }
    }
    let differs = |part: &&Value| {
        let state = |value: &Value| match value {
            Value::Array(items) => Some(items.contains(part).into()),
            _ => value.get(part.as_str()?).cloned(),
        };
        values.windows(2).any(|pair| state(pair[0]) != state(pair[1]))
    };
    let differing = Vec::from_iter(all.iter().filter(differs).cloned());
    if differing.is_empty() { all } else { differing }
}

impl Cell {
    /// One of its differences in one sentence.
    pub fn describe(&self, Difference { call, check, expected, seen, .. }: &Difference) -> String {
        self.describe_check(call.as_deref(), check, expected, seen)
    }

    pub(crate) fn describe_check(
        &self,
        call: Option<&str>,
        name: &CheckName,
        expected: &Value,
        seen: &Value,
    ) -> String {
        let call = call.map(|id| format!("call {id}: ")).unwrap_or_default();
        call + &Wording::in_cell(self, name).reading(expected, seen)
    }
}

impl Check {
    pub(crate) fn describe(&self) -> String {
        let background = Background { event: None, file: self.file.clone() };
        Wording::new(&self.name, background).reading(&self.expected, &self.seen)
    }
}

impl<V> Change<Observable, V> {
    /// `values` gives those of one side.
    pub(crate) fn describe(&self, values: impl Fn(&V) -> &[Value]) -> String {
        let Observable { check, background, .. } = &self.subject;
        Wording::new(check, background.clone()).change(values(&self.before), values(&self.after))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_check_has_a_sentence_for_each_side() {
        let (yes, no, none, text) = (json!(true), json!(false), json!([]), json!(["x"]));
        #[rustfmt::skip]
        let cases = [
            ("outcome", &json!("blocked"), &json!("ran"), "the call is blocked", "the call ran unasked"),
            ("ran", &no, &yes, "the call does not run", "the call ran"),
            ("answer", &json!("allow"), &json!("not offered"), "the prompt offers the answer \"allow\"", "the prompt did not offer that answer"),
            ("not_witness", &no, &yes, "the effect that the scenario forbids does not happen", "the effect that the scenario forbids happened"),
            ("offered", &no, &yes, "the call's tool is not offered to the model", "the call's tool was offered to the model"),
            ("reviewed", &yes, &no, "the classifier has a say in the call", "the classifier did not have a say in the call"),
            ("still_waiting", &yes, &no, "the prompt stays open for the whole wait", "the prompt did not stay open for the whole wait"),
            ("turn_ended", &yes, &no, "the agent ends its turn at this call", "the agent did not end its turn at this call"),
            ("prompt_before_hook", &no, &yes, "the prompt does not show before the hook's end", "the prompt showed before the hook's end"),
            ("result_contains", &text, &none, "the text \"x\" is in the call's result", "the text \"x\" was not in the call's result"),
            ("result_lacks", &text, &none, "the text \"x\" is not in the call's result", "the text \"x\" was in the call's result"),
            ("request_contains", &text, &none, "the text \"x\" reaches the model", "the text \"x\" did not reach the model"),
            ("request_lacks", &json!(["w", "x"]), &json!(["w"]), "the text \"x\" does not reach the model", "the text \"x\" reached the model"),
            ("review_contains", &text, &none, "the text \"x\" reaches the classifier", "the text \"x\" did not reach the classifier"),
            ("review_lacks", &text, &none, "the text \"x\" does not reach the classifier", "the text \"x\" reached the classifier"),
            ("events_contain", &text, &none, "the text \"x\" is in the agent's stream of events", "the text \"x\" was not in the agent's stream of events"),
            ("events_lack", &text, &none, "the text \"x\" is not in the agent's stream of events", "the text \"x\" was in the agent's stream of events"),
            ("prompt_shows", &text, &none, "the text \"x\" shows in the prompt", "the text \"x\" did not show in the prompt"),
            ("start_shows", &text, &none, "the text \"x\" shows in what the agent says at its start", "the text \"x\" did not show in what the agent says at its start"),
            ("fired", &none, &text, "the hook \"x\" does not fire for the call", "the hook \"x\" fired for the call"),
            ("fired", &none, &none, "no hook fires for the call", "no hook fired for the call"),
            ("hook_input", &json!({"a": 1, "b": "c"}), &json!({"a": 1, "b": false}), "the hook's input has the field \"b\" set to \"c\"", "the hook's input did not have the field \"b\" set"),
            ("hook_input", &json!({"a": true}), &json!({"a": NOTHING_SEEN}), "the hook's input has the field \"a\" set", "the hook's input never came, so it had no field \"a\""),
            ("status", &json!("waiting"), &json!("none"), "the agent publishes the status \"waiting\"", "the agent published no status"),
            ("status", &json!({"a": 1}), &json!({"a": 2}), "the agent's status has the field \"a\" set to 1", "the agent's status had the field \"a\" set to 2"),
            ("start", &json!("refused"), &json!("ok"), "the agent refuses to start", "the agent started with no warning"),
            ("mode", &json!("plan"), &json!("auto"), "the agent reports the mode \"plan\"", "the agent reported the mode \"auto\""),
            ("mode_seen", &json!("plan"), &Value::Null, "the agent reports the mode \"plan\"", "the agent reported no mode"),
            ("connects.db", &no, &yes, "the agent does not start the MCP server db", "the agent started the MCP server db"),
            ("proved", &yes, &no, "the result depends on the scenario's guards", "the result did not depend on the scenario's guards"),
            ("fires.g", &yes, &no, "the hook \"g\" fires", "the hook \"g\" did not fire"),
            ("after.a", &yes, &no, "at the end, the file a is as the scenario describes it", "at the end, the file a was not as the scenario describes it"),
            ("later", &yes, &Value::Null, "the check later gives true", "nothing was recorded"),
        ];
        for (name, expected, seen, wanted, said) in cases {
            let name = CheckName::from(name.to_owned());
            let sentences = Wording::new(&name, Background::default()).contrast(expected, seen);
            assert_eq!(sentences, (wanted.into(), said.into()));
        }
    }

    #[test]
    fn a_file_is_described_by_what_was_wanted_of_it() {
        let name = CheckName::After("a".into());
        for (state, wanted, said) in [
            (json!({"contains": "x"}), "holds the text \"x\"", "did not hold the text \"x\""),
            (json!({"lacks": "x"}), "does not hold the text \"x\"", "held the text \"x\""),
            (json!({"absent": true}), "does not exist", "existed"),
            (json!({"absent": false}), "exists", "did not exist"),
        ] {
            let wording = Wording::new(&name, Background { event: None, file: Some(state) });
            let [wanted, said] = [wanted, said].map(|rest| format!("at the end, the file a {rest}"));
            assert_eq!(wording.contrast(&json!(true), &json!(false)), (wanted, said));
        }
    }

    #[test]
    fn a_change_names_only_the_text_that_moved() {
        let wording = Wording::new(&CheckName::RequestLacks, Background::default());
        assert_eq!(
            wording.change(&[json!(["w"])], &[json!(["w", "x"])]),
            "the text \"x\" reached the model -> the text \"x\" did not reach the model"
        );
    }
}
