//! Invented records, all grown from the committed fixture. The `pages` example uses them too.

use permatrix_reports::record::{Moment, Results, Run, SetupPart};
use serde_json::Value;

pub const FIXTURE: &str = include_str!("../fixtures/format-1.json");

/// Tries to act in a terminal, a workflow log, HTML, XML and Markdown.
pub const HOSTILE: &str = "::error::x\u{1b}[2J\u{7}\u{0}\u{7f}\u{9b}\u{202e}\u{ffff}\r\n  ::stop-commands::y\n##[error]z \
    </script><script>window.owned=1</script><img src=x onerror=window.owned=1><!-- ]]> \"' &amp; \
    | `` ``` [a](javascript:window.owned=1) ![b](https://evil.example/b) **c** @octocat\n# d\n```\n<b>";

/// A run with a cell of every verdict.
pub fn run() -> Run {
    Results::parse(FIXTURE).unwrap().runs.remove(0)
}

pub fn results(runs: impl IntoIterator<Item = Run>) -> Results {
    Results { format: 1, runs: runs.into_iter().collect() }
}

/// The run with [`HOSTILE`] at the start of every text and every open word.
pub fn hostile() -> Run {
    fn taint(value: &mut Value) {
        match value {
            Value::String(text) => text.insert_str(0, HOSTILE),
            Value::Array(items) => items.iter_mut().for_each(taint),
            Value::Object(fields) => {
                let open =
                    fields.iter_mut().filter(|(key, _)| !["verdict", "direction"].contains(&key.as_str()));
                open.for_each(|(_, field)| taint(field));
            }
            _ => {}
        }
    }
    let mut run = run();
    run.platform.policies.push("policy".to_owned());
    run.cells[0].calls[0].subagent = Some("worker".to_owned());
    run.started = Some("2026-03-01T08:00:00Z".to_owned());
    run.scenarios[0].setup.push(SetupPart { name: "user settings".to_owned(), text: "{}".to_owned() });
    let mut value = serde_json::to_value(run).unwrap();
    taint(&mut value);
    let mut run: Run = serde_json::from_value(value).unwrap();
    run.claims[0].source = "javascript:window.owned=1".to_owned();
    run.claims[2].source = format!("https://example.com/{HOSTILE}");
    run
}

/// A run of `cells` cells, in numbered copies of the fixture's scenarios, each with a full timeline.
pub fn large(cells: usize) -> Run {
    let sample = run();
    let mut run = Run { planned: cells, scenarios: Vec::new(), cells: Vec::new(), ..sample.clone() };
    for n in 0..cells {
        let copy = n / sample.cells.len();
        let mut cell = sample.cells[n % sample.cells.len()].clone();
        let mut scenario = sample.scenarios.iter().find(|found| found.name == cell.scenario).unwrap().clone();
        scenario.name += &format!("-{copy:04}");
        cell.scenario.clone_from(&scenario.name);
        cell.id = format!("{}@{}/{}", cell.scenario, cell.mode, cell.launch);
        cell.rerun = Some(format!("permatrix run {} --launch {}", cell.scenario, cell.launch));
        let moment = |step| Moment {
            at: f64::from(step) / 8.0,
            call: None,
            text: format!("step {step} of copy {copy}"),
        };
        cell.timeline = (0..10).map(moment).collect();
        if run.scenarios.last() != Some(&scenario) {
            run.scenarios.push(scenario);
        }
        run.cells.push(cell);
    }
    run
}
