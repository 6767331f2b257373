//! The people who sign in: for operators to see and to stop, and for roots to name in their Terms.

use tenzro_requests::Right;
use tenzro_store::{PersonId, Store};
use tokio::task::block_in_place;

use super::{
    Server,
    dispatch::{Asker, Serves},
};
use crate::{
    RpcError,
    methods::{Done, GetPeople, HideAddresses, KnownPeople, KnownPerson, SetPersonStopped},
};

impl Serves<GetPeople> for Server {
    const TAKES_TURNS: bool = true;

    async fn serve(&self, params: GetPeople, visitor: &Asker) -> Result<KnownPeople, RpcError> {
        self.setup
            .access
            .permissions
            .admit_operator(visitor, Right::Read)?;
        known_people(&self.setup.store, &params)
    }
}

impl Serves<SetPersonStopped> for Server {
    async fn serve(&self, params: SetPersonStopped, visitor: &Asker) -> Result<Done, RpcError> {
        let access = &self.setup.access;
        let by = access.permissions.admit_operator(visitor, Right::Operate)?;
        let person = access.people.require(&params.person)?;
        access
            .mandates
            .set_person_stopped(&person, params.stopped, by, None)
            .await?;
        Ok(self.done())
    }
}

impl Serves<HideAddresses> for Server {
    async fn serve(&self, params: HideAddresses, visitor: &Asker) -> Result<Vec<String>, RpcError> {
        let access = &self.setup.access;
        let root = visitor.holder(Right::Read)?;
        access.tenancy.check_root(root)?;
        if params.addresses.len() > HideAddresses::LIMIT {
            return Err(RpcError::new(
                RpcError::BAD_PARAMS,
                "it takes at most 1,024 addresses",
            ));
        }
        Ok(params
            .addresses
            .iter()
            .map(|address| access.people.hide(root, address))
            .collect())
    }
}

pub fn known_people(store: &Store, params: &GetPeople) -> Result<KnownPeople, RpcError> {
    let wanted = params
        .search
        .as_deref()
        .unwrap_or_default()
        .trim()
        .to_lowercase();
    let mut all = block_in_place(|| store.people.all())?;
    all.retain(|(vouched, _)| {
        vouched
            .email
            .iter()
            .chain([&vouched.person.subject])
            .any(|name| name.to_lowercase().contains(&wanted))
    });
    all.sort_by_key(|(_, seen_at)| std::cmp::Reverse(*seen_at));
    let mut known = KnownPeople {
        count: all.len(),
        people: Vec::new(),
    };
    for (vouched, seen_at) in all.into_iter().take(GetPeople::LIMIT) {
        let stopped = store.people.is_stopped(PersonId::of(&vouched.person))?;
        known.people.push(KnownPerson {
            person: vouched.person,
            email: vouched.email,
            groups: vouched.groups,
            seen_at,
            stopped,
        });
    }
    Ok(known)
}
