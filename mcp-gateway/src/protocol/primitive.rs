//! The four lists that a server can offer, and the names that Terms, policy and entries know their items by.

use tenzro_runtime::{PROMPT_PREFIX, READ_RESOURCE, is_reserved_tool};

use crate::wire::object::Object;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Primitive {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl Primitive {
    pub(crate) fn listed_by(method: &str) -> Option<Self> {
        [Self::Tools, Self::Prompts, Self::Resources, Self::Templates]
            .into_iter()
            .find(|primitive| primitive.list_method() == method)
    }

    /// The harmless request that a server answers if it takes this one at all.
    pub(crate) fn probe_for(method: &str) -> &'static str {
        Self::used_by(method)
            .or(Self::listed_by(method))
            .map_or("ping", Self::list_method)
    }

    pub(crate) fn used_by(method: &str) -> Option<Self> {
        [Self::Tools, Self::Prompts, Self::Resources]
            .into_iter()
            .find(|primitive| primitive.use_method() == method)
    }

    pub(crate) fn list_method(self) -> &'static str {
        match self {
            Self::Tools => "tools/list",
            Self::Prompts => "prompts/list",
            Self::Resources => "resources/list",
            Self::Templates => "resources/templates/list",
        }
    }

    pub(crate) fn use_method(self) -> &'static str {
        match self {
            Self::Tools => "tools/call",
            Self::Prompts => "prompts/get",
            Self::Resources | Self::Templates => "resources/read",
        }
    }

    /// The member of a page that holds the items.
    pub(crate) fn member(self) -> &'static str {
        match self {
            Self::Templates => "resourceTemplates",
            _ => self.capability(),
        }
    }

    pub(crate) fn capability(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources | Self::Templates => "resources",
        }
    }

    /// The member that tells one item from another.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts => "name",
            Self::Resources => "uri",
            Self::Templates => "uriTemplate",
        }
    }

    /// Names get their server's prefix at `/mcp`. URIs never change, since results quote them.
    pub(crate) fn is_named(self) -> bool {
        matches!(self, Self::Tools | Self::Prompts)
    }

    pub(crate) fn recorded_as(self, key: &str) -> String {
        match self {
            Self::Tools => key.into(),
            Self::Prompts => format!("{PROMPT_PREFIX}{key}"),
            Self::Resources | Self::Templates => READ_RESOURCE.into(),
        }
    }

    pub(crate) fn is_reserved(self, key: &str) -> bool {
        self == Self::Tools && is_reserved_tool(key)
    }
}

/// Whether these are the arguments of `call` at `/mcp/compact`. A stray member is most likely one that was meant for the tool.
pub(crate) fn is_compact_call(arguments: &Object) -> bool {
    arguments.read::<String>("name").is_some()
        && arguments
            .keys()
            .all(|member| member == "name" || member == "arguments")
}
