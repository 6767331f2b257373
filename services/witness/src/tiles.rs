//! `/tlog/`, by C2SP's tlog-tiles. It reveals the blocks' hashes, and nothing else.

use std::{ops::Range, sync::Arc};

use axum::{
    Router,
    extract::{Path, State},
    http::{
        StatusCode,
        header::{CACHE_CONTROL, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
    routing::get,
};
use tenzro_audit::tree::HashSource;

use crate::PublicLog;

const TILE_HEIGHT: u8 = 8;
const TILE_WIDTH: u64 = 1 << TILE_HEIGHT;
/// A tree of 2^53 leaves has no higher one.
const MAX_LEVEL: u8 = 6;
/// An entry is a block's hash, and comes after its length.
const ENTRY_LENGTH: [u8; 2] = 32_u16.to_be_bytes();

#[derive(Debug, PartialEq)]
struct Tile {
    /// A bundle of entries has none.
    level: Option<u8>,
    positions: Range<u64>,
}

impl PublicLog {
    pub fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/tlog/checkpoint", get(checkpoint))
            .route("/tlog/tile/{*path}", get(tile))
            .with_state(self.clone())
    }

    /// A block is stored before it is shown, and until then no tile may have it.
    fn bytes_of(&self, Tile { level, positions }: Tile) -> Option<Vec<u8>> {
        let size = self.size_at(self.store.tip().height).ok()?;
        if positions.end > size >> (TILE_HEIGHT * level.unwrap_or(0)) {
            return None;
        }
        let log = &self.store.block_log;
        let item = |position| match level {
            Some(level) => Some(
                log.subtree(TILE_HEIGHT * level, position)
                    .ok()?
                    .as_bytes()
                    .to_vec(),
            ),
            None => Some(
                [
                    ENTRY_LENGTH.as_slice(),
                    log.leaf(position).ok()??.as_bytes(),
                ]
                .concat(),
            ),
        };
        Some(positions.map(item).collect::<Option<Vec<_>>>()?.concat())
    }
}

async fn checkpoint(State(log): State<Arc<PublicLog>>) -> Response {
    match log.head() {
        Ok(Some(signed)) => ([(CACHE_CONTROL, "no-store")], signed.to_string()).into_response(),
        Ok(None) => (
            StatusCode::NOT_FOUND,
            "The log begins with the first block of protocol version 2.\n",
        )
            .into_response(),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, error.to_string()).into_response(),
    }
}

async fn tile(State(log): State<Arc<PublicLog>>, Path(path): Path<String>) -> Response {
    match Tile::parse(&path).and_then(|tile| log.bytes_of(tile)) {
        Some(bytes) => (
            [
                (CONTENT_TYPE, "application/octet-stream"),
                (CACHE_CONTROL, "public, max-age=31536000, immutable"),
            ],
            bytes,
        )
            .into_response(),
        None => (StatusCode::NOT_FOUND, "This node has no such tile.\n").into_response(),
    }
}

impl Tile {
    /// Each tile has one path, such as `0/x001/234.p/7`.
    fn parse(path: &str) -> Option<Self> {
        let (level, rest) = path.split_once('/')?;
        let level = match level {
            "entries" => None,
            digit => Some((0..=MAX_LEVEL).find(|level| level.to_string() == digit)?),
        };
        let (index_path, width) = match rest.split_once(".p/") {
            Some((index_path, width)) => (
                index_path,
                (1..TILE_WIDTH).find(|partial| partial.to_string() == width)?,
            ),
            None => (rest, TILE_WIDTH),
        };
        let index: u64 = index_path.replace(['x', '/'], "").parse().ok()?;
        let start = index
            .checked_mul(TILE_WIDTH)
            .filter(|_| path_of(index) == index_path)?;
        Some(Self {
            level,
            positions: start..start.checked_add(width)?,
        })
    }
}

fn path_of(index: u64) -> String {
    let higher = std::iter::successors(Some(index / 1000), |rest| Some(rest / 1000))
        .take_while(|rest| *rest > 0);
    higher.fold(format!("{:03}", index % 1000), |path, rest| {
        format!("x{:03}/{path}", rest % 1000)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tile_has_one_path() {
        let start = 1_234_067 * TILE_WIDTH;
        assert_eq!(
            Tile::parse("2/x001/x234/067.p/7"),
            Some(Tile {
                level: Some(2),
                positions: start..start + 7
            })
        );
        assert_eq!(
            Tile::parse("entries/000"),
            Some(Tile {
                level: None,
                positions: 0..256
            })
        );
        for path in [
            "0/0",
            "00/000",
            "0/x000/001",
            "0/001/000",
            "0/000.p/0",
            "0/000.p/256",
            "0/000.p/01",
            "7/000",
            "0/+00",
        ] {
            assert_eq!(Tile::parse(path), None, "{path}");
        }
    }
}
