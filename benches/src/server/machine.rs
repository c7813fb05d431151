//! What Linux offers for fair measurement: core pinning, and a process's use of CPU, memory and threads.

use std::fs;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

const THIS_THREAD: Pid = Pid::from_raw(0);

/// One core for the servers and another for the generator.
#[derive(Clone, Copy)]
pub struct Cores {
    pub server: usize,
    pub generator: usize,
}

impl Cores {
    /// Takes the first and last allowed cores, and pins this thread. Also lifts the limit on open files, for this
    /// process and the servers that it starts.
    pub fn claim() -> Result<Self> {
        let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
        let allowed = sched_getaffinity(THIS_THREAD)?;
        let mut cores = (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true));
        let (server, generator) =
            cores.next().zip(cores.next_back()).context("measuring needs two cores")?;
        pin(generator)?;
        Ok(Self { server, generator })
    }

    /// The child inherits the core, so it sizes its thread pools for one core from its first instruction.
    pub fn spawn_server(self, command: &mut Command) -> Result<Child> {
        pin(self.server)?;
        let child = command.spawn();
        pin(self.generator)?;
        child.with_context(|| format!("starting {}", command.get_program().display()))
    }
}

fn pin(core: usize) -> Result<()> {
    let mut set = CpuSet::new();
    set.set(core)?;
    Ok(sched_setaffinity(THIS_THREAD, &set)?)
}

/// The sum over a server's processes.
#[derive(Default)]
pub struct Usage {
    /// User and system time of all threads, finished ones included.
    pub cpu: Duration,
    pub resident_mib: f64,
    pub threads: f64,
}

impl Usage {
    pub fn of(processes: &[u32]) -> Result<Self> {
        let mut usage = Self::default();
        for &id in processes {
            let status = fs::read_to_string(format!("/proc/{id}/status"))
                .with_context(|| format!("process {id}"))?;
            usage.cpu += Duration::from(clock_getcpuclockid(Pid::from_raw(id.try_into()?))?.now()?);
            usage.resident_mib += status_field(&status, "VmRSS:")? / 1024.0;
            usage.threads += status_field(&status, "Threads:")?;
        }
        Ok(usage)
    }
}

fn status_field(status: &str, name: &str) -> Result<f64> {
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    Ok(value
        .with_context(|| format!("the process reports no {name} it has probably exited"))?
        .parse()?)
}
