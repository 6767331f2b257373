//! What a server offers, over all of its pages.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use indexmap::IndexMap;
use parking_lot::Mutex;
use tenzro_primitives::Json;
use tokio::time::{Instant, timeout, timeout_at};

use super::Lane;
use crate::{
    protocol::primitive::Primitive,
    wire::{
        message::{MAX_MESSAGE_BYTES, Note, code_of},
        object::Object,
    },
};

const MAX_PAGES: usize = 1000;
const MAX_ITEMS: usize = 10_000;
const MAX_LISTING_BYTES: usize = 4 * MAX_MESSAGE_BYTES;
const LIST_TIMEOUT: Duration = Duration::from_secs(20);
/// How long one server may keep a list of several waiting.
const PATIENCE: Duration = Duration::from_secs(2);
/// The same, from when its lane was opened.
const FIRST_PATIENCE: Duration = Duration::from_secs(5);
const METHOD_NOT_FOUND: i32 = -32601;

/// The items by their keys.
pub(crate) type Listing = Arc<IndexMap<String, Object>>;

/// A lane's lists, as they last were.
#[derive(Default)]
pub(super) struct Lists {
    /// With when the server was asked for each.
    last: Mutex<HashMap<Primitive, (Instant, Listing)>>,
    /// For each primitive, held while the server is asked.
    turns: [tokio::sync::Mutex<()>; 4],
}

impl Lane {
    /// It asks the server every time, since one that changes a tool need not say so. Callers that wait share the next answer.
    pub(crate) async fn list(self: &Arc<Self>, primitive: Primitive) -> Result<Listing, String> {
        let wanted = Instant::now();
        let fresh = async {
            let _turn = self.lists.turns[primitive as usize].lock().await;
            let last = self.lists.last.lock().get(&primitive).cloned();
            if let Some((_, listing)) = last.filter(|(asked, _)| *asked > wanted) {
                return Ok(listing);
            }
            let asked = Instant::now();
            let listing = Arc::new(self.read_pages(primitive).await?);
            self.lists
                .last
                .lock()
                .insert(primitive, (asked, listing.clone()));
            Ok(listing)
        };
        timeout(LIST_TIMEOUT, fresh)
            .await
            .map_err(|_| late(primitive))?
    }

    /// A slow server is shown as it last was, and its agents are told if its answer then differs.
    pub(crate) async fn list_promptly(
        self: &Arc<Self>,
        primitive: Primitive,
    ) -> Result<Listing, String> {
        let last = self.last_listing(primitive);
        let lane = self.clone();
        let deadline = (Instant::now() + PATIENCE).max(self.started + FIRST_PATIENCE);
        let (sender, fresh) = tokio::sync::oneshot::channel();
        let before = last.clone();
        tokio::spawn(async move {
            if let Err(Ok(late)) = sender.send(lane.list(primitive).await)
                && before.is_none_or(|before| Json::of(&*before).get() != Json::of(&*late).get())
            {
                lane.board.publish(Note::new(
                    &format!("notifications/{}/list_changed", primitive.capability()),
                    Object::default(),
                ));
            }
        });
        match timeout_at(deadline, fresh).await {
            Ok(Ok(listing)) => listing,
            _ => last.ok_or_else(|| late(primitive)),
        }
    }

    /// As it was last listed.
    pub(crate) async fn tool(self: &Arc<Self>, name: &str) -> Option<Object> {
        match self
            .last_listing(Primitive::Tools)
            .and_then(|tools| tools.get(name).cloned())
        {
            None => self.list(Primitive::Tools).await.ok()?.get(name).cloned(),
            known => known,
        }
    }

    pub(crate) fn last_listing(&self, primitive: Primitive) -> Option<Listing> {
        self.lists
            .last
            .lock()
            .get(&primitive)
            .map(|(_, listing)| listing.clone())
    }

    async fn read_pages(
        self: &Arc<Self>,
        primitive: Primitive,
    ) -> Result<IndexMap<String, Object>, String> {
        let mut items = IndexMap::new();
        let mut cursors = HashSet::new();
        let mut params = Object::default();
        let method = primitive.list_method();
        let mut bytes = 0;
        // Servers that forget to declare their tools are common, so tools are asked for regardless.
        if primitive != Primitive::Tools
            && !self
                .declares(primitive.capability())
                .await
                .map_err(|error| error.to_string())?
        {
            return Ok(items);
        }
        while cursors.len() < MAX_PAGES {
            let page = match self
                .request(method, params.clone())
                .await
                .map_err(|error| error.to_string())?
            {
                Ok(page) => page,
                Err(error) => {
                    let offers_none =
                        code_of(&error) == Some(METHOD_NOT_FOUND) && cursors.is_empty();
                    return offers_none.then_some(items).ok_or_else(|| {
                        format!(
                            "it answered {method} with an error ({})",
                            self.board.quote(&error)
                        )
                    });
                }
            };
            bytes += page.get().len();
            let page = Object::parse(&page).unwrap_or_default();
            let listed: Vec<Object> = page
                .read(primitive.member())
                .ok_or_else(|| format!("its answer to {method} is malformed"))?;
            let keyed = listed
                .into_iter()
                .filter_map(|item| Some((item.read::<String>(primitive.key())?, item)));
            items.extend(keyed.filter(|(key, _)| self.board.site.serves(primitive, key)));
            if items.len() > MAX_ITEMS || bytes > MAX_LISTING_BYTES {
                break;
            }
            match page.read::<String>("nextCursor") {
                Some(cursor) if cursors.insert(cursor.clone()) => params.set("cursor", &cursor),
                _ => return Ok(items),
            }
        }
        Err(format!(
            "it lists more than {MAX_ITEMS} items, {MAX_PAGES} pages or {} MiB",
            MAX_LISTING_BYTES >> 20
        ))
    }
}

fn late(primitive: Primitive) -> String {
    format!("it did not list its {} in time", primitive.capability())
}
