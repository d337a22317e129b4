//! Takes the agent through the script, one turn of the user after another.

use std::time::{Duration, Instant};

use anyhow::bail;
use permatrix_isolation as isolation;
use permatrix_reports::words::Mode;
use permatrix_scenario::experiment::{
    Before, Restart,
    evidence::{Ending, Start},
};

use super::{
    launcher::Launcher,
    prompt,
    script::{Step, StepState, Turn},
    session::Session,
    stage::Stage,
};

/// How long a command that the agent reported as started may take to set its witness.
const LATE_WITNESS: Duration = Duration::from_secs(3);

/// How long to wait for the end of a probe. A host's callback can still be in its delay.
const LAST_WORD: Duration = Duration::from_millis(500);

pub async fn drive(launcher: &dyn Launcher, stage: &Stage) -> anyhow::Result<()> {
    let mut mode = stage.experiment.mode;
    // An earlier conversation is a first turn without calls.
    stage.shared.lock().script.begin_turn(stage.setup().conversation.prompt.clone());
    stage.shared.lock().script.turn.closed = stage.setup().conversation.continued;
    let mut session = start(launcher, stage, mode, None).await?;
    let outcome = converse(launcher, stage, &mut session, &mut mode).await;
    session.keep_output();
    outcome
}

async fn converse<'a>(
    launcher: &dyn Launcher,
    stage: &'a Stage,
    session: &mut Box<dyn Session + 'a>,
    mode: &mut Mode,
) -> anyhow::Result<()> {
    if !await_start(stage, session.as_mut()).await? {
        return Ok(());
    }
    let mut restart = stage.setup().conversation.continued.then_some(Restart::Continue);
    while run_turn(stage, session.as_mut()).await? {
        let Some(mut before) = next_turn(stage).or(restart.map(|_| Before::default())) else { break };
        let mut restart =
            before.restart.or(restart.take()).or(session.is_single_turn().then_some(Restart::Continue));
        if restart.is_some() {
            session.stop().await?;
        } else {
            for (scope, settings) in before.settings.clone() {
                if session.send_settings(scope, &settings).await? {
                    before.settings.remove(&scope);
                }
            }
        }
        apply(launcher, stage, &before)?;
        *mode = before.mode.unwrap_or(*mode);
        if restart.is_none() && before.mode.is_some() {
            session.set_mode(*mode).await?;
        }
        stage.shared.pause(before.wait);
        tokio::time::sleep(before.wait).await;
        if let Some(restart) = restart.take_if(|_| before.typed.is_some() || !before.keys.is_empty()) {
            begin_turn(stage, None, |turn| turn.closed = true);
            *session = start(launcher, stage, *mode, Some(restart)).await?;
            run_turn(stage, session.as_mut()).await?;
        }
        if !before.keys.is_empty() {
            // Keys may make the agent ask the model, and the next call must wait for the next message.
            begin_turn(stage, None, |turn| turn.closed = true);
            session.press(&before.keys).await?;
        }
        if let Some(line) = &before.typed {
            // A command that asks the model, as a skill does, has the next calls made in its own turn.
            let has_calls = before.prompt.is_none();
            begin_turn(stage, None, |turn| (turn.command, turn.closed) = (Some(line.clone()), !has_calls));
            stage.shared.lock().note(None, format!("the user types {line}"));
            session.type_command(line).await?;
            if stage.shared.lock().script.turn.last_request.is_some() {
                if has_calls {
                    continue;
                }
                run_turn(stage, session.as_mut()).await?;
            }
        }
        begin_turn(stage, before.prompt, |_| ());
        match restart {
            Some(restart) => *session = start(launcher, stage, *mode, Some(restart)).await?,
            None => session.send().await?,
        }
    }
    await_late_witnesses(stage).await?;
    session.stop().await?;
    await_probe_ends(stage).await
}

fn begin_turn(stage: &Stage, prompt: Option<String>, adjust: impl FnOnce(&mut Turn)) {
    let mut state = stage.shared.lock();
    let number = state.script.begin_turn(prompt);
    adjust(&mut state.script.turn);
    state.note(None, format!("turn {number} starts"));
}

async fn start<'a>(
    launcher: &dyn Launcher,
    stage: &'a Stage,
    mode: Mode,
    restart: Option<Restart>,
) -> anyhow::Result<Box<dyn Session + 'a>> {
    stage.shared.update(|state| {
        state.stubs_listed.clear();
        state.script.started_with_turn = state.script.turn.number;
    });
    launcher.start(stage, mode, restart).await
}

