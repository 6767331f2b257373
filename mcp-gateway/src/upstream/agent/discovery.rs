//! Finds an upstream agent's card, wherever the official clients would.

use reqwest::{Url, header::LOCATION};
use tenzro_primitives::is_this_machine;

use super::{
    card::{CARD_PATH, Card, MAX_INTERFACES},
    protocol::VERSION_HEADER,
};
use crate::{
    config::Endpoint,
    wire::{
        error::UpstreamError,
        quoting::Secrets,
        rejection::Rejection,
        web,
        web::{MAX_REDIRECTS, Response, SHORT_TIMEOUT},
    },
};

/// Where agents had it before A2A 0.3.
const FORMER_CARD_PATH: &str = ".well-known/agent.json";
const MAX_CARD_BYTES: usize = 1 << 20;

/// The error is that of the first place that has anything.
pub(crate) async fn fetch_card(endpoint: &Endpoint) -> Result<Card, UpstreamError> {
    let mut first_problem = None;
    for place in places(endpoint) {
        let (place, response) = get(endpoint, place).await?;
        let is_absent = [404, 405].contains(&response.status().as_u16());
        match read(endpoint, &place, response).await {
            Ok(card) => return Ok(card),
            Err(problem) if !is_absent => _ = first_problem.get_or_insert(problem),
            Err(_) => {}
        }
    }
    let absent =
        || format!("it answered HTTP 404 for its card, at {CARD_PATH} below and above its URL");
    Err(first_problem.unwrap_or_else(|| UpstreamError::NotSent(absent())))
}

/// The URL may be that of the card, of the agent, or of an endpoint beside or below the card.
fn places(endpoint: &Endpoint) -> Vec<Url> {
    if endpoint.url.path().ends_with(".json") {
        return vec![endpoint.url.clone()];
    }
    let own = endpoint.url.path().trim_end_matches('/');
    let parent = own.rsplit_once('/').map_or("", |(parent, _)| parent);
    let mut directories = vec![own, parent, ""];
    directories.dedup();
    let in_each = |name: &str| -> Vec<Url> {
        directories
            .iter()
            .map(|directory| endpoint.with_path(&format!("{directory}/{name}")))
            .collect()
    };
    [
        in_each(CARD_PATH),
        in_each(FORMER_CARD_PATH),
        vec![endpoint.url.clone()],
    ]
    .concat()
}

/// Follows redirects. Another origin gets no credentials, and an agent elsewhere cannot send the node to its own machine.
async fn get(endpoint: &Endpoint, mut place: Url) -> Result<(Url, Response), UpstreamError> {
    let is_local = |url: &Url| url.host_str().is_some_and(is_this_machine);
    for _ in 0..=MAX_REDIRECTS {
        let mut request = web::client(&place)?.get(place.clone());
        if place.origin() == endpoint.url.origin() {
            request = request.headers(endpoint.headers.clone());
        }
        let response = request
            .header(VERSION_HEADER, "1.0")
            .timeout(SHORT_TIMEOUT)
            .send()
            .await?;
        let location = response
            .headers()
            .get(LOCATION)
            .filter(|_| response.status().is_redirection());
        match location.and_then(|location| place.join(location.to_str().ok()?).ok()) {
            Some(next) if is_local(&endpoint.url) || !is_local(&next) => place = next,
            _ => return Ok((place, web::response_of(response))),
        }
    }
    Err(UpstreamError::NotSent(format!(
        "its card is more than {MAX_REDIRECTS} redirects away"
    )))
}

async fn read(endpoint: &Endpoint, place: &Url, response: Response) -> Result<Card, UpstreamError> {
    if !response.status().is_success() {
        let rejection = Rejection::read(response, None).await;
        return Err(UpstreamError::NotSent(
            rejection.describe(&Secrets::of(endpoint, None)),
        ));
    }

    let json = serde_json::from_slice(&web::body(response, MAX_CARD_BYTES, None).await?).ok();
    json.and_then(|json| Card::read(&json, place)).ok_or_else(|| {
        UpstreamError::NotSent(format!(
            "its card names no JSON-RPC interface for A2A 1.0 or 0.3, or lists more than {MAX_INTERFACES} interfaces"
        ))
    })
}
