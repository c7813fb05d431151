use super::*;

#[tokio::test]
async fn a_folder_is_shown_and_then_applied() {
    let server = Server::start().await;
    put(&server, "a.yaml --group G --description kept", "size: 1\n").await;
    put(&server, "other --group G", "stays").await;
    write(&server, "repo/G/a.yaml", "size: 2\n");
    write(&server, "repo/H/b.json", "{}\n");
    for litter in ["README.md", ".git/HEAD", "G/.DS_Store", "G/a.yaml~"] {
        write(&server, &format!("repo/{litter}"), "x");
    }

    let dry = server.command("config apply repo --dry-run @").await;
    assert_holds(&dry.err, "README.md\" is left out");
    assert_holds(&dry.ok(), "+++ repo/G/a.yaml\n@@ -1 +1 @@\n-size: 1\n+size: 2\n");
    assert_eq!(get(&server, "a.yaml --group G").await, "size: 1\n");

    assert_holds(&server.command("config apply repo @").await.ok(), "1 added, 1 changed, 0 unch");
    let changed = json(&server, "config get a.yaml --group G").await;
    assert_eq!([&changed["content"], &changed["description"]], ["size: 2\n", "kept"]);
    assert_eq!(json(&server, "config list").await.as_array().unwrap().len(), 3);
    assert_eq!(json(&server, "config apply repo").await["unchanged"], 2);
    assert_eq!(json(&server, "config apply repo --group H").await["unchanged"], 1);
}

#[tokio::test]
async fn every_problem_is_named_and_nothing_is_applied() {
    let server = Server::start().await;
    write(&server, "repo/G/good.yaml", "a: 1\n");
    write(&server, "repo/G/broken.yaml", "a: [1\nb: 2\n");
    write(&server, "repo/G/a copy.yaml", "a: 1\n");
    write(&server, "repo/G/deep/er.yaml", "a: 1\n");
    write(&server, "outside", "private");
    std::os::unix::fs::symlink("../../outside", server.dir.path().join("repo/G/link")).unwrap();
    let error = server.command("config apply repo @").await.failed();
    for cause in [
        "broken.yaml is not valid yaml: line",
        "a copy.yaml: 'dataId' holds ' '",
        "deep: this is no file",
        "link: a link leads out",
    ] {
        assert_holds(&error, cause);
    }
    assert_fails(&server, "config apply repo --group NONE", "holds no <group>/<dataId>").await;
    assert_eq!(json(&server, "config list").await, serde_json::json!([]));
}
