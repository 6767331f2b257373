//! A person's sign-in with one client: a code, and then refresh tokens that each work once.

use std::{sync::Arc, time::Duration};

use parity_scale_codec::{Decode, Encode};
use tenzro_audit::TokenBasis;
use tenzro_primitives::{Did, Digest, Tagged, Timestamp};
use tenzro_requests::IssuedToken;
use tenzro_store::{PersonId, SignInRow};

use super::tickets::{Authorization, Identified};
use crate::{
    Access, AccessError, SignInError, Turns,
    behalf::{Behalf, SignedInPerson},
    issuer::{Issuer, Order},
    outside::provider::{Provider, ProviderToken, VOUCHED_FOR, challenge_of},
    people::People,
    resource::Resource,
    setup::{Setup, random_digest},
};

const CODE_LIFE: Duration = Duration::from_secs(120);
const MAX_IDLE: Duration = Duration::from_secs(30 * 24 * 3600);
/// Past this many, the one that was used longest ago ends.
const MAX_OF_A_PERSON: usize = 64;
const ENDED: SignInError = SignInError::Grant("this sign-in has ended; sign in again");

pub(super) struct SignIns {
    setup: Arc<Setup>,
    people: Arc<People>,
    issuer: Arc<Issuer>,
    provider: Option<Arc<Provider>>,
    turns: Turns<Digest>,
}

/// A code or a refresh token, before it is sealed.
#[derive(Encode, Decode)]
struct Voucher {
    person: PersonId,
    sign_in: Digest,
    turn: u32,
    agent: Did,
    /// That of the agent's tokens, so that revoking them all ends this too.
    generation: u32,
    client: Digest,
    resource: Resource,
    /// The thumbprint of a DPoP key.
    bound_to: Option<String>,
    code: Option<Code>,
}

#[derive(Encode, Decode)]
struct Code {
    challenge: String,
    redirect: Digest,
    vouched: Digest,
    vouched_at: Timestamp,
    expires_at: Timestamp,
}

/// What a client brings to the token endpoint.
pub(super) struct Presented {
    pub(super) voucher: String,
    /// They come with a code, and not with a refresh token.
    pub(super) verifier_and_redirect: Option<(String, Option<String>)>,
    pub(super) client: Digest,
    pub(super) client_label: String,
    pub(super) resource: Option<Resource>,
    pub(super) proven_key: Option<String>,
    pub(super) base_url: String,
}

impl Tagged for Voucher {
    const TAG: &'static str = "tenzro/voucher/1";
}

impl SignIns {
    pub(super) fn new(access: &Access) -> Self {
        Self {
            setup: access.setup.clone(),
            people: access.people.clone(),
            issuer: access.issuer.clone(),
            provider: access.provider.clone(),
            turns: Turns::new(1),
        }
    }

    /// Returns the code.
    pub(super) fn begin(
        &self,
        asked: &Authorization,
        who: &Identified,
        agent: Did,
    ) -> Result<String, AccessError> {
        let store = &self.setup.store;
        let now = self.setup.now();
        self.make_room(who.person)?;
        let row = SignInRow {
            id: random_digest()?,
            turn: 0,
            used_at: now,
            provider_tokens: self.people.passing.seal(&who.token)?,
        };
        store.people.put_sign_in(who.person, &row)?;
        self.people.passing.seal(&Voucher {
            person: who.person,
            sign_in: row.id,
            turn: row.turn,
            agent,
            generation: store
                .agents
                .get(agent)?
                .unwrap_or_default()
                .token_generation,
            client: asked.client,
            resource: asked.resource.clone(),
            bound_to: None,
            code: Some(Code {
                challenge: asked.challenge.clone(),
                redirect: Digest::of(asked.redirect.as_bytes()),
                vouched: who.vouched,
                vouched_at: who.time,
                expires_at: now.plus(CODE_LIFE),
            }),
        })
    }

    /// Gives an access token and the next refresh token. It must run to its end, or the provider's next token is lost.
    pub(super) async fn redeem(
        &self,
        presented: Presented,
    ) -> Result<(IssuedToken, String), SignInError> {
        let voucher = self.open(&presented)?;
        let resource = voucher
            .resource
            .narrowed(presented.resource)
            .ok_or(SignInError::Resource)?;
        let _turn = self.turns.take(voucher.sign_in).await;
        let mut row = self.live_row(&voucher)?;
        let (vouched, vouched_at) = match &voucher.code {
            Some(code) if self.setup.now() > code.expires_at => {
                return Err(SignInError::Grant("the code has expired"));
            }
            Some(code) => (code.vouched, code.vouched_at),
            None => self.recheck(&voucher, &mut row).await?,
        };
        let person = SignedInPerson {
            id: voucher.person,
            base_url: presented.base_url,
            vouched,
            client: presented.client_label,
        };
        let order = Order {
            life_s: vouched_at
                .plus(VOUCHED_FOR)
                .since(self.setup.now())
                .as_secs(),
            bound_to: presented.proven_key.clone(),
            parent: Some(row.id),
            behalf: Some(Behalf::Person(person)),
            resource,
            ..Order::new(voucher.agent, TokenBasis::Person)
        };
        let token = self.issuer.issue(order).await.map_err(refusal)?;
        row.turn += 1;
        row.used_at = self.setup.now();
        self.setup.store.people.put_sign_in(voucher.person, &row)?;
        let next = Voucher {
            turn: row.turn,
            bound_to: presented.proven_key,
            code: None,
            ..voucher
        };
        Ok((token, self.people.passing.seal(&next)?))
    }

