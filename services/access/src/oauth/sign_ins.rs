//! A person's sign-in with one client: a code, and then refresh tokens that each work once.

use std::{sync::Arc, time::Duration};

use parity_scale_codec::{Decode, Encode};
use tenzro_audit::TokenBasis;
use tenzro_primitives::{Did, Digest, Tagged, Timestamp};
use tenzro_requests::IssuedToken;
use tenzro_store::{PersonId, SignInRow};

use super::tickets::{Authorization, Identified};
use crate::{
    AccessError, SignInError, Turns,
    behalf::{Behalf, SignedInPerson},
    issuer::{Issuer, Order},
    outside::provider::{Provider, ProviderToken, VOUCHED_FOR, challenge_of},
    people::People,
    resource::Resource,
    setup::{Setup, random_digest},
    token::Tokens,
    visitor::Caller,
};

const CODE_LIFE: Duration = Duration::from_secs(120);
const MAX_IDLE: Duration = Duration::from_secs(30 * 24 * 3600);
/// Past this many, the one that was used longest ago ends.
const MAX_OF_A_PERSON: usize = 64;
const LOOK_EVERY: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_secs(20);
/// How long a call under way outlasts the provider's last word. Together they stay within a quarter of an hour.
const CALLS_GRACE: Duration = Duration::from_secs(240);
const NOT_ISSUED: SignInError =
    SignInError::Grant("this node has issued no such code or refresh token");
const ENDED: SignInError = SignInError::Grant("this sign-in has ended; sign in again");

pub struct SignIns {
    tokens: Arc<Tokens>,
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
    pub(super) client_label: String,
    pub(super) resource: Option<Resource>,
    pub(super) proven_key: Option<String>,
    pub(super) base_url: String,
}

impl Tagged for Voucher {
    const TAG: &'static str = "tenzro/voucher/1";
}

