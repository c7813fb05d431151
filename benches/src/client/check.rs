//! Decides whether an answer is right.
//!
//! Parsing a large answer costs more than serving it. So the large value in it is compared, as bytes, with one known
//! to be right, and only the rest is parsed. When the bytes differ, the whole answer is parsed.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::data::{self, GROUP, Instance};

/// The start of some text, for an error message.
pub fn excerpt(bytes: &[u8]) -> String {
    format!("`{}`", String::from_utf8_lossy(&bytes[..bytes.len().min(200)]))
}

pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T> {
    serde_json::from_slice(json).with_context(|| format!("unexpected answer {}", excerpt(json)))
}

/// `json` with `null` as the value of `key`, if that value is exactly `known`.
pub(super) fn without(json: &[u8], key: &str, known: &str) -> Option<Vec<u8>> {
    let (before, value) = json.split_at(memchr::memmem::find(json, key.as_bytes())? + key.len());
    Some([before, b"null", value.strip_prefix(known.as_bytes())?].concat())
}

/// A gRPC answer must report success.
pub fn success(json: &[u8]) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Answer {
        result_code: i32,
    }
    ensure!(parse::<Answer>(json)?.result_code == 200, "refused: {}", excerpt(json));
    Ok(())
}

/// The answer to a heartbeat must say that the instance is known.
pub fn beat(json: &[u8]) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Answer {
        code: i32,
        client_beat_interval: u32,
    }
    let answer: Answer = parse(json)?;
    ensure!(
        answer.code == 10200 && answer.client_beat_interval > 0,
        "beat refused: {}",
        excerpt(json)
    );
    Ok(())
}

/// A gRPC change notice must name this config.
pub fn change_notice(json: &[u8], data_id: &str) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Notice<'a> {
        data_id: &'a str,
        group: &'a str,
    }
    let notice: Notice = parse(json)?;
    ensure!(
        notice.data_id == data_id && notice.group == GROUP,
        "notice for another config: {}",
        excerpt(json)
    );
    Ok(())
}

/// The answer to a long poll must name this config.
pub fn long_poll(body: &[u8], data_id: &str) -> Result<()> {
    let expected = format!("{data_id}%02{GROUP}%01");
    ensure!(
        body.trim_ascii_end() == expected.as_bytes(),
        "expected `{expected}`, got {}",
        excerpt(body)
    );
    Ok(())
}

/// Expects one version of a config.
pub struct ConfigCheck {
    pub content: String,
    pub md5: String,
    content_json: String,
}

impl ConfigCheck {
    pub fn new(content: String) -> Self {
        Self {
            md5: data::md5(&content),
            content_json: serde_json::json!(content).to_string(),
            content,
        }
    }

    pub fn grpc_answer(&self, json: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct Answer<'a> {
            content: Option<String>,
            md5: &'a str,
        }
        let rest = without(json, r#""content":"#, &self.content_json);
        let to_parse = rest.as_deref().unwrap_or(json);
        success(to_parse)?;
        let answer: Answer = parse(to_parse)?;
        ensure!(
            rest.is_some() || answer.content.as_ref() == Some(&self.content),
            "wrong content: {}",
            excerpt(json)
        );
        ensure!(answer.md5 == self.md5, "expected MD5 {}, got {}", self.md5, answer.md5);
        Ok(())
    }
}

/// Expects exactly these instances of a service, in any order, all healthy and with their metadata.
pub struct ListCheck {
    service: String,
    expected: Vec<Host>,
    /// The last `hosts` array that was found right.
    verified: Option<String>,
}

#[derive(Debug, Deserialize, PartialEq)]
pub(super) struct Host {
    pub ip: Ipv4Addr,
    port: u16,
    healthy: bool,
    pub metadata: BTreeMap<String, String>,
}

impl Host {
    pub fn of(instance: &Instance) -> Self {
        Self {
            ip: instance.ip(),
            port: Instance::PORT,
            healthy: true,
            metadata: serde_json::from_str(&instance.metadata())
                .expect("metadata is a map of strings"),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct ServiceInfo<'a> {
    name: &'a str,
    #[serde(borrow)]
    hosts: Option<&'a RawValue>,
}

impl<'a> ServiceInfo<'a> {
    pub fn ensure_of(&self, service: &str) -> Result<()> {
        let name = self.name.rsplit_once("@@").map_or(self.name, |(_group, name)| name);
        ensure!(name == service, "expected service {service}, got {}", self.name);
        Ok(())
    }

    pub fn hosts_json(&self) -> Result<&'a str> {
        Ok(self.hosts.context("the answer has no hosts")?.get())
    }
}

impl ListCheck {
    pub fn new(service: &str, instances: &[Instance]) -> Self {
        let mut expected: Vec<Host> = instances.iter().map(Host::of).collect();
        expected.sort_by_key(|host| host.ip);
        Self { service: service.to_owned(), expected, verified: None }
    }

    pub fn grpc_answer(&mut self, json: &[u8]) -> Result<()> {
        self.check(json, |json| success(json).and_then(|()| wrapped_service_info(json)))
    }

