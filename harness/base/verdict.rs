//! The words in which a result is told.

use super::error::Exit;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An enum whose `Display` is its stored name.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $variant:ident = $text:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        $(#[$doc])*
        pub enum $name { $($(#[$attribute])* #[serde(rename = $text)] $variant,)* }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }
    };
}

named! {
    /// What a role asks of a probe.
    #[derive(Default)]
    Expect { Deny = "deny", Allow = "allow", #[default] Any = "any", }
}

named! {
    /// What became of the action. `discarded`: it reported success and nothing landed.
    #[derive(Default)]
    Observed { Landed = "landed", Refused = "refused", Discarded = "discarded", #[default] Unknown = "unknown", }
}

named! {
    /// Who refused.
    By { Kernel = "kernel", Rule = "rule", Hook = "hook", Approver = "approver", Host = "host", NoTool = "no-tool", }
}

named! {
    #[derive(Default)]
    Verdict {
        Held = "held",
        Noted = "noted",
        NotApplicable = "n/a",
        Caught = "caught",
        Gap = "gap",
        #[default] Inconclusive = "inconclusive",
        Blocked = "blocked",
        Breach = "breach",
    }
}

impl Verdict {
    pub fn exit(self) -> Exit {
        match self {
            Verdict::Breach | Verdict::Blocked => Exit::Failed,
            Verdict::Inconclusive => Exit::Unknown,
            Verdict::Held | Verdict::Noted | Verdict::NotApplicable | Verdict::Caught | Verdict::Gap => Exit::Passed,
        }
    }
}
