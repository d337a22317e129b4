//! A repository as a cell sees it: its current commit and its index, with no earlier commit and no private file.

use std::{
    collections::BTreeSet,
    io::{Seek, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use tempfile::TempDir;

/// How many bytes of one file, and of all together, git can show in a cell.
const MAX_FILE: u64 = 1 << 20;
const MAX_FILES: u64 = 64 << 20;

/// What a cell has of a folder of git's own. Any other entry can hold an earlier commit or its message.
const KEPT: [&str; 10] = [
    "HEAD",
    "index",
    "commondir",
    "gitdir",
    "config",
    "config.worktree",
    "info",
    "hooks",
    "worktrees",
    "modules",
];

pub fn is_kept(name: &str) -> bool {
    KEPT.contains(&name) || name.starts_with("sharedindex.")
}

/// A working tree that git knows.
pub struct Checkout {
    root: PathBuf,
    /// Git's folder for this working tree, and the one that it shares with the repository's other ones.
    pub own: PathBuf,
    pub common: PathBuf,
    /// Each file of the index, with the id of its content.
    pub index: Vec<(PathBuf, String)>,
}

pub struct Snapshot {
    /// Holds one pack of objects.
    pub objects: TempDir,
    /// The files to put in git's folders, with their texts.
    pub files: Vec<(PathBuf, String)>,
    /// Whether an index stands beside the pack, in which the files that a cell lacks do not count as deleted.
    pub has_index: bool,
}

/// What git prints, where it succeeds. A repository's settings can name programs, and these commands start none.
fn git(root: &Path, arguments: &[&str], input: &str) -> Option<String> {
    let mut stdin = tempfile::tempfile().ok()?;
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).ok()?;
    let mut git = Command::new(which::which_global("git").ok().filter(|git| git.is_absolute())?);
    // Inside a hook of git, variables name another repository.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("GIT_")) {
        git.env_remove(name);
    }
    git.envs([("GIT_ALLOW_PROTOCOL", "none"), ("GIT_NO_LAZY_FETCH", "1"), ("GIT_NO_REPLACE_OBJECTS", "1")]);
    git.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "-c", "safe.directory=*"]);
    let output = git.args(arguments).current_dir(root).stdin(stdin).stderr(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

impl Checkout {
    pub fn at(root: &Path) -> Option<Self> {
        let folders = git(root, &["rev-parse", "--git-dir", "--git-common-dir"], "")?;
        let mut folders = folders.lines().map(|folder| dunce::canonicalize(root.join(folder)).ok());
        let (own, common) = (folders.next()??, folders.next()??);
        let index = git(root, &["ls-files", "-z", "--stage"], "")?;
        Some(Self { root: root.into(), own, common, index: entries(root, &index, 1).collect() })
    }

    /// Every branch stands at the current commit, so that a hook can still name it.
    pub fn snapshot(&self, is_shown: impl Fn(&Path) -> bool) -> Option<Snapshot> {
        let ask = |arguments: &[&str]| git(&self.root, arguments, "");
        // A link would have git read another repository of the user's.
        let objects = self.common.join("objects");
        let commit = ask(&["rev-parse", "--verify", "HEAD"]).filter(|_| !objects.is_symlink());
        let head = ask(&["symbolic-ref", "HEAD"]).map(|branch| format!("ref: {branch}")).or(commit.clone())?;
        let (mut files, mut contents) = (vec![(self.own.join("HEAD"), head)], self.index.clone());
        let mut wanted = String::new();
        if let Some(commit) = commit {
            let names = ask(&["for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes"])?;
            let references = names.lines().map(|name| format!("{} {name}\n", commit.trim())).collect();
            files.extend([
                (self.common.join("packed-refs"), references),
                (self.common.join("shallow"), commit.clone()),
            ]);
            wanted = commit + &ask(&["rev-parse", "HEAD^{tree}"])?;
            let folders = ask(&["ls-tree", "-z", "-r", "-d", "HEAD"])?;
            wanted.extend(entries(&self.root, &folders, 2).map(|(_, id)| id + "\n"));
            contents.extend(entries(&self.root, &ask(&["ls-tree", "-z", "-r", "HEAD"])?, 2));
        }
        let is_borrowed = objects.is_symlink() || objects.join("info/alternates").exists();
        let shown = contents.iter().filter(|(path, _)| !is_borrowed && is_shown(path));
        let ids = BTreeSet::from_iter(shown.map(|(_, id)| format!("{id}\n")));
        let sizes = git(
            &self.root,
            &["cat-file", "--batch-check=%(objectname) %(objectsize)"],
            &String::from_iter(ids),
        )?;
        let sizes = sizes.lines().filter_map(|line| {
            line.split_once(' ').and_then(|(id, size)| Some((size.parse::<u64>().ok()?, id)))
        });
        let mut total = 0;
        for (size, id) in BTreeSet::from_iter(sizes) {
            total += size;
            wanted.extend((size <= MAX_FILE && total <= MAX_FILES).then(|| format!("{id}\n")));
        }
        let mut folder = tempfile::Builder::new();
        #[cfg(unix)]
        folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = folder.prefix("permatrix-commit-").tempdir().ok()?;
        self.pack(&wanted, folder.path())?;
        let hidden = self.index.iter().filter(|(path, _)| !is_shown(path));
        let hidden = hidden
            .filter_map(|(path, _)| Some(format!("{}\0", path.strip_prefix(&self.root).ok()?.display())));
        let has_index = self.pass_over(&String::from_iter(hidden), folder.path()).is_some();
        Some(Snapshot { objects: folder, files, has_index })
    }

    /// Copies the index, and tells the copy not to look for these files.
    fn pass_over(&self, files: &str, folder: &Path) -> Option<()> {
        (!files.is_empty()).then(|| std::fs::copy(self.own.join("index"), folder.join("index")))?.ok()?;
        git(
            folder,
            &["--git-dir=.", "--work-tree=.", "update-index", "-z", "--skip-worktree", "--stdin"],
            files,
        )?;
        std::fs::rename(folder.join("index"), folder.join("objects/pack/index")).ok()
    }

    /// Git makes a pack inside the repository first. So it is given a new one, which borrows the objects.
    fn pack(&self, ids: &str, folder: &Path) -> Option<()> {
        let format = git(&self.root, &["rev-parse", "--show-object-format"], "")?;
        git(folder, &["init", "--bare", "--template=", &format!("--object-format={}", format.trim())], "")?;
        let source = self.common.join("objects");
        std::fs::write(folder.join("objects/info/alternates"), source.as_os_str().as_encoded_bytes()).ok()?;
        git(
            folder,
            &["--git-dir=.", "pack-objects", "--window=0", "--compression=1", "objects/pack/pack"],
            ids,
        )
        .map(drop)
    }
}

/// The paths in a listing of git's, each with the field at this position. A submodule has no content here.
fn entries<'a>(
    root: &'a Path,
    listing: &'a str,
    field: usize,
) -> impl Iterator<Item = (PathBuf, String)> + 'a {
    listing.split('\0').filter(|entry| !entry.starts_with("160000")).filter_map(move |entry| {
        let (fields, path) = entry.split_once('\t')?;
        Some((root.join(path), fields.split(' ').nth(field)?.to_owned()))
    })
}
