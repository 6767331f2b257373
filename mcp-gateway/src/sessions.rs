//! What a client of the handshake era has set for itself: its log level and its subscriptions.

use std::{collections::HashMap, sync::Arc};

use axum::http::{HeaderValue, StatusCode};
use indexmap::IndexMap;
use parking_lot::Mutex;
use tenzro_primitives::Did;
use tenzro_runtime::{READ_RESOURCE, SUBSCRIPTION};
use tokio_util::sync::CancellationToken;

use crate::{
    Gateway,
    aside::Aside,
    call::MAX_URI_BYTES,
    message::{Answer, RpcError},
    object::{Object, raw},
    offer::Offer,
    route::Route,
    upstream::Watch,
    visit::{LogLevel, Visit},
};

const MAX_SESSIONS_PER_AGENT: usize = 64;
pub(crate) const MAX_SUBSCRIPTIONS: usize = 256;

#[derive(Default)]
pub(crate) struct Sessions(Mutex<HashMap<Did, OfAgent>>);

/// By their ids, the one that was used last at the end.
type OfAgent = IndexMap<Option<HeaderValue>, Arc<Interests>>;

#[derive(Default)]
pub(crate) struct Interests {
    pub(crate) ended: CancellationToken,
    pub(crate) log_level: Mutex<Option<LogLevel>>,
    pub(crate) watches: Mutex<HashMap<String, Watch>>,
}

impl Sessions {
    pub(crate) fn open(&self, visit: &Visit) -> Result<Arc<Interests>, RpcError> {
        let mut agents = self.0.lock();
        let sessions = agents.entry(visit.caller()?.agent()).or_default();
        let interests = sessions.shift_remove(&visit.session).unwrap_or_default();
        sessions.insert(visit.session.clone(), interests.clone());
        if sessions.len() > MAX_SESSIONS_PER_AGENT {
            let unheard = sessions
                .values()
                .position(|interests| Arc::strong_count(interests) == 1);
            sessions.shift_remove_index(unheard.unwrap_or_default());
        }
        Ok(interests)
    }

    pub(crate) fn end(&self, visit: &Visit) {
        if let Ok(interests) = self.open(visit) {
            interests.watches.lock().clear();
            interests.ended.cancel();
        }
    }

    /// Gives the visit what its session has set.
    pub(crate) fn resume(&self, mut visit: Visit) -> Result<Visit, RpcError> {
        if let Some(interests) = self.find(&visit) {
            if interests.ended.is_cancelled() {
                return Err(RpcError::new(
                    StatusCode::NOT_FOUND,
                    -32004,
                    "the client has ended this session; initialize again",
                ));
            }
            visit.log_level = *interests.log_level.lock();
        }
        Ok(visit)
    }

    pub(crate) fn set_log_level(&self, visit: &Visit, params: &Object) -> Answer {
        let level = params.read("level").ok_or_else(|| {
            RpcError::invalid_params(
                "\"level\" must be one of syslog's, from \"debug\" to \"emergency\"",
            )
        })?;
        *self.open(visit)?.log_level.lock() = Some(level);
        Ok(Object::default())
    }

    pub(crate) fn unsubscribe(&self, visit: &Visit, params: &Object) -> Object {
        if let (Some(interests), Some(uri)) = (self.find(visit), params.read::<String>("uri")) {
            interests.watches.lock().remove(&uri);
        }
        Object::default()
    }

    fn find(&self, visit: &Visit) -> Option<Arc<Interests>> {
        self.0
            .lock()
            .get(&visit.caller?.agent())?
            .get(&visit.session)
            .cloned()
    }
}

impl Gateway {
    pub(crate) async fn subscribe(self: &Arc<Self>, visit: &Visit, params: &Object) -> Answer {
        let interests = self.sessions.open(visit)?;
        let uri: String = params.read("uri").unwrap_or_default();
        let watch = self.watch(visit, &uri).await?;
        let mut watches = interests.watches.lock();
        if watches.len() >= MAX_SUBSCRIPTIONS && !watches.contains_key(&uri) {
            return Err(RpcError::new(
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
    ) -> Result<Watch, RpcError> {
        let caller = visit.caller()?;
        let route = match uri.len() {
            1..=MAX_URI_BYTES => self.route(visit, Offer::Resources, uri).await,
            _ => None,
        };
        let mandate = self
            .setup
            .access
            .mandate(&caller)
            .map_err(RpcError::internal)?;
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
            return Err(RpcError::invalid_params(
                "this agent may read no such resource without an approval",
            ));
        };
        let lane = upstream
            .lane(visit)
            .map_err(|error| RpcError::internal(format!("{name}: {error}")))?;
        let arguments = raw(&Object::default().with("uri", &key));
        let aside = Aside {
            caller,
            surface: visit.surface,
            upstream: name,
            tool: SUBSCRIPTION.into(),
            sent: arguments.clone(),
            arguments,
        };
        let send = async move { Ok((Ok(Object::default()), lane.watch(&key).await)) };
        Ok(self.aside(aside, send).await?.1)
    }
}
