//! What every surface is built on.

use std::sync::Arc;

use tenzro_access::Access;
use tenzro_export::Checker;
use tokio_util::sync::CancellationToken;

use crate::{
    Upstreams,
    call::{Pipeline, in_flight::InFlight},
};

#[derive(Clone)]
pub(crate) struct Shared {
    pub(crate) access: Arc<Access>,
    pub(crate) checker: Arc<Checker>,
    pub(crate) upstreams: Arc<Upstreams>,
    pub(crate) pipeline: Arc<Pipeline>,
    /// The streams that no call waits on.
    pub(crate) streams: Arc<InFlight>,
    /// It ends those streams.
    pub(crate) draining: CancellationToken,
}
