//! `nacre user`.

use std::io::{IsTerminal, stdin};

use anyhow::{Result, ensure};

use super::client::{self, Remote, all, refused};
use super::print::Output;
use crate::wire::typed::accounts_client::AccountsClient;
use crate::wire::typed::{ListUsersRequest, PasswordRequest, RemoveUserRequest};

const EXAMPLES: &str = "A new password is asked for, or read from the first line of standard input.

Examples:
  nacre user add cart --user nacos
  nacre user passwd cart --user nacos < password.txt";

/// List, add or remove users, and set their passwords
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct User {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the users and their roles
    List,
    /// Add a user, who may do nothing until given a role
    #[command(alias = "create", after_help = EXAMPLES)]
    Add { name: String },
    /// Set a user's password, which ends that user's tokens
    #[command(after_help = EXAMPLES)]
    Passwd { name: String },
    /// Remove a user
    Rm { name: String },
}

impl User {
    pub fn run(self) -> Result<()> {
        let Self { action, output, remote } = self;
        let password = match &action {
            Action::Add { name } | Action::Passwd { name } => new_password(name)?,
            Action::List | Action::Rm { .. } => String::new(),
        };
        client::runtime()?.block_on(async {
            let mut client = AccountsClient::new(remote.connect().await?);
            let (words, reply) = match action {
                Action::List => {
                    let users = all(client.list_users(ListUsersRequest {}).await).await?;
                    let headings = ["USER", "ROLES"];
                    return output
                        .list(&users, headings, |it| [it.user.clone(), it.roles.join(",")]);
                }
                Action::Add { name: user } => (
                    format!("Added user {user}"),
                    client.add_user(PasswordRequest { user, password }).await,
                ),
                Action::Passwd { name: user } => (
                    format!("Set the password of {user}"),
                    client.set_password(PasswordRequest { user, password }).await,
                ),
                Action::Rm { name: user } => {
                    let users = all(client.list_users(ListUsersRequest {}).await).await?;
                    ensure!(users.iter().any(|it| it.user == user), "user {user} does not exist");
                    let words = format!("Removed user {user}");
                    (words, client.remove_user(RemoveUserRequest { user }).await)
                }
            };
            reply.map_err(refused)?;
            output.outcome(true, words)
        })
    }
}

fn new_password(user: &str) -> Result<String> {
    if !stdin().is_terminal() {
        let line = stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(!line.is_empty(), "give the new password on standard input");
        return Ok(line.trim_start_matches('\u{feff}').to_owned());
    }
    let password = rpassword::prompt_password(format!("New password of {user}: "))?;
    ensure!(password == rpassword::prompt_password("Once more: ")?, "the passwords differ");
    Ok(password)
}
