//! Passes a request to another member as it came, and the reply back as it comes.

use std::{
    net::IpAddr,
    time::{Duration, SystemTime},
};

use axum::{
    body::{Body, Bytes},
    http::{HeaderMap, HeaderName, header, request::Parts},
    response::Response,
};
use parity_scale_codec::{Decode, Encode};
use tenzro_primitives::{Did, Timestamp};

use crate::Members;

/// It shows that a request is from a member.
pub(crate) const MEMBER_HEADER: &str = "tenzro-member";
const BADGE_LABEL: &str = "badge";
/// More than two members' clocks may differ.
const BADGE_LIFE: Duration = Duration::from_secs(120);
const OF_ONE_HOP: [HeaderName; 7] = [
    header::CONNECTION,
    header::CONTENT_LENGTH,
    header::EXPECT,
    header::TE,
    header::TRAILER,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
];

/// What the member that first got a request says of it.
#[derive(Clone, Copy)]
pub struct Forwarded {
    pub client: IpAddr,
    /// It comes for this one request, and its home stays another member.
    pub is_errand: bool,
}

pub enum NotForwarded {
    /// Nothing of the request has left, so another member can have it.
    Unsent,
    /// It may have run.
    Lost,
}

#[derive(Encode, Decode)]
pub(crate) struct Badge {
    time: Timestamp,
    forwarded: Option<([u8; 16], bool)>,
}

impl Members {
    /// `None` unless a member has passed the request on.
    pub fn forwarded(&self, headers: &HeaderMap) -> Option<Forwarded> {
        let (client, is_errand) = self.read_badge(headers)?.forwarded?;
        Some(Forwarded {
            client: IpAddr::from(client).to_canonical(),
            is_errand,
        })
    }

    /// It is sent at most once.
    pub async fn forward(
        &self,
        member: Did,
        request: &Parts,
        body: Bytes,
        forwarded: Forwarded,
    ) -> Result<Response, NotForwarded> {
        let url = self.url_of(member).ok_or(NotForwarded::Unsent)?;
        let target = request
            .uri
            .path_and_query()
            .map_or("/", |target| target.as_str());
        let mut headers = without_hop(request.headers.clone());
        headers.remove(MEMBER_HEADER);
        let request = self
            .client
            .request(request.method.clone(), url + target)
            .headers(headers)
            .header(MEMBER_HEADER, self.badge(Some(forwarded)));

        let reply = request.body(body).send().await.map_err(|error| {
            self.note_silent(member);
            if error.is_connect() || error.is_builder() {
                NotForwarded::Unsent
            } else {
                NotForwarded::Lost
            }
        })?;
        let mut response = axum::http::Response::from(reply).map(Body::new);
        *response.headers_mut() = without_hop(std::mem::take(response.headers_mut()));
        Ok(response)
    }

    pub(crate) fn badge(&self, forwarded: Option<Forwarded>) -> String {
        let octets = |address| match address {
            IpAddr::V4(address) => address.to_ipv6_mapped().octets(),
            IpAddr::V6(address) => address.octets(),
        };
        let badge = Badge {
            time: SystemTime::now().into(),
            forwarded: forwarded.map(|forwarded| (octets(forwarded.client), forwarded.is_errand)),
        };
        const_hex::encode(
            self.cipher
                .seal(BADGE_LABEL, badge.encode())
                .unwrap_or_default(),
        )
    }

    pub(crate) fn read_badge(&self, headers: &HeaderMap) -> Option<Badge> {
        let badge: Badge = self.open(
            BADGE_LABEL,
            const_hex::decode(headers.get(MEMBER_HEADER)?).ok()?,
        )?;
        (badge.time.distance(SystemTime::now().into()) < BADGE_LIFE).then_some(badge)
    }
}

fn without_hop(mut headers: HeaderMap) -> HeaderMap {
    OF_ONE_HOP
        .iter()
        .for_each(|name| drop(headers.remove(name)));
    headers
}
