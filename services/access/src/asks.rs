//! The tool calls that models' replies have asked for, so that each call's entry can name its cause.
//!
//! A call takes over the salt of its ask. The two entries then have the same commitment, which is the proof of the link.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tenzro_audit::{AskedCall, HOLD_TIME, Part, Particulars, Salt, SignedEntry};
use tenzro_primitives::{Did, Digest, Timestamp};
use tokio::sync::watch;

use crate::{AccessError, Call, Mandate, Seat, Setup};

pub const MAX_RUN_BYTES: usize = 128;
const MAX_SEATS: usize = 8192;
const MAX_ASKS_OF_A_SEAT: usize = 128;
/// After a start, so many of an agent's latest entries are read for asks.
const MAX_ENTRIES_READ: u64 = 256;
/// Some clients start a tool while the reply that asks for it is still streaming. Its call waits so long for that reply's entry.
const REPLY_PATIENCE: Duration = Duration::from_secs(30);

/// What a caller says of why it makes a call.
#[derive(Clone, Default)]
pub struct Cause {
    pub run: Option<String>,
    /// The id that the model gave the call.
    pub ask_id: Option<String>,
    /// The caller's `traceparent`.
    pub parent: Option<String>,
}

impl Cause {
    pub const NONE: &Self = &Self {
        run: None,
        ask_id: None,
        parent: None,
    };
}

/// A call that a reply asks for.
#[derive(Clone)]
pub struct Asked {
    pub id: Option<String>,
    pub tool: String,
    pub arguments_digest: Digest,
}

struct Ask {
    reply: Digest,
    time: Timestamp,
    id: Option<String>,
    call: AskedCall,
    salt: Salt,
    is_answered: bool,
}

#[derive(Default)]
struct OfSeat {
    /// The newest first. `None` until the log has been read.
    asks: Mutex<Option<VecDeque<Ask>>>,
    /// The tools that replies have begun to ask for, and whose entries are not yet written.
    expected: watch::Sender<Vec<String>>,
}

/// Calls of its tool wait until it is dropped.
pub struct Expected(Arc<OfSeat>, String);

/// The ask that a call answers, if there is one.
#[derive(Default)]
pub struct Link(Option<Found>);

struct Found {
    of_seat: Arc<OfSeat>,
    reply: Digest,
    salt: Salt,
    is_equal: bool,
}

pub struct Asks {
    setup: Arc<Setup>,
    seats: Cache<Did, Arc<OfSeat>>,
}

impl Asks {
    pub(crate) fn new(setup: &Arc<Setup>) -> Self {
        Self {
            setup: setup.clone(),
            seats: Cache::new(MAX_SEATS),
        }
    }

    pub fn expect(&self, seat: Seat, tool: &str) -> Expected {
        let of_seat = self.of(seat);
        of_seat
            .expected
            .send_modify(|tools| tools.push(tool.into()));
        Expected(of_seat, tool.into())
    }

    /// Whether any call can have one.
    pub fn are_possible(&self) -> bool {
        self.setup.has_models
    }

    /// It can take long, so read the mandate again afterwards.
    pub async fn link(&self, mandate: &Mandate, call: &Call<'_>) -> Result<Link, AccessError> {
        let of_seat = self.of(mandate.seat());
        self.load(&of_seat, mandate)?;
        // A client that gives an id may know the tool by another name.
        let may_be_it = |tool: &String| {
            call.cause.ask_id.is_some()
                || AskedCall::is_name_of(tool, call.upstream.unwrap_or_default(), call.tool)
        };
        if of_seat.find(mandate, call).is_none() {
            let mut expected = of_seat.expected.subscribe();
            _ = tokio::time::timeout(
                REPLY_PATIENCE,
                expected.wait_for(|tools| !tools.iter().any(may_be_it)),
            )
            .await;
        }
        Ok(Link(of_seat.find(mandate, call)))
    }

    /// `reply` has its openings.
    pub(crate) fn note(&self, seat: Seat, reply: &SignedEntry, asked: &[Asked]) {
        if let Some(asks) = &mut *self.of(seat).asks.lock() {
            asks.retain(|ask| ask.reply != reply.hash);
            for (ask, asked) in asks_of(&self.setup.people_secret, reply)
                .into_iter()
                .zip(asked)
                .rev()
            {
                asks.push_front(Ask {
                    id: asked.id.clone(),
                    ..ask
                });
            }
            asks.truncate(MAX_ASKS_OF_A_SEAT);
        }
    }

    fn of(&self, seat: Seat) -> Arc<OfSeat> {
        let Ok(of_seat) = self.seats.get_or_insert_with(&seat.did(), || {
            Ok::<_, std::convert::Infallible>(Arc::default())
        });
        of_seat
    }

