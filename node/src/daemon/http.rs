//! The one listener.

use std::{net::IpAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{
    Router,
    extract::Request,
    http::{HeaderValue, StatusCode, header::ORIGIN},
    response::IntoResponse,
    routing::get,
};
use futures::future::{Either, ready};
use ipnet::IpNet;
use reqwest::Url;
use tokio::{net::TcpListener, time::timeout};
use tokio_util::sync::CancellationToken;
use tower::{ServiceBuilder, ServiceExt, service_fn};
use tower_http::cors::{AllowHeaders, AllowMethods, CorsLayer};

use super::{
    admission::Admission, health::health, listener, listener::Serves, metrics::Metrics, node::Node,
    routing::Routing, tls::Tls,
};

const HEALTH_PATH: &str = "/health";
/// How long calls in flight may take to end once the node is told to stop.
const DRAIN: Duration = Duration::from_secs(10);
/// A member of a pool has others to take its place, so it can wait longer.
const POOL_DRAIN: Duration = Duration::from_secs(60);
/// How long a member that is told to stop still passes requests on, until its balancer has seen that it is not healthy.
const NOTICE: Duration = Duration::from_secs(5);
/// How long the replies to the calls that were then cut short may take to leave.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// How clients reach the node.
pub struct Front {
    pub listener: TcpListener,
    pub tls: Option<Arc<Tls>>,
    pub origins: Vec<HeaderValue>,
    pub trusted_proxies: Vec<IpNet>,
}

/// Serves until `stop`, and returns once every call has its entry and the upstreams have ended.
pub async fn serve(
    front: Front,
    node: Arc<Node>,
    metrics: Metrics,
    stop: impl Future<Output = Result<()>>,
) -> Result<()> {
    let router = Router::new()
        .route(HEALTH_PATH, get(health))
        .with_state(node.clone())
        .merge(metrics.router(node.clone()))
        .merge(node.rpc.router())
        .merge(node.log.router())
        .merge(node.access.oauth_router())
        .merge(node.forensics.router())
        .merge(node.gateway.router())
        .merge(node.console().router())
        .merge(pool_router(&node))
        // This makes each handler's service now, and not at each request.
        .with_state(());
    let stopping = CancellationToken::new();
    let pool = node.company.pool.clone();
    let routing = pool.clone().map(|pool| Routing {
        pool,
        access: node.access.clone(),
        stopping: stopping.clone(),
    });
    let service = guarded(
        router,
        Admission::new(node.access.clone(), front.trusted_proxies, routing),
        front.origins,
    );
    let mut server = tokio::spawn(listener::serve(
        front.listener,
        front.tls,
        service,
        stopping.clone(),
    ));
    let cause = stop.await;
    tracing::info!("the node is stopping, and lets the calls in flight end");
    if let Some(pool) = pool.as_ref().filter(|_| cause.is_ok()) {
        pool.leave().await;
        tokio::time::sleep(NOTICE).await;
    }

    stopping.cancel();
    node.gateway.end_streams();
    let is_drained = timeout(if pool.is_some() { POOL_DRAIN } else { DRAIN }, &mut server)
        .await
        .is_ok();
    node.gateway.stop().await;
    if !is_drained {
        _ = timeout(LAST_WORDS, server).await;
    }
    if node.access.setup.secure().await.is_err() {
        tracing::warn!("the node stops before its replica has all of it");
    }
    tracing::info!("the node has stopped");
    cause
}

fn pool_router(node: &Arc<Node>) -> Router {
    let Some(pool) = &node.company.pool else {
        return Router::new();
    };
    pool.router()
        .merge(node.access.pool_router())
        .merge(node.rpc.pool_router())
        .merge(node.forensics.pool_router())
        .merge(super::close_out::router(node))
}

/// Around the router and not as its layers, which axum would box and clone for each request.
fn guarded(router: Router, admission: Arc<Admission>, origins: Vec<HeaderValue>) -> impl Serves {
    let cors = (!origins.is_empty()).then(|| {
        CorsLayer::new()
            .allow_origin(origins.clone())
            .allow_headers(AllowHeaders::mirror_request())
            .allow_methods(AllowMethods::mirror_request())
    });
    let admitted = ServiceBuilder::new()
        .option_layer(cors)
        .service_fn(move |request: Request| {
            let router = router.clone();
            let admission = admission.clone();
            async move {
                // These answer also while the node sheds other requests.
                let path = request.uri().path();
                if [HEALTH_PATH, "/metrics"].contains(&path)
                    || path.starts_with(tenzro_pool::MESSAGES_PATH)
                {
                    router.oneshot(request).await
                } else {
                    Ok(admission.admit(request, router).await)
                }
            }
        });
    let origins = Arc::<[_]>::from(origins);
    service_fn(move |request: Request| {
        let mut given = request.headers().get_all(ORIGIN).iter();
        // A web page must not reach a node on its visitor's machine, also not by rebinding its name.
        if given.all(|origin| is_local(origin) || origins.contains(origin)) {
            Either::Left(admitted.clone().oneshot(request))
        } else {
            let cause = "this node serves no web page of another origin than its allowed_origins\n";
            Either::Right(ready(Ok((StatusCode::FORBIDDEN, cause).into_response())))
        }
    })
}

/// As browsers write them, whatever the case or a trailing slash.
pub fn parse_origins(texts: &[String]) -> Result<Vec<HeaderValue>> {
    let parse = |text: &String| {
        Url::parse(text)
            .ok()
            .map(|url| url.origin())
            .filter(|origin| origin.is_tuple())?
            .ascii_serialization()
            .parse()
            .ok()
    };
    texts
        .iter()
        .map(|text| {
            parse(text)
                .with_context(|| format!("{text} is not an origin such as https://app.example"))
        })
        .collect()
}

fn is_local(origin: &HeaderValue) -> bool {
    let url = origin
        .to_str()
        .ok()
        .and_then(|origin| Url::parse(origin).ok());
    url.as_ref().and_then(Url::host_str).is_some_and(|host| {
        host == "localhost"
            || host
                .trim_matches(['[', ']'])
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback())
    })
}
