//! The pages of the manual, and the commands that they show.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use walkdir::WalkDir;

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

pub struct Page {
    /// From the root of the repository.
    pub path: PathBuf,
    pub text: String,
}

/// A fenced block.
pub struct Block {
    pub language: String,
    pub text: String,
    /// The file that the paragraph before it names, with "Save this as `FILE`:".
    pub file: Option<String>,
}

impl Page {
    pub fn read(path: impl AsRef<Path>) -> Self {
        Self { text: fs::read_to_string(root().join(&path)).unwrap(), path: path.as_ref().to_owned() }
    }

    pub fn all() -> Vec<Self> {
        let docs = WalkDir::new(root().join("docs")).sort_by_file_name().into_iter();
        docs.map(|entry| entry.unwrap().path().strip_prefix(root()).unwrap().to_owned())
            .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
            .chain(["README.md", "CONTRIBUTING.md", "SECURITY.md"].map(PathBuf::from))
            .map(Self::read)
            .collect()
    }

    /// A reader follows such a page from top to bottom, so its commands build on each other.
    pub fn is_guide(&self) -> bool {
        self.path.starts_with("docs/guides") || self.path == Path::new("README.md")
    }

    pub fn blocks(&self) -> Vec<Block> {
        let saving = regex::Regex::new(r"[Ss]ave\s+this\s+as\s+`([^`]+)`:\s*$").unwrap();
        let (mut blocks, mut text) = (Vec::new(), String::new());
        let mut language = None;
        for (event, place) in Parser::new(&self.text).into_offset_iter() {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) => {
                    language = Some(name.to_string())
                }
                Event::Text(part) if language.is_some() => text += &part,
                Event::End(TagEnd::CodeBlock) => blocks.push(Block {
                    language: language.take().unwrap(),
                    text: std::mem::take(&mut text),
                    file: saving.captures(&self.text[..place.start]).map(|found| found[1].to_owned()),
                }),
                _ => {}
            }
        }
        blocks
    }

    pub fn examples(&self) -> Vec<Example> {
        let scripts = self.blocks().into_iter().filter(|block| block.language == "sh");
        scripts.flat_map(|block| Example::all_in(&block.text)).collect()
    }
}

/// A command of permatrix that a page or the help shows.
pub struct Example {
    pub args: String,
    pub promised: i32,
}

/// The exit code that a comment such as `# exit 1` gives, or else 0.
pub fn promised_by(line: &str) -> i32 {
    let code = line.split_once("# exit ").map(|(_, rest)| rest.split([':', ',']).next().unwrap().trim());
    code.map_or(0, |code| code.parse().unwrap())
}

impl Example {
    pub fn all_in(text: &str) -> Vec<Self> {
        let example = |line: &str| Self {
            args: line.split(['>', '#']).next().unwrap().to_owned(),
            promised: promised_by(line),
        };
        text.lines().filter_map(|line| line.trim().strip_prefix("permatrix ")).map(example).collect()
    }

    pub fn needs_real_agent(&self) -> bool {
        let words: Vec<_> = self.args.split_whitespace().collect();
        match words[..] {
            ["diff", before, after, ..] => !(before.ends_with(".json") && after.ends_with(".json")),
            ["explore", "--list", ..] => false,
            ["run" | "bisect" | "export" | "check" | "doctor" | "explore", ..] => {
                !words.iter().any(|word| word.starts_with("fake") || word.ends_with("wrapper.sh"))
            }
            ["agent", "install", ..] | ["history", "record", ..] => true,
            _ => false,
        }
    }
}
