//! A child on a terminal, whose screen is read as a person would see it.

use std::{
    io::{Read, Write},
    num::NonZeroU16,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use portable_pty::{CommandBuilder, MasterPty, PtySize};

use super::Invocation;

const ROWS: NonZeroU16 = NonZeroU16::new(60).unwrap();
/// On a wider screen, a program may put panels side by side, whose rows could not be told apart.
const COLUMNS: NonZeroU16 = NonZeroU16::new(140).unwrap();

pub struct Terminal {
    child: Box<dyn portable_pty::Child + Send + Sync>,
    keyboard: Arc<Keyboard>,
    screen: Arc<Screen>,
    master: Option<Box<dyn MasterPty + Send>>,
    kill_group: fn(u32),
}

type Keyboard = Mutex<Box<dyn Write + Send>>;

struct Screen {
    parser: Mutex<vt100::Parser<Answers>>,
    changed: AtomicBool,
    closed: AtomicBool,
}

/// What the terminal owes in answer to questions about its cursor.
#[derive(Default)]
struct Answers(String);

impl vt100::Callbacks for Answers {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        first: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        action: char,
    ) {
        if let (None, [[6]], 'n') = (first, params, action) {
            let (row, column) = screen.cursor_position();
            self.0 += &format!("\x1b[{};{}R", row + 1, column + 1);
        }
    }
}

impl Screen {
    fn new() -> Self {
        let parser = Mutex::new(vt100::Parser::new_with_callbacks(ROWS, COLUMNS, 0, Answers::default()));
        Self { parser, changed: AtomicBool::new(false), closed: AtomicBool::new(false) }
    }

    /// Returns the answers to the questions among the bytes.
    fn draw(&self, bytes: &[u8]) -> String {
        let mut parser = self.parser.lock().unwrap_or_else(PoisonError::into_inner);
        parser.process(bytes);
        self.changed.store(true, Ordering::Release);
        std::mem::take(&mut parser.callbacks_mut().0)
    }
}

fn type_on(keyboard: &Keyboard, keys: &str) -> std::io::Result<()> {
    let mut writer = keyboard.lock().unwrap_or_else(PoisonError::into_inner);
    writer.write_all(keys.as_bytes()).and_then(|()| writer.flush())
}

impl Terminal {
    /// `kill_group` ends the child and its process group, given its id.
    pub fn spawn(invocation: &Invocation, kill_group: fn(u32)) -> anyhow::Result<Self> {
        let size = PtySize { rows: ROWS.get(), cols: COLUMNS.get(), ..PtySize::default() };
        let pair = portable_pty::native_pty_system().openpty(size)?;
        // portable-pty would start in the home folder instead, without a word.
        anyhow::ensure!(invocation.cwd.is_dir(), "{} is not a folder", invocation.cwd.display());
        let mut command = CommandBuilder::new(&invocation.program);
        command.args(&invocation.args);
        command.cwd(&invocation.cwd);
        command.env_clear();
        invocation.env.iter().for_each(|(name, value)| command.env(name, value));
        let child = pair.slave.spawn_command(command)?;
        let screen = Arc::new(Screen::new());
        let (mut reader, shared) = (pair.master.try_clone_reader()?, screen.clone());
        let keyboard = Arc::new(Mutex::new(pair.master.take_writer()?));
        let answering = Arc::downgrade(&keyboard);
        std::thread::spawn(move || {
            let mut buffer = [0; 16 << 10];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let answers = shared.draw(&buffer[..length]);
                // A Windows console asks where the cursor is, and shows nothing until it is told.
                if cfg!(windows)
                    && !answers.is_empty()
                    && let Some(keyboard) = answering.upgrade()
                {
                    let _ = type_on(&keyboard, &answers);
                }
            }
            shared.closed.store(true, Ordering::Release);
        });
        Ok(Self { child, keyboard, screen, master: Some(pair.master), kill_group })
    }

    /// The screen's rows, if anything was drawn since the last call.
    pub fn redrawn(&self) -> Option<Vec<String>> {
        self.screen.changed.swap(false, Ordering::AcqRel).then(|| {
            let parser = self.screen.parser.lock().unwrap_or_else(PoisonError::into_inner);
            parser
                .screen()
                .rows(0, COLUMNS.get())
                .map(|row| row.replace('\u{a0}', " ").trim_end().to_owned())
                .collect()
        })
    }

    pub fn press(&mut self, keys: &str) -> std::io::Result<()> {
        type_on(&self.keyboard, keys)
    }

    /// Pasted text is never taken for a shortcut.
    pub fn paste(&mut self, text: &str) -> std::io::Result<()> {
        self.press(&format!("\x1b[200~{text}\x1b[201~"))
    }

    /// How the child ended, once all that it wrote has been read.
    pub fn exit(&mut self) -> Option<portable_pty::ExitStatus> {
        let status = self.child.try_wait().ok().flatten()?;
        if cfg!(windows) {
            // A Windows console outlives its programs, and its output ends only when it is closed.
            drop(self.master.take());
        }
        self.screen.closed.load(Ordering::Acquire).then_some(status)
    }
}

impl Drop for Terminal {
    /// Dropping the writer types a newline, which could approve an open dialog. So the child ends first.
    fn drop(&mut self) {
        if let (Ok(None), Some(pid)) = (self.child.try_wait(), self.child.process_id()) {
            (self.kill_group)(pid);
            let _ = self.child.wait();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_about_the_cursor_is_answered_once_even_when_it_comes_in_pieces() {
        let screen = Screen::new();
        assert_eq!(screen.draw(b"\x1b[6n"), "\x1b[1;1R");
        assert_eq!(screen.draw(b"\r\nab\x1b["), "");
        assert_eq!(screen.draw(b"6ncd"), "\x1b[2;3R");
        assert_eq!(screen.draw(b"\x1b[5n\x1b[?6n"), "");
    }
}
