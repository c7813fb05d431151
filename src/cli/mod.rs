//! The command line. Commands exit with 0 on success, 1 on failure and 2 on misuse.

mod backup;
mod client;
mod cluster;
mod config;
mod instance;
mod login;
mod manual;
mod migrate;
mod namespace;
mod print;
mod progress;
mod restore;
mod role;
mod scope;
mod serve;
mod service;
mod user;
mod verify;

use std::process::ExitCode;

use clap::Parser;

/// A service registry and config server for unmodified Nacos clients
#[derive(Parser)]
#[command(name = "nacre", version)]
enum Command {
    Serve(serve::Serve),
    Config(config::Config),
    Service(service::Service),
    Instance(instance::Instance),
    Namespace(namespace::Namespace),
    User(user::User),
    Role(role::Role),
    Backup(backup::Backup),
    Restore(restore::Restore),
    Verify(verify::Verify),
    Migrate(migrate::Migrate),
    Cluster(cluster::Cluster),
    Completions(manual::Completions),
    #[command(hide = true)]
    Man(manual::Man),
}

pub fn run() -> ExitCode {
    let result = match Command::parse() {
        Command::Serve(command) => command.run(),
        Command::Config(command) => command.run(),
        Command::Service(command) => command.run(),
        Command::Instance(command) => command.run(),
        Command::Namespace(command) => command.run(),
        Command::User(command) => command.run(),
        Command::Role(command) => command.run(),
        Command::Backup(command) => command.run(),
        Command::Restore(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Migrate(command) => command.run(),
        Command::Cluster(command) => command.run(),
        Command::Completions(command) => command.run(),
        Command::Man(command) => command.run(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever read the output, such as `head`, has seen enough.
        Err(error) if is_closed_output(&error) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {}", print::lines(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn is_closed_output(error: &anyhow::Error) -> bool {
    let cause = error.chain().next().and_then(|it| it.downcast_ref::<std::io::Error>());
    cause.is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_two_flags_of_a_command_clash() {
        super::Command::command().debug_assert();
    }
}
