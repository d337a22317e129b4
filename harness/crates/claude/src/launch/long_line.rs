//! Reads an event that is too long to keep, such as the report of a hook that printed megabytes.

/// How many bytes of each string in such an event are kept.
const MAX_STRING: usize = 64 << 10;

/// The most that is kept of the whole event.
const MAX_KEPT: usize = 4 << 20;

/// A line of JSON that arrives in pieces, with its long strings cut.
#[derive(Default)]
pub struct LongLine {
    kept: String,
    /// Where the open string starts in `kept`.
    string: Option<usize>,
    is_escaped: bool,
}

impl LongLine {
    pub fn push(&mut self, piece: &str) {
        for c in piece.chars() {
            let is_quote = c == '"' && !self.is_escaped;
            self.is_escaped = c == '\\' && !self.is_escaped;
            match self.string {
                _ if self.kept.len() > MAX_KEPT => return,
                Some(start) if is_quote => self.close_string(start),
                Some(start) if self.kept.len() - start > MAX_STRING => {}
                _ => {
                    self.string = self.string.or(is_quote.then_some(self.kept.len()));
                    self.kept.push(c);
                }
            }
        }
    }

    fn close_string(&mut self, start: usize) {
        // The cut can fall inside an escape, which has at most twelve characters.
        for _ in 0..12 {
            let is_cut = self.kept.len() - start > MAX_STRING - 12;
            if !is_cut || serde_json::from_str::<String>(&format!("{}\"", &self.kept[start..])).is_ok() {
                break;
            }
            self.kept.pop();
        }
        self.kept.push('"');
        self.string = None;
    }

    pub fn finish(self) -> String {
        self.kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fields_behind_a_long_string_survive_wherever_it_is_cut() {
        for start in 0..14 {
            let long = "x".repeat(start) + &r#"\ud83d\ude00\\\""#.repeat(MAX_STRING / 8);
            let text = format!(r#"{{"stdout": "{long}", "exit_code": 2}}"#);
            let mut line = LongLine::default();
            text.as_bytes().chunks(1001).for_each(|piece| line.push(str::from_utf8(piece).unwrap()));
            let event: serde_json::Value = serde_json::from_str(&line.finish()).unwrap();
            assert!(event["exit_code"] == 2 && event["stdout"].as_str().unwrap().len() < MAX_STRING);
        }
    }
}
