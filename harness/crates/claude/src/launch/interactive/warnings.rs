//! The warnings about a set-up that a terminal shows above the conversation. No other launch has them.

/// The other warnings are about the cell: its installation, its model and its made-up key.
const SUBJECTS: [&str; 4] = [" rule", "permission", "hook", "sandbox"];

pub fn on_screen(rows: &[String]) -> Vec<String> {
    let above = &rows[..rows.iter().position(|row| row.starts_with('❯')).unwrap_or(rows.len())];
    // A long one goes on in indented rows.
    let wrapped = above.chunk_by(|row, next| !row.trim().is_empty() && next.starts_with("  "));
    let joined = wrapped.map(|rows| Vec::from_iter(rows.iter().map(|row| row.trim())).join(" "));
    let warnings = joined.filter_map(|text| Some(text.strip_prefix('⚠')?.trim().to_owned()));
    warnings
        .filter(|warning| SUBJECTS.iter().any(|subject| warning.to_lowercase().contains(subject)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_those_about_the_set_up_count() {
        let rows = [
            "   logo",
            "",
            "⚠ Deny rule A is",
            "  odd",
            "⚠ The model is old",
            "",
            "❯ hello",
            "⚠ a rule in some output",
        ];
        assert_eq!(on_screen(&rows.map(String::from)), ["Deny rule A is odd"]);
    }
}
