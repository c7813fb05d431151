//! The web console. `docs/console.md` is its manual.
//!
//! A GET renders a page. A POST comes from the console's script, and either acts or answers with a dialog: a form to
//! fill in, a preview or a question. The script sends the request again with the dialog's fields added.

mod accounts;
mod assets;
mod audit;
mod clients;
mod cluster;
mod configs;
mod diff;
mod language;
mod layout;
mod namespaces;
mod overview;
mod reasons;
mod reply;
mod services;
mod session;
mod storage;
mod streams;
mod visit;
mod widgets;

/// What nearly every page needs.
mod prelude {
    pub(super) use maud::{Markup, html};

    pub(super) use super::language::say;
    pub(super) use super::layout::Section;
    pub(super) use super::reply::{Dialog, Reply};
    pub(super) use super::visit::{Visit, url};
    pub(super) use super::widgets::*;
    pub(super) use crate::access::{Action, Resource};
    pub(super) use crate::model::{Error, Result};
}

use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::Method;

use super::App;
use super::http::Call;
use super::http::reply::{Response, no_route};
use prelude::*;

const HOME: &str = "/nacos/";
const ROOT: &str = "/nacos/ui";

pub struct Route {
    pub method: Method,
    /// What follows `/nacos/ui`.
    pub path: &'static str,
    /// Whether it is reached without a login.
    pub is_open: bool,
    handler: for<'a> fn(&'a Visit<'a>) -> BoxFuture<'a, Result<Reply>>,
}

macro_rules! routes {
    ($($method:ident $path:literal $($open:ident)? => $handler:path,)*) => {
        &[$(Route {
            method: Method::$method,
            path: $path,
            is_open: !stringify!($($open)?).is_empty(),
            handler: |v| Box::pin($handler(v)),
        }),*]
    };
}

pub static ROUTES: &[Route] = routes![
    GET "/login" open => session::login_page,
    POST "/login" open => session::log_in,
    POST "/logout" open => session::log_out,
    POST "/prefer" open => session::prefer,
    GET "" => overview::page,
    GET "/configs" => configs::list::page,
    POST "/configs/delete" => configs::list::delete,
    GET "/configs/compare" => configs::compare::page,
    POST "/configs/clone" => configs::transfer::clone,
    POST "/configs/import" => configs::transfer::import,
    POST "/configs/export" => configs::transfer::export,
    GET "/config" => configs::editor::page,
    GET "/config/new" => configs::editor::blank,
    POST "/config/check" => configs::editor::check,
    POST "/config/publish" => configs::publish::publish,
    POST "/config/delete" => configs::delete,
    GET "/config/compare" => configs::compare::one,
    GET "/config/listeners" => configs::listeners::page,
    GET "/config/history" => configs::history::page,
    POST "/config/rollback" => configs::history::roll_back,
    GET "/config/gray" => configs::gray::page,
    POST "/config/gray/promote" => configs::gray::promote,
    POST "/config/gray/stop" => configs::gray::stop,
    GET "/services" => services::list,
    POST "/service/create" => services::settings::create,
    GET "/service" => services::instances::page,
    GET "/service/subscribers" => services::subscribers,
    GET "/service/settings" => services::settings::page,
    POST "/service/settings" => services::settings::save,
    POST "/service/check" => services::settings::set_check,
    POST "/service/delete" => services::settings::delete,
    POST "/instance/add" => services::actions::add,
    POST "/instance/enable" => services::actions::enable,
    POST "/instance/edit" => services::actions::edit,
    POST "/instance/health" => services::actions::set_health,
    POST "/instance/clear" => services::actions::clear,
    POST "/instance/remove" => services::actions::remove,
    GET "/namespaces" => namespaces::page,
    POST "/namespace/create" => namespaces::create,
    POST "/namespace/edit" => namespaces::edit,
    POST "/namespace/delete" => namespaces::delete,
    GET "/users" => accounts::users,
    POST "/user/create" => accounts::add_user,
    POST "/user/password" => accounts::set_password,
    POST "/user/delete" => accounts::remove_user,
    GET "/roles" => accounts::roles,
    POST "/role/bind" => accounts::bind,
    POST "/role/unbind" => accounts::unbind,
    POST "/role/delete" => accounts::remove_role,
    POST "/role/grant" => accounts::grant,
    POST "/role/revoke" => accounts::revoke,
    GET "/audit" => audit::page,
    GET "/clients" => clients::page,
    GET "/cluster" => cluster::page,
    GET "/storage" => storage::page,
    POST "/storage/backup" => storage::backup,
    POST "/storage/restore" => storage::restore,
];

/// Whether a request's body is left for its handler to read, once it knows who is sending.
pub(super) fn is_upload(path: &str) -> bool {
    path.strip_prefix(ROOT) == Some("/storage/restore")
}

/// Takes `/nacos/`, all below `/nacos/ui/`, and all outside `/nacos`.
pub(super) async fn answer(app: &Arc<App>, call: &Call) -> Result<Response> {
    let (method, whole_path) = (&call.head.method, call.head.uri.path());
    let path = match whole_path.strip_prefix(ROOT) {
        Some(path) => path.trim_end_matches('/'),
        None if whole_path == HOME => "",
        None if matches!(whole_path, "/" | "/nacos" | "/nacos/index.html") => {
            return reply::redirect(HOME);
        }
        None => return Ok(no_route(method, whole_path)),
    };
    if let Some(asset) = assets::at(path) {
        return Ok(asset);
    }
    let Some(route) = ROUTES.iter().find(|it| it.path == path && it.method == method) else {
        return Ok(no_route(method, whole_path));
    };
    let mut v = Visit::new(app, call);
    let reply = async {
        session::refuse_forgery(call)?;
        match session::caller(&v).await {
            Ok(caller) => v.caller = caller,
            Err(_) if route.is_open => {}
            Err(_) => return session::ask_to_log_in(&v),
        }
        v.namespace = crate::model::Namespace::new(&v.text("ns")?)?;
        (route.handler)(&v).await
    };
    let reply = reply.await;
    reply.unwrap_or_else(Reply::Refusal).into_response(&v)
}

/// Runs work that takes time in proportion to a user's text off the request threads.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)
}