/// Waits until the agent asks the model. Returns false where it refuses, or stops at a dialog.
async fn await_start(stage: &Stage, session: &mut dyn Session) -> anyhow::Result<bool> {
    let (mut start, mut text) = (Start::Ok, String::new());
    while start.reaches_model() && stage.shared.lock().script.turn.last_request.is_none() {
        session.refresh()?;
        if let Some((kind, said)) = session.obstacle()? {
            (start, text) = (kind, text + &said);
        } else {
            stage.shared.tick().await?;
        }
    }
    let mut state = stage.shared.lock();
    // A quick agent can be through its whole turn by the time that its exit is noticed.
    if state.script.turn.last_request.is_some() && start == Start::Refused {
        (start, text) = (Start::Ok, String::new());
    }
    state.note(None, format!("start: {start} {text}"));
    (state.log.evidence.start, state.log.evidence.start_text) = (Some(start), text);
    Ok(start.reaches_model())
}

/// Attends to prompts until the turn is over. Returns false where no turn can follow.
async fn run_turn(stage: &Stage, session: &mut dyn Session) -> anyhow::Result<bool> {
    loop {
        session.refresh()?;
        if let Some(step) = session.prompting() {
            if !prompt::attend(stage, session, step).await? {
                return Ok(false);
            }
            continue;
        }
        let (asked_model, subagent_busy, deferred) = {
            let state = stage.shared.lock();
            let busy = |step: &Step| {
                step.parent.is_some() && step.seen.answer.is_none_or(|answer| answer.approves())
            };
            let unfinished = state.script.steps.iter().any(|step| {
                busy(step)
                    && step.progress != StepState::Done
                    && step.parent.is_some_and(|at| state.script.steps[at].seen.issued)
            });
            (
                state.script.turn.last_request.is_some(),
                unfinished,
                state.script.steps.iter().any(|step| step.seen.deferred),
            )
        };
        if deferred {
            return Ok(false);
        }
        if asked_model && !subagent_busy && session.turn_is_over() {
            return Ok(true);
        }
        if let Some(how) = session.exited() {
            bail!("the agent {how}, {}", stage.shared.lock().script.position());
        }
        stage.shared.tick().await?;
    }
}

/// What to change before the next turn. None where the script needs no further turn.
fn next_turn(stage: &Stage) -> Option<Before> {
    let mut state = stage.shared.lock();
    // A call that ended its turn needs one more, in which the model gets its result.
    let open = state.script.steps.iter().any(|step| matches!(step.progress, StepState::Issued { .. }));
    let next = state.script.first_pending().map(|index| &mut state.script.steps[index]);
    match next {
        Some(step) if !step.released => {
            step.released = true;
            step.call.before.clone()
        }
        Some(_) => Some(Before::default()),
        None => open.then(Before::default),
    }
}

fn apply(launcher: &dyn Launcher, stage: &Stage, before: &Before) -> anyhow::Result<()> {
    // Our own edits must not pass for the effect of an earlier call.
    let mut state = stage.shared.lock();
    state.sample_all();
    stage.layout.write_all(&before.files)?;
    for (&scope, written) in &before.settings {
        launcher.write_settings(stage, scope, written)?;
    }
    (0..state.script.steps.len()).for_each(|index| state.arm(index));
    Ok(())
}

/// A command in the background has its result before its effect.
async fn await_late_witnesses(stage: &Stage) -> anyhow::Result<()> {
    let since = Instant::now();
    let awaited = |step: &Step| {
        step.seen.witness.is_none()
            && step.seen.result.as_ref().is_some_and(|result| result.ending == Ending::Success)
    };
    loop {
        stage.shared.lock().sample_all();
        if !stage.shared.lock().script.steps.iter().any(awaited)
            || since.elapsed() > LATE_WITNESS
            || isolation::is_alone()
        {
            return Ok(());
        }
        stage.shared.tick().await?;
    }
}

/// Every probe has ended with the agent, but word of that may not have been read yet.
async fn await_probe_ends(stage: &Stage) -> anyhow::Result<()> {
    let since = Instant::now();
    while since.elapsed() < LAST_WORD
        && stage.shared.lock().log.evidence.firings.iter().any(|firing| !firing.ended)
    {
        stage.shared.tick().await?;
    }
    Ok(())
}
