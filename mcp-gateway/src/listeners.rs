//! The streams on which agents hear of what happens between their calls.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use futures::{StreamExt, future::join_all, stream};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tenzro_access::{Caller, Standing};
use tenzro_primitives::Did;
use tenzro_runtime::ROOTS;
use tokio::sync::oneshot;

use crate::{
    Gateway,
    aside::Aside,
    dialogue::{Dialogue, Turn},
    in_flight::{CallKey, Place},
    line::{Ask, Event, Events, Line},
    message::{Id, Note, RpcError},
    object::Object,
    revision::SUBSCRIPTION_KEY,
    sessions::{Interests, MAX_SUBSCRIPTIONS},
    visit::Visit,
};

/// How often an open stream's agent and token are looked at again.
const RECHECK: Duration = Duration::from_secs(1);
/// The members of a filter, in the order of [`Note::LIST_CHANGES`].
const LIST_FILTERS: [&str; 3] = [
    "toolsListChanged",
    "promptsListChanged",
    "resourcesListChanged",
];

#[derive(Default)]
pub(crate) struct Listeners(Mutex<HashMap<Did, Vec<Weak<Listener>>>>);

struct Listener {
    visit: Visit,
    line: Arc<Line>,
    interests: Arc<Interests>,
    lists: Vec<&'static str>,
    /// The id of a `subscriptions/listen`. A session's stream has none.
    subscription: Option<Id>,
}

struct Open {
    gateway: Arc<Gateway>,
    caller: Caller,
    listener: Arc<Listener>,
    events: Events,
    standing: Standing,
    recheck: tokio::time::Interval,
    place: Place,
}

impl Listeners {
    /// With no upstream it concerns all of them, and with no owner all agents.
    pub(crate) fn publish(&self, upstream: Option<&str>, owner: Option<Did>, note: &Note) {
        for listener in self.of(owner, upstream) {
            listener.hear(upstream, note);
        }
    }

    /// That of the agent's latest stream that can be asked for roots.
    pub(crate) fn line_of(&self, agent: Did, upstream: &str) -> Option<Arc<Line>> {
        let listeners = self.of(Some(agent), Some(upstream));
        let latest = listeners.iter().rfind(|listener| {
            listener.subscription.is_none() && listener.visit.capabilities.contains_key("roots")
        });
        latest.map(|listener| listener.line.clone())
    }

    /// Whether the agent has a stream open on which it would hear of this upstream.
    pub(crate) fn hears(&self, agent: Did, upstream: &str) -> bool {
        !self.of(Some(agent), Some(upstream)).is_empty()
    }

    fn of(&self, owner: Option<Did>, upstream: Option<&str>) -> Vec<Arc<Listener>> {
        let agents = self.0.lock();
        let listeners: Vec<&Weak<Listener>> = match owner {
            Some(owner) => agents.get(&owner).into_iter().flatten().collect(),
            None => agents.values().flatten().collect(),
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
        self.line.close();
    }
}

impl Listener {
    fn hear(&self, upstream: Option<&str>, note: &Note) {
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

    fn send(&self, mut note: Note) {
        note.params
            .set_meta(SUBSCRIPTION_KEY, self.subscription.as_ref());
        self.line.tell(Event::Note(note));
    }
}

impl Gateway {
    pub(crate) fn listen_in_session(self: &Arc<Self>, visit: Visit) -> Result<Dialogue, RpcError> {
        let caller = visit.caller()?;
        let place = self.streams.enter(caller, None)?;
        let (line, events) = Line::open(self.allowance(caller.agent()));
        let interests = self.sessions.open(&visit)?;
        self.open_stream(
            Listener {
                visit,
                line,
                interests,
                lists: Note::LIST_CHANGES.into(),
                subscription: None,
            },
            events,
            place,
        )
    }

