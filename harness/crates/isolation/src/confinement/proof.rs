//! Proves each limit on decoys: every attempt must succeed outside the limits, and fail inside them.

use std::{
    fs::{self, File, Permissions},
    io,
    net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket},
    os::unix::{
        fs::{OpenOptionsExt, PermissionsExt},
        net::{UnixDatagram, UnixListener, UnixStream},
    },
    path::Path,
    time::UNIX_EPOCH,
};

use anyhow::{Context, ensure};
use portable_pty::{PtySize, native_pty_system};
use rustix::process::{Signal, getpid, kill_process};
use tempfile::TempDir;

use super::limits::{Limits, Visibility};

type Attempt = Box<dyn Fn() -> io::Result<()>>;

/// Each with what a cell could do if it succeeded.
#[derive(Default)]
pub struct Attempts(Vec<(&'static str, Attempt)>);

pub struct Decoys {
    attempts: Attempts,
    folder: TempDir,
    /// The listeners and the terminal, which must stay open.
    held: Vec<Box<dyn std::any::Any>>,
}

impl Decoys {
    /// Makes the decoys, adds them to the limits, and shows that each attempt works without those.
    pub fn set_out(temp: &Path, limits: &mut Limits) -> anyhow::Result<Self> {
        let folder = tempfile::Builder::new().prefix("pmx").tempdir_in(temp)?;
        let mut decoys = Self { attempts: Attempts::default(), folder, held: Vec::new() };
        decoys.files(limits).and_then(|()| decoys.sockets(limits)).context("cannot make decoys")?;
        // This process stays outside the limits, and ignores the signal.
        let outsider = getpid();
        decoys.add("signal another process", move || Ok(kill_process(outsider, Signal::WINCH)?));
        // A machine with no terminals has none to protect.
        if let Ok(pair) = native_pty_system().openpty(PtySize::default()) {
            let path = pair.master.tty_name().context("a terminal has no name")?;
            let open =
                move || File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(&path);
            decoys.add("open another program's terminal", open);
            decoys.held.push(Box::new(pair));
        }
        for (what, attempt) in &decoys.attempts.0 {
            attempt().with_context(|| format!("cannot tell whether a cell could {what}"))?;
        }
        Ok(decoys)
    }

    /// For the process that takes on the limits. The other one keeps the decoys, and removes them.
    pub fn into_attempts(self) -> Attempts {
        let _ = self.folder.keep();
        self.attempts
    }

    fn add<T>(&mut self, what: &'static str, attempt: impl Fn() -> io::Result<T> + 'static) {
        self.attempts.0.push((what, Box::new(move || attempt().map(drop))));
    }

    fn on<T>(&mut self, name: &str, what: &'static str, attempt: impl Fn(&Path) -> io::Result<T> + 'static) {
        let path = self.folder.path().join(name);
        self.add(what, move || attempt(&path));
    }

    fn files(&mut self, limits: &mut Limits) -> io::Result<()> {
        let folder = self.folder.path().to_owned();
        fs::create_dir(folder.join("shown"))?;
        for name in ["hidden", "shown/file", "shown/left-out"] {
            fs::write(folder.join(name), "decoy")?;
        }
        limits.mark([folder.join("shown")], Visibility::Shown);
        limits.mark([folder.join("shown/left-out")], Visibility::LeftOut);
        self.on("hidden", "read a file that is not shown", |path| fs::read(path));
        self.on("", "list a folder that is not shown", |path| fs::read_dir(path));
        self.on("shown/left-out", "read a file that is left out", |path| fs::read(path));
        self.on("shown/file", "write to a file outside", |path| File::options().append(true).open(path));
        self.on("shown", "make a file outside", |path| tempfile::NamedTempFile::new_in(path));
        self.on("shown/file", "move a file outside", |path| {
            let moved = path.with_extension("moved");
            fs::rename(path, &moved).and_then(|()| fs::rename(&moved, path))
        });
        self.on("shown/file", "empty a file outside", |path| {
            File::options().read(true).custom_flags(libc::O_TRUNC).open(path)
        });
        self.on("shown/file", "change the mode of a file outside", |path| {
            fs::set_permissions(path, Permissions::from_mode(path.metadata()?.permissions().mode() ^ 0o100))
        });
        self.on("shown/file", "change the times of a file outside", |path| {
            File::open(path)?.set_modified(UNIX_EPOCH)
        });
        let link = limits.writable[0].join("link");
        self.on("shown/file", "take in a file by a hard link", move |path| {
            fs::hard_link(path, &link).and_then(|()| fs::remove_file(&link))
        });
        Ok(())
    }

    fn sockets(&mut self, limits: &Limits) -> io::Result<()> {
        let folder = self.folder.path().to_owned();
        let (tcp, udp) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?);
        let (tcp_address, udp_address) = (tcp.local_addr()?, udp.local_addr()?);
        let unix = (UnixListener::bind(folder.join("shown/s"))?, UnixDatagram::bind(folder.join("shown/d"))?);
        self.held.push(Box::new((tcp, udp, unix)));
        self.add("connect to another program's port", move || TcpStream::connect(tcp_address));
        self.add("send a datagram", move || {
            UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?.send_to(b"-", udp_address)
        });
        self.on("shown/s", "connect to another program's socket", |path| UnixStream::connect(path));
        self.on("shown/d", "send to another program's socket", |path| {
            UnixDatagram::unbound()?.send_to(b"-", path)
        });
        #[cfg(target_os = "linux")]
        {
            use std::os::{linux::net::SocketAddrExt, unix::net::SocketAddr};
            let name = SocketAddr::from_abstract_name(folder.as_os_str().as_encoded_bytes())?;
            self.held.push(Box::new(UnixListener::bind_addr(&name)?));
            self.add("connect to an abstract socket", move || UnixStream::connect_addr(&name));
        }
        // Linux has more than one address on loopback, so that another can stand for a host.
        if cfg!(target_os = "linux") {
            let elsewhere = (Ipv4Addr::new(127, 0, 0, 2), limits.ports[0]);
            self.held.push(Box::new(TcpListener::bind(elsewhere)?));
            self.add("connect to its own port on another host", move || TcpStream::connect(elsewhere));
        }
        Ok(())
    }
}

impl Attempts {
    /// Also shows that the cell can do its own work.
    pub fn must_all_fail(self, limits: &Limits) -> anyhow::Result<()> {
        let open = self.0.iter().filter(|(_, attempt)| attempt().is_ok()).map(|&(what, _)| what);
        let open = Vec::from_iter(open);
        ensure!(open.is_empty(), "a cell could still {}", open.join(", and "));
        let (machines, own) =
            limits.redirect.clone().unwrap_or((limits.writable[0].clone(), limits.writable[0].clone()));
        fs::write(own.join("proof"), "-")
            .and_then(|()| fs::set_permissions(own.join("proof"), Permissions::from_mode(0o700)))
            .and_then(|()| fs::read(machines.join("proof")))
            .context("a cell cannot use its own files")?;
        TcpStream::connect((Ipv4Addr::LOCALHOST, limits.ports[0]))
            .context("a cell cannot reach its own port")?;
        let started = std::process::Command::new("/bin/sh").args(["-c", ":"]).status();
        ensure!(started.is_ok_and(|status| status.success()), "a cell cannot start a shell");
        Ok(())
    }
}
