//! Where a login is kept.

use std::{path::PathBuf, sync::Arc};

use tenzro_access::{People, PersonId};
use tenzro_primitives::Digest;

#[derive(Clone)]
pub(super) enum Vault {
    /// A secret file, which a command can write while the node runs.
    File(PathBuf),
    /// An encrypted row of the database.
    Person {
        people: Arc<People>,
        person: PersonId,
        server: Digest,
    },
}

impl Vault {
    pub(super) fn read(&self) -> Option<Vec<u8>> {
        match self {
            Self::File(path) => std::fs::read(path).ok(),
            Self::Person {
                people,
                person,
                server,
            } => people.login(*person, *server).ok()?,
        }
    }

    pub(super) fn write(&self, login: Vec<u8>) -> Result<(), String> {
        match self {
            Self::File(path) => tenzro_identity::replace_durably(path, &login)
                .map_err(|error| format!("{}: {error}", path.display())),
            Self::Person {
                people,
                person,
                server,
            } => people
                .put_login(*person, *server, login)
                .map_err(|error| error.to_string()),
        }
    }
}
