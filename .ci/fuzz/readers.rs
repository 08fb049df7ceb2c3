//! Puts any bytes in one file of a home folder, then takes what is found through the ledger, the prices and reports.

#![no_main]

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tallytop::cli::flags::Flags;
use tallytop::cli::settings::Settings;
use tallytop::history::export::Import;
use tallytop::ingest::Home;
use tallytop::model::calendar::Timestamp;
use tallytop::report::bill::Bill;
use tallytop::report::{self, Format, Destination, Report};
use tallytop::meter::{self, Scope};

/// A path below the home, such as `.claude/projects/shop/a.jsonl`, or `import` or `bill`.
static FILE: LazyLock<String> = LazyLock::new(|| std::env::var("FILE").expect("set FILE; see docs/architecture.md"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if *FILE == "bill" {
        return drop(Bill::parse(&String::from_utf8_lossy(bytes), None, None));
    }
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join(&*FILE);
    let is_history = FILE.ends_with("history.db");
    let write = |bytes: &[u8]| {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        // A history that has only just been written is waited for.
        std::fs::File::options().write(true).open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    };
    write(if is_history { bytes } else { &bytes[..bytes.len() / 2] });

    // With `--home`, history stays in memory, which is faster.
    let flags = Flags { home: Vec::from_iter((!is_history).then(|| home.path().into())), ..Flags::default() };
    let now = Timestamp::now();
    let settings = Settings::resolve(&flags, &Home::at(home.path()), None, now).unwrap();
    let (mut tracker, mut meter) =
        settings.instruments(Scope::everything(), Duration::ZERO, Arc::new(|_, _, _| {})).unwrap();
    tracker.start(|_| {}).unwrap();
    if *FILE == "import" {
        Import::read(bytes).into_iter().for_each(|import| tracker.change(|ledger| ledger.import(&import)).unwrap());
    } else if !is_history {
        write(bytes);
        tracker.inventory.sweep();
        tracker.catch_up().unwrap();
    }
    let mut snapshot = meter.snapshot(&mut tracker, now).unwrap();
    let mut presence = settings.presence();
    presence.look_at_clients(now);
    presence.look_at_logs(&tracker.inventory, now);
    meter::attach_evidence(&mut snapshot, &presence, now);

    let format = Format::Table(Destination::Terminal { width: 80 });
    let report = Report { snapshot: &snapshot, filter: &Default::default(), format, options: &Default::default() };
    let mut text = Vec::new();
    report::messages::write(report, None, &mut text).unwrap();
    report::profile::write(report, false, &mut text).unwrap();
    report::prompts::write(report, Some(9), &mut text).unwrap();
    report::audit::write(report, &mut text).unwrap();
    assert!(!text.contains(&0x1b));
});
