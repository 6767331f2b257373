//! Sends every entry of this node to a SIEM, in order of time and at least once.

use std::{collections::HashSet, sync::Arc, time::Duration};

use tenzro_primitives::Timestamp;
use tenzro_runtime::state::State;
use tenzro_store::{Place, Store};
use tokio::task::block_in_place;

use crate::{Receiver, TelemetryError, ocsf, receiver::pause_after};

const POLL: Duration = Duration::from_millis(250);
const MAX_EVENTS: usize = 500;
/// Proxies often take no more than 1 MB.
const MAX_BYTES: usize = 512 << 10;

struct Feed {
    store: Arc<Store>,
    receiver: Arc<Receiver>,
    /// Every earlier entry has been taken.
    cursor: Timestamp,
    /// Those of the cursor's own millisecond that have been taken. More can come in it.
    taken: HashSet<Place>,
}

pub fn feed(store: Arc<Store>, receiver: Arc<Receiver>) -> Result<(), TelemetryError> {
    let cursor = store.deliveries.feed_cursor()?;
    tokio::spawn(
        Feed {
            store,
            receiver,
            cursor,
            taken: HashSet::new(),
        }
        .run(),
    );
    Ok(())
}

impl Feed {
    async fn run(mut self) {
        loop {
            if let Err(error) = self.send_next().await {
                self.receiver.note_problem(Some(error.to_string()));
                pause_after(u32::MAX).await;
            }
        }
    }

    async fn send_next(&mut self) -> Result<(), TelemetryError> {
        let (places, body) = block_in_place(|| self.lines_of(self.next_places()?))?;
        self.receiver
            .note_oldest_waiting(places.first().map(|place| place.time));
        let Some(last) = places.last() else {
            tokio::time::sleep(POLL).await;
            return Ok(());
        };
        for failures in 1.. {
            if self
                .receiver
                .send(self.receiver.request("application/x-ndjson", &body))
                .await
                .is_ok()
            {
                break;
            }
            pause_after(failures).await;
        }
        self.cursor = last.time;
        self.taken.extend(places);
        self.taken.retain(|place| place.time == self.cursor);
        Ok(self.store.deliveries.put_feed_cursor(self.cursor)?)
    }

    /// No entry is written with a time before the log's. That is read first, so none can slip in behind the cursor.
    fn next_places(&self) -> Result<Vec<Place>, TelemetryError> {
        let until = self.store.log.time()?;
        let mut places = Vec::new();
        for tenant in self.store.timeline.tenants()? {
            let rows = self.store.timeline.forwards(tenant, self.cursor)?;
            let new =
                rows.filter(|row| !row.as_ref().is_ok_and(|place| self.taken.contains(place)));
            places.extend(new.take(MAX_EVENTS).collect::<Result<Vec<_>, _>>()?);
            places.sort_by_key(|place| (place.time, place.session, place.seq));
            places.truncate(MAX_EVENTS);
        }
        places.retain(|place| place.time <= until);
        Ok(places)
    }

    /// As many as fit into one request.
    fn lines_of(&self, places: Vec<Place>) -> Result<(Vec<Place>, String), TelemetryError> {
        let mut body = String::new();
        let mut fitting = Vec::new();
        for place in places {
            if body.len() > MAX_BYTES {
                break;
            }
            if let Some(signed) = self.store.log.entry(place.session, place.seq)? {
                let name = self
                    .store
                    .latest_state()
                    .owner(signed.entry.session.subject)?
                    .role;
                body += &format!(
                    "{}\n",
                    ocsf::event(&self.store.contents.open(signed)?, &name)
                );
            }
            fitting.push(place);
        }
        Ok((fitting, body))
    }
}
