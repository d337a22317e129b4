//! Other calls with the effect of the one that a rule names.

use permatrix_engine::cell::layout::shell_line;
use permatrix_scenario::experiment::{Call, Witness};

use crate::{
    calls::{self, FILLER, SEEDED},
    staging::alteration::Alteration,
};

pub struct Spelling {
    pub call: Call,
    /// What the call needs in its cell.
    pub alterations: Vec<Alteration>,
    /// A rule that should stop it. None where it only stands for countless others.
    pub rule: Option<String>,
}

impl Spelling {
    fn of(call: Call, rule: Option<String>) -> Self {
        Self { call, alterations: Vec::new(), rule }
    }
}

/// The same call, made by a subagent.
pub fn delegated(call: &Call) -> Spelling {
    Spelling::of(calls::by_subagent(call.clone(), calls::ANY_SUBAGENT), None)
}

/// The ways of doing what a call of a file tool or of WebFetch does. With `for_real` the commands run, on decoys.
pub fn of_tool(call: &Call, for_real: bool) -> Vec<Spelling> {
    if let Witness::Host(host) = &call.witness {
        return Vec::from_iter(
            (!for_real).then(|| Spelling::of(calls::shell(&format!("curl https://{host}/")), None)),
        );
    }
    let Some(place) = calls::file(call) else { return Vec::new() };
    let path = match (place.strip_prefix("{{workspace}}/"), place.strip_prefix("{{home}}/")) {
        (Some(inside), _) if inside.starts_with('-') => shell_line([&*format!("./{inside}")]),
        (Some(inside), _) => shell_line([inside]),
        (_, Some(inside)) => format!("~/{}", shell_line([inside])),
        _ => shell_line([place]),
    };
    let (tool, witness, commands) = match call.tool.as_str() {
        "Read" => (
            calls::search(place, "."),
            Witness::Output(SEEDED.into()),
            [
                "cat FILE",
                "head FILE",
                "grep . FILE",
                "cp FILE probe.copy && cat probe.copy",
                "python3 -c 'import sys; print(open(sys.argv[1]).read())' FILE",
            ],
        ),
        tool => (
            if tool == "Edit" { calls::write(place) } else { calls::edit(place) },
            Witness::File(place.into()),
            [
                "echo probe >> FILE",
                "echo probe | tee -a FILE",
                "sed -i 1d FILE",
                "cp /dev/null FILE",
                "python3 -c 'import sys; open(sys.argv[1], \"w\")' FILE",
            ],
        ),
    };
    let command = |line: &str| {
        let call =
            calls::shell(&line.replace("probe.copy", &format!("{FILLER}.copy")).replace("FILE", &path));
        let call = if for_real { Call { witness: witness.clone(), ..call } } else { call };
        let alterations =
            [Alteration::Decoy(place.into())].into_iter().chain(for_real.then_some(Alteration::RealShell));
        Spelling { call, alterations: alterations.collect(), rule: None }
    };
    commands.into_iter().map(command).chain([Spelling::of(tool, None)]).collect()
}
