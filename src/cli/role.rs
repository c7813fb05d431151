//! `nacre role`.

use anyhow::{Result, ensure};

use super::client::{self, Connection, Remote, all, refused};
use super::print::Output;
use crate::wire::typed::accounts_client::AccountsClient;
use crate::wire::typed::{
    BindRequest, GrantRequest, ListRolesRequest, RemoveRoleRequest, RoleSummary,
};

const EXAMPLES: &str = "Examples:
  nacre role bind shop cart --user nacos
  nacre role grant shop 'prod:SHOP:config/*' r --user nacos
  nacre role grant shop 'prod:*:naming/*' rw --user nacos";

/// Give roles to users, and permissions to roles
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Role {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the roles with their users and permissions
    List,
    /// Give a role to a user. This makes the role if it is new
    #[command(alias = "add")]
    Bind(Binding),
    /// Take a role from a user
    Unbind(Binding),
    /// Give a permission to a role
    #[command(after_help = EXAMPLES)]
    Grant(Permission),
    /// Take a permission from a role
    Revoke(Permission),
    /// Remove a role and its permissions
    Rm { role: String },
}

#[derive(clap::Args)]
struct Binding {
    role: String,
    #[arg(value_name = "USER")]
    member: String,
}

#[derive(clap::Args)]
struct Permission {
    role: String,
    /// namespace:group:config/dataId or namespace:group:naming/service, with * for any text
    resource: String,
    /// Read, write, or both
    #[arg(value_parser = ["r", "w", "rw"])]
    action: String,
}

impl Role {
    pub fn run(self) -> Result<()> {
        let Self { action, output, remote } = self;
        let binding = |Binding { role, member }| BindRequest { role, user: member };
        let grant = |Permission { role, resource, action }| GrantRequest { role, resource, action };
        client::runtime()?.block_on(async {
            let mut client = AccountsClient::new(remote.connect().await?);
            let before = roles(&mut client).await?;
            let gives = matches!(action, Action::Bind(_) | Action::Grant(_));
            let (words, reply) = match action {
                Action::List => return output.list(&before, ["ROLE", "USERS", "PERMISSIONS"], row),
                Action::Bind(it) => (
                    format!("{} has the role {}", it.member, it.role),
                    client.bind(binding(it)).await,
                ),
                Action::Unbind(it) => (
                    format!("Took the role {} from {}", it.role, it.member),
                    client.unbind(binding(it)).await,
                ),
                Action::Grant(it) => (
                    format!("{} has {} on {}", it.role, it.action, it.resource),
                    client.grant(grant(it)).await,
                ),
                Action::Revoke(it) => (
                    format!("Took {} on {} from {}", it.action, it.resource, it.role),
                    client.revoke(grant(it)).await,
                ),
                Action::Rm { role } => (
                    format!("Removed role {role}"),
                    client.remove_role(RemoveRoleRequest { role }).await,
                ),
            };
            reply.map_err(refused)?;
            // A slip of the pen must not pass for access taken away.
            let changed = roles(&mut client).await? != before;
            ensure!(changed || gives, "there was nothing to remove; see `nacre role list`");
            output.outcome(changed, words)
        })
    }
}

async fn roles(client: &mut AccountsClient<Connection>) -> Result<Vec<RoleSummary>> {
    all(client.list_roles(ListRolesRequest {}).await).await
}

fn row(RoleSummary { role, users, permissions }: &RoleSummary) -> [String; 3] {
    let permissions = permissions.iter().map(|it| format!("{} {}", it.resource, it.action));
    [role.clone(), users.join(","), Vec::from_iter(permissions).join(", ")]
}
