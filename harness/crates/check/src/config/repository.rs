//! The git repository around a project. A project's own word on where that is counts only where the other side agrees.

use std::{
    fs,
    path::{Path, PathBuf},
};

#[derive(Clone)]
pub struct Repository {
    /// The top of the working tree.
    pub root: PathBuf,
    /// Git's own files, where they are outside the working tree, as those of a worktree or a submodule are.
    pub data: Option<PathBuf>,
    /// The first checkout, for a worktree.
    pub main: Option<PathBuf>,
}

impl Repository {
    pub fn around(project: &Path) -> Option<Self> {
        let root = project.ancestors().find(|folder| folder.join(".git").exists())?.to_owned();
        let named = fs::read_to_string(root.join(".git")).unwrap_or_default();
        let own = named.strip_prefix("gitdir:").and_then(|path| resolve(&root, path));
        let own = own.filter(|own| !own.starts_with(&root));
        let common = own.as_deref().and_then(|own| shared_with_worktree(own, &root));
        let main = common
            .as_deref()
            .filter(|folder| folder.ends_with(".git"))
            .and_then(Path::parent)
            .map(Into::into);
        let data = common.or(own.filter(|own| belongs_to_submodule(own, &root)));
        Some(Self { root, data, main })
    }
}

fn resolve(from: &Path, path: &str) -> Option<PathBuf> {
    dunce::canonicalize(from.join(path.trim())).ok()
}

/// The repository's data, where `own` is its record of the worktree at `root`.
fn shared_with_worktree(own: &Path, root: &Path) -> Option<PathBuf> {
    let points_back = resolve(own, &fs::read_to_string(own.join("gitdir")).ok()?)? == root.join(".git");
    own.parent().filter(|all| points_back && all.ends_with("worktrees"))?.parent().map(Into::into)
}

fn belongs_to_submodule(own: &Path, root: &Path) -> bool {
    let settings = fs::read_to_string(own.join("config")).unwrap_or_default();
    let mut trees = settings.lines().filter_map(|line| line.trim().strip_prefix("worktree = "));
    trees.any(|tree| resolve(own, tree).as_deref() == Some(root))
}

/// A repository's settings with only what describes it. Any other part, and a user in an address, can hold a token.
pub fn without_credentials(settings: &str) -> String {
    const SECTIONS: [&str; 5] = ["core", "extensions", "remote", "branch", "submodule"];
    #[rustfmt::skip]
    const KEYS: [&str; 16] = [
        "repositoryformatversion", "filemode", "bare", "worktree", "ignorecase", "symlinks", "autocrlf",
        "sparsecheckout", "objectformat", "worktreeconfig", "relativeworktrees", "url", "fetch",
        "remote", "merge", "active",
    ];
    // In a cell every file has another owner and number, for which git would read them all again.
    let (mut kept, mut is_wanted) = ("[core]\ncheckStat = minimal\ntrustctime = false\n".to_owned(), false);
    for line in settings.lines().map(str::trim) {
        if let Some((header, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            let name = header.split([' ', '.']).next().unwrap_or_default().to_lowercase();
            is_wanted = SECTIONS.contains(&name.as_str()) && !header.contains("://");
            kept.extend(is_wanted.then(|| format!("[{header}]\n")));
        } else if let Some((key, value)) = line.split_once('=')
            && is_wanted
            && KEYS.contains(&key.trim().to_lowercase().as_str())
        {
            kept += &format!("{} = {}\n", key.trim(), without_user(value.trim()));
        }
    }
    kept
}

fn without_user(value: &str) -> String {
    let value = value.split([' ', '?']).next().filter(|address| address.contains("://")).unwrap_or(value);
    match value.trim_matches('"').split_once("://") {
        Some((scheme, rest)) => format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or_default()),
        None => value.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_go_and_the_remote_stays() {
        let settings = "[core]\n\tbare = false\n\tsshCommand = ssh -i TOKEN\n\
            [remote \"origin\"]\n\turl = https://me:TOKEN@git.invalid/a.git?key=TOKEN\n\
            [http \"https://git.invalid/\"]\n\textraheader = TOKEN\n\
            [url \"https://TOKEN@git.invalid/\"]\n\tinsteadOf = x\n\
            [branch \"main\"]\n\tremote = https://TOKEN@git.invalid/b\n[credential] helper = TOKEN\n";
        let kept = without_credentials(settings);
        assert!(!kept.contains("TOKEN"), "{kept}");
        assert!(
            kept.contains("[remote \"origin\"]\nurl = https://git.invalid/a.git\n") && kept.contains("bare")
        );
    }
}
