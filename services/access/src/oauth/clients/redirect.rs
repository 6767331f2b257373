//! Where a browser may be sent with a code.

use parity_scale_codec::{Decode, Encode};
use reqwest::Url;
use tenzro_primitives::{Digest, is_this_machine};

use crate::SignInError;

const MAX_BYTES: usize = 512;
/// A browser handles these itself. Any other scheme opens an application, as that of Cursor does.
const OF_BROWSERS: [&str; 11] = [
    "about",
    "blob",
    "data",
    "file",
    "filesystem",
    "ftp",
    "javascript",
    "vbscript",
    "view-source",
    "ws",
    "wss",
];

/// Half the digest of a URI. Two are equal if they are the same text, or differ only in a port on loopback (RFC 8252).
#[derive(PartialEq, Encode, Decode)]
pub(in crate::oauth) struct Redirect([u8; 16]);

impl Redirect {
    pub(in crate::oauth) fn of(uri: &str) -> Result<Self, SignInError> {
        let url = Url::parse(uri).ok().filter(|url| {
            uri.len() <= MAX_BYTES
                && url.fragment().is_none()
                && url.username().is_empty()
                && url.password().is_none()
        });
        let mut url = url.ok_or(SignInError::Redirect(
            "it has to be a URL of at most 512 bytes, without a user or a fragment",
        ))?;
        let compared = match url.scheme() {
            "http" if is_loopback(&url) => {
                _ = url.set_port(None);
                url.as_str()
            }
            scheme if scheme == "http" || OF_BROWSERS.contains(&scheme) || wraps_web_url(&url) => {
                return Err(SignInError::Redirect(
                    "it has to be https, http on loopback, or an application's own scheme",
                ));
            }
            _ => uri,
        };
        let digest = Digest::of(compared.as_bytes());
        Ok(Self(std::array::from_fn(|index| digest.as_bytes()[index])))
    }
}

/// In words, for the person who is asked to consent.
pub(in crate::oauth) fn target_of(url: &Url) -> String {
    match url.scheme() {
        _ if is_loopback(url) => format!("a program on this computer ({})", url.authority()),
        "https" => url.authority().into(),
        _ => format!("whichever application opens {url}"),
    }
}

fn is_loopback(url: &Url) -> bool {
    url.scheme() == "http" && url.host_str().is_some_and(is_this_machine)
}

/// Such as `microsoft-edge:https://…`, `x-safari-https://…` and `googlechromes://…`, which would pass a web site off as an application.
fn wraps_web_url(url: &Url) -> bool {
    let text = url.as_str().to_ascii_lowercase();
    url.scheme() != "https"
        && (text.contains("http")
            || ["googlechrome", "intent"]
                .iter()
                .any(|start| text.starts_with(start)))
}
