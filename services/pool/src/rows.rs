//! Members read each other's entries.

use std::{sync::Arc, time::Duration};

use axum::Router;
use tenzro_primitives::Did;
use tenzro_store::{Fellows, Page, PageWanted};

use crate::{Members, Question};

impl Question for PageWanted {
    const TOPIC: &'static str = "rows";
    /// The rows may have to come from the object store.
    const PATIENCE: Duration = Duration::from_secs(30);
    type Answer = Result<Page, String>;
}

pub(crate) fn router(members: &Arc<Members>) -> Router {
    let store = members.store.clone();
    members.answering_with(move |wanted: PageWanted| {
        let store = store.clone();
        async move {
            tokio::task::block_in_place(|| store.page(wanted)).map_err(|error| error.to_string())
        }
    })
}

impl Fellows for Members {
    fn present(&self) -> Vec<Did> {
        self.answering()
    }

    fn absent(&self) -> Vec<Did> {
        let mut others = self.others();
        others.retain(|member| self.presence_of(*member).is_none());
        others
    }

    fn read(&self, member: Did, wanted: PageWanted) -> Result<Page, String> {
        self.block_on(self.ask(member, &wanted))
            .map_err(|error| error.to_string())?
    }
}
