//! What only Nacre's store is measured and tested for.

pub mod faults;
pub mod figures;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;
use tokio::time::sleep;

use crate::client::Address;
use crate::client::grpc::{Connection, Module};
use crate::server::machine::Cores;
use crate::server::{free_addresses, http_get, locate, plain_command};
use crate::wait::{eventually, in_batches};

const START_PATIENCE: Duration = Duration::from_secs(300);

/// One Nacre that is started again and again. Dropping it kills the process and removes its folder.
struct Node {
    program: PathBuf,
    address: Address,
    /// The working directory of the server and of commands.
    folder: TempDir,
    variables: Vec<(&'static str, &'static str)>,
    cores: Option<Cores>,
    process: Option<Child>,
}

impl Node {
    fn new(program: &Path, cores: Option<Cores>) -> Result<Self> {
        Ok(Self {
            program: locate(program)?,
            address: free_addresses(1)?[0],
            folder: TempDir::with_prefix("nacre-bench-")?,
            variables: Vec::new(),
            cores,
            process: None,
        })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = plain_command(&self.program);
        command.args(args).current_dir(&self.folder).stdin(Stdio::null()).stdout(Stdio::null());
        command
    }

    /// Returns how long it took to become ready.
    async fn start(&mut self, data_dir: &str) -> Result<Duration> {
        let port = self.address.port().to_string();
        let mut command = self.command(&["serve", "--data-dir", data_dir, "--port", &port]);
        command.envs(self.variables.iter().copied()).stderr(File::create(self.path("log"))?);
        let (started, address) = (Instant::now(), self.address);
        let process = self.process.insert(match self.cores {
            Some(cores) => cores.spawn_server(&mut command)?,
            None => command.spawn()?,
        });
        let ready = eventually(START_PATIENCE, async || match process.try_wait()? {
            Some(_) => Ok(false),
            None => http_get(address, "/v1/console/health/readiness").await.map(|_| true),
        });
        ensure!(ready.await?, "the server did not start: {}", self.log()?);
        Ok(started.elapsed())
    }

    fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.path("log"))?)
    }

    fn id(&self) -> Result<u32> {
        Ok(self.process.as_ref().context("the server is not running")?.id())
    }

    fn end(&mut self, signal: Signal) -> Result<()> {
        let Some(mut process) = self.process.take() else { return Ok(()) };
        kill(Pid::from_raw(process.id().try_into()?), signal)?;
        let status = process.wait()?;
        ensure!(
            status.success() || signal == Signal::SIGKILL,
            "the server failed: {}",
            self.log()?
        );
        Ok(())
    }

    async fn connect(&self, count: usize) -> Result<Vec<Connection>> {
        in_batches("connecting", (0..count).map(|_| Connection::open(self.address, Module::Config)))
            .await
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Err(error) = self.end(Signal::SIGKILL) {
            eprintln!("could not end the server: {error:#}");
        }
    }
}

/// Waits for a command to succeed, without holding up other work.
async fn finish(mut child: Child) -> Result<()> {
    loop {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "a command failed ({status})");
            return Ok(());
        }
        sleep(Duration::from_millis(2)).await;
    }
}
