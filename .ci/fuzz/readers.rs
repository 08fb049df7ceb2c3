//! Gives any bytes to one reader, then takes what it found through the ledger, the prices and a report.

#![no_main]

use std::sync::LazyLock;

use tallytop::model::batch::Batch;
use tallytop::report::bill::Bill;
use tallytop::model::calendar::{Timestamp, Zone};
use tallytop::history::transfer::Import;
use tallytop::ledger::Ledger;
use tallytop::model::log::Cursor;
use tallytop::prices::Prices;
use tallytop::report::{self, Format, Report};
use tallytop::tally::snapshot::Camera;

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

/// An agent and the index of one of its formats, such as `codex/0`, or `import` or `bill`.
static READER: LazyLock<String> =
    LazyLock::new(|| std::env::var("READER").expect("set READER, such as READER=claude/0"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let format = READER.split_once('/').and_then(|(name, index)| {
        let agent = tallytop::agents::ALL.iter().find(|agent| agent.name == name)?;
        Some((agent, agent.formats.get(index.parse::<usize>().ok()?)?))
    });
    let mut ledger = Ledger::default();
    match format {
        Some((agent, format)) => {
            let (path, mut cursor) = (FOLDER.path().join("log"), Cursor::default());
            for length in [bytes.len() / 2, bytes.len()] {
                std::fs::write(&path, &bytes[..length]).unwrap();
                let mut batch = Batch::default();
                let _ = (format.read)(&path, &mut cursor, &mut batch);
                ledger.add_reading("log".into(), agent.name, 1, cursor.clone(), batch);
            }
        }
        None if *READER == "import" => {
            Import::read(bytes).into_iter().for_each(|import| import.merge_into(&mut ledger))
        }
        None if *READER == "bill" => return drop(Bill::parse(&String::from_utf8_lossy(bytes), None, None)),
        None => panic!("there is no reader {}", *READER),
    }
    let mut camera = Camera::new(Prices::embedded(Default::default()).unwrap(), Zone::utc(), "here".into());
    let snapshot = camera.snapshot(&mut ledger, Timestamp::default(), Default::default());
    let (report, mut text) =
        (Report { snapshot: &snapshot, filter: &Default::default(), format: Format::Table(Some(80)) }, Vec::new());
    report::messages::write(report, None, &mut text).and_then(|()| report::audit::write(report, &mut text)).unwrap();
    assert!(!text.contains(&0x1b));
});
