//! What goes to standard output.

use std::io::{self, Write};

use permatrix_reports::{Detail, escape, html, junit, markdown, record::Results, text};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Junit,
    Markdown,
    Html,
}

/// The formats of what is not a run.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum PlainFormat {
    #[default]
    Text,
    Json,
}

impl Format {
    /// How much of each cell this format shows.
    pub fn detail(self) -> Detail {
        if matches!(self, Self::Json | Self::Html) { Detail::Spooled } else { Detail::Summary }
    }

    pub fn print(self, results: &Results) -> io::Result<()> {
        match self {
            Self::Text => print(&text::summary(results)),
            Self::Markdown => print(&markdown::render(results)),
            Self::Json => stream(|out| escape::write_json(out, results)),
            Self::Junit => stream(|out| junit::write(out, results)),
            Self::Html => stream(|out| html::write(out, results)),
        }
    }
}

/// Prints with colour where a person is looking.
pub fn print(text: &str) -> io::Result<()> {
    unless_unread(writeln!(anstream::stdout(), "{}", text.trim_end_matches('\n')))
}

/// Prints text that has no colour, and adds nothing to it.
pub fn print_exactly(text: &str) -> io::Result<()> {
    unless_unread(io::stdout().write_all(text.as_bytes()))
}

/// Prints a document as it is made, since it can be as large as the record.
fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = io::BufWriter::with_capacity(64 << 10, io::stdout().lock());
    unless_unread(write(&mut out).and_then(|()| writeln!(out)).and_then(|()| out.flush()))
}

/// A reader that has gone away, as `head` does, is no error.
fn unless_unread(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}
