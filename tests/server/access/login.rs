//! Logins, tokens and the first administrator.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use nacos_sdk::api::config::ConfigServiceBuilder;
use nacos_sdk::api::naming::NamingServiceBuilder;

use super::*;
use crate::support::sdk::{self, Heard};
use crate::support::{eventually, nacre};

#[tokio::test]
async fn credentials_are_taken_wherever_a_client_puts_them() {
    let server = start().await;
    let admin = User::admin(&server).await;
    admin.publish("a", "text").await;
    for path in ["/v1/auth/login", "/v1/auth/users/login", "/v3/auth/user/login"] {
        let login = request("POST", path, &[("username", "nacos")]);
        let reply = login.form(&[("password", ADMIN_PASSWORD)]).send(&server).await;
        let (json, bearer) = (reply.json(), reply.headers["authorization"].to_str().unwrap());
        assert_eq!([&json["tokenTtl"], &json["globalAdmin"]], [&json!(18_000), &json!(true)]);
        assert_eq!(bearer.strip_prefix("Bearer "), json["accessToken"].as_str());
    }

    let get = |more: &Fields| request("GET", CONFIGS, &[&config("a")[..], more].concat());
    let basic = BASE64_STANDARD.encode(format!("nacos:{ADMIN_PASSWORD}"));
    for request in [
        get(&[("accessToken", &admin.token)]),
        get(&[]).form(&[("accessToken", &admin.token)]),
        get(&[]).header("accesstoken", &admin.token),
        get(&[]).header("authorization", &format!("Bearer {}", admin.token)),
        get(&[]).header("authorization", &format!("Basic {basic}")),
        get(&[("username", "nacos"), ("password", ADMIN_PASSWORD)]),
    ] {
        assert_eq!(request.header("host", "any.example").send(&server).await.text(), "text");
    }
    for (request, cause) in [
        (get(&[]).header("user-agent", "Nacos-Server"), "user not found!"),
        (get(&[("username", "nacos"), ("password", "nacos")]), "user not found!"),
        (get(&[("accessToken", "AUTH_DISABLED")]), "token invalid!"),
        (get(&[("accessToken", &admin.token.replacen('A', "B", 1))]), "token invalid!"),
        (login("stranger", ADMIN_PASSWORD), "user not found!"),
    ] {
        assert_refused(&request.send(&server).await, 403, cause);
    }
}

#[tokio::test]
async fn a_token_outlives_a_crash_but_not_its_time_and_fits_no_other_server() {
    let mut server = start().await;
    let token = User::admin(&server).await.add("app", &[("*", "rw")]).await.token;
    server.restart().await;
    assert_eq!(User { server: &server, token }.publish("a", "text").await.status, 200);

    let other = start_with(&[("NACRE_TOKEN_TTL", "1s")]).await;
    let foreign = User { server: &other, token: User::admin(&server).await.token };
    assert_refused(&foreign.get("a").await, 403, "token invalid!");
    let admin = User::admin(&other).await;
    let expired = async || admin.get("a").await.text().contains("token expired!").then_some(());
    eventually("the token's expiry", expired).await;
}

#[tokio::test]
async fn the_first_password_is_random_and_the_data_folder_can_reset_it() {
    let mut server = Server::start_with(&[("NACRE_AUTH", "on")]).await;
    let file = server.data_dir().join("admin-password");
    let read = || std::fs::read_to_string(&file).unwrap().trim().to_owned();
    let first = read();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    server.restart().await;
    let admin = User::log_in(&server, "nacos", &first).await;
    let again = request("POST", "/v1/auth/users/admin", &[("password", "mine")]);
    assert_eq!(again.send(&server).await.json()["code"], 409);

    let request = server.data_dir().join("reset-admin-password");
    std::fs::write(&request, "").unwrap();
    eventually("the reset", async || (!request.exists()).then_some(())).await;
    assert_refused(&admin.get("a").await, 403, "token invalid!");
    assert_eq!(login("nacos", &first).send(&server).await.status, 403);
    User::log_in(&server, "nacos", &read()).await.ok("GET", USERS, &[]).await;
    assert!(!server.log().contains(&first) && !server.log().contains(&read()));
}

#[tokio::test]
async fn accounts_can_be_prepared_before_authentication_is_turned_on() {
    let mut server = Server::start().await;
    let made = Request::new("POST", "/v3/auth/user/admin").send(&server).await.json();
    User::log_in(&server, "any", "thing").await.add("app", &[("*", "w")]).await;
    server.variables.push(("NACRE_AUTH".into(), "on".into()));
    server.restart().await;
    User::log_in(&server, "nacos", made["data"]["password"].as_str().unwrap()).await;
    let app = User::log_in(&server, "app", &password_of("app")).await;
    assert_eq!((app.publish("a", "text").await.status, app.get("a").await.status), (200, 403));
}

