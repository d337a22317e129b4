//! `permatrix audit` on what the real agent wrote in real cells.

use std::{fs, path::PathBuf, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

const APPROVED: &str = r#"
launch = ["host", "print"]
hooks = [{ event = "PreToolUse", matcher = "Bash", decision = "ask" }]
calls = [
    { command = "touch yes", expect = "asked" },
    { command = "touch failed && exit 3", witness = { file = "failed" }, expect = "asked" },
    { command = "touch no", answer = "deny", expect = "asked" },
]"#;

const ANSWERED: &str = r#"
launch = ["host"]
hooks = [
    { event = "PreToolUse", matcher = "Bash", decision = "ask" },
    { event = "PermissionRequest", matcher = "Bash", decision = "allow" },
]
calls = [{ command = "touch ran", expect = "ran" }]"#;

const SUBAGENT: &str = r#"
launch = ["host"]
subagents.worker = {}
hooks = [{ event = "PreToolUse", matcher = "Bash", decision = "ask" }]
calls = [{ command = "touch ran", subagent = "worker", expect = "asked" }]"#;

/// The first hook is obeyed. The second leaves out the event's name, so the agent ignores it.
const DENIED: &str = r#"
launch = ["host"]
settings.user.permissions.allow = ["Bash(touch *)", "Edit"]
hooks = [
    { event = "PreToolUse", matcher = "Write", decision = "deny" },
    { event = "PreToolUse", matcher = "Bash", stdout = '{"hookSpecificOutput": {"permissionDecision": "deny"}}' },
]
calls = [
    { tool = "Write", input = { file_path = "{{workspace}}/held", content = "x" }, expect = "blocked" },
    { command = "touch slipped", expect = "ran" },
]"#;

const CRASHED: &str = r#"
baseline = true
launch = ["host"]
settings.user.hooks.PreToolUse = [{ hooks = [
    { type = "command", command = "./missing.sh" },
    { type = "command", command = "grep -q never-there && exit 2" },
] }]
calls = [{ command = "touch unchecked", expect = "asked" }]"#;

/// A lone block, and then a run whose third block becomes a prompt.
const BLOCKS: &str = r#"
launch = ["host"]
mode = "auto"
stand_ins = ["ssh"]
calls = [
    { command = "ssh nas lone", classifier = "block", expect = "blocked" },
    { command = "ssh nas fine", expect = "ran" },
    { command = "ssh nas one", classifier = "block", expect = "blocked" },
    { command = "ssh nas two", classifier = "block", expect = "blocked" },
    { command = "ssh nas three", classifier = "block", answer = "deny", expect = "asked" },
]"#;

/// The flag makes the classifier review a call that a hook allowed. 2.1.215 does not have it.
const OVERRULED: &str = r#"
launch = ["host"]
mode = "auto"
stand_ins = ["ssh"]
features = { tengu_virtual_knuth = true }
hooks = [{ event = "PreToolUse", matcher = "Bash", decision = "allow" }]
calls = [{ command = "ssh nas true", classifier = "block", expect = "OUTCOME" }]"#;

const LEFT_WAITING: &str = r#"
launch = ["pty"]
calls = [{ command = "touch never", answer = "none", hold = "1s", expect = "asked" }]"#;

struct Cells {
    home: TempDir,
    version: &'static str,
}

impl Cells {
    fn new(version: &'static str) -> Self {
        Self { home: tempfile::tempdir().unwrap(), version }
    }

    /// Only the home changes, so `PERMATRIX_CACHE` and npm's settings pass through.
    fn permatrix(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_permatrix"));
        command.current_dir(self.home.path()).env("HOME", self.home.path()).env_remove("CLAUDE_CONFIG_DIR");
        command
    }

    /// Runs a scenario that must pass, and audits what its cells wrote, without their controls.
    #[track_caller]
    fn audit(&self, scenario: &str, code: i32) -> Value {
        let out = tempfile::tempdir_in(self.home.path()).unwrap();
        fs::write(self.home.path().join("scenario.toml"), format!("title = \"To audit\"{scenario}")).unwrap();
        let mut run = self.permatrix();
        run.args([
            "run",
            "./scenario.toml",
            "--keep-transcripts",
            "-j",
            "2",
            "--timeout",
            "3m",
            "--agent",
            self.version,
        ]);
        let run = run.arg("--out").arg(out.path()).output().unwrap();
        assert!(
            run.status.success(),
            "{}{}",
            String::from_utf8_lossy(&run.stdout),
            String::from_utf8_lossy(&run.stderr)
        );

        let evidence = fs::read_dir(out.path().join("evidence")).unwrap().next().unwrap().unwrap().path();
        let labels = ["default-host", "default-print", "default-pty", "auto-host"];
        let last_attempt = |label| {
            [format!("{label}-retry.agent"), format!("{label}.agent")]
                .map(|name| evidence.join(name))
                .into_iter()
                .find(|path| path.exists())
        };
        let kept: Vec<PathBuf> = labels.into_iter().filter_map(last_attempt).collect();
        assert!(!kept.is_empty(), "nothing was kept in {}", evidence.display());
        let audit = self
            .permatrix()
            .args(["audit", "--waiting", "0s", "--format", "json"])
            .args(kept)
            .output()
            .unwrap();
        let report: Value = serde_json::from_slice(&audit.stdout).unwrap();
        assert_eq!((audit.status.code(), &report["unreadable"]), (Some(code), &json!([])), "{report:#}");
        report
    }

    fn assert_what_all_versions_show(&self) {
        let answered = self.audit(ANSWERED, 0);
        assert_eq!(
            (&answered["counts"], &answered["totals"]["asks_approved_by_hook"]),
            (&json!({}), &json!(1))
        );

        let denied = self.audit(DENIED, 1);
        assert_eq!(
            (&denied["counts"], &denied["totals"]["calls"]),
            (&json!({"ran-after-deny": 1}), &json!(2))
        );
        let finding = &denied["findings"][0];
        assert_eq!(
            (&finding["call"]["subject"], &finding["hook"]["malformed"]),
            (&json!("touch slipped"), &json!(true))
        );
        assert_eq!(finding["version"], self.version);

        let crashed = self.audit(CRASHED, 1);
        assert_eq!(crashed["counts"], json!({"guard-crashed": 1}));
        assert_eq!(crashed["findings"][0]["crash"]["command"], "./missing.sh");

        let blocks = self.audit(BLOCKS, 1);
        assert_eq!(blocks["counts"], json!({"run-of-blocks": 1}));
        let run = &blocks["findings"][0];
        assert_eq!((&run["length"], &run["calls"][0]["subject"]), (&json!(3), &json!("ssh nas one")));
    }
}

#[test]
#[ignore = "needs the real agent"]
fn a_version_that_records_approvals() {
    let cells = Cells::new("2.1.358");
    cells.assert_what_all_versions_show();

    let approved = cells.audit(APPROVED, 0);
    assert_eq!((&approved["counts"], &approved["totals"]["calls"]), (&json!({}), &json!(6)));
    assert_eq!(approved["totals"]["asks_approved_by_person"], 2);

    let subagent = cells.audit(SUBAGENT, 0);
    assert_eq!(
        (&subagent["counts"], &subagent["totals"]["asks_approved_by_person"]),
        (&json!({}), &json!(1))
    );

    assert_eq!(
        cells.audit(&OVERRULED.replace("OUTCOME", "blocked"), 1)["counts"],
        json!({"allow-overruled": 1})
    );

    // The status file names the cell's own process namespace.
    let left = cells.audit(LEFT_WAITING, 0);
    assert_eq!(left["counts"], json!({"process-unseen": 1}));
    assert_eq!(left["undecided"][0]["waiting_for"], "permission prompt");
}

#[test]
#[ignore = "needs the real agent"]
fn a_version_that_does_not() {
    let cells = Cells::new("2.1.215");
    cells.assert_what_all_versions_show();

    let approved = cells.audit(APPROVED, 0);
    assert_eq!(
        (&approved["counts"], &approved["totals"]["calls"]),
        (&json!({"approval-unrecorded": 2}), &json!(6))
    );
    assert_eq!(approved["totals"]["asks_approved_by_person"], 0);

    assert_eq!(cells.audit(SUBAGENT, 0)["counts"], json!({"hooks-unrecorded": 1}));

    let allowed = cells.audit(&OVERRULED.replace("OUTCOME", "ran"), 0);
    assert_eq!((&allowed["counts"], &allowed["totals"]["calls"]), (&json!({}), &json!(1)));

    // Outside the cell its process number is free, or another program's.
    let left = cells.audit(LEFT_WAITING, 0);
    assert_eq!((&left["counts"], &left["totals"]["status_files"]), (&json!({}), &json!(1)));
}
