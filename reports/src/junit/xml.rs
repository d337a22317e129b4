//! Writes JUnit XML that is valid by the schema of Jenkins' xUnit plugin, `junit-10.xsd`.
//!
//! That schema allows no `skipped` on the root and no properties on a case. quick-junit always writes the former.

use std::io::{self, Write};

use quick_xml::{
    Writer,
    events::{BytesDecl, BytesText, Event},
};

use crate::escape;

pub struct TestSuite<'a> {
    pub name: String,
    pub properties: Vec<(&'static str, String)>,
    pub cases: Vec<TestCase<'a>>,
}

pub struct TestCase<'a> {
    pub name: String,
    pub class: String,
    pub seconds: f64,
    /// None for a success.
    pub mark: Option<Mark>,
    /// Called as the case is written, so that a large run is never held in memory.
    pub details: Box<dyn Fn() -> Details + 'a>,
}

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Mark {
    Failure,
    Error,
    Skipped,
}

#[derive(Default)]
pub struct Details {
    /// These three go with the mark.
    pub kind: String,
    pub message: String,
    pub body: Vec<String>,
    pub output: Vec<String>,
}

pub fn render(suites: &[TestSuite]) -> String {
    let mut xml = Vec::new();
    write(&mut xml, suites).expect("writing to memory cannot fail");
    String::from_utf8(xml).expect("the XML is UTF-8")
}

pub fn write(out: impl Write, suites: &[TestSuite]) -> io::Result<()> {
    let mut xml = Writer::new_with_indent(out, b' ', 4);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let totals = totals("permatrix", suites.iter().flat_map(|suite| &suite.cases));
    element(&mut xml, "testsuites", &totals)
        .write_inner_content(|xml| suites.iter().try_for_each(|suite| write_suite(xml, suite)))
        .map(drop)
}

fn element<'a, W: Write>(
    xml: &'a mut Writer<W>,
    name: &'static str,
    attributes: &[(&str, String)],
) -> quick_xml::ElementWriter<'a, W> {
    attributes.iter().fold(xml.create_element(name), |element, (name, value)| {
        element.with_attribute((*name, escape::line(value).as_str()))
    })
}

fn count<'a>(cases: impl Iterator<Item = &'a TestCase<'a>>, mark: Mark) -> String {
    cases.filter(|case| case.mark == Some(mark)).count().to_string()
}

fn totals<'a>(
    name: &str,
    cases: impl Iterator<Item = &'a TestCase<'a>> + Clone,
) -> Vec<(&'static str, String)> {
    vec![
        ("name", name.into()),
        ("tests", cases.clone().count().to_string()),
        ("failures", count(cases.clone(), Mark::Failure)),
        ("errors", count(cases.clone(), Mark::Error)),
        ("time", format!("{:.3}", cases.fold(0.0, |sum, case| sum + case.seconds))),
    ]
}

fn write_suite(xml: &mut Writer<impl Write>, suite: &TestSuite) -> io::Result<()> {
    let mut attributes = totals(&suite.name, suite.cases.iter());
    attributes.insert(2, ("skipped", count(suite.cases.iter(), Mark::Skipped)));
    let written = element(xml, "testsuite", &attributes).write_inner_content(|xml| {
        if !suite.properties.is_empty() {
            xml.create_element("properties").write_inner_content(|xml| {
                suite.properties.iter().try_for_each(|(name, value)| {
                    let attributes = [("name", name.to_string()), ("value", value.clone())];
                    element(xml, "property", &attributes).write_empty().map(drop)
                })
            })?;
        }
        suite.cases.iter().try_for_each(|case| write_case(xml, case))
    });
    written.map(drop)
}

fn write_case(xml: &mut Writer<impl Write>, case: &TestCase) -> io::Result<()> {
    let Details { kind, message, body, output } = (case.details)();
    let text = |lines: &[String]| {
        let lines: Vec<_> = lines.iter().map(|line| escape::line(line)).collect();
        BytesText::new(&lines.join("\n")).into_owned()
    };
    let attributes = [
        ("name", case.name.clone()),
        ("classname", case.class.clone()),
        ("time", format!("{:.3}", case.seconds)),
    ];
    let written = element(xml, "testcase", &attributes).write_inner_content(|xml| {
        if let Some(mark) = case.mark {
            element(xml, mark.into(), &[("message", message), ("type", kind)])
                .write_text_content(text(&body))?;
        }
        if !output.is_empty() {
            xml.create_element("system-out").write_text_content(text(&output))?;
        }
        Ok(())
    });
    written.map(drop)
}
