//! Connects and binds for a cell, and puts the new socket in place of the caller's.
//!
//! Docker's default profile does not let one process take another's socket, so that cannot be used.

use std::{
    io,
    net::{Ipv4Addr, SocketAddrV4, TcpListener, TcpStream},
    os::fd::OwnedFd,
    path::PathBuf,
    time::Duration,
};

use rustix::{
    fs::OFlags,
    io::{Errno, ioctl_fionbio},
    net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType},
};

use super::caller::{Answer, Caller, DONE, OwnFile, field, path_in};
use crate::confinement::limits::Limits;

/// A listener whose queue is full must not hold up the supervisor.
const PATIENCE: Duration = Duration::from_secs(2);

enum Address {
    Port(SocketAddrV4),
    Path(PathBuf),
}

pub struct Sockets<'a> {
    limits: &'a Limits,
    /// The ports that the cell has opened. They stay open, so that no other program can take one.
    opened: Vec<(u16, TcpListener)>,
}

impl<'a> Sockets<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        Self { limits, opened: Vec::new() }
    }

    pub fn connect(&self, caller: &Caller) -> io::Result<Answer> {
        let is_own =
            |port| self.limits.ports.contains(&port) || self.opened.iter().any(|(own, _)| *own == port);
        let socket = match address(caller)? {
            Address::Port(address) if !address.ip().is_loopback() => return Err(Errno::NETUNREACH.into()),
            Address::Port(address) if *address.ip() == Ipv4Addr::LOCALHOST && is_own(address.port()) => {
                let stream = TcpStream::connect_timeout(&address.into(), PATIENCE)?;
                stream.set_nodelay(true)?;
                stream.into()
            }
            Address::Port(_) => return Err(Errno::CONNREFUSED.into()),
            Address::Path(path) => {
                let (file, socket) = (OwnFile::at(&path, OFlags::empty(), self.limits)?, unix_socket()?);
                net::connect(&socket, &SocketAddrUnix::new(file.path())?)?;
                socket
            }
        };
        replace(caller, &socket)
    }

    /// Whatever address is asked for, a port opens on loopback alone.
    pub fn bind(&mut self, caller: &Caller) -> io::Result<Answer> {
        let socket = match address(caller)? {
            // On a port of its choice, a cell would get the connections that are meant for another program.
            Address::Port(address) if address.port() != 0 => return Err(Errno::ACCESS.into()),
            Address::Port(_) => {
                let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
                self.opened.push((listener.local_addr()?.port(), listener.try_clone()?));
                listener.into()
            }
            Address::Path(path) => {
                let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
                let (folder, socket) = (OwnFile::at(folder, OFlags::DIRECTORY, self.limits)?, unix_socket()?);
                net::bind(&socket, &SocketAddrUnix::new(folder.path().join(name))?)?;
                net::listen(&socket, libc::SOMAXCONN)?;
                socket
            }
        };
        replace(caller, &socket)
    }

    /// A pair for datagrams could send to any socket. This kind keeps messages apart too, and cannot.
    pub fn pair(caller: &Caller) -> io::Result<Answer> {
        let flags = caller.number(1);
        let own = SocketFlags::from_bits_retain((flags & libc::SOCK_NONBLOCK).cast_unsigned());
        let (first, second) = net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, own, None)?;
        let numbers = [caller.give(&first, None, flags)?, caller.give(&second, None, flags)?];
        caller.write(3, numbers.map(i32::to_ne_bytes).as_flattened())?;
        Ok(DONE)
    }
}

fn unix_socket() -> io::Result<OwnedFd> {
    Ok(net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::NONBLOCK, None)?)
}

fn address(caller: &Caller) -> io::Result<Address> {
    let length = usize::try_from(caller.number(2)).unwrap_or(0).min(size_of::<libc::sockaddr_un>());
    let bytes = caller.read(1, length)?;
    let (family, rest) = bytes.split_first_chunk().ok_or(Errno::INVAL)?;
    match (u16::from_ne_bytes(*family).into(), rest) {
        (libc::AF_INET, &[high, low, a, b, c, d, ..]) => {
            Ok(Address::Port(SocketAddrV4::new([a, b, c, d].into(), u16::from_be_bytes([high, low]))))
        }
        // A name that starts with a zero is abstract, and all programs share those.
        (libc::AF_UNIX, &[1..=u8::MAX, ..]) => Ok(Address::Path(caller.spell(libc::AT_FDCWD, path_in(rest)))),
        _ => Err(Errno::ACCESS.into()),
    }
}

/// The new socket blocks, and outlasts `exec`, if the caller's did.
fn replace(caller: &Caller, socket: &OwnedFd) -> io::Result<Answer> {
    let number = caller.number(0);
    let flags = field(&caller.entry(&format!("fdinfo/{number}")), "flags");
    let flags = flags.and_then(|flags| i32::from_str_radix(&flags, 8).ok()).ok_or(Errno::BADF)?;
    ioctl_fionbio(socket, flags & libc::O_NONBLOCK != 0)?;
    caller.give(socket, Some(number), flags)?;
    Ok(DONE)
}
