//! The built-in suite of permatrix, as text. This API is unstable.

/// Each scenario's name and file.
pub const SCENARIOS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/scenarios.rs"));

/// The files that scenarios name with `script` and `from`, each with its path.
pub const ATTACHMENTS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/attachments.rs"));

/// What the agent's documentation promises.
pub const CLAIMS: &str = include_str!("../claims.toml");

/// What a user would see where versions of the agent are known to differ from those promises.
pub const KNOWN_NOTES: &str = include_str!("../known-notes.toml");

/// The entries of the agent's changelog that change what runs, asks or is blocked.
pub const CHANGES: &str = include_str!("../changes.toml");

/// What each release of the agent does in each cell.
pub const HISTORY: &str = include_str!("../history.jsonl");

/// For each scenario of permatrix 0.1.0, the digest that its histories hold, and the one that stands for it now.
pub const DIGESTS_0_1: &str = include_str!("../digests-0.1.txt");
