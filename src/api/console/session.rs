//! The login cookie, the visitor's preferences, and telling our own requests from forged ones.

use http::{Method, StatusCode};

use super::prelude::*;
use super::{HOME, layout};
use crate::access::{Caller, Credentials};
use crate::api::http::Call;

pub const LANGUAGE: &str = "nacre_language";
pub const THEME: &str = "nacre_theme";
const YEAR_SECONDS: u64 = 365 * 24 * 3600;

/// Only a script can add a header, and a browser lets another origin's script do so only if we agree, which we never
/// do. This needs no secret, so it holds on every node, before a login and with authentication off.
pub fn refuse_forgery(call: &Call) -> Result<()> {
    let is_ours = call.header("x-nacre-console") == "1"
        && matches!(call.header("sec-fetch-site"), "" | "same-origin");
    if call.head.method == Method::GET || is_ours {
        return Ok(());
    }
    Err(Error::Denied("this request does not come from the console's own script".to_owned()))
}

pub fn cookie<'a>(call: &'a Call, name: &str) -> Option<&'a str> {
    // As bytes, since another program on this host may have set a cookie that is not ASCII.
    let lists = call.head.headers.get_all(http::header::COOKIE).into_iter();
    let mut pairs = lists.flat_map(|list| list.as_bytes().split(|&byte| byte == b';'));
    pairs.find_map(|pair| str::from_utf8(pair).ok()?.trim().strip_prefix(name)?.strip_prefix('='))
}

/// Browsers share cookies among the ports of a host, and two tunnels to two servers should not log each other out.
fn token_name(call: &Call) -> String {
    let port = call.header("host").rsplit(':').next().and_then(|port| port.parse::<u16>().ok());
    format!("nacre_token_{}", port.unwrap_or(0))
}

fn set_cookie(
    v: &Visit,
    name: &str,
    value: &str,
    seconds: u64,
    to: Option<String>,
) -> Result<Reply> {
    // The browser's view counts, since a proxy may have ended TLS.
    let secure = if v.call.header("origin").starts_with("https://") { "; Secure" } else { "" };
    let cookie =
        format!("{name}={value}; Path={HOME}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    Ok(Reply::Cookie { cookie, to })
}

pub async fn caller(v: &Visit<'_>) -> Result<Caller> {
    let token = cookie(v.call, &token_name(v.call)).unwrap_or_default();
    v.app.access.authenticate(v.caller.ip(), || Credentials::Token(token.into())).await
}

pub fn ask_to_log_in(v: &Visit) -> Result<Reply> {
    if v.call.head.method == Method::GET {
        let here = v.call.head.uri.path_and_query().map_or(HOME, |here| here.as_str());
        return Ok(Reply::Redirect(url("/login", &[("next", here)])));
    }
    let message = v.t(
        "Your login has ended. Log in again in another tab, then repeat this; what you typed is kept.",
        "登录已失效。请在另一个标签页重新登录后再试，已输入的内容不会丢失。",
    );
    Ok(Reply::Failure(StatusCode::UNAUTHORIZED, message.to_owned()))
}

/// Never another site.
fn next(v: &Visit) -> Result<String> {
    let next = v.text("next")?;
    let is_ours = next.starts_with(HOME) && next.bytes().all(|byte| byte.is_ascii_graphic());
    Ok(if is_ours { next.into() } else { HOME.to_owned() })
}

pub async fn login_page(v: &Visit<'_>) -> Result<Reply> {
    if !v.app.access.is_on() || v.caller.user().is_some() {
        return Ok(Reply::Redirect(next(v)?));
    }
    let title = v.t("Log in", "登录");
    let body = html! {
        main.login {
            form.card method="post" action=(url("/login", &[("next", &next(v)?)])) {
                h1.brand { (layout::logo()) "Nacre" }
                (field(v.t("User", "用户名"), html! {
                    input name="username" autocomplete="username" required autofocus;
                }))
                (field(v.t("Password", "密码"), html! {
                    input name="password" type="password" autocomplete="current-password" required;
                }))
                (error_slot())
                button.primary { (title) }
                p.hint { (v.t(
                    "The first user is nacos. Its password is NACRE_ADMIN_PASSWORD, or else in the file admin-password in the data folder.",
                    "初始用户为 nacos，密码取自 NACRE_ADMIN_PASSWORD；未设置时见数据目录中的 admin-password 文件。",
                )) }
            }
            div.row { (layout::preferences(v)) }
        }
    };
    Ok(Reply::Page(layout::document(v, title, body)))
}

pub async fn log_in(v: &Visit<'_>) -> Result<Reply> {
    let (user, password) = (v.text("username")?, v.exact("password")?);
    match v.app.access.log_in(v.caller.ip(), &user, &password).await {
        Ok(ticket) => set_cookie(
            v,
            &token_name(v.call),
            &ticket.token.0,
            ticket.ttl.as_secs(),
            Some(next(v)?),
        ),
        Err(Error::Denied(_)) => {
            let message = v.t("The user or the password is wrong.", "用户名或密码错误。");
            Ok(Reply::Failure(StatusCode::FORBIDDEN, message.to_owned()))
        }
        Err(error) => Err(error),
    }
}

pub async fn log_out(v: &Visit<'_>) -> Result<Reply> {
    set_cookie(v, &token_name(v.call), "", 0, Some(url("/login", &[])))
}

pub async fn prefer(v: &Visit<'_>) -> Result<Reply> {
    match &*v.text("choice")? {
        language @ ("en" | "zh") => set_cookie(v, LANGUAGE, language, YEAR_SECONDS, None),
        theme @ ("light" | "dark") => set_cookie(v, THEME, theme, YEAR_SECONDS, None),
        _ => Err(Error::invalid("choice", "must be en, zh, light or dark")),
    }
}
