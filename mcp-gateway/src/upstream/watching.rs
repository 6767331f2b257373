//! Has a server tell of changes to its lists, and to the resources that agents subscribe to.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use serde_json::json;
use tokio::{sync::watch, time::timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{Lane, connection::Connection, request::Request};
use crate::{
    protocol::revision::Era,
    wire::{
        message::{Reply, is_internal_error},
        object::Object,
    },
};

const CONFIRM_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Watched {
    /// How many want each URI.
    wanted: watch::Sender<BTreeMap<String, usize>>,
    confirmed: watch::Sender<BTreeSet<String>>,
}

/// A subscription, until it is dropped. It holds across the server's restarts.
pub(crate) struct Watch {
    lane: Arc<Lane>,
    uri: String,
}

impl Lane {
    pub(crate) async fn watch(self: Arc<Self>, uri: &str) -> Watch {
        self.watched
            .wanted
            .send_modify(|wanted| *wanted.entry(uri.into()).or_default() += 1);
        let watch = Watch {
            lane: self.clone(),
            uri: uri.into(),
        };
        let mut confirmed = self.watched.confirmed.subscribe();
        _ = timeout(CONFIRM_TIMEOUT, async {
            _ = (
                self.declares("resources").await,
                confirmed.wait_for(|uris| uris.contains(uri)).await.is_ok(),
            )
        })
        .await;
        watch
    }
}

impl Watch {
    pub(crate) fn upstream(&self) -> &str {
        &self.lane.board.site.name
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.lane.watched.wanted.send_modify(|wanted| {
            wanted
                .entry(self.uri.clone())
                .and_modify(|count| *count -= 1);
            wanted.retain(|_, count| *count > 0);
        });
    }
}

impl Watched {
    /// Runs as long as the connection does, and closes it when its lane stops.
    pub(super) async fn tend(
        self: Arc<Self>,
        connection: Arc<Connection>,
        stopping: CancellationToken,
    ) {
        tokio::select! {
            () = stopping.cancelled() => connection.close().await,
            () = connection.closed() => {}
            _ = futures::future::join(again(|| connection.hear_between_calls()), self.follow(&connection)) => {}
        }
    }

    async fn follow(&self, connection: &Arc<Connection>) {
        let mut wanted = self.wanted.subscribe();
        let mut before = None::<BTreeSet<String>>;
        let mut _stream = None;
        loop {
            let uris: BTreeSet<String> = wanted.borrow_and_update().keys().cloned().collect();
            if before.as_ref() != Some(&uris) {
                match connection.era {
                    Era::Stateless => _stream = listen(connection, &uris).await,
                    Era::Handshake => {
                        subscribe(connection, &before.unwrap_or_default(), &uris).await
                    }
                }
                self.confirmed.send_replace(uris.clone());
                before = Some(uris);
            }
            _ = wanted.changed().await;
        }
    }
}

async fn subscribe(connection: &Connection, before: &BTreeSet<String>, after: &BTreeSet<String>) {
    for uri in before
        .symmetric_difference(after)
        .filter(|_| connection.promises("resources", "subscribe"))
    {
        let method = if after.contains(uri) {
            "resources/subscribe"
        } else {
            "resources/unsubscribe"
        };
        _ = timeout(
            CONFIRM_TIMEOUT,
            connection.request(&Request::new(method, Object::default().with("uri", uri))),
        )
        .await;
    }
}

/// Returns once the server has taken the new stream, so that the old one leaves no gap.
async fn listen(
    connection: &Arc<Connection>,
    uris: &BTreeSet<String>,
) -> Option<AbortOnDropHandle<()>> {
    let mut filter = Object::default();
    for list in ["tools", "prompts", "resources"]
        .into_iter()
        .filter(|list| connection.promises(list, "listChanged"))
    {
        filter.set(&format!("{list}ListChanged"), &true);
    }
    if !uris.is_empty() && connection.promises("resources", "subscribe") {
        filter.set("resourceSubscriptions", &json!(uris));
    }
    if filter.is_empty() {
        return None;
    }
    let acknowledged = connection.board.acknowledged.notified();
    let connection = connection.clone();
    let stream = AbortOnDropHandle::new(tokio::spawn(async move {
        let request = Request::new(
            "subscriptions/listen",
            Object::default().with("notifications", &filter),
        );
        let is_refused =
            |reply: Result<Reply, _>| matches!(reply, Ok(Err(error)) if !is_internal_error(&error));
        again(|| async { !is_refused(connection.request(&request).await) }).await;
    }));
    _ = timeout(CONFIRM_TIMEOUT, acknowledged).await;
    Some(stream)
}

/// Opens a stream again, with back-off, for as long as `open` says that the server has one.
async fn again<F: Future<Output = bool>>(open: impl Fn() -> F) {
    let mut pause = FIRST_PAUSE;
    let mut opened = tokio::time::Instant::now();
    while open().await {
        pause = if opened.elapsed() > MAX_PAUSE {
            FIRST_PAUSE
        } else {
            MAX_PAUSE.min(pause * 2)
        };
        tokio::time::sleep(pause).await;
        opened = tokio::time::Instant::now();
    }
}
