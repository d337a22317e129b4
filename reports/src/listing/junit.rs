//! A listing as JUnit XML: a suite for each group, and a case for each item.

use std::io;

use quick_xml::{
    Writer,
    events::{BytesDecl, BytesText, Event},
};

use super::{Item, Listing, Weight};
use crate::escape;

pub fn render(listing: &Listing) -> String {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 4);
    write(&mut xml, listing).expect("writing to memory cannot fail");
    String::from_utf8(xml.into_inner()).expect("the XML is UTF-8")
}

/// The element that marks a case which is no success.
fn mark(item: &Item) -> Option<&'static str> {
    match item.weight {
        Weight::Fails => Some("failure"),
        Weight::NoAnswer => Some("error"),
        Weight::Open => Some("skipped"),
        Weight::Holds => None,
    }
}

fn attributes(name: &str, items: &[Item]) -> [(&'static str, String); 5] {
    let marked = |element| items.iter().filter(|item| mark(item) == Some(element)).count().to_string();
    [
        ("name", escape::line(name)),
        ("tests", items.len().to_string()),
        ("skipped", marked("skipped")),
        ("failures", marked("failure")),
        ("errors", marked("error")),
    ]
}

fn write(xml: &mut Writer<Vec<u8>>, listing: &Listing) -> io::Result<()> {
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let suite = |xml: &mut Writer<Vec<u8>>, group: &[Item]| {
        let totals = attributes(&group[0].group, group);
        let suite = xml.create_element("testsuite").with_attributes(crate::junit::borrowed(&totals));
        suite.write_inner_content(|xml| group.iter().try_for_each(|item| case(xml, item))).map(drop)
    };
    let totals = attributes("permatrix", &listing.items);
    let all = xml.create_element("testsuites").with_attributes(crate::junit::borrowed(&totals));
    all.write_inner_content(|xml| listing.groups().try_for_each(|group| suite(xml, group))).map(drop)
}

fn case(xml: &mut Writer<Vec<u8>>, item: &Item) -> io::Result<()> {
    let (name, class) = (escape::line(&item.title), escape::line(item.path.as_ref().unwrap_or(&item.group)));
    let case = xml.create_element("testcase").with_attributes([("name", &*name), ("classname", &*class)]);
    let Some(mark) = mark(item) else { return case.write_empty().map(drop) };
    let details = item.plain_details();
    case.write_inner_content(|xml| {
        let mark = xml.create_element(mark).with_attribute(("message", &*item.kind));
        mark.write_text_content(BytesText::new(&details)).map(drop)
    })
    .map(drop)
}
