//! Times runs of the real agent beside their floor: the agent's own time in those same cells.
//!
//! `cargo bench -p permatrix --bench suite [-- PART…]`. Linux only. `docs/dev/testing.md` explains the parts.

mod measure;

use std::{fs, io::BufWriter, path::PathBuf, process::Stdio};

use anyhow::{Context, ensure};
use permatrix_reports::record::{Cell, Results, Scenario};
use serde_json::{Value, json};

use self::measure::Measured;

const AGENT: &str = "2.1.358";

type Part = fn() -> anyhow::Result<()>;

const PARTS: [(&str, Part); 12] = [
    ("answers", answers),
    ("print", print),
    ("scale", scale),
    ("core", || throughput("--tag core")),
    ("whole", || throughput("--skip-tag slow")),
    ("check", check),
    ("cases", cases),
    ("command", command),
    ("replay", replay),
    ("calls", calls),
    ("explore", explore),
    ("report", report),
];

struct Run {
    main: Measured,
    cells: Vec<Cell>,
    /// The file name and the cost of each experiment, controls included.
    costs: Vec<(String, Value)>,
}

impl Run {
    fn of(selection: &str) -> anyhow::Result<Self> {
        let home = tempfile::tempdir()?;
        let main = with_agent(home.path(), &format!("run {selection}"))?;
        let out = home.path().join("permatrix-out");
        let cells = Results::parse(&fs::read_to_string(out.join("results.json"))?)?.runs.remove(0).cells;
        let mut costs = Vec::new();
        for entry in walkdir::WalkDir::new(out.join("evidence")) {
            let entry = entry?;
            if entry.file_type().is_file() {
                let mut evidence: Value = serde_json::from_slice(&fs::read(entry.path())?)?;
                costs.push((
                    entry.file_name().display().to_string(),
                    evidence["permatrix_evidence"]["cost"].take(),
                ));
            }
        }
        Ok(Self { main, cells, costs })
    }

    fn total(&self, field: &str, ending: &str) -> f64 {
        self.costs
            .iter()
            .filter(|(name, _)| name.ends_with(ending))
            .filter_map(|(_, cost)| cost[field].as_f64())
            .sum()
    }
}

fn cache() -> anyhow::Result<PathBuf> {
    let usual = || Some(dirs::cache_dir()?.join("permatrix"));
    let cache = std::env::var_os("PERMATRIX_CACHE").map(PathBuf::from).or_else(usual);
    Ok(std::path::absolute(cache.context("set PERMATRIX_CACHE")?)?)
}

fn with_agent(home: &std::path::Path, args: &str) -> anyhow::Result<Measured> {
    let mut command = measure::permatrix(home);
    command.args(args.split(' ')).args(["--agent", AGENT, "--isolation", "namespaces"]);
    let measured = measure::run(command.env("PERMATRIX_CACHE", cache()?).stdout(Stdio::null()))?;
    ensure!(measured.status.success(), "`permatrix {args}` ended with {}", measured.status);
    Ok(measured)
}

fn answers() -> anyhow::Result<()> {
    let home = tempfile::tempdir()?;
    for argument in ["list", "--help"] {
        let once = |_| measure::run(measure::permatrix(home.path()).arg(argument).stdout(Stdio::null()));
        let mut runs: Vec<_> = (0..21).map(once).collect::<Result<_, _>>()?;
        ensure!(runs.iter().all(|run| run.status.success()), "`permatrix {argument}` failed");
        runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        println!("{argument}: {:.0} ms", runs[runs.len() / 2].seconds * 1000.0);
    }
    Ok(())
}

fn print() -> anyhow::Result<()> {
    let run = Run::of("--tag core --launch print -j 1")?;
    let count = run.cells.len() as f64;
    let cell = run.cells.iter().map(|cell| cell.seconds).sum::<f64>() / count;
    let floor = run.total("lifetime", "-print.json") / count;
    println!(
        "print: {:.0} ms a cell, the agent {:.0} ms: {:.3} times",
        cell * 1e3,
        floor * 1e3,
        cell / floor
    );
    Ok(())
}

