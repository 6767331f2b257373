//! For whom an agent acts, where it is not for itself.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tenzro_audit::Particulars;
use tenzro_primitives::Digest;
use tenzro_runtime::Workload;
use tenzro_store::{PersonId, Vouched};

/// As a token says it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Behalf {
    Person(SignedInPerson),
    Workload(Workload),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignedInPerson {
    pub id: PersonId,
    /// The node as this person reaches it.
    pub base_url: String,
    /// The digest of what the provider said. A long list of groups would not fit a header.
    pub(crate) vouched: Digest,
    /// What entries call their client.
    pub(crate) client: String,
}

/// The same, as a decision needs it.
pub(crate) struct Acting {
    pub(crate) person: Option<Arc<Vouched>>,
    pub(crate) client: String,
    /// Whether the agent's Terms name them.
    pub(crate) is_named: bool,
    pub(crate) is_stopped: bool,
}

impl Acting {
    pub(crate) fn name_in(&self, particulars: &mut Particulars) {
        particulars.name_client(&self.client);
        if let Some(vouched) = &self.person {
            particulars.name_person(&vouched.person);
        }
    }
}
