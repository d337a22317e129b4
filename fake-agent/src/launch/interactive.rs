//! `pty` and `bg`: a screen, keyboards, and a status file.

use std::{
    io,
    net::{Ipv4Addr, TcpListener},
    sync::mpsc::Sender,
    thread,
};

use super::{
    background, keyboard,
    screen::{Dialog, Screen},
    status::{self, Job, State},
};
use crate::{
    events::{Event, Front, News},
    fault::Fault,
};

pub struct Interactive {
    screen: Screen,
    job: Option<Job>,
    fault: Fault,
}

impl Interactive {
    pub fn on_terminal(fault: Fault, post: Sender<Event>) -> io::Result<Self> {
        keyboard::make_raw()?;
        let screen = Screen::new();
        screen.update(|view| view.terminals.push(Box::new(io::stdout())));
        let shared = screen.clone();
        thread::spawn(move || {
            keyboard::listen(io::stdin(), &shared, &post);
            post.send(Event::Closed)
        });
        Ok(Self { screen, job: None, fault })
    }

    /// Terminals come and go, and the session stays.
    pub fn in_background(id: &str, fault: Fault, post: Sender<Event>) -> io::Result<Self> {
        background::leave_session();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let job = Job { id: id.into(), port: listener.local_addr()?.port() };
        let screen = Screen::new();
        let shared = screen.clone();
        thread::spawn(move || -> io::Result<()> {
            loop {
                let (keys, _) = listener.accept()?;
                keys.set_nodelay(true)?;
                let (terminal, screen, post) = (keys.try_clone()?, shared.clone(), post.clone());
                screen.update(|view| view.terminals.push(Box::new(terminal)));
                thread::spawn(move || keyboard::listen(keys, &screen, &post));
            }
        });
        Ok(Self { screen, job: Some(job), fault })
    }
}

impl Front for Interactive {
    fn tell(&mut self, news: News) -> io::Result<()> {
        let state = self.screen.update(|view| match news {
            News::Mode(mode) => {
                view.mode = mode;
                None
            }
            News::Row(row) => {
                let result = row["message"]["content"][0]["content"].as_str().unwrap_or_default();
                view.history.extend(result.lines().map(|line| line.chars().take(70).collect()));
                None
            }
            News::Prompt(call) => {
                let known = self.fault != Fault::UnknownDialog;
                view.dialog = Some(Dialog::new(
                    call,
                    if known { "Do you want to proceed?" } else { "Trust this from now on?" },
                ));
                (self.fault != Fault::HidesPrompt || self.job.is_none()).then_some(State::Waiting)
            }
            News::PromptEnds { .. } => {
                view.dialog = None;
                Some(State::Busy)
            }
            News::TurnBegins { .. } => Some(State::Busy),
            News::TurnEnds => Some(State::Idle),
            News::HooksBegin { .. } | News::HooksEnd { .. } | News::Granted { .. } => None,
        });
        state.map_or(Ok(()), |state| status::publish(state, self.job.as_ref()))
    }
}
