//! Starts a server or a cluster on fresh folders and free loopback ports, and proves that it works.

pub mod machine;

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;
use tokio::time::sleep;

use crate::client::check::ConfigCheck;
use crate::client::grpc::{Connection, Module};
use crate::client::{
    Address, DNS_PORT_OFFSET, GRPC_PORT_OFFSET, PEER_PORT_OFFSET, data, grpc_calls, http,
    http_calls, tls,
};
use crate::wait::{PATIENCE, eventually};
use machine::Cores;

/// About one fresh r-nacos in five panics and then stores nothing. That is not what is being measured.
const PEER_START_ATTEMPTS: usize = 8;
/// HTTP, gRPC, Nacre's peer port and r-nacos's console, whose place Nacre's DNS takes.
const PORT_OFFSETS: [u16; 4] = [0, GRPC_PORT_OFFSET, PEER_PORT_OFFSET, DNS_PORT_OFFSET];

/// A server's executable, by its absolute path.
pub enum Program {
    Nacre(PathBuf),
    RNacos(PathBuf),
    /// This program, as the bare server of `crate::floor`.
    Floor(PathBuf),
}

/// Where Nacre departs from its default settings.
#[derive(Clone, Copy, Default)]
pub struct Setup {
    pub variables: &'static [(&'static str, &'static str)],
    /// The server's addresses then carry the administrator's token.
    pub auth: bool,
    pub tls: bool,
    /// On the port that `Address::dns` gives.
    pub dns: bool,
    /// To the port that `Address::webhook` gives.
    pub webhook: bool,
}

/// Dropping it kills the nodes and removes their folders.
pub struct Server {
    nodes: Vec<Node>,
    /// From starting the first process until every node had acknowledged a write and read it back.
    pub start_time: Duration,
}

impl Server {
    pub async fn start(program: &Program, size: u8, cores: Cores) -> Result<Self> {
        if let Program::RNacos(_) = program {
            for _ in 1..PEER_START_ATTEMPTS {
                match Self::start_with(program, size, cores, Setup::default()).await {
                    Ok(server) => return Ok(server),
                    Err(error) => eprintln!("  starting r-nacos again: {error:#}"),
                }
            }
        }
        Self::start_with(program, size, cores, Setup::default()).await
    }

    pub async fn start_with(
        program: &Program,
        size: u8,
        cores: Cores,
        setup: Setup,
    ) -> Result<Self> {
        let mut addresses = free_addresses(size)?;
        addresses.iter_mut().for_each(|address| address.tls = setup.tls);
        let started = Instant::now();
        let mut server = Self { nodes: Vec::new(), start_time: Duration::ZERO };
        match program {
            Program::Nacre(path) => {
                let secret = format!("{:016x}{:016x}{:016x}", random(), random(), random());
                for &address in &addresses {
                    let command = nacre(path, address, &addresses, &secret, setup);
                    server.nodes.push(Node::spawn(address, command, cores)?);
                }
                for (index, mut address) in addresses.into_iter().enumerate() {
                    server.wait_until_ready(address).await?;
                    if setup.auth {
                        address = log_in(address, "nacos", &secret).await?;
                        server.nodes[index].address = address;
                    }
                    server.wait_for("the first write", prove_storing(address)).await?;
                }
            }
            Program::Floor(path) => {
                let mut command = plain_command(path);
                command.args(["floor", &addresses[0].grpc().to_string()]);
                server.nodes.push(Node::spawn(addresses[0], command, cores)?);
                server.wait_for("the first write", prove_storing(addresses[0])).await?;
            }
            Program::RNacos(path) => {
                // Each node joins the first, which takes one change of membership at a time.
                for (index, &address) in addresses.iter().enumerate() {
                    server.nodes.push(Node::spawn(
                        address,
                        r_nacos(path, index, &addresses),
                        cores,
                    )?);
                    if index > 0 {
                        server.wait_for("joining", r_nacos_voters(addresses[0], index + 1)).await?;
                    }
                    server.wait_for("the first write", prove_storing(address)).await?;
                }
            }
        }
        server.start_time = started.elapsed();
        server.ensure_sound()?;
        Ok(server)
    }

    pub fn addresses(&self) -> Vec<Address> {
        self.nodes.iter().map(|node| node.address).collect()
    }

    pub fn process_ids(&self) -> Vec<u32> {
        self.nodes.iter().map(|node| node.process.id()).collect()
    }

