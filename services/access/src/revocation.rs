//! Revoking tokens and client secrets. What revokes nothing is an error.

use tenzro_audit::{Event, TokenAction};
use tenzro_primitives::{Did, Digest};
use tokio::task::block_in_place;

use crate::{Access, AccessError};

impl Access {
    /// Revokes one token or client secret, or all of the agent's so far.
    pub async fn revoke(
        &self,
        agent: Did,
        token_id: Option<Digest>,
        by: Did,
    ) -> Result<(), AccessError> {
        let store = &self.setup.store;
        if !self.keeps_log_of(agent)? {
            return Err(AccessError::NeverServed(agent));
        }
        let action = match token_id {
            Some(token_id) if !self.has_issued(agent, token_id)? => {
                return Err(AccessError::UnknownToken(agent));
            }
            Some(token_id) => {
                store.revoke_token(agent, token_id)?;
                TokenAction::Revoked { token_id, by }
            }
            None => {
                store.edit_local_agent(agent, |local| local.token_generation += 1)?;
                TokenAction::RevokedAll { by }
            }
        };
        self.record_if_possible(agent, Event::TokenAction(action))
            .await;
        Ok(())
    }

    /// Whoever holds a token may revoke it. One that is not good needs no revoking.
    pub async fn revoke_held(&self, token: &str) -> Result<(), AccessError> {
        let claims = match self.live_claims(token) {
            Ok(claims) => claims,
            Err(error @ AccessError::Storage(_)) => return Err(error),
            Err(_) => return Ok(()),
        };
        self.setup.store.revoke_token(claims.sub, claims.jti)?;
        let revoked = TokenAction::Revoked {
            token_id: claims.jti,
            by: claims.sub,
        };
        self.record_for_agent(claims.sub, Event::TokenAction(revoked))
            .await
    }

    /// The id itself shows whose token it is, also once its entry is pruned or lost.
    pub(crate) fn token_id(&self, agent: Did, salt: Digest) -> Result<Digest, AccessError> {
        self.keys.seal(("token", agent), salt)
    }

    fn has_issued(&self, agent: Did, id: Digest) -> Result<bool, AccessError> {
        Ok(self.token_id(agent, id)? == id || block_in_place(|| self.has_logged(agent, id))?)
    }

    /// The ids of format 1 are wholly random.
    fn has_logged(&self, agent: Did, id: Digest) -> Result<bool, AccessError> {
        let store = &self.setup.store;
        for session in store
            .held_sessions()?
            .into_iter()
            .filter(|session| session.subject == agent)
        {
            for signed in store.entries(session.id(), store.first_kept(session.id())?)? {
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
