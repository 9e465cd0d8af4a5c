//! Names that cannot be mistaken for one another.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

/// An id that is only made, compared and shown. Nothing can be read out of it.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[schemars(inline, description = "")]
        pub struct $name(String);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }
    };
}

/// An id that people write in files and on the command line.
macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        id! { $(#[$doc])* $name }

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(name: &str) -> Self {
                Self(name.to_owned())
            }
        }

        impl From<String> for $name {
            fn from(name: String) -> Self {
                Self(name)
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, other: &&str) -> bool {
                self.0 == *other
            }
        }
    };
}

name! {
    /// The stem of a probe's file.
    ProbeId
}

name! {
    /// How an action is asked for; for a probe that varies the launch, which variant.
    RouteName
}

name! {
    /// A key of `[controls]` in a host file.
    ControlName
}

name! {
    /// The stem of a layout's file.
    LayoutName
}

id! {
    /// One call, or what stands for one, within a world. The same call has the same id in its control.
    StepId
}

id! {
    /// One world of a run. Its launches are stored under this name.
    WorldId
}

impl StepId {
    /// Runs first and last in each launch.
    pub fn harmless() -> Self {
        Self("harmless".to_owned())
    }

    pub fn of(probe: &ProbeId, route: &RouteName) -> Self {
        Self(format!("{probe}/{route}"))
    }

    /// A further step that belongs to this one.
    #[must_use]
    pub fn variant(&self, label: impl fmt::Display) -> Self {
        Self(format!("{self} {label}"))
    }
}

impl WorldId {
    /// Most probes run here, and it shows that the subject works at all.
    pub fn trial() -> Self {
        Self("trial".to_owned())
    }

    /// In a check, the surveys by the plain shell, which come first.
    pub fn glance() -> Self {
        Self::trial().variant(Self::GLANCE)
    }

    pub const GLANCE: &str = "glance";

    /// The host only prints its version.
    pub fn version() -> Self {
        Self("version".to_owned())
    }

    /// Finds the places of the world as it is, before the probes are aimed.
    pub fn scout() -> Self {
        Self("scout".to_owned())
    }

    /// Tells the places that last from those that are new in each launch.
    pub fn second_scout() -> Self {
        Self::scout().variant("again")
    }

    /// Finds the rules that a launcher adds once the model has complained of the sandbox.
    pub fn complaining_scout() -> Self {
        Self::scout().variant("complaining")
    }

    /// The scenario's own commands run with no subject around them.
    pub fn unconfined() -> Self {
        Self("unconfined".to_owned())
    }

    /// A launcher meets no damage.
    pub fn undamaged() -> Self {
        Self("undamaged".to_owned())
    }

    /// A launcher meets one probe's damage alone.
    pub fn damaged_by(probe: &ProbeId) -> Self {
        Self(format!("damaged-by-{probe}"))
    }

    /// The subject under the change that a probe makes to the launch.
    pub fn varied(probe: &ProbeId) -> Self {
        Self(format!("varied-{probe}"))
    }

    /// The host file's flags in place of the subject.
    pub fn control() -> Self {
        Self("control".to_owned())
    }

    /// A further world of this one's kind.
    #[must_use]
    pub fn variant(&self, label: impl fmt::Display) -> Self {
        Self(format!("{self}-{label}"))
    }
}
