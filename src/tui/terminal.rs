//! Takes over the terminal and gives it back, whatever ends the program.

use std::io::{self, BufWriter, Stdout, Write};
use std::mem::ManuallyDrop;

use crossterm::clipboard::CopyToClipboard;
use crossterm::style::Print;
use crossterm::terminal::{
    self, BeginSynchronizedUpdate, EndSynchronizedUpdate, EnterAlternateScreen, LeaveAlternateScreen,
};
use crossterm::{cursor, execute, queue};
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Rect;
use ratatui::{Frame, Terminal};

pub struct Screen {
    /// Dropping it would print a complaint, and so panic, on a terminal that has closed.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    uses_mouse: bool,
}

impl Screen {
    pub fn take(uses_mouse: bool) -> io::Result<Self> {
        #[cfg(unix)]
        read_keys_from_own_terminal()?;
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            // A panic on any thread ends the program, which would otherwise go on showing stale numbers.
            std::process::exit(101);
        }));
        let backend = CrosstermBackend::new(BufWriter::with_capacity(64 << 10, io::stdout()));
        let mut screen = Self { terminal: ManuallyDrop::new(Terminal::new(backend)?), uses_mouse };
        screen.enter()?;
        Ok(screen)
    }

    /// Sets the terminal up and forgets what is on it. A shell may have changed both.
    pub fn enter(&mut self) -> io::Result<()> {
        // Enabling does nothing while crossterm believes that raw mode is on.
        terminal::disable_raw_mode()?;
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen, cursor::Hide)?;
        if self.uses_mouse {
            set_mouse(true)?;
        }
        let (width, height) = terminal::size()?;
        self.terminal.resize(Rect::new(0, 0, width, height))
    }

    pub fn use_mouse(&mut self, uses_mouse: bool) -> io::Result<()> {
        self.uses_mouse = uses_mouse;
        set_mouse(uses_mouse)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        queue!(self.terminal.backend_mut(), BeginSynchronizedUpdate)?;
        self.terminal.draw(draw)?;
        execute!(self.terminal.backend_mut(), EndSynchronizedUpdate)
    }

    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(self.terminal.backend_mut(), CopyToClipboard::to_clipboard_from(text))
    }

    /// Sends a sequence that is for the terminal itself, and draws nothing.
    pub fn send(&mut self, sequence: &str) -> io::Result<()> {
        execute!(self.terminal.backend_mut(), Print(sequence))
    }

    /// Stops until `fg`.
    pub fn suspend(&mut self) -> io::Result<()> {
        #[cfg(unix)]
        {
            restore();
            // The whole job has to stop before the shell takes the terminal back, so a wrapping script stops too.
            rustix::process::kill_current_process_group(rustix::process::Signal::STOP)?;
        }
        self.enter()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

/// Where the input is no terminal, crossterm would read `/dev/tty`, which macOS cannot wait on. The terminal's own name
/// works everywhere.
#[cfg(unix)]
fn read_keys_from_own_terminal() -> io::Result<()> {
    use rustix::fs::{Mode, OFlags};
    if !io::IsTerminal::is_terminal(&io::stdin())
        && let Ok(name) = rustix::termios::ttyname(io::stdout(), Vec::new())
        && let Ok(terminal) = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())
    {
        rustix::stdio::dup2_stdin(terminal)?;
    }
    Ok(())
}

/// Errors are ignored, because the terminal may be gone.
fn restore() {
    let _ = set_mouse(false);
    let _ = execute!(io::stdout(), EndSynchronizedUpdate, LeaveAlternateScreen, cursor::Show);
    let _ = terminal::disable_raw_mode();
}

/// Clicks and the wheel only. crossterm's own command also asks for every movement, which would wake the program.
#[cfg(unix)]
fn set_mouse(is_on: bool) -> io::Result<()> {
    io::stdout().write_all(if is_on { b"\x1b[?1000h\x1b[?1006h" } else { b"\x1b[?1006l\x1b[?1000l" })
}

#[cfg(not(unix))]
fn set_mouse(is_on: bool) -> io::Result<()> {
    use crossterm::event::{DisableMouseCapture, EnableMouseCapture};
    io::stdout().flush()?;
    if is_on { execute!(io::stdout(), EnableMouseCapture) } else { execute!(io::stdout(), DisableMouseCapture) }
}
