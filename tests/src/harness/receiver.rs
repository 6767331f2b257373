//! Keeps what a node posts to it, for a real validator to read. It can be down.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode},
};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Receiver {
    pub url: String,
    is_down: Arc<AtomicBool>,
    posts: Arc<Mutex<Vec<Value>>>,
}

impl Receiver {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let receiver = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            is_down: Arc::default(),
            posts: Arc::default(),
        };
        let kept = receiver.clone();
        let take = async move |headers: HeaderMap, body: Bytes| {
            if kept.is_down.load(Ordering::SeqCst) {
                return StatusCode::SERVICE_UNAVAILABLE;
            }
            let headers: Value = headers
                .iter()
                .map(|(name, value)| (name.as_str(), value.to_str().unwrap()))
                .collect();
            let post = json!({"headers": headers, "text": String::from_utf8_lossy(&body), "hex": const_hex::encode(&body)});
            kept.posts.lock().unwrap().push(post);
            StatusCode::OK
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(take)).into_future());
        receiver
    }

    pub fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, Ordering::SeqCst);
    }

    /// Each has `headers`, and its body as `text` and as `hex`.
    pub fn posts(&self) -> Vec<Value> {
        self.posts.lock().unwrap().clone()
    }

    /// The lines of all bodies.
    pub fn lines(&self) -> Vec<Value> {
        let text: Vec<String> = self
            .posts()
            .iter()
            .map(|post| post["text"].as_str().unwrap().into())
            .collect();
        text.iter()
            .flat_map(|body| body.lines())
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}
