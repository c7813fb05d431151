//! Walks every route of the console, so that none can be left open, forged or made to show a user's text as markup.
//!
//! If a new one needs a parameter before it gets as far as asking for rights, add it to `FIELDS`.

use nacre::api::console::{ROUTES, Route};

use super::*;
use crate::support::{Cluster, eventually};

const OPEN: &[&str] = &["GET /login", "POST /login", "POST /logout", "POST /prefer"];
/// They only read, though they are no GET.
const READING_POSTS: &[&str] = &["/config/check", "/configs/export"];
const ADMIN_PAGES: &[&str] = &["/users", "/roles", "/audit", "/clients", "/cluster", "/storage"];
/// In everything that the walk's server holds, and in no request.
const HIDDEN: &str = "classified";
const MARKUP: &str = "<xss a=\"'>";

const FIELDS: &Fields = &[
    ("dataId", "known"),
    ("service", "known"),
    ("group", "G"),
    ("content", "overwritten"),
    ("base", "1"),
    ("revision", "1"),
    ("policy", "overwrite"),
    ("ip", "127.0.0.1"),
    ("port", "80"),
    ("weight", "2"),
    ("checker", "none"),
    ("name", "name"),
    ("user", "nacos"),
    ("role", "reader"),
    ("password", "tide-pool-8"),
    ("again", "tide-pool-8"),
    ("namespace", "public"),
    ("area", "config"),
    ("resource", "*"),
    ("rights", "rw"),
];

/// Returns the connection that holds the instances, and the id of the config `known`.
async fn seed(admin: &User<'_>) -> (Raw, String) {
    let (client, text) = (admin.connect().await, format!("{HIDDEN}{MARKUP}"));
    for name in ["known", HIDDEN] {
        let described =
            [("content", &*text), ("desc", &text), ("config_tags", &text), ("note", &text)];
        admin.ok("POST", CONFIGS, &[&config(name)[..], &described].concat()).await;
        let gray = [("content", &*text), ("grayRuleExp", "zone=<xss>"), ("grayName", "trial")];
        admin.ok("POST", CONFIGS, &[&config(name)[..], &gray].concat()).await;
        let instance = json!({ "ip": "127.0.0.1", "port": 80, "metadata": { MARKUP: text } });
        let body = json!({ "serviceName": name, "groupName": "G", "type": "registerInstance", "instance": instance });
        client.ok("InstanceRequest", body).await;
    }
    let namespace =
        [("customNamespaceId", HIDDEN), ("namespaceName", &text), ("namespaceDesc", &text)];
    admin.ok("POST", "/v1/console/namespaces", &namespace).await;
    admin.add(&text, &[]).await;
    let detail =
        admin.ok("GET", CONFIGS, &[&config("known")[..], &[("show", "all")]].concat()).await;
    (client, detail.json()["id"].to_string().replace('"', ""))
}

fn name(route: &Route) -> String {
    format!("{} {}", route.method, route.path)
}

fn bare_request(route: &Route, fields: &Fields) -> Request {
    let path = if route.path.is_empty() { "/".to_owned() } else { format!("/ui{}", route.path) };
    let gray: &Fields = if route.path.contains("/gray/") { &[("gray", "trial")] } else { &[] };
    let request = request(route.method.as_str(), &path, &[fields, gray].concat());
    match route.path {
        "/configs/import" => {
            request.body("application/zip", crate::config_http::zip(&[("G/known", "overwritten")]))
        }
        _ => request,
    }
}

fn with_cookie(user: &User, request: Request) -> Request {
    request.header("cookie", &format!("nacre_token_{}={}", user.server.address.port(), user.token))
}

async fn visit(user: &User<'_>, route: &Route, fields: &Fields<'_>) -> Reply {
    with_cookie(user, bare_request(route, fields))
        .header("x-nacre-console", "1")
        .send(user.server)
        .await
}

