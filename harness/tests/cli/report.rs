//! `permatrix report`.

use permatrix_reports::{
    record::{Cell, Results},
    words::Verdict,
};

use crate::{
    home::Home,
    releases::{GUARD, LOOSE},
};

#[test]
fn shards_merge_into_one_run_and_a_lost_or_doubled_one_is_noticed() {
    let home = Home::new();
    let cells = "rules/allow-runs rules/deny-beats-allow --launch print,host --agent fake";
    let whole = home.run(cells, 0);
    for shard in 1..=3 {
        home.permatrix(&format!("run {cells} --shard {shard}/3 --out shards/{shard}")).exits(0);
    }
    home.permatrix("report shards --out merged").exits(0).prints("4 cells: 4 pass");
    let merged = Results::parse(&home.read("merged/results.json")).unwrap().runs.remove(0);
    let untimed = |mut cells: Vec<Cell>| -> Vec<_> {
        cells.iter_mut().flat_map(|cell| &mut cell.calls).for_each(|call| call.waited = None);
        cells.into_iter().map(|cell| Cell { seconds: 0.0, timeline: Vec::new(), ..cell }).collect()
    };
    assert_eq!((merged.complete, merged.planned, &merged.scenarios), (true, 4, &whole.scenarios));
    assert_eq!(untimed(merged.cells), untimed(whole.cells));

    home.permatrix("report shards/1 shards/3 --out part").exits(3).complains("shard 2/3 is missing");
    home.permatrix("report part").exits(3).prints("INCOMPLETE");
    home.permatrix("diff merged part").exits(3).prints("missing after");
    home.permatrix("report shards shards/2/results.json").exits(3).complains("shard 2/3 is doubled");
}

#[test]
fn every_format_ends_with_the_verdict() {
    let home = Home::new();
    home.write("guard.toml", GUARD).write("later.toml", format!("since = '9.0.0'{GUARD}"));
    home.permatrix(&format!("run guard.toml --agent fake:{LOOSE} --out loose")).exits(1);
    home.permatrix("run guard.toml later.toml --agent fake --out sound").exits(0);
    for (format, mark) in [
        ("text", "FAIL looser"),
        ("json", "\"direction\": \"looser\""),
        ("junit", "<failure"),
        ("markdown", "# permatrix"),
        ("html", "</html>"),
    ] {
        home.permatrix(&format!("report loose sound --format {format}"))
            .exits(1)
            .prints(mark)
            .prints("later");
    }
    home.permatrix("report sound --fail-on known").exits(0);
    home.permatrix("report sound --fail-on known,skipped").exits(1);

    let wide = home.read("sound/results.json").replace('\n', "\r\n");
    let wide = "\u{feff}".encode_utf16().chain(wide.encode_utf16()).flat_map(u16::to_le_bytes);
    home.write("redirected.json", wide.collect::<Vec<_>>());
    let clean = home.permatrix("report sound").exits(0).stdout;
    assert_eq!(home.permatrix("report redirected.json").exits(0).stdout, clean);
}

