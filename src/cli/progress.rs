//! Progress bars, which show only on a terminal and leave nothing behind.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};

pub fn bytes(what: &'static str) -> ProgressBar {
    bar(what, "{spinner} {msg} {wide_bar} {bytes}/{total_bytes}")
}

pub fn steps(what: &'static str) -> ProgressBar {
    bar(what, "{spinner} {msg} {wide_bar} {pos}/{len}")
}

/// For work that reports how many steps are left.
pub fn countdown(what: &'static str) -> impl FnMut(u64) {
    let bar = steps(what);
    move |left| {
        let total = bar.length().unwrap_or(0).max(left);
        bar.set_length(total);
        bar.set_position(total - left);
    }
}

/// Opens a file, with a bar that follows its reading. Also returns its size.
pub fn read(what: &'static str, path: &Path) -> Result<(impl Read + use<>, u64)> {
    let open = || File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
    let (size, file) = open().with_context(|| format!("cannot read {}", path.display()))?;
    let bar = bytes(what);
    bar.set_length(size);
    Ok((bar.wrap_read(file), size))
}

fn bar(what: &'static str, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are constants");
    let bar = ProgressBar::no_length().with_style(style).with_message(what);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}
