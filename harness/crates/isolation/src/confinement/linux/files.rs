//! The limits on files, as Landlock rules.

use std::{fs, path::Path};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::fs::{FileType, Mode, OFlags, fstat, open};

use super::{SIGNALS, TRUNCATION};
use crate::confinement::limits::{DEVICES, Limits, Visibility};

struct Rules<'a> {
    limits: &'a Limits,
    ruleset: RulesetCreated,
    abi: ABI,
}

pub fn restrict(limits: &Limits, abi: u32) -> anyhow::Result<()> {
    let for_files = if abi >= TRUNCATION { ABI::V3 } else { ABI::V2 };
    let all = AccessFs::from_all(for_files);
    let mut ruleset =
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(all)?;
    if abi >= SIGNALS {
        ruleset = ruleset.scope(Scope::Signal)?;
    }
    let mut rules = Rules { limits, ruleset: ruleset.create()?, abi: for_files };
    for (path, _) in limits.paths.iter().filter(|&(_, &visibility)| visibility == Visibility::Shown) {
        rules.show(path)?;
    }
    for device in DEVICES.into_iter().flat_map(fs::canonicalize) {
        rules.grant(&device, all)?;
    }
    limits.writable.iter().try_for_each(|folder| rules.grant(folder, all))?;
    rules.ruleset.restrict_self()?;
    Ok(())
}

impl Rules<'_> {
    /// Landlock only grants. So a folder with an exception in it is granted entry by entry.
    fn show(&mut self, path: &Path) -> anyhow::Result<()> {
        let paths = &self.limits.paths;
        let inside = paths.range(path.to_owned()..).take_while(|(other, _)| other.starts_with(path));
        let has = |wanted| inside.clone().any(|(_, &visibility)| visibility == wanted);
        if !has(Visibility::Hidden) {
            if !has(Visibility::LeftOut) {
                return self.grant(path, AccessFs::from_read(self.abi));
            }
            self.grant(path, AccessFs::ReadDir.into())?;
        }
        let entries = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
        entries.filter(|entry| !paths.contains_key(entry)).try_for_each(|entry| self.show(&entry))
    }

    /// A link is passed over: what it leads to has a rule of its own, or must have none.
    fn grant(&mut self, path: &Path, access: BitFlags<AccessFs>) -> anyhow::Result<()> {
        let Ok(file) = open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()) else {
            return Ok(());
        };
        let access = match FileType::from_raw_mode(fstat(&file)?.st_mode) {
            FileType::Directory => access,
            FileType::RegularFile | FileType::CharacterDevice => access & AccessFs::from_file(self.abi),
            _ => BitFlags::empty(),
        };
        if !access.is_empty() {
            (&mut self.ruleset).add_rule(PathBeneath::new(file, access))?;
        }
        Ok(())
    }
}
