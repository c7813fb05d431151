//! What arrives from each kind of source.

use super::nacos::EPOCH_MS;
use super::*;
use crate::support::http::Request;

const AWKWARD: &str = "k: \"🦀+%&\"\r\n\n";

async fn everything_arrives_from(generation: Generation) {
    let variables = [("NACRE_AUTH", "on"), ("NACRE_ADMIN_PASSWORD", PASSWORD)];
    let (open, nacos) = (Server::start().await, Nacos::start(generation).await);
    {
        let mut data = nacos.data.lock();
        data.token = Some("token".to_owned());
        data.publish("app", "one", "ann");
        data.publish("app", "two", "bob");
        data.delete("app", "cat");
        data.publish("app", "three", "dan");
        data.publish("app", AWKWARD, "eve");
        data.publish_gray("app", "beta", "trial");
        data.publish_gray("app", "tag_blue", "blue");
        (0..7).for_each(|n| data.publish(&format!("more{n}"), "x", "ann"));
        data.instances = vec![instance(1, false), instance(2, true)];
        let hash = bcrypt::hash("old secret", 4).unwrap().replace("$2b$", "$2a$");
        data.users = ["nacos", "ann"].map(|it| json!({ "username": it, "password": hash })).into();
        data.roles = vec![
            json!({ "role": "ROLE_ADMIN", "username": "nacos" }),
            json!({ "role": "readers", "username": "ann" }),
        ];
        data.permissions = vec![json!({ "role": "readers", "resource": ":*:*", "action": "r" })];
    }
    let notes = lines(0, &["note instance dev/G/db 127.0.0.1:2", "note user nacos"]);
    assert_eq!(report(&open, &nacos, "--from-user nacos").await, notes);
    let expected = ["created ann one", "updated bob two", "deleted cat two", "created dan three"];
    let last = format!("updated eve {AWKWARD}");
    assert_eq!(history(&open, "app").await, [&expected[..], &[&last]].concat());
    let versions = json(&open, "config history app").await;
    let fields = |at: usize| {
        json!(["time_ms", "ip", "type", "description", "tags", "app"].map(|it| &versions[at][it]))
    };
    assert_eq!(
        fields(0),
        json!([EPOCH_MS + 5000, "127.0.0.7", "yaml", "about", ["a", "b"], "shop"])
    );
    assert_eq!(
        versions[4]["description"],
        if generation == Generation::One { "about" } else { "earlier" }
    );
    assert_eq!(json(&open, "config list").await.as_array().unwrap().len(), 8);
    assert_eq!(json(&open, "namespace list").await[1]["name"], "开发");

    let http = async |path: &str| Request::new("GET", path).send(&open).await;
    let key = "/v1/cs/configs?dataId=app&group=DEFAULT_GROUP";
    let beta = http(&format!("{key}&beta=true")).await.json()["data"].take();
    assert_eq!([&beta["content"], &beta["betaIps"]], ["trial", "127.0.0.8"]);
    let tagged = http(&format!("{key}&tag=blue")).await;
    assert_eq!(tagged.text() == "blue", generation > Generation::One);

    let service = http("/v1/ns/service?namespaceId=dev&serviceName=G@@db").await.json();
    let cluster = &service["clusters"][0];
    assert_eq!(
        json!([service["protectThreshold"], service["metadata"], service["selector"]["type"]]),
        json!([0.5, { "team": "a" }, "label"])
    );
    assert_eq!(
        json!([
            cluster["defaultCheckPort"],
            cluster["useIPPort4Check"],
            cluster["healthChecker"]["path"]
        ]),
        json!([9, false, "/up"])
    );
    let instances = json(&open, "service show db -n dev -g G").await["instances"].take();
    let fields = ["port", "weight", "enabled", "cluster", "metadata"].map(|it| &instances[0][it]);
    assert_eq!(
        json!([fields, instances[1]]),
        json!([[1, 2.5, false, "east", { "zone": "a" }], null])
    );

    let guarded = Server::start_with(&variables).await;
    assert_eq!(report(&guarded, &nacos, "--from-user nacos --user nacos").await, notes);
    let as_user = async |user: &str, method| {
        let path = format!("{key}&content=x&username={user}&password=old%20secret");
        Request::new(method, &path).send(&guarded).await.status
    };
    let statuses =
        [as_user("ann", "GET").await, as_user("ann", "POST").await, as_user("nacos", "GET").await];
    assert_eq!(statuses, [200, 403, 403]);
}

#[tokio::test]
async fn nacos_1() {
    everything_arrives_from(Generation::One).await;
}

#[tokio::test]
async fn nacos_2() {
    everything_arrives_from(Generation::Two).await;
}

#[tokio::test]
async fn nacos_3() {
    everything_arrives_from(Generation::Three).await;
}

