//! Finds who a server's notification or request is for. What has no certain agent reaches none.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use parking_lot::Mutex;
use tenzro_access::Seat;
use tenzro_primitives::Json;
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

use super::{account::Account, site::Site};
use crate::{
    config::Transport,
    login::Login,
    protocol::{
        backchannel::{Backchannel, Event, MAX_OPEN_ASKS},
        meta::clean_meta,
        visit::ASKS,
    },
    wire::{
        error::ErrorReply,
        message,
        message::{Id, Note},
        object::Object,
        quoting,
        quoting::Secrets,
    },
};

const MAX_NOTE_BYTES: usize = 256 << 10;
/// Of the notifications that belong to no call.
const MAX_NOTES_PER_SECOND: u32 = 100;

/// The client that a lane presents to its server.
#[derive(Default)]
pub(super) struct Profile {
    pub(super) prefers_handshake: bool,
    pub(super) capabilities: Object,
    /// In place of the operator's. A seat has only one, so it tells no two lanes apart.
    pub(super) account: Option<Account>,
}

impl PartialEq for Profile {
    fn eq(&self, other: &Self) -> bool {
        self.prefers_handshake == other.prefers_handshake
            && self.capabilities.to_json().get() == other.capabilities.to_json().get()
    }
}

pub(super) struct Switchboard {
    pub(super) site: Arc<Site>,
    pub(super) owner: OnceLock<Seat>,
    pub(super) profile: Profile,
    pub(super) acknowledged: Notify,
    /// The calls under way, by their progress tokens.
    taps: Mutex<BTreeMap<u64, Arc<Backchannel>>>,
    next_token: AtomicU64,
    /// The server's requests that wait for an answer, by their ids.
    asked: Mutex<HashMap<String, CancellationToken>>,
    second: Mutex<(Instant, u32)>,
}

/// A call's place on the board, until it is dropped.
pub(super) struct Tap<'a> {
    board: &'a Switchboard,
    pub(super) token: u64,
}

impl Switchboard {
    pub(super) fn new(site: Arc<Site>, owner: Option<Seat>, profile: Profile) -> Self {
        Self {
            site,
            owner: owner.map(OnceLock::from).unwrap_or_default(),
            profile,
            acknowledged: Notify::new(),
            taps: Mutex::default(),
            next_token: 1.into(),
            asked: Mutex::default(),
            second: (Instant::now(), 0).into(),
        }
    }

