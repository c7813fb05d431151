//! What the floor remembers and answers.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::net::Ipv4Addr;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use bytes::Bytes;
use h2::SendStream;
use serde::Deserialize;
use serde_json::json;

use crate::client::data::{GROUP, Instance, md5};
use crate::client::wire::{Message, encode};

/// The log is written round and round, over blocks that exist, which is the cheapest thing to sync.
const LOG_BYTES: u64 = 4 << 20;
const BLOCK: [u8; 4096] = [0; 4096];

pub struct Memory {
    pub streams: HashMap<u16, SendStream<Bytes>>,
    services: HashMap<String, Vec<Ipv4Addr>>,
    configs: HashMap<String, String>,
    listeners: HashMap<String, BTreeSet<u16>>,
    log: File,
    log_offset: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Fields {
    data_id: String,
    content: String,
    config_listen_contexts: Vec<Fields>,
    service_name: String,
    instance: Option<Place>,
}

#[derive(Deserialize)]
struct Place {
    ip: Ipv4Addr,
}

impl Memory {
    pub fn new() -> Result<Self> {
        let log = File::create("floor.log")?;
        (0..LOG_BYTES).step_by(BLOCK.len()).try_for_each(|at| log.write_all_at(&BLOCK, at))?;
        log.sync_all()?;
        let (streams, services, configs, listeners, log_offset) = Default::default();
        Ok(Self { streams, services, configs, listeners, log, log_offset })
    }

    pub fn answer(&mut self, client: u16, request: &Message) -> Result<Bytes> {
        let fields: Fields = serde_json::from_slice(&request.json)?;
        let mut kind = request.kind.replace("Request", "Response");
        let mut answer = json!({"resultCode": 200});
        match request.kind.as_str() {
            "ConfigPublishRequest" => self.publish(fields, &request.json)?,
            "ConfigQueryRequest" => {
                let content = self.configs.get(&fields.data_id).context("no such config")?;
                (answer["content"], answer["md5"]) = (json!(content), json!(md5(content)));
            }
            "ConfigBatchListenRequest" => {
                kind = "ConfigChangeBatchListenResponse".to_owned();
                for config in fields.config_listen_contexts {
                    self.listeners.entry(config.data_id).or_default().insert(client);
                }
            }
            "InstanceRequest" => {
                let ip = fields.instance.context("no instance")?.ip;
                self.services.entry(fields.service_name).or_default().push(ip);
            }
            "ServiceQueryRequest" => {
                kind = "QueryServiceResponse".to_owned();
                let ips = self.services.get(&fields.service_name).into_iter().flatten();
                let hosts: Vec<_> = ips.map(|&ip| host(ip)).collect::<Result<_>>()?;
                answer["serviceInfo"] = json!({"name": fields.service_name, "hosts": hosts});
            }
            _ => {}
        }
        Ok(encode(&kind, &[], answer.to_string()))
    }

    fn publish(&mut self, Fields { data_id, content, .. }: Fields, record: &[u8]) -> Result<()> {
        self.log.write_all_at(record, self.log_offset)?;
        self.log.sync_data()?;
        self.log_offset = (self.log_offset + record.len() as u64) % LOG_BYTES;
        if let Some(listeners) = self.listeners.get(&data_id) {
            let notice = json!({"requestId": "1", "dataId": data_id, "group": GROUP});
            let notice = encode("ConfigChangeNotifyRequest", &[], notice.to_string());
            for listener in listeners {
                let stream = self.streams.get_mut(listener).context("a listener has no stream")?;
                stream.send_data(notice.clone(), false)?;
            }
        }
        self.configs.insert(data_id, content);
        Ok(())
    }
}

/// The rows make an instance from its address, so the rest of it need not be kept.
fn host(ip: Ipv4Addr) -> Result<serde_json::Value> {
    let metadata: serde_json::Value = serde_json::from_str(&Instance::at(ip).metadata())?;
    Ok(json!({"ip": ip, "port": Instance::PORT, "healthy": true, "metadata": metadata}))
}
