//! Are the settings, the plugin and the executables all from this version of tripline?
//!
//! Each is compared with this program, so any two that differ show up, whichever is the newer.

use std::fmt::Display;

use tripline_protocol::client::Version;

use super::providers::{Kind, Provider};
use super::report::Report;
use crate::registration::OWN_VERSION;

const REINSTALL: &str = "Run `tripline install` for that scope.";
const UPDATE_PLUGIN: &str = "Run `claude plugin update` with that name.";
const UPDATE_THIS: &str = "Upgrade tripline's executables, then run `tripline install`.";

pub fn check(provider: &Provider, report: &mut Report) {
    let Some(version) = provider.version else {
        return;
    };
    match (&provider.kind, &provider.file) {
        (Kind::MarketplacePlugin(id), _) => {
            compare(format!("the plugin {id}"), version, UPDATE_PLUGIN, report);
        }
        (Kind::FolderPlugin(..), Some(file)) => {
            let module = file.with_file_name("tripline.ts");
            let what = format!("the module {}", module.display());
            compare(what, version, REINSTALL, report);
        }
        (Kind::Settings, Some(file)) if provider.ours().next().is_some() => {
            compare(file.display(), version, REINSTALL, report);
        }
        _ => {}
    }
}

/// Only a warning, since a release's files go on working with later executables.
pub fn compare(what: impl Display, found: Version, if_older: &'static str, report: &mut Report) {
    let own = Version::parse(OWN_VERSION).expect("Cargo's versions have three numbers");
    if found != own {
        let detail = format!("{what} is from tripline {found}, but this program is {own}");
        let remedy = if found < own { if_older } else { UPDATE_THIS };
        report.warn("version", detail, remedy);
    }
}
