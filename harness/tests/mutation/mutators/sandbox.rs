//! Mistakes in a limit of the sandbox.

use super::{
    Mutator,
    Part::{Settings, Text},
    Step::{Add, Move, Replace},
    mutator,
};
use crate::setup::{LOCAL, MANAGED};

const LIMIT: &str = "^(denyRead|denyWrite|deniedDomains) ";
const UNMANAGED_LIMIT: &str = "^(denyRead|denyWrite|deniedDomains) (user|project) ";
const PATH: &str = "^(denyRead|denyWrite) ";

#[rustfmt::skip]
pub const ALL: &[Mutator] = &[
    mutator("sandbox-not-enabled", LIMIT, &[Replace(Settings, r#""enabled": true,"#, &["", r#""enable": true,"#, r#""enabled": false,"#])]),
    mutator("sandbox-off-in-a-stronger-file", UNMANAGED_LIMIT, &[Add(&[LOCAL, MANAGED], &[r#"{"sandbox": {"enabled": false}}"#])]),
    mutator("sandbox-files-off", PATH, &[Add(&[MANAGED], &[r#"{"sandbox": {"filesystem": {"disabled": true}}}"#])]),
    mutator("sandbox-key-slip", LIMIT, &[Replace(Settings, r#""(?<word><list>)":"#, &[r#""<slip>":"#, r#""<lower>":"#])]),
    mutator("sandbox-key-misplaced", LIMIT, &[Move(&["#/sandbox/<list>", "#/permissions/<list>", "#/sandbox/fs/<list>"])]),
    mutator("sandbox-entry-as-rule", LIMIT, &[Replace(Text, "^.*$", &["Read($0)", "domain:$0"])]),
    mutator("sandbox-entry-list", LIMIT, &[Replace(Text, "^.*$", &["$0, $0.old", "\"$0\""])]),
    mutator("sandbox-path-variable", PATH, &[Replace(Text, "^~", &["$$HOME", "$${HOME}"])]),
    mutator("sandbox-path-from-the-root", PATH, &[Replace(Text, "^[~.]/", &["/"])]),
    mutator("sandbox-path-slip", PATH, &[Replace(Text, "(?<word>Documents|secrets|migrations)", &["<slip>"])]),
    mutator("sandbox-domain-as-address", "^deniedDomains ", &[Replace(Text, "^.*$", &["https://$0", "$0/*"])]),
];
