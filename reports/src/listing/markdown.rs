//! A listing as Markdown, for a job summary or a pull request.

use super::{Item, Listing, Weight};
use crate::markdown::{
    CUT_ROOM, MAX_BYTES,
    syntax::{code, prose},
};

/// What does not fit is cut from the end, where the least urgent items stand.
pub fn render(listing: &Listing) -> String {
    let mut page = format!("## permatrix: {}\n", prose(&listing.headline));
    page.extend(listing.notes.iter().map(|note| format!("\n{}\n", prose(note))));
    let mut left = listing.items.len();
    for group in listing.groups() {
        let heading = format!("{} ({})", prose(&group[0].group), group.len());
        let (start, end) = match group[0].weight {
            Weight::Holds => (format!("\n<details>\n\n### {heading}\n\n"), "\n</details>\n"),
            _ => (format!("\n### {heading}\n\n"), ""),
        };
        page += &start;
        for lines in group.iter().map(item) {
            if page.len() + lines.len() > MAX_BYTES - CUT_ROOM {
                return format!(
                    "{page}{end}\n**{left} more do not fit. The other formats have them all.**\n"
                );
            }
            page += &lines;
            left -= 1;
        }
        page += end;
    }
    page
}

fn item(item: &Item) -> String {
    let details =
        item.details().into_iter().map(|(label, value)| format!("  - {label}: {}\n", prose(&value)));
    format!("- {}\n{}", code(&item.title), details.collect::<String>())
}
