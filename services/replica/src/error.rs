//! Why the replica cannot be written or read.

use tenzro_primitives::Did;
use tenzro_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum ReplicaError {
    #[error("replica is a directory, or a URL that starts with s3://, gs://, az:// or file://")]
    Url,
    #[error(
        "the replica's store needs credentials: {0}. Put them into the file of replica_credentials or the environment, or set replica_machine_credentials = true to ask this machine's cloud for them"
    )]
    NoCredentials(&'static str),
    #[error("the replica's store fails: {0}")]
    Unreachable(String),
    #[error("the replica lacks {0}")]
    Missing(String),
    #[error(
        "{0} in the replica is damaged, or replica_key is not the key that it was written with"
    )]
    Unreadable(String),
    #[error(
        "the replica's store ignores conditional writes, so it could not keep two copies of the node apart; use another"
    )]
    Unconditional,
    #[error(
        "another copy of this node has taken over its replica, so this one has stopped. Never start it again"
    )]
    Fenced,
    #[error(
        "the replica is ahead of this data directory, which is an old copy. Restore the replica with `tenzro db restore --from URL` into an empty directory. To give up what only the replica has, start once with `--accept-loss replica`"
    )]
    Ahead,
    #[error(
        "the replica holds a node of another chain. If this directory is to take its place, empty it and run `tenzro db restore --from URL`; otherwise give it a replica of its own"
    )]
    AnotherChain,
    #[error("the replica holds no such node")]
    NoNode,
    #[error("the replica holds several nodes; name one with --node: {}", .0.iter().map(Did::to_string).collect::<Vec<_>>().join(", "))]
    SeveralNodes(Vec<Did>),
    #[error("a file for the replica cannot be read or written: {0}")]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Identity(#[from] tenzro_identity::IdentityError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<object_store::Error> for ReplicaError {
    /// A URL in the library's message can carry a signature.
    fn from(error: object_store::Error) -> Self {
        let text = error.to_string();
        let words = text.split_whitespace().map(|word| {
            word.split_once('?')
                .filter(|_| word.contains("://"))
                .map_or(word, |(url, _)| url)
        });
        Self::Unreachable(words.take(80).collect::<Vec<_>>().join(" "))
    }
}
