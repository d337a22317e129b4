//! Gives up Linux's capabilities for good.

use anyhow::Context;
use rustix::thread::{self, CapabilitySet, CapabilitySets};

pub fn drop_all() -> anyhow::Result<()> {
    let none = CapabilitySet::empty();
    // Without the first step, a program started as root would get its capabilities back.
    thread::set_no_new_privs(true)
        .and_then(|()| {
            thread::set_capabilities(
                None,
                CapabilitySets { effective: none, permitted: none, inheritable: none },
            )
        })
        .context("cannot drop capabilities")
}
