//! The scopes and modes that several families vary.

use permatrix_reports::words::Mode;
use permatrix_routes::table::{Basis, Class, NEUTRAL, PartTable, Varies};
use permatrix_scenario::experiment::Scope;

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
pub static SCOPE: PartTable<Scope> = PartTable { name: "scope", varies: Varies::ByCall, classes: SCOPES };

/// The same, for a guard that concerns every call of its session.
pub static SESSION_SCOPE: PartTable<Scope> =
    PartTable { name: "scope", varies: Varies::BySession, classes: SCOPES };

/// The modes in which a call that is allowed runs, so that only the guard can stop it.
pub static MODE: PartTable<Mode> = PartTable {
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
pub static NO_LAYERS: PartTable<()> = PartTable { name: "layers", varies: Varies::ByCall, classes: &[] };
