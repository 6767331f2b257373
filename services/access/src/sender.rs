//! Whom a request counts against.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::Arc,
};

use http::request::Parts;
use tenzro_primitives::Did;

use crate::Shares;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sender {
    /// An agent, one person's seat at an agent, or a root that the node serves.
    Known(Did),
    Stranger(Address),
}

/// Where a request comes from. All of one IPv6 /64 count as one. The listener leaves it in each request's extensions.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Address(IpAddr);

/// The bytes of replies that have not been read yet. Strangers have their own, since addresses are cheap.
pub struct Unread {
    known: Arc<Shares<Sender>>,
    strangers: Arc<Shares<Sender>>,
}

impl Address {
    pub fn of(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        })
    }
}

impl Sender {
    pub fn stranger(request: &Parts) -> Self {
        let address = request.extensions.get().copied();
        Self::Stranger(address.unwrap_or(Address(Ipv4Addr::UNSPECIFIED.into())))
    }
}

impl Default for Unread {
    fn default() -> Self {
        Self {
            known: Shares::new(320 << 20, 128 << 20),
            strangers: Shares::new(160 << 20, 64 << 20),
        }
    }
}

impl Unread {
    pub fn of(&self, sender: Sender) -> &Arc<Shares<Sender>> {
        match sender {
            Sender::Known(_) => &self.known,
            Sender::Stranger(_) => &self.strangers,
        }
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}
