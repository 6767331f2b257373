//! The streams on which agents hear of what happens between their calls.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tenzro_access::Seat;

use super::sessions::Interests;
use crate::{
    protocol::{
        backchannel::{Backchannel, Event},
        revision::SUBSCRIPTION_KEY,
        visit::Visit,
    },
    upstream::Audience,
    wire::{
        message::{Id, Note},
        object::Object,
    },
};

#[derive(Default)]
pub(crate) struct Listeners(Mutex<HashMap<Seat, Vec<Weak<Listener>>>>);

pub(super) struct Listener {
    pub(super) visit: Visit,
    pub(super) backchannel: Arc<Backchannel>,
    pub(super) interests: Arc<Interests>,
    pub(super) lists: Vec<&'static str>,
    /// The id of a `subscriptions/listen`. A session's stream has none.
    pub(super) subscription: Option<Id>,
}

impl Audience for Listeners {
    fn publish(&self, upstream: Option<&str>, owner: Option<Seat>, note: &Note) {
        for listener in self.of(owner, upstream) {
            listener.hear(upstream, note);
        }
    }

    fn backchannel_of(&self, seat: Seat, upstream: &str) -> Option<Arc<Backchannel>> {
        let listeners = self.of(Some(seat), Some(upstream));
        let latest = listeners.iter().rfind(|listener| {
            listener.subscription.is_none() && listener.visit.capabilities.contains_key("roots")
        });
        latest.map(|listener| listener.backchannel.clone())
    }

    fn hears(&self, seat: Seat, upstream: &str) -> bool {
        !self.of(Some(seat), Some(upstream)).is_empty()
    }
}

impl Listeners {
    pub(super) fn add(&self, seat: Seat, listener: &Arc<Listener>) {
        let mut seats = self.0.lock();
        let listeners = seats.entry(seat).or_default();
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(Arc::downgrade(listener));
    }

    fn of(&self, owner: Option<Seat>, upstream: Option<&str>) -> Vec<Arc<Listener>> {
        let seats = self.0.lock();
        let listeners: Vec<&Weak<Listener>> = match owner {
            Some(owner) => seats.get(&owner).into_iter().flatten().collect(),
            None => seats.values().flatten().collect(),
        };
        let hears = |listener: &Arc<Listener>| {
            listener
                .visit
                .upstream
                .as_deref()
                .zip(upstream)
                .is_none_or(|(own, other)| own == other)
        };
        listeners
            .into_iter()
            .filter_map(Weak::upgrade)
            .filter(hears)
            .collect()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.backchannel.close();
    }
}

impl Listener {
    pub(super) fn hear(&self, upstream: Option<&str>, note: &Note) {
        let method = note.method.as_str();
        let note = if Note::LIST_CHANGES.contains(&method) {
            self.lists
                .contains(&method)
                .then(|| Note::new(method, Object::default()))
        } else if method == Note::UPDATED {
            // An update may name a part of the resource. Whatever else it holds would be a read without an entry.
            let uri: String = note.params.read("uri").unwrap_or_default();
            let covers = |watched: &str| {
                uri.strip_prefix(watched).is_some_and(|rest| {
                    rest.is_empty() || watched.ends_with('/') || rest.starts_with(['/', '#', '?'])
                })
            };
            let is_wanted = self
                .interests
                .watches
                .lock()
                .iter()
                .any(|(watched, watch)| covers(watched) && Some(watch.upstream()) == upstream);
            is_wanted.then(|| Note::new(method, Object::default().with("uri", &uri)))
        } else {
            self.subscription.is_none().then(|| note.clone())
        };
        note.into_iter().for_each(|note| self.send(note));
    }
    pub(super) fn send(&self, mut note: Note) {
        note.params
            .set_meta(SUBSCRIPTION_KEY, self.subscription.as_ref());
        self.backchannel.tell(Event::Note(note));
    }
}
