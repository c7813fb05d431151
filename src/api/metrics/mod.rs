//! The series that Prometheus scrapes. `docs/operations.md` explains them.

mod cluster;
mod nacos;
mod node;
mod process;
mod sheet;
mod store;
mod traffic;

use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, prometheus_text};
use prometheus_client::registry::Registry;

pub use prometheus_text::CONTENT_TYPE;

use super::App;
use crate::model::{Error, Result};
use sheet::Sheet;

/// Everything, in the Prometheus text format. Blocks briefly, on `/proc` and the data folder's file system.
pub fn render(app: Arc<App>) -> Result<String> {
    let mut registry = Registry::default();
    registry.register_collector(Box::new(Scrape(app)));
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry).map_err(Error::internal)?;
    Ok(text)
}

struct Scrape(Arc<App>);

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let sheet = &mut Sheet(encoder);
        traffic::write(sheet)?;
        node::write(sheet, &self.0)?;
        cluster::write(sheet, &self.0.cluster)?;
        store::write(sheet, self.0.backups.store())?;
        nacos::write(sheet, &self.0)?;
        process::write(sheet)
    }
}

impl fmt::Debug for Scrape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scrape")
    }
}
