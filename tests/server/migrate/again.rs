//! Running it again, after either side has changed.

use super::*;

#[tokio::test]
async fn it_catches_up_without_repeating_history_also_after_a_restart() {
    let (mut server, nacos) = pair().await;
    nacos.data.lock().publish("app", "1", "ann");
    nacos.data.lock().publish("app", "2", "ann");
    let planned = lines(0, &["added namespace dev", "added config app"]);
    assert_eq!(report(&server, &nacos, "--dry-run").await, planned);
    assert_eq!(json(&server, "config list").await, json!([]));
    for _ in 0..2 {
        assert_eq!(report(&server, &nacos, "").await, lines(0, &[]));
    }
    server.restart().await;
    for contents in [["3", "4"], ["5", "4"]] {
        contents.iter().for_each(|content| nacos.data.lock().publish("app", content, "bob"));
        assert_eq!(report(&server, &nacos, "").await, lines(0, &["updated config app"]));
    }
    // Nacos records even a publish that changes nothing.
    nacos.data.lock().publish("app", "4", "cat");
    assert_eq!(report(&server, &nacos, "").await, lines(0, &[]));
    let expected = [
        "created ann 1",
        "updated ann 2",
        "updated bob 3",
        "updated bob 4",
        "updated bob 5",
        "updated bob 4",
    ];
    assert_eq!(history(&server, "app").await, expected);
}

#[tokio::test]
async fn what_was_changed_here_stays_unless_told_otherwise() {
    let (server, nacos) = pair().await;
    ["both", "deleted", "first", "here"]
        .iter()
        .for_each(|id| nacos.data.lock().publish(id, "old", "ann"));
    nacos.data.lock().instances = vec![instance(1, false)];
    put(&server, "first", "ours").await;
    assert_eq!(report(&server, &nacos, "").await, lines(1, &["conflict config first"]));

    nacos.data.lock().publish("both", "theirs", "ann");
    put(&server, "both", "ours").await;
    put(&server, "here", "ours").await;
    server.command("config rm deleted @").await.ok();
    server.command("instance rm db 127.0.0.1:1 -n dev -g G @").await.ok();
    let left = [
        "kept config deleted",
        "kept config here",
        "kept instance dev/G/db 127.0.0.1:1",
        "conflict config both",
        "conflict config first",
    ];
    assert_eq!(report(&server, &nacos, "--prune").await, lines(1, &left));
    for id in ["both", "first", "here"] {
        assert_eq!(get(&server, id).await, "ours");
    }
    assert_eq!(report(&server, &nacos, "--overwrite").await.0, 0);
    assert_eq!(
        history(&server, "both").await,
        ["created ann old", "updated  ours", "updated ann theirs"]
    );
    assert_eq!(get(&server, "deleted").await, "old");
    assert_eq!(report(&server, &nacos, "").await, lines(0, &[]));
}

#[tokio::test]
async fn prune_deletes_only_untouched_copies_that_the_source_surely_lacks() {
    let (server, nacos) = pair().await;
    let other = Nacos::start(Generation::One).await;
    other.data.lock().publish("others", "x", "ann");
    ["edited", "gone", "tried", "unread"]
        .iter()
        .for_each(|id| nacos.data.lock().publish(id, "x", "ann"));
    nacos.data.lock().publish_gray("unread", "tag_blue", "y");
    nacos.data.lock().instances = vec![instance(1, false)];
    for source in [&other, &nacos] {
        assert_eq!(report(&server, source, "").await, lines(0, &[]));
    }
    put(&server, "edited", "ours").await;
    put(&server, "own", "ours").await;
    put(&server, "tried --gray-tag ours", "ours").await;
    ["edited", "gone", "tried"].iter().for_each(|id| nacos.data.lock().delete(id, "ann"));
    nacos.data.lock().instances.clear();
    nacos.data.lock().records.clear();
    let gone = ["config gone", "service dev/G/db", "instance dev/G/db 127.0.0.1:1"];
    let all = |verdict: &str| gone.map(|it| format!("{verdict} {it}"));
    let kept = ["edited", "tried"].map(|id| format!("kept config {id}"));
    let mut listed = [&kept[..], &all("kept")].concat();
    listed.swap(1, 2);
    assert_eq!(report(&server, &nacos, "").await, (0, listed));

    nacos.meddle(|_, route, _| route.contains("history").then(|| (400, "no".to_owned())));
    let failed = ["failed config unread".to_owned()];
    assert_eq!(
        report(&server, &nacos, "--prune").await,
        (1, [&all("removed")[..], &kept, &failed].concat())
    );
    nacos.meddle(|_, route, _| (route == "/v1/cs/configs").then(|| (200, "{}".to_owned())));
    let unlisted = lines(1, &["failed config dev/*", "failed config public/*"]);
    assert_eq!(report(&server, &nacos, "--prune --overwrite").await, unlisted);
    let left = json(&server, "config list").await;
    let left = Vec::from_iter(left.as_array().unwrap().iter().map(|it| &it["data_id"]));
    assert_eq!(left, ["edited", "others", "own", "tried", "unread"]);
    assert_eq!(json(&server, "config gray list").await[1]["gray"]["name"], "tag_blue");
}
