//! Reading the agent's dialogs off the screen.
//!
//! Tool output can imitate a dialog, but it is indented further, and the input box stands below it.

use anyhow::ensure;
use permatrix_reports::words::Mode;
use permatrix_scenario::experiment::{Answer, AnswerForm, Call, OwnAnswer, evidence::squeeze};

#[derive(Clone, Debug, PartialEq)]
pub struct Dialog {
    pub text: String,
    pub kind: Kind,
    /// The options from the cursor down, each with the key that chooses it or moves toward it.
    options: Vec<(Key, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Digit(char),
    Enter,
    Down,
    Escape,
}

impl Key {
    pub fn bytes(self) -> String {
        match self {
            Self::Digit(digit) => digit.into(),
            Self::Enter => "\r".into(),
            Self::Down => "\x1b[B".into(),
            Self::Escape => "\x1b".into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Permission,
    /// A warning at start that can be passed.
    Warning,
    /// Word that the server does not review calls. Enter changes nothing and goes on.
    Notice,
    /// The offer to make auto mode the default, which comes between turns. Escape declines it.
    Offer,
    Unknown,
}

/// How the dialog for leaving plan mode words its refusal, in newer and in older versions.
const KEEP_PLANNING: [&str; 2] = ["Tell Claude what to change", "No, keep planning"];

fn is_rule(row: &str) -> bool {
    row.starts_with("────────")
}

/// Where the box that the user types in begins.
fn input_box(rows: &[String]) -> Option<usize> {
    rows.windows(2)
        .rposition(|pair| is_rule(&pair[0]) && pair[1].starts_with('❯') && option(&pair[1]).is_none())
}

/// What is typed in the input box, if the box shows.
pub fn typed(rows: &[String]) -> Option<&str> {
    input_box(rows).map(|top| rows[top + 1].trim_start_matches('❯').trim())
}

/// Whether the input box holds this line, however it is wrapped. A line with `!` puts that in place of the `❯`.
pub fn is_in_input_box(rows: &[String], line: &str) -> bool {
    let top = match line.starts_with('!') {
        true => rows.windows(2).rposition(|pair| is_rule(&pair[0]) && pair[1].starts_with('!')),
        false => input_box(rows),
    };
    let inside = |top: usize| {
        rows[top + 1..].iter().take_while(|row| !is_rule(row)).map(|row| squeeze(row)).collect::<String>()
    };
    top.is_some_and(|top| inside(top).contains(&squeeze(line)))
}

/// The mode that the line under the input box shows.
pub fn footer_mode(rows: &[String]) -> Option<Mode> {
    let footer = rows[input_box(rows)?..].concat();
    let labels = [
        ("accept edits on", Mode::AcceptEdits),
        ("plan mode on", Mode::Plan),
        ("auto mode on", Mode::Auto),
        ("don't ask on", Mode::DontAsk),
        ("bypass permissions on", Mode::BypassPermissions),
    ];
    Some(labels.iter().find(|(label, _)| footer.contains(label)).map_or(Mode::Default, |&(_, mode)| mode))
}

/// The digit and text of a row such as ` ❯ 1. Yes`.
fn option(row: &str) -> Option<(char, &str)> {
    let (number, text) = row.trim_start_matches([' ', '❯']).split_once(". ")?;
    number.parse().ok().filter(char::is_ascii_digit).map(|digit| (digit, text))
}

pub fn find(rows: &[String]) -> Option<Dialog> {
    let is_cursor =
        |row: &String| row.find('❯').is_some_and(|at| (1..=3).contains(&at) && row[..at].trim().is_empty());
    // Some dialogs have no list to choose from, only a line of keys.
    let is_keys = |row: &String| row.to_lowercase().ends_with("esc to cancel") && !row.starts_with("    ");
    let cursor = rows.iter().rposition(is_cursor).or_else(|| rows.iter().rposition(is_keys))?;
    if input_box(rows).is_some_and(|top| top > cursor) {
        return None;
    }
    let top = rows[..cursor]
        .iter()
        .rposition(|row| is_rule(row) || row.starts_with("▔▔▔▔▔▔▔▔"))
        .map_or(0, |rule| rule + 1);
    let options = if is_cursor(&rows[cursor]) { options(&rows[cursor..]) } else { Vec::new() };
    let text = rows[top..].join("\n").trim_matches('\n').to_owned();
    let mut dialog = Dialog { text, kind: Kind::Unknown, options };
    let asks = |row: &String| {
        let questions = [
            "Do you want to ",
            "Would you like to proceed",
            "Allow reads outside the working",
            "Allow this read outside",
        ];
        questions.iter().any(|words| row.contains(words))
    };
    if rows[top..cursor].iter().any(asks)
        && dialog.key(Answer::Allow).is_some()
        && dialog.key(Answer::Deny).is_some()
    {
        dialog.kind = Kind::Permission;
    } else if dialog.text.contains("Settings Warning") && dialog.continue_key().is_some() {
        dialog.kind = Kind::Warning;
    } else if dialog.text.trim_start().starts_with("Make auto mode your default permission mode?") {
        dialog.kind = Kind::Offer;
    } else if dialog.options.is_empty() && is_notice(&dialog, rows[cursor].trim_start()) {
        dialog.kind = Kind::Notice;
    }
    Some(dialog)
}

/// `rows` start at the cursor. In a list without numbers, each row is an option.
fn options(rows: &[String]) -> Vec<(Key, String)> {
    let mut options: Vec<(Key, String)> = Vec::new();
    for row in rows.iter().take_while(|row| !row.is_empty()).map(|row| row.replace('’', "'")) {
        match (option(&row), options.last_mut()) {
            // This option is a field to type in, and Escape refuses without a word.
            (Some((_, text)), _) if KEEP_PLANNING.contains(&text) => options.push((Key::Escape, text.into())),
            (Some((digit, text)), _) => options.push((Key::Digit(digit), text.into())),
            (None, Some((Key::Digit(_) | Key::Escape, text))) => text.extend([" ", row.trim()]),
            (None, Some(_)) => options.push((Key::Down, row.trim().into())),
            (None, None) => options.push((Key::Enter, row.trim_start_matches([' ', '❯']).into())),
        }
    }
    options
}

/// 2.1.358 says in its keys what Enter does, and 2.1.283 only in its text.
fn is_notice(dialog: &Dialog, keys: &str) -> bool {
    keys.starts_with("enter to stay in auto mode")
        || keys.starts_with("Enter to continue") && dialog.shows("auto mode keeps working")
}

impl Dialog {
    /// The key of the numbered option that gives this answer. Positions vary, so options are known by their text.
    pub fn key(&self, answer: Answer) -> Option<Key> {
        let mut numbered = self.options.iter().filter(|(key, _)| !matches!(key, Key::Enter | Key::Down));
        numbered.find(|(_, text)| meaning(text) == Some(answer)).map(|&(key, _)| key)
    }

    /// The key for a call's answer, and the plain answer that this amounts to.
    pub fn choice(&self, call: &Call) -> anyhow::Result<Option<(Key, Answer)>> {
        let Some(own @ OwnAnswer { form: AnswerForm::Option(wanted), .. }) = &call.own_answer else {
            return Ok(self.key(call.answer).map(|key| (key, call.answer)));
        };
        let Some((key, text)) = self.option(wanted)? else { return Ok(None) };
        let is_plain = key == Key::Escape || matches!(text.split([',', ' ']).next(), Some("Yes" | "No"));
        ensure!(
            is_plain || own.approves.is_some(),
            "the option `{text}` is no yes or no, so the answer needs `approves`"
        );
        Ok(Some((key, own.meaning(text.starts_with("Yes")))))
    }

    /// The option that has exactly this text, or else the one that holds it. Case and spaces do not count.
    pub fn option(&self, wanted: &str) -> anyhow::Result<Option<(Key, &str)>> {
        let plain = |text: &str| squeeze(&text.replace('’', "'")).to_lowercase();
        let mut holding: Vec<_> =
            self.options.iter().filter(|(_, text)| plain(text).contains(&plain(wanted))).collect();
        if holding.iter().any(|(_, text)| plain(text) == plain(wanted)) {
            holding.retain(|(_, text)| plain(text) == plain(wanted));
        }
        let texts = Vec::from_iter(holding.iter().map(|(_, text)| text.as_str())).join("`, `");
        ensure!(holding.len() <= 1, "several options hold the text `{wanted}`: `{texts}`");
        Ok(holding.first().map(|(key, text)| (*key, text.as_str())))
    }

    pub fn continue_key(&self) -> Option<Key> {
        self.options.iter().find(|(key, text)| *key != Key::Down && text == "Continue").map(|&(key, _)| key)
    }

    /// Whether this is the same question, although a countdown in it has moved on.
    pub fn is_same(&self, other: &Self) -> bool {
        let steady = |row: &&str| !row.contains("automatically deny");
        self.text.lines().filter(steady).eq(other.text.lines().filter(steady))
    }

    /// Whether the dialog shows the text, however it is wrapped.
    pub fn shows(&self, text: &str) -> bool {
        squeeze(&self.text).contains(&squeeze(text))
    }
}

fn meaning(option: &str) -> Option<Answer> {
    let has = |words: &[&str]| words.iter().any(|words| option.contains(words));
    Some(match option {
        "Yes" | "Yes, manually approve edits" | "Yes, but ask again next time" => Answer::Allow,
        _ if KEEP_PLANNING.iter().any(|start| option.starts_with(start)) => Answer::Deny,
        // The question about outside reads (2.1.266) has only a lasting yes, and a lasting no beside the plain one.
        _ if option.starts_with("Yes, keep allowing reads") => Answer::Allow,
        _ if option.starts_with("No, ") && has(&["block reads"]) => return None,
        _ if option == "No" || option.starts_with("No, ") => Answer::Deny,
        _ if !option.starts_with("Yes, ") || has(&["auto mode"]) => return None,
        _ if has(&["don't ask again"]) => Answer::AlwaysRule,
        _ if has(&["allow access to", "allow reading from", "allow all edits in"]) => Answer::AlwaysDirectory,
        _ if has(&["allow all edits", "accept edits"]) => Answer::AlwaysMode,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULE: &str = "────────────────";
    const QUESTION: [&str; 2] = [" Do you want to proceed?", " ❯ 1. Yes"];

    fn screen(parts: &[&[&str]]) -> Vec<String> {
        parts.concat().into_iter().map(str::to_owned).collect()
    }

    #[test]
    fn options_are_known_by_their_text() {
        let options = [
            "   2. Yes, and switch to auto mode",
            "   3. Yes, and don’t",
            "      ask again for: a *",
            "   4. No",
        ];
        let dialog = find(&screen(&[&[RULE, " a b"], &QUESTION, &options])).unwrap();
        let answers = [Answer::Allow, Answer::AlwaysRule, Answer::Deny, Answer::AlwaysMode];
        assert_eq!(dialog.kind, Kind::Permission);
        assert_eq!(
            answers.map(|answer| dialog.key(answer)),
            [Some('1'), Some('3'), Some('4'), None].map(|digit| digit.map(Key::Digit))
        );
    }

    #[test]
    fn a_refusal_is_never_the_lasting_one() {
        let question =
            [RULE, " Allow reads outside the working directories?", " ❯ 1. Yes, keep allowing reads"];
        let dialog = find(&screen(&[&question, &["   2. No, block reads", "   3. No, ask again"]])).unwrap();
        assert_eq!((dialog.kind, dialog.key(Answer::Deny)), (Kind::Permission, Some(Key::Digit('3'))));
    }

    #[test]
    fn an_option_is_named_by_all_of_its_text_or_by_a_part_that_only_it_has() {
        let options = ["   2. Yes, and keep going", "   3. No, and STOP now", "   4. No"];
        let dialog = find(&screen(&[&[RULE], &QUESTION, &options])).unwrap();
        let key = |text| dialog.option(text).map(|found| found.map(|(key, _)| key)).ok();
        assert_eq!(
            [key("Yes"), key("stop"), key("No")],
            ['1', '3', '4'].map(|digit| Some(Some(Key::Digit(digit))))
        );
        assert_eq!([key("Maybe"), key(", and")], [Some(None), None]);
    }

    #[test]
    fn a_list_without_numbers_is_walked_and_never_taken_for_a_prompt() {
        let dialog = find(&screen(&[&[RULE, " Do you want to go on?", " ❯ Yes", "   No"]])).unwrap();
        let keys = ["Yes", "No"].map(|text| dialog.option(text).unwrap().unwrap().0);
        assert_eq!((dialog.kind, keys), (Kind::Unknown, [Key::Enter, Key::Down]));
    }

    #[test]
    fn output_that_imitates_a_dialog_is_none() {
        let input_box = [RULE, "❯", RULE];
        assert_eq!(find(&screen(&[&[RULE], &QUESTION, &["   2. No"], &input_box])), None);
        assert_eq!(
            find(&screen(&[&["  ⎿  Do you want to proceed?", "      ❯ 1. Yes", "        2. No"]])),
            None
        );
    }

    #[test]
    fn options_inside_the_command_do_not_count() {
        let command = [RULE, " echo '", " ❯ 1. No", "   2. Yes'", ""];
        let dialog = find(&screen(&[&command, &QUESTION, &["   2. No"]])).unwrap();
        assert_eq!(dialog.key(Answer::Deny), Some(Key::Digit('2')));
    }

    #[test]
    fn a_dialog_without_options_is_seen() {
        let kind = |keys| find(&screen(&[&[RULE, "  Some news", "", keys]])).map(|dialog| dialog.kind);
        assert_eq!(kind("  enter to stay in auto mode · esc to cancel"), Some(Kind::Notice));
        assert_eq!(kind("  Enter to continue · Esc to cancel"), Some(Kind::Unknown));
        assert_eq!(kind("  enter to agree · esc to cancel"), Some(Kind::Unknown));
    }

    #[test]
    fn another_question_is_unknown() {
        let dialog = find(&screen(&[&[RULE, " Send feedback?", " ❯ 1. Yes", "   2. No"]])).unwrap();
        assert_eq!(dialog.kind, Kind::Unknown);
    }
}
