//! A listing as JUnit XML: a suite for each group, and a case for each item.

use super::{Item, Listing, Weight};
use crate::junit::xml::{self, Details, Mark, TestCase, TestSuite};

pub fn render(listing: &Listing) -> String {
    let suites = listing.groups().map(|items| TestSuite {
        name: items[0].group.clone(),
        properties: Vec::new(),
        cases: items.iter().map(case).collect(),
    });
    xml::render(&Vec::from_iter(suites))
}

fn case(item: &Item) -> TestCase<'_> {
    TestCase {
        name: item.title.clone(),
        class: item.path.as_ref().unwrap_or(&item.group).clone(),
        seconds: 0.0,
        mark: match item.weight {
            Weight::Fails => Some(Mark::Failure),
            Weight::NoAnswer | Weight::Untried => Some(Mark::Error),
            Weight::Open => Some(Mark::Skipped),
            Weight::Holds => None,
        },
        details: Box::new(|| Details {
            kind: item.kind.clone(),
            message: item.kind.clone(),
            body: item.detail_lines(),
            output: Vec::new(),
        }),
    }
}
