//! Mistakes in what the user gives, and files as editors really save them.

use std::fmt::Write;

use crate::{
    home::{Home, verdicts},
    samples::ALLOW,
};

/// What permatrix says when it refuses. A download is the first thing that a run would start.
#[track_caller]
pub fn refusal(home: &Home, args: &str) -> String {
    home.script("bin/npm", "touch \"$HOME/started\"");
    let agent = if args.contains("--agent") { "" } else { "--agent 2.1.358" };
    let ended = home.permatrix(&format!("run {args} {agent}")).exits(2);
    assert_eq!(ended.stdout, "");
    assert!(
        !home.path("started").exists() && !home.path("permatrix-out").exists(),
        "{args} started something"
    );
    ended.stderr
}

#[test]
fn a_mistake_in_a_scenario_is_shown_with_its_place_its_cause_and_a_suggestion() {
    let home = Home::new();
    home.write("good.toml", ALLOW);
    let mut shown = String::new();
    for (name, right, wrong) in [
        ("key", "command", "comand"),
        ("scope", "user", "usr"),
        ("outcome", "\"ran\"", "\"run\""),
        ("launch", "settings", "launch = [\"print\", \"ptty\"]\nsettings"),
        ("uncovered", "\"ran\"", "{ print = \"ran\" }"),
        ("outside", "expect", "witness = { file = \"../a\" }\nexpect"),
        ("absolute", "settings", "files.\"/etc/a\" = \"x\"\nsettings"),
        ("placeholder", "touch *", "touch {{workspce}}/*"),
        ("event", "[[calls]]", "[[hooks]]\nevent = \"PreToolUs\"\n[[calls]]"),
        ("witness", "touch a", "true"),
        ("syntax", "\"touch a\"", "\"touch a"),
    ] {
        home.write(&format!("{name}.toml"), ALLOW.replace(right, wrong));
        writeln!(shown, "{}", refusal(&home, &format!("good.toml {name}.toml"))).unwrap();
    }
    insta::assert_snapshot!(shown);
}

#[test]
fn a_mistake_in_an_argument_is_named() {
    let home = Home::new();
    home.write("s.toml", ALLOW).write("known.toml", "[[known]]\nscenaro = 's'");
    home.write("pasted.toml", "format =\u{a0}1");
    for (args, expected) in [
        ("rules/deny-beats-alow", "did you mean `rules/deny-beats-allow`?"),
        ("missing.toml", "missing.toml: No such file"),
        ("s.toml --launch ptty", "pty"),
        ("s.toml --shard 3/2", "I from 1 to N"),
        ("s.toml --timeout soon", "--timeout"),
        ("s.toml -j 0", "--jobs"),
        ("s.toml --agent 2.1", "a whole version"),
        ("s.toml --agent fake:hang", "did you mean `hangs`?"),
        ("s.toml --known known.toml", "known.toml:2:1: unknown key `scenaro`"),
        ("s.toml --known pasted.toml", "pasted.toml:1:9: a no-break space"),
    ] {
        let said = refusal(&home, args);
        assert!(said.contains(expected), "{args}: {said}");
    }
}

#[test]
fn a_no_break_space_is_blamed_where_it_is_the_cause_and_only_there() {
    let home = Home::new();
    for (line, expected) in [
        ("title_= 't'", "1:6: a no-break space"),
        ("_title = 't'", "1:1: a no-break space"),
        ("title = 'a_b'_", "1:14: a no-break space"),
        ("tags = ['a_b',_'c']", "1:15: a no-break space"),
        ("[[calls]]_", "1:10: a no-break space"),
        ("mode = 'plan_'", "it holds a no-break space"),
        ("tags = 'a_b'", "expected a sequence"),
        ("tags = ['a_b'] # c_d", "missing field `title`"),
        ("title = 'a_b", "invalid literal string"),
    ] {
        let said = refusal(home.write("s.toml", line.replace('_', "\u{a0}") + "\n"), "s.toml");
        assert!(
            said.contains(expected) && said.contains("no-break") == expected.contains("no-break"),
            "{line}: {said}"
        );
    }
}

#[test]
fn a_scenario_means_the_same_however_it_is_saved() {
    // The witness spans a line end, so it would miss a file that had kept a carriage return.
    let text = "title = 'Café'\n[files]\n'é a.txt' = '''\nun\ndeux\n'''\n\n[[calls]]\ntool = 'Read'\n\
        input.file_path = '{{workspace}}/é a.txt'\nwitness.output = \"un\\ndeux\"\nexpect = 'ran'\n";
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let home = Home::new();
    home.write("mes tests/à plain.toml", text)
        .write("mes tests/bom.toml", format!("\u{feff}{text}"))
        .write("mes tests/crlf.toml", text.replace('\n', "\r\n"))
        .write("mes tests/le.toml", marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .write("mes tests/be.toml", marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    let run = home.run("'./mes tests' --agent fake --launch print", 0);
    assert_eq!(verdicts(&run), ["pass"; 5]);
    assert!(run.scenarios.iter().all(|it| it.title == "Café" && it.sha256 == run.scenarios[0].sha256));
    home.permatrix("explain 'mes tests/à plain@default/print'").exits(0).prints("Café");
}

#[test]
fn an_encoding_that_cannot_be_told_is_refused_by_name() {
    let home = Home::new();
    home.write("latin.toml", b"title = 'Caf\xe9'")
        .write("wide.toml", ALLOW.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert!(refusal(&home, "latin.toml").contains("not valid UTF-8"));
    assert!(refusal(&home, "wide.toml").contains("UTF-16"));
}

#[test]
fn everything_may_lie_in_folders_with_spaces_and_accents() {
    let outer = Home::new();
    let home = Home::within(&outer.write("l'été d'Éva $x/.keep", "").path("l'été d'Éva $x"));
    let scenario = r#"title = "t"
        stand_ins = ["ssh"]
        hooks = [{ event = "PreToolUse", decision = "allow" }]
        calls = [{ command = "ssh nas true", expect = "ran" }]"#;
    for isolation in ["namespaces", "process"] {
        let args = format!("run s.toml --agent fake --out 'à voir' --isolation {isolation}");
        crate::home::Ended::of(home.write("s.toml", scenario).offline(), &args).exits(0).prints("4 pass");
    }
    assert!(home.path("à voir/results.json").is_file());
}
