//! Draws the state. The screen is lines of toned text: a header, an introduction, the rows, and a footer.

mod chart;
mod columns;
mod footer;
mod gauges;
mod header;
mod help;
mod intro;
mod lines;
mod session;
mod stack;
mod table;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType, Clear, Padding};

pub use self::header::tab_at;
use self::table::Table;
use super::calculation::Found;
use super::page::Page;
use super::state::{App, Mode};
use super::theme;
use crate::present::currency::Currency;
use crate::present::{Line, Tone, detail, profile, wrap};

/// The lines that running sessions leave to the rows that scroll, at the least.
const SCROLLING_LINES: usize = 2;

/// Where the rows lie on the screen.
#[derive(Clone, Copy, Debug)]
pub struct Body {
    top: usize,
    /// So many of the first rows stay in sight above those that scroll.
    pub held: usize,
    /// Whether a rule parts the two.
    has_rule: bool,
    /// Of the part that scrolls.
    pub height: usize,
    /// How many lines there are in all.
    pub line_count: usize,
}

impl Body {
    fn new(top: usize, height: usize, pinned: usize, line_count: usize) -> Self {
        let held = pinned.min(height.saturating_sub(SCROLLING_LINES));
        let has_rule = (1..line_count).contains(&pinned) && height >= pinned + 2 * SCROLLING_LINES;
        Self { top, held, has_rule, height: height - held - usize::from(has_rule), line_count }
    }

    fn scrolling_top(self) -> usize {
        self.top + self.held + usize::from(self.has_rule)
    }

    /// The row on a line of the screen.
    pub fn row_at(self, page: &Page, line: usize) -> Option<usize> {
        let row = match line.checked_sub(self.scrolling_top()) {
            Some(below) => (below < self.height).then_some(page.offset.max(self.held) + below),
            None => line.checked_sub(self.top).filter(|&row| row < self.held),
        };
        row.filter(|&row| row < page.row_count())
    }
}

struct Parts {
    above: Vec<Line>,
    /// Text that takes the table's place.
    text: Option<Vec<Line>>,
    has_heading: bool,
    /// Follows the rows, and stays in sight while they scroll.
    panel: Vec<Line>,
    below: Vec<Line>,
    body: Body,
}

fn parts(app: &App) -> Parts {
    let (page, room) = (app.page(), app.width.saturating_sub(2));
    let (mut above, below) = ([header::lines(app), intro::lines(app)].concat(), footer::lines(app));
    let text = match page.item(page.index).filter(|_| page.detail_offset.is_some()) {
        Some(item) => Some(detail::lines(item, room.min(100), app.setup.currency)),
        None => (page.row_count() == 0).then(|| nothing_here(app, room)),
    };
    let has_heading = text.is_none() && app.height >= 3;
    // The rows always keep a line.
    above.truncate(app.height.saturating_sub(below.len() + usize::from(has_heading) + 1));
    let top = above.len() + usize::from(has_heading);
    let line_count = text.as_ref().map_or(page.row_count() + page.notes.len(), Vec::len);
    let height = app.height.saturating_sub(top + below.len());
    let panel = avoidable(page, app.setup.currency, room, height);
    Parts {
        body: Body::new(top, height - panel.len(), page.pinned(), line_count),
        panel,
        above,
        text,
        has_heading,
        below,
    }
}

/// Under a profile, in at most half of the height unless the rows leave more.
fn avoidable(page: &Page, currency: Currency, room: usize, height: usize) -> Vec<Line> {
    let Some(Found::Sources(rows, profile)) = page.findings().map(|findings| &findings.rows) else { return Vec::new() };
    let spare = height.saturating_sub(rows.len()).max(height / 2).saturating_sub(1);
    let lines = profile::avoidable_lines(profile, &page.totals, currency, room.saturating_sub(2), spare);
    let gap = (!lines.is_empty()).then(Line::new);
    gap.into_iter().chain(lines.into_iter().map(|line| [vec![Tone::Plain.of("  ")], line].concat())).collect()
}

pub fn body(app: &App) -> Body {
    parts(app).body
}

pub fn hidden_help_lines(app: &App) -> usize {
    help::lines(app.width.saturating_sub(4), app.setup.currency).0.len().saturating_sub(app.height.saturating_sub(2))
}

