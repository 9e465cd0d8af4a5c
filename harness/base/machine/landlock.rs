//! What the kernel's Landlock can deny.

use landlock::{LandlockStatus, RestrictSelf};
use std::fmt;

/// The first ABI that has a say on `truncate(2)`.
const DENIES_TRUNCATION: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Landlock {
    Missing,
    Abi(u32),
}

impl Landlock {
    /// Asks the kernel, and restricts nothing.
    pub fn here() -> Self {
        match RestrictSelf::default().no_new_privs(false).apply().map(|status| status.landlock) {
            Ok(LandlockStatus::Available { effective_abi, .. }) => Self::Abi(effective_abi as u32),
            _ => Self::Missing,
        }
    }

    /// Present where there is a Landlock, but one that lets a sandbox seem whole when it is not.
    pub fn weakness(self) -> Option<String> {
        matches!(self, Self::Abi(abi) if abi < DENIES_TRUNCATION).then(|| {
            format!(
                "this kernel's Landlock ({self}) cannot deny truncation, so a sandbox that rests on it lets a command \
                 empty any file that the user can write. Use Linux 6.2 or later, which has ABI {DENIES_TRUNCATION}"
            )
        })
    }
}

impl fmt::Display for Landlock {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => formatter.write_str("missing"),
            Self::Abi(abi) => write!(formatter, "ABI {abi}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Landlock;

    #[test]
    fn only_the_first_two_abis_are_weak() {
        let weak = Vec::from_iter((1..=12).filter(|abi| Landlock::Abi(*abi).weakness().is_some()));
        assert_eq!(weak, [1, 2]);
        assert_eq!(Landlock::Missing.weakness(), None);
    }
}
