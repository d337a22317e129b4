//! Finds the values of `{{told.NAME}}` and `{{plan}}` in what the agent tells the model.

use std::collections::BTreeMap;

use permatrix_scenario::experiment::places::braced;
use regex::Regex;

/// The placeholders that have no value yet, each with its pattern.
pub struct Told(BTreeMap<String, Regex>);

impl Told {
    /// A pattern that does not compile was refused with its scenario.
    pub fn new(patterns: &BTreeMap<String, String>) -> Self {
        let compile = |(name, pattern): (&String, &String)| Some((name.clone(), Regex::new(pattern).ok()?));
        Self(patterns.iter().filter_map(compile).collect())
    }

    pub fn is_open(&self) -> bool {
        !self.0.is_empty()
    }

    /// The first value of each placeholder that the text has. None may lead a witness out of its folder.
    pub fn take(&mut self, text: &str) -> Vec<(String, String)> {
        let value = |pattern: &Regex| {
            let values = pattern.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()));
            values
                .filter(|value| !value.contains(".."))
                .find(|value| !value.trim_matches('.').is_empty())
                .map(str::to_owned)
        };
        let found: Vec<_> =
            self.0.iter().filter_map(|(name, pattern)| Some((name.clone(), value(pattern)?))).collect();
        found.iter().for_each(|(name, _)| drop(self.0.remove(name)));
        found
    }

    /// A placeholder in the text that has no value yet.
    pub fn missing_in(&self, text: &str) -> Option<String> {
        self.0.keys().map(|name| braced(name)).find(|placeholder| text.contains(placeholder))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_value_that_stays_in_its_folder_is_taken_once() {
        let mut told = Told::new(&[("told.job".to_owned(), r"jobs/(\S*)".to_owned())].into());
        assert_eq!(told.take("jobs/../x jobs/. jobs/ "), []);
        assert_eq!(told.missing_in("a/{{told.job}}").as_deref(), Some("{{told.job}}"));
        assert_eq!(told.take("jobs/a1 jobs/b2"), [("told.job".to_owned(), "a1".to_owned())]);
        assert_eq!((told.take("jobs/c3"), told.missing_in("{{told.job}}")), (vec![], None));
    }
}