    /// Whoever holds a refresh token may end its sign-in. Any other text is ignored.
    pub(super) async fn revoke(&self, text: &str) -> Result<(), AccessError> {
        let Some(voucher) = self.people.passing.open::<Voucher>(text) else {
            return Ok(());
        };
        let _turn = self.turns.take(voucher.sign_in).await;
        match self
            .setup
            .store
            .people
            .sign_in(voucher.person, voucher.sign_in)?
        {
            Some(_) => self.end(&voucher),
            None => Ok(()),
        }
    }

    fn open(&self, presented: &Presented) -> Result<Voucher, SignInError> {
        let voucher: Voucher =
            self.people
                .passing
                .open(&presented.voucher)
                .ok_or(SignInError::Grant(
                    "this node has issued no such code or refresh token",
                ))?;
        let flaw = match (&voucher.code, &presented.verifier_and_redirect) {
            _ if voucher.client != presented.client => "it was issued to another client",
            _ if voucher.bound_to.is_some() && voucher.bound_to != presented.proven_key => {
                "it is bound to a key, and comes without a DPoP proof by that key"
            }
            (Some(code), Some((verifier, _))) if challenge_of(verifier) != code.challenge => {
                "the code_verifier is not that of the code_challenge"
            }
            (Some(code), Some((_, Some(redirect))))
                if Digest::of(redirect.as_bytes()) != code.redirect =>
            {
                "the redirect_uri is not that of the authorization request"
            }
            (Some(_), Some(_)) | (None, None) => return Ok(voucher),
            _ => "a code is no refresh token, and a refresh token no code",
        };
        Err(SignInError::Grant(flaw))
    }

    fn live_row(&self, voucher: &Voucher) -> Result<SignInRow, SignInError> {
        let store = &self.setup.store;
        let row = store
            .people
            .sign_in(voucher.person, voucher.sign_in)?
            .ok_or(ENDED)?;
        if row.turn != voucher.turn {
            // One of the two who have used it is a thief, and nobody knows which.
            self.end(voucher)?;
            return Err(SignInError::Grant(
                "this code or refresh token has been used before, so its sign-in has ended; sign in again",
            ));
        }
        let is_revoked = voucher.generation
            != store
                .agents
                .get(voucher.agent)?
                .unwrap_or_default()
                .token_generation;
        (!is_revoked && self.setup.now().since(row.used_at) < MAX_IDLE)
            .then_some(row)
            .ok_or(ENDED)
    }

    /// While the provider cannot be reached, the sign-in stays as it is.
    async fn recheck(
        &self,
        voucher: &Voucher,
        row: &mut SignInRow,
    ) -> Result<(Digest, Timestamp), SignInError> {
        let people = &self.setup.store.people;
        let (known, _) = people.latest(voucher.person)?.ok_or(ENDED)?;
        let provider = self
            .provider
            .as_ref()
            .filter(|provider| provider.settings.issuer == known.person.issuer)
            .ok_or(ENDED)?;
        let mut token: ProviderToken = self
            .people
            .passing
            .open(&row.provider_tokens)
            .ok_or(ENDED)?;
        let time = self.setup.now();
        let vouched = provider
            .recheck(&known.person.subject, &mut token, time)
            .await;
        // An erasure may have come meanwhile.
        people.sign_in(voucher.person, row.id)?.ok_or(ENDED)?;
        row.provider_tokens = self.people.passing.seal(&token)?;
        people.put_sign_in(voucher.person, row)?;
        match vouched {
            Ok(vouched) => Ok((people.note(&vouched, time)?, time)),
            Err(error) if error.may_pass() => Err(error),
            Err(error) => self.end(voucher).map_err(SignInError::from).and(Err(error)),
        }
    }

    /// With the access tokens that it has given.
    fn end(&self, voucher: &Voucher) -> Result<(), AccessError> {
        self.setup
            .store
            .agents
            .revoke_token(voucher.agent, voucher.sign_in)?;
        Ok(self
            .setup
            .store
            .people
            .delete_sign_in(voucher.person, voucher.sign_in)?)
    }

    fn make_room(&self, person: PersonId) -> Result<(), AccessError> {
        let people = &self.setup.store.people;
        let mut rows = people.sign_ins(person)?;
        rows.sort_by_key(|row| std::cmp::Reverse(row.used_at));
        Ok(rows
            .iter()
            .skip(MAX_OF_A_PERSON - 1)
            .try_for_each(|row| people.delete_sign_in(person, row.id))?)
    }
}

/// A client starts a new sign-in after `invalid_grant`, and its person then reads the reason.
fn refusal(error: AccessError) -> SignInError {
    match error {
        AccessError::OutsideTerms(_) | AccessError::ForeignRoot(_) | AccessError::Revoked => {
            SignInError::Denied(error.to_string())
        }
        other => other.into(),
    }
}
