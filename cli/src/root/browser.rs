//! The signing page. This program serves it on localhost, so what a person reads and signs comes from no node.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{
    Json, Router,
    extract::State,
    http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE},
    response::Html,
    routing::get,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tenzro_identity::random_bytes;
use tenzro_primitives::{Assertion, Digest, Passkey, RootSignature, Statement};
use tokio::{net::TcpListener, sync::mpsc, time::timeout};

/// `127.0.0.1` is no valid name for a passkey's site.
const SITE: &str = "localhost";
const PATIENCE: Duration = Duration::from_secs(300);
const POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'";

#[derive(Deserialize)]
struct Created {
    #[serde(with = "const_hex::serde::no_prefix")]
    credential_id: Vec<u8>,
    #[serde(with = "const_hex::serde::no_prefix")]
    public_key: Vec<u8>,
}

#[derive(Deserialize)]
struct Signed {
    #[serde(with = "const_hex::serde::no_prefix")]
    credential_id: Vec<u8>,
    assertion: Assertion,
}

/// A new passkey, on an authenticator that has none of `others`.
pub async fn create(others: &[Passkey], what: &str) -> Result<Passkey> {
    let created: Created = ask("create", Digest::from_bytes(random_bytes()?), others, what).await?;
    Passkey::of_public_key(SITE.into(), created.credential_id, &created.public_key)
        .context("the authenticator made neither an ES256 nor an RS256 passkey")
}

pub async fn sign(
    passkeys: &[Passkey],
    statement: &Statement,
    what: &str,
) -> Result<RootSignature> {
    let Signed {
        credential_id,
        assertion,
    } = ask("sign", statement.digest(), passkeys, what).await?;
    let passkey = passkeys
        .iter()
        .find(|passkey| passkey.credential_id == credential_id)
        .context("that passkey is not one of this root's")?;
    passkey.check(statement, &assertion)?;
    Ok(RootSignature::Passkey {
        passkey: passkey.clone(),
        assertion,
    })
}

/// The page's address has a secret in it, so that no other page or user of this machine can answer for it.
async fn ask<T: DeserializeOwned>(
    ceremony: &str,
    challenge: Digest,
    passkeys: &[Passkey],
    what: &str,
) -> Result<T> {
    let credentials: Vec<String> = passkeys
        .iter()
        .map(|passkey| const_hex::encode(&passkey.credential_id))
        .collect();
    let request = json!({"ceremony": ceremony, "challenge": challenge, "credentials": credentials, "what": what});
    let (answers, mut answer) = mpsc::channel::<Value>(1);
    let take = |State(answers): State<Arc<mpsc::Sender<Value>>>, Json(body)| async move {
        drop(answers.try_send(body))
    };
    let page = Router::new()
        .route(
            "/page",
            get((
                [(CONTENT_SECURITY_POLICY, POLICY)],
                Html(include_str!("page.html")),
            )),
        )
        .route(
            "/page.js",
            get(([(CONTENT_TYPE, "text/javascript")], include_str!("page.js"))),
        )
        .route("/ceremony", get(Json(request)).post(take))
        .with_state(Arc::new(answers));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let secret = Digest::from_bytes(random_bytes()?);
    eprintln!(
        "Open this in your browser: http://{SITE}:{}/{secret}/page",
        listener.local_addr()?.port()
    );
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let server = axum::serve(listener, Router::new().nest(&format!("/{secret}"), page))
        .with_graceful_shutdown(async { _ = stopped.await });
    let server = tokio::spawn(server.into_future());
    let answer = timeout(PATIENCE, answer.recv()).await.ok().flatten();
    drop(stop);
    // The page still waits for its reply.
    _ = timeout(Duration::from_secs(1), server).await;
    let answer = answer.context("nothing was signed within five minutes")?;
    anyhow::ensure!(
        !answer.is_null(),
        "it was declined in the browser, and nothing was signed"
    );
    serde_json::from_value(answer).context("the browser's answer is malformed")
}
