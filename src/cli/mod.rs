//! The command line. Commands exit with 0 on success, 1 on failure and 2 on misuse.

mod serve;

use std::process::ExitCode;

use clap::Parser;

/// A service registry and config server for unmodified Nacos clients
#[derive(Parser)]
#[command(name = "nacre", version)]
enum Command {
    Serve(serve::Serve),
}

pub fn run() -> ExitCode {
    let result = match Command::parse() {
        Command::Serve(command) => command.run(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
