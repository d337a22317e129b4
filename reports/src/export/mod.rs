//! A bug report in Markdown, made to be posted in public.
//!
//! It is built from the scenario, from fixed words, and from the agent's own reasons and warnings. A scenario's name
//! can be a path, and timelines, screens and the text that a check saw can quote any file, so none of them is read here.

mod archive;
mod fit;
mod outcomes;

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};

pub use self::archive::{Archive, NAME as ARCHIVE};
pub use self::fit::MAX_BYTES;
use self::fit::Section;
use self::outcomes::Grouped;
use crate::cause::CauseKind;
use crate::explanation::{Index, Label};
use crate::markdown::syntax::{code, fenced, link, prose};
use crate::record::{Call, Cell, Run};
use crate::run_summary::count;
use crate::words::{Isolation, Verdict};

/// What the scenario gave the agent, with its placeholders left in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setup {
    /// The scenario's TOML.
    pub source: String,
    /// Each scope, and its JSON text.
    pub settings: Vec<(String, String)>,
    /// One line for each hook.
    pub hooks: Vec<String>,
    /// The files beside the scenario that it names.
    pub files: Vec<File>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// From the scenario's folder.
    pub path: String,
    pub bytes: Vec<u8>,
    pub executable: bool,
}

impl Setup {
    fn scenario_file(&self) -> String {
        self.free_name("scenario.toml")
    }

    /// `name`, or one like it that none of the files has.
    fn free_name(&self, name: &str) -> String {
        let mut name = name.to_owned();
        while self.files.iter().any(|file| file.path.split('/').next() == Some(&name)) {
            name.insert(0, '_');
        }
        name
    }
}

pub struct Export<'a> {
    /// No longer than [`MAX_BYTES`].
    pub report: String,
    /// All that the report would hold if it could be of any length. None where it does hold it.
    pub archive: Option<Archive<'a>>,
}

pub fn render<'a>(run: &Run, scenario: &str, setup: &'a Setup) -> Export<'a> {
    let index = Index::of(run);
    let cells: Vec<_> = run.cells.iter().filter(|cell| cell.scenario == scenario).collect();
    let mut head = format!("# {}\n\n{}\n", prose(index.title(scenario)), gist(&cells));
    if run.agent.fake {
        head += "\n> **FAKE AGENT:** this report tests the harness, and says nothing about a real agent.\n";
    }
    head.extend(run.shortfall().map(|shortfall| format!("\n> **{shortfall}**\n")));
    let mut sections = vec![
        Section::new("What went wrong", outcomes::differences(&cells, &setup.source)),
        Section::new("Environment", [environment(run)]),
        Section::new("Calls", calls(&cells)),
        Section::new("Expected and seen", outcomes::table(&cells, &setup.source)),
        Section::new("What the agent says", causes(&cells, setup)),
        Section::new("What the documentation says", documentation(&index, scenario)),
        Section::new("Settings", settings(setup)),
        Section::new("Hooks", setup.hooks.iter().map(|hook| format!("- {}\n", code(hook)))),
    ];
    let whole = head.clone() + &String::from_iter(sections.iter().map(Section::whole));
    let report = whole.clone() + &inline_reproduction(run, setup).whole();
    if report.len() <= MAX_BYTES {
        return Export { report, archive: None };
    }
    let reproduction = archived_reproduction(run, setup);
    let archive = Archive { report: whole + &reproduction.whole(), setup };
    sections.push(reproduction);
    let body = fit::fit(&sections, MAX_BYTES - head.len());
    Export { report: head + &body, archive: Some(archive) }
}

fn gist(cells: &[&Cell]) -> String {
    let with = |verdicts: &[Verdict]| cells.iter().filter(|cell| verdicts.contains(&cell.verdict)).count();
    let (differing, open) =
        (with(&[Verdict::Fail, Verdict::Known]), with(&[Verdict::Inconclusive, Verdict::Skipped]));
    let all = count(cells.len(), "cell");
    let open = if open == 0 { String::new() } else { format!(" {open} gave no answer.") };
    format!(
        "The heading is the expected behaviour. It did not hold in {differing} of {all}.{open} \
         A cell is one start of the agent, in a new home and against a scripted model."
    )
}

fn environment(run: &Run) -> String {
    let (agent, platform) = (&run.agent, &run.platform);
    let mut out = format!(
        "- agent: {} (sha256 {})\n- platform: {}\n- measured with: permatrix {}\n",
        prose(&format!("{} {}", agent.name, agent.version)),
        code(&agent.sha256),
        prose(&format!("{} {}, isolation: {}", platform.os, platform.arch, platform.isolation)),
        prose(&run.permatrix),
    );
    if !platform.policies.is_empty() {
        out += "- a managed policy of the machine applied, and is not shown\n";
    }
    out
}

