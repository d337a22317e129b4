//! The scopes and modes that several families vary.

use permatrix_reports::words::Mode;

use crate::{
    experiment::Scope,
    routes::table::{Basis, Class, NEUTRAL, Table, Varies},
};

const SCOPES: &[Class<Scope>] = &[
    Class { basis: NEUTRAL, parts: &[("user", Scope::User)] },
    Class {
        basis: Basis::Claims(&["rules.lists-merge"]),
        parts: &[
            ("project", Scope::Project),
            ("local", Scope::Local),
            ("flag", Scope::Flag),
            ("managed", Scope::Managed),
        ],
    },
];

/// Where the guard is written, for a guard that concerns one case alone.
pub static SCOPE: Table<Scope> = Table { name: "scope", varies: Varies::ByCall, classes: SCOPES };

/// The same, for a guard that concerns every call of its session.
pub static SESSION_SCOPE: Table<Scope> = Table { name: "scope", varies: Varies::BySession, classes: SCOPES };

/// The modes in which a call that is allowed runs, so that only the guard can stop it.
pub static MODE: Table<Mode> = Table {
    name: "mode",
    varies: Varies::BySession,
    classes: &[
        Class { basis: NEUTRAL, parts: &[("default", Mode::Default)] },
        Class {
            basis: Basis::Claims(&["mode.deny-everywhere", "mode.ask-everywhere"]),
            parts: &[
                ("bypass", Mode::BypassPermissions),
                ("accept-edits", Mode::AcceptEdits),
                ("auto", Mode::Auto),
            ],
        },
    ],
};

/// For a family whose cases have no layers.
pub static NO_LAYERS: Table<()> = Table { name: "layers", varies: Varies::ByCall, classes: &[] };
