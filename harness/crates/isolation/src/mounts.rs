//! The file system as a cell sees it: the machine's own read-only and without homes, and the cell's in memory.

use std::{
    collections::BTreeMap,
    ffi::CStr,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use anyhow::Context;
use permatrix_scenario::experiment::mirror::{Mirror, SYSTEM_FOLDERS};
use rustix::{
    mount::{MountFlags, MountPropagationFlags, UnmountFlags, mount, mount_change, unmount},
    process::pivot_root,
};

use crate::{
    boundary::Boundary,
    layer::LAYERS,
    view::{View, bind, bind_read_only},
};

const ROOT: &str = "/cell";

/// Where the machine's root stands while the cell's is built.
const MACHINE: &str = "/.machine";

/// The machine's `/etc`, at the same depth so that its relative links still work.
const ETC: &str = "/.etc";

/// The files that name the cell's own user.
const USER_FILES: [&str; 2] = ["/etc/passwd", "/etc/group"];

/// Folders of which the cell gets its own, empty. They hold homes, sockets and other people's data.
const EMPTIED: [&str; 10] = ["cell", "dev", "etc", "home", "media", "mnt", "proc", "root", "run", "tmp"];

pub fn build(boundary: &Boundary, user: u32) -> anyhow::Result<PathBuf> {
    // Links must be followed while the machine's root is still the root.
    let real = |path: &PathBuf| fs::canonicalize(path).ok();
    let usual = ["/home", "/root", "/var/tmp"].map(PathBuf::from);
    let hidden: Vec<_> = boundary
        .hidden
        .iter()
        .chain(&usual)
        .filter_map(real)
        .filter(|path| path.parent().is_some())
        .collect();
    // In this order a folder is shown before anything inside it, which would make it seem to be there already.
    let reachable: BTreeMap<_, _> =
        boundary.reachable.iter().filter_map(|path| Some((path, real(path)?))).collect();

    let mirror = boundary.mirror.as_ref();
    let without_users = mirror.cloned().map(|mut mirror| {
        mirror.left_out.extend(USER_FILES.map(PathBuf::from));
        mirror
    });
    let view = View::of_machine(Path::new(MACHINE), without_users)?;

    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    memory(Path::new("/tmp"), c"mode=755,size=2g")?;
    fs::create_dir(format!("/tmp{MACHINE}"))?;
    pivot_root("/tmp", format!("/tmp{MACHINE}"))?;
    std::env::set_current_dir("/")?;
    if mirror.is_some() {
        fs::create_dir(LAYERS)?;
        memory(Path::new(LAYERS), c"mode=755,size=2g")?;
    }

    for entry in fs::read_dir(MACHINE)? {
        let (name, source) = entry.map(|entry| (entry.file_name(), entry.path()))?;
        let target = Path::new("/").join(&name);
        match fs::read_link(&source) {
            _ if EMPTIED.iter().any(|emptied| name == *emptied) => {}
            Ok(link) => symlink(link, target)?,
            // Only the kernel makes files there, and it makes no sockets.
            Err(_) if name == "sys" => bind_read_only(&source, &target)?,
            Err(_) if mirror.is_some() && !SYSTEM_FOLDERS.iter().any(|system| name == *system) => {}
            Err(_) if source.is_dir() => view.show(&source, &target)?,
            Err(_) => {}
        }
    }
    EMPTIED.iter().try_for_each(|name| fs::create_dir(Path::new("/").join(name)))?;
    let etc = if mirror.is_some() { layered_etc } else { linked_etc };
    etc(&view, &boundary.private).context("/etc")?;
    devices().context("/dev")?;
    processes(boundary.nested).context("/proc")?;
    for folder in hidden
        .iter()
        .filter(|folder| fs::read_dir(folder).map_or(folder.is_dir(), |mut in_it| in_it.next().is_some()))
    {
        memory(folder, c"mode=755,size=256m")?;
    }
    if let Some(mirror) = mirror {
        reflect(mirror, &view, &boundary.private)?;
    }
    for (target, source) in reachable {
        if !target.exists() {
            view.show(&on_machine(&source), target)?;
        }
    }
    // Whoever reached the layers could take away the marks that leave files out.
    for scaffold in [MACHINE].into_iter().chain(mirror.map(|_| LAYERS)) {
        unmount(scaffold, UnmountFlags::DETACH)?;
        fs::remove_dir(scaffold)?;
    }
    let home = mirror.map_or(Path::new(ROOT).join("home"), |mirror| mirror.home.clone());
    fs::write("/etc/passwd", format!("cell:x:{user}:{user}::{}:/bin/sh\n", home.display()))?;
    fs::write("/etc/group", format!("cell:x:{user}:\n"))?;
    Ok(ROOT.into())
}

/// Puts the mirror's files and links at their paths.
fn reflect(mirror: &Mirror, view: &View, private: &Path) -> anyhow::Result<()> {
    for (target, source) in &mirror.shown {
        if target == private || !target.exists() {
            view.show(&on_machine(source), target).with_context(|| source.display().to_string())?;
        }
    }
    for (link, target) in mirror.links.iter().filter(|(link, _)| link.symlink_metadata().is_err()) {
        link.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| symlink(target, link))?;
    }
    Ok([&mirror.home, &mirror.workspace, Path::new("/var/tmp")]
        .into_iter()
        .try_for_each(fs::create_dir_all)?)
}