#[tokio::test]
async fn every_route_is_closed() {
    let server = start().await;
    let admin = User::admin(&server).await;
    let (_provider, id) = seed(&admin).await;
    let (reader, stranger) =
        (admin.add("reader", &[("*", "r")]).await, admin.add("idle", &[]).await);
    let nobody = User { server: &server, token: String::new() };
    let trails = async || [admin.audit(&[]).await, admin.audit(&[("trail", "access")]).await];
    let before = trails().await;
    let asking = [FIELDS, &[("ids", &id)]].concat();
    let confirmed = [&asking[..], &[("confirmed", "true")]].concat();

    let mut faults = Vec::new();
    for route in ROUTES.iter().filter(|route| !route.is_open) {
        let mut expect = |holds: bool, who: &str, reply: &Reply| {
            faults.extend((!holds).then(|| format!("{}, {who}: {reply:?}", name(route))));
        };
        let reply = visit(&nobody, route, &confirmed).await;
        let is_sent_to_log_in = reply.status == 303
            && reply.headers["location"].as_bytes().starts_with(b"/nacos/ui/login");
        expect(is_sent_to_log_in || reply.status == 401, "nobody", &reply);

        let reads = route.method == "GET" || READING_POSTS.contains(&route.path);
        let is_readers = reads && !ADMIN_PAGES.contains(&route.path);
        let reply = visit(&reader, route, &confirmed).await;
        expect(reply.status == if is_readers { 200 } else { 403 }, "a reader", &reply);

        for fields in [&confirmed[..], &asking, &[]] {
            let reply = visit(&stranger, route, fields).await;
            expect(!String::from_utf8_lossy(&reply.body).contains(HIDDEN), "a stranger", &reply);
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(Vec::from_iter(ROUTES.iter().filter(|route| route.is_open).map(name)), OPEN);
    assert_eq!(trails().await, before);
}

#[tokio::test]
async fn every_post_refuses_a_forgery_with_or_without_authentication() {
    for server in [start().await, Server::start_with(&[]).await] {
        let admin = User::admin(&server).await;
        for route in ROUTES.iter().filter(|route| route.method != "GET") {
            let request = || {
                with_cookie(
                    &admin,
                    bare_request(route, &[FIELDS, &[("confirmed", "true")]].concat()),
                )
            };
            let from_a_neighbour =
                request().header("x-nacre-console", "1").header("sec-fetch-site", "same-site");
            for forged in [request(), from_a_neighbour] {
                let reply = forged.send(&server).await;
                assert_eq!(reply.status, 403, "{}: {reply:?}", name(route));
            }
        }
    }
}

#[tokio::test]
async fn every_page_and_dialog_keeps_text_as_text() {
    let server = start().await;
    let admin = User::admin(&server).await;
    let (_provider, id) = seed(&admin).await;
    let searches = ["q", "tag", "target", "note"].map(|name| (name, MARKUP));
    let mut showing = 0;
    for route in ROUTES.iter().filter(|route| !route.is_open) {
        let fields = [FIELDS, &[("ids", &id)]].concat();
        for fields in [&fields[..], &[&searches[..], &fields].concat(), &[]] {
            let reply = visit(&admin, route, fields).await;
            let policy = reply.headers["content-security-policy"].to_str().unwrap();
            assert!(
                policy.starts_with("default-src 'none'") && !policy.contains("unsafe"),
                "{policy}"
            );
            if !reply.headers.contains_key("content-disposition") {
                assert!(
                    reply.status < 500 && !reply.text().contains("<xss"),
                    "{}: {reply:?}",
                    name(route)
                );
                showing += usize::from(reply.text().contains("&lt;xss"));
            }
        }
    }
    assert!(showing > 30, "only {showing} replies showed the text");
}

#[tokio::test]
async fn the_cookie_is_guarded_and_opens_only_the_console() {
    let server = start().await;
    let log_in = |next| {
        let fields = [("username", "nacos"), ("password", ADMIN_PASSWORD), ("next", next)];
        Request::new("POST", "/ui/login").form(&fields).header("x-nacre-console", "1")
    };
    let reply = log_in("/nacos/ui/audit?user=a").send(&server).await;
    let cookie = reply.headers["set-cookie"].to_str().unwrap();
    assert!(cookie.ends_with("; HttpOnly; SameSite=Lax"), "{cookie}");
    assert_eq!(reply.json()["to"], "/nacos/ui/audit?user=a");

    let pair = cookie.split(';').next().unwrap();
    let status =
        async |path| Request::new("GET", path).header("cookie", pair).send(&server).await.status;
    assert_eq!([status("/ui/audit").await, status("/v3/admin/core/audit").await], [200, 403]);

    let reply =
        log_in("//other.example/").header("origin", "https://nacre.example").send(&server).await;
    assert!(reply.headers["set-cookie"].to_str().unwrap().ends_with("; Secure"));
    assert_eq!(reply.json()["to"], "/nacos/");
}

#[tokio::test]
async fn every_node_shows_the_whole_cluster() {
    let mut cluster = Cluster::start_with(3, &[("NACRE_HEALTH_CHECK_INTERVAL", "50ms")]).await;
    let client = Raw::connect(&cluster[0]).await;
    client.subscribe("orders").await;
    let port = cluster[0].address.port().to_string();
    let instance =
        [("serviceName", "db"), ("ip", "127.0.0.1"), ("port", &port), ("ephemeral", "false")];
    assert_eq!(request("POST", "/v1/ns/instance", &instance).send(&cluster[0]).await.status, 200);

    let holder = format!("<td class=\"mono\">{}</td>", cluster[0].address);
    let pages = [
        ("/ui/clients", &*holder),
        ("/ui/service?service=db", " ms</td>"),
        ("/ui/cluster", "3 nodes. 1 more may fail"),
    ];
    for node in &cluster.nodes {
        for (path, text) in pages {
            let shows = async || {
                Request::new("GET", path).send(node).await.text().contains(text).then_some(())
            };
            eventually(text, shows).await;
        }
    }

    [1, 2].into_iter().for_each(|node| cluster.kill(node));
    let problems = eventually("the loss of the quorum, in Chinese", async || {
        let request = Request::new("GET", "/ui/cluster").header("accept-language", "zh");
        let page = request.send(&cluster[0]).await;
        let (list, _) = page.text().split_once("<li>无法写入")?.1.split_once("</ul>")?;
        list.contains("已宕机").then(|| list.to_owned())
    });
    let problems = problems.await;
    // Ids are hexadecimal, and the tags are all `li`.
    assert!(!problems.replace("li>", "").contains(|c| matches!(c, 'g'..='z')), "{problems}");
}

fn console_post(path: &str) -> Request {
    Request::new("POST", &format!("/ui{path}")).header("x-nacre-console", "1")
}

#[tokio::test]
async fn a_backup_larger_than_any_request_goes_down_and_up() {
    let mut server = Server::start_with(&[("NACRE_MAX_CONFIG_SIZE", "64KiB")]).await;
    let anyone = User { server: &server, token: String::new() };
    let mut rng = fastrand::Rng::with_seed(1);
    for number in 0..40 {
        let content = String::from_iter((0..60_000).map(|_| rng.alphanumeric()));
        let name = number.to_string();
        anyone.ok("POST", CONFIGS, &[&config(&name)[..], &[("content", &*content)]].concat()).await;
    }
    let file = console_post("/storage/backup").send(&server).await.body;
    anyone.ok("DELETE", CONFIGS, &config("17")).await;
    let upload = async |path: &str, file: &[u8]| {
        let request = console_post(path).header("accept-language", "zh");
        request.body("application/octet-stream", file.to_vec()).send(&server).await
    };
    let limit = nacre::model::Limits { config_bytes: 64 << 10, ..Default::default() };
    assert!(file.len() > limit.request_bytes());

    let refusal = upload("/storage/restore", &file[1..]).await.json();
    assert!(refusal["error"].as_str().unwrap().starts_with("“文件”无法恢复：备份"), "{refusal}");
    let preview = upload("/storage/restore", &file).await.json();
    let (_, plan) = preview["dialog"].as_str().unwrap().split_once(r#""plan" value=""#).unwrap();
    let done = upload(&format!("/storage/restore?plan={}", &plan[..32]), &file).await.json();
    assert_eq!(done["notice"], "恢复完成，共 1 项变更。");
    anyone.ok("GET", CONFIGS, &config("17")).await;

    server.variables.push(("NACRE_SCRUB_PERIOD".into(), "1s".into()));
    let time_of = async |server: &Server, label: &str| {
        let page = Request::new("GET", "/ui/storage").send(server).await;
        page.text().split_once(&format!("{label}</dt><dd><time")).map(|it| it.1[..36].to_owned())
    };
    let backed_up = time_of(&server, "Last backup asked for").await.unwrap();
    server.restart().await;
    eventually("a scrub", async || time_of(&server, "Last scrub").await).await;
    server.variables.pop();
    assert!(server.stop().await.success());
    server.restart().await;
    assert!(time_of(&server, "Last scrub").await.is_some());
    assert_eq!(time_of(&server, "Last backup asked for").await.unwrap(), backed_up);
}
