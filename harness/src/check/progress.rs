//! What a terminal shows while `check` works.

use indicatif::{ProgressBar, ProgressStyle};

/// A spinner, which becomes a bar once there are many calls to decide. It is gone when this is.
pub struct Progress(pub ProgressBar);

impl Progress {
    pub fn new() -> Self {
        let bar = |state: &indicatif::ProgressState, line: &mut dyn std::fmt::Write| {
            if let Some(calls) = state.len().filter(|&calls| calls > 0) {
                _ = write!(
                    line,
                    "[{:<30}] {}/{calls} calls",
                    "=".repeat((state.fraction() * 30.0) as usize),
                    state.pos()
                );
            }
        };
        let style = ProgressStyle::with_template("{spinner} {msg} {calls}").expect("the template is valid");
        Self(ProgressBar::new(0).with_style(style.with_key("calls", bar)))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