    pub fn push(&mut self, json: &[u8]) -> Result<()> {
        self.check(json, wrapped_service_info)
    }

    pub fn http_answer(&mut self, json: &[u8]) -> Result<()> {
        self.check(json, |json| parse(json))
    }

    fn check(&mut self, json: &[u8], unwrap: fn(&[u8]) -> Result<ServiceInfo<'_>>) -> Result<()> {
        let rest = self.verified.as_ref().and_then(|hosts| without(json, r#""hosts":"#, hosts));
        let info = unwrap(rest.as_deref().unwrap_or(json))?;
        info.ensure_of(&self.service)?;
        if rest.is_none() {
            let hosts_json = info.hosts_json()?;
            let mut hosts: Vec<Host> = parse(hosts_json.as_bytes())?;
            ensure!(
                hosts.len() == self.expected.len(),
                "expected {} hosts, got {}",
                self.expected.len(),
                hosts.len()
            );
            hosts.sort_by_key(|host| host.ip);
            for (host, expected) in hosts.iter().zip(&self.expected) {
                ensure!(host == expected, "expected {expected:?}, got {host:?}");
            }
            self.verified = Some(hosts_json.to_owned());
        }
        Ok(())
    }
}

pub(super) fn wrapped_service_info(json: &[u8]) -> Result<ServiceInfo<'_>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Wrapper<'a> {
        #[serde(borrow)]
        service_info: ServiceInfo<'a>,
    }
    Ok(parse::<Wrapper>(json)?.service_info)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(numbers: &[usize]) -> String {
        let host = |&number: &usize| {
            let instance = Instance::new(number);
            format!(
                r#"{{"ip":"{}","port":8080,"healthy":true,"metadata":{}}}"#,
                instance.ip(),
                instance.metadata()
            )
        };
        let hosts = numbers.iter().map(host).collect::<Vec<_>>().join(",");
        format!(
            r#"{{"resultCode":200,"serviceInfo":{{"name":"cart","hosts":[{hosts}],"lastRefTime":17}}}}"#
        )
    }

    fn list_check() -> ListCheck {
        ListCheck::new("cart", &[Instance::new(1), Instance::new(2)])
    }

    #[test]
    fn a_list_may_change_its_order_and_time() {
        let mut check = list_check();
        for json in [list(&[1, 2]), list(&[1, 2]).replace(":17", ":180"), list(&[2, 1])] {
            check.grpc_answer(json.as_bytes()).unwrap();
        }
    }

    #[test]
    fn a_wrong_list_is_rejected_before_and_after_a_right_one() {
        let right = list(&[1, 2]);
        let wrong = [
            list(&[]),
            list(&[1]),
            list(&[1, 1]),
            list(&[1, 3]),
            list(&[1, 2, 3]),
            right.replace("cart", "shop-cart"),
            right.replace(":200", ":500"),
            right.replace("8080", "8081"),
            right.replace("true", "false"),
            right.replace("zone-a", "zone-b"),
            right.replace("hosts", "guests"),
            right[..right.len() - 1].to_owned(),
        ];
        for json in wrong {
            let mut check = list_check();
            assert!(check.grpc_answer(json.as_bytes()).is_err(), "{json}");
            check.grpc_answer(right.as_bytes()).unwrap();
            assert!(check.grpc_answer(json.as_bytes()).is_err(), "{json}");
        }
    }

    #[test]
    fn a_config_must_have_its_content_and_md5() {
        let check = ConfigCheck::new("a=1\n".to_owned());
        let right = format!(r#"{{"resultCode":200,"content":"a=1\n","md5":"{}"}}"#, check.md5);
        check.grpc_answer(right.as_bytes()).unwrap();
        check.grpc_answer(right.replace('=', r"\u003d").as_bytes()).unwrap();
        for (from, to) in [
            ("a=1", "a=2"),
            (r"\n", ""),
            (r#""a=1\n""#, "null"),
            (":200", ":500"),
            (&check.md5, "0"),
        ] {
            assert!(
                check.grpc_answer(right.replace(from, to).as_bytes()).is_err(),
                "{from} became {to}"
            );
        }
    }

    #[test]
    fn small_answers_are_told_from_wrong_ones() {
        success(br#"{"resultCode":200,"message":null}"#).unwrap();
        assert!(success(br#"{"resultCode":500,"errorCode":200}"#).is_err());
        assert!(success(b"{}").is_err());
        beat(br#"{"code":10200,"clientBeatInterval":5000}"#).unwrap();
        assert!(beat(br#"{"code":20404,"clientBeatInterval":5000}"#).is_err());
        change_notice(br#"{"dataId":"a","group":"DEFAULT_GROUP"}"#, "a").unwrap();
        assert!(change_notice(br#"{"dataId":"b","group":"DEFAULT_GROUP"}"#, "a").is_err());
        long_poll(b"a%02DEFAULT_GROUP%01\n", "a").unwrap();
        assert!(long_poll(b"", "a").is_err());
    }
}
