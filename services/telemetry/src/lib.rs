//! Reports to the tools that a company has. No payload goes to any of them, and no call waits for one.

mod feed;
pub mod ocsf;
mod receiver;
mod spans;
mod webhook;

pub use feed::feed;
pub use receiver::{Receiver, ReceiverStatus};
pub use spans::{Span, Spans};
pub use webhook::Webhook;

#[derive(Debug, thiserror::Error)]
pub enum TelemetryError {
    #[error(transparent)]
    Store(#[from] tenzro_store::StoreError),
    #[error(transparent)]
    State(#[from] tenzro_runtime::state::StateError),
    #[error(transparent)]
    Secret(#[from] tenzro_identity::IdentityError),
    #[error(transparent)]
    Client(#[from] reqwest::Error),
    #[error("{0}: each line has to be a header, as in `Authorization: Bearer TOKEN`")]
    Headers(std::path::PathBuf),
    #[error(
        "{0} has to be whsec_ and then at least 24 bytes in Base64. Delete it to get a new one"
    )]
    WebhookKey(std::path::PathBuf),
    #[error("cannot write {0}: {1}")]
    Write(std::path::PathBuf, std::io::Error),
    #[error("{0} posts are waiting already")]
    TooManyPosts(u64),
}
