//! `nacre completions` and `nacre man`, both made from the definitions of the commands.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use super::Command;

/// Print a shell's completion script
#[derive(clap::Args)]
pub struct Completions {
    shell: Shell,
}

/// Write a man page for each command
#[derive(clap::Args)]
pub struct Man {
    /// An existing folder
    dir: PathBuf,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // The generator panics if a write fails, as one to a closed pipe does.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Command::command(), "nacre", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}

impl Man {
    pub fn run(self) -> Result<()> {
        clap_mangen::generate_to(Command::command(), &self.dir)
            .with_context(|| format!("cannot write to {}", self.dir.display()))
    }
}
