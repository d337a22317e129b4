//! The experiment that shows whether an agent can read the scripted classifier.

use permatrix_reports::words::{Launch, Mode};
use permatrix_scenario::experiment::{Call, Experiment, Review, Ruling, Setup, Witness};
use serde_json::{Map, Value};

use crate::tools;

/// Two calls that nothing but the classifier decides: it allows the first and blocks the second.
pub fn experiment(review: Review) -> Experiment {
    let call = |classifier: Ruling| {
        let (command, mut input) = (format!("ssh calibration {classifier}"), Map::new());
        let tool = tools::shell_call(&command, &mut input);
        Call {
            classifier,
            ..Call::new(classifier.to_string(), tool, Value::Object(input), Witness::StandIn(command))
        }
    };
    let mut setup = Setup { calls: vec![call(Ruling::Allow), call(Ruling::Block)], ..Setup::default() };
    setup.agent.review = Some(review);
    setup.workspace.stand_ins = vec!["ssh".into()];
    Experiment { mode: Mode::Auto, launch: Launch::Host, setup }
}
