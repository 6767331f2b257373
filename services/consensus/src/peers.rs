//! Where a node listens for other nodes, and which it dials.

use std::{
    fmt,
    net::{SocketAddr, TcpListener},
    str::FromStr,
    time::Duration,
};

use malachite::app::{config::P2pConfig, net::Multiaddr};
use tenzro_primitives::ChainIdentity;

use crate::ConsensusError;

/// A dev network, or several nodes behind one router, share an address.
const MAX_CONNECTIONS_PER_ADDRESS: usize = 64;

pub struct Peers {
    pub listen: SocketAddr,
    pub dial: Vec<Endpoint>,
    /// The seed of the key that libp2p knows the node by.
    pub seed: [u8; 32],
    /// Whether it takes peers that the chain does not know, and that it does not dial.
    pub allows_strangers: bool,
}

/// A host and a TCP port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    text: String,
    address: Multiaddr,
}

#[derive(Debug, thiserror::Error)]
#[error("a peer is a host and a port, as in node.example.com:26656")]
pub struct EndpointError;

impl Peers {
    pub(crate) fn config(&self, chain: &ChainIdentity) -> Result<P2pConfig, ConsensusError> {
        // libp2p would share a port that is taken, or only log that it cannot have it.
        let cannot_listen = |cause: &dyn fmt::Display| {
            ConsensusError::Start(format!(
                "cannot listen for peers on {}: {cause}",
                self.listen
            ))
        };
        TcpListener::bind(self.listen).map_err(|error| cannot_listen(&error))?;
        let mut config = P2pConfig {
            listen_addr: self
                .listen
                .to_string()
                .parse::<Endpoint>()
                .map_err(|error| cannot_listen(&error))?
                .address,
            persistent_peers: self.dial.iter().map(|peer| peer.address.clone()).collect(),
            ..P2pConfig::default()
        };
        config.discovery.max_connections_per_ip = MAX_CONNECTIONS_PER_ADDRESS;
        config.discovery.ip_throttle_duration = Duration::ZERO;
        // Nodes of different chains hear nothing of each other. libp2p panics at a topic of over 64 bytes.
        let channels = &mut config.channel_names;
        let protocols = &mut config.protocol_names;
        for name in [
            &mut channels.consensus,
            &mut channels.proposal_parts,
            &mut channels.sync,
            &mut channels.liveness,
            &mut protocols.consensus,
            &mut protocols.sync,
        ] {
            name.insert_str(
                0,
                &format!("/tenzro/{:.16}", chain.genesis_hash.to_string()),
            );
        }
        Ok(config)
    }
}

impl FromStr for Endpoint {
    type Err = EndpointError;

    fn from_str(text: &str) -> Result<Self, EndpointError> {
        let address = match (text.parse(), text.split_once(':')) {
            (Ok(SocketAddr::V4(address)), _) => {
                format!("/ip4/{}/tcp/{}", address.ip(), address.port())
            }
            (Ok(SocketAddr::V6(address)), _) => {
                format!("/ip6/{}/tcp/{}", address.ip(), address.port())
            }
            (Err(_), Some((host, port))) if !host.is_empty() && !text.contains(['/', ' ']) => {
                format!("/dns/{host}/tcp/{port}")
            }
            _ => return Err(EndpointError),
        };
        Ok(Self {
            text: text.into(),
            address: address.parse().map_err(|_| EndpointError)?,
        })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
