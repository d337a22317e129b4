//! Puts a configuration into cells: as a mirror where cells are contained, and as a few copies where they are not.

pub mod alteration;
mod copy;
pub mod experiment;
mod links;
mod mirror;
pub mod overrides;
mod staged;

use permatrix_engine::cell::layout::slashed;
use permatrix_reports::words::Isolation;
use permatrix_scenario::{experiment::Scope, input::BadInput};

use self::links::resolve;
use crate::config::Configuration;

pub use self::staged::Staged;

pub fn stage(configuration: Configuration, isolation: Isolation) -> Result<Staged, BadInput> {
    if isolation == Isolation::Process {
        return Ok(Staged { staging: copy::for_hooks(&configuration), configuration });
    }
    let mut staged = Staged { staging: mirror::of(&configuration)?, configuration };
    staged.staging.is_confined = isolation == Isolation::Confined;
    let mut written = Vec::new();
    for (at, file, scope) in staged.settings().filter(|&(.., scope)| scope != Scope::Flag) {
        let path = &file.documents[0].path;
        let is_projects =
            scope != Scope::User && (scope != Scope::Managed || path.starts_with(staged.folders.top()));
        let real = resolve(path, |_, _| true);
        if is_projects && real != *path && !staged.shows(&real) {
            let cause = format!("this link leads out of the project, to {}", real.display());
            return Err(BadInput::in_file(path, cause, "if hooks may read that file, name it with --show"));
        }
        written.push((at, if scope == Scope::User { slashed(path) } else { file.place.clone() }));
    }
    // Each cell is given those of the files that it is to have.
    for (at, place) in written {
        let path = staged.path_in_cell(&place);
        staged.configuration.files[at].place = place;
        if let Some(mirror) = &mut staged.staging.mirror {
            mirror.left_out.insert(path);
        }
    }
    Ok(staged)
}
