//! Every test runs in a temporary home with an empty environment, so none can read the machine's own logs.

mod agents;
mod cases;
mod damage;
mod following;
mod forget;
mod history;
mod journeys;
mod prices;
mod properties;
mod recognition;
mod reconcile;
mod reports;
mod support;
#[cfg(unix)]
mod terminal;
mod transfer;
