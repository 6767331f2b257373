//! A browser without a screen: it keeps cookies, follows redirects and posts forms.

use std::collections::BTreeMap;

use reqwest::{
    Url,
    header::{COOKIE, LOCATION, SET_COOKIE},
    redirect::Policy,
};

use super::REDIRECT;

#[derive(Default)]
pub struct Surfer {
    cookies: BTreeMap<String, String>,
    /// It does not follow a redirect to a URL that has this.
    pub stops_before: Option<&'static str>,
}

#[derive(Debug)]
pub struct Page {
    pub url: Url,
    pub status: u16,
    pub text: String,
}

impl Surfer {
    pub async fn open(&mut self, url: &str) -> Page {
        self.go(url.parse().unwrap(), None).await
    }

    /// Posts the page's form, with its ticket if it has one.
    pub async fn submit(&mut self, page: &Page, fields: &[(&str, &str)]) -> Page {
        let ticket = page
            .after(r#"name="ticket" value=""#)
            .map(|ticket| ("ticket", ticket));
        let body = serde_urlencoded::to_string([fields, ticket.as_slice()].concat()).unwrap();
        self.go(
            page.url
                .join(page.after(r#"action=""#).unwrap_or_default())
                .unwrap(),
            Some(body),
        )
        .await
    }

    /// Goes on from the node's page for consent, and from the provider's for a login.
    pub async fn go_on_as(&mut self, mut page: Page, login: &str) -> Page {
        while page.text.contains(">Allow<") || page.text.contains(r#"name="login""#) {
            page = self.submit(&page, &[("login", login)]).await;
        }
        page
    }

    pub async fn open_as(&mut self, url: &str, login: &str) -> Page {
        let page = self.open(url).await;
        self.go_on_as(page, login).await
    }

    async fn go(&mut self, mut url: Url, mut form: Option<String>) -> Page {
        let client = reqwest::Client::builder()
            .no_proxy()
            .redirect(Policy::none())
            .tls_certs_only([])
            .build()
            .unwrap();
        loop {
            let request = match form.take() {
                Some(body) => client
                    .post(url.clone())
                    .header("content-type", "application/x-www-form-urlencoded")
                    .body(body),
                None => client.get(url.clone()),
            };
            let cookies: Vec<String> = self
                .cookies
                .iter()
                .map(|(name, value)| format!("{name}={value}"))
                .collect();
            let response = request
                .header(COOKIE, cookies.join("; "))
                .send()
                .await
                .unwrap();
            for line in response.headers().get_all(SET_COOKIE) {
                let (name, value) = line
                    .to_str()
                    .unwrap()
                    .split(';')
                    .next()
                    .unwrap()
                    .split_once('=')
                    .unwrap();
                self.cookies.insert(name.into(), value.into());
            }
            let status = response.status().as_u16();
            let Some(next) = response.headers().get(LOCATION) else {
                return Page {
                    url,
                    status,
                    text: response.text().await.unwrap(),
                };
            };
            url = url.join(next.to_str().unwrap()).unwrap();
            if url.as_str().starts_with(REDIRECT)
                || self
                    .stops_before
                    .is_some_and(|part| url.as_str().contains(part))
            {
                return Page {
                    url,
                    status,
                    text: String::new(),
                };
            }
        }
    }
}

impl Page {
    #[track_caller]
    pub fn param(&self, name: &str) -> String {
        let found = self.url.query_pairs().find(|(given, _)| given == name);
        found
            .unwrap_or_else(|| panic!("no {name}: {self:?}"))
            .1
            .into()
    }

    fn after(&self, start: &str) -> Option<&str> {
        self.text.split_once(start)?.1.split('"').next()
    }
}
