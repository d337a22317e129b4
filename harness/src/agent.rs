//! `permatrix agent`.

use anyhow::Context;
use permatrix_claude::{agent::Choice, cache::Cache, npm};
use permatrix_reports::escape;
use permatrix_scenario::{input::BadInput, notice::notice};
use semver::Version;

use crate::{exit::Exit, output::print, signals::Signals};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Download versions through npm, and keep them whatever the cache's size limit
    #[command(after_help = "Example:\n  permatrix agent install latest 2.1.238")]
    Install {
        /// `latest`, or a version
        #[arg(required = true, value_name = "VERSION")]
        versions: Vec<Choice>,
    },
    /// Show the downloaded versions, and where they are
    List,
    /// Delete downloaded versions
    Remove {
        #[arg(required = true, value_name = "VERSION")]
        versions: Vec<Version>,
    },
}

pub async fn main(command: Command, signals: &Signals) -> anyhow::Result<Exit> {
    let stop = signals.defer();
    stop.run_until_cancelled(perform(command)).await.context("interrupted")??;
    Ok(Exit::Ok)
}

async fn perform(command: Command) -> anyhow::Result<()> {
    let cache = Cache::open()?;
    cache.remove_unfinished();
    let show =
        |version: &Version| print(&escape::line(&format!("{version}  {}", cache.binary(version).display())));
    match command {
        Command::Install { versions } => {
            for choice in versions {
                let version = match choice {
                    Choice::Version(version) => version,
                    Choice::Latest => npm::latest().await?,
                    _ => {
                        return Err(BadInput::new(
                            "only versions can be installed",
                            "write `latest`, or one such as 2.1.358",
                        )
                        .into());
                    }
                };
                let _hold = cache.hold(&version).await;
                cache.install(&version).await?;
                cache.keep_for_good(&version)?;
                show(&version)?;
            }
        }
        Command::List if cache.installed().is_empty() => {
            notice("No agent is downloaded. `permatrix agent install latest` gets one.");
        }
        Command::List => {
            for version in cache.installed() {
                show(&version)?;
                if !cache.is_intact(&version) {
                    notice(&format!(
                        "{version} is damaged. `permatrix agent install {version}` replaces it."
                    ));
                }
            }
        }
        Command::Remove { versions } => {
            for version in versions {
                if !cache.remove(&version).await? {
                    return Err(BadInput::new(
                        format!("{version} is not downloaded"),
                        "see `permatrix agent list`",
                    )
                    .into());
                }
            }
        }
    }
    Ok(())
}
