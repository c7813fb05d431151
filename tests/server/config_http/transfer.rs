//! Export, import and clone.

use std::io::{Cursor, Write};

use super::*;

const IMPORT: &str = "/v3/admin/cs/config/import";
const ATTRIBUTES: [(&str, &str); 8] = [
    ("type", "json"),
    ("appName", "商店"),
    ("desc", "a=1: 100%41\r\n# 'b'"),
    ("configTags", "x,y"),
    ("use", "null"),
    ("effect", "0123"),
    ("schema", "{\n  \"a\": 1\n}"),
    ("encryptedDataKey", "a2V5=="),
];
const CONTENT: &str = "\u{feff}x=🦀\r\n\n";

pub fn zip(files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        zip.start_file(name.as_ref(), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_ref()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn names(archive: &[u8]) -> Vec<String> {
    let zip = zip::ZipArchive::new(Cursor::new(archive)).unwrap();
    zip.file_names().map(|name| name.unwrap().into_owned()).collect()
}

async fn upload(server: &Server, path: &str, more: &Fields<'_>, file: &[u8]) -> Reply {
    request("POST", path, &[more, &[("import", "true")]].concat()).upload(file).send(server).await
}

async fn import(server: &Server, more: &Fields<'_>, file: &[u8]) -> Value {
    data(upload(server, CONFIGS, more, file).await)
}

async fn assert_copied(server: &Server, data_id: &str, namespace: &str) {
    let copy = detail(server, data_id, &[("namespaceId", namespace)]).await;
    assert_eq!(copy["content"], CONTENT);
    for (name, value) in ATTRIBUTES {
        assert_eq!(copy[name], value, "{name} in {namespace}");
    }
}

#[tokio::test]
async fn an_export_in_either_layout_keeps_every_attribute() {
    let server = Server::start().await;
    publish_with(&server, "db.prod.yml", CONTENT, &ATTRIBUTES).await;
    publish(&server, "true", "a").await;
    for (path, flag, metadata, target, importer) in [
        (CONFIGS, "export", ".meta.yml", "one", CONFIGS),
        (CONFIGS, "exportV2", ".metadata.yml", "two", CONFIGS),
        ("/v3/admin/cs/config/export", "none", ".metadata.yml", "three", IMPORT),
    ] {
        let reply = call(&server, "GET", path, &[(flag, "true"), ("ids", "")]).await;
        assert!(
            reply.headers["content-disposition"]
                .to_str()
                .unwrap()
                .contains("nacos_config_export_2")
        );
        assert_eq!(names(&reply.body), ["G/db.prod.yml", "G/true", metadata]);
        let field = if importer == IMPORT { "namespaceId" } else { "namespace" };
        assert_eq!(
            data(upload(&server, importer, &[(field, target)], &reply.body).await)["succCount"],
            2
        );
        assert_copied(&server, "db.prod.yml", target).await;
    }

    let export = async |field| call(&server, "GET", CONFIGS, &[("exportV2", "true"), field]).await;
    let id = detail(&server, "true", &[]).await["id"].take();
    assert_eq!(
        names(&export(("ids", id.as_str().unwrap())).await.body),
        ["G/true", ".metadata.yml"]
    );
    assert_eq!(names(&export(("dataId", "db*")).await.body), ["G/db.prod.yml", ".metadata.yml"]);
    assert_refused(&export(("ids", "999")).await, 404, "config 999");
    publish_with(&server, "a", "a", &[("group", "..")]).await;
    assert_refused(&export(("ids", "")).await, 400, "cannot be a path");
}

#[tokio::test]
async fn an_archive_repacked_by_hand_imports_like_the_original() {
    let server = Server::start().await;
    let layouts = [
        (
            ".metadata.yml",
            "\u{feff}metadata:\r\n- {group: G, dataId: a.yml, type: yaml, appName: shop, desc: null}\r\n- {group: H, dataId: 7}\r\n",
        ),
        (".meta.yml", "\u{feff}G.a~yml.app = shop\n\n"),
        (".DS_Store", ""),
    ];
    let mut number = 0;
    for (metadata_name, metadata) in layouts {
        for (folder, separator) in
            [("", "/"), ("./", "/"), ("导出 (1)/", "/"), ("tmp/export/", "\\")]
        {
            let files = [
                (format!("__MACOSX/{folder}._{metadata_name}"), "\0"),
                (format!("__MACOSX/{folder}G/._a.yml"), "\0"),
                (format!("{folder}G/"), ""),
                (format!("{folder}G/.DS_Store"), "\0"),
                (format!("{folder}G/a.yml"), CONTENT),
                (format!("{folder}H/7"), "7"),
                (format!("{folder}{metadata_name}"), metadata),
            ];
            let files = files.map(|(name, text)| (name.replace('/', separator), text));
            number += 1;
            let namespace = [("namespaceId", &*number.to_string())];
            let report = import(&server, &namespace, &zip(&files)).await;
            assert_eq!(
                (&report["succCount"], &report["unrecognizedData"]),
                (&json!(2), &Value::Null),
                "{files:?}"
            );
            let app = if metadata.is_empty() { "" } else { "shop" };
            let read = detail(&server, "a.yml", &namespace).await;
            assert_eq!(
                [&read["content"], &read["type"], &read["appName"], &read["desc"]],
                [CONTENT, "yaml", app, ""]
            );
        }
    }
}

#[tokio::test]
async fn each_refused_entry_is_reported_and_the_rest_goes_in() {
    let server = Server::start_with(&[("NACRE_MAX_CONFIG_SIZE", "1000")]).await;
    let items = ["good", "latin", "empty", "large", "lost"]
        .map(|id| format!("- {{group: G, dataId: {id}}}\n"));
    let metadata =
        format!("metadata:\n{}- {{group: G, dataId: typo, type: yaml.}}", items.concat());
    let files: [(_, &[u8]); 12] = [
        (".metadata.yml", metadata.as_bytes()),
        ("G/good", b"a"),
        ("G\\good", b"b"),
        ("G/latin", b"\xe9"),
        ("G/empty", b""),
        ("G/large", &[b'x'; 1001]),
        ("G/added", b"a"),
        ("G/typo", b"a"),
        ("G/a b", b"a"),
        ("G/sub/deep", b"a"),
        ("../out", b"a"),
        ("README", b"a"),
    ];
    let report = import(&server, &[], &zip(&files)).await;
    let refused = [
        "G\\good",
        "G/latin",
        "G/added",
        "G/typo",
        "G/a b",
        "G/sub/deep",
        "../out",
        "README",
        "G/lost",
    ];
    assert_eq!(column(&report["unrecognizedData"], "itemName"), refused);
    assert_eq!(report["unrecognizedData"][1]["reason"], "it is not UTF-8 text");
    assert_eq!(column(&report["failData"], "dataId"), ["empty", "large"]);
    assert_eq!([&report["succCount"], &report["unrecognizedCount"]], [1, 9]);
    assert_eq!(get(&server, "good").await.unwrap(), "a");
}

#[tokio::test]
async fn an_unusable_archive_changes_nothing() {
    let server = Server::start().await;
    let with = |name, metadata| zip(&[("G/a", "a"), (name, metadata)]);
    let mut doubled = with("G/b", "b");
    while let Some(at) = doubled.windows(3).position(|name| name == b"G/b") {
        doubled[at + 2] = b'a';
    }
    for (file, code, cause) in [
        (doubled, 100_004, "two entries of the same name"),
        (b"not a zip".to_vec(), 100_004, "is not a readable ZIP"),
        (zip(&[("G/", "")]), 100_005, "holds no config"),
        (with(".metadata.yml", "metadata: ["), 100_002, ".metadata.yml cannot be read"),
        (with(".metadata.yml", "metadata:\n- {dataId: a}"), 100_002, "of item 1"),
        (with(".meta.yml", "G.a.app=x\nwhat"), 100_002, "has line 2"),
    ] {
        let reply = upload(&server, CONFIGS, &[], &file).await;
        assert_refused(&reply, 200, cause);
        assert_eq!(reply.json()["code"], code);
        assert_refused(&upload(&server, IMPORT, &[], &file).await, 400, cause);
    }
    let merge = upload(&server, CONFIGS, &[("policy", "MERGE")], &with("G/b", "b")).await;
    assert_refused(&merge, 400, "'policy' must be");
    assert_refused(&call(&server, "POST", IMPORT, &[]).await, 400, "'file' must be a part");
    assert_eq!(get(&server, "a").await, None);
}

#[tokio::test]
async fn the_policy_decides_a_conflict_and_a_preview_foretells_it() {
    let server = Server::start().await;
    let file = zip(&[("G/c", "new"), ("G/b", "new"), ("G/a", "new")]);
    for (policy, counts, failed, contents) in [
        ("ABORT", [1, 1], Some("b"), [Some("new"), Some("old"), None]),
        ("SKIP", [2, 1], None, [Some("new"), Some("old"), Some("new")]),
        ("OVERWRITE", [3, 0], None, [Some("new"); 3]),
    ] {
        let tenant = [("tenant", policy)];
        publish_with(&server, "b", "old", &[tenant[0], ("desc", "kept")]).await;
        let preview =
            import(&server, &[tenant[0], ("policy", policy), ("preview", "true")], &file).await;
        assert_eq!(get_with(&server, "a", &tenant).await, None);
        let report = import(&server, &[tenant[0], ("policy", policy)], &file).await;
        assert_eq!(report, preview);
        assert_eq!([&report["succCount"], &report["skipCount"]], counts);
        assert_eq!(report["failData"][0]["dataId"].as_str(), failed);
        for (data_id, content) in ["a", "b", "c"].into_iter().zip(contents) {
            assert_eq!(get_with(&server, data_id, &tenant).await.as_deref(), content);
        }
        assert_eq!(detail(&server, "b", &tenant).await["desc"], "kept");
    }
}

#[tokio::test]
async fn a_clone_keeps_every_attribute() {
    let server = Server::start().await;
    publish_with(&server, "a", CONTENT, &ATTRIBUTES).await;
    let id = detail(&server, "a", &[]).await["id"].take();
    let v1 = async |body| {
        post_json(&server, CONFIGS, &[("clone", "true"), ("tenant", "dev")], body).await
    };
    let report = data(v1(json!([{ "cfgId": id, "group": "" }, { "cfgId": 999 }])).await);
    assert_eq!([&report["succCount"], &report["unrecognizedCount"]], [1, 1]);
    assert_copied(&server, "a", "dev").await;
    assert_eq!(data(v1(json!([{ "cfgId": id }])).await)["failData"][0]["dataId"], "a");
    assert_eq!(v1(json!([])).await.json()["code"], 100_006);
    assert_refused(&v1(json!([{ "cfgId": id, "dataId": "a b" }])).await, 400, "'dataId' holds");
    assert_refused(&v1(json!({})).await, 400, "'body' cannot be read");

    let renamed = json!([{ "configId": id, "targetDataId": "b", "targetGroupName": "G" }]);
    data(
        post_json(&server, "/v3/admin/cs/config/clone", &[("namespaceId", "public")], renamed)
            .await,
    );
    assert_copied(&server, "b", "public").await;
}