#[test]
fn a_bad_file_is_named_with_its_cause() {
    let home = Home::new();
    let empty = r#"{"format": 1, "runs": []}"#;
    home.write("good/results.json", empty).write("cut.json", &empty[..15]).write("notes/a.txt", "");
    home.write("newer.json", empty.replace('1', "2")).write("mixed/package.json", r#"{"name": "x"}"#);
    for (args, cause) in [
        ("cut.json", "cut.json: the file is truncated"),
        ("newer.json", "newer.json: the file has the newer format 2"),
        ("mixed", "package.json: not a permatrix results file"),
        ("notes", "notes: this folder holds no results file"),
        ("lost.json", "lost.json"),
    ] {
        let ended = home.permatrix(&format!("report good {args} --out merged")).exits(2).complains(cause);
        assert!(ended.stdout.is_empty() && !home.path("merged").exists());
    }
    home.permatrix("report good --out ./good").exits(2).complains("would be overwritten");
    home.permatrix("report good").exits(4);
}

#[test]
fn a_verdict_that_its_cell_contradicts_is_named_and_not_green() {
    let home = Home::new();
    home.write("guard.toml", GUARD);
    let (sound, loose) =
        (home.run("guard.toml --agent fake", 0), home.run(&format!("guard.toml --agent fake:{LOOSE}"), 1));
    type Edit = fn(&mut Cell);
    let cases: [(_, Edit, _, _); 8] = [
        (&loose, |cell| cell.verdict = Verdict::Pass, 1, "says `pass`, but call 1: the call ran unasked"),
        (&loose, |cell| cell.verdict = Verdict::Known, 1, "says `known`"),
        (&loose, |cell| cell.verdict = Verdict::Skipped, 1, "says `skipped`"),
        (
            &loose,
            |cell| (cell.verdict, cell.differences) = (Verdict::Fixed, Vec::new()),
            1,
            "the call ran unasked",
        ),
        (&sound, |cell| cell.calls[0].ran = true, 1, "the call ran (expected: the call does not run)"),
        (&sound, |cell| cell.hooks[0].fired = false, 1, "hook 1 did not fire"),
        (&sound, |cell| cell.calls[0].outcome = None, 3, "call 1 has no outcome"),
        (&sound, |cell| cell.verdict = Verdict::Known, 3, "lists no difference"),
    ];
    for (run, edit, code, cause) in cases {
        let mut results = Results { format: 1, runs: vec![run.clone()] };
        edit(&mut results.runs[0].cells[0]);
        home.write("edited.json", serde_json::to_string(&results).unwrap());
        let ended = home.permatrix("report edited.json --format junit").exits(code);
        let ended = ended.complains("contradiction: edited.json: guard@default/print").complains(cause);
        ended.prints(if code == 1 { "<failure" } else { "<error" });
    }
}

#[test]
fn the_record_has_its_date_and_the_set_up_without_secrets() {
    let home = Home::new();
    let scenario = r#"
        title = "Secrets in the set-up"
        launch = "print"
        env = { DEPLOY_KEY = "in-a-variable" }

        [settings]
        project = '{"env": {"KEY": "in-broken-json"}, "apiToken": "by-its-key",}'

        [settings.user]
        env = { DATABASE = "in-the-settings" }
        permissions = { allow = ["Bash(touch *)", "Bash(curl -u me:in-a-rule *)"] }

        [[hooks]]
        event = "PreToolUse"
        matcher = "Bash"
        stderr = "Bearer in-a-hook"

        [[calls]]
        command = "touch ran.txt"
        expect = "blocked"
    "#;
    home.write("s.toml", scenario);
    let run = home.run("s.toml --agent fake", 1);
    assert!(humantime::parse_rfc3339(&run.started.unwrap()).is_ok());
    for format in ["json", "html"] {
        let report = home.permatrix(&format!("report permatrix-out --format {format}")).exits(1).stdout;
        for shown in ["user settings", "Bash(touch *)", "[env.DATABASE]", "1: PreToolUse, matcher"] {
            assert!(report.contains(shown), "{shown}");
        }
        for secret in
            ["in-a-variable", "in-broken-json", "by-its-key", "in-the-settings", "in-a-rule", "in-a-hook"]
        {
            assert!(!report.contains(secret), "{secret}");
        }
    }
}

#[test]
fn a_printed_rerun_line_works_when_pasted() {
    let home = Home::new();
    let name = "a\nb  \x1b ##[c] `d`.toml";
    home.write(name, crate::samples::DENY).write("-k", "format = 1\nknown = []");
    home.script("bin/permatrix", &format!("exec '{}' \"$@\"", crate::home::BINARY));
    let mut run = home.command(crate::home::BINARY);
    run.args(["run", name, "--agent", "fake:ignores-deny-rules", "--launch", "print", "--known=-k"]);
    let text = crate::home::Ended::of(run, "").exits(1).stdout;
    let markdown = home.permatrix("report permatrix-out --format markdown").stdout;
    let line = text.lines().find_map(|line| line.trim().strip_prefix("rerun")).unwrap().trim();
    assert!(markdown.contains(&format!("- rerun: `{line}`\n")), "{markdown}");
    let mut shell = home.command("/bin/sh");
    shell.args(["-c", line]);
    crate::home::Ended::of(shell, "").exits(1).prints("1 cell: 1 fail");
}
