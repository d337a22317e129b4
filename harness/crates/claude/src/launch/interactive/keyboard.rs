//! Presses a scenario's own keys, and waits for the screen to confirm them.

use std::time::Instant;

use anyhow::ensure;
use permatrix_scenario::experiment::{Input, Keystroke, evidence::squeeze};

use super::{Interactive, KEY_DELAY, LASTING, SETTLE};
use crate::launch::dialog::{Key, Kind};

impl Interactive<'_> {
    pub(super) async fn press_all(&mut self, keys: &[Keystroke]) -> anyhow::Result<()> {
        self.is_typing = true;
        for stroke in keys {
            self.press_one(stroke).await?;
        }
        self.is_typing = false;
        Ok(())
    }

    /// Answers a prompt with keys. One that they leave open is refused, so that the turn can end.
    pub(super) async fn answer_with(&mut self, step: usize, keys: &[Keystroke]) -> anyhow::Result<()> {
        self.press_all(keys).await?;
        let since = Instant::now();
        self.until(|session| session.has_rested(since, SETTLE)).await?;
        let is_open = |session: &Self| {
            session.stage.shared.lock().script.outstanding().any(|(open, _)| open == step)
                && session.dialog.as_ref().is_some_and(|(dialog, _)| dialog.kind != Kind::Notice)
        };
        // The first Escape may only close a field of the dialog.
        while is_open(self) {
            self.stage.shared.update(|state| {
                state.script.turn.closed = true;
                state.note(Some(step), "the keys leave the prompt open, and the user refuses it");
            });
            self.choose(Key::Escape)?;
            let since = Instant::now();
            self.until(|session| session.has_rested(since, SETTLE)).await?;
        }
        Ok(())
    }

    async fn press_one(&mut self, Keystroke { input, shows }: &Keystroke) -> anyhow::Result<()> {
        // Text that was there before, such as the user's own, confirms nothing.
        let count =
            |session: &Self, text: &str| squeeze(&session.rows.concat()).matches(&squeeze(text)).count();
        let earlier = shows.as_deref().map_or(0, |text| count(self, text));
        self.stage.shared.lock().note(None, format!("the user gives {input}"));
        match input {
            Input::Key { bytes, .. } => self.keyboard()?.press(bytes)?,
            Input::Text(text) => self.keyboard()?.paste(text)?,
        }
        let since = Instant::now();
        let Some(text) = shows else {
            self.stage.shared.pause(SETTLE);
            return self.until(|session| session.has_rested(since, SETTLE)).await;
        };
        self.until(|session| count(session, text) > earlier || session.has_rested(since, LASTING * 5))
            .await?;
        ensure!(count(self, text) > earlier, "{input} did not bring `{text}` to the screen");
        let since = Instant::now();
        self.until(|session| session.has_rested(since, KEY_DELAY * 2)).await
    }
}
