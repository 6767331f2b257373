//! One person's own account at a server that has `"login": "user"`.

use std::sync::Arc;

use tenzro_access::Caller;

use super::site::Site;
use crate::login::Login;

pub(crate) struct Account {
    pub(crate) login: Arc<Login>,
    caller: Caller,
    site: Arc<Site>,
}

impl Account {
    /// `None` unless the server wants one, and the caller is a person.
    pub(crate) fn of(caller: &Caller, site: &Arc<Site>) -> Option<Self> {
        Some(Self {
            login: site.login_of(caller.person()?.id)?,
            caller: caller.clone(),
            site: site.clone(),
        })
    }

    /// For the model that wanted to use the server.
    pub(crate) fn advice(&self) -> String {
        let link = self
            .site
            .host
            .access
            .tickets
            .connect_link(&self.caller, &self.site.name)
            .unwrap_or_default();
        format!(
            "it needs your user's own account. Ask them to open this link, which works only for them, and then try again: {link}"
        )
    }
}
