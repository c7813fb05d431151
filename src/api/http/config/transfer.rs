//! Export, import and clone.

use bytes::Bytes;
use http::HeaderValue;
use http::header::CONTENT_DISPOSITION;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Generation, ids, json_body, namespace, search, tenant, wrapped};
use crate::api::http::{Call, Response, reply};
use crate::api::json::Text;
use crate::api::{App, scalar};
use crate::config::{Destination, Fate, Layout, METADATA, Original, Policy, Report, Selection};
use crate::model::{Error, Map, Namespace, Pattern, Result, wall_ms};

const BAD_METADATA: u32 = 100_002;
const UNREADABLE: u32 = 100_004;
const NO_DATA: u32 = 100_005;
const NOTHING_SELECTED: u32 = 100_006;

/// The parts of a multipart body.
type Parts = Map<String, Bytes>;

pub async fn export(app: &App, call: &Call) -> Result<Response> {
    export_in(app, call, Layout::V2).await
}

pub async fn export_lines(app: &App, call: &Call) -> Result<Response> {
    export_in(app, call, Layout::V1).await
}

async fn export_in(app: &App, call: &Call, layout: Layout) -> Result<Response> {
    let selection = match ids(call)? {
        ids if ids.is_empty() => {
            Selection::Matching(namespace(call)?, search::query(call, Pattern::wildcard)?)
        }
        ids => Selection::Ids(ids),
    };
    let archive = app.configs.export(&call.caller, selection, layout).await?;
    let now = jiff::Timestamp::from_millisecond(wall_ms() as i64).map_err(Error::internal)?;
    let name =
        format!("attachment;filename=nacos_config_export_{}.zip", now.strftime("%Y%m%d%H%M%S"));
    let mut response = reply::bytes("application/zip", archive);
    response
        .headers_mut()
        .insert(CONTENT_DISPOSITION, HeaderValue::try_from(name).map_err(Error::internal)?);
    Ok(response)
}

pub async fn import(app: &App, call: &Call) -> Result<Response> {
    let mut parts = parts(call).await.map_err(|error| {
        Error::invalid(
            "file",
            format_args!("must be a part of a multipart/form-data body: {error}"),
        )
    })?;
    let Some(file) = parts.remove("file") else {
        return failure(call, NO_DATA, Error::missing("file"));
    };
    let to = destination(call, &parts)?;
    match app.configs.import(&call.caller, file, to).await {
        Ok(report) if report.configs.is_empty() && report.refused.is_empty() => {
            failure(call, NO_DATA, Error::invalid("file", "holds no config"))
        }
        Ok(report) => Ok(wrapped(call, &describe(report))),
        Err(error) => match &error {
            Error::Invalid { field, .. } if field == METADATA => failure(call, BAD_METADATA, error),
            Error::Invalid { .. } => failure(call, UNREADABLE, error),
            _ => Err(error),
        },
    }
}

async fn parts(call: &Call) -> multer::Result<Parts> {
    const FIELDS: [&str; 6] = ["file", "namespace", "tenant", "namespaceId", "policy", "preview"];
    let boundary = multer::parse_boundary(call.header("content-type"))?;
    let body = futures_util::stream::iter([Ok::<_, !>(call.body.clone())]);
    let (mut multipart, mut parts) = (multer::Multipart::new(body, boundary), Parts::default());
    while let Some(part) = multipart.next_field().await? {
        if let Some(name) = FIELDS.into_iter().find(|&name| part.name() == Some(name)) {
            parts.entry(name.to_owned()).or_insert(part.bytes().await?);
        }
        tokio::task::consume_budget().await;
    }
    Ok(parts)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Choice<'a> {
    #[serde(alias = "configId")]
    cfg_id: Text<'a>,
    #[serde(alias = "targetDataId")]
    data_id: Text<'a>,
    #[serde(alias = "targetGroupName")]
    group: Text<'a>,
}

pub async fn clone(app: &App, call: &Call) -> Result<Response> {
    let original = |choice: Choice| {
        let id = scalar::id("cfgId", &choice.cfg_id)?.ok_or_else(|| Error::missing("cfgId"))?;
        Ok(Original {
            id,
            group: choice.group.trim().into(),
            data_id: choice.data_id.trim().into(),
        })
    };
    let choices: Vec<Choice> = json_body(call)?;
    if choices.is_empty() {
        return failure(call, NOTHING_SELECTED, Error::invalid("body", "names no config"));
    }
    let originals = choices.into_iter().map(original).collect::<Result<_>>()?;
    let to = destination(call, &Parts::default())?;
    Ok(wrapped(call, &describe(app.configs.clone_to(&call.caller, originals, to).await?)))
}

fn destination(call: &Call, parts: &Parts) -> Result<Destination> {
    let field = |name: &str| -> Result<String> {
        let (given, part) = (call.params.text(name)?, parts.get(name).map_or(&[][..], |part| part));
        Ok(if given.is_empty() {
            String::from_utf8_lossy(part).trim().to_owned()
        } else {
            given.into()
        })
    };
    let names =
        [field("namespace")?, tenant(call)?.into(), field("tenant")?, field("namespaceId")?];
    Ok(Destination {
        namespace: Namespace::new(
            names.iter().find(|name| !name.is_empty()).map_or("", |name| name),
        )?,
        policy: match &*field("policy")?.to_ascii_uppercase() {
            "" | "ABORT" => Policy::Abort,
            "SKIP" => Policy::Skip,
            "OVERWRITE" => Policy::Overwrite,
            _ => return Err(Error::invalid("policy", "must be ABORT, SKIP or OVERWRITE")),
        },
        preview: scalar::flag("preview", &field("preview")?)?.unwrap_or(false),
    })
}

/// v1 reports these with the status 200 and a code of their own.
fn failure(call: &Call, code: u32, error: Error) -> Result<Response> {
    if Generation::of(call) != Generation::V1 {
        return Err(error);
    }
    Ok(reply::enveloped(code, Some(&error.to_string()), &json!({ "succCount": 0 })))
}

fn describe(Report { configs, refused }: Report) -> Value {
    let (mut written, mut skipped, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for (key, fate) in configs {
        let (list, field, text) = match fate {
            Fate::Created => (&mut written, "action", "created".to_owned()),
            Fate::Overwritten => (&mut written, "action", "overwritten".to_owned()),
            Fate::Unchanged => (&mut written, "action", "unchanged".to_owned()),
            Fate::Skipped => (&mut skipped, "action", "skipped".to_owned()),
            Fate::Failed(error) => (&mut failed, "reason", error.to_string()),
        };
        list.push(json!({ "dataId": key.name(), "group": key.group(), field: text }));
    }
    let mut report = json!({ "succCount": written.len(), "skipCount": skipped.len() });
    if !refused.is_empty() {
        report["unrecognizedCount"] = refused.len().into();
    }
    let refused =
        refused.iter().map(|it| json!({ "itemName": it.name, "reason": it.reason })).collect();
    for (name, list) in [
        ("succData", written),
        ("skipData", skipped),
        ("failData", failed),
        ("unrecognizedData", refused),
    ] {
        if !list.is_empty() {
            report[name] = list.into();
        }
    }
    report
}
