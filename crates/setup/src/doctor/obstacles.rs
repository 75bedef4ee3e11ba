//! What keeps the client from using hooks that are registered: switches, policy and missing trust.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tripline_protocol::client::WATCHER;

use super::providers::{Kind, Provider};
use super::report::Report;
use super::sources::{Origin, Setting, Sources};
use crate::remaining::FOLDER_PLUGIN;
use crate::scope::Scope;

const ASK_ADMINISTRATOR: &str = "Ask whoever manages this machine to allow tripline, or to register it in the managed settings.";

/// Something that keeps the client from using a provider.
struct Obstacle {
    check: &'static str,
    cause: String,
    remedy: &'static str,
}

pub fn check_variables(sources: &Sources, watches: bool, report: &mut Report) {
    let mut check = |name: &str, loss: &str| {
        if let Some(place) = sources.switched_on(name) {
            let cause = format!("{name} is set in {place}, so {loss}");
            report.fail("settings", cause, "Remove that variable.");
        }
    };
    // `--bare` and `--safe-mode`, as variables.
    check("CLAUDE_CODE_SIMPLE", "the client skips the hooks");
    check("CLAUDE_CODE_SAFE_MODE", "the client skips the hooks");
    if watches {
        let loss = "there are no background shells to watch";
        check("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", loss);
    }
}

/// Fails for each obstacle that costs a hook or the module. One that another provider makes up for is no fault.
pub fn check_providers(sources: &Sources, providers: &[Provider], report: &mut Report) {
    let (mut working, mut blocked) = (BTreeSet::new(), Vec::new());
    for provider in providers {
        let hooks = provider
            .ours()
            .map(|(role, entry)| format!("{role:?} on {}", entry.event));
        let mut gives = BTreeSet::from_iter(hooks);
        if provider.has_module() && sources.client_before(WATCHER).is_none() {
            gives.insert("the module".to_owned());
        }
        match hooks_forbidden(sources, provider)
            .or_else(|| plugin_unused(sources, provider, providers))
        {
            Some(obstacle) => blocked.push((obstacle, gives)),
            None => working.extend(gives),
        }
    }
    for (obstacle, gives) in blocked {
        if !gives.is_subset(&working) {
            report.fail(obstacle.check, obstacle.cause, obstacle.remedy);
        }
    }
}

fn hooks_forbidden(sources: &Sources, provider: &Provider) -> Option<Obstacle> {
    let is_managed = match &provider.kind {
        Kind::MarketplacePlugin(id) => sources.policy(&["enabledPlugins", id]).is_some(),
        _ => provider.origin == Origin::Managed,
    };
    match sources.get(&["disableAllHooks"]).filter(Setting::is_true) {
        Some(setting) if setting.is_managed() => {
            Some(policy("disableAllHooks", setting, "every hook"))
        }
        _ if is_managed => None,
        Some(setting) => Some(Obstacle {
            check: "settings",
            cause: format!("disableAllHooks is set in {}", setting.file),
            remedy: "Remove that setting.",
        }),
        None => match sources
            .policy(&["allowManagedHooksOnly"])
            .filter(Setting::is_true)
        {
            Some(setting) => Some(policy("allowManagedHooksOnly", setting, "tripline's hooks")),
            None if matches!(provider.kind, Kind::MarketplacePlugin(_)) => None,
            None => kept_for_marketplaces(sources, "hooks"),
        },
    }
}

fn plugin_unused(sources: &Sources, provider: &Provider, all: &[Provider]) -> Option<Obstacle> {
    // A marketplace's plugin takes the place of the folder's, even while it is disabled.
    let replaces_folder = |other: &Provider| match &other.kind {
        Kind::MarketplacePlugin(id) => disabled(sources, id),
        _ => None,
    };
    match &provider.kind {
        Kind::Settings => None,
        Kind::MarketplacePlugin(id) => disabled(sources, id).or_else(|| {
            let known = sources.plugins_file("known_marketplaces.json");
            marketplace_forbidden(sources, known[id.split_once('@')?.1].get("source")?)
        }),
        Kind::FolderPlugin(scope, _) => plugin_folder_forbidden(sources)
            .or_else(|| all.iter().find_map(replaces_folder))
            .or_else(|| untrusted(sources, *scope)),
    }
}

fn plugin_folder_forbidden(sources: &Sources) -> Option<Obstacle> {
    marketplace_forbidden(sources, &json!({"source": "skills-dir"}))
        .or_else(|| kept_for_marketplaces(sources, "skills"))
        .or_else(|| disabled(sources, FOLDER_PLUGIN))
}

pub fn keeps_out_plugin_folder(sources: &Sources) -> bool {
    plugin_folder_forbidden(sources).is_some()
}

/// Whether a policy shuts out the marketplace with this source. The plugin folder counts as one.
fn marketplace_forbidden(sources: &Sources, source: &Value) -> Option<Obstacle> {
    const FORBIDDEN: &str = "tripline's plugin";
    const SOURCE_KEYS: [&str; 4] = ["source", "repo", "url", "path"];
    let is_same = |entry: &Value| SOURCE_KEYS.iter().all(|key| entry[key] == source[key]);
    // Patterns are not evaluated. None matches the plugin folder, and any other source gets the benefit of the doubt.
    let may_match = |entry: &Value| {
        let is_pattern = entry.to_string().contains('*')
            || entry["source"] == "hostPattern"
            || entry["source"] == "pathPattern";
        is_same(entry) || (is_pattern && source["source"] != "skills-dir")
    };
    for key in ["strictKnownMarketplaces", "allowedMarketplaces"] {
        if let Some(setting) = sources.policy(&[key])
            && sources.policy_listing(key, may_match).is_none()
        {
            return Some(policy(key, setting, FORBIDDEN));
        }
    }
    let blocked = sources.policy_listing("blockedMarketplaces", is_same)?;
    Some(policy("blockedMarketplaces", blocked, FORBIDDEN))
}

/// A policy can keep "hooks", "skills" or everything for the plugins of marketplaces.
fn kept_for_marketplaces(sources: &Sources, what: &str) -> Option<Obstacle> {
    const KEY: &str = "strictPluginOnlyCustomization";
    let everything = sources.policy(&[KEY]).filter(Setting::is_true);
    let setting = everything.or(sources.policy_listing(KEY, |entry| entry == what))?;
    let forbidden = format!("{what} that do not come from a marketplace's plugin");
    Some(policy(KEY, setting, &forbidden))
}

fn policy(key: &str, setting: Setting, forbidden: &str) -> Obstacle {
    Obstacle {
        check: "policy",
        cause: format!("{key} in {} forbids {forbidden}", setting.file),
        remedy: ASK_ADMINISTRATOR,
    }
}

fn disabled(sources: &Sources, id: &str) -> Option<Obstacle> {
    let setting = sources.get(&["enabledPlugins", id])?;
    (*setting.value == false).then(|| Obstacle {
        check: "plugin",
        cause: format!("{id} is disabled in {}", setting.file),
        remedy: match setting.origin {
            Origin::Managed => ASK_ADMINISTRATOR,
            _ => "Run `claude plugin enable` with that name.",
        },
    })
}

fn untrusted(sources: &Sources, scope: Scope) -> Option<Obstacle> {
    let project = sources.places.project.display();
    (scope != Scope::User && !sources.is_trusted()).then(|| Obstacle {
        check: "trust",
        cause: format!("the client does not trust {project}, so it does not load tripline's plugin there"),
        remedy: "Start `claude` there and trust the folder, or run `tripline install` for your user.",
    })
}
