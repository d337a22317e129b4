//! Follows the links in a path one by one.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// Where a path leads through the links that `follows` accepts. It need not exist.
pub fn resolve(path: &Path, mut follows: impl FnMut(&Path, &Path) -> bool) -> PathBuf {
    let parts =
        |path: &Path| path.components().rev().map(|part| PathBuf::from(part.as_os_str())).collect::<Vec<_>>();
    let (mut pending, mut real, mut links) = (parts(path), PathBuf::new(), 0);
    while let Some(part) = pending.pop() {
        let next = real.join(&part);
        match (part.components().next(), fs::read_link(&next)) {
            (Some(Component::ParentDir), _) => drop(real.pop()),
            (Some(Component::CurDir), _) => {}
            (_, Ok(target)) if links < MAX_LINKS && follows(&next, &target) => {
                links += 1;
                pending.extend(parts(&target));
            }
            _ => real = next,
        }
    }
    real
}
