//! A flat list of things that were found about files, as Markdown, JUnit and SARIF.

pub mod junit;
pub mod markdown;
pub mod sarif;

pub struct Listing {
    /// The one thing that a reader should take away.
    pub headline: String,
    /// What it was measured with. Each starts with a word of ours.
    pub notes: Vec<String>,
    /// Those of one group stand together.
    pub items: Vec<Item>,
}

pub struct Item {
    pub group: String,
    /// The name of its kind, for programs.
    pub kind: String,
    pub weight: Weight,
    pub title: String,
    pub path: Option<String>,
    pub line: Option<usize>,
    /// A file of its project, for a format that must show every item in the repository.
    pub project_file: String,
    pub fields: Vec<(&'static str, String)>,
    /// The reason for living with it, which may be empty.
    pub accepted: Option<String>,
}

/// The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Fails,
    NoAnswer,
    /// It has no answer, although nothing went wrong.
    Untried,
    /// It neither fails nor holds.
    Open,
    Holds,
}

impl Listing {
    fn groups(&self) -> impl Iterator<Item = &[Item]> {
        self.items.chunk_by(|a, b| a.group == b.group)
    }
}

impl Item {
    /// All that is said of it beside its title.
    fn details(&self) -> Vec<(&'static str, String)> {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let place = self.path.iter().map(|path| ("file", format!("{path}{line}")));
        let accepted = self
            .accepted
            .iter()
            .map(|why| ("accepted", if why.is_empty() { "with no reason" } else { why }.into()));
        place.chain(self.fields.clone()).chain(accepted).collect()
    }

    fn detail_lines(&self) -> Vec<String> {
        self.details().into_iter().map(|(label, text)| format!("{label}: {text}")).collect()
    }
}
