//! The file that goes with a report which is too long for a tracker.

use std::io::{self, Write};

use flate2::{Compression, GzBuilder};

use super::Setup;

/// Trackers accept this type of file, and it keeps the mark of an executable.
pub const NAME: &str = "permatrix-report.tar.gz";

/// The one folder in it.
pub(super) const FOLDER: &str = "permatrix-report";

pub struct Archive<'a> {
    /// With nothing cut.
    pub(super) report: String,
    pub(super) setup: &'a Setup,
}

impl Archive<'_> {
    /// It holds no time, owner or path of this machine.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let zipped = GzBuilder::new().filename(format!("{FOLDER}.tar")).write(out, Compression::default());
        let mut tar = tar::Builder::new(zipped);
        let mut add = |path: &str, bytes: &[u8], executable| {
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            header.set_mode(if executable { 0o755 } else { 0o644 });
            // Some versions of tar warn of a time of zero.
            header.set_mtime(86_400);
            tar.append_data(&mut header, format!("{FOLDER}/{path}"), bytes)
        };
        add(&self.setup.free_name("report.md"), self.report.as_bytes(), false)?;
        add(&self.setup.scenario_file(), self.setup.source.as_bytes(), false)?;
        self.setup.files.iter().try_for_each(|file| add(&file.path, &file.bytes, file.executable))?;
        tar.into_inner()?.finish().map(drop)
    }
}
