//! The launches. Each sends events to the session, and shows its news.

pub mod background;
mod interactive;
mod keyboard;
mod screen;
mod status;
mod stream;

use std::{io, sync::mpsc};

use self::{interactive::Interactive, stream::Stream};
use crate::{
    events::{Front, Kind},
    fault::Fault,
    flags::Flags,
    session::Session,
};

pub fn run(flags: Flags, fault: Fault) -> io::Result<()> {
    let (post, inbox) = mpsc::channel();
    let (kind, front): (_, Box<dyn Front>) = match &flags.job {
        Some(job) => (Kind::Background, Box::new(Interactive::in_background(job, fault, post.clone())?)),
        None if flags.host => (Kind::Host, Box::new(Stream::host(&flags, fault, post.clone()))),
        None if flags.print => (Kind::Print, Box::new(Stream::print(fault))),
        None => (Kind::Terminal, Box::new(Interactive::on_terminal(fault, post.clone())?)),
    };
    Session::new(flags, fault, kind, front, (post, inbox))?.run()
}