#[tokio::test]
async fn another_nacre_is_copied_exactly() {
    let (from, to) = tokio::join!(Server::start(), Server::start());
    for (content, more) in
        [("a: 1", "desc=first"), (AWKWARD, "use=u&effect=e&schema=s&config_tags=t")]
    {
        let path = format!("/v1/cs/configs?dataId=app&group=DEFAULT_GROUP&type=yaml&{more}");
        assert_eq!(
            Request::new("POST", &path).form(&[("content", content)]).send(&from).await.status,
            200
        );
    }
    put(&from, "app --gray-label site=east", "a: 2").await;
    put(&from, "alone -n dev --gray-tag blue", "x").await;
    from.command("instance add db 127.0.0.1:1 @").await.ok();
    from.command_with_input("user add ann @", "secret").await.ok();

    let ran = migrate(&to, from.address, "").await;
    assert!(ran.out.contains("user ann: 'password' is withheld by the source"), "{ran:?}");
    ran.failed();
    to.command_with_input("user add ann @", "other").await.ok();
    let said = migrate(&to, format!("http://{}/nacos/#/login", from.address), "").await.ok();
    assert!(said.contains("1 of its 1 configs have the same MD5"), "{said}");

    for words in ["config history app", "config gray list", "config gray list -n dev"] {
        let [mut there, mut here] = [json(&from, words).await, json(&to, words).await];
        for version in [&mut there, &mut here].into_iter().flat_map(|it| it.as_array_mut().unwrap())
        {
            let own = ["revision", "note", if words.contains("gray") { "time_ms" } else { "" }];
            version.as_object_mut().unwrap().retain(|field, _| !own.contains(&&**field));
        }
        assert_eq!(here, there);
        assert_ne!(here, json!([]));
    }
    assert_eq!(json(&to, "service show db").await["instances"][0]["port"], 1);
}

#[tokio::test]
async fn the_console_of_rnacos_gives_history_and_users() {
    let (server, nacos) = pair().await;
    let hash = bcrypt::hash("x", 4).unwrap();
    nacos.meddle(move |_, route, params| {
        let is_default = params.get("tenant").is_some_and(String::is_empty);
        let data = match route.strip_prefix("/rnacos/api/console/v2")? {
            "/namespaces/list" => json!([{ "namespaceId": "" }, { "namespaceId": "dev" }]),
            "/config/list" if is_default => json!({ "totalCount": 1, "list": [{ "group": "DEFAULT_GROUP", "dataId": "app" }] }),
            "/config/info" => json!({ "value": "two", "configType": "toml", "desc": null }),
            "/config/history" => json!({ "totalCount": 2, "list": [
                { "id": 9, "content": "two", "opUser": "bob" }, { "id": 4, "content": "one", "opUser": "ann" },
            ] }),
            "/user/list" => json!({ "totalCount": 3, "list": [
                { "username": "admin", "roles": ["0"], "passwordHash": hash },
                { "username": "gone", "roles": ["1"], "passwordHash": hash, "enable": false },
                { "username": "ann", "roles": ["2"], "passwordHash": hash,
                  "namespacePrivilege": { "whitelistIsAll": true, "blacklist": [""] } },
            ] }),
            _ => json!({ "totalCount": 0, "list": [] }),
        };
        Some((200, json!({ "success": true, "code": null, "data": data }).to_string()))
    });
    for _ in 0..2 {
        assert_eq!(
            report(&server, &nacos, "").await,
            lines(0, &["note user admin", "note user gone"])
        );
        assert_eq!(history(&server, "app").await, ["created ann one", "updated bob two"]);
    }
    let permissions = json!([{ "resource": "dev:*:*", "action": "r" }]);
    let role = json!({ "role": "rnacos-ann", "users": ["ann"], "permissions": permissions });
    assert_eq!(json(&server, "role list").await, json!([role]));
}

#[tokio::test]
async fn history_that_has_expired_or_does_not_fit_costs_only_itself() {
    let server = Server::start_with(&[("NACRE_HISTORY_VERSIONS", "3")]).await;
    let nacos = Nacos::start(Generation::Two).await;
    {
        let mut data = nacos.data.lock();
        data.publish("none", "1", "ann");
        data.publish("some", "1", "ann");
        data.publish("some", "2", "bob");
        data.records.drain(..2);
        (1..=5).for_each(|n| data.publish("many", &n.to_string(), "ann"));
    }
    assert_eq!(report(&server, &nacos, "").await, lines(0, &["note config many"]));
    assert_eq!(history(&server, "none").await, ["created ann 1"]);
    assert_eq!(history(&server, "some").await, ["created  1", "updated bob 2"]);
    assert_eq!(history(&server, "many").await, ["created ann 3", "updated ann 4", "updated ann 5"]);
}

#[tokio::test]
async fn configs_that_old_clients_put_under_the_name_public_are_found() {
    let (server, nacos) = pair().await;
    ["equal", "twin"].iter().for_each(|id| nacos.data.lock().publish(id, "x", "ann"));
    nacos.meddle(|_, route, params| {
        let rows = [("hidden", "y"), ("equal", "x"), ("twin", "y")]
            .map(|(id, it)| json!({ "dataId": id, "group": "DEFAULT_GROUP", "content": it }));
        let answer = match (route, &**params.get("tenant")?) {
            ("/v1/cs/configs", "public") if params.contains_key("show") => rows[0].clone(),
            ("/v1/cs/configs", "public") if params.contains_key("search") => {
                json!({ "totalCount": 3, "pageItems": rows })
            }
            _ => return None,
        };
        Some((200, answer.to_string()))
    });
    assert_eq!(report(&server, &nacos, "").await, lines(1, &["failed config twin"]));
    assert_eq!([get(&server, "hidden").await, get(&server, "equal").await], ["y", "x"]);
}
