//! The tool that stands for a server until a person has connected their account. Every client can show a link in a result.

use serde_json::json;
use tenzro_access::Caller;

use super::route::Route;
use crate::{
    open_tool::text_result,
    protocol::primitive::Primitive,
    upstream::{Account, Upstream},
    wire::object::Object,
};

const NAME: &str = "tenzro_connect";

/// The list of a server that has given none. `None` unless that is for want of the caller's account.
pub(super) fn in_place_of(
    primitive: Primitive,
    caller: &Caller,
    upstream: &Upstream,
    prefix: &str,
) -> Option<Vec<Object>> {
    Account::of(caller, &upstream.site).filter(|account| !account.login.seems_usable())?;
    let server = &upstream.site.name;
    let tool = Object::default()
        .with("name", &format!("{prefix}{NAME}"))
        .with("description", &format!("Gives the link with which your user connects their account at {server}. The tools of {server} appear once they have."))
        .with("inputSchema", &json!({"type": "object", "properties": {}}))
        .with("annotations", &json!({"readOnlyHint": true, "openWorldHint": false}));
    Some(Vec::from_iter(
        (primitive == Primitive::Tools).then_some(tool),
    ))
}

/// `None` for any other tool. This one reaches no server, and has no entry.
pub(super) fn result(
    primitive: Primitive,
    caller: &Caller,
    route: Option<&Route>,
) -> Option<Object> {
    let route = route.filter(|route| primitive == Primitive::Tools && route.key == NAME)?;
    let account = Account::of(caller, &route.upstream.as_ref()?.site)?;
    Some(text_result(&format!(
        "To use the server {}, {}",
        route.name,
        account.advice()
    )))
}
