//! MCP towards agents: `/mcp`, `/mcp/NAME` and `/mcp/compact`.

mod aside;
pub(crate) mod calls;
mod catalog;
pub(crate) mod compact;
mod completion;
mod connect_tool;
mod dialogue;
mod listeners;
mod methods;
mod route;
mod running;
mod serve;
mod sessions;
mod subscriptions;
mod tasks;

use std::sync::Arc;

use axum::Router;
use calls::Calls;
use catalog::Catalog;
use dialogue::Waiting;
pub(crate) use listeners::Listeners;
use methods::Methods;
use sessions::Sessions;
use subscriptions::Subscriptions;
use tasks::Tasks;

use crate::shared::Shared;

pub(crate) fn router(shared: &Shared, listeners: Arc<Listeners>) -> Router {
    let catalog = Arc::new(Catalog {
        access: shared.access.clone(),
        upstreams: shared.upstreams.clone(),
    });
    let waiting = Arc::<Waiting>::default();
    let sessions = Arc::<Sessions>::default();
    let calls = Calls {
        pipeline: shared.pipeline.clone(),
        catalog: catalog.clone(),
        checker: shared.checker.clone(),
        streams: shared.streams.clone(),
        waiting: waiting.clone(),
        tasks: Tasks::default(),
    };
    let subscriptions = Subscriptions {
        pipeline: shared.pipeline.clone(),
        catalog: catalog.clone(),
        streams: shared.streams.clone(),
        sessions: sessions.clone(),
        draining: shared.draining.clone(),
        waiting,
        listeners,
    };
    serve::router(Arc::new(Methods {
        calls: calls.into(),
        subscriptions: subscriptions.into(),
        catalog,
        sessions,
    }))
}
