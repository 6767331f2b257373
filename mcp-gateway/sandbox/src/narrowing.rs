//! A sandbox that is narrower than the default, and what a program needs in order to start in one.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Program;

const SYSTEM: [&str; 13] = [
    "/bin",
    "/dev",
    "/etc",
    "/etc/resolv.conf",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/opt",
    "/proc",
    "/sbin",
    "/sys",
    "/usr",
];
/// In a narrowed sandbox it is the program's own, and its `TMPDIR`.
pub(crate) const SCRATCH: &str = "/dev/shm";
const ALWAYS_WRITABLE: [&str; 3] = ["/dev/null", "/dev/zero", SCRATCH];

/// The default narrows nothing. A relative path starts from the program's directory.
#[derive(Clone, PartialEq)]
pub struct Narrowing {
    /// With this, the program reads nothing else but the system, itself and `write`.
    pub read: Option<Vec<PathBuf>>,
    /// With this or `read`, the program writes nothing else.
    pub write: Option<Vec<PathBuf>>,
    pub has_network: bool,
}

/// All that a narrowed program may reach, each with what lies beneath it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reach {
    pub(crate) read: Vec<PathBuf>,
    pub(crate) write: Vec<PathBuf>,
}

/// What a program that fetches and starts a package uses of the home directory.
struct Launcher {
    settings: &'static [&'static str],
    cache: &'static [&'static str],
    /// The variable that has it make do with its cache.
    offline: &'static str,
}

impl Default for Narrowing {
    fn default() -> Self {
        Self {
            read: None,
            write: None,
            has_network: true,
        }
    }
}

impl Narrowing {
    /// A path of `read` or `write` that leads nowhere, which would grant nothing.
    pub(crate) fn missing_path(&self, program: &Program) -> Option<PathBuf> {
        let named = self.read.iter().chain(&self.write).flatten();
        named
            .map(|path| program.directory.join(path))
            .find(|path| !path.exists())
    }

    /// `None` if files are not narrowed.
    pub(crate) fn reach(&self, program: &Program) -> Option<Reach> {
        self.read.as_ref().or(self.write.as_ref())?;
        let named = |paths: &[PathBuf]| -> Vec<PathBuf> {
            paths
                .iter()
                .map(|path| program.directory.join(path))
                .collect()
        };
        let mut reach = Reach {
            read: self.read.as_deref().map_or_else(|| vec!["/".into()], named),
            write: self.write.as_deref().map(named).unwrap_or_default(),
        };
        reach.read.extend(SYSTEM.map(PathBuf::from));
        reach.read.extend(installations(program));
        reach.read.extend(scripts(program));
        reach.write.extend(ALWAYS_WRITABLE.map(PathBuf::from));
        if let (Some(launcher), Some(home)) = (Launcher::of(program), program.variable("HOME")) {
            let in_home = |name: &&str| Path::new(home).join(name);
            reach.read.extend(launcher.settings.iter().map(in_home));
            for cache in launcher.cache.iter().map(in_home) {
                // Only what exists can be granted. Without its cache, the launcher says what it lacks.
                _ = std::fs::create_dir_all(&cache);
                reach.write.push(cache);
            }
        }
        Some(reach)
    }

    /// The program, with the variables that suit this sandbox.
    pub(crate) fn adapt(&self, program: &Program) -> Program {
        let mut adapted = program.clone();
        if self.read.is_some() || self.write.is_some() {
            adapted.env.push(("TMPDIR".into(), SCRATCH.into()));
        }
        if let Some(launcher) = Launcher::of(program).filter(|_| !self.has_network) {
            adapted.env.push((launcher.offline.into(), "true".into()));
        }
        adapted
    }
}

impl Launcher {
    fn of(program: &Program) -> Option<Self> {
        match Path::new(&program.command).file_name()?.to_str()? {
            "npx" => Some(Self {
                settings: &[".npmrc"],
                cache: &[".npm"],
                offline: "npm_config_offline",
            }),
            "uvx" => Some(Self {
                settings: &[".config/uv"],
                cache: &[".cache/uv", ".local/share/uv"],
                offline: "UV_OFFLINE",
            }),
            _ => None,
        }
    }
}

/// Where the executable is installed, as it is named and as its links lead: a virtual environment, say, and its Python.
fn installations(program: &Program) -> Vec<PathBuf> {
    let named = program.executable();
    let real = named.as_ref().and_then(|path| path.canonicalize().ok());
    let mut parts = Vec::new();
    for executable in named.into_iter().chain(real) {
        if let Some(bin) = executable
            .parent()
            .filter(|directory| directory.ends_with("bin"))
        {
            let siblings = ["bin", "lib", "lib64", "libexec", "ssl", "pyvenv.cfg"];
            parts.extend(siblings.map(|name| bin.with_file_name(name)));
        }
        parts.push(with_its_packages(executable));
    }
    parts
}

/// The arguments that are files. A directory is what `read` and `write` are there to narrow.
fn scripts(program: &Program) -> impl Iterator<Item = PathBuf> {
    let paths = program
        .args
        .iter()
        .map(|argument| program.directory.join(argument));
    paths.filter(|path| path.is_file()).map(with_its_packages)
}

fn with_its_packages(file: PathBuf) -> PathBuf {
    let outermost = file
        .ancestors()
        .filter(|above| above.ends_with("node_modules"))
        .last();
    outermost.map_or_else(|| file.clone(), PathBuf::from)
}