fn on_machine(path: &Path) -> PathBuf {
    Path::new(MACHINE).join(path.strip_prefix("/").unwrap_or(path))
}

fn memory(folder: &Path, options: &CStr) -> anyhow::Result<()> {
    mount("tmpfs", folder, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, options)
        .with_context(|| folder.display().to_string())
}

/// Links to the machine's files, but for the cell's own user and its private folder.
fn linked_etc(view: &View, private: &Path) -> anyhow::Result<()> {
    view.show(&on_machine(Path::new("/etc")), Path::new(ETC))?;
    fs::create_dir(private)?;
    if let Some(theirs) =
        private.file_name().map(|name| Path::new(ETC).join(name)).filter(|path| path.is_dir())
    {
        memory(&theirs, c"size=4k")?;
    }
    USER_FILES.iter().try_for_each(|file| fs::write(file, ""))?;
    for entry in fs::read_dir(ETC)? {
        let entry = entry?;
        match symlink(entry.path(), Path::new("/etc").join(entry.file_name())) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}

/// The machine's files at their own paths, since a rule may name one of them.
fn layered_etc(view: &View, private: &Path) -> anyhow::Result<()> {
    view.show(&on_machine(Path::new("/etc")), Path::new("/etc"))?;
    if private.is_symlink() {
        fs::remove_file(private)?;
    }
    fs::create_dir_all(private)?;
    memory(private, c"mode=755,size=256m")
}

/// Only harmless devices: a read-only mount does not stop writes to a disk.
fn devices() -> anyhow::Result<()> {
    for name in ["null", "zero", "full", "random", "urandom", "tty"] {
        let device = Path::new("/dev").join(name);
        bind(&on_machine(&device), &device)?;
    }
    fs::create_dir("/dev/shm")?;
    fs::create_dir("/dev/pts")?;
    mount("devpts", "/dev/pts", "devpts", MountFlags::NOSUID, c"newinstance,ptmxmode=0666,mode=620")?;
    let links = [
        ("ptmx", "pts/ptmx"),
        ("fd", "/proc/self/fd"),
        ("stdin", "fd/0"),
        ("stdout", "fd/1"),
        ("stderr", "fd/2"),
    ];
    Ok(links.iter().try_for_each(|(name, target)| symlink(target, Path::new("/dev").join(name)))?)
}

fn processes(nested: bool) -> anyhow::Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mount("proc", "/proc", "proc", flags, None)?;
    // The kernel guards these by user id alone, and the cell of a root user is root to the kernel.
    let knobs = ["sys", "sysrq-trigger", "irq", "bus", "fs"].map(|name| Path::new("/proc").join(name));
    knobs.iter().filter(|knob| knob.exists()).try_for_each(|knob| bind_read_only(knob, knob))?;
    if nested {
        // The kernel lets a nested sandbox mount its own /proc only beside one with nothing covered.
        fs::create_dir_all("/run/.whole/proc")?;
        mount("proc", "/run/.whole/proc", "proc", flags, None)?;
        // A sandbox forbids further user namespaces here. These limits are those of the writer's own user
        // namespace, and take a capability in it.
        bind(Path::new("/run/.whole/proc/sys/user"), Path::new("/proc/sys/user"))?;
        memory(Path::new("/run/.whole"), c"size=4k")?;
    }
    Ok(())
}
