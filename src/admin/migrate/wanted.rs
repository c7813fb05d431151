//! What the source has of a thing, and the command that makes it so here.

use std::sync::Arc;

use crate::config::check_content;
use crate::model::{
    Attributes, Author, ConfigKey, Error, Expected, Fingerprint, Instance, Limits, Name,
    NamespaceInfo, PasswordHash, Result, ServiceSettings, Target,
};
use crate::state::{
    AccountChange, AccountCommand, Body, Command, ConfigCommand, NamespaceCommand, Publish,
    ServiceCommand, Step, Thing, Work,
};

pub enum Wanted {
    Namespace(NamespaceInfo),
    /// Oldest first, ending with the present version.
    Config(Vec<Past>),
    Gray(Target, String, Attributes),
    Service(ServiceSettings),
    Instance(Instance),
    User(PasswordHash),
    UserWithoutPassword,
    /// A binding or a permission.
    Present,
}

/// One change of a config in the source.
pub struct Past {
    /// `None` is a deletion.
    pub written: Option<(String, Attributes)>,
    pub time_ms: u64,
    pub author: Author,
}

impl Wanted {
    /// Refuses what the usual way of writing it would refuse.
    pub(super) fn digest(&self, limits: &Limits) -> Result<[u8; 16]> {
        let body = match self {
            Self::Namespace(info) => info.check().map(|()| Body::Namespace(info))?,
            Self::Config(versions) => {
                let present = versions.last().and_then(|past| past.written.as_ref());
                let (content, attributes) = present.ok_or_else(|| Error::missing("content"))?;
                let mut written = versions.iter().flat_map(|past| &past.written);
                written.clone().try_for_each(|(content, it)| check_content(content, it, limits))?;
                // The versions share one log entry.
                written.next_back();
                if written.map(|(content, _)| content.len()).sum::<usize>() > limits.config_bytes {
                    return Err(Error::invalid(
                        "versions",
                        "are larger together than a config may be",
                    ));
                }
                Body::Config(Fingerprint::of(content), attributes)
            }
            Self::Gray(target, content, attributes) => {
                check_content(content, attributes, limits)?;
                Body::Gray(target, Fingerprint::of(content), attributes)
            }
            Self::Service(settings) => Body::Service(settings),
            Self::Instance(instance) => {
                instance.check(limits).map(|()| Body::instance(instance))?
            }
            Self::User(hash) => Body::User(hash),
            Self::UserWithoutPassword => {
                let reason = "is withheld by the source; add the user by hand, then run again";
                return Err(Error::invalid("password", reason));
            }
            Self::Present => Body::Present,
        };
        body.digest()
    }

    pub(super) fn has_history(&self) -> bool {
        matches!(self, Self::Config(versions) if versions.len() > 1)
    }
}

pub(super) struct Writer {
    pub author: Author,
    pub note: Box<str>,
    pub keep_versions: u64,
}

impl Writer {
    pub fn work(&self, thing: Thing, wanted: Option<Wanted>, exists: bool) -> Result<Work> {
        let Some(wanted) = wanted else { return Ok(Work::Command(self.removal(thing))) };
        let author = self.author.clone();
        Ok(Work::Command(match (thing, wanted) {
            (Thing::Config(key), Wanted::Config(versions)) => {
                let steps = versions.into_iter().map(|past| self.step(&key, past));
                return Ok(Work::Versions(steps.collect()));
            }
            (Thing::Namespace(id), Wanted::Namespace(info)) if !id.is_default() => {
                Command::Namespace(NamespaceCommand::Put { id, info: Arc::new(info), author })
            }
            (Thing::Gray(key, name), Wanted::Gray(target, content, it))
                if name == target.name() =>
            {
                let publish = self.publish(key, content, it, author);
                Command::Config(ConfigCommand::PublishGray(Box::new((publish, target))))
            }
            (Thing::Service(key), Wanted::Service(settings)) => {
                let settings = Arc::new(settings);
                Command::Service(ServiceCommand::PutSettings { key, settings, author })
            }
            (Thing::Instance(key, address), Wanted::Instance(it)) if address == it.address => {
                let instance = Arc::new(it);
                Command::Service(ServiceCommand::PutInstance { key, instance, author })
            }
            (Thing::User(user), Wanted::User(_)) if user == Name::FIRST_ADMIN => {
                return Err(Error::invalid("username", "names this server's administrator"));
            }
            (Thing::User(user), Wanted::User(password)) if exists => {
                self.account(AccountCommand::SetPassword { user, password })
            }
            (Thing::User(user), Wanted::User(password)) => {
                user.check_new_user()?;
                self.account(AccountCommand::AddUser { user, password })
            }
            (Thing::Binding { role, user }, Wanted::Present) => {
                self.account(AccountCommand::Bind { role, user })
            }
            (Thing::Permission { role, grant, resource }, Wanted::Present) => {
                self.account(AccountCommand::Grant { role, grant, resource })
            }
            _ => return Err(Error::invalid("body", "does not go with the item's name")),
        }))
    }

    fn removal(&self, thing: Thing) -> Command {
        let (author, expected) = (self.author.clone(), Expected::Anything);
        match thing {
            Thing::Namespace(id) => Command::Namespace(NamespaceCommand::Remove { id, author }),
            Thing::Config(key) => Command::Config(ConfigCommand::Remove { key, expected, author }),
            Thing::Gray(key, name) => {
                Command::Config(ConfigCommand::StopGray { key, name, expected, author })
            }
            Thing::Service(key) => Command::Service(ServiceCommand::RemoveService { key, author }),
            Thing::Instance(key, address) => {
                Command::Service(ServiceCommand::RemoveInstance { key, address, author })
            }
            Thing::User(user) => self.account(AccountCommand::RemoveUser { user }),
            Thing::Binding { role, user } => self.account(AccountCommand::Unbind { role, user }),
            Thing::Permission { role, grant, resource } => {
                self.account(AccountCommand::Revoke { role, grant, resource })
            }
        }
    }

    fn step(&self, key: &ConfigKey, Past { written, time_ms, author }: Past) -> (u64, Step) {
        let step = match written {
            Some((content, it)) => Step::Publish(self.publish(key.clone(), content, it, author)),
            None => Step::Remove(author),
        };
        (time_ms, step)
    }

    fn publish(
        &self,
        key: ConfigKey,
        content: String,
        attributes: Attributes,
        author: Author,
    ) -> Publish {
        Publish {
            key,
            fingerprint: Fingerprint::of(&content),
            content,
            attributes: Arc::new(attributes),
            expected: Expected::Anything,
            author,
            note: self.note.clone(),
            keep_versions: self.keep_versions,
        }
    }

    fn account(&self, command: AccountCommand) -> Command {
        Command::Account(AccountChange { command, author: self.author.clone() })
    }
}
