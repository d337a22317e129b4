//! Reading the files that people write, and saying where they are wrong.

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    ops::Range,
    path::Path,
};

use permatrix_reports::escape;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

/// The most that a scenario or a list of known differences may weigh.
pub const MAX_BYTES: u64 = 1 << 20;

/// How deep a value may nest, and how many levels the keys of a format may take above that value.
pub const MAX_NESTING: usize = 80;
const FORMAT_LEVELS: usize = 8;

const NO_BREAK_SPACE: char = '\u{a0}';

/// Something wrong in what the user gave. Nothing was started.
#[derive(Debug, thiserror::Error)]
pub struct BadInput {
    place: Option<String>,
    cause: String,
    quote: Option<String>,
    help: String,
}

impl BadInput {
    pub fn new(cause: impl fmt::Display, help: impl fmt::Display) -> Self {
        Self { place: None, cause: cause.to_string(), quote: None, help: help.to_string() }
    }

    pub fn in_file(path: &Path, cause: impl fmt::Display, help: impl fmt::Display) -> Self {
        Self { place: Some(path.display().to_string()), ..Self::new(cause, help) }
    }
}

impl fmt::Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{}: ", escape::line(place))?;
        }
        writeln!(f, "{}", escape::line(&self.cause))?;
        if let Some(quote) = &self.quote {
            writeln!(f, "  | {}", escape::line(quote))?;
        }
        write!(f, "  help: {}", escape::line(&self.help))
    }
}

/// A mistake at a range of bytes, in a file that the caller knows.
#[derive(Debug)]
pub struct Mistake {
    span: Range<usize>,
    cause: String,
    help: String,
}

impl Mistake {
    pub fn new(span: Range<usize>, cause: impl fmt::Display, help: impl fmt::Display) -> Self {
        Self { span, cause: cause.to_string(), help: help.to_string() }
    }
}

/// A file's text, with the name by which the user knows it.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: impl Into<String>, text: &str) -> Self {
        // Line ends inside multi-line strings would otherwise depend on the editor.
        Self { name: name.into(), text: text.replace("\r\n", "\n") }
    }

    pub fn read(path: &Path) -> Result<Self, BadInput> {
        Ok(Self::new(path.display().to_string(), &read_text(path, MAX_BYTES)?))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, BadInput> {
        let table = DeTable::parse(&self.text).map_err(|error| self.locate(self.syntax_mistake(&error)))?;
        if let Some(span) = too_deep(table.get_ref()) {
            let cause = format!("tables and lists nest past the recursion limit of {MAX_NESTING} levels");
            return Err(self.locate(Mistake::new(span, cause, "make the value flatter")));
        }
        T::deserialize(toml::de::Deserializer::from(table))
            .map_err(|error| self.locate(content_mistake(&error)))
    }

    fn syntax_mistake(&self, error: &toml::de::Error) -> Mistake {
        let span = error.span().unwrap_or_default();
        if self.text.contains('\0') {
            return Mistake::new(
                span,
                "the file holds NUL bytes, as UTF-16 without a BOM does",
                "save it as UTF-8",
            );
        }
        match self.no_break_space_behind(&span) {
            Some(at) => {
                Mistake::new(at..at, "a no-break space stands outside a string", "type a plain space")
            }
            None => Mistake::new(span, error.message(), CORRECT_THE_LINE),
        }
    }

    /// The no-break space without which the parser would get past this error.
    fn no_break_space_behind(&self, error: &Range<usize>) -> Option<usize> {
        let line = self.text.get(..error.start)?.rfind('\n').map_or(0, |end| end + 1);
        let (earlier, rest) = self.text.split_at(line);
        let on_line = rest.lines().next()?.match_indices(NO_BREAK_SPACE).map(|(at, _)| at);
        // Two plain spaces take as many bytes, so positions stay as they are.
        let helps_from = |at: usize| {
            let repaired = [earlier, &rest[..at], &rest[at..].replace(NO_BREAK_SPACE, "  ")].concat();
            let is_past = |other: Range<usize>| other.start > error.start && other.start >= line + at;
            DeTable::parse(&repaired).err().is_none_or(|other| other.span().is_some_and(is_past))
        };
        let candidates: Vec<_> = on_line.collect();
        let helpful = candidates.partition_point(|&at| helps_from(at));
        Some(line + candidates.get(helpful.checked_sub(1)?)?)
    }

    pub fn locate(&self, mistake: Mistake) -> BadInput {
        let before = self.text.get(..mistake.span.start).unwrap_or_default();
        let line = before.matches('\n').count();
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count();
        BadInput {
            place: Some(format!("{}:{}:{}", self.name, line + 1, column + 1)),
            cause: mistake.cause,
            quote: self.text.lines().nth(line).map(|text| text.chars().take(200).collect()),
            help: mistake.help,
        }
    }
}

const CORRECT_THE_LINE: &str = "correct this line; the manual describes the format";

fn content_mistake(error: &toml::de::Error) -> Mistake {
    let (message, span) = (error.message(), error.span().unwrap_or_default());
    // serde quotes the wrong word first, and then the right ones.
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.split_once(", expected"), quoted.next()) {
        (Some((cause, _)), Some(word)) if message.starts_with("unknown ") => Mistake::new(
            span,
            cause.replacen("field", "key", 1).replacen("variant", "value", 1),
            suggest(word, quoted),
        ),
        _ => Mistake::new(span, message, CORRECT_THE_LINE),
    }
}

/// The place of a value that nests too deep. The parser limits dotted keys and brackets only each by itself.
fn too_deep(table: &DeTable) -> Option<Range<usize>> {
    let mut pending: Vec<_> = table.values().map(|value| (1, value)).collect();
    while let Some((depth, value)) = pending.pop() {
        match value.get_ref() {
            _ if depth > MAX_NESTING + FORMAT_LEVELS => return Some(value.span()),
            DeValue::Table(fields) => pending.extend(fields.values().map(|field| (depth + 1, field))),
            DeValue::Array(items) => pending.extend(items.iter().map(|item| (depth + 1, item))),
            _ => {}
        }
    }
    None
}

/// Reads a text file of at most `limit` bytes.
pub fn read_text(path: &Path, limit: u64) -> Result<String, BadInput> {
    decode(File::open(path), path, limit)
}

/// Reads an opened file as `read_text` does. Errors call it `path`.
pub fn decode(file: io::Result<impl Read>, path: &Path, limit: u64) -> Result<String, BadInput> {
    let mut bytes = Vec::new();
    file.and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| BadInput::in_file(path, error, "check the path"))?;
    if bytes.len() as u64 > limit {
        let cause = format!("the file is larger than the limit of {} MiB", limit >> 20);
        return Err(BadInput::in_file(path, cause, "split it into smaller files"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, encoding, true) => {
            let cause = format!("the file is not valid {}", encoding.name());
            Err(BadInput::in_file(path, cause, "save it as UTF-8"))
        }
    }
}

/// Names the choice nearest to a mistyped word, or else the first few choices.
pub fn suggest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    if word.contains(NO_BREAK_SPACE) {
        return "it holds a no-break space; remove that".into();
    }
    let choices: Vec<_> = choices.into_iter().collect();
    let likeness = |choice: &str| strsim::jaro_winkler(&word.to_lowercase(), &choice.to_lowercase());
    match choices.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(best) if likeness(best) > 0.75 => format!("did you mean `{best}`?"),
        Some(_) if choices.len() > 40 => format!("use one of {}, …", choices[..10].join(", ")),
        Some(_) => format!("use one of {}", choices.join(", ")),
        None => "remove it, or define it first".into(),
    }
}
