//! Logs go to standard error, one line an event, with no line for each request.

mod line;
mod repeats;

use std::io::Write;
use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use parking_lot::Mutex;
use tracing::callsite::Identifier;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use super::settings::{LogFormat, LogLevel};
use crate::metrics;
use line::Line;
use repeats::Repeats;

static LOG: LazyLock<Mutex<Log>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Log {
    format: LogFormat,
    repeats: Repeats<Identifier>,
}

impl Log {
    fn write(&self, line: &Line) {
        // There is nowhere left to report a log that cannot be written.
        _ = std::io::stderr().write_all(line.render(self.format, SystemTime::now()).as_bytes());
    }
}

pub fn start(level: LogLevel, format: LogFormat) {
    let (ours, libraries) = match level {
        LogLevel::Error => (LevelFilter::ERROR, LevelFilter::ERROR),
        LogLevel::Warn => (LevelFilter::WARN, LevelFilter::ERROR),
        LogLevel::Info => (LevelFilter::INFO, LevelFilter::ERROR),
        LogLevel::Debug => (LevelFilter::DEBUG, LevelFilter::INFO),
    };
    LOG.lock().format = format;
    tracing_subscriber::registry()
        .with(Targets::new().with_target("nacre", ours).with_default(libraries))
        .with(Lines)
        .init();
    // A panic's message may quote a user too. It bypasses `tracing`, which may be what panicked.
    std::panic::set_hook(Box::new(move |panic| {
        metrics::LOGGED_ERRORS.add(1);
        let line = Line::new(Level::ERROR, panic).render(format, SystemTime::now());
        _ = std::io::stderr().write_all(line.as_bytes());
    }));
}

/// Says how many lines were dropped in each window that has ended by now.
pub fn report_dropped() {
    report(Some(Instant::now()));
}

/// Says how many lines were dropped so far. The last thing that a process does.
pub fn finish() {
    report(None);
}

fn report(ended_by: Option<Instant>) {
    let mut log = LOG.lock();
    log.repeats.close(ended_by).iter().for_each(|line| log.write(line));
}

struct Lines;

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let line = Line::of(event);
        match line.level {
            Level::ERROR => metrics::LOGGED_ERRORS.add(1),
            Level::WARN => metrics::LOGGED_WARNINGS.add(1),
            Level::INFO => {}
            // Whoever asks for debug lines wants all of them.
            _ => return LOG.lock().write(&line),
        }
        let now = Instant::now();
        report(Some(now));
        let mut log = LOG.lock();
        if let Some(line) = log.repeats.admit(event.metadata().callsite(), line, now) {
            log.write(&line);
        }
    }
}
