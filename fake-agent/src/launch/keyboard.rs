//! Reading keys.

use std::{
    io::{self, BufReader, Read},
    sync::mpsc::Sender,
};

use super::screen::{Dialog, Screen, View};
use crate::events::Event;

const PASTE_START: &str = "\x1b[200~";
const PASTE_END: &str = "\x1b[201~";
const SHIFT_TAB: &str = "\x1b[Z";

/// Makes this process's terminal pass each key on at once, without an echo.
#[cfg(unix)]
pub fn make_raw() -> io::Result<()> {
    use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
    let mut modes = tcgetattr(io::stdin())?;
    modes.make_raw();
    Ok(tcsetattr(io::stdin(), OptionalActions::Now, &modes)?)
}

#[cfg(not(unix))]
pub fn make_raw() -> io::Result<()> {
    Err(io::Error::other("a terminal is imitated only on Unix"))
}

/// Acts on keys until there are no more.
pub fn listen(input: impl Read, screen: &Screen, post: &Sender<Event>) {
    let mut pending = Vec::new();
    for byte in BufReader::new(input).bytes().map_while(Result::ok) {
        pending.push(byte);
        let Some(key) = str::from_utf8(&pending).ok().filter(|key| is_whole(key)) else { continue };
        if let Some(event) = screen.update(|view| press(key, view)) {
            let _ = post.send(event);
        }
        pending.clear();
    }
}

/// A paste counts as one key.
fn is_whole(key: &str) -> bool {
    match key.starts_with(PASTE_START) {
        true => key.ends_with(PASTE_END),
        false => key == SHIFT_TAB || !(PASTE_START.starts_with(key) || SHIFT_TAB.starts_with(key)),
    }
}

fn press(key: &str, view: &mut View) -> Option<Event> {
    if let Some(dialog) = &view.dialog {
        let allow = match key.parse().ok()? {
            // Enter takes the option under the cursor, so a stray one approves.
            Dialog::YES | '2' | '\r' => true,
            Dialog::NO => false,
            _ => return None,
        };
        return Some(Event::Answer { call: dialog.call.clone(), allow });
    }
    match key {
        "\r" => return Some(Event::Message(std::mem::take(&mut view.typed))),
        SHIFT_TAB => return Some(Event::Mode(view.mode.next())),
        "\x03" | "\x04" => return Some(Event::Closed),
        "\x15" => view.typed.clear(),
        text => view.typed += text.trim_start_matches(PASTE_START).trim_end_matches(PASTE_END),
    }
    None
}