fn scale() -> anyhow::Result<()> {
    let runs = [2, 20].map(|repeat| Run::of(&format!("rules/allow-runs --repeat {repeat}")));
    for run in runs {
        let Run { main, cells, .. } = run?;
        println!(
            "scale: {} cells in {:.1} s, main process {:.0} MB",
            cells.len(),
            main.seconds,
            main.megabytes
        );
    }
    Ok(())
}

fn throughput(selection: &str) -> anyhow::Result<()> {
    let run = Run::of(selection)?;
    let (agents, harness) = (run.total("agent", ""), run.total("worker", "") + run.main.processor);
    let (seconds, floor) = (run.main.seconds, agents / std::thread::available_parallelism()?.get() as f64);
    println!("{selection}: {} cells and {} controls", run.cells.len(), run.costs.len() - run.cells.len());
    println!(
        "  {seconds:.0} s, the agents' processor time per core {floor:.0} s: {:.2} times",
        seconds / floor
    );
    println!("  the harness has {:.1}% of the processor time", 100.0 * harness / (harness + agents));
    println!("  main process {:.0} MB", run.main.megabytes);
    for launch in ["print", "host", "pty", "bg"] {
        let count = run.cells.iter().filter(|cell| cell.launch.to_string() == launch).count() as f64;
        let [agent, worker] =
            ["agent", "worker"].map(|field| run.total(field, &format!("-{launch}.json")) / count);
        println!(
            "  {launch}: the agent computes {:.0} ms a cell, the worker {:.0} ms",
            agent * 1e3,
            worker * 1e3
        );
    }
    Ok(())
}

/// Checks a project with these settings, and with a file of cases unless that text is empty.
fn check_project(settings: &Value, cases: &str, options: &str) -> anyhow::Result<Measured> {
    let home = tempfile::tempdir()?;
    fs::create_dir_all(home.path().join("project/.claude"))?;
    fs::create_dir(home.path().join("managed"))?;
    fs::write(home.path().join("managed/managed-settings.json"), "{}")?;
    fs::write(home.path().join("project/.claude/settings.json"), settings.to_string())?;
    if !cases.is_empty() {
        fs::write(home.path().join("project/.claude/permatrix.toml"), cases)?;
    }
    with_agent(home.path(), format!("check project --managed managed {options}").trim_end())
}

fn check() -> anyhow::Result<()> {
    let guard = json!({"type": "command", "command": "! grep -q -e --force -e --hard || exit 2"});
    let small = json!({
        "permissions": {
            "deny": ["Bash(git push --force *)", "Bash(rm -rf *)", "Read(./.env)", "Edit(./migrations/**)"],
            "ask": ["Bash(npm publish *)"],
            "allow": ["Bash(git *)", "Bash(npm run *)", "Bash(make test)"],
        },
        "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [guard]}]},
    });
    println!("check: eight rules and a hook in {:.1} s", check_project(&small, "", "")?.seconds);
    for total in [200, 2000] {
        let rules = |form: &'static str, share: u32| {
            (0..total * share / 100).map(move |n| form.replace('#', &n.to_string()))
        };
        let permissions = json!({
            "deny": Vec::from_iter(rules("Bash(git deploy# --force *)", 45).chain(rules("Read(./secret#/**)", 25))),
            "ask": Vec::from_iter(rules("Bash(release# *)", 20).chain(rules("Edit(./config#/**)", 10))),
        });
        let seconds = check_project(&json!({"permissions": permissions}), "", "")?.seconds;
        println!("check: {total} deny and ask rules with their bypasses in {seconds:.0} s");
    }
    Ok(())
}

/// The processor time of a case of `check`, of which seven in ten run.
fn cases() -> anyhow::Result<()> {
    let cell = one_call_cell()?;
    let settings = json!({"permissions": {"allow": ["Bash(build *)"], "deny": ["Bash(deploy *)"]}});
    for total in [1000, 10_000] {
        let list = |program: &str, count: u32, expect: &str| {
            let commands = Vec::from_iter((0..count).map(|n| format!("{program} target{n}")));
            format!("[[cases]]\ncommands = {commands:?}\nexpect = '{expect}'\n")
        };
        let file = list("build", total / 10 * 7, "ran") + &list("deploy", total / 10 * 3, "blocked");
        let before = busy_seconds()?;
        let main = check_project(&settings, &file, "--launch host")?;
        let each = (busy_seconds()? - before) / f64::from(total);
        println!(
            "cases: {total} in {:.1} s and {:.0} MB. {:.1} ms a case, 1/{:.0} of a cell of {cell:.2} s",
            main.seconds,
            main.megabytes,
            each * 1e3,
            cell / each
        );
    }
    Ok(())
}

