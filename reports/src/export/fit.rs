//! Cuts the sections of a report so that together they fit a tracker.

use super::archive;

/// GitHub accepts 65,536 characters. The rest is left for the reporter's own words.
pub const MAX_BYTES: usize = 60_000;

pub(super) struct Section {
    pub heading: &'static str,
    /// The most urgent first. Each is kept whole or not at all.
    pub parts: Vec<String>,
}

impl Section {
    pub fn new(heading: &'static str, parts: impl IntoIterator<Item = String>) -> Self {
        Self { heading, parts: parts.into_iter().collect() }
    }

    pub fn whole(&self) -> String {
        match self.parts.concat() {
            body if body.is_empty() => body,
            body => format!("\n## {}\n\n{body}", self.heading),
        }
    }

    fn within(&self, room: usize) -> String {
        let whole = self.whole();
        if whole.len() <= room {
            return whole;
        }
        let note = format!("\n*Cut to fit. The rest is in `{}`.*\n", archive::NAME);
        let mut out = format!("\n## {}\n\n", self.heading);
        for part in &self.parts {
            if out.len() + part.len() + note.len() <= room {
                out += part;
            }
        }
        out + &note
    }
}

/// Each section gets an equal share of the room, and the larger ones get what the smaller ones leave.
pub(super) fn fit(sections: &[Section], mut room: usize) -> String {
    let mut order = Vec::from_iter(0..sections.len());
    order.sort_by_cached_key(|&at| sections[at].whole().len());
    let mut texts = vec![String::new(); sections.len()];
    for (done, at) in order.into_iter().enumerate() {
        texts[at] = sections[at].within(room / (sections.len() - done));
        room = room.saturating_sub(texts[at].len());
    }
    texts.concat()
}
