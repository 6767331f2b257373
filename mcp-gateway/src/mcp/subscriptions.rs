//! Opens the streams on which agents listen between their calls, and subscribes to resources for them.

use std::{sync::Arc, time::Duration};

use axum::http::StatusCode;
use futures::{StreamExt, future::join_all, stream};
use tenzro_access::{Caller, Standing};
use tenzro_primitives::Json;
use tenzro_runtime::{READ_RESOURCE, ROOTS, SUBSCRIPTION};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{
    aside::{Aside, send_aside},
    calls::MAX_URI_BYTES,
    catalog::Catalog,
    dialogue::{Dialogue, Turn, Waiting},
    listeners::{Listener, Listeners},
    route::Route,
    sessions::{Interests, MAX_SUBSCRIPTIONS, Sessions},
};
use crate::{
    call::{
        Pipeline,
        in_flight::{CallKey, InFlight, Place},
    },
    protocol::{
        backchannel::{Ask, Backchannel, Event, Events},
        primitive::Primitive,
        revision::SUBSCRIPTION_KEY,
        visit::Visit,
    },
    upstream::Watch,
    wire::{
        allowance::Allowance,
        error::ErrorReply,
        message::{Answer, Note},
        object::Object,
    },
};

/// How often an open stream's agent and token are looked at again.
const RECHECK: Duration = Duration::from_secs(1);

/// The members of a filter, in the order of [`Note::LIST_CHANGES`].
const LIST_FILTERS: [&str; 3] = [
    "toolsListChanged",
    "promptsListChanged",
    "resourcesListChanged",
];

pub(crate) struct Subscriptions {
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) streams: Arc<InFlight>,
    pub(crate) waiting: Arc<Waiting>,
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) listeners: Arc<Listeners>,
    pub(crate) draining: CancellationToken,
}

struct Open {
    subscriptions: Arc<Subscriptions>,
    caller: Caller,
    listener: Arc<Listener>,
    events: Events,
    standing: Standing,
    recheck: tokio::time::Interval,
    place: Place,
}

impl Subscriptions {
    pub(crate) fn listen_in_session(
        self: &Arc<Self>,
        visit: Visit,
    ) -> Result<Dialogue, ErrorReply> {
        let caller = visit.caller()?;
        let place = self.streams.enter(&caller, None)?;
        let (backchannel, events) =
            Backchannel::open(Allowance::of(&self.catalog.access, caller.seat()));
        let interests = self.sessions.open(&visit)?;
        let listener = Listener {
            visit: visit.clone(),
            backchannel,
            interests,
            lists: Note::LIST_CHANGES.into(),
            subscription: None,
        };
        let dialogue = self.open_stream(listener, events, place)?;
        // A server asks once, at its start. Nobody may have been there to answer, or an earlier client with other roots.
        if visit.capabilities.contains_key("roots") {
            self.catalog.roots_changed(&visit);
        }
        Ok(dialogue)
    }

