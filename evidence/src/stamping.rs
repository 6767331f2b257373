//! The `timestamp` check, which packs and packages share.

use tenzro_primitives::Digest;
use tenzro_timestamp::{Roots, Token};

use crate::{Check, CheckName, Status};

#[derive(Default)]
#[non_exhaustive]
pub struct Stamping {
    /// The authorities that the auditor trusts. With them, evidence that has no good token fails.
    pub roots: Option<Roots>,
    /// A token that was kept beside the file, and the SHA-256 of that file.
    pub beside: Option<(Vec<u8>, Digest)>,
}

impl Stamping {
    pub(crate) fn check(&self, token: Result<Vec<u8>, String>, digest: Digest) -> Check {
        let Some(roots) = &self.roots else {
            return info(
                "there is a token, and it is not checked; pass the authority's root as --tsa-root",
            );
        };
        let stamp = token.and_then(|token| {
            Token::parse(&token)
                .and_then(|token| token.verify(digest, roots))
                .map_err(|error| error.to_string())
        });
        Check::of(
            CheckName::Timestamp,
            stamp.map(|stamp| format!("it existed at {}, says {}", stamp.time, stamp.authority)),
        )
    }

    pub(crate) fn check_beside(&self) -> Option<Check> {
        self.beside
            .clone()
            .map(|(token, digest)| self.check(Ok(token), digest))
    }

    pub(crate) fn without_token(&self) -> Check {
        match self.roots {
            Some(_) => Check::of(
                CheckName::Timestamp,
                Err("you gave an authority's root, and there is no token".into()),
            ),
            None => info("no token is attached"),
        }
    }

    /// A pack's report says nothing of timestamps unless it has one or one is asked for.
    pub(crate) fn check_pack(&self) -> Option<Check> {
        self.check_beside()
            .or_else(|| self.roots.as_ref().map(|_| self.without_token()))
    }
}

fn info(detail: &str) -> Check {
    Check {
        name: CheckName::Timestamp,
        status: Status::Info,
        detail: detail.into(),
    }
}