    pub(super) fn tap(&self, backchannel: &Arc<Backchannel>) -> Tap<'_> {
        let token = self.next_token.fetch_add(1, Ordering::Relaxed);
        self.taps.lock().insert(token, backchannel.clone());
        Tap { board: self, token }
    }

    pub(super) fn login(&self) -> Option<&Login> {
        self.profile
            .account
            .as_ref()
            .map(|account| &*account.login)
            .or(self.site.login.as_ref())
    }

    /// The message of a JSON-RPC error, for an error of the node's own.
    pub(super) fn quote(&self, error: &Json) -> String {
        let token = self.login().and_then(Login::recent_token);
        let secrets = match &self.site.server.transport {
            Transport::Http(endpoint) => Secrets::of(endpoint, token.as_deref()),
            Transport::Stdio(command) => {
                Secrets::among(command.env.iter().map(|(_, value)| value.clone()))
            }
        };
        secrets.quote(&quoting::message_in(error.get().as_bytes()).unwrap_or_default())
    }

    pub(super) fn takes_roots_unasked(&self) -> bool {
        self.site.server.roots == Some(true) && self.profile.capabilities.contains_key("roots")
    }

    /// `backchannel` is that of the call on whose own stream the notification came.
    pub(super) fn hear(&self, mut note: Note, backchannel: Option<&Arc<Backchannel>>) {
        if note.params.bytes() > MAX_NOTE_BYTES {
            return;
        }
        clean_meta(&mut note.params);
        let backchannel = match note.method.as_str() {
            Note::ACKNOWLEDGED => return self.acknowledged.notify_waiters(),
            Note::CANCELLED => {
                return note
                    .params
                    .get("requestId")
                    .and_then(|id| self.asked.lock().remove(id.get()))
                    .iter()
                    .for_each(CancellationToken::cancel);
            }
            Note::PROGRESS => note
                .params
                .read("progressToken")
                .and_then(|token| self.taps.lock().get(&token).cloned()),
            // The gateway's tasks have ids of their own, and a status could carry a result past the recorder.
            method if method.starts_with("notifications/tasks") => None,
            method if method == Note::UPDATED || Note::LIST_CHANGES.contains(&method) => {
                return self.publish(note);
            }
            _ => match backchannel.cloned().or_else(|| Some(self.guess()?.0)) {
                None if self.owner.get().is_some() => return self.publish(note),
                backchannel => backchannel,
            },
        };
        if let Some(backchannel) = backchannel {
            backchannel.tell(Event::Note(note));
        }
    }

    /// Puts a request to the caller, and its answer in `outbox`.
    pub(super) fn ask(
        self: &Arc<Self>,
        id: Id,
        mut request: Note,
        backchannel: Option<&Arc<Backchannel>>,
        outbox: &mpsc::Sender<String>,
    ) {
        let Some((backchannel, is_guess)) = self.answerer(&request, backchannel) else {
            let reply = match request.method.as_str() {
                "ping" => Ok(Json::of(&Object::default())),
                _ => Err(ErrorReply::method_not_found(StatusCode::OK).object),
            };
            return drop(outbox.try_send(message::response(&id, &reply)));
        };
        clean_meta(&mut request.params);
        let withdrawn = CancellationToken::new();
        if let Some(namesake) = self.asked.lock().insert(id.get().into(), withdrawn.clone()) {
            namesake.cancel();
        }
        let hold = is_guess.then(|| backchannel.guessed.token());
        let answers = backchannel.ask(&self.site.name, vec![(None, request)]);
        let board = self.clone();
        let outbox = outbox.clone();
        tokio::spawn(async move {
            let answers = tokio::select! {
                biased;
                answers = answers => answers,
                () = withdrawn.cancelled() => return,

            };
            board.asked.lock().remove(id.get());
            let reply = answers.into_iter().next().map_or_else(
                || Err(ErrorReply::internal("the client gave no answer").object),
                |(_, reply)| reply,
            );
            _ = outbox.send(message::response(&id, &reply)).await;
            drop(hold);
        });
    }

    pub(super) fn publish(&self, note: Note) {
        let mut second = self.second.lock();
        if second.0.elapsed() >= Duration::from_secs(1) {
            *second = (Instant::now(), 0);
        }
        if second.1 < MAX_NOTES_PER_SECOND {
            second.1 += 1;
            self.site.host.audience.publish(
                Some(&self.site.name),
                self.owner.get().copied(),
                &note,
            );
        }
    }

    /// The backchannel, and whether the request may be for another call.
    fn answerer(
        &self,
        request: &Note,
        backchannel: Option<&Arc<Backchannel>>,
    ) -> Option<(Arc<Backchannel>, bool)> {
        let capability = request.capability();
        if !ASKS.contains(&capability)
            || !self.profile.capabilities.contains_key(capability)
            || self.asked.lock().len() >= MAX_OPEN_ASKS
        {
            return None;
        }
        // Anything else that a caller answers has to be in the entry of a call.
        let outside = || {
            (capability == "roots" && self.takes_roots_unasked()).then(|| {
                self.site
                    .host
                    .audience
                    .backchannel_of(*self.owner.get()?, &self.site.name)
            })?
        };
        backchannel
            .cloned()
            .or_else(outside)
            .map(|backchannel| (backchannel, false))
            .or_else(|| self.guess())
    }

    /// The owner's latest call, and whether it has others under way.
    fn guess(&self) -> Option<(Arc<Backchannel>, bool)> {
        let taps = self.taps.lock();
        self.owner
            .get()
            .and(taps.last_key_value())
            .map(|(_, backchannel)| (backchannel.clone(), taps.len() > 1))
    }
}

impl Drop for Tap<'_> {
    fn drop(&mut self) {
        self.board.taps.lock().remove(&self.token);
    }
}