impl SignIns {
    pub(crate) fn new(
        setup: &Arc<Setup>,
        people: &Arc<People>,
        tokens: &Arc<Tokens>,
        issuer: &Arc<Issuer>,
        provider: &Option<Arc<Provider>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            setup: setup.clone(),
            people: people.clone(),
            tokens: tokens.clone(),
            issuer: issuer.clone(),
            provider: provider.clone(),
            turns: Turns::new(1),
        })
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
            agent,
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
        let was_unused = self
            .setup
            .store
            .people
            .sign_in(voucher.person, voucher.sign_in)?
            .is_some_and(|row| row.turn == voucher.turn);
        let _turn = self.turns.take(voucher.sign_in).await;
        let mut row = self.live_row(&voucher, was_unused)?;
        let (vouched, vouched_at) = match &voucher.code {
            Some(code) if self.setup.now() > code.expires_at => {
                return Err(SignInError::Grant("the code has expired"));
            }
            Some(code) => (code.vouched, code.vouched_at),
            None => self.recheck(voucher.person, &mut row).await?,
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

    /// It costs next to nothing, so it comes before a client's own proof is looked at.
    pub(super) fn check_issued_to(&self, text: &str, client: &str) -> Result<(), SignInError> {
        let voucher: Voucher = self.people.passing.open(text).ok_or(NOT_ISSUED)?;
        (voucher.client == Digest::of(client.as_bytes()))
            .then_some(())
            .ok_or(SignInError::Grant("it was issued to another client"))
    }

    /// Returns once a person's call may go on no longer. A client renews no token while it waits, so the node asks the provider itself.
    pub async fn lapsed(self: &Arc<Self>, caller: &Caller) -> String {
        let Some(person) = caller.person() else {
            return std::future::pending().await;
        };
        let mut good_until = Timestamp::from_millis(caller.0.exp * 1000);
        loop {
            let is_overdue = self.setup.now() >= good_until;
            tokio::time::sleep(if is_overdue { RETRY_PAUSE } else { LOOK_EVERY }).await;
            if let Err(error) = self.tokens.check_unrevoked(&caller.0) {
                return error.to_string();
            }
            if self.setup.now() >= good_until {
                let vouched_at =
                    tokio::spawn(self.clone().last_word(person.id, caller.0.secret)).await;
                good_until = good_until.max(
                    vouched_at
                        .ok()
                        .flatten()
                        .unwrap_or_default()
                        .plus(VOUCHED_FOR),
                );
            }
            if self.setup.now() >= good_until.plus(CALLS_GRACE) {
                return "the identity provider no longer vouches for this person".into();
            }
        }
    }

    /// When the provider last vouched for them. It is asked again if that is too long ago, and the token came from a sign-in.
    async fn last_word(
        self: Arc<Self>,
        person: PersonId,
        sign_in: Option<Digest>,
    ) -> Option<Timestamp> {
        let people = &self.setup.store.people;
        let _turn = self.turns.take(sign_in.unwrap_or(Digest::ZERO)).await;
        let (_, time) = people.latest(person).ok()??;
        if self.setup.now().since(time) < VOUCHED_FOR {
            return Some(time);
        }
        let mut row = people.sign_in(person, sign_in?).ok()??;
        Some(self.recheck(person, &mut row).await.ok()?.1)
    }

    /// Whoever holds a refresh token may end its sign-in. Any other text is ignored.
    pub(super) async fn revoke(&self, text: &str) -> Result<(), AccessError> {
        let Some(voucher) = self.people.passing.open::<Voucher>(text) else {
            return Ok(());
        };
        let _turn = self.turns.take(voucher.sign_in).await;
        if let Some(row) = self
            .setup
            .store
            .people
            .sign_in(voucher.person, voucher.sign_in)?
        {
            self.end(voucher.person, &row)?;
        }
        self.setup.secure().await
    }

    fn open(&self, presented: &Presented) -> Result<Voucher, SignInError> {
        let voucher: Voucher = self
            .people
            .passing
            .open(&presented.voucher)
            .ok_or(NOT_ISSUED)?;
        let flaw = match (&voucher.code, &presented.verifier_and_redirect) {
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

    /// `was_unused` says that the voucher was good when its request came.
    fn live_row(&self, voucher: &Voucher, was_unused: bool) -> Result<SignInRow, SignInError> {
        let store = &self.setup.store;
        if store.people.is_stopped(voucher.person)? {
            return Err(SignInError::Denied(AccessError::PersonStopped.to_string()));
        }
        let row = store
            .people
            .sign_in(voucher.person, voucher.sign_in)?
            .ok_or(ENDED)?;
        if row.turn != voucher.turn && was_unused && voucher.code.is_none() {
            // Clients refresh once for each call that meets an expired token. After `invalid_grant` they would drop the new tokens.
            return Err(SignInError::Unavailable("this refresh token has been used by a request at the same moment; go on with the tokens that it got".into()));
        }
        if row.turn != voucher.turn {
            // One of the two who have used it is a thief, and nobody knows which.
            self.end(voucher.person, &row)?;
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
        person: PersonId,
        row: &mut SignInRow,
    ) -> Result<(Digest, Timestamp), SignInError> {
        let people = &self.setup.store.people;
        let (known, _) = people.latest(person)?.ok_or(ENDED)?;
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
        let vouched = provider.recheck(&known, &mut token, time).await;
        // An erasure may have come meanwhile.
        people.sign_in(person, row.id)?.ok_or(ENDED)?;
        row.provider_tokens = self.people.passing.seal(&token)?;
        people.put_sign_in(person, row)?;
        match vouched {
            Ok(vouched) => Ok((people.note(&vouched, time)?, time)),
            Err(error) if error.may_pass() => Err(error),
            Err(error) => self
                .end(person, row)
                .map_err(SignInError::from)
                .and(Err(error)),
        }
    }

    /// With the access tokens that it has given.
    fn end(&self, person: PersonId, row: &SignInRow) -> Result<(), AccessError> {
        self.setup.store.agents.revoke_token(row.agent, row.id)?;
        Ok(self.setup.store.people.delete_sign_in(person, row.id)?)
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
