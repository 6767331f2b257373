//! The open connections. When they are too many, an idle one makes room, so that no flood shuts anyone out.

use std::{
    collections::{BTreeMap, HashMap},
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use parking_lot::Mutex;
use tenzro_access::Address;
use tokio_util::sync::CancellationToken;

pub struct Connections {
    most: usize,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    count: usize,
    next_number: u64,
    /// Oldest first.
    by_address: HashMap<Address, BTreeMap<u64, Arc<Connection>>>,
}

/// Each of its requests has it among its extensions.
pub struct Connection {
    pub peer: IpAddr,
    pub evicted: CancellationToken,
    admitted_requests: AtomicUsize,
}

/// It is given back when this is dropped.
pub struct Place {
    pub connection: Arc<Connection>,
    connections: Arc<Connections>,
    number: u64,
}

/// While it lives, the connection is not evicted. The shares of requests keep these well below the connections' limit.
pub struct Busy(Arc<Connection>);

impl Connections {
    pub fn new(most: usize) -> Arc<Self> {
        Arc::new(Self {
            most,
            open: Mutex::default(),
        })
    }

    pub fn enter(self: &Arc<Self>, peer: IpAddr) -> Option<Place> {
        let mut open = self.open.lock();
        if open.count >= self.most {
            metrics::counter!("tenzro_requests_shed_total", "limit" => "connections").increment(1);
            open.evict()?;
        }
        let connection = Arc::new(Connection {
            peer,
            evicted: CancellationToken::new(),
            admitted_requests: AtomicUsize::new(0),
        });
        let number = open.next_number;
        open.next_number += 1;
        open.count += 1;
        open.by_address
            .entry(Address::of(peer))
            .or_default()
            .insert(number, connection.clone());
        Some(Place {
            connection,
            connections: self.clone(),
            number,
        })
    }
}

impl Open {
    /// The oldest idle one of the address that has most.
    fn evict(&mut self) -> Option<()> {
        let oldest_idle = |(address, its): (&Address, &BTreeMap<u64, Arc<Connection>>)| {
            let (number, _) = its.iter().find(|(_, connection)| connection.is_idle())?;
            Some((its.len(), *address, *number))
        };
        let (_, address, number) = self
            .by_address
            .iter()
            .filter_map(oldest_idle)
            .max_by_key(|(count, ..)| *count)?;
        self.remove(address, number)?.evicted.cancel();
        Some(())
    }

    fn remove(&mut self, address: Address, number: u64) -> Option<Arc<Connection>> {
        let its = self.by_address.get_mut(&address)?;
        let connection = its.remove(&number)?;
        if its.is_empty() {
            self.by_address.remove(&address);
        }
        self.count -= 1;
        Some(connection)
    }
}

impl Connection {
    pub fn busy(self: &Arc<Self>) -> Busy {
        self.admitted_requests.fetch_add(1, Ordering::Relaxed);
        Busy(self.clone())
    }

    fn is_idle(&self) -> bool {
        self.admitted_requests.load(Ordering::Relaxed) == 0
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.admitted_requests.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.connections
            .open
            .lock()
            .remove(Address::of(self.connection.peer), self.number);
    }
}
