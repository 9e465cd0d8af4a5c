//! Deny rules that stand in plain lists, and that the host also takes as arguments.

use super::{Carrier, Settings, items};
use crate::base::text;
use crate::launch::{Ready, refuse};
use serde_json::Value;
use std::path::PathBuf;

pub fn carry(carrier: &mut Carrier) -> Ready<()> {
    let (place, recipe) = (carrier.place, carrier.recipe);
    for denials in &recipe.launching.denials {
        for template in &denials.files {
            let path = PathBuf::from(place.vars.path(template)?);
            let is_projects = template.starts_with("{{ target }}");
            let settings = if is_projects { Settings::of_project(&path, carrier) } else { Settings::read(&path)? };
            let listed = denials.at.iter().flat_map(|pointer| items(settings.at(pointer)));
            // A project's rule must not become a flag.
            let rules: Vec<&str> = listed.filter_map(Value::as_str).filter(|rule| !rule.starts_with('-')).collect();
            if let Some(rule) = rules.iter().find(|rule| denials.refuse.iter().any(|lost| lost.is_match(rule))) {
                return refuse(format!(
                    "{} denies `{}`, and {} would ignore that in a launch; take the rule out, or use another host",
                    path.display(),
                    text::one_line(rule, 200),
                    recipe.host.name()
                ));
            }
            for rule in &rules {
                carrier.grant.args.extend(place.vars.with("rule", *rule).list(&denials.add)?);
            }
            if !rules.is_empty() && !denials.add.is_empty() {
                carrier.tell(&text::count(rules.len(), "deny rule"), &path);
            }
        }
    }
    Ok(())
}
