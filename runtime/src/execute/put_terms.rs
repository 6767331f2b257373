//! A root creates an agent, or gives it new Terms.

use tenzro_primitives::Did;

use super::{Context, Overlay, TransactionError};
use crate::{
    Terms, TransactionId,
    state::{Lists, NamedNode, State, TermsRecord, keys},
};

/// Each of them adds its registration to the packs of the agent and of its root.
const MAX_NODES_EVER: usize = 256;

pub(super) fn put_terms(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    root: Did,
    terms: &Terms,
    approval: TransactionId,
) -> Result<(), TransactionError> {
    terms.validate()?;
    if terms.need_format_2() {
        context.require_version_2()?;
    }
    if terms.root_did != root {
        return Err(TransactionError::NotTheRoot);
    }
    let agent = terms.agent_did();
    // Otherwise whoever founded a pool of that name later would serve the agent.
    for &pool in terms
        .nodes
        .iter()
        .filter(|named| context.guards_money() && named.is_pool())
    {
        state
            .get(keys::Pool { pool })?
            .ok_or(TransactionError::UnknownPool(pool))?;
    }
    if state.halts(agent)?.revoked {
        return Err(TransactionError::AgentRevoked(agent));
    }
    let mut lists = with_nodes(context, state, agent, terms)?;
    lists.terms_versions += 1;
    if terms.version != lists.terms_versions {
        return Err(TransactionError::TermsVersion {
            agent,
            expected: lists.terms_versions,
            found: terms.version,
        });
    }
    state.put(keys::Lists { subject: agent }, lists);
    // The nodes that serve a root's agents keep its admin log too.
    state.put(
        keys::Lists { subject: root },
        with_nodes(context, state, root, terms)?,
    );
    if terms.version == 1 {
        let mut account = state
            .get(keys::Account { owner: root })?
            .unwrap_or_default();
        state.put(
            keys::RootAgent {
                root,
                index: account.agents,
            },
            agent,
        );
        account.agents += 1;
        state.put(keys::Account { owner: root }, account);
    }
    let record = TermsRecord {
        terms: terms.clone(),
        approval_digest: approval.0,
        height: context.height,
        time: context.time,
    };
    state.put(
        keys::Terms {
            agent,
            version: terms.version,
        },
        record,
    );
    Ok(())
}

fn with_nodes(
    context: &Context,
    state: &impl State,
    subject: Did,
    terms: &Terms,
) -> Result<Lists, TransactionError> {
    let mut lists = state.get(keys::Lists { subject })?.unwrap_or_default();
    for &node in &terms.nodes {
        if lists.named(node).is_none() {
            lists.nodes.push(NamedNode {
                node,
                since: context.time,
            });
        }
    }
    (lists.nodes.len() <= MAX_NODES_EVER)
        .then_some(lists)
        .ok_or(TransactionError::TooManyNodes(MAX_NODES_EVER))
}
