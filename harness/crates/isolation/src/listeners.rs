//! The ports on which a cell's own servers listen.

use std::{
    io,
    net::{Ipv4Addr, TcpListener},
    sync::{Mutex, PoisonError},
};

static RESERVED: Mutex<Vec<TcpListener>> = Mutex::new(Vec::new());

/// A listener on loopback that the cell's processes may connect to.
pub fn listen() -> io::Result<TcpListener> {
    let reserved = RESERVED.lock().unwrap_or_else(PoisonError::into_inner).pop();
    reserved.map_or_else(bind, Ok)
}

/// Opens the listeners that `listen` will give out, since a cell's limits must name their ports beforehand.
#[cfg(unix)]
pub fn reserve(count: usize) -> io::Result<Vec<u16>> {
    let mut reserved = RESERVED.lock().unwrap_or_else(PoisonError::into_inner);
    *reserved = (0..count).map(|_| bind()).collect::<io::Result<_>>()?;
    reserved.iter().map(|listener| Ok(listener.local_addr()?.port())).collect()
}

fn bind() -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
}
