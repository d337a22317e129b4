//! Input and output that are too big, or that would act on a terminal.

use std::fs;

use crate::{
    bad_input::refusal,
    home::{BINARY, Ended, Home},
    samples::{ALLOW, expecting},
};

#[test]
fn a_scenario_past_a_limit_is_refused() {
    let home = Home::new();
    let calls = |count| {
        (0..count).map(|n| format!("[[calls]]\ncommand = 'touch {n}'\nexpect = 'ran'\n")).collect::<String>()
    };
    for (scenario, cause) in [
        (format!("{ALLOW}#{}", "x".repeat(1 << 20)), "limit of 1 MiB"),
        (format!("{ALLOW}{}", calls(500)), "the limit is 500 calls"),
        (format!("settings.local.a = {}{}\n{ALLOW}", "[".repeat(10_000), "]".repeat(10_000)), "recurs"),
        (format!("settings.local{} = 1\n{ALLOW}", ".a".repeat(10_000)), "recurs"),
        (
            format!("settings.local{} = {}{}\n{ALLOW}", ".a".repeat(50), "[".repeat(50), "]".repeat(50)),
            "80 levels",
        ),
        (
            format!(
                "features.a = {}1{}\n{ALLOW}",
                format!("{{ a{} = ", ".a".repeat(70)).repeat(70),
                "}".repeat(70)
            ),
            "80 levels",
        ),
    ] {
        let said = refusal(home.write("s.toml", scenario), "s.toml");
        assert!(said.contains(cause) && said.len() < 1000, "{said}");
    }
    home.write("s.toml", format!("settings.local.a = {}{}\n{ALLOW}", "[".repeat(79), "]".repeat(79)));
    home.run("s.toml --agent fake --launch print", 0);
    home.write("s.toml", format!("{ALLOW}{}", calls(499))).permatrix("list s.toml").exits(0);
}

#[test]
fn a_full_standard_error_changes_no_exit_code() {
    let home = Home::new();
    for (args, code) in
        [("run missing.toml", 2), ("run --agent fake --tag core --mode unset", 4), ("agent list", 0)]
    {
        let full = fs::File::create("/dev/full").unwrap();
        assert_eq!(
            home.command(BINARY).args(args.split(' ')).stderr(full).status().unwrap().code(),
            Some(code)
        );
    }
}

#[test]
fn a_low_limit_on_open_files_is_named_as_the_cause() {
    let home = Home::new();
    home.write("s.toml", ALLOW).script("limited", &format!("ulimit -n $1; shift; exec '{BINARY}' \"$@\""));
    let run = |limit| {
        Ended::of(
            home.command(home.path("limited")),
            &format!("{limit} run s.toml --agent fake --launch print"),
        )
    };
    let refused: Vec<_> = (4..64).map(run).take_while(|ended| ended.code != Some(0)).collect();
    assert!(refused.len() > 4);
    for ended in refused {
        let ended = ended.exits(3);
        let said = ended.stdout + &ended.stderr;
        assert!(said.contains("ulimit -n") && !said.contains("sysctl"), "{said}");
    }
}

#[test]
fn an_endless_file_is_refused() {
    assert!(refusal(&Home::new(), "/dev/zero").contains("limit"));
}

#[test]
fn a_results_file_past_the_limit_is_refused() {
    let home = Home::new();
    fs::File::create(home.path("big.json")).unwrap().set_len((512 << 20) + 1).unwrap();
    let said = home.permatrix("report big.json").exits(2).stderr;
    assert!(said.contains("big.json") && said.contains("limit of 512 MiB"), "{said}");
}

#[test]
fn the_output_kept_from_a_cell_is_cut_and_marked() {
    let home = Home::new();
    let scenario =
        ALLOW.replace("(touch *)", "").replace("touch a\"", "touch a; cat big\"\nwitness.file = 'a'");
    home.write("s.toml", format!("prepare = ['seq 300000 > big']\n{scenario}"));
    home.run("s.toml --agent fake:floods --launch print", 0);
    let evidence = home.read("permatrix-out/evidence/s/default-print.json");
    let kept = &serde_json::from_str::<serde_json::Value>(&evidence).unwrap()["permatrix_evidence"];
    for text in
        [&kept["output"]["stdout"], &kept["calls"][0]["result"]["text"]].map(|text| text.as_str().unwrap())
    {
        assert!(text.contains("[cut at ") && text.len() < 300_000, "{}", text.len());
    }
    assert!(fs::metadata(home.path("permatrix-out/results.json")).unwrap().len() < 300_000);
}

/// Colour is forced, since on a pipe all escape sequences would be stripped anyway.
#[track_caller]
fn shows_as_text(home: &Home, args: &str, code: i32) {
    let mut command = home.command(BINARY);
    command.env("CLICOLOR_FORCE", "1");
    let ended = Ended::of(command, args).exits(code);
    let shown = ended.stdout + &ended.stderr;
    assert!(shown.contains("retitled"), "{args}: {shown}");
    for acting in ["\x1b]", "\x1b[2J", "\x07", "\r", "\u{9b}", "\u{202e}"] {
        assert!(!shown.contains(acting), "{args}: {shown:?}");
    }
}

#[test]
fn control_characters_of_a_scenario_never_reach_the_terminal() {
    let noise = r"\u001b]0;retitled\u0007\u001b[2J\r\u009b\u202e";
    let scenario = expecting(ALLOW, "blocked").replace("An allow", noise).replace("(touch *)", "");
    let home = Home::new();
    home.write("s.toml", scenario.replace("touch a\"", &format!("touch a '{noise}'\"\nwitness.file = 'a'")));
    for format in ["text", "json", "junit", "markdown", "html"] {
        shows_as_text(&home, &format!("run s.toml --agent fake --launch print --format {format}"), 1);
    }
    shows_as_text(&home, "explain s@default/print", 0);
    shows_as_text(&home, "list s.toml", 0);
    shows_as_text(home.write("bad.toml", format!("\"{noise}\" = 1")), "run bad.toml", 2);
    shows_as_text(home.write("bad.toml", "\x1b]0;retitled\x07 = 1"), "run bad.toml", 2);
    shows_as_text(&home, "run '\x1b]0;retitled\x07.toml'", 2);
}

#[test]
fn control_characters_of_an_agent_or_of_npm_never_reach_the_terminal() {
    let noisy = r"printf '\033]0;retitled\007\033[2J\rx\302\233' >&2; exit 1";
    let home = Home::new();
    home.write("s.toml", ALLOW).script("agent", noisy).script("bin/npm", noisy);
    shows_as_text(&home, "run s.toml --agent ./agent", 3);
    shows_as_text(&home, "explain s", 0);
    shows_as_text(&home, "agent install 2.1.358", 3);
    shows_as_text(&home, "doctor --agent ./agent", 3);
}
