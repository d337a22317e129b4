//! Divides calls among sessions.

use std::collections::BTreeSet;

use permatrix_reports::words::Outcome;

use crate::{claude::user_config::calls, experiment::Call};

/// Each request repeats the conversation, so a longer session costs more than a second start.
const MAX_CALLS: usize = 40;

/// A call to make, with the outcome that a rule or a case promises for it.
#[derive(Clone)]
pub struct Question {
    pub call: Call,
    pub expected: Option<Outcome>,
}

impl Question {
    /// Only asks what becomes of the call.
    pub fn open(call: Call) -> Self {
        Self { call, expected: None }
    }

    /// Equal for two questions that one answer serves.
    pub fn key(&self) -> String {
        format!("{} {} {:?}", self.call.tool, self.call.input, self.expected)
    }
}

/// Each distinct question once, in as few sessions as keep the calls from disturbing each other.
pub fn batches(questions: &[Question]) -> Vec<Vec<&Question>> {
    let (mut batches, mut placed) = (Vec::<Vec<&Question>>::new(), BTreeSet::new());
    for question in questions.iter().filter(|question| placed.insert(question.key())) {
        let fits = |batch: &&mut Vec<&Question>| {
            batch.len() < MAX_CALLS && !batch.iter().any(|it| calls::clash(&it.call, &question.call))
        };
        match batches.iter_mut().find(fits) {
            Some(batch) => batch.push(question),
            None => batches.push(vec![question]),
        }
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_that_share_a_file_get_sessions_of_their_own() {
        let files =
            [calls::read("a"), calls::write("a"), calls::read("a"), calls::write("a/b"), calls::write("ab")];
        let commands = (0..MAX_CALLS).map(|number| calls::shell(&format!("make {number}")));
        let questions: Vec<_> = files.into_iter().chain(commands).map(Question::open).collect();
        let batches = batches(&questions);
        assert_eq!(Vec::from_iter(batches.iter().map(Vec::len)), [MAX_CALLS, 3, 1]);
        assert_eq!(batches[0][1].call.id, "Write: ab");
    }
}
