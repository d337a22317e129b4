//! Mounts a folder of the machine as the lower layer of an overlay.

use std::{
    ffi::CString,
    fs, io,
    path::{Path, PathBuf},
};

use rustix::{
    fs::{CWD, FileType, Mode, mknodat},
    mount::{MountFlags, mount},
};

/// An overlay with no layer to write to needs two to read from. This one stays empty.
const EMPTY_LAYER: &str = "/.empty";

/// Where the private layers stand while the cell is built.
pub const LAYERS: &str = "/.layers";

pub fn read_only(source: &Path, target: &Path) -> io::Result<()> {
    fs::create_dir_all(EMPTY_LAYER)?;
    overlay(source, target, MountFlags::RDONLY, format!("lowerdir=.:{EMPTY_LAYER}"))
}

/// The paths are relative and sorted. The cell can make files at those left out and in `folders`, whoever owns them.
pub fn writable(source: &Path, target: &Path, left_out: &[&Path], folders: &[&Path]) -> io::Result<()> {
    let layer = tempfile::tempdir_in(LAYERS)?.keep();
    let [upper, work] = ["upper", "work"].map(|name| layer.join(name));
    [&upper, &work].into_iter().try_for_each(fs::create_dir)?;
    let mut last = None::<PathBuf>;
    for path in left_out.iter().map(|path| upper.join(path)) {
        if last.as_ref().is_none_or(|last| !path.starts_with(last)) {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            // To an overlay, the device with the number zero means that the lower layer has no such file.
            mknodat(CWD, &path, FileType::CharacterDevice, Mode::empty(), 0)?;
            last = Some(path);
        }
    }
    // One that has been left out cannot be made.
    folders.iter().for_each(|folder| drop(fs::create_dir_all(upper.join(folder))));
    let options = format!("lowerdir=.,upperdir={},workdir={},userxattr", upper.display(), work.display());
    overlay(source, target, MountFlags::empty(), options)
}

fn overlay(source: &Path, target: &Path, flags: MountFlags, options: String) -> io::Result<()> {
    fs::create_dir_all(target)?;
    // A path with a comma or a colon could not stand in the options.
    std::env::set_current_dir(source)?;
    let flags = flags | MountFlags::NOSUID | MountFlags::NODEV;
    let mounted = mount("overlay", target, "overlay", flags, &*CString::new(options)?);
    std::env::set_current_dir("/")?;
    Ok(mounted?)
}
