//! The mounts that keep a program from the node's files. They exist in its namespace alone.

use std::{
    collections::BTreeSet,
    ffi::CStr,
    fs,
    os::{fd::OwnedFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use rustix::{
    fs::{
        AtFlags, CWD, Mode, OFlags, StatVfsMountFlags, StatxAttributes, StatxFlags, open, statvfs,
        statx,
    },
    io::Errno,
    mount::{
        MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_bind,
        mount_bind_recursive, mount_change, mount_remount, move_mount, open_tree,
    },
};

use crate::{narrowing::SCRATCH, plan::Plan};

const NULL_DEVICE: &str = "/dev/null";
const INERT: MountFlags = MountFlags::NOSUID
    .union(MountFlags::NODEV)
    .union(MountFlags::NOEXEC);

pub(super) struct Mounts {
    /// A copy of the whole tree, which lies under the data directory's cover.
    ///
    /// Linux refuses to move or remove a name that has a mount on it anywhere in the namespace. With that
    /// mount in the copy, the program meets no new boundary, and so can still rename files across it.
    backstage: OwnedFd,
    covered_directories: BTreeSet<PathBuf>,
}

impl Mounts {
    /// `home` is in the data directory, and stays in sight.
    pub(super) fn set_up(plan: &Plan, home: Option<&Path>, has_own_scratch: bool) -> Result<Self> {
        mount_change(
            "/",
            MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC,
        )?;
        mount_own_processes()?;
        let home = home.map(Window::onto).transpose()?;
        mount_bind_recursive("/", &plan.data_dir)?;
        let backstage = open(
            &plan.data_dir,
            OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        cover_directory(&plan.data_dir, home)?;
        let mut mounts = Self {
            backstage,
            covered_directories: [plan.data_dir.clone()].into(),
        };
        mounts.apply(plan)?;
        if has_own_scratch {
            mount(
                "scratch",
                SCRATCH,
                "tmpfs",
                MountFlags::NOSUID | MountFlags::NODEV,
                c"size=512m",
            )?;
        }
        Ok(mounts)
    }

    /// It leaves alone what is covered already, and uncovers nothing.
    pub(super) fn apply(&mut self, plan: &Plan) -> Result<()> {
        for path in &plan.pinned {
            unless_gone(path, self.pin(path))?;
        }
        for path in &plan.read_only {
            unless_gone(path, make_read_only(path))?;
        }
        for path in &plan.hidden {
            let hidden = self.hide(path);
            unless_gone(path, hidden)?;
        }
        Ok(())
    }

    fn pin(&self, path: &Path) -> std::io::Result<()> {
        let name = path.strip_prefix("/").unwrap_or(path);
        let found = statx(
            &self.backstage,
            name,
            AtFlags::SYMLINK_NOFOLLOW,
            StatxFlags::empty(),
        )?;
        if !found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT) {
            let itself = open_tree(
                &self.backstage,
                name,
                copying() | OpenTreeFlags::AT_SYMLINK_NOFOLLOW,
            )?;
            move_mount(
                itself,
                "",
                &self.backstage,
                name,
                MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH,
            )?;
        }
        Ok(())
    }

    fn hide(&mut self, path: &Path) -> std::io::Result<()> {
        let found = fs::metadata(path)?;
        if found.is_dir() {
            if !self.covered_directories.contains(path) || !is_read_only(path)? {
                cover_directory(path, None)?;
                self.covered_directories.insert(path.into());
            }
        } else if found.rdev() != fs::metadata(NULL_DEVICE)?.rdev() {
            // Where devices are not allowed, one cannot be opened, not even by root.
            mount_bind(NULL_DEVICE, path)?;
            mount_remount(path, MountFlags::BIND | MountFlags::RDONLY | INERT, "")?;
        }
        Ok(())
    }
}

/// A directory that shows through the cover of its parent.
struct Window<'a> {
    path: &'a Path,
    content: OwnedFd,
}

impl<'a> Window<'a> {
    fn onto(path: &'a Path) -> Result<Self> {
        fs::create_dir_all(path)?;
        let content = open_tree(CWD, path, copying())?;
        Ok(Self { path, content })
    }
}

/// It then looks empty, and takes no file.
fn cover_directory(path: &Path, window: Option<Window<'_>>) -> std::io::Result<()> {
    mount("hidden", path, "tmpfs", INERT, c"mode=755,size=4k")?;
    if let Some(Window { path, content }) = window {
        fs::create_dir(path)?;
        move_mount(
            content,
            "",
            CWD,
            path,
            MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH,
        )?;
    }
    Ok(mount_remount(
        path,
        MountFlags::BIND | MountFlags::RDONLY | INERT,
        "",
    )?)
}

fn make_read_only(path: &Path) -> std::io::Result<()> {
    if is_read_only(path)? {
        return Ok(());
    }
    // A namespace may not drop these from a mount that it has inherited.
    let inherited = statvfs(path)?.f_flag;
    let mut flags = MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV;
    flags.set(
        MountFlags::NOEXEC,
        inherited.contains(StatVfsMountFlags::NOEXEC),
    );
    mount_bind_recursive(path, path)?;
    Ok(mount_remount(path, flags, "")?)
}

fn is_read_only(path: &Path) -> std::io::Result<bool> {
    Ok(statvfs(path)?.f_flag.contains(StatVfsMountFlags::RDONLY))
}

/// Linux allows no new /proc where parts of the old one are masked, as by systemd or Docker. The old one
/// shows the node's command line, as it does to every user, and no way into its memory or its files.
fn mount_own_processes() -> Result<()> {
    match mount("proc", "/proc", "proc", INERT, None::<&CStr>) {
        Ok(()) | Err(Errno::PERM) => Ok(()),
        Err(error) => Err(error).context("/proc"),
    }
}

fn copying() -> OpenTreeFlags {
    OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE
}

/// What has gone since the plan was made is in the next plan, if it comes back.
fn unless_gone(path: &Path, outcome: std::io::Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| path.display().to_string()),
    }
}
