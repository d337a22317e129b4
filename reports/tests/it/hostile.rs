//! Text from users and agents stays text.

use permatrix_reports::diff::Diff;
use permatrix_reports::export::{self, Setup};
use permatrix_reports::record::{Results, Run};
use permatrix_reports::{escape, html, junit, markdown, merge, text};
use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::sample::{HOSTILE, hostile, results};
use crate::unstyled;

fn diff() -> Diff {
    let mut after = hostile();
    after.cells.iter_mut().for_each(|cell| cell.calls.iter_mut().for_each(|call| call.outcome = None));
    after.scenarios[0].sha256.clear();
    Diff::between(&results([hostile()]), &results([after]))
}

fn markdowns(run: &Run, source: &str) -> [String; 3] {
    let setup = Setup {
        source: source.into(),
        settings: vec![(source.into(), source.into())],
        files: vec![export::File {
            path: source.into(),
            bytes: format!("{source}\n").into(),
            executable: true,
        }],
        hooks: vec![source.into()],
    };
    [
        markdown::render(&results([run.clone()])),
        export::render(run, &run.scenarios[0].name, &setup).report,
        diff().markdown(),
    ]
}

#[test]
fn escapes_are_visible_and_plain_text_is_untouched() {
    let cases = [
        ("é 日本 C:\\a a::b ## [x]", "é 日本 C:\\a a::b ## [x]"),
        ("a\tb\r\n", r"a\tb\r\n"),
        ("\u{1b}[0m\u{7f}\u{85}\u{2066}", r"\u{1b}[0m\u{7f}\u{85}\u{2066}"),
        (" \u{a0}:::x", " \u{a0}:\\u{3a}:x"),
        ("a ###[b]", r"a ###\u{5b}b]"),
    ];
    for (text, shown) in cases {
        assert_eq!(escape::line(text), shown);
        assert_eq!(escape::line(shown), shown);
    }
    assert_eq!(escape::block("a\r\n::b\rc\n"), "a\n:\\u{3a}b\\rc\n");
}

#[test]
fn no_report_can_drive_a_terminal_or_a_runner() {
    let (run, all) = (hostile(), results([hostile()]));
    let problems = merge::merge(vec![(HOSTILE.into(), all.clone()), (HOSTILE.into(), all.clone())]).problems;
    let mut reports = vec![unstyled(&text::summary(&all)), unstyled(&diff().text()), problems.join("\n")];
    reports.extend([escape::json(&all), escape::json(&diff()), junit::render(&all), html::render(&all)]);
    reports.extend(run.cells.iter().map(|cell| unstyled(&text::explain(&run, cell))));
    reports.extend(markdowns(&run, HOSTILE));
    for report in reports {
        assert!(report.contains("window.owned"), "{report}");
        for line in report.split('\n') {
            assert!(!line.trim_start().starts_with("::") && !line.contains("##["), "{line}");
            assert!(!line.contains(|c: char| c.is_control() || c == '\u{202e}'), "{line:?}");
        }
    }
}

#[test]
fn json_parses_back_to_the_same_record() {
    let all = results([hostile()]);
    assert_eq!(Results::parse(&escape::json(&all)).unwrap(), all);
}

#[test]
fn markdown_gains_no_markup() {
    let ticks = format!("{}\n<b>window.owned", "`".repeat(300));
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
    for report in [HOSTILE, &ticks].into_iter().flat_map(|source| markdowns(&hostile(), source)) {
        let events: Vec<_> = Parser::new_ext(&report, options).collect();
        for pair in events.windows(2) {
            match pair {
                [Event::Start(Tag::CodeBlock(_)), _] => {}
                [
                    _,
                    Event::Html(_)
                    | Event::InlineHtml(_)
                    | Event::Start(Tag::Link { .. } | Tag::Image { .. }),
                ] => panic!("{pair:?}"),
                [Event::Start(Tag::Strong | Tag::Heading { .. }), Event::Text(text)] => {
                    assert!(!["c", "d"].contains(&&**text))
                }
                // GitHub would make a link or a mention of these.
                [_, Event::Text(text)] => assert!(!text.contains('@') && !text.contains("://"), "{text}"),
                _ => {}
            }
        }
    }
}

#[test]
fn junit_gains_no_elements() {
    let elements = |run| {
        let xml = junit::render(&results([run]));
        assert!(!xml.contains('\u{ffff}'));
        let (mut reader, mut names) = (quick_xml::Reader::from_str(&xml), std::collections::BTreeSet::new());
        loop {
            use quick_xml::events::Event::{Empty, Eof, Start};
            match reader.read_event().unwrap() {
                Start(tag) | Empty(tag) => {
                    assert!(tag.attributes().all(|attribute| attribute.is_ok()));
                    names.insert(tag.name().0.to_vec());
                }
                Eof => return names,
                _ => {}
            }
        }
    };
    assert_eq!(elements(hostile()), elements(crate::sample::run()));
}

#[test]
fn html_gains_no_elements() {
    let page = html::render(&results([hostile()]));
    assert_eq!((page.matches("<script").count(), page.matches("</script").count()), (2, 2));
    assert!(!page.contains("<img") && !page.contains("<!--") && !page.contains("<a "));
}
