//! How each command reads in the audit trail. No match here has a catch-all arm, so a new command cannot be left out.

use std::fmt::Display;

use super::{
    AccountChange, AccountCommand, Adoption, Command, ConfigCommand, NamespaceCommand,
    ServiceCommand, Thing, Work,
};
use crate::model::{AuditRecord, Author, Name, Trail};

impl Command {
    /// `None` for the server's own housekeeping. The id and the time are filled in when it is written.
    pub(super) fn describe(&self) -> Option<(Trail, AuditRecord)> {
        Some(match self {
            Self::Config(command) => (Trail::Data, config(command)?),
            Self::Service(command) => (Trail::Data, service(command)?),
            Self::Namespace(command) => (Trail::Data, namespace(command)),
            Self::Account(change) => (Trail::Access, account(change)),
            Self::Adopt(it) => (Trail::Data, adoption(it)?),
            Self::PruneAudit { .. } | Self::Lock(_) => return None,
        })
    }
}

fn record(
    author: &Author,
    action: &'static str,
    target: impl Display,
    detail: impl Display,
) -> AuditRecord {
    let (target, detail) = (target.to_string(), detail.to_string());
    AuditRecord { id: 0, time_ms: 0, author: author.clone(), action: action.into(), target, detail }
}

fn config(command: &ConfigCommand) -> Option<AuditRecord> {
    Some(match command {
        ConfigCommand::Publish(it) => record(&it.author, "config.publish", &it.key, &it.note),
        ConfigCommand::Remove { key, author, .. } => record(author, "config.remove", key, ""),
        ConfigCommand::PublishGray(gray) => {
            record(&gray.0.author, "gray.publish", &gray.0.key, gray.1.name())
        }
        ConfigCommand::StopGray { key, name, author, .. } => record(author, "gray.stop", key, name),
        // Each command of a batch gets its own record.
        ConfigCommand::All(_) | ConfigCommand::Prune { .. } => return None,
    })
}

fn adoption(Adoption { origin, thing, work, author, .. }: &Adoption) -> Option<AuditRecord> {
    match (thing, work) {
        (Thing::Config(key), Work::Versions(_)) => {
            Some(record(author, "config.migrate", key, &origin.source))
        }
        // A command gets its own record.
        (_, Work::Versions(_) | Work::Command(_) | Work::Nothing) => None,
    }
}

fn namespace(command: &NamespaceCommand) -> AuditRecord {
    match command {
        NamespaceCommand::Create { id, info, author } => {
            record(author, "namespace.create", id, &info.name)
        }
        NamespaceCommand::Put { id, info, author } => {
            record(author, "namespace.put", id, &info.name)
        }
        NamespaceCommand::Remove { id, author } => record(author, "namespace.remove", id, ""),
    }
}

fn service(command: &ServiceCommand) -> Option<AuditRecord> {
    Some(match command {
        ServiceCommand::PutInstance { key, instance, author } => {
            record(author, "instance.put", key, &instance.address)
        }
        ServiceCommand::RemoveInstance { key, address, author } => {
            record(author, "instance.remove", key, address)
        }
        ServiceCommand::PutSettings { key, author, .. } => record(author, "service.put", key, ""),
        ServiceCommand::EditSettings { key, change, author, .. } => match &change.cluster {
            Some((name, _)) => record(author, "service.cluster", key, name),
            None => record(author, "service.put", key, ""),
        },
        ServiceCommand::RemoveService { key, author } => record(author, "service.remove", key, ""),
        ServiceCommand::PutOverlay { key, address, overlay, author } => {
            let action = if overlay.is_empty() { "instance.reset" } else { "instance.override" };
            record(author, action, key, address)
        }
        ServiceCommand::EditOverlays { key, addresses, change, author } => {
            let whom = match &addresses[..] {
                [only] => only.to_string(),
                many => format!("{} instances", many.len()),
            };
            record(author, "instance.override", key, format_args!("{whom}{change}"))
        }
        ServiceCommand::SetHealth { key, address, healthy, author } => {
            let detail = format_args!("{address} healthy={healthy}");
            record(author.as_ref()?, "instance.health", key, detail)
        }
        ServiceCommand::SetSwitch { switch, author } => {
            record(author, "switch.set", "naming", format_args!("{switch:?}"))
        }
        ServiceCommand::ExpireOverlay { .. } => return None,
    })
}

fn account(AccountChange { command, author }: &AccountChange) -> AuditRecord {
    use AccountCommand::*;
    match command {
        Found { .. } => record(author, "admin.create", Name::FIRST_ADMIN, ""),
        ResetAdmin { .. } => record(author, "admin.reset", Name::FIRST_ADMIN, ""),
        AddUser { user, .. } => record(author, "user.add", user, ""),
        SetPassword { user, .. } => record(author, "user.password", user, ""),
        RemoveUser { user } => record(author, "user.remove", user, ""),
        Bind { role, user } => record(author, "role.bind", role, user),
        Unbind { role, user } => record(author, "role.unbind", role, user),
        RemoveRole { role } => record(author, "role.remove", role, ""),
        Grant { role, grant, resource } => {
            record(author, "permission.add", role, [grant.rights.name(), resource].join(" "))
        }
        Revoke { role, grant, resource } => {
            record(author, "permission.remove", role, [grant.rights.name(), resource].join(" "))
        }
    }
}