pub fn draw(app: &App, frame: &mut Frame) {
    let (Parts { above, text, has_heading, panel, below, body }, page) = (parts(app), app.page());
    let indent = |line: &Line| [&[Tone::Plain.of(" ")], &line[..]].concat();
    let mut lines: Vec<Line> = above.iter().map(indent).collect();
    match text {
        Some(text) => lines.extend(text.iter().skip(page.detail_offset.unwrap_or(0)).map(indent)),
        None => {
            let screen_lines = body.top..body.scrolling_top() + body.height;
            let rows: Vec<usize> = screen_lines.filter_map(|line| body.row_at(page, line)).collect();
            let table = Table::new(app, &rows);
            lines.extend(has_heading.then(|| if rows.is_empty() { Line::new() } else { table.heading() }));
            lines.extend(rows.iter().map(|&row| table.row(row)));
            if body.has_rule {
                let rule = Tone::Faint.of(format!("   {}", "╌".repeat(app.width.saturating_sub(4))));
                lines.insert(body.top + body.held, vec![rule]);
            }
            lines.extend(page.notes.iter().skip(page.offset.saturating_sub(page.row_count())).map(indent));
        }
    }
    lines.truncate(body.scrolling_top() + body.height);
    lines.extend(panel.iter().map(indent));
    lines.resize(body.scrolling_top() + body.height + panel.len(), Line::new());
    lines.extend(below.iter().map(indent));
    paint(app, frame, frame.area(), &lines);

    let scrolled = page.detail_offset.unwrap_or(page.offset);
    if body.height > 0
        && app.width > 1
        && scrolled + body.height < body.line_count
        && (page.detail_offset.is_some() || !page.notes.is_empty() || !panel.is_empty())
    {
        let corner = Rect::new(app.width.saturating_sub(1) as u16, (body.top + body.height - 1) as u16, 1, 1);
        paint(app, frame, corner.intersection(frame.area()), &[vec![Tone::Key.of("↓")]]);
    }
    if let Mode::Help { offset } = app.mode {
        draw_help(app, frame, offset.min(hidden_help_lines(app)));
    }
}

fn draw_help(app: &App, frame: &mut Frame, offset: usize) {
    let (lines, width) = help::lines(app.width.saturating_sub(4), app.setup.currency);
    let area = frame.area().centered((width as u16 + 4).into(), (lines.len() as u16 + 2).into());
    let style = |tone| theme::style(tone, app.setup.uses_colour);
    let hint = if offset < hidden_help_lines(app) { " ↓ more · esc closes " } else { " esc closes " };
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(style(Tone::Accent))
        .padding(Padding::horizontal(1));
    let block =
        block.title(Span::styled(" Help ", style(Tone::Key))).title_bottom(Span::raw(hint).into_right_aligned_line());
    // Scraps of the table beside a narrow help would only distract.
    frame.render_widget(Clear, if app.width < 100 { frame.area() } else { area });
    frame.render_widget(&block, area);
    paint(app, frame, block.inner(area), &lines[offset..]);
}

fn paint(app: &App, frame: &mut Frame, area: Rect, lines: &[Line]) {
    for (line, row) in lines.iter().zip(area.rows()) {
        let spans = line.iter().map(|cell| Span::styled(&cell.text, theme::style(cell.tone, app.setup.uses_colour)));
        frame.buffer_mut().set_line(row.x, row.y, &spans.collect(), row.width);
    }
}

fn nothing_here(app: &App, room: usize) -> Vec<Line> {
    let (page, health, say) = (app.page(), &app.snapshot.health, |words: &str, tone| wrap(words, tone, 0, room));
    if health.reading_percent.is_some() {
        return say("Reading logs…", Tone::Quiet);
    }
    if page.awaits_rows() {
        return say("Adding up…", Tone::Quiet);
    }
    if app.snapshot.sessions.is_empty() {
        let places = &app.setup.places;
        let places = match app.height >= places.len() + 12 {
            true => places.iter().flat_map(|place| wrap(place, Tone::Quiet, 2, room)).collect(),
            false => say(&places.join(", "), Tone::Quiet),
        };
        let found = if health.log_count == 0 { "No logs yet." } else { "No usage in the logs yet." };
        return [
            say(&format!("{found} For a look around, run tallytop --demo"), Tone::Strong),
            say("Watching for them in:", Tone::Plain),
            places,
        ]
        .concat();
    }
    let reasons = [
        (!page.search.is_empty(), "Esc clears the filter."),
        (app.only_zero_cost, "z shows paid usage again."),
        (app.period.is_some(), "p, [ and ] change the period."),
        (!app.opened.is_empty() && page.search.is_empty(), "Esc goes back."),
    ];
    let hints = reasons.into_iter().filter(|reason| reason.0).map(|reason| reason.1.to_owned());
    let hints: Vec<String> = hints.chain(app.flags().unknown_names(&app.snapshot)).collect();
    [say("Nothing matches.", Tone::Strong), say(&hints.join(" "), Tone::Quiet)].concat()
}
