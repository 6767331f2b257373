//! Revoking tokens and client secrets. What revokes nothing is an error.

use std::sync::Arc;

use tenzro_audit::{Event, Particulars, TokenAction};
use tenzro_primitives::{Did, Digest};
use tokio::task::block_in_place;

use crate::{AccessError, logs::Logs, setup::Setup, tenancy::Tenancy, token::Tokens};

pub struct Revocations {
    setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,
    logs: Arc<Logs>,
    tokens: Arc<Tokens>,
}

impl Revocations {
    pub(crate) fn new(
        setup: &Arc<Setup>,
        tenancy: &Arc<Tenancy>,
        logs: &Arc<Logs>,
        tokens: &Arc<Tokens>,
    ) -> Arc<Self> {
        Arc::new(Self {
            setup: setup.clone(),
            tenancy: tenancy.clone(),
            logs: logs.clone(),
            tokens: tokens.clone(),
        })
    }

    /// Revokes one token or client secret, or all of the agent's so far.
    pub async fn revoke(
        &self,
        agent: Did,
        token_id: Option<Digest>,
        by: Did,
    ) -> Result<(), AccessError> {
        let store = &self.setup.store;
        if !self.tenancy.keeps_log_of(agent)? {
            return Err(AccessError::NeverServed(agent));
        }
        let action = match token_id {
            Some(token_id) if !self.has_issued(agent, token_id)? => {
                return Err(AccessError::UnknownToken(agent));
            }
            Some(token_id) => {
                store.agents.revoke_token(agent, token_id)?;
                TokenAction::Revoked { token_id, by }
            }
            None => {
                let lowest = self.lowest_new_generation();
                store.agents.edit(agent, |local| {
                    local.token_generation = lowest.max(local.token_generation + 1)
                })?;
                TokenAction::RevokedAll { by }
            }
        };
        self.logs
            .record_if_possible(agent, Event::TokenAction(action), Particulars::default())
            .await;
        self.setup.secure().await
    }

    /// Whoever holds a token may revoke it. One that is not good needs no revoking.
    pub async fn revoke_held(&self, token: &str) -> Result<(), AccessError> {
        let claims = match self.tokens.live_claims(token) {
            Ok(claims) => claims,
            Err(error @ AccessError::Storage(_)) => return Err(error),
            // It may be the repeat of a revocation that did not reach the replica.
            Err(AccessError::Revoked) => return self.setup.secure().await,
            Err(_) => return Ok(()),
        };
        self.setup
            .store
            .agents
            .revoke_token(claims.sub, claims.jti)?;
        let revoked = TokenAction::Revoked {
            token_id: claims.jti,
            by: claims.sub,
        };
        self.logs
            .record_for_agent(
                claims.sub,
                Event::TokenAction(revoked),
                Particulars::default(),
            )
            .await?;
        self.setup.secure().await
    }

    /// A member of a pool may not have heard of the last revocation yet, so it goes by the time in seconds.
    fn lowest_new_generation(&self) -> u32 {
        let seconds = self.setup.now().as_millis() / 1000;
        self.setup
            .pool
            .as_ref()
            .and(seconds.try_into().ok())
            .unwrap_or(0)
    }

    fn has_issued(&self, agent: Did, id: Digest) -> Result<bool, AccessError> {
        Ok(
            self.tokens.token_id(agent, id)? == id
                || block_in_place(|| self.has_logged(agent, id))?,
        )
    }

    /// The ids of format 1 are wholly random.
    fn has_logged(&self, agent: Did, id: Digest) -> Result<bool, AccessError> {
        let store = &self.setup.store;
        for session in store
            .log
            .held_sessions()?
            .into_iter()
            .filter(|session| session.subject == agent)
        {
            for signed in store
                .log
                .entries(session.id(), store.prunings.first_kept(session.id())?)?
            {
                let entry = signed?.entry;
                if matches!(entry.event, Event::TokenAction(TokenAction::Issued { token_id, .. }) if token_id == id)
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
