//! What the bridge remembers from one request to the next: the call behind each task, and what the client has set for its session.

use indexmap::IndexMap;
use parking_lot::Mutex;

use super::keeper::Recorded;
use crate::{
    call::stamp::RECEIPT_KEY,
    wire::{message::Reply, object::Object},
};

const MAX_REMEMBERED: usize = 1024;

pub(super) struct Memory {
    /// The NAME of `/mcp/NAME`.
    endpoint: Option<String>,
    /// By the URI of each subscription, and under no name the log level.
    settings: Mutex<IndexMap<Option<String>, (&'static str, Object)>>,

    tasks: Mutex<IndexMap<String, Recorded>>,
}

impl Memory {
    pub(super) fn new(endpoint: Option<String>) -> Self {
        Self {
            endpoint,
            settings: Mutex::default(),

            tasks: Mutex::default(),
        }
    }

    pub(super) fn settings(&self) -> Vec<(&'static str, Object)> {
        self.settings.lock().values().cloned().collect()
    }

    /// The call that this request makes, if it makes one.
    pub(super) fn before(&self, method: &str, params: &Object) -> Option<Recorded> {
        Recorded::of(method, params, self.endpoint.as_deref())
    }

    /// The call that this reply ends, with its result or its error.
    pub(super) fn after(
        &self,
        call: Option<Recorded>,
        method: &str,
        params: &Object,
        reply: &Reply,
    ) -> Option<(Recorded, Reply)> {
        let mut result = reply
            .as_ref()
            .ok()
            .and_then(Object::parse)
            .unwrap_or_default();
        let task = || {
            self.tasks
                .lock()
                .shift_remove(&params.read::<String>("taskId")?)
        };
        let (call, end) = match (call, result.read::<String>("resultType").as_deref()) {
            (Some(_), Some("input_required")) => return None,
            (Some(call), kind)
                if kind == Some("task")
                    || (params.contains_key("task") && result.contains_key("task")) =>
            {
                remember(
                    &mut self.tasks.lock(),
                    result.object("task").unwrap_or(result).read("taskId")?,
                    call,
                );
                return None;
            }
            (Some(call), _) => (call, reply.clone()),
            // An error without a receipt may pass, and the result still come.
            (None, _)
                if method == "tasks/result"
                    && reply
                        .as_ref()
                        .err()
                        .is_none_or(|error| error.get().contains(RECEIPT_KEY)) =>
            {
                (task()?, reply.clone())
            }
            (None, _) if method == "tasks/get" => {
                let end = result
                    .take("result")
                    .map(Ok)
                    .or_else(|| result.take("error").map(Err))?;
                (task()?, end)
            }
            (None, _) => {
                self.note_setting(method, params, reply);
                return None;
            }
        };

        Some((call, end))
    }

    fn note_setting(&self, method: &str, params: &Object, reply: &Reply) {
        let uri = params.read("uri");
        let mut settings = self.settings.lock();
        match ["resources/subscribe", "logging/setLevel"]
            .into_iter()
            .find(|setting| *setting == method && reply.is_ok())
        {
            Some(method) => remember(&mut settings, uri, (method, params.clone())),
            None if method == "resources/unsubscribe" => _ = settings.shift_remove(&uri),
            None => {}
        }
    }
}

fn remember<K: std::hash::Hash + Eq, V>(map: &mut IndexMap<K, V>, key: K, value: V) {
    map.insert(key, value);
    if map.len() > MAX_REMEMBERED {
        map.shift_remove_index(0);
    }
}
