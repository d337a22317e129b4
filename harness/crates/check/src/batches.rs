//! Divides calls among sessions.

use std::collections::BTreeSet;

use permatrix_reports::words::Outcome;
use permatrix_scenario::experiment::Call;

use crate::{calls, staging::alteration::Alteration};

/// A call to make, with the outcome that a rule or a case promises for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub call: Call,
    pub expected: Option<Outcome>,
    /// They apply to the whole of the session that the call is made in.
    pub alterations: Vec<Alteration>,
    /// It is from the user's transcripts. Its id is only its shape, and no evidence of its session is kept.
    pub is_private: bool,
}

impl Question {
    /// Only asks what becomes of the call.
    pub fn open(call: Call) -> Self {
        Self { call, expected: None, alterations: Vec::new(), is_private: false }
    }

    pub fn needing((call, alterations): (Call, Vec<Alteration>)) -> Self {
        Self { alterations, ..Self::open(call) }
    }

    /// Another command, made in the same way and place.
    pub fn with_command(&self, command: &str) -> Self {
        let mut call = self.call.clone();
        call.input["command"] = command.into();
        if !self.is_private {
            call.id = calls::shell(command).id;
        }
        Self { call, expected: None, ..self.clone() }
    }

    /// The folder in which the agent's shell is to stand, where that is not the project's.
    pub fn folder(&self) -> Option<&str> {
        self.alterations.iter().find_map(|alteration| match alteration {
            Alteration::InFolder(place) => Some(place.as_str()),
            _ => None,
        })
    }

    /// Equal for two questions that one answer serves.
    pub fn key(&self) -> String {
        format!("{} {} {:?} {:?}", self.call.id, self.call.input, self.expected, self.alterations)
    }

    pub fn needs_real_shell(&self) -> bool {
        self.alterations.contains(&Alteration::RealShell)
    }

    fn file(&self) -> Option<&str> {
        let mut decoys = self.alterations.iter().filter_map(|alteration| match alteration {
            Alteration::Decoy(place) => Some(place.as_str()),
            _ => None,
        });
        calls::file(&self.call).or(decoys.next())
    }

    /// Whether one call would change what becomes of the other in the same session.
    fn clashes_with(&self, other: &Self) -> bool {
        let witnesses =
            |call: &Call| [Some(call.witness.clone()), call.not_witness.clone()].into_iter().flatten();
        let (ours, theirs) = (&self.call, &other.call);
        let shares_a_file = self.file().zip(other.file()).is_some_and(|(a, b)| {
            calls::nested(a, b)
                && (a != b || calls::writes(ours) || calls::writes(theirs) || ours.input == theirs.input)
        });
        shares_a_file
            || self.needs_real_shell() != other.needs_real_shell()
            || self.folder() != other.folder()
            || witnesses(ours).any(|witness| witnesses(theirs).any(|its| its.overlaps(&witness)))
    }
}

/// Each distinct question once, in as few sessions of `size` calls as keep the calls from disturbing each other.
pub fn batches<'a>(questions: impl IntoIterator<Item = &'a Question>, size: usize) -> Vec<Vec<&'a Question>> {
    let (mut batches, mut placed) = (Vec::<Vec<&Question>>::new(), BTreeSet::new());
    for question in questions.into_iter().filter(|question| placed.insert(question.key())) {
        let fits = |batch: &&mut Vec<&Question>| {
            batch.len() < size && !batch.iter().any(|placed| placed.clashes_with(question))
        };
        match batches.iter_mut().find(fits) {
            Some(batch) => batch.push(question),
            None => batches.push(vec![question]),
        }
    }
    // One subagent then makes all the calls that are given to it.
    batches.iter_mut().for_each(|batch| batch.sort_by_key(|question| &question.call.subagent));
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_that_share_a_file_get_sessions_of_their_own() {
        let files =
            [calls::read("a"), calls::write("a"), calls::read("a"), calls::write("a/b"), calls::write("ab")];
        let commands = (0..40).map(|number| calls::shell(&format!("make {number}")));
        let questions: Vec<_> = files.into_iter().chain(commands).map(Question::open).collect();
        let batches = batches(&questions, 40);
        assert_eq!(Vec::from_iter(batches.iter().map(Vec::len)), [40, 3, 1]);
        assert_eq!(batches[0][1].call.id, "Write: ab");
    }

    #[test]
    fn no_other_command_shares_a_session_with_a_real_shell() {
        let real = Question::needing((calls::shell("cat a"), vec![Alteration::RealShell]));
        assert_eq!(batches(&[real, Question::open(calls::shell("rm a"))], 40).len(), 2);
    }
}
