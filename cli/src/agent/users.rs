//! Keeps people's addresses out of Terms, which are public.

use anyhow::{Result, ensure};
use tenzro_access::{GROUP_PREFIX, HIDDEN_PREFIX};
use tenzro_requests::Right;
use tenzro_rpc::{Client, methods::HideAddresses};
use tenzro_runtime::Terms;

use crate::{remote::Remote, root::Root};

/// It asks for the root's pass only once it meets an address.
pub struct Hider<'a> {
    remote: &'a Remote,
    root: &'a Root,
    client: Option<Client>,
}

impl<'a> Hider<'a> {
    pub fn new(remote: &'a Remote, root: &'a Root) -> Self {
        Self {
            remote,
            root,
            client: None,
        }
    }

    /// Puts in the place of each whole address what the node knows it by.
    pub async fn hide_in(&mut self, mut terms: Terms) -> Result<Terms> {
        terms
            .users
            .iter_mut()
            .for_each(|user| *user = user.trim().into());
        terms.users.iter().try_for_each(|user| check(user))?;
        let addresses: Vec<String> = terms
            .users
            .extract_if(.., |user| is_address(user))
            .collect();
        if addresses.is_empty() {
            return Ok(terms);
        }
        if terms
            .nodes
            .iter()
            .any(|node| ![self.remote.info.node, self.remote.info.name()].contains(node))
        {
            eprintln!(
                "warning: only the node asked knows a hidden address; on other nodes, name people by a group"
            );
        }
        let client = match self.client.take() {
            Some(client) => client,
            None => self.remote.with_pass(self.root, Right::Read).await?,
        };
        terms.users.extend(
            self.client
                .insert(client)
                .call(&HideAddresses { addresses })
                .await?,
        );
        Ok(terms)
    }
}

fn has_prefix(user: &str) -> bool {
    user.starts_with(GROUP_PREFIX) || user.starts_with(HIDDEN_PREFIX)
}

fn is_address(user: &str) -> bool {
    !has_prefix(user) && !user.contains(['*', '?'])
}

/// A domain with a star in front of it would also take in `evil-example.com`.
fn check(user: &str) -> Result<()> {
    let is_domain = |domain: &str| {
        let fixed = domain.strip_prefix("*.").unwrap_or(domain);
        !fixed.is_empty() && !fixed.contains(['*', '?', '@'])
    };
    ensure!(
        user == "*"
            || has_prefix(user)
            || user
                .split_once('@')
                .is_some_and(|(name, domain)| !name.is_empty() && is_domain(domain)),
        "in users, write {user:?} as \"name@example.com\", \"*@example.com\", \"*@*.example.com\" or \"group:NAME\""
    );
    Ok(())
}
