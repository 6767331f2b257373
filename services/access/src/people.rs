//! The people who have signed in: finding one, whether Terms name them, and their logins to servers.

use std::sync::Arc;

use parity_scale_codec::{Decode, Encode};
use tenzro_audit::Person;
use tenzro_primitives::{Did, Digest, Tagged};
use tenzro_runtime::Terms;
use tenzro_store::{PersonId, Vouched};
use wildmatch::WildMatch;

use crate::{
    AccessError,
    sealer::Sealer,
    setup::Setup,
    visitor::{Tenant, Visitor},
};

pub const GROUP_PREFIX: &str = "group:";
/// Before an address that is hidden.
pub const HIDDEN_PREFIX: &str = "person:";

pub struct People {
    setup: Arc<Setup>,
    /// Under the key of tokens, which a restore ends.
    pub(crate) passing: Sealer,
    pub(crate) lasting: Sealer,
}

/// It names its place, so that no edit of the database gives one person another's.
#[derive(Encode, Decode)]
struct StoredLogin {
    person: PersonId,
    server: Digest,
    login: Vec<u8>,
}

impl Tagged for StoredLogin {
    const TAG: &'static str = "tenzro/person-login/1";
}

impl People {
    pub(crate) fn new(setup: &Arc<Setup>) -> Arc<Self> {
        Arc::new(Self {
            passing: Sealer::new(&setup.secret),
            lasting: Sealer::new(&setup.people_secret),
            setup: setup.clone(),
        })
    }

    /// `id` is an e-mail address or a subject. `None` if nobody of that id has signed in since the last restore.
    pub fn find(&self, id: &str) -> Result<Option<Person>, AccessError> {
        let everybody = tokio::task::block_in_place(|| self.setup.store.people.all())?;
        let is_meant = |vouched: &Vouched| {
            vouched.person.subject == id.trim()
                || vouched.email == Some(id.trim().to_ascii_lowercase())
        };
        let mut found: Vec<Person> = everybody
            .into_iter()
            .map(|(vouched, _)| vouched)
            .filter(is_meant)
            .map(|vouched| vouched.person)
            .collect();
        if found.len() > 1 {
            let subjects: Vec<String> = found.into_iter().map(|person| person.subject).collect();
            return Err(AccessError::SeveralPeople(subjects.join(", ")));
        }
        Ok(found.pop())
    }

    /// For searching entries, which can be of someone who is no longer known here.
    pub fn subject_of(&self, id: &str) -> Result<String, AccessError> {
        Ok(self
            .find(id)?
            .map_or_else(|| id.trim().into(), |person| person.subject))
    }

    /// For a stop. Someone who is not known here is named as `subject:SUBJECT`, so that a slip stops nobody in silence.
    pub fn require(&self, id: &str) -> Result<Person, AccessError> {
        let issuer = self
            .setup
            .sign_in
            .oidc
            .as_ref()
            .map(|oidc| oidc.issuer.clone());
        match id.strip_prefix("subject:").zip(issuer) {
            Some((subject, issuer)) => Ok(Person {
                issuer,
                subject: subject.into(),
            }),
            None => self.find(id)?.ok_or(AccessError::UnknownPerson),
        }
    }

    /// For a reader of records. Addresses are in no evidence, so only a root or an operator can search by one.
    pub fn subject_for(&self, reader: &Visitor, id: &str) -> Result<String, AccessError> {
        if self.shows_addresses_to(reader) {
            self.subject_of(id)
        } else {
            Ok(id.into())
        }
    }

    pub fn shows_addresses_to(&self, reader: &Visitor) -> bool {
        let is_served = |root| {
            self.setup
                .roots
                .as_ref()
                .is_none_or(|roots| roots.contains(root))
        };
        matches!(reader, Visitor::Holder(root, _) | Visitor::Tenant(Tenant { root, .. }) if is_served(root))
    }

    pub fn email_of(&self, person: &Person) -> Result<Option<String>, AccessError> {
        let latest = self.setup.store.people.latest(PersonId::of(person))?;
        Ok(latest.and_then(|(vouched, _)| vouched.email))
    }

    /// What stands for an address in this root's Terms. Nobody else can tell whose it is, also not by guessing.
    pub fn hide(&self, root: Did, address: &str) -> String {
        let hidden = self.lasting.mac(
            "tenzro/hidden-address/1",
            (root, address.trim().to_ascii_lowercase()),
        );
        format!("{HIDDEN_PREFIX}{hidden}")
    }

    pub(crate) fn are_users(&self, terms: &Terms, vouched: &Vouched) -> bool {
        let hidden = std::cell::LazyCell::new(|| {
            vouched
                .email
                .as_ref()
                .map(|email| self.hide(terms.root_did, email))
        });
        terms
            .users
            .iter()
            .any(|user| match user.strip_prefix(GROUP_PREFIX) {
                Some(group) => vouched.groups.iter().any(|own| own == group),
                None if user.starts_with(HIDDEN_PREFIX) => hidden.as_ref() == Some(user),
                None => vouched
                    .email
                    .as_ref()
                    .is_some_and(|email| WildMatch::new(&user.to_ascii_lowercase()).matches(email)),
            })
    }

    /// `server` is the digest of its URL.
    pub fn login(&self, person: PersonId, server: Digest) -> Result<Option<Vec<u8>>, AccessError> {
        let sealed = self.setup.store.people.login(person, server)?;
        let stored = sealed.and_then(|sealed| self.passing.open::<StoredLogin>(&sealed));
        Ok(stored
            .filter(|stored| (stored.person, stored.server) == (person, server))
            .map(|stored| stored.login))
    }

    pub fn put_login(
        &self,
        person: PersonId,
        server: Digest,
        login: Vec<u8>,
    ) -> Result<(), AccessError> {
        let sealed = self.passing.seal(&StoredLogin {
            person,
            server,
            login,
        })?;
        Ok(self.setup.store.people.put_login(person, server, &sealed)?)
    }
}
