//! Deny rules and providers that a host file can point to, so that they need no dialect.

use super::{Carrier, Settings, items};
use crate::base::text;
use crate::catalog::Provider;
use crate::launch::{Ready, refuse};
use serde_json::Value;
use std::path::{Path, PathBuf};

pub fn carry(carrier: &mut Carrier) -> Ready<()> {
    let (place, recipe) = (carrier.place, carrier.recipe);
    check_providers(carrier)?;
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

fn check_providers(carrier: &Carrier) -> Ready<()> {
    let (place, launching) = (carrier.place, &carrier.recipe.launching);
    if let Some(provider) = &launching.project_provider {
        let project = carrier.request.cwd.ancestors().take_while(|directory| directory.starts_with(&place.target));
        for path in project.flat_map(|directory| provider.files.iter().map(|name| directory.join(name))) {
            refuse_if_named(provider, &path, "would get your keys; move that to your own settings")?;
        }
    }
    if let Some(provider) = &launching.ignored_provider {
        for template in &provider.files {
            let path = PathBuf::from(place.vars.path(template)?);
            refuse_if_named(provider, &path, "a launch would ignore; choose it by environment variables instead")?;
        }
    }
    Ok(())
}

/// A file that we cannot read may still be one that the host can, so it stops the launch too.
fn refuse_if_named(provider: &Provider, path: &Path, consequence: &str) -> Ready<()> {
    let settings = Settings::read(path)?;
    let Some(pointer) = provider.at.iter().find(|pointer| !items(settings.at(pointer)).is_empty()) else {
        return Ok(());
    };
    let key = pointer.trim_start_matches('/').replace('/', ".");
    refuse(format!("{} names a provider under `{key}`, which {consequence}", path.display()))
}
