//! The requests of a login to a server on this machine. The library's own client would send them to a proxy.

use std::sync::Arc;

use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientFuture,
    OAuthHttpRequest,
};
use tenzro_primitives::is_this_machine;

use crate::wire::web;

const MAX_REPLY_BYTES: usize = 1 << 20;

/// It follows no redirect. The library follows those of discovery by itself.
struct Direct(OAuthAddressPolicy);

/// The metadata of a server elsewhere may not name this machine, so the library's client does for that.
pub(super) async fn manager(server: &Url) -> Result<AuthorizationManager, AuthError> {
    if !server.host_str().is_some_and(is_this_machine) {
        return AuthorizationManager::new_allowing_private_addresses(server.clone()).await;
    }
    let addresses = OAuthAddressPolicy::new(server).allowing_private_addresses();
    AuthorizationManager::new_with_oauth_http_client(server.clone(), Arc::new(Direct(addresses)))
        .await
}

impl OAuthHttpClient for Direct {
    fn execute(&self, asked: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let mut request = reqwest::Request::try_from(asked.request)?;
            *request.timeout_mut() = asked.timeout;
            if !self.0.allows_url(request.url()) {
                return Err("the server names an address that a login may not use".into());
            }
            let response = web::client(request.url())?.execute(request).await?;
            let mut reply = axum::http::Response::new(Vec::new());
            *reply.status_mut() = response.status();
            *reply.headers_mut() = response.headers().clone();
            *reply.body_mut() =
                web::body(web::response_of(response), MAX_REPLY_BYTES, None).await?;
            Ok(reply)
        })
    }
}
