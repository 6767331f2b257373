//! What someone who can write to a node's database can do.

use std::path::Path;

use rocksdb::{DB, Options};
use tenzro_audit::{ChainRecord, SignedEntry, tree::Frontier};
use tenzro_runtime::state::State;
use tenzro_store::Store;

impl super::Node {
    /// Sets or deletes a row, while the node is not running.
    pub fn write_row(&self, column: &str, key: &[u8], value: Option<&[u8]>) {
        let database = open_raw(&self.path("data/db"));
        let column = database.cf_handle(column).unwrap();
        match value {
            Some(value) => database.put_cf(column, key, value).unwrap(),
            None => database.delete_cf(column, key).unwrap(),
        }
    }
}

pub fn open_raw(path: &Path) -> DB {
    let columns = DB::list_cf(&Options::default(), path).unwrap();
    let columns = columns.iter().map(|name| (name, options_of(name)));
    DB::open_cf_with_opts(&Options::default(), path, columns).unwrap()
}

pub fn options_of(column: &str) -> Options {
    let settings = if column == "syncs" {
        "merge_operator=uint64add"
    } else {
        ""
    };
    Options::default()
        .get_options_from_string(settings)
        .unwrap()
}

/// Stores a session's entries over whatever was there, with a tree and chain hashes that fit them.
pub fn store_log(store: &Store, log: &[SignedEntry]) {
    let mut batch = store.log_batch();
    let mut frontier = Frontier::default();
    let mut previous = None;
    for signed in log {
        let owner = store
            .latest_state()
            .owner(signed.entry.session.subject)
            .unwrap();
        let hash = ChainRecord::of(&signed.entry, signed.hash, &owner, previous).hash();
        batch
            .put_entry(signed, &frontier.push(&signed.hash), owner.tenant, hash)
            .unwrap();
        previous = Some(hash);
    }
    batch.sync().unwrap();
}