    fn load(&self, of_seat: &OfSeat, mandate: &Mandate) -> Result<(), AccessError> {
        let mut asks = of_seat.asks.lock();
        if asks.is_none() {
            *asks = Some(tokio::task::block_in_place(|| self.logged(mandate))?);
        }
        Ok(())
    }

    fn logged(&self, mandate: &Mandate) -> Result<VecDeque<Ask>, AccessError> {
        let store = &self.setup.store;
        let session = self.setup.recorder.session(mandate.agent).id();
        let first = store
            .log
            .stored_size(session)?
            .saturating_sub(MAX_ENTRIES_READ)
            .max(store.shelves.first_on_disk(session)?);
        let person = mandate.particulars().context.person;
        let mut asks = VecDeque::<Ask>::new();
        for signed in store.log.entries(session, first)? {
            let signed = store.contents.open(signed?)?;
            let Some(call) = signed.entry.event.call().filter(|call| {
                call.outcome.is_allowed() && signed.digest_of(Part::Person) == person
            }) else {
                continue;
            };
            asks.iter_mut()
                .filter(|ask| ask.call.is(call))
                .for_each(|ask| ask.is_answered = true);
            asks_of(&self.setup.people_secret, &signed)
                .into_iter()
                .rev()
                .for_each(|ask| asks.push_front(ask));
            asks.truncate(MAX_ASKS_OF_A_SEAT);
        }
        Ok(asks)
    }
}

impl OfSeat {
    fn find(self: &Arc<Self>, mandate: &Mandate, call: &Call<'_>) -> Option<Found> {
        let asks = self.asks.lock();
        let open = asks
            .iter()
            .flatten()
            .filter(|ask| !ask.is_answered && mandate.time.since(ask.time) < HOLD_TIME);
        let has_its_id = |ask: &&Ask| ask.id.is_some() && ask.id == call.cause.ask_id;
        let is_equal = |ask: &&Ask| {
            AskedCall::is_name_of(&ask.call.tool, call.upstream.unwrap_or_default(), call.tool)
                && ask.salt.commit_to(call.arguments_digest) == ask.call.arguments
        };
        let ask = open
            .clone()
            .find(has_its_id)
            .or_else(|| open.clone().find(is_equal))?;
        Some(Found {
            of_seat: self.clone(),
            reply: ask.reply,
            salt: ask.salt,
            is_equal: is_equal(&ask),
        })
    }
}

impl Link {
    pub(crate) fn name_in(&self, particulars: &mut Particulars) {
        if let Some(found) = &self.0 {
            particulars.context.asked_by = Some(found.reply);
            particulars
                .salts
                .extend(found.is_equal.then_some((Part::Arguments, found.salt)));
        }
    }

    /// An ask is the cause of one call that runs. False if an equal call has been first.
    pub(crate) fn settle(&self) -> bool {
        let Some(found) = &self.0 else { return true };
        let mut asks = found.of_seat.asks.lock();
        asks.iter_mut()
            .flatten()
            .find(|ask| ask.salt == found.salt)
            .is_none_or(|ask| !std::mem::replace(&mut ask.is_answered, true))
    }
}

impl Drop for Expected {
    fn drop(&mut self) {
        self.0.expected.send_modify(|tools| {
            if let Some(place) = tools.iter().position(|tool| *tool == self.1) {
                tools.swap_remove(place);
            }
        });
    }
}

/// Puts what a reply asks for into its entry.
pub(crate) fn commit_to(
    secret: &[u8; 32],
    asked: &[Asked],
    particulars: &mut Particulars,
) -> Result<(), AccessError> {
    let salt = Salt(tenzro_identity::random_array().map_err(|_| AccessError::Secret)?);
    let hide = |(place, asked): (usize, &Asked)| AskedCall {
        tool: asked.tool.clone(),
        arguments: salt.of_ask(secret, place).commit_to(asked.arguments_digest),
    };
    particulars.salts.insert(Part::Result, salt);
    particulars.context.asks = asked.iter().enumerate().map(hide).collect();
    Ok(())
}

fn asks_of(secret: &[u8; 32], reply: &SignedEntry) -> Vec<Ask> {
    let Some((context, result)) = reply
        .entry
        .context
        .as_ref()
        .zip(reply.openings.get(&Part::Result))
    else {
        return Vec::new();
    };
    let ask = |(place, call): (usize, &AskedCall)| Ask {
        reply: reply.hash,
        time: reply.entry.time,
        id: None,
        call: call.clone(),
        salt: result.salt.of_ask(secret, place),
        is_answered: false,
    };
    context.asks.iter().enumerate().map(ask).collect()
}
