//! The script, the styles and the icons. Their addresses hold a checksum of them all, so browsers keep them for good.

use std::sync::LazyLock;

use http::HeaderValue;
use http::header::CACHE_CONTROL;

use crate::api::http::reply::{self, Response};

const SCRIPT: &str = "text/javascript;charset=UTF-8";
const STYLES: &str = "text/css;charset=UTF-8";
const IMAGE: &str = "image/svg+xml";

macro_rules! assets {
    ($($name:literal: $media_type:ident,)*) => {
        &[$(($name, $media_type, include_str!(concat!("assets/", $name)))),*]
    };
}

const ASSETS: &[(&str, &str, &str)] = assets![
    "console.js": SCRIPT,
    "actions.js": SCRIPT,
    "live.js": SCRIPT,
    "editor.js": SCRIPT,
    "stand-in.js": SCRIPT,
    "highlight.js": SCRIPT,
    "line-ends.js": SCRIPT,
    "base.css": STYLES,
    "parts.css": STYLES,
    "code.css": STYLES,
    "icons.svg": IMAGE,
    "logo.svg": IMAGE,
];

static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut checksum = crc32fast::Hasher::new();
    ASSETS.iter().for_each(|(.., text)| checksum.update(text.as_bytes()));
    format!("{:08x}", checksum.finalize())
});

pub fn url(name: &str) -> String {
    format!("{}/assets/{}/{name}", super::ROOT, *VERSION)
}

pub fn at(path: &str) -> Option<Response> {
    let (version, name) = path.strip_prefix("/assets/")?.split_once('/')?;
    let &(_, media_type, text) = ASSETS.iter().find(|(known, ..)| *known == name)?;
    // During an upgrade, a page from one node may ask another for its assets.
    let keep = if version == *VERSION { "max-age=31536000, immutable" } else { "no-store" };
    let mut response = reply::bytes(media_type, text);
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static(keep));
    Some(response)
}