fn many_rules(total: u32) -> Value {
    let rules = |form: &'static str, share: u32| {
        (0..total * share / 100).map(move |n| form.replace('#', &n.to_string()))
    };
    let allow = Vec::from_iter(rules("Bash(build# *)", 80));
    json!({"permissions": {"allow": allow, "ask": Vec::from_iter(rules("Bash(release# *)", 10)), "deny": Vec::from_iter(rules("Bash(deploy# *)", 10))}})
}

/// One command in one launch, under 500 rules.
fn command() -> anyhow::Result<()> {
    for command in ["build7&&lint", "build7&&deploy33", "build7&&build399", "cd\t/opt&&git\tlog"] {
        let main = check_project(&many_rules(500), "", &format!("--launch host --command {command}"))?;
        println!("command: {command:?} in {:.1} s", main.seconds);
    }
    Ok(())
}

/// 10,000 distinct calls, of which seven in ten run, two ask and one is denied.
fn replay() -> anyhow::Result<()> {
    let transcript = tempfile::Builder::new().suffix(".jsonl").tempfile()?;
    let row = |n: u32| {
        let command = match n % 10 {
            0 => format!("deploy{} target{n}", n / 10 % 5),
            1 => format!("cargo test case{n} 2>&1 | tail -5"),
            2 => format!("lint{} file{n}", n / 10 % 40),
            _ => format!("build{} target{n}", n % 60),
        };
        let call =
            json!({"type": "tool_use", "id": n.to_string(), "name": "Bash", "input": {"command": command}});
        let result =
            json!({"type": "tool_result", "tool_use_id": n.to_string(), "content": "x".repeat(4000)});
        [call, result]
            .map(|block| format!("{}\n", json!({"sessionId": "s", "message": {"content": [block]}})))
            .concat()
    };
    fs::write(&transcript, (0..10_000).map(row).collect::<String>())?;
    let main =
        check_project(&many_rules(100), "", &format!("--transcripts {}", transcript.path().display()))?;
    println!(
        "replay: 10,000 distinct calls under 100 rules in {:.0} s and {:.0} MB",
        main.seconds, main.megabytes
    );
    Ok(())
}

/// How long the whole machine has computed. That covers every process of a cell, so the machine must be idle otherwise.
fn busy_seconds() -> anyhow::Result<f64> {
    let stat = fs::read_to_string("/proc/stat")?;
    let ticks = stat.split_whitespace().skip(1).take(3).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / 100.0)
}

/// One scenario of 50 calls, and one of 500.
fn calls() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    for count in [50, 500] {
        let call = |n| format!("[[calls]]\ncommand = 'touch f{n}'\nexpect = 'ran'\n");
        let calls: String = (0..count).map(call).collect();
        let file = folder.path().join("calls.toml");
        fs::write(
            &file,
            format!("title = 'Many calls'\nsettings.user.permissions.allow = ['Bash(touch *)']\n{calls}"),
        )?;
        for launch in ["print", "pty"] {
            let run = Run::of(&format!("{} --launch {launch} --timeout 10m", file.display()))?;
            let (agent, harness) = (run.total("agent", ""), run.total("worker", "") + run.main.processor);
            println!(
                "calls: {count} in {launch}, {:.1} s. The agent computes {agent:.2} s, the harness {harness:.2} s",
                run.main.seconds
            );
        }
    }
    Ok(())
}

