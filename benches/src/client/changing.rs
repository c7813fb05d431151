//! Reads answers about data that changes meanwhile. Each must be one whole version, and the caller judges which.

use std::collections::VecDeque;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::check::{ConfigCheck, Host, excerpt, parse, without, wrapped_service_info};
use super::data::{Instance, content};

/// How many versions are remembered, to be recognised without parsing.
const REMEMBERED: usize = 8;

/// Reads the lists of one service of ephemeral instances.
pub struct Lists {
    service: String,
    /// By their `hosts` array, newest first.
    known: VecDeque<(String, Rc<[Instance]>)>,
}

impl Lists {
    pub fn of(service: &str) -> Self {
        Self { service: service.to_owned(), known: VecDeque::new() }
    }

    /// The instances in a gRPC answer or push, by number.
    pub fn read(&mut self, json: &[u8]) -> Result<Rc<[Instance]>> {
        for (hosts_json, instances) in &self.known {
            if let Some(rest) = without(json, r#""hosts":"#, hosts_json) {
                wrapped_service_info(&rest)?.ensure_of(&self.service)?;
                return Ok(instances.clone());
            }
        }
        let info = wrapped_service_info(json)?;
        info.ensure_of(&self.service)?;
        let hosts: Vec<Host> = parse(info.hosts_json()?.as_bytes())?;
        let mut instances = hosts.iter().map(instance_of).collect::<Result<Vec<_>>>()?;
        instances.sort_by_key(|instance| instance.number);
        ensure!(instances.is_sorted_by(|a, b| a.number < b.number), "an address is listed twice");
        let instances = Rc::<[Instance]>::from(instances);
        self.known.truncate(REMEMBERED - 1);
        self.known.push_front((info.hosts_json()?.to_owned(), instances.clone()));
        Ok(instances)
    }
}

fn instance_of(host: &Host) -> Result<Instance> {
    let revision = host.metadata.get("revision").context("a host has no revision")?;
    let instance = Instance::at(host.ip).revised(revision.parse()?);
    ensure!(*host == Host::of(&instance), "nobody registered {host:?}");
    Ok(instance)
}

/// Reads configs that `data::content` made with one size.
pub struct Configs {
    size: usize,
    /// By version, newest first.
    known: VecDeque<(usize, Rc<ConfigCheck>)>,
}

impl Configs {
    pub fn of_size(size: usize) -> Self {
        Self { size, known: VecDeque::new() }
    }

    /// The version in a gRPC answer, or `None` if the answer is that there is no such config.
    pub fn read(&mut self, json: &[u8]) -> Result<Option<usize>> {
        const START: &[u8] = br#""content":"version="#;
        const NOT_FOUND: i32 = 300;
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Refusal {
            error_code: i32,
        }
        let Some(start) = memchr::memmem::find(json, START) else {
            ensure!(parse::<Refusal>(json)?.error_code == NOT_FOUND, "refused: {}", excerpt(json));
            return Ok(None);
        };
        let digits = json[start + START.len()..].split(|byte| !byte.is_ascii_digit()).next();
        let version = str::from_utf8(digits.unwrap_or_default())?.parse()?;
        self.version(version).grpc_answer(json)?;
        Ok(Some(version))
    }

    pub fn version(&mut self, version: usize) -> Rc<ConfigCheck> {
        if let Some((_, config)) = self.known.iter().find(|(known, _)| *known == version) {
            return config.clone();
        }
        let config = Rc::new(ConfigCheck::new(content(self.size, version)));
        self.known.truncate(REMEMBERED - 1);
        self.known.push_front((version, config.clone()));
        config
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_gives_its_instances_unless_one_is_wrong() {
        let instances = [Instance::new(3), Instance::new(700).revised(5)];
        let [first, second] = instances.map(|it| {
            format!(
                r#"{{"ip":"{}","port":8080,"healthy":true,"metadata":{}}}"#,
                it.ip(),
                it.metadata()
            )
        });
        let right = format!(r#"{{"serviceInfo":{{"name":"cart","hosts":[{second},{first}]}}}}"#);
        let mut lists = Lists::of("cart");
        for (from, to) in
            [("cart", "shop"), ("8080", "80"), ("zone-a", "zone-b"), (&second, &first)]
        {
            assert!(lists.read(right.replace(from, to).as_bytes()).is_err(), "{from} became {to}");
            assert_eq!(*lists.read(right.as_bytes()).unwrap(), instances);
        }
    }

    #[test]
    fn a_config_gives_its_version_unless_it_mixes_two() {
        let mut configs = Configs::of_size(100);
        let config = configs.version(12);
        let right =
            json!({"resultCode": 200, "content": config.content, "md5": config.md5}).to_string();
        assert_eq!(configs.read(right.as_bytes()).unwrap(), Some(12));
        assert!(configs.read(right.replace("version=12", "version=13").as_bytes()).is_err());
        assert_eq!(configs.read(br#"{"errorCode":300}"#).unwrap(), None);
        assert!(configs.read(br#"{"errorCode":503}"#).is_err());
    }
}
