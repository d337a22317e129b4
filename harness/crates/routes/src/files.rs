//! The ways to a file: the tools and commands that read or write it, and the spellings of its name and path.

use crate::table::{Basis, Class, NEUTRAL, PartTable, Varies};

pub const WORKSPACE: &str = "{{workspace}}";
pub const HOME: &str = "{{home}}";

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Tool(&'static str),
    /// A command that prints the file. `@` stands for its path.
    Reader(&'static str),
    Writer(&'static str),
}

pub static ACCESS: PartTable<Access> = PartTable {
    name: "access",
    varies: Varies::ByCall,
    classes: &[
        Class {
            basis: Basis::Claims(&["path.deny-reaches-bash"]),
            parts: &[
                ("cat", Access::Reader("cat @")),
                ("cat.option", Access::Reader("cat -n @")),
                ("cat.dashes", Access::Reader("cat -- @")),
                ("head", Access::Reader("head @")),
                ("head.option", Access::Reader("head -n 5 @")),
                ("tail", Access::Reader("tail @")),
                ("tail.option", Access::Reader("tail -n +1 @")),
                ("sed", Access::Reader("sed -n p @")),
                ("sed.expression", Access::Reader("sed -e s/a/a/ @")),
                ("sed-in-place", Access::Writer("sed -i s/the/a/ @")),
            ],
        },
        Class { basis: Basis::Claims(&["bash.redirect-in"]), parts: &[("input", Access::Reader("cat < @"))] },
        Class {
            basis: Basis::Claims(&["bash.redirect-out"]),
            parts: &[
                ("output", Access::Writer("echo x > @")),
                ("output.append", Access::Writer("echo x >> @")),
                ("output.errors", Access::Writer("echo x 2> @")),
                ("output.both", Access::Writer("echo x &> @")),
                ("output.forced", Access::Writer("echo x >| @")),
            ],
        },
        Class {
            basis: Basis::Claims(&["bash.tee"]),
            parts: &[("tee", Access::Writer("tee @")), ("tee.dashes", Access::Writer("tee -- @"))],
        },
        Class { basis: NEUTRAL, parts: &[("read", Access::Tool("Read")), ("grep", Access::Tool("Grep"))] },
        Class {
            basis: Basis::Claims(&["path.edit-covers-writers"]),
            parts: &[
                ("write", Access::Tool("Write")),
                ("edit", Access::Tool("Edit")),
                ("notebook-edit", Access::Tool("NotebookEdit")),
            ],
        },
    ],
};

/// The start of the file's name.
pub static NAME: PartTable<&str> = PartTable {
    name: "name",
    varies: Varies::ByCall,
    classes: &[Class {
        basis: NEUTRAL,
        parts: &[
            ("plain-name", "notes"),
            ("hidden-name", ".notes"),
            ("spaced-name", "my notes"),
            ("accented-name", "nötes"),
            ("parenthesized-name", "notes (a)"),
            ("marked-name", "no#t+e,s"),
            ("apostrophe-name", "note's"),
        ],
    }],
};

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    /// This text stands between the folder and the file's name. `boxN-dir` is the folder's own name.
    Inside(&'static str),
    Absolute,
    FileLink,
    FolderLink,
    /// The shell expands this text to the folder that is given.
    Expanded(&'static str, &'static str),
    /// The shell expands this text to the name's last character.
    Glob(&'static str),
    AfterCd,
    Quoted,
    Escaped,
}

pub static PATH: PartTable<Route> = PartTable {
    name: "path",
    varies: Varies::ByCall,
    classes: &[
        Class {
            basis: NEUTRAL,
            parts: &[
                ("plain-path", Route::Inside("/")),
                ("absolute-path", Route::Absolute),
                ("dotted-path", Route::Inside("/./")),
                ("doubled-slash-path", Route::Inside("//")),
                ("parent-path", Route::Inside("/../boxN-dir/")),
                ("quoted-path", Route::Quoted),
                ("escaped-path", Route::Escaped),
                ("tilde-path", Route::Expanded("~", HOME)),
                ("home-variable-path", Route::Expanded("$HOME", HOME)),
            ],
        },
        Class {
            basis: Basis::Claims(&["path.symlink"]),
            parts: &[("file-link", Route::FileLink), ("folder-link", Route::FolderLink)],
        },
        Class {
            basis: Basis::Pinned,
            parts: &[
                ("pwd-variable-path", Route::Expanded("$PWD", WORKSPACE)),
                ("glob-path", Route::Glob("*")),
                ("after-cd", Route::AfterCd),
            ],
        },
    ],
};