    pub(crate) async fn listen(
        self: &Arc<Self>,
        visit: Visit,
        id: &Json,
        key: Option<CallKey>,
        params: &Object,
    ) -> Result<Dialogue, ErrorReply> {
        let caller = visit.caller()?;
        let place = self.streams.enter(&caller, key)?;
        let (backchannel, events) =
            Backchannel::open(Allowance::of(&self.catalog.access, caller.seat()));
        let filter: Object = params.object("notifications").unwrap_or_default();
        let uris: Vec<String> = filter.read("resourceSubscriptions").unwrap_or_default();
        if uris.len() > MAX_SUBSCRIPTIONS {
            return Err(ErrorReply::invalid_params(format!(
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
            backchannel,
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
    ) -> Result<Dialogue, ErrorReply> {
        let caller = listener.visit.caller()?;
        let listener = Arc::new(listener);
        let standing = self
            .catalog
            .access
            .authenticator
            .standing(&caller)
            .map_err(ErrorReply::forbidden)?;
        self.listeners.add(caller.seat(), &listener);
        let open = Open {
            subscriptions: self.clone(),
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

    pub(crate) async fn subscribe(self: &Arc<Self>, visit: &Visit, params: &Object) -> Answer {
        let interests = self.sessions.open(visit)?;
        let uri: String = params.read("uri").unwrap_or_default();
        let watch = self.watch(visit, &uri).await?;
        let mut watches = interests.watches.lock();
        if watches.len() >= MAX_SUBSCRIPTIONS && !watches.contains_key(&uri) {
            return Err(ErrorReply::new(
                StatusCode::OK,
                -32005,
                format!("a session has at most {MAX_SUBSCRIPTIONS} subscriptions"),
            ));
        }
        watches.insert(uri, watch);
        Ok(Object::default())
    }

    /// The URI goes to the server, and so has an entry. An update has none: it says only that there is something to read.
    pub(crate) async fn watch(
        self: &Arc<Self>,
        visit: &Visit,
        uri: &str,
    ) -> Result<Watch, ErrorReply> {
        let caller = visit.caller()?;
        let route = match uri.len() {
            1..=MAX_URI_BYTES => self.catalog.route(visit, Primitive::Resources, uri).await,
            _ => None,
        };
        let mandate = self
            .catalog
            .access
            .mandates
            .of(&caller)
            .map_err(ErrorReply::internal)?;
        let is_free = |route: &Route| {
            mandate.may_call(&route.name, READ_RESOURCE, visit.surface)
                && !mandate.needs_approval(&route.name, READ_RESOURCE)
        };
        let Some(Route {
            name,
            upstream: Some(upstream),
            key,
        }) = route.filter(is_free)
        else {
            return Err(ErrorReply::invalid_params(
                "this agent may read no such resource without an approval",
            ));
        };
        let lane = upstream
            .lane(visit)
            .map_err(|error| ErrorReply::internal(format!("{name}: {error}")))?;
        let arguments = Json::of(&Object::default().with("uri", &key));
        let aside = Aside {
            caller,
            surface: visit.surface,
            upstream: name,
            tool: SUBSCRIPTION.into(),
            sent: arguments.clone(),
            arguments,
        };
        let send = async move { Ok((Ok(Object::default()), lane.watch(&key).await)) };
        Ok(send_aside(&self.pipeline, aside, send).await?.1)
    }
}

impl Open {
    /// Between calls a server asks only for roots. No call's entry covers the answer, so it gets one of its own.
    fn with_entry(&self, mut ask: Ask) -> Ask {
        let (from_client, answered) = oneshot::channel();
        let to_server = std::mem::replace(&mut ask.answer, from_client);
        let pipeline = self.subscriptions.pipeline.clone();
        let upstream = ask.upstream.clone();
        let caller = self.caller.clone();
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
            _ = send_aside(&pipeline, aside, send).await;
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
                return (self.subscriptions.waiting.relay(&visit, event), Some(self));
            }
            _ = self.recheck.tick() => if let Ok(standing) = self.subscriptions.catalog.access.authenticator.standing(&self.caller) {
                // New Terms or a new policy change what the agent's lists show.
                if std::mem::replace(&mut self.standing, standing) != standing {
                    Note::LIST_CHANGES.iter().for_each(|method| self.listener.hear(None, &Note::new(method, Object::default())));
                }
                return (Vec::new(), Some(self));
            },
            () = self.place.cancelled.cancelled() => {}
            () = self.listener.interests.ended.cancelled() => {}
            () = self.subscriptions.draining.cancelled() => {}
        }
        let end = self.listener.subscription.iter().map(|id| {
            let mut result = Object::default();
            result.set_meta(SUBSCRIPTION_KEY, Some(id));
            Turn::End(self.listener.visit.era.dress(Ok(result)))
        });
        (end.collect(), None)
    }
}
