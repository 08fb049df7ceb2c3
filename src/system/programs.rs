//! Runs small helper programs, none of which may hold tallytop up.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

const PATIENCE: Duration = Duration::from_secs(2);

/// What a program prints. One that hangs is ended.
pub fn ask(command: &mut Command, input: &[u8]) -> Result<String> {
    let name = command.get_program().display().to_string();
    let mut child = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn())
        .with_context(|| format!("cannot run {name}"))?;
    let (Some(mut stdin), Some(mut stdout)) = (child.stdin.take(), child.stdout.take()) else { bail!("no pipes") };
    let (send, printed) = mpsc::channel();
    let input = input.to_vec();
    std::thread::spawn(move || {
        let _ = stdin.write_all(&input);
        drop(stdin);
        let mut output = Vec::new();
        let _ = stdout.read_to_end(&mut output);
        let _ = send.send(output);
    });
    let output = printed.recv_timeout(PATIENCE).inspect_err(|_| _ = child.kill());
    let status = child.wait()?;
    let output = output.with_context(|| format!("{name} does not answer"))?;
    ensure!(status.success(), "{name} failed ({status})");
    Ok(String::from_utf8_lossy(&output).into())
}

/// Hands a program some input, and waits for it to end. It may leave a process behind, as those that hold a clipboard do.
pub fn feed(command: &mut Command, input: &[u8]) -> Result<()> {
    let name = command.get_program().display().to_string();
    let mut child = (command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn())
        .with_context(|| format!("cannot run {name}"))?;
    let written = child.stdin.take().map_or(Ok(()), |mut stdin| stdin.write_all(input));
    let status = child.wait()?;
    ensure!(status.success(), "{name} failed ({status})");
    Ok(written?)
}
