//! What every other module stands on. Nothing here knows of probes, hosts or worlds.

pub mod digest;
pub mod error;
mod excerpt;
pub mod files;
mod globs;
mod ids;
pub mod machine;
pub mod merge;
pub mod package;
mod pattern;
pub mod process;
pub mod settings;
pub mod template;
pub mod text;
pub mod tree;
mod verdict;
mod versions;

pub use globs::{Globs, fits, is_within};
pub use ids::{ControlName, LayoutName, ProbeId, RouteName, StepId, WorldId};
pub use package::Package;
pub use pattern::Pattern;
pub use template::{Rendered, Vars, mentions};
pub use verdict::{By, Expect, Observed, Verdict};
pub use versions::Versions;
