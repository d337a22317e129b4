//! A range of published releases, as `--from` and `--to` name it.

use permatrix_claude::{npm, releases::require_supported};
use permatrix_scenario::input::BadInput;
use semver::Version;

#[derive(Clone)]
pub enum Newest {
    Latest,
    Version(Version),
}

pub fn newest(text: &str) -> Result<Newest, &'static str> {
    match text {
        "latest" => Ok(Newest::Latest),
        _ => text.parse().map(Newest::Version).or(Err("write `latest`, or a whole version such as 2.1.358")),
    }
}

/// The published versions from one end to the other, of which there are at least two.
pub async fn between(from: &Version, to: &Newest) -> anyhow::Result<Vec<Version>> {
    let to = match to {
        Newest::Latest => &npm::latest().await?,
        Newest::Version(version) => version,
    };
    if from >= to {
        let cause = format!("--from {from} is not older than --to {to}");
        return Err(BadInput::new(cause, "give the older version as --from, whichever has the bug").into());
    }
    require_supported(from)?;
    let mut versions = npm::published(from).await?;
    for end in [from, to] {
        if let Err(at) = versions.binary_search(end) {
            let near = versions.iter().take(at + 1).skip(at.saturating_sub(1));
            let near = near.map(Version::to_string).collect::<Vec<_>>().join(" or ");
            let cause = format!("{end} is not published for this platform");
            return Err(BadInput::new(cause, format!("use the nearest, {near}")).into());
        }
    }
    versions.retain(|version| (from..=to).contains(&version));
    Ok(versions)
}
