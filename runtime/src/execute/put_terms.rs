//! A root creates an agent, or gives it new Terms.

use tenzro_primitives::Did;

use super::{Context, Overlay, TransactionError};
use crate::{
    Terms, TransactionId,
    state::{NamedNode, State, TermsRecord, keys},
};

/// Each of them adds its registration to the agent's packs.
const MAX_NODES_EVER: usize = 256;

pub(super) fn put_terms(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    sender: Did,
    terms: &Terms,
    approval: TransactionId,
) -> Result<(), TransactionError> {
    terms.validate()?;
    if terms.root_did != sender {
        return Err(TransactionError::NotTheRoot);
    }
    let agent = terms.agent_did();
    let mut record = state.get(keys::Agent { agent })?.unwrap_or_default();
    record.terms_versions += 1;
    if terms.version != record.terms_versions {
        return Err(TransactionError::TermsVersion {
            agent,
            expected: record.terms_versions,
            found: terms.version,
        });
    }
    for &node in &terms.nodes {
        if record.named(node).is_none() {
            record.nodes.push(NamedNode {
                node,
                since: context.time,
            });
        }
    }
    if record.nodes.len() > MAX_NODES_EVER {
        return Err(TransactionError::TooManyNodes(MAX_NODES_EVER));
    }
    state.put(keys::Agent { agent }, record);
    if terms.version == 1 {
        let mut account = state
            .get(keys::Account { owner: sender })?
            .unwrap_or_default();
        state.put(
            keys::RootAgent {
                root: sender,
                index: account.agents,
            },
            agent,
        );
        account.agents += 1;
        state.put(keys::Account { owner: sender }, account);
    }
    state.put(
        keys::Terms {
            agent,
            version: terms.version,
        },
        TermsRecord {
            terms: terms.clone(),
            approval_digest: approval.0,
            height: context.height,
            time: context.time,
        },
    );
    Ok(())
}