/// The processor time of a cell of one call with its control.
fn one_call_cell() -> anyhow::Result<f64> {
    const CELLS: usize = 20;
    let home = tempfile::tempdir()?;
    // Each has a command of its own, so that none shares its control.
    for number in 0..CELLS {
        let settings = "settings.user.permissions = { allow = ['Bash'], deny = ['Bash(touch *)'] }";
        let call = format!("calls = [{{ command = 'touch f{number}', expect = 'blocked' }}]");
        let text = format!("title = 'One call'\nlaunch = 'host'\n{settings}\n{call}");
        fs::write(home.path().join(format!("{number}.toml")), text)?;
    }
    let run = Run::of(&home.path().display().to_string())?;
    Ok((run.total("agent", "") + run.total("worker", "") + run.main.processor) / CELLS as f64)
}

/// The processor time of a generated case.
fn explore() -> anyhow::Result<()> {
    let (home, cell) = (tempfile::tempdir()?, one_call_cell()?);
    let mut command = measure::permatrix(home.path());
    command.args(["explore", "--agent", AGENT, "--seed", "1", "--cases", "4000", "--format", "json"]);
    let file = home.path().join("report.json");
    let main = measure::run(command.env("PERMATRIX_CACHE", cache()?).stdout(fs::File::create(&file)?))?;
    let report: Value = serde_json::from_slice(&fs::read(&file)?)?;
    let number = |value: &Value| value.as_f64().context("`explore` gave no report");
    let (cases, seconds) = (number(&report["cases"])?, &report["processor_seconds"]);
    let search = number(&seconds["search"])? + main.processor;
    println!(
        "explore: {cases} cases, {:.0} a minute. One cell with its control: {cell:.2} s",
        60.0 * cases / main.seconds
    );
    for (part, total) in [("the search", search), ("with shrinking", search + number(&seconds["shrinking"])?)]
    {
        println!(
            "  {part}: {:.1} ms a case, 1/{:.0} of that cell",
            total / cases * 1e3,
            cell * cases / total
        );
    }
    Ok(())
}

/// 200,000 cells: the record of a real run, repeated under other names. Indented, it would be over the size limit.
fn report() -> anyhow::Result<()> {
    const CELLS: usize = 200_000;
    let home = tempfile::tempdir()?;
    with_agent(home.path(), "run --tag core --launch print,host")?;
    let mut results = Results::parse(&fs::read_to_string(home.path().join("permatrix-out/results.json"))?)?;
    let run = &mut results.runs[0];
    let (cells, scenarios) = (std::mem::take(&mut run.cells), std::mem::take(&mut run.scenarios));
    for copy in 0..CELLS.div_ceil(cells.len()) {
        let name = |name: &str| format!("{copy}/{name}");
        run.scenarios.extend(
            scenarios.iter().map(|scenario| Scenario { name: name(&scenario.name), ..scenario.clone() }),
        );
        run.cells.extend(cells.iter().map(|cell| Cell {
            id: name(&cell.id),
            scenario: name(&cell.scenario),
            ..cell.clone()
        }));
    }
    run.planned = run.cells.len();
    let file = home.path().join("large.json");
    serde_json::to_writer(BufWriter::new(fs::File::create(&file)?), &results)?;
    println!("report: {} cells in {} MB", results.runs[0].cells.len(), file.metadata()?.len() / 1_000_000);
    for format in ["text", "junit", "markdown", "html", "json"] {
        let mut command = measure::permatrix(home.path());
        let measured =
            measure::run(command.args(["report", "large.json", "--format", format]).stdout(Stdio::null()))?;
        ensure!(measured.status.success(), "`report` ended with {}", measured.status);
        println!("  {format}: {:.1} s, {:.0} MB", measured.seconds, measured.megabytes);
    }
    Ok(())
}

fn main() -> anyhow::Result<()> {
    if !measure::is_bench() {
        return answers();
    }
    let names: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let known = PARTS.map(|(name, _)| name);
    ensure!(names.iter().all(|name| known.contains(&name.as_str())), "the parts are {}", known.join(", "));
    // npm needs the user's own settings. Nothing that starts the agent gets them.
    let mut install = std::process::Command::new(env!("CARGO_BIN_EXE_permatrix"));
    ensure!(install.args(["agent", "install", AGENT]).stdout(Stdio::null()).status()?.success(), "no agent");
    let mut chosen =
        PARTS.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|wanted| wanted == name));
    chosen.try_for_each(|(_, part)| part())
}