    pub fn data_folders(&self) -> Vec<PathBuf> {
        self.nodes.iter().map(|node| node.folder.path().join("data")).collect()
    }

    /// Fails, with the cause from its log, if a node has exited or panicked.
    pub fn ensure_sound(&mut self) -> Result<()> {
        self.nodes.iter_mut().try_for_each(Node::ensure_sound)
    }

    /// Stops each Nacre in turn as an operator would, and starts it again on its folder.
    pub async fn restart(&mut self, cores: Cores) -> Result<()> {
        for index in 0..self.nodes.len() {
            let Node { address, process, command, .. } = &mut self.nodes[index];
            kill(Pid::from_raw(process.id().try_into()?), Signal::SIGTERM)?;
            let ended = async || process.try_wait()?.context("the server is still stopping");
            let status = eventually(PATIENCE, ended).await?;
            ensure!(status.success(), "the server did not stop cleanly ({status})");
            *process = cores.spawn_server(command)?;
            let address = *address;
            self.wait_until_ready(address).await?;
        }
        Ok(())
    }

    async fn wait_until_ready(&mut self, address: Address) -> Result<()> {
        let ready = async || http_get(address, "/v1/console/health/readiness").await.map(drop);
        self.wait_for("waiting for readiness", eventually(PATIENCE, ready)).await
    }

    /// Gives up as soon as a node dies.
    async fn wait_for(
        &mut self,
        what: &'static str,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let watch = async {
            loop {
                sleep(Duration::from_millis(100)).await;
                self.ensure_sound()?;
            }
        };
        tokio::select! {
            result = work => result.context(what),
            result = watch => result,
        }
    }
}

struct Node {
    address: Address,
    process: Child,
    command: Command,
    /// The working directory, which holds `data` and `log`.
    folder: TempDir,
}

impl Node {
    fn spawn(address: Address, mut command: Command, cores: Cores) -> Result<Self> {
        let folder = TempDir::with_prefix("nacre-bench-")?;
        let log = File::create(folder.path().join("log"))?;
        if address.tls {
            tls::write_identity(folder.path())?;
        }
        command.current_dir(&folder).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        Ok(Self { address, process: cores.spawn_server(&mut command)?, command, folder })
    }

    fn ensure_sound(&mut self) -> Result<()> {
        let exit = self.process.try_wait()?;
        let log = fs::read(self.folder.path().join("log"))?;
        let log = String::from_utf8_lossy(&log);
        if let Some(status) = exit {
            let last_lines: Vec<&str> =
                log.lines().skip(log.lines().count().saturating_sub(3)).collect();
            return Err(anyhow!("the server ended ({status}): {}", last_lines.join(" ")));
        }
        let panic: Vec<&str> =
            log.lines().skip_while(|line| !line.contains("panicked at")).take(2).collect();
        ensure!(panic.is_empty(), "the server panicked: {}", panic.join(" "));
        Ok(())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Err(error) = self.process.kill().and_then(|()| self.process.wait()) {
            eprintln!("could not end process {}: {error}", self.process.id());
        }
    }
}

pub fn locate(program: &Path) -> Result<PathBuf> {
    program.canonicalize().with_context(|| format!("cannot find {}", program.display()))
}

/// Without the caller's variables, so that the server runs on its default settings.
pub fn plain_command(path: &Path) -> Command {
    let mut command = Command::new(path);
    command.env_clear().envs(std::env::var_os("PATH").map(|value| ("PATH", value)));
    command
}

fn nacre(
    path: &Path,
    address: Address,
    members: &[Address],
    secret: &str,
    setup: Setup,
) -> Command {
    let mut command = plain_command(path);
    command.args(["serve", "--data-dir", "data"]);
    command.args(["--bind", &address.ip().to_string(), "--port", &address.port().to_string()]);
    if members.len() > 1 {
        let members: Vec<String> = members.iter().map(Address::to_string).collect();
        command.args(["--members", &members.join(",")]).env("NACRE_CLUSTER_SECRET", secret);
    }
    if setup.auth {
        command.args(["--auth", "on"]).env("NACRE_ADMIN_PASSWORD", secret);
    }
    if setup.tls {
        command.envs([("NACRE_TLS_CERT", tls::CERTIFICATE_FILE), ("NACRE_TLS_KEY", tls::KEY_FILE)]);
    }
    if setup.dns {
        command.args(["--dns-port", &address.dns().port().to_string()]);
    }
    if setup.webhook {
        command.env("NACRE_WEBHOOK_URLS", format!("http://{}/", address.webhook()));
        command.env("NACRE_WEBHOOK_SECRET", secret);
    }
    command.envs(setup.variables.iter().copied());
    command
}

