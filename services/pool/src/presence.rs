//! Each member keeps asking the others whether they are there.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use axum::Router;
use futures::future::join_all;
use parity_scale_codec::{Decode, Encode};
use tenzro_primitives::Did;

use crate::{Members, Presence, Question};

const LOOK_EVERY: Duration = Duration::from_millis(250);

#[derive(Encode, Decode)]
struct Greeting {
    from: Did,
    is_leaving: bool,
}

impl Question for Greeting {
    const TOPIC: &'static str = "presence";
    const PATIENCE: Duration = Duration::from_secs(3);
    type Answer = Presence;
}

pub(crate) fn router(members: &Arc<Members>) -> Router {
    let own = members.clone();
    members.answering_with(move |greeting: Greeting| {
        if greeting.is_leaving {
            own.note_unready(greeting.from);
        }
        std::future::ready(own.presence())
    })
}

pub(crate) async fn keep_looking(members: Arc<Members>) {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        look_round(&members).await;
    }
}

pub(crate) async fn leave(members: &Members) {
    members.is_leaving.store(true, Ordering::SeqCst);
    look_round(members).await;
}

pub(crate) async fn look_round(members: &Members) {
    let others = members.others();
    members
        .present
        .write()
        .retain(|member, _| others.contains(member));
    join_all(others.into_iter().map(|member| look_at(members, member))).await;
}

async fn look_at(members: &Members, member: Did) {
    let greeting = Greeting {
        from: members.node,
        is_leaving: members.is_leaving(),
    };
    match members.ask(member, &greeting).await {
        Ok(presence) if members.present.write().insert(member, presence).is_none() => {
            tracing::info!(%member, "a member of the pool answers")
        }
        Ok(_) => {}
        Err(_) => members.note_silent(member),
    }
}