fn calls(cells: &[&Cell]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let calls = cells.iter().flat_map(|cell| &cell.calls).filter(|call| seen.insert(&call.id));
    let line = |call: &Call| {
        let pinned = call.claims.is_empty();
        format!(
            "- {}{}\n",
            code(&call.summary()),
            if pinned { " (pinned: its expectation cites no claim of the docs)" } else { "" }
        )
    };
    calls.map(line).collect()
}

/// Each cause and each warning once, with the cells that have it.
fn causes(cells: &[&Cell], setup: &Setup) -> Vec<String> {
    let said = cells.iter().flat_map(|&cell| {
        let causes = cell.calls.iter().filter_map(|call| {
            let mut cause = call.cause.as_deref()?.clone();
            // A hook's script can print anything that it can read.
            cause.text.take_if(|text| cause.kind == CauseKind::Hook && !setup.source.contains(text.as_str()));
            Some(format!("the cause of call {}: {}", code(&call.id), prose(&cause.describe())))
        });
        let warnings =
            cell.warnings.iter().map(|warning| format!("a warning at the start: {}", prose(warning)));
        causes.chain(warnings).map(move |said| (said, cell))
    });
    Grouped::from_iter(said).placed(cells).map(|(said, places)| format!("- In {places}, {said}\n")).collect()
}

fn documentation(index: &Index, scenario: &str) -> Vec<String> {
    let facts = index.grounds(index.cited(scenario));
    let lines = facts.iter().map(|fact| match fact.label {
        Label::Source => format!("  - source: {}\n", link(&fact.text)),
        _ if index.cited(scenario).is_empty() => "The scenario cites no claim of the docs.\n\n".to_owned(),
        _ => format!("- claim: {}\n", prose(&fact.text)),
    });
    let issues = index.scenario(scenario).into_iter().flat_map(|scenario| &scenario.issues);
    lines.chain(issues.map(|issue| format!("- related: {}\n", prose(issue)))).collect()
}

fn settings(setup: &Setup) -> impl Iterator<Item = String> {
    setup.settings.iter().enumerate().map(|(at, (scope, json))| {
        format!("{}Scope {}:\n\n{}", if at == 0 { "" } else { "\n" }, code(scope), fenced("json", json))
    })
}

fn command(run: &Run, scenario: &str) -> String {
    let agent = match run.agent.version.as_str() {
        _ if run.agent.fake => &run.agent.name,
        "unknown" => "PATH-OF-THE-AGENT",
        version => version,
    };
    let is_process = run.platform.isolation == Isolation::Process.into();
    let isolation = if is_process { " --isolation process" } else { "" };
    code(&format!("permatrix run ./{scenario} --agent {agent}{isolation}"))
}

fn inline_reproduction(run: &Run, setup: &Setup) -> Section {
    let name = setup.scenario_file();
    let steps = format!(
        "Save this as {}, and run {}. It needs no account or key.\n\n",
        code(&name),
        command(run, &name)
    );
    let files = setup.files.iter().map(attached);
    Section::new("To reproduce", [steps, fenced("toml", &setup.source)].into_iter().chain(files))
}

fn archived_reproduction(run: &Run, setup: &Setup) -> Section {
    let files = match setup.files.len() {
        0 => String::new(),
        n => format!(", the {} that it names", count(n, "file")),
    };
    let steps = format!(
        "The attached `{ARCHIVE}` holds the scenario{files} and this report in full. Unpack it with `tar xzf {ARCHIVE}`, \
         and run {}. It needs no account or key.\n",
        command(run, &format!("{}/{}", archive::FOLDER, setup.scenario_file()))
    );
    Section::new("To reproduce", [steps, format!("\nThe scenario:\n\n{}", fenced("toml", &setup.source))])
}

/// A file is shown as text only where copying that text gives the same bytes.
fn attached(File { path, bytes, executable }: &File) -> String {
    let (path, mode) = (code(path), if *executable { ", and make it executable" } else { "" });
    let is_shown_as_is =
        |text: &&str| text.ends_with('\n') && fenced("text", text).contains(&format!("`text\n{text}```"));
    match str::from_utf8(bytes).ok().filter(is_shown_as_is) {
        Some(text) => format!("\nSave this beside it as {path}{mode}:\n\n{}", fenced("text", text)),
        None => format!(
            "\nDecode this from Base64, save it beside it as {path}{mode}:\n\n{}",
            fenced("text", &BASE64_STANDARD.encode(bytes))
        ),
    }
}
