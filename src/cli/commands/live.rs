//! Opens the live view.

use anyhow::Result;

use crate::agents;
use crate::cli::settings::{Keeping, Settings};
use crate::demo::Demo;
use crate::tui;
use crate::tui::setup::Setup;

pub(super) fn run(super::Setup { settings, demo, .. }: super::Setup) -> Result<()> {
    let mut setup = setup(&settings);
    if demo.is_some() {
        // Simulated sessions need nobody.
        setup.alerts.states.clear();
    }
    let allowances = demo.as_ref().map(Demo::allowances);
    let _writer = demo.map(Demo::keep_growing);
    tui::run(setup, |mut publish| {
        settings.follow(move |mut snapshot| {
            if let (Ok(snapshot), Some(allowances)) = (&mut snapshot, allowances) {
                allowances.add_to(snapshot, snapshot.taken_at);
            }
            publish(snapshot);
        })
    })
}

pub fn setup(settings: &Settings) -> Setup {
    let flags = settings.clone();
    Setup {
        zone: settings.zone.clone(),
        machine: settings.machine.clone(),
        agents: agents::ALL,
        places: settings.places(),
        history_path: settings.history_path.clone(),
        filter: Box::new(move |today| flags.filter(today)),
        dates: settings.dates.clone(),
        currency: settings.currency,
        period: settings.opening_period,
        subscriptions: settings.subscriptions.clone(),
        alerts: settings.alerts.clone(),
        alert_command: settings.alert_command.clone(),
        alerts_folder: (settings.history != Keeping::OffForTheseLogs)
            .then(|| settings.history_path.with_file_name("alerts")),
        desktop: settings.desktop.clone(),
        uses_mouse: settings.uses_mouse,
        uses_colour: settings.uses_colour,
    }
}
