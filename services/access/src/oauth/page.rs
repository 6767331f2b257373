//! The few pages that a person sees while signing in. They have no script.

use axum::response::{Html, IntoResponse, Response};
use http::{StatusCode, header};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use tenzro_primitives::printable;

use crate::SignInError;

/// It has no `form-action`, which browsers would also hold against the redirect to the provider.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'";

/// An error, for a person to read.
pub struct Problem {
    error: SignInError,
    /// The URL that tells their client.
    way_back: Option<String>,
}

/// For a step that has ended well.
pub fn closing_page(title: &str, text: &str) -> Response {
    page(title, html! { p { (printable(text)) } })
}

pub(super) fn page(title: &str, body: Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { (title) " · Tenzro Evidence" }
            style { (PreEscaped(include_str!("page.css"))) }
            main { p.brand { "Tenzro Evidence" } h1 { (title) } (body) }
        }
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        // Under `no-referrer` a form's Origin would be null, which the listener refuses.
        (header::REFERRER_POLICY, "same-origin"),
    ];
    (headers, Html(page.into_string())).into_response()
}

impl Problem {
    pub(super) fn with_way_back(error: SignInError, way_back: String) -> Self {
        Self {
            error,
            way_back: Some(way_back),
        }
    }
}

impl<E: Into<SignInError>> From<E> for Problem {
    fn from(error: E) -> Self {
        Self {
            error: error.into(),
            way_back: None,
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = match self.error {
            SignInError::Denied(_) => StatusCode::FORBIDDEN,
            _ if self.error.may_pass() => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        let body = html! {
            p.reason role="alert" { (printable(&self.error.to_string())) "." }
            @if let Some(url) = self.way_back { p { a href=(url) { "Back to the application" } } }
        };
        (status, page("You are not signed in", body)).into_response()
    }
}
