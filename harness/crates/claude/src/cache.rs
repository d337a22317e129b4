//! The cache of downloaded versions of the agent.

use std::{
    fs::{self, File},
    io,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use permatrix_scenario::notice::notice;
use semver::Version;
use sha2::{Digest, Sha256};

use crate::{cache_limit, npm, releases};

/// The file beside a binary that holds its digest as it was downloaded.
const RECEIPT: &str = "sha256";

/// How the folder of a download begins.
const UNFINISHED: &str = ".download";

const BINARY: &str = if cfg!(windows) { "claude.exe" } else { "claude" };

#[derive(Clone)]
pub struct Cache {
    root: PathBuf,
    limit: ByteSize,
}

impl Cache {
    pub fn open() -> anyhow::Result<Self> {
        let chosen = std::env::var_os("PERMATRIX_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
        let root = chosen.or_else(|| Some(dirs::cache_dir()?.join("permatrix")));
        Ok(Self {
            root: std::path::absolute(root.context("there is no cache folder; set PERMATRIX_CACHE")?)?,
            limit: cache_limit::read()?,
        })
    }

    pub fn folder(&self) -> PathBuf {
        self.root.join("agents")
    }

    fn folder_of(&self, version: &Version) -> PathBuf {
        self.folder().join(version.to_string())
    }

    pub fn binary(&self, version: &Version) -> PathBuf {
        self.folder_of(version).join(program_name(version))
    }

    pub fn installed(&self) -> Vec<Version> {
        let names =
            fs::read_dir(self.folder()).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let mut versions: Vec<_> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
        versions.retain(|version| self.binary(version).is_file());
        versions.sort();
        versions
    }

    /// Whether the binary is as it was downloaded.
    pub fn is_intact(&self, version: &Version) -> bool {
        let binary = self.binary(version);
        let receipt = fs::read_to_string(binary.with_file_name(RECEIPT));
        receipt.is_ok_and(|receipt| self.digest(&binary).is_ok_and(|digest| digest == receipt))
    }

    /// No process drops the version while the result is held. None in a cache that cannot be written.
    pub async fn hold(&self, version: &Version) -> Option<File> {
        self.lock(&use_lock(version), File::lock_shared).await.ok()
    }

    /// Takes the version out of the size limit's reach.
    pub fn keep_for_good(&self, version: &Version) -> io::Result<()> {
        cache_limit::keep(&self.folder_of(version))
    }

    /// Drops versions until the cache fits its limit, or only those are left that are held or kept for good.
    fn trim(&self) {
        let mut versions = self.installed();
        versions.sort_by_cached_key(|version| cache_limit::last_use(&self.folder_of(version)));
        let sizes: Vec<_> =
            versions.iter().map(|version| cache_limit::size(&self.folder_of(version))).collect();
        let mut total: u64 = sizes.iter().sum();
        for (version, size) in versions.iter().zip(sizes) {
            if total > self.limit.as_u64() && self.try_to_drop(version) {
                total -= size;
                let limit = self.limit.display().si();
                notice(&format!("Dropped Claude Code {version} from the cache, which is over {limit}."));
            }
        }
    }

    fn try_to_drop(&self, version: &Version) -> bool {
        let folder = self.folder_of(version);
        let lock = self.lock_file(&use_lock(version)).ok().filter(|lock| lock.try_lock().is_ok());
        // The binary goes first, so that no other process takes a folder that is half gone for a version.
        lock.is_some()
            && !cache_limit::is_kept(&folder)
            && fs::remove_file(self.binary(version)).and_then(|()| fs::remove_dir_all(folder)).is_ok()
    }

    /// Downloads the version unless it is here and undamaged. A second caller waits for the first.
    /// The caller must `hold` it already.
    pub async fn install(&self, version: &Version) -> anyhow::Result<PathBuf> {
        releases::require_supported(version)?;
        self.remove_unfinished();
        if !self.is_intact(version) {
            let _lock = self.lock(&version.to_string(), File::lock).await?;
            if !self.is_intact(version) {
                self.download(version).await?;
            }
        }
        cache_limit::note_use(&self.folder_of(version));
        self.trim();
        Ok(self.binary(version))
    }

    async fn download(&self, version: &Version) -> anyhow::Result<()> {
        let folder = self.folder_of(version);
        if self.binary(version).exists() {
            notice(&format!("The cached copy of Claude Code {version} is damaged."));
        }
        notice(&format!("Downloading Claude Code {version} with npm"));
        let _in_use = self.lock("unfinished", File::lock_shared).await?;
        let scratch = tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(self.folder())?;
        let [archive, unpacked] = ["archive", "unpacked"].map(|name| scratch.path().join(name));
        [&archive, &unpacked].into_iter().try_for_each(fs::create_dir)?;
        npm::pack(version, scratch.path(), &archive)
            .await
            .with_context(|| format!("cannot download Claude Code {version}"))?;
        unpack(&archive, &unpacked, version).context("cannot unpack the download")?;
        fs::write(unpacked.join(RECEIPT), sha256(&unpacked.join(program_name(version)))?)?;
        // The replacement of a damaged copy is kept as that was.
        if cache_limit::is_kept(&folder) {
            cache_limit::keep(&unpacked)?;
        }
        if folder.exists() {
            fs::rename(&folder, scratch.path().join("replaced"))?;
        }
        Ok(fs::rename(unpacked, folder)?)
    }

    /// Deletes what killed downloads have left, unless a download is under way.
    pub fn remove_unfinished(&self) {
        let entries = fs::read_dir(self.folder()).into_iter().flatten().flatten();
        let left: Vec<_> =
            entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(UNFINISHED)).collect();
        if !left.is_empty()
            && let Ok(lock) = self.lock_file("unfinished")
            && lock.try_lock().is_ok()
        {
            // What cannot be deleted only takes up room.
            left.iter().for_each(|entry| drop(fs::remove_dir_all(entry.path())));
        }
    }

    /// Returns false where the version was not here.
    pub async fn remove(&self, version: &Version) -> anyhow::Result<bool> {
        let present = self.binary(version).is_file();
        if present {
            let _lock = self.lock(&version.to_string(), File::lock).await?;
            fs::remove_dir_all(self.folder_of(version))?;
        }
        Ok(present)
    }

    fn lock_file(&self, name: &str) -> io::Result<File> {
        fs::create_dir_all(self.folder())
            .and_then(|()| File::create(self.folder().join(format!(".{name}.lock"))))
    }

    async fn lock(&self, name: &str, take: fn(&File) -> io::Result<()>) -> anyhow::Result<File> {
        let file = self.lock_file(name).with_context(|| {
            format!("cannot write to {}; set PERMATRIX_CACHE to another folder", self.root.display())
        })?;
        Ok(tokio::task::spawn_blocking(move || take(&file).map(|()| file)).await??)
    }

    /// A file's SHA-256, remembered while its size and time stay the same: an agent weighs 300 MB.
    pub fn digest(&self, path: &Path) -> io::Result<String> {
        let metadata = fs::metadata(path)?;
        let key = Sha256::digest(format!("{path:?} {} {:?}", metadata.len(), metadata.modified()?));
        let note = self.root.join("digests").join(format!("{key:x}"));
        if let Some(digest) = fs::read_to_string(&note).ok().filter(|digest| digest.len() == 64) {
            return Ok(digest);
        }
        let digest = sha256(path)?;
        // A cache that cannot be written only costs time.
        let _ = fs::create_dir_all(self.root.join("digests")).and_then(|()| fs::write(note, &digest));
        Ok(digest)
    }
}

/// The name of the lock that every user of a version shares.
fn use_lock(version: &Version) -> String {
    format!("{version}.use")
}

fn sha256(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

fn program_name(version: &Version) -> &'static str {
    if releases::is_script(version) { releases::SCRIPT } else { BINARY }
}

/// Takes the agent out of the one archive in `folder`. A script needs the other files of its package too.
fn unpack(folder: &Path, destination: &Path, version: &Version) -> anyhow::Result<()> {
    let archive = fs::read_dir(folder)?.next().context("npm wrote no archive")??.path();
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(File::open(archive)?));
    for entry in archive.entries()? {
        let mut entry = entry?;
        let name: PathBuf = entry.path()?.components().skip(1).collect();
        let is_wanted = name == Path::new(BINARY) || releases::is_script(version);
        let stays_inside = name.components().all(|part| matches!(part, Component::Normal(_)));
        if is_wanted && stays_inside && entry.header().entry_type().is_file() {
            let (path, mut options) = (destination.join(name), File::options());
            path.parent().map(fs::create_dir_all).transpose()?;
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o755);
            let written = io::copy(&mut entry, &mut options.write(true).create_new(true).open(path)?)?;
            ensure!(written == entry.size(), "the archive is truncated");
        }
    }
    let name = program_name(version);
    ensure!(destination.join(name).is_file(), "the package holds no {name}");
    Ok(())
}
