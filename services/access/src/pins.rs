//! Holds a tool against the digest that Terms have pinned for it.

use std::sync::Arc;

use quick_cache::sync::Cache;
use tenzro_audit::{Event, Violation};
use tenzro_primitives::Digest;

use crate::{
    error::AccessError,
    logs::Logs,
    mandate::{Definition, Mandate},
    notice::Notice,
    notices::Notices,
    setup::Setup,
};

/// A tool that changes with every listing must not fill the memory. A change that is forgotten is noted anew.
const MAX_VIOLATIONS_REMEMBERED: usize = 100_000;

pub struct Pins {
    setup: Arc<Setup>,
    logs: Arc<Logs>,
    notices: Arc<Notices>,
    /// The changes that have their entry since the start.
    violations: Cache<Digest, ()>,
}

impl Pins {
    pub(crate) fn new(setup: &Arc<Setup>, logs: &Arc<Logs>, notices: &Arc<Notices>) -> Arc<Self> {
        Arc::new(Self {
            violations: Cache::new(MAX_VIOLATIONS_REMEMBERED),
            setup: setup.clone(),
            logs: logs.clone(),
            notices: notices.clone(),
        })
    }

    /// Whether the tool is as it was pinned, if its server was. The first sight of each change gets an entry and a notice.
    pub async fn check(
        &self,
        mandate: &Mandate,
        upstream: &str,
        tool: &str,
        definition: &Definition,
    ) -> Result<bool, AccessError> {
        let (Some(pinned), found) = (mandate.terms().pin(upstream, tool), definition.digest())
        else {
            return Ok(!mandate.terms().pins_server(upstream));
        };
        match definition {
            Definition::Unknown => return Ok(false),
            Definition::Listed(text) if found == Some(pinned) => {
                return Ok(self
                    .setup
                    .store
                    .definitions
                    .keep(pinned, text.get())
                    .map(|()| true)?);
            }
            _ => {}
        }
        let agent_did = mandate.agent;
        let violation = Violation::Pin {
            upstream: upstream.into(),
            tool: tool.into(),
            pinned,
            found,
        };
        let sighting = Digest::of(&parity_scale_codec::Encode::encode(&(
            agent_did, &violation,
        )));
        // Whoever comes meanwhile waits for the guard, and takes over if the entry fails.
        if let Err(first_sight) = self.violations.get_value_or_guard_async(&sighting).await {
            self.logs
                .record(agent_did, Event::Violation(violation))
                .await?;
            _ = first_sight.insert(());
            self.notices.notify(Notice::PinChanged {
                agent_did,
                upstream: upstream.into(),
                tool: tool.into(),
                pinned,
                found,
            });
        }
        Ok(false)
    }
}
