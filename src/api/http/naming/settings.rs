//! Selectors and health checkers, as Nacos writes them.

use serde::Deserialize;
use serde_json::{Value, json};

use super::read;
use crate::api::http::params::{self, Params};
use crate::api::json::Text;
use crate::api::scalar;
use crate::model::{Checker, Error, HttpCheck, Result, Selector};

/// The fields of both.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Typed<'a> {
    r#type: Text<'a>,
    expression: Text<'a>,
    path: Text<'a>,
    headers: Text<'a>,
    expected_response_code: Text<'a>,
}

pub fn read_selector(params: &Params) -> Result<Selector> {
    let given = params.text("selector")?;
    // Nacos decodes it twice, so some clients encode it twice.
    let text = params::decode(given.as_bytes())
        .map_err(|_| Error::invalid("selector", "is not UTF-8 text"))?;
    let selector =
        if text.is_empty() { None } else { read::json::<Option<Typed>>("selector", &text)? };
    let selector = selector.unwrap_or_default();
    match &*selector.r#type {
        "" | "none" | "NoneSelector" => Ok(Selector::default()),
        "label" | "LabelSelector" => Selector::parse(&selector.expression),
        _ => Err(Error::invalid("selector", "must have the type none or label")),
    }
}

pub fn selector(selector: &Selector) -> Value {
    if selector.keeps_all() {
        return json!({ "type": "none" });
    }
    json!({ "type": "label", "expression": selector.expression() })
}

pub fn read_checker(params: &Params) -> Result<Checker> {
    let text = params.required("healthChecker")?;
    let checker: Typed = read::json("healthChecker", &text)?;
    match checker.r#type.to_ascii_uppercase().as_str() {
        "NONE" => Ok(Checker::None),
        "TCP" => Ok(Checker::Tcp),
        "MYSQL" => Ok(Checker::Mysql),
        "HTTP" => {
            let status = scalar::integer("expectedResponseCode", &checker.expected_response_code)?;
            Ok(Checker::Http(HttpCheck {
                path: checker.path.trim().into(),
                headers: checker.headers.trim().into(),
                expected_status: status.unwrap_or(200).try_into().unwrap_or(u16::MAX),
            }))
        }
        _ => Err(Error::invalid("healthChecker", "must have the type TCP, HTTP, MYSQL or NONE")),
    }
}

pub fn checker(checker: &Checker) -> Value {
    match checker {
        Checker::None => json!({ "type": "NONE" }),
        Checker::Tcp => json!({ "type": "TCP" }),
        Checker::Mysql => json!({ "type": "MYSQL" }),
        Checker::Http(HttpCheck { path, headers, expected_status }) => json!({
            "type": "HTTP",
            "path": path,
            "headers": headers,
            "expectedResponseCode": expected_status,
        }),
    }
}

/// Each type of checker, with its defaults.
pub fn checkers() -> Value {
    let http = HttpCheck { path: Box::default(), headers: Box::default(), expected_status: 200 };
    json!({
        "NONE": checker(&Checker::None),
        "TCP": checker(&Checker::Tcp),
        "MYSQL": checker(&Checker::Mysql),
        "HTTP": checker(&Checker::Http(http)),
    })
}
