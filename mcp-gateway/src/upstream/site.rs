//! What all lanes to one server have in common.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use tenzro_access::{PersonId, Seat};
use tokio::sync::Semaphore;

use super::host::Host;
use crate::{
    Login,
    config::Server,
    protocol::primitive::Primitive,
    wire::{error::UpstreamError, message::Note, object::Object, pool::Pool},
};

/// Of one server. Hundreds of programs that start at once would all be late.
const MAX_STARTS_AT_ONCE: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum UpstreamStatus {
    Starting,
    Up,
    /// Each person has their own connection to it.
    Personal,
    Down {
        reason: String,
    },
}

/// What all lanes to a server have in common.
pub(crate) struct Site {
    pub(crate) name: String,
    pub(crate) server: Server,
    pub(super) host: Arc<Host>,
    pub(super) pool: OnceLock<Result<Arc<Pool>, UpstreamError>>,
    pub(super) login: Option<Login>,
    pub(super) starts: Semaphore,
    /// Each process holds a clone.
    pub(super) processes: Arc<()>,
}

impl Site {
    pub(super) fn new(name: &str, server: &Server, host: &Arc<Host>) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            server: server.clone(),
            host: host.clone(),
            pool: OnceLock::new(),
            login: server.url().map(|url| Login::new(&host.logins, url)),
            starts: Semaphore::new(MAX_STARTS_AT_ONCE),
            processes: Arc::default(),
        })
    }

    /// Not a tool that the configuration switches off, nor one whose name the node keeps for itself.
    pub(crate) fn serves(&self, primitive: Primitive, key: &str) -> bool {
        !primitive.is_reserved(key)
            && (primitive != Primitive::Tools || self.server.tools.is_on(key))
    }

    /// `None` unless each person has their own.
    pub(crate) fn login_of(&self, person: PersonId) -> Option<Arc<Login>> {
        self.server.personal_login.as_ref()?;
        Some(self.host.login_of(person, self.server.url()?))
    }

    /// A person has connected their account, so this seat has other tools now.
    pub(crate) fn tell_of_login(&self, seat: Seat) {
        for method in Note::LIST_CHANGES {
            self.host.audience.publish(
                Some(&self.name),
                Some(seat),
                &Note::new(method, Object::default()),
            );
        }
    }

    /// What the server is told of a client's capabilities.
    pub(super) fn offered(&self, capabilities: &Object) -> Object {
        let mut offered = capabilities.clone();
        offered.retain(|name, _| name != "roots" || self.server.roots != Some(false));
        offered
    }
}
