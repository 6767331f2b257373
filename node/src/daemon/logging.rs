//! What goes into the log output.

use std::{fmt::Debug, io::IsTerminal};

use tracing::{Event, Subscriber, field::Field};
use tracing_subscriber::{EnvFilter, Layer, layer::Context, prelude::*};

use crate::settings::LogFormat;

/// The engine reports an error for each message that has no peer to go to. Health and metrics say that there is none.
struct QuietWhileAlone;

/// `TENZRO_LOG` can raise the level, but not for the libraries that would log what a request holds.
pub fn start_logging(format: LogFormat) {
    let wanted = std::env::var("TENZRO_LOG").unwrap_or_else(|_| {
        "warn,tenzro=info,arc_malachitebft_discovery::handlers::close=error".into()
    });
    let logger = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(format!(
            "{wanted},jsonrpsee=warn,hyper=warn,h2=warn,reqwest=warn,axum=warn,rmcp=off"
        )))
        .with_writer(std::io::stderr);
    match format {
        LogFormat::Text => {
            let logger = logger.with_ansi(std::io::stderr().is_terminal());
            logger.finish().with(QuietWhileAlone).init();
        }
        LogFormat::Json => {
            let logger = logger.json().flatten_event(true);
            logger.finish().with(QuietWhileAlone).init();
        }
    }
}

impl<S: Subscriber> Layer<S> for QuietWhileAlone {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let mut is_about_no_peers = false;
        if event.metadata().target() == "arc_malachitebft_network" {
            event.record(&mut |_: &Field, value: &dyn Debug| {
                is_about_no_peers |= format!("{value:?}").ends_with("NoPeersSubscribedToTopic");
            });
        }
        !is_about_no_peers
    }
}
