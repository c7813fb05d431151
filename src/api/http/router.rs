//! The table of routes. Nacos chooses some handlers by a parameter, so a path can have many.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::Method;

use super::{Call, Dialect, Response};
use crate::api::App;
use crate::metrics::{self, Histogram, Timer};
use crate::model::{Map, Result};

const CONTEXT_PATH: &str = "/nacos";

pub type Handler = for<'a> fn(&'a Arc<App>, &'a Call) -> BoxFuture<'a, Result<Response>>;

pub struct Route {
    pub method: Method,
    /// Without the context path. A last segment `*` stands for any rest.
    pub path: &'static str,
    /// The parameter and value that choose this route over the plain one.
    pub when: Option<(&'static str, &'static str)>,
    pub handler: Handler,
    /// Whether it is reached without credentials. Its caller may then do nothing.
    pub is_open: bool,
}

/// Routes that report errors alike.
pub type Table = (Dialect, &'static [Route]);

/// `route!(GET "/path" => handler)` or `route!(GET "/path" if "show" = "all" => handler)`, where the handler is an
/// `async fn(&App, &Call) -> Result<Response>`. `route!(open POST ...)` needs no credentials.
macro_rules! route {
    (open $($route:tt)*) => { $crate::api::http::router::route!(@open true, $($route)*) };
    ($method:ident $($rest:tt)*) => { $crate::api::http::router::route!(@open false, $method $($rest)*) };
    (@open $is_open:literal, $method:ident $path:literal $(if $name:literal = $value:literal)? => $handler:expr) => {
        $crate::api::http::router::Route {
            method: ::http::Method::$method,
            path: $path,
            when: $crate::api::http::router::route!(@when $($name, $value)?),
            handler: |app, call| Box::pin($handler(app, call)),
            is_open: $is_open,
        }
    };
    (@when) => { None };
    (@when $name:literal, $value:literal) => { Some(($name, $value)) };
}
pub(super) use route;

pub struct Routes {
    pub dialect: Dialect,
    /// Those with a condition come first.
    routes: Vec<&'static Route>,
    latencies: Vec<(&'static Method, &'static Histogram)>,
}

pub struct Router {
    exact: Map<&'static str, Routes>,
    by_prefix: Vec<(&'static str, Routes)>,
}

impl Router {
    pub fn new(tables: &[Table]) -> Self {
        let mut exact = Map::<_, Routes>::default();
        for &(dialect, routes) in tables {
            for route in routes {
                let at_path = exact.entry(route.path).or_insert(Routes {
                    dialect,
                    routes: Vec::new(),
                    latencies: Vec::new(),
                });
                let latency = metrics::HTTP_REQUESTS.series((route.method.as_str(), route.path));
                at_path.latencies.push((&route.method, latency));
                at_path.routes.push(route);
                at_path.routes.sort_by_key(|route| route.when.is_none());
            }
        }
        let open_ended = exact.extract_if(|path, _| path.ends_with("/*"));
        let by_prefix =
            open_ended.map(|(path, routes)| (path.trim_end_matches('*'), routes)).collect();
        Self { exact, by_prefix }
    }

    pub fn at(&self, path: &str) -> Option<&Routes> {
        let by_prefix = || {
            self.by_prefix
                .iter()
                .find(|(prefix, _)| path.starts_with(prefix))
                .map(|(_, routes)| routes)
        };
        self.exact.get(path).or_else(by_prefix)
    }
}

impl Routes {
    /// Times a request until the result is dropped.
    pub fn time(&self, method: &Method) -> Option<Timer<'static>> {
        self.latencies.iter().find(|(known, _)| *known == method).map(|(_, latency)| latency.time())
    }

    pub fn choose(&self, call: &Call) -> Option<&'static Route> {
        let holds = |(name, value): (&str, &str)| {
            call.params.text(name).is_ok_and(|given| given.eq_ignore_ascii_case(value))
        };
        self.routes
            .iter()
            .copied()
            .find(|route| route.method == call.head.method && route.when.is_none_or(holds))
    }
}

/// The one form of a path that routes are matched against: no context path and no final slash. Empty if it is outside
/// the context path.
pub fn normalise(path: &str) -> &str {
    path.strip_prefix(CONTEXT_PATH).unwrap_or_default().trim_end_matches('/')
}
