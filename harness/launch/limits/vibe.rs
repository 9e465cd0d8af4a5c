//! Vibe reads the user's settings by itself. But a writer must approve every call, and then Vibe skips its deny lists.

use super::{Carrier, Settings, entries, items};
use crate::launch::{Ready, Role, refuse};

/// Vibe's own list, which it saves among the user's settings. These only wait for a terminal.
const INTERACTIVE: [&str; 14] = [
    "gdb", "pdb", "passwd", "nano", "vim", "vi", "emacs", "bash -i", "sh -i", "zsh -i", "fish -i", "dash -i", "screen",
    "tmux",
];

pub fn carry(carrier: &Carrier) -> Ready<()> {
    if carrier.request.role != Role::Write {
        return Ok(());
    }
    let user = Settings::read(&carrier.config_dir().join("config.toml"))?;
    for (tool, settings) in entries(&user.value["tools"]) {
        if let Some(denied) =
            items(&settings["denylist"]).iter().find(|entry| INTERACTIVE.iter().all(|own| *entry != own))
        {
            return refuse(format!(
                "{} has {denied} in tools.{tool}.denylist, which Vibe skips for a writer; \
                 take it off the list, or use another host",
                user.path.display()
            ));
        }
    }
    Ok(())
}
