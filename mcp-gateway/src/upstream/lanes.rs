//! Which lane of a server is whose, and when one ends.

use std::sync::{Arc, Weak};

use tenzro_access::Seat;
use tokio::time::Instant;

use super::{Lane, UpstreamStatus, site::Site, switchboard::Profile};
use crate::wire::error::UpstreamError;

const MAX_LANES_PER_SEAT: usize = 4;

pub(super) struct Lanes {
    site: Arc<Site>,
    /// It serves the node's own questions, and all agents where they need not be kept apart.
    ownerless: Option<Arc<Lane>>,
    owned: Vec<Owned>,
    latest: Weak<Lane>,
    /// That of the last lane that has ended.
    last_status: UpstreamStatus,
}

struct Owned {
    lane: Arc<Lane>,
    used: Instant,
}

impl Lanes {
    pub(super) fn start(site: Arc<Site>) -> Self {
        let mut lanes = Self {
            site,
            ownerless: None,
            owned: Vec::new(),
            latest: Weak::new(),
            last_status: UpstreamStatus::Starting,
        };
        if !lanes.are_personal() {
            lanes.ownerless();
        }
        lanes
    }

    /// The lane that was used last, or a new one. It never has a person's account.
    pub(super) fn any(&mut self) -> Arc<Lane> {
        self.existing()
            .filter(|_| !self.are_personal())
            .unwrap_or_else(|| self.ownerless())
    }

    /// It starts nothing.
    pub(super) fn status(&self) -> UpstreamStatus {
        if self.are_personal() {
            return UpstreamStatus::Personal;
        }
        self.existing()
            .map_or_else(|| self.last_status.clone(), |lane| lane.status())
    }

    pub(super) fn of(&mut self, seat: Seat, profile: Profile) -> Result<Arc<Lane>, UpstreamError> {
        let lane = if self.site.server.is_shared {
            self.ownerless()
        } else if let Some(own) = self.own(seat, &profile) {
            own
        } else if self.keeps_no_session(&profile) {
            self.ownerless()
        } else {
            self.open(seat, profile)?
        };
        self.latest = Arc::downgrade(&lane);
        Ok(lane)
    }

    /// An agent whose client is connected keeps its lanes, with their state, until others need the room.
    pub(super) fn end_idle(&mut self) {
        let site = self.site.clone();
        for owned in self.owned.iter_mut().filter(|owned| owned.is_in_use()) {
            owned.used = Instant::now();
        }
        let is_connected = |seat: Seat| site.host.audience.hears(seat, &site.name);
        let is_over = |owned: &mut Owned| {
            owned.is_idle(&site) && !owned.lane.owner().is_some_and(is_connected)
        };
        for Owned { lane, .. } in self.owned.extract_if(.., is_over) {
            self.last_status = lane.status();
            lane.stopping.cancel();
        }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Arc<Lane>> {
        self.ownerless
            .iter()
            .chain(self.owned.iter().map(|owned| &owned.lane))
    }

    fn are_personal(&self) -> bool {
        self.site.server.personal_login.is_some()
    }

    fn existing(&self) -> Option<Arc<Lane>> {
        let latest = self
            .latest
            .upgrade()
            .filter(|lane| !lane.stopping.is_cancelled());
        latest.or_else(|| self.all().next().cloned())
    }

    fn ownerless(&mut self) -> Arc<Lane> {
        let start = || Lane::start(&self.site, None, Profile::default(), None);
        self.ownerless.get_or_insert_with(start).clone()
    }

    /// An agent that has all the lanes that it may have makes do with the first, whatever its client can do.
    fn own(&mut self, seat: Seat, profile: &Profile) -> Option<Arc<Lane>> {
        let is_seats = |owned: &&mut Owned| owned.lane.owner() == Some(seat);
        let mut own: Vec<&mut Owned> = self.owned.iter_mut().filter(is_seats).collect();
        let fitting = own
            .iter()
            .position(|owned| owned.lane.board.profile == *profile);
        let place = fitting.or((own.len() >= MAX_LANES_PER_SEAT).then_some(0))?;
        own[place].used = Instant::now();
        Some(own[place].lane.clone())
    }

    fn keeps_no_session(&self, profile: &Profile) -> bool {
        !self.are_personal()
            && self.site.server.url().is_some()
            && !profile.prefers_handshake
            && self
                .ownerless
                .as_ref()
                .is_some_and(|lane| lane.is_stateless())
    }

    fn open(&mut self, seat: Seat, profile: Profile) -> Result<Arc<Lane>, UpstreamError> {
        let predecessor = if self.owned.len() >= self.site.server.max_lanes {
            Some(self.take_idle()?)
        } else {
            // Some programs cannot run twice, so one agent makes do with one process.
            self.ownerless.take_if(|_| self.site.server.url().is_none())
        };
        let lane = match predecessor {
            Some(first) if first.owner().is_none() && first.board.profile == profile => {
                first.given_to(seat)
            }
            predecessor => Lane::start(&self.site, Some(seat), profile, predecessor),
        };
        self.owned.push(Owned {
            lane: lane.clone(),
            used: Instant::now(),
        });
        Ok(lane)
    }

    fn take_idle(&mut self) -> Result<Arc<Lane>, UpstreamError> {
        let server = &self.site.server;
        let Some(place) = self
            .owned
            .iter()
            .position(|owned| owned.is_idle(&self.site))
        else {
            return Err(UpstreamError::NotSent(format!(
                "each agent gets its own {} of it, and all {} are taken. One comes free after {} without use, \
                 and the operator can raise \"maxProcesses\"",
                server.url().map_or("process", |_| "session"),
                server.max_lanes,
                humantime::format_duration(server.idle_time),
            )));
        };
        Ok(self.owned.remove(place).lane)
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        self.all().for_each(|lane| lane.stopping.cancel());
    }
}

impl Owned {
    /// Each call, list and subscription holds its lane.
    fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.lane) > 1
    }

    fn is_idle(&self, site: &Site) -> bool {
        !self.is_in_use() && self.used.elapsed() > site.server.idle_time
    }
}
