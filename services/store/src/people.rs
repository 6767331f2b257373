//! The people who sign in: what their provider has said of them, their sign-ins, their logins to servers, and their stops.
//!
//! A restore ends every sign-in, and so keeps only the stops. Those have no name in them.

use std::sync::Arc;

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_audit::Person;
use tenzro_primitives::{Did, Digest, Tagged, Timestamp};

use crate::scan::Scan;
use crate::{
    Memo, StoreError,
    column::Column,
    database::{Database, values},
};

const STOP_KEY: &[u8] = b"stopped_person";

/// It derives from the issuer and the subject, and never goes into evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode, Serialize, Deserialize)]
pub struct PersonId(Digest);

/// What an identity provider has said of a person.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Vouched {
    pub person: Person,
    /// In lower case. An address that the provider has not verified is left out.
    pub email: Option<String>,
    pub groups: Vec<String>,
    /// False if the provider has said nothing of them this time, so that the person may be in any.
    pub are_groups_known: bool,
}

/// One person's sign-in with one client.
#[derive(Encode, Decode)]
pub struct SignInRow {
    pub id: Digest,
    pub agent: Did,
    /// The number of the one code or refresh token that works.
    pub turn: u32,
    pub used_at: Timestamp,
    /// Encrypted.
    pub provider_tokens: String,
}

#[derive(Clone, Copy, Encode)]
enum Kind {
    Latest,
    /// By its digest, which a token names.
    Vouched,
    SignIn,
    /// By the digest of the server's URL.
    Login,
}

#[derive(Clone)]
pub struct People {
    pub(crate) database: Arc<Database>,
    pub(crate) vouched: Arc<Memo<Digest, Option<Arc<Vouched>>>>,
    pub(crate) stops: Arc<Memo<PersonId, bool>>,
}

impl PersonId {
    pub fn of(person: &Person) -> Self {
        Self(Digest::of(&("tenzro/person/1", person).encode()))
    }
}

impl Tagged for Vouched {
    const TAG: &'static str = "tenzro/vouched/1";
}

impl People {
    /// Returns the digest by which [`Self::vouched`] finds it.
    pub fn note(&self, vouched: &Vouched, time: Timestamp) -> Result<Digest, StoreError> {
        let person = PersonId::of(&vouched.person);
        let digest = vouched.chainless_digest();
        // An operator still has to find them by their address.
        let email = vouched
            .email
            .clone()
            .or(self.latest(person)?.and_then(|(known, _)| known.email));
        let mut batch = self.database.batch();
        batch.put_common(
            Column::People,
            &(Kind::Latest, person).encode(),
            &(
                Vouched {
                    email,
                    ..vouched.clone()
                },
                time,
            ),
        )?;
        batch.put_common(
            Column::People,
            &(Kind::Vouched, person, digest).encode(),
            vouched,
        )?;
        let written = batch.sync();
        self.vouched.forget(&digest);
        written.map(|()| digest)
    }

    pub fn vouched(
        &self,
        person: PersonId,
        digest: Digest,
    ) -> Result<Option<Arc<Vouched>>, StoreError> {
        self.vouched.get_or_make(digest, || {
            let key = (Kind::Vouched, person, digest).encode();
            Ok(self.database.get(Column::People, &key)?.map(Arc::new))
        })
    }

    /// With when it was said.
    pub fn latest(&self, person: PersonId) -> Result<Option<(Vouched, Timestamp)>, StoreError> {
        self.database
            .get(Column::People, &(Kind::Latest, person).encode())
    }

    /// The same, of everybody.
    pub fn all(&self) -> Result<Vec<(Vouched, Timestamp)>, StoreError> {
        self.under(&Kind::Latest.encode())
    }

    pub fn is_stopped(&self, person: PersonId) -> Result<bool, StoreError> {
        self.stops.get_or_make(person, || {
            Ok(self
                .database
                .get(Column::Meta, &stop_key(person))?
                .unwrap_or(false))
        })
    }

    pub fn set_stopped(&self, person: PersonId, is_stopped: bool) -> Result<(), StoreError> {
        let written = self
            .database
            .put_common(Column::Meta, &stop_key(person), &is_stopped);
        self.stops.forget(&person);
        written
    }

    pub fn sign_in(&self, person: PersonId, id: Digest) -> Result<Option<SignInRow>, StoreError> {
        self.database
            .get(Column::People, &(Kind::SignIn, person, id).encode())
    }

    pub fn sign_ins(&self, person: PersonId) -> Result<Vec<SignInRow>, StoreError> {
        self.under(&(Kind::SignIn, person).encode())
    }

    pub fn put_sign_in(&self, person: PersonId, row: &SignInRow) -> Result<(), StoreError> {
        self.database.put_common(
            Column::People,
            &(Kind::SignIn, person, row.id).encode(),
            row,
        )
    }

    pub fn delete_sign_in(&self, person: PersonId, id: Digest) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        batch.delete_common(Column::People, &(Kind::SignIn, person, id).encode())?;
        batch.sync()
    }

    /// It is encrypted.
    pub fn login(&self, person: PersonId, server: Digest) -> Result<Option<String>, StoreError> {
        self.database
            .get(Column::People, &(Kind::Login, person, server).encode())
    }

    pub fn put_login(
        &self,
        person: PersonId,
        server: Digest,
        login: &str,
    ) -> Result<(), StoreError> {
        self.database.put_common(
            Column::People,
            &(Kind::Login, person, server).encode(),
            &login,
        )
    }

    /// Returns once no file of the database has anything of them but a stop.
    pub fn erase(&self, person: PersonId) -> Result<(), StoreError> {
        let said: Vec<Vouched> = self.under(&(Kind::Vouched, person).encode())?;
        let mut batch = self.database.batch();
        for kind in [Kind::Latest, Kind::Vouched, Kind::SignIn, Kind::Login] {
            let first = (kind, person).encode();
            for row in self
                .database
                .on_disk(&Scan::from(Column::People, &first, &first))?
            {
                batch.delete_common(Column::People, &row?.0)?;
            }
        }
        batch.sync()?;
        said.iter()
            .for_each(|vouched| self.vouched.forget(&vouched.chainless_digest()));
        self.database.purge(&[Column::People], None, None)
    }

    /// The same for everybody, in a database that no node runs on.
    pub fn erase_all(&self) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        batch.delete_range(Column::People, &[], &[u8::MAX])?;
        batch.sync()?;
        self.database.purge(&[Column::People], None, None)
    }

    /// For rows that another member of the pool has changed.
    pub(crate) fn forget_all(&self) {
        self.vouched.forget_all();
        self.stops.forget_all();
    }

    fn under<T: Decode>(&self, prefix: &[u8]) -> Result<Vec<T>, StoreError> {
        values(self.database.scan(Column::People, prefix, prefix)?).collect()
    }
}

fn stop_key(person: PersonId) -> Vec<u8> {
    [STOP_KEY, &person.encode()].concat()
}

pub(crate) fn is_stop(key: &[u8]) -> bool {
    key.starts_with(STOP_KEY)
}

pub(crate) fn is_profile(key: &[u8]) -> bool {
    key.starts_with(&Kind::Latest.encode())
}
