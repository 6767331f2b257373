//! The part of a node that a token is for, by the `resource` of RFC 8707.

use parity_scale_codec::{Decode, Encode};
use reqwest::Url;
use serde::{Deserialize, Serialize};

const MAX_PATH_BYTES: usize = 128;

/// A path without a slash at its end. It covers all that is below it.
#[derive(Clone, Default, Encode, Decode, Serialize, Deserialize)]
pub(crate) struct Resource(String);

impl Resource {
    /// `None` if the URL is not under the node's.
    pub(crate) fn of(url: &str, base_url: &str) -> Option<Self> {
        let (url, base) = (Url::parse(url).ok()?, Url::parse(base_url).ok()?);
        let path = url
            .path()
            .trim_end_matches('/')
            .strip_prefix(base.path().trim_end_matches('/'))?;
        let is_under = url.origin() == base.origin() && Self::default().covers(path);
        (is_under && path.len() <= MAX_PATH_BYTES).then(|| Self(path.into()))
    }

    pub(crate) fn is_whole_node(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn covers(&self, path: &str) -> bool {
        path.strip_prefix(&self.0)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// `None` if `asked` is more than this.
    pub(crate) fn narrowed(&self, asked: Option<Self>) -> Option<Self> {
        asked.map_or(Some(self.clone()), |asked| {
            self.covers(&asked.0).then_some(asked)
        })
    }
}
