//! The lock message of the Java 3 SDK.

use std::time::Duration;

use serde::Deserialize;

use super::message::{Fields, success};
use super::request::Request;
use crate::access::Caller;
use crate::api::json::Text;
use crate::api::{App, scalar};
use crate::model::{Error, Result};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Body<'a> {
    lock_operation_enum: Text<'a>,
    lock_instance: Option<Lock<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Lock<'a> {
    key: Text<'a>,
    lock_type: Text<'a>,
    /// A duration in milliseconds. Below zero means the usual one.
    expired_time: Text<'a>,
}

pub async fn operate(app: &App, caller: &Caller, request: &Request) -> Result<Fields> {
    let body: Body = request.parse()?;
    let lock = body.lock_instance.ok_or_else(|| Error::missing("lockInstance"))?;
    if !matches!(&*lock.lock_type, "" | "NACOS_LOCK") {
        return Err(Error::Unsupported("a 'lockType' other than NACOS_LOCK".to_owned()));
    }
    let millis = scalar::integer("expiredTime", &lock.expired_time)?
        .and_then(|millis| millis.try_into().ok());
    let result = match &*body.lock_operation_enum {
        "ACQUIRE" => {
            app.locks.acquire(caller, &lock.key, millis.map(Duration::from_millis)).await?
        }
        "RELEASE" => app.locks.release(caller, &lock.key).await?,
        _ => return Err(Error::invalid("lockOperationEnum", "must be ACQUIRE or RELEASE")),
    };
    let mut json = success();
    json.raw(r#","result":"#).value(&result);
    Ok(Fields::close(json))
}
