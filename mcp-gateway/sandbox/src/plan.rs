//! From the paths to protect, to the files and directories that they lead to now.

use std::{
    collections::BTreeSet,
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
/// Whoever can write there can kill or freeze the node.
const CONTROL_GROUPS: &str = "/sys/fs/cgroup";

/// All paths are absolute. One that leads nowhere is protected once it exists.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Protected {
    /// It has to exist.
    pub data_dir: PathBuf,
    /// Neither read nor changed.
    pub hidden: Vec<PathBuf>,
    pub read_only: Vec<PathBuf>,
}

/// Its paths have no links in them.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    #[serde(skip)]
    pub(crate) protected: Protected,
    #[serde(skip)]
    versions: Vec<Option<Version>>,
    pub(crate) data_dir: PathBuf,
    pub(crate) hidden: BTreeSet<PathBuf>,
    pub(crate) read_only: BTreeSet<PathBuf>,
    /// The directories and links on the way to the others. Whoever moves one can put a file of their own at a protected path.
    pub(crate) pinned: BTreeSet<PathBuf>,
}

#[derive(PartialEq)]
struct Version {
    device: u64,
    inode: u64,
    /// Of a file. A new one can get the inode of the one that it replaces.
    changed: Option<(i64, i64)>,
}

impl Plan {
    pub(crate) fn new(protected: Protected) -> Self {
        let versions = protected.versions().collect();
        let mut pinned = BTreeSet::new();
        let mut resolve = |path: &PathBuf| {
            note_way_to(path, MAX_LINKS, &mut pinned);
            path.canonicalize().ok()
        };
        let data_dir = resolve(&protected.data_dir).unwrap_or_else(|| protected.data_dir.clone());
        let mut hidden: BTreeSet<PathBuf> =
            protected.hidden.iter().filter_map(&mut resolve).collect();
        let mut read_only: BTreeSet<PathBuf> = protected
            .read_only
            .iter()
            .filter_map(&mut resolve)
            .collect();
        hidden.extend(own_disks());
        read_only.extend(Path::new(CONTROL_GROUPS).canonicalize());

        hidden.insert(data_dir.clone());
        let outer = hidden.clone();
        let is_in_sight =
            |path: &PathBuf| !path.ancestors().skip(1).any(|above| outer.contains(above));
        hidden.retain(is_in_sight);
        read_only.retain(|path| is_in_sight(path) && !hidden.contains(path));
        pinned.retain(|path| is_in_sight(path) && !path.starts_with("/proc"));
        Self {
            data_dir: hidden
                .iter()
                .find(|above| data_dir.starts_with(above))
                .cloned()
                .unwrap_or(data_dir),
            protected,
            versions,
            hidden,
            read_only,
            pinned,
        }
    }

    pub(crate) fn is_current(&self) -> bool {
        self.protected
            .versions()
            .zip(&self.versions)
            .all(|(now, then)| now == *then)
    }
}

impl Protected {
    fn versions(&self) -> impl Iterator<Item = Option<Version>> {
        self.hidden.iter().chain(&self.read_only).map(|path| {
            let found = path.metadata().ok()?;
            Some(Version {
                device: found.dev(),
                inode: found.ino(),
                changed: found.is_file().then(|| (found.ctime(), found.ctime_nsec())),
            })
        })
    }
}

/// Notes each directory and each link that the system passes to get to `path`.
fn note_way_to(path: &Path, links_left: usize, way: &mut BTreeSet<PathBuf>) {
    for step in path.ancestors() {
        let parent = step.parent().and_then(|parent| parent.canonicalize().ok());
        let (Some(parent), Some(name)) = (parent, step.file_name()) else {
            continue;
        };
        let place = parent.join(name);
        let target = place.read_link().ok();
        let is_new = (target.is_some() || place.is_dir()) && way.insert(place);
        if let Some(target) = target.filter(|_| is_new && links_left > 0) {
            note_way_to(&parent.join(target), links_left - 1, way);
        }
    }
}

/// Root owns the disks, and could read any file from them.
fn own_disks() -> impl Iterator<Item = PathBuf> {
    let is_root = rustix::process::geteuid().is_root();
    let devices = Path::new("/dev").read_dir().ok().filter(|_| is_root);
    devices
        .into_iter()
        .flatten()
        .flatten()
        .filter(|device| device.file_type().is_ok_and(|kind| kind.is_block_device()))
        .map(|device| device.path())
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn a_path_through_links_pins_each_link_and_hides_the_file_at_its_end() {
        let directory = tempfile::tempdir().unwrap();
        let top = directory.path().canonicalize().unwrap();
        for name in ["data/keys", "archive", "live"] {
            fs::create_dir_all(top.join(name)).unwrap();
        }
        fs::write(top.join("archive/key1.pem"), "").unwrap();
        symlink("../archive/key1.pem", top.join("live/key.pem")).unwrap();
        let plan = Plan::new(Protected {
            data_dir: top.join("data"),
            hidden: ["live/key.pem", "data/keys", "missing"]
                .map(|name| top.join(name))
                .into(),
            read_only: Vec::new(),
        });

        let below = |paths: &BTreeSet<PathBuf>| -> Vec<PathBuf> {
            paths
                .iter()
                .filter_map(|path| Some(path.strip_prefix(&top).ok()?.into()))
                .collect()
        };
        assert_eq!(
            below(&plan.hidden),
            ["archive/key1.pem", "data"].map(PathBuf::from)
        );
        assert_eq!(
            below(&plan.pinned),
            ["", "archive", "data", "live", "live/key.pem"].map(PathBuf::from)
        );
        assert!(plan.is_current());
        fs::write(top.join("missing"), "").unwrap();
        assert!(!plan.is_current());
    }
}
