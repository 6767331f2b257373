//! Whose the tasks and contexts of upstream A2A agents are.

use std::sync::Arc;

use parking_lot::Mutex;
use tenzro_primitives::{Did, Digest};

use crate::{column::Column, database::Database, error::StoreError};

#[derive(Clone)]
pub struct TaskOwners {
    pub(crate) database: Arc<Database>,
    pub(crate) editing: Arc<Mutex<()>>,
}

impl TaskOwners {
    pub fn get(&self, key: Digest) -> Result<Option<Did>, StoreError> {
        self.database.get(Column::Owners, key.as_bytes())
    }

    /// Gives the agent those of the keys that have no owner yet.
    pub fn claim(&self, agent: Did, keys: &[Digest]) -> Result<(), StoreError> {
        let _editing = self.editing.lock();
        let mut batch = self.database.batch();
        let mut is_new = false;
        for key in keys {
            if self.get(*key)?.is_none() {
                batch.put_common(Column::Owners, key.as_bytes(), &agent)?;
                is_new = true;
            }
        }
        if is_new { batch.sync() } else { Ok(()) }
    }
}
