use std::io::ErrorKind;
use std::process::ExitCode;

use tallytop::cli::flags::Cli;
use tallytop::cli::{ccusage, commands};
use tallytop::ingest::Home;
use tallytop::model::misuse::Misuse;
use tallytop::system::memory;

/// The system's allocator is slow with several threads, most of all that of a static Linux build.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = match Cli::from_words(&std::env::args_os().collect::<Vec<_>>()) {
        Ok(cli) => cli,
        Err(mistake) => {
            let Some(advice) = ccusage::advice(&mistake) else { mistake.exit() };
            commands::tell(&advice);
            return ExitCode::from(2);
        }
    };
    let outcome = match std::env::home_dir() {
        Some(path) => commands::run(cli, &Home { path, variables: std::env::vars_os().collect() }),
        None => Err(anyhow::anyhow!("there is no home folder; set HOME")),
    };
    memory::leave_to_the_system();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.downcast_ref().map(std::io::Error::kind) == Some(ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            commands::tell(&format!("{error:#}"));
            ExitCode::from(if error.is::<Misuse>() { 2 } else { 1 })
        }
    }
}
