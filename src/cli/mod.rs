//! The command line. Commands exit with 0 on success, 1 on failure and 2 on misuse.

mod backup;
mod client;
mod cluster;
mod login;
mod manual;
mod progress;
mod restore;
mod serve;
mod verify;

use std::process::ExitCode;

use clap::Parser;

/// A service registry and config server for unmodified Nacos clients
#[derive(Parser)]
#[command(name = "nacre", version)]
enum Command {
    Serve(serve::Serve),
    Backup(backup::Backup),
    Restore(restore::Restore),
    Verify(verify::Verify),
    Cluster(cluster::Cluster),
    Completions(manual::Completions),
    #[command(hide = true)]
    Man(manual::Man),
}

pub fn run() -> ExitCode {
    let result = match Command::parse() {
        Command::Serve(command) => command.run(),
        Command::Backup(command) => command.run(),
        Command::Restore(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Cluster(command) => command.run(),
        Command::Completions(command) => command.run(),
        Command::Man(command) => command.run(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
