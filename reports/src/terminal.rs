//! Builds styled text for a terminal. All text goes through [`escape`] on its way in.

use anstyle::{AnsiColor, Style};

use crate::escape;
use crate::severity::Severity;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const ALARM: Style = AnsiColor::Yellow.on_default().bold().invert();

pub(crate) fn style(severity: Severity) -> Style {
    match severity {
        Severity::Looser | Severity::Fail => AnsiColor::Red.on_default().bold(),
        Severity::Stricter => AnsiColor::Magenta.on_default().bold(),
        Severity::Inconclusive => AnsiColor::Yellow.on_default().bold(),
        Severity::Fixed => AnsiColor::Cyan.on_default(),
        Severity::Known => AnsiColor::Yellow.on_default(),
        Severity::Skipped => DIM,
        Severity::Pass => AnsiColor::Green.on_default(),
    }
}

#[derive(Default)]
pub struct Page(String);

impl Page {
    /// One line. A space stands between spans, so two harmless halves cannot join into a command.
    pub fn line(&mut self, indent: usize, spans: &[(Style, impl AsRef<str>)]) {
        let spans = spans.iter().filter(|(_, text)| !text.as_ref().is_empty());
        let spans: Vec<_> =
            spans.map(|(style, text)| format!("{style}{}{style:#}", escape::line(text.as_ref()))).collect();
        if !spans.is_empty() {
            self.0 += &format!("{:indent$}{}\n", "", spans.join(" "));
        }
    }

    pub fn field(&mut self, indent: usize, label: impl std::fmt::Display, text: &str) {
        self.line(indent, &[(DIM, format!("{label:<9}").as_str()), (PLAIN, text)]);
    }

    /// An empty line, unless the page is empty or ends in one.
    pub fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    pub fn finish(self) -> String {
        self.0
    }
}