#[tokio::test]
async fn a_guesser_is_held_back_and_the_owner_is_not() {
    let server = start_with(&[("NACRE_TRUSTED_PROXIES", "127.0.0.0/8")]).await;
    let from = |ip, password: &str| login("nacos", password).header("x-forwarded-for", ip);
    let guesses = (0..40).map(|n| Box::pin(from("127.9.9.1", &n.to_string()).send(&server)));
    let mut guesses = futures_util::stream::FuturesUnordered::from_iter(guesses);
    loop {
        let reply = futures_util::StreamExt::next(&mut guesses).await.expect("none was held back");
        if reply.status != 403 {
            break assert_refused(&reply, 503, "too many logins");
        }
    }
    assert_eq!(from("127.9.9.2", ADMIN_PASSWORD).send(&server).await.status, 200);

    // An application with an outdated password does not shut out its neighbour.
    let repeats = join_all((0..40).map(|_| from("127.9.9.2", "outdated").send(&server))).await;
    assert!(repeats.iter().all(|reply| reply.status == 403));
    assert_eq!(from("127.9.9.2", ADMIN_PASSWORD).send(&server).await.status, 200);
}

#[tokio::test]
async fn the_rust_sdk_logs_in() {
    let server = start().await;
    let admin = User::admin(&server).await;
    admin.add("app", &[("dev:G:config/app*", "rw"), ("dev:*:naming/*", "rw")]).await;
    let props =
        || sdk::props(&server, "dev").auth_username("app").auth_password(password_of("app"));
    let configs =
        ConfigServiceBuilder::new(props()).enable_auth_plugin_http().build().await.unwrap();
    let publish = |id: &str| configs.publish_config(id.into(), "G".into(), "text".into(), None);
    configs.publish_config("app.yml".into(), "G".into(), "first".into(), None).await.unwrap();
    let heard = Arc::new(Heard::<String>::default());
    configs.add_listener("app.yml".into(), "G".into(), heard.clone()).await.unwrap();
    assert!(publish("app.yml").await.unwrap());
    heard.ends_with("text".to_owned()).await;
    assert!(format!("{:?}", publish("other.yml").await).contains("authorization failed!"));

    let naming =
        NamingServiceBuilder::new(props()).enable_auth_plugin_http().build().await.unwrap();
    let heard = Arc::new(Heard::<Vec<i32>>::default());
    naming.subscribe("cart".into(), None, Vec::new(), heard.clone()).await.unwrap();
    naming.register_instance("cart".into(), None, sdk::instance(80)).await.unwrap();
    heard.ends_with(vec![80]).await;
}

#[tokio::test]
async fn a_command_logs_in() {
    let server = start().await;
    assert!(server.command("backup file @").await.failed().contains("--user"));
    assert!(server.command("backup file @ --user nacos").await.failed().contains("NACRE_PASSWORD"));
    let mut backup = nacre();
    backup.args(["backup", "file", "--user", "nacos", "--server", &server.address.to_string()]);
    let ran =
        backup.env("NACRE_PASSWORD", ADMIN_PASSWORD).current_dir(&server.dir).output().unwrap();
    assert!(ran.status.success(), "{ran:?}");

    let mut restored = Server::new(&[("NACRE_AUTH", "on")]);
    std::fs::copy(server.dir.path().join("file"), restored.dir.path().join("file")).unwrap();
    restored.command("restore file --data-dir data").await.ok();
    restored.restart().await;
    User { server: &restored, token: User::admin(&server).await.token }.ok("GET", USERS, &[]).await;
}

#[tokio::test]
async fn no_secret_reaches_a_log_an_error_or_a_metric() {
    let mut server = start_with(&[("NACRE_LOG_LEVEL", "debug")]).await;
    let admin = User::admin(&server).await;
    let app = admin.add("app", &[]).await;
    let (password, bad_token) = (password_of("app"), format!("{}x", app.token));
    let mut shown = String::new();
    for reply in [
        login("app", "mistyped-secret").send(&server).await,
        login(&password, "app").send(&server).await,
        request("GET", "/v1/nothing", &[("accessToken", &app.token)]).send(&server).await,
        request("GET", CONFIGS, &[("accessToken", &bad_token)]).send(&server).await,
        app.get("a").await,
        admin.call("POST", USERS, &[("username", "app"), ("password", &password)]).await,
        admin.call("POST", USERS, &[("username", "b"), ("passwordHash", &password)]).await,
        admin.ok("GET", USERS, &[]).await,
        admin.ok("GET", "/v3/admin/core/audit", &[("trail", "access")]).await,
        admin.ok("GET", "/actuator/prometheus", &[]).await,
    ] {
        shown += reply.text();
    }
    shown += &app.connect().await.call("ConfigQueryRequest", json!(7)).await.json.to_string();
    let tokens = [admin.token, app.token];
    server.stop().await;
    shown += &server.log();

    std::fs::write(server.dir.path().join("bad.toml"), "admin_password = mistyped-secret").unwrap();
    shown += &server.command("serve --config bad.toml").await.failed();
    assert!(shown.contains("a login failed") && shown.contains("bad.toml"));
    for secret in [ADMIN_PASSWORD, &password, "mistyped-secret", "$argon2", &tokens[0], &tokens[1]]
    {
        assert!(!shown.contains(secret), "{secret} is in {shown}");
    }
}
