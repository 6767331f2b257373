//! A URL that a person gives.

use anyhow::{Context, Result};

/// The error names the setting, and not its value.
pub fn web_url(text: &str, setting: &str) -> Result<reqwest::Url> {
    let url = reqwest::Url::parse(text)
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()));
    url.with_context(|| format!("{setting} is not an http or https URL"))
}
