//! A real server process on a loopback address of its own.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::{eventually, http};

/// Below the range that the kernel hands to outgoing connections.
const PORT: u16 = 18848;

/// The binary, untouched by the `NACRE_*` variables of whoever runs the tests.
pub fn nacre() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_nacre"));
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("NACRE_"))
    {
        command.env_remove(name);
    }
    command
}

pub struct Server {
    pub address: SocketAddr,
    /// Holds the data folder and the log, and has room for a test's own files.
    pub dir: TempDir,
    pub variables: Vec<(String, String)>,
    /// A shell command that confines the process before it becomes the server.
    pub confinement: Option<&'static str>,
    process: Option<Child>,
}

impl Server {
    /// Not yet started.
    pub fn new(variables: &[(&str, &str)]) -> Self {
        // Its own address, so that no two tests or runs ever compete for a port.
        static SERVERS: AtomicU32 = AtomicU32::new(1);
        let host = (1 + std::process::id() % 16_000) << 10 | SERVERS.fetch_add(1, Relaxed);
        let address = (Ipv4Addr::from_bits(127 << 24 | host), PORT).into();
        let variables =
            variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        Self { address, dir: TempDir::new().unwrap(), variables, confinement: None, process: None }
    }

    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    pub async fn start_with(variables: &[(&str, &str)]) -> Self {
        let mut server = Self::new(variables);
        server.restart().await;
        server
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    pub fn grpc_address(&self) -> SocketAddr {
        (self.address.ip(), self.address.port() + 1000).into()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.dir.path().join("log")).unwrap_or_default()
    }

    /// Starts the process without waiting for it.
    pub fn spawn(&mut self) {
        self.kill();
        let log =
            File::options().create(true).append(true).open(self.dir.path().join("log")).unwrap();
        let mut command = nacre();
        if let Some(confinement) = self.confinement {
            let script = format!("{confinement} && exec \"$0\" \"$@\"");
            command = Command::new("/bin/sh");
            command.env_clear().args(["-c", &script, env!("CARGO_BIN_EXE_nacre")]);
        }
        command.args([
            "serve",
            "--bind",
            &self.address.ip().to_string(),
            "--port",
            &self.address.port().to_string(),
        ]);
        command
            .arg("--data-dir")
            .arg(self.data_dir())
            .envs(self.variables.iter().cloned())
            .stderr(log);
        self.process = Some(command.spawn().unwrap());
    }

    /// Kills it if it runs, starts it, and waits until it is ready.
    pub async fn restart(&mut self) {
        self.spawn();
        self.wait_until_ready().await;
    }

    pub async fn wait_until_ready(&mut self) {
        eventually("readiness", async || {
            assert_eq!(self.exit_status(), None, "the server ended");
            let probe = http::Request::new("GET", "/v1/console/health/readiness")
                .try_send(self.address)
                .await;
            probe.ok().filter(|reply| reply.status == 200)
        })
        .await;
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.process.as_ref().unwrap()), signal).unwrap();
    }

    pub async fn stop(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait_for_exit().await
    }

    pub async fn wait_for_exit(&mut self) -> ExitStatus {
        eventually("the server's exit", async || self.exit_status()).await
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.process.as_mut().unwrap().try_wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- log of {}\n{}", self.address, self.log());
        } else {
            assert!(!self.log().contains("panicked"), "{}", self.log());
        }
    }
}
