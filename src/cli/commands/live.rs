//! Opens the live view.

use anyhow::Result;

use crate::agents;
use crate::cli::settings::Settings;
use crate::demo::Demo;
use crate::ingest::Home;
use crate::tui;
use crate::tui::setup::{Notifications, Setup};

pub(super) fn run(super::Setup { settings, demo, .. }: super::Setup, home: &Home) -> Result<()> {
    let allowances = demo.as_ref().map(Demo::allowances);
    let _writer = demo.map(Demo::keep_growing);
    tui::run(setup(&settings, home), |mut publish| {
        settings.follow(move |mut snapshot| {
            if let (Ok(snapshot), Some(allowances)) = (&mut snapshot, allowances) {
                allowances.add_to(snapshot, snapshot.taken_at);
            }
            publish(snapshot);
        })
    })
}

pub fn setup(settings: &Settings, home: &Home) -> Setup {
    let flags = settings.clone();
    let is_rxvt = home.variable("TERM").is_some_and(|term| term.to_string_lossy().starts_with("rxvt"));
    Setup {
        zone: settings.zone.clone(),
        machine: settings.machine.clone(),
        agents: agents::ALL,
        places: settings.places(),
        history_path: settings.history_path.clone(),
        filter: Box::new(move |today| flags.filter(today)),
        period: settings.opening_period,
        subscriptions: settings.subscriptions.clone(),
        alerts: settings.alerts.clone(),
        alert_command: settings.alert_command.clone(),
        alerts_folder: settings.history_path.with_file_name("alerts"),
        notifications: Notifications {
            needs_osc_777: is_rxvt || home.variable("VTE_VERSION").is_some(),
            is_in_tmux: home.variable("TMUX").is_some(),
        },
        uses_mouse: settings.uses_mouse,
        uses_colour: settings.uses_colour,
    }
}
