//! The report as one self-contained page.
//!
//! The runs and the claims are plain markup. The matrix can be huge, so it travels as data, and the page's
//! script draws the part that is in view.

mod changes;
mod coverage;
mod data;
pub(crate) mod glossary;
mod rerun;
mod summary;

use std::io;
use std::sync::LazyLock;

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use self::coverage::Coverage;
use self::data::Data;
use self::summary::Summary;
use crate::explanation::Index;
use crate::record::Results;
use crate::severity::Severity;

pub(crate) const STYLE: &str = include_str!("../../templates/report.css");

pub(crate) const ADDRESS: &str = include_str!("../../templates/script/address.js");

pub(crate) const COPY: &str = include_str!("../../templates/script/copy.js");

/// The modules of the page's script, each after those that it uses.
const MODULES: [&str; 9] = [
    include_str!("../../templates/script/data.js"),
    ADDRESS,
    COPY,
    include_str!("../../templates/script/cell.js"),
    include_str!("../../templates/script/matrix.js"),
    include_str!("../../templates/script/changes.js"),
    include_str!("../../templates/script/claims.js"),
    include_str!("../../templates/script/position.js"),
    include_str!("../../templates/script/main.js"),
];

static SCRIPT: LazyLock<String> = LazyLock::new(|| joined(&MODULES));

/// A page can load nothing, so its modules are joined into one, in which their imports are not needed.
pub(crate) fn joined(modules: &[&str]) -> String {
    let lines = modules.iter().flat_map(|module| module.split_inclusive('\n'));
    lines.filter(|line| !line.starts_with("import ")).collect()
}

pub fn render(results: &Results) -> String {
    page(results).render().expect("writing to memory cannot fail")
}

/// Like [`render`], without holding the page in memory.
pub fn write(mut out: impl io::Write, results: &Results) -> io::Result<()> {
    page(results).write_into(&mut out)
}

fn page(results: &Results) -> Page<'_> {
    let indexes: Vec<_> = results.runs.iter().map(Index::of).collect();
    let coverage = Coverage::of(&indexes);
    Page { summary: Summary::of(&results.runs, &coverage), coverage, script: &SCRIPT, data: Data(indexes) }
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    summary: Summary,
    coverage: Coverage,
    script: &'a str,
    data: Data<'a>,
}

/// A page may use its own style, run its own script, and load nothing.
pub(crate) fn policy(script: &str) -> String {
    let source = |text: &str| format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; script-src {}; style-src {}; base-uri 'none'; form-action 'none'; \
         require-trusted-types-for 'script'",
        source(script),
        source(STYLE)
    )
}
