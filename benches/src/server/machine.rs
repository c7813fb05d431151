//! What Linux offers for fair measurement: core pinning, and a process's use of CPU, memory, threads and disk.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;
use std::{fs, io};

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
    /// Servers may use the generator's core too.
    pub shared: bool,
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
        pin(&[generator])?;
        Ok(Self { server, generator, shared: false })
    }

    /// The child inherits the core, so it sizes its thread pools for one core from its first instruction.
    pub fn spawn_server(self, command: &mut Command) -> Result<Child> {
        pin(&[self.server, if self.shared { self.generator } else { self.server }])?;
        let child = command.spawn();
        pin(&[self.generator])?;
        child.with_context(|| format!("starting {}", command.get_program().display()))
    }
}

fn pin(cores: &[usize]) -> Result<()> {
    let mut set = CpuSet::new();
    cores.iter().try_for_each(|&core| set.set(core))?;
    Ok(sched_setaffinity(THIS_THREAD, &set)?)
}

/// The sum over a server's processes.
#[derive(Default)]
pub struct Usage {
    /// User and system time of all threads, finished ones included.
    pub cpu: Duration,
    pub resident_mib: f64,
    pub peak_mib: f64,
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
            usage.peak_mib += status_field(&status, "VmHWM:")? / 1024.0;
            usage.threads += status_field(&status, "Threads:")?;
        }
        Ok(usage)
    }
}

/// A running server deletes files meanwhile, and those count as empty.
pub fn disk_bytes(path: &Path) -> io::Result<u64> {
    let bytes = if path.is_dir() {
        fs::read_dir(path).and_then(|entries| entries.map(|entry| disk_bytes(&entry?.path())).sum())
    } else {
        path.metadata().map(|metadata| metadata.blocks() * 512)
    };
    bytes.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(0) } else { Err(error) })
}

fn status_field(status: &str, name: &str) -> Result<f64> {
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    Ok(value
        .with_context(|| format!("the process reports no {name} it has probably exited"))?
        .parse()?)
}
