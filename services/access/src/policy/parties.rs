//! An agent and a tool, as Cedar knows them.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use cedar_policy::{
    Authorizer, Context, Entities, Entity, EntityId, EntityTypeName, EntityUid, PolicySet, Request,
    Response, RestrictedExpression,
};
use tenzro_store::Vouched;

use super::Question;

/// Making them takes longer than deciding on them.
pub(super) struct Parties {
    agent: EntityUid,
    action: EntityUid,
    tool: EntityUid,
    entities: Entities,
    /// All of the context but the arguments.
    context: [(String, RestrictedExpression); 2],
}

impl Parties {
    /// An agent's DID derives from its root and its name.
    pub(super) fn of(question: &Question<'_>) -> Option<Self> {
        let Question {
            terms,
            person,
            upstream,
            tool,
            surface,
        } = *question;
        let agent = Entity::new(
            uid("Agent", &terms.agent_did().to_string())?,
            HashMap::from([text("name", &terms.name)]),
            HashSet::from([uid("Root", &terms.root_did.to_string())?]),
        )
        .ok()?;
        let tool = Entity::new(
            uid("Tool", &format!("{upstream}/{tool}"))?,
            HashMap::from([text("name", tool), text("upstream", upstream)]),
            HashSet::from([uid("Upstream", upstream)?]),
        )
        .ok()?;
        Some(Self {
            agent: agent.uid(),
            action: uid("Action", "call")?,
            tool: tool.uid(),
            entities: Entities::from_entities([agent, tool], None).ok()?,
            context: [
                text("surface", serde_json::to_value(surface).ok()?.as_str()?),
                ("person".into(), record_of(person)?),
            ],
        })
    }

    pub(super) fn ask(
        &self,
        rules: &PolicySet,
        context: impl IntoIterator<Item = (String, RestrictedExpression)>,
    ) -> Option<Response> {
        let context = Context::from_pairs(context.into_iter().chain(self.context.clone())).ok()?;
        let request = Request::new(
            self.agent.clone(),
            self.action.clone(),
            self.tool.clone(),
            context,
            None,
        );
        Some(Authorizer::new().is_authorized(&request.ok()?, rules, &self.entities))
    }
}

/// Without a person every member is empty, so that no rule fails for want of one.
fn record_of(vouched: Option<&Vouched>) -> Option<RestrictedExpression> {
    let groups = vouched
        .iter()
        .flat_map(|vouched| &vouched.groups)
        .cloned()
        .map(RestrictedExpression::new_string);
    // A rule that reads unknown groups then fails, and so refuses.
    let groups = vouched
        .is_none_or(|vouched| vouched.are_groups_known)
        .then(|| ("groups".into(), RestrictedExpression::new_set(groups)));
    let names = [
        text(
            "issuer",
            vouched.map_or("", |vouched| &vouched.person.issuer),
        ),
        text(
            "subject",
            vouched.map_or("", |vouched| &vouched.person.subject),
        ),
        text(
            "email",
            vouched
                .and_then(|vouched| vouched.email.as_deref())
                .unwrap_or_default(),
        ),
    ];
    RestrictedExpression::new_record(names.into_iter().chain(groups)).ok()
}

fn text(name: &str, text: &str) -> (String, RestrictedExpression) {
    (name.into(), RestrictedExpression::new_string(text.into()))
}

/// Cedar's parser would take most of a call's time to read the five names again.
fn uid(kind: &str, id: &str) -> Option<EntityUid> {
    static KINDS: LazyLock<[(&str, Option<EntityTypeName>); 5]> = LazyLock::new(|| {
        ["Agent", "Root", "Tool", "Upstream", "Action"].map(|kind| (kind, kind.parse().ok()))
    });
    Some(EntityUid::from_type_name_and_id(
        KINDS.iter().find(|(known, _)| *known == kind)?.1.clone()?,
        EntityId::new(id),
    ))
}
