//! Opens the live view.

use anyhow::Result;

use crate::agents;
use crate::cli::flags::Flags;
use crate::cli::settings::{Keeping, Settings};
use crate::demo::Demo;
use crate::ingest::Home;
use crate::model::calendar::Timestamp;
use crate::tui;
use crate::tui::feed::Publish;
use crate::tui::setup::Setup;

pub(super) fn run(flags: &Flags, home: &Home) -> Result<()> {
    let super::Setup { settings, demo, .. } = super::Setup::resolve(flags, home)?;
    let allowances = demo.as_ref().map(Demo::allowances);
    // The demo reads no config.
    let config_path = demo.is_none().then(|| settings.config_path.clone());
    let _writer = demo.map(Demo::keep_growing);
    let mut first_settings = Some(settings);
    let start = |mut publish: Publish| {
        let settings = match first_settings.take() {
            Some(settings) => settings,
            None => Settings::resolve(flags, home, None, Timestamp::now())?,
        };
        let mut setup = setup(&settings);
        if flags.demo {
            // Simulated sessions need nobody.
            setup.alerts.states.clear();
        }
        let live = settings.follow(move |mut snapshot| {
            if let (Ok(snapshot), Some(allowances)) = (&mut snapshot, allowances) {
                allowances.add_to(snapshot, snapshot.taken_at);
            }
            publish(snapshot);
        })?;
        Ok((setup, live))
    };
    tui::run(config_path, Box::new(start))
}

pub fn setup(settings: &Settings) -> Setup {
    let flags = settings.clone();
    Setup {
        zone: settings.zone.clone(),
        machine: settings.machine.clone(),
        linked_machines: settings.linked_machines.clone(),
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
        has_unicode: settings.has_unicode,
    }
}
