//! A listing as one self-contained page with no script.

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::{Listing, Weight};
use crate::{escape, html::STYLE};

pub fn render(listing: &Listing) -> String {
    Page { listing }.render().expect("writing to memory cannot fail")
}

#[derive(Template)]
#[template(path = "listing.html")]
struct Page<'a> {
    listing: &'a Listing,
}

impl Page<'_> {
    fn policy(&self) -> String {
        let style = BASE64_STANDARD.encode(Sha256::digest(STYLE));
        format!("default-src 'none'; style-src 'sha256-{style}'; base-uri 'none'; form-action 'none'")
    }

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
            Self::NoAnswer => "inconclusive",
            Self::Open => "known",
            Self::Holds => "pass",
        }
    }
}
