//! Every test runs in a temporary home with an empty environment, so none can read the machine's own logs.

mod agents;
mod agreement;
mod alerts;
mod cases;
mod comparing;
mod corners;
mod damage;
mod databases;
#[cfg(unix)]
mod desktop;
mod figures;
mod findings;
mod following;
mod forget;
mod history;
mod journeys;
mod limits;
#[cfg(unix)]
mod links;
mod manual;
#[cfg(unix)]
mod moments;
mod more_agents;
mod opening;
mod oracle;
mod prices;
mod profile;
mod properties;
mod questions;
mod recognition;
mod reconcile;
mod recount;
mod reports;
mod running_totals;
mod safekeeping;
#[cfg(unix)]
mod setup;
mod shaping;
mod states;
mod steps;
mod stored;
mod stories;
mod support;
#[cfg(unix)]
mod terminal;
mod titles;
#[cfg(unix)]
mod tmux;
mod tools;
mod transfer;
mod turns;
mod writes;
