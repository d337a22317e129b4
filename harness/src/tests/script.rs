//! Tests of the order in which the scripted model makes its calls.

use permatrix_claude::Claude;
use permatrix_engine::cell::script::{Script, Thread};
use permatrix_scenario::experiment::{Call, Setup, Witness, evidence::Ending};
use serde_json::json;

#[test]
fn a_subagents_open_call_is_repeated_to_it_alone() {
    let call = Call::new("1".into(), "Read".into(), json!({}), Witness::Output("text".into()));
    let setup = Setup { calls: vec![Call { subagent: Some("worker".into()), ..call }], ..Setup::default() };
    let mut script = Script::new(&setup, &Claude);
    let (main, subagent) = (Thread::Main { turn: script.begin_turn(None) }, Thread::Subagent { spawn: 1 });
    let reply = |script: &mut Script, thread, request| {
        let batch = script.due(thread, request);
        batch.iter().for_each(|&step| _ = script.issue(step, request));
        batch
    };
    assert_eq!(reply(&mut script, main, 1), [1]);
    script.complete(1, Ending::Success);
    assert_eq!(
        [subagent, main, subagent].map(|thread| reply(&mut script, thread, 2)),
        [vec![0], vec![], vec![0]]
    );
}
