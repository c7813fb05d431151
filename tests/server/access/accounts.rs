//! The routes for users, roles and permissions.

use super::*;

#[tokio::test]
async fn grants_reach_down_to_names_and_count_at_once() {
    let server = start().await;
    let admin = User::admin(&server).await;
    let app = admin.add("app", &[(":G:config/app*", "r"), ("public:G:config/log", "w")]).await;
    let statuses = async |id| (app.publish(id, "text").await.status, app.get(id).await.status);
    assert_eq!(statuses("app.yml").await, (403, 404));
    assert_eq!(statuses("log").await, (200, 403));
    assert_refused(&app.get("db").await, 403, "no permission to read config public/G/db");

    admin.permission("DELETE", "app", "public:G:config/app*", "r").await;
    assert_eq!(statuses("app.yml").await, (403, 403));
    admin.ok("DELETE", ROLES, &[("role", "app"), ("username", "app")]).await;
    assert_eq!(statuses("log").await, (403, 403));
    admin.ok("POST", ROLES, &[("role", "app"), ("username", "app")]).await;
    assert_eq!(statuses("log").await, (200, 403));

    // A new role of the same name inherits nothing.
    admin.ok("DELETE", ROLES, &[("role", "app")]).await;
    admin.ok("POST", ROLES, &[("role", "app"), ("username", "app")]).await;
    assert_eq!(statuses("log").await, (403, 403));
}

#[tokio::test]
async fn lists_have_the_shapes_of_nacos() {
    let server = start().await;
    let admin = User::admin(&server).await;
    admin.add("ann", &[(":*:*", "rw")]).await;
    let added =
        admin.ok("POST", "/v3/auth/user", &[("username", "anton"), ("password", "p")]).await;
    assert_eq!(added.json(), json!({ "code": 0, "message": "success", "data": "create user ok!" }));
    let get = async |path, query: &Fields<'_>| admin.ok("GET", path, query).await.json();

    let query = [("search", "blur"), ("username", "an*"), ("pageNo", "2"), ("pageSize", "1")];
    let items = json!([{ "username": "anton", "password": "" }]);
    let page = json!({ "totalCount": 2, "pageNumber": 2, "pagesAvailable": 2, "pageItems": items });
    assert_eq!(get(USERS, &query).await, page);
    assert_eq!(get("/v3/auth/user/list", &query).await["data"], page);
    assert_eq!(get(USERS, &[("username", "an*")]).await["totalCount"], 0);
    assert_eq!(get("/v1/auth/users/search", &[("username", "nt")]).await, json!(["anton"]));
    assert_eq!(
        get("/v3/auth/role/search", &[("role", "ADM")]).await["data"],
        json!(["ROLE_ADMIN"])
    );
    assert_eq!(
        get(ROLES, &[("username", "ann")]).await["pageItems"],
        json!([{ "role": "ann", "username": "ann" }])
    );
    assert_eq!(
        get(PERMISSIONS, &[]).await["pageItems"],
        json!([{ "role": "ann", "resource": ":*:*", "action": "rw" }])
    );
}

#[tokio::test]
async fn a_change_that_makes_no_sense_is_refused() {
    let server = start().await;
    let admin = User::admin(&server).await;
    admin.add("ann", &[]).await;
    let grant =
        |role, resource, action| vec![("role", role), ("resource", resource), ("action", action)];
    for (method, path, query, cause) in [
        ("POST", USERS, vec![("username", "ann"), ("password", "p")], "already exists"),
        ("POST", USERS, vec![("username", "bob"), ("password", " ")], "'password' is required"),
        ("POST", USERS, vec![("username", "a\nb"), ("password", "p")], "control"),
        ("POST", USERS, vec![("username", "a:b"), ("password", "p")], "colon"),
        ("PUT", USERS, vec![("username", "bob"), ("newPassword", "p")], "does not exist"),
        ("DELETE", USERS, vec![("username", "nacos")], "administrator"),
        ("POST", ROLES, vec![("role", "ROLE_ADMIN"), ("username", "ann")], "fixed"),
        ("DELETE", ROLES, vec![("role", "ROLE_ADMIN")], "fixed"),
        ("POST", ROLES, vec![("role", "r"), ("username", "bob")], "does not exist"),
        ("POST", PERMISSIONS, grant("r", "*", "r"), "does not exist"),
        ("POST", PERMISSIONS, grant("ann", "dev", "r"), "must look like"),
        ("POST", PERMISSIONS, grant("ann", "*", "x"), "r, w or rw"),
    ] {
        assert_refused(&admin.call(method, path, &query).await, 400, cause);
    }
}

#[tokio::test]
async fn users_change_their_own_password_only() {
    let server = start().await;
    let ann = User::admin(&server).await.add("ann", &[("*", "rw")]).await;
    let change = |user| [("username", user), ("newPassword", " 新 p+&% ")];
    assert_refused(&ann.call("PUT", USERS, &change("nacos")).await, 403, "administrator");
    ann.ok("PUT", USERS, &change("ann")).await;
    assert_refused(&ann.get("a").await, 403, "token invalid!");
    assert_eq!(login("ann", &password_of("ann")).send(&server).await.status, 403);
    User::log_in(&server, "ann", " 新 p+&% ").await;
}

#[tokio::test]
async fn a_bcrypt_hash_from_nacos_is_accepted() {
    let server = start().await;
    let hash = bcrypt::hash_with_salt("moved", 4, [7; 16]).unwrap();
    let hash = hash.format_for_version(bcrypt::Version::TwoA);
    let admin = User::admin(&server).await;
    admin.ok("POST", USERS, &[("username", "old"), ("passwordHash", &hash)]).await;
    User::log_in(&server, "old", "moved").await;
    assert_eq!(login("old", &hash).send(&server).await.status, 403);
    let slow = [("username", "slow"), ("passwordHash", &hash.replace("$04$", "$31$"))];
    assert_refused(&admin.call("POST", USERS, &slow).await, 400, "cost");
}