fn r_nacos(path: &Path, index: usize, members: &[Address]) -> Command {
    let address = members[index];
    let mut command = plain_command(path);
    command.envs([("RUST_LOG", "warn"), ("RNACOS_DATA_DIR", "data")]).envs([
        ("RNACOS_SDK_HOST", address.ip().to_string()),
        ("RNACOS_CONSOLE_HOST", address.ip().to_string()),
        ("RNACOS_HTTP_PORT", address.port().to_string()),
        ("RNACOS_RAFT_NODE_ID", (index + 1).to_string()),
        ("RNACOS_RAFT_NODE_ADDR", address.grpc().to_string()),
    ]);
    if index > 0 {
        command.env("RNACOS_RAFT_JOIN_ADDR", members[0].grpc().to_string());
    }
    command
}

/// Waits until r-nacos counts this many voters: with fewer, a write would need no second node.
async fn r_nacos_voters(leader: Address, count: usize) -> Result<()> {
    eventually(PATIENCE, async || {
        let metrics: Value = serde_json::from_slice(&http_get(leader, "/v1/raft/metrics").await?)?;
        let membership = &metrics["membership_config"];
        let voters = membership["members"].as_array().map_or(0, Vec::len);
        ensure!(
            voters == count && membership["members_after_consensus"].is_null(),
            "the members are {membership}"
        );
        Ok(())
    })
    .await
}

pub async fn http_get(address: Address, path: &str) -> Result<Vec<u8>> {
    http::Connection::open(address).await?.call(&http_calls::get(address, path)).await
}

pub async fn http_submit<const N: usize>(
    address: Address,
    method: &str,
    path: &str,
    fields: [(&str, &str); N],
) -> Result<Vec<u8>> {
    http::Connection::open(address)
        .await?
        .call(&http_calls::submit(address, method, path, fields))
        .await
}

/// The same address, with the user's token.
pub async fn log_in(mut address: Address, user: &str, password: &str) -> Result<Address> {
    address.token = None;
    let fields = [("username", user), ("password", password)];
    let ticket: Value =
        serde_json::from_slice(&http_submit(address, "POST", "/v1/auth/login", fields).await?)?;
    let token = ticket["accessToken"].as_str().context("the login gave no token")?;
    address.token = Some(token.to_owned().leak());
    Ok(address)
}

/// Waits until the server counts this many instances.
pub async fn await_instances(address: Address, count: usize) -> Result<()> {
    eventually(PATIENCE, async || {
        let census = http_get(address, "/v1/ns/operator/metrics?onlyStatus=false").await?;
        let counted = &serde_json::from_slice::<Value>(&census)?["instanceCount"];
        ensure!(*counted == count, "expected {count} instances, but the server counts {counted}");
        Ok(())
    })
    .await
}

/// Publishes a config and reads it back, until that works.
pub async fn prove_storing(address: Address) -> Result<()> {
    let data_id = format!("bench-probe-{:x}", random());
    let config = ConfigCheck::new(data::content(64, 0));
    eventually(PATIENCE, async || {
        let connection = Connection::open(address, Module::Config).await?;
        connection.call(&grpc_calls::publish(&data_id, &config.content)).await?;
        connection.expect_config(&grpc_calls::get_config(&data_id), &config).await
    })
    .await
}

/// One port on 127.0.0.1, 127.0.0.2 and so on. It lies below the ports that Linux hands to outgoing connections.
pub fn free_addresses(count: u8) -> Result<Vec<Address>> {
    let ips = || (1..=count).map(|host| Ipv4Addr::new(127, 0, 0, host));
    let is_free = |port: &u16| {
        ips().all(|ip| {
            PORT_OFFSETS.iter().all(|offset| TcpListener::bind((ip, port + offset)).is_ok())
        })
    };
    let port = (0..100)
        .map(|_| 12_000 + (random() % 18_000) as u16)
        .find(is_free)
        .context("found no free port")?;
    ips().map(|ip| Address::new((ip, port).into())).collect()
}

pub fn random() -> u64 {
    RandomState::new().hash_one(())
}