    pub(crate) async fn listen(
        self: &Arc<Self>,
        visit: Visit,
        id: &RawValue,
        key: Option<CallKey>,
        params: &Object,
    ) -> Result<Dialogue, RpcError> {
        let caller = visit.caller()?;
        let place = self.streams.enter(caller, key)?;
        let (line, events) = Line::open(self.allowance(caller.agent()));
        let filter: Object = params.read("notifications").unwrap_or_default();
        let uris: Vec<String> = filter.read("resourceSubscriptions").unwrap_or_default();
        if uris.len() > MAX_SUBSCRIPTIONS {
            return Err(RpcError::invalid_params(format!(
                "a stream has at most {MAX_SUBSCRIPTIONS} subscriptions"
            )));
        }
        let mut granted = Object::default();
        let mut lists = Vec::new();
        let interests = Arc::<Interests>::default();
        for (member, method) in LIST_FILTERS
            .into_iter()
            .zip(Note::LIST_CHANGES)
            .filter(|(member, _)| filter.read(member) == Some(true))
        {
            granted.set(member, &true);
            lists.push(method);
        }
        let watches = join_all(uris.iter().map(|uri| self.watch(&visit, uri))).await;
        let watches: Vec<_> = uris
            .into_iter()
            .zip(watches)
            .filter_map(|(uri, watch)| Some((uri, watch.ok()?)))
            .collect();
        if !watches.is_empty() {
            granted.set(
                "resourceSubscriptions",
                &watches.iter().map(|(uri, _)| uri).collect::<Vec<_>>(),
            );
        }
        interests.watches.lock().extend(watches);
        let listener = Listener {
            visit: Visit {
                takes_stream: true,
                ..visit
            },
            line,
            interests,
            lists,
            subscription: Some(id.to_owned()),
        };
        listener.send(Note::new(
            Note::ACKNOWLEDGED,
            Object::default().with("notifications", &granted),
        ));
        self.open_stream(listener, events, place)
    }

    fn open_stream(
        self: &Arc<Self>,
        listener: Listener,
        events: Events,
        place: Place,
    ) -> Result<Dialogue, RpcError> {
        let caller = listener.visit.caller()?;
        let listener = Arc::new(listener);
        let standing = self
            .setup
            .access
            .standing(&caller)
            .map_err(RpcError::forbidden)?;
        let mut agents = self.listeners.0.lock();
        let listeners = agents.entry(caller.agent()).or_default();
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(Arc::downgrade(&listener));
        let open = Open {
            gateway: self.clone(),
            caller,
            listener,
            events,
            standing,
            recheck: tokio::time::interval(RECHECK),
            place,
        };
        Ok(
            stream::unfold(Some(open), async |open| Some(open?.step().await))
                .flat_map(stream::iter)
                .boxed(),
        )
    }
}

impl Open {
    /// Between calls a server asks only for roots. No call's entry covers the answer, so it gets one of its own.
    fn with_entry(&self, mut ask: Ask) -> Ask {
        let (from_client, answered) = oneshot::channel();
        let to_server = std::mem::replace(&mut ask.answer, from_client);
        let gateway = self.gateway.clone();
        let upstream = ask.upstream.clone();
        let caller = self.caller;
        let surface = self.listener.visit.surface;
        tokio::spawn(async move {
            // For anything but roots, the server hears only that the client gave no answer.
            let Ok(Ok(roots)) = answered.await else {
                return;
            };
            let aside = Aside {
                caller,
                surface,
                upstream,
                tool: ROOTS.into(),
                sent: roots.clone(),
                arguments: roots.clone(),
            };
            let send = async move {
                _ = to_server.send(Ok(roots));
                Ok((Ok(Object::default()), ()))
            };
            _ = gateway.aside(aside, send).await;
        });
        ask
    }

    async fn step(mut self) -> (Vec<Turn>, Option<Self>) {
        tokio::select! {
            Some(event) = self.events.recv() => {
                let visit = Visit { log_level: *self.listener.interests.log_level.lock(), ..self.listener.visit.clone() };
                let event = match event {
                    Event::Asks(asks) => Event::Asks(asks.into_iter().map(|ask| self.with_entry(ask)).collect()),
                    other => other,
                };
                return (self.gateway.waiting.relay(&visit, event), Some(self));
            }
            _ = self.recheck.tick() => if let Ok(standing) = self.gateway.setup.access.standing(&self.caller) {
                // New Terms or a new policy change what the agent's lists show.
                if std::mem::replace(&mut self.standing, standing) != standing {
                    Note::LIST_CHANGES.iter().for_each(|method| self.listener.hear(None, &Note::new(method, Object::default())));
                }
                return (Vec::new(), Some(self));
            },
            () = self.place.cancelled.cancelled() => {}
            () = self.listener.interests.ended.cancelled() => {}
            () = self.gateway.draining.cancelled() => {}
        }
        let end = self.listener.subscription.iter().map(|id| {
            let mut result = Object::default();
            result.set_meta(SUBSCRIPTION_KEY, Some(id));
            Turn::End(self.listener.visit.era.dress(Ok(result)))
        });
        (end.collect(), None)
    }
}
