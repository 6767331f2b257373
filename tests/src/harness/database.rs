//! What someone who can write to a node's database can do.

use std::path::Path;

use rocksdb::{DB, Options};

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
