//! Reads the rows that the other members of a pool hold. Each entry is on one member, and is never copied to the others.

use std::{collections::VecDeque, sync::Arc};

use parity_scale_codec::{Decode, Encode};
use tenzro_primitives::Did;

use crate::{
    StoreError,
    database::Database,
    scan::{Rows, Scan},
};

/// Most scans want one row, so pages start small and then grow.
const GROWTH: u32 = 16;
const MAX_PAGE_ROWS: u32 = 4096;
const MAX_PAGE_BYTES: usize = 1 << 20;

/// The way to the other members.
pub trait Fellows: Send + Sync {
    /// Those that answer.
    fn present(&self) -> Vec<Did>;

    /// Those that do not, and whose entries therefore cannot be read.
    fn absent(&self) -> Vec<Did>;

    /// It blocks.
    fn read(&self, member: Did, wanted: PageWanted) -> Result<Page, String>;
}

#[derive(Clone, Encode, Decode)]
pub struct PageWanted {
    scan: Scan,
    /// Whether the row at the scan's start has been read already.
    skips_first: bool,
    rows: u32,
}

#[derive(Encode, Decode)]
pub struct Page {
    rows: VecDeque<(Vec<u8>, Vec<u8>)>,
    has_more: bool,
}

pub(crate) fn scan_each<'a>(
    fellows: &Arc<dyn Fellows>,
    scan: Scan,
) -> impl Iterator<Item = Rows<'a>> + use<'a> {
    let fellows = fellows.clone();
    fellows
        .present()
        .into_iter()
        .map(move |member| scan_one(fellows.clone(), member, scan.clone()))
}

fn scan_one<'a>(fellows: Arc<dyn Fellows>, member: Did, scan: Scan) -> Rows<'a> {
    let mut wanted = PageWanted {
        scan,
        skips_first: false,
        rows: 1,
    };
    let mut page = Page {
        rows: VecDeque::new(),
        has_more: true,
    };
    Box::new(std::iter::from_fn(move || {
        if page.rows.is_empty() && std::mem::take(&mut page.has_more) {
            match fellows.read(member, wanted.clone()) {
                Ok(next) => page = next,
                Err(cause) => return Some(Err(StoreError::Elsewhere(cause))),
            }
            wanted.scan.from = page.rows.back()?.0.clone();
            wanted.skips_first = true;
            wanted.rows = MAX_PAGE_ROWS.min(wanted.rows * GROWTH);
        }
        page.rows
            .pop_front()
            .map(|(key, value)| Ok((key.into(), value.into())))
    }))
}

/// This node's answer to another member.
pub(crate) fn page(database: &Database, wanted: PageWanted) -> Result<Page, StoreError> {
    let mut page = Page {
        rows: VecDeque::new(),
        has_more: false,
    };
    let mut bytes = 0;
    for row in database.own(wanted.scan.clone())? {
        let (key, value) = row?;
        if wanted.skips_first && *key == *wanted.scan.from {
            continue;
        }
        bytes += key.len() + value.len();
        page.rows.push_back((key.into(), value.into()));
        page.has_more = bytes >= MAX_PAGE_BYTES || page.rows.len() >= wanted.rows as usize;
        if page.has_more {
            break;
        }
    }
    Ok(page)
}
