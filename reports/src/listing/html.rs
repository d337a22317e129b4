//! A listing as one self-contained page with no script.

use askama::Template;

use super::{Listing, Weight};
use crate::{
    escape,
    html::{STYLE, policy},
};

pub fn render(listing: &Listing) -> String {
    Page { listing }.render().expect("writing to memory cannot fail")
}

#[derive(Template)]
#[template(path = "listing.html")]
struct Page<'a> {
    listing: &'a Listing,
}

impl Page<'_> {
    fn gravest(&self) -> &'static str {
        self.listing.items.iter().map(|item| item.weight).min().unwrap_or(Weight::Open).class()
    }
}

impl Weight {
    fn is_folded(self) -> bool {
        self == Self::Holds
    }

    fn class(self) -> &'static str {
        match self {
            Self::Fails => "fail",
            Self::NoAnswer | Self::Untried => "inconclusive",
            Self::Open => "known",
            Self::Holds => "pass",
        }
    }
}
