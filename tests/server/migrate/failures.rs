//! Sources that misbehave, and mistakes in the command.

use super::*;

#[tokio::test]
async fn each_thing_that_cannot_be_copied_is_listed_and_the_rest_arrives() {
    let server = Server::start_with(&[("NACRE_MAX_CONFIG_SIZE", "1KiB")]).await;
    let nacos = Nacos::start(Generation::One).await;
    {
        let mut data = nacos.data.lock();
        for id in ["cipher", "edited", "bad\x1b[2J", "broken", "flaky", "good"] {
            data.publish(id, "x", "ann");
        }
        data.publish("large", &"x".repeat(2000), "ann");
        data.publish("larger", &"x".repeat(2 << 20), "ann");
        data.configs[0]["encryptedDataKey"] = "key".into();
        data.configs[..2].iter_mut().for_each(|config| config["content"] = "other".into());
    }
    let mut has_failed = false;
    nacos.meddle(move |_, _, params| match params.get("dataId")?.as_str() {
        "broken" => Some((200, "<html>".to_owned())),
        "flaky" if !std::mem::replace(&mut has_failed, true) => Some((503, String::new())),
        _ => None,
    });
    let ran = migrate(&server, nacos.address, "").await;
    for cause in [
        r"bad\u{1b}[2J: 'dataId'",
        "broken: the answer is not JSON",
        "cipher: the source decrypts it",
        "edited: the source's MD5 is not that of its content",
        "large: 'content' has 2000 bytes; the limit is 1024",
        "larger: it is far larger than max_config_size",
        "2 of its 8 configs have the same MD5",
    ] {
        assert!(ran.out.contains(cause), "no {cause:?} in {ran:?}");
    }
    assert!(ran.failed().contains("lists 6"));
    assert_eq!(get(&server, "flaky").await, "x");
}

#[tokio::test]
async fn a_change_during_the_run_is_found_and_the_token_is_renewed() {
    let (server, nacos) = pair().await;
    nacos.data.lock().token = Some("first".to_owned());
    nacos.data.lock().publish("app", "1", "ann");
    nacos.meddle(|data, route, _| {
        if route == "/v1/cs/history" && data.token.as_deref() == Some("first") {
            data.token = Some("second".to_owned());
            data.publish("app", "2", "bob");
            data.publish("new", "1", "bob");
        }
        if route == "/v1/auth/users" && data.records.len() == 3 {
            data.publish("app", "3", "cat");
        }
        None
    });
    let differing = lines(1, &["differs config app", "differs config new"]);
    assert_eq!(report(&server, &nacos, "--from-user nacos").await, differing);
    assert_eq!(
        report(&server, &nacos, "--from-user nacos").await,
        lines(0, &["updated config app"])
    );
    assert_eq!(history(&server, "app").await, ["created ann 1", "updated bob 2", "updated cat 3"]);
}

#[tokio::test]
async fn a_source_that_goes_down_ends_the_run_and_the_next_one_finishes() {
    let (server, nacos) = pair().await;
    (0..90).for_each(|n| nacos.data.lock().publish(&format!("c{n}"), "x", "ann"));
    nacos.meddle(|_, _, params| params.contains_key("show").then(|| (502, String::new())));
    let error = migrate(&server, nacos.address, "").await.failed();
    assert!(error.contains("safe to run again") && error.contains("502"), "{error}");
    nacos.data.lock().meddler = None;
    assert!(migrate(&server, nacos.address, "").await.ok().contains("90 of its 90"));
}

#[tokio::test]
async fn a_mistake_is_named() {
    let (server, nacos) = pair().await;
    let fails = async |words, cause| {
        let error = migrate(&server, nacos.address, words).await.failed();
        assert!(error.contains(cause) && !error.contains(PASSWORD), "{error}");
    };
    nacos.data.lock().token = Some("token".to_owned());
    fails("", "--from-user").await;
    nacos.meddle(|_, route, _| {
        route.ends_with("users/login").then(|| (403, "user not found!".to_owned()))
    });
    fails("--from-user ann", "the login as ann failed: user not found!").await;
    nacos.meddle(|_, _, _| Some((404, "<html>".to_owned())));
    fails("", "it is no Nacos").await;
    let closed = Server::new(&[]).address;
    assert!(migrate(&server, closed, "").await.failed().contains("cannot read from"));
    let ran = migrate(&server, format!("http://ann:secret@{closed}"), "").await;
    assert!(ran.code == Some(2) && ran.err.contains("NACRE_FROM_PASSWORD"), "{ran:?}");
}
