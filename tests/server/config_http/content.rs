//! Get, publish and delete.

use super::*;
use crate::support::raw::Raw;

#[tokio::test]
async fn content_crosses_protocols_byte_for_byte() {
    let server = Server::start().await;
    let sdk = Raw::connect(&server).await;
    let content = " x=🦀\r\n+%&%41\r\n\n";
    publish(&server, "a", content).await;
    assert_eq!(sdk.get("a").await.unwrap(), content);
    sdk.publish("b", content).await;
    for tenant in ["", "public"] {
        assert_eq!(get_with(&server, "b", &[("tenant", tenant)]).await.unwrap(), content);
    }
    for _ in 0..2 {
        remove(&server, "b").await;
    }
    assert_eq!(sdk.get("b").await, None);
    let missing = call(&server, "GET", CONFIGS, &named("b", &[])).await;
    assert_eq!((missing.status, missing.text()), (404, "config data not exist\n"));
}

#[tokio::test]
async fn headers_describe_the_content() {
    let server = Server::start().await;
    let more = [("content", "a"), ("type", "html"), ("encryptedDataKey", "a2V5")];
    assert_eq!(call(&server, "POST", CONFIGS, &named("a", &more)).await.text(), "true");
    let headers = call(&server, "GET", CONFIGS, &named("a", &[])).await.headers;
    assert_eq!(headers["content-type"], "text/plain;charset=UTF-8");
    assert_eq!(headers["config-type"], "html");
    assert_eq!(headers["content-md5"], MD5_OF_A);
    assert_eq!(headers["encrypted-data-key"], "a2V5");
    assert!(headers["last-modified"].to_str().unwrap().ends_with(" GMT"));
}

#[tokio::test]
async fn a_swap_needs_the_current_md5() {
    let server = Server::start().await;
    publish(&server, "a", "a").await;
    let swap = |content| {
        let query = named("a", &[("content", content)]);
        request("POST", CONFIGS, &query).header("casmd5", MD5_OF_A).send(&server)
    };
    assert_eq!(swap("b").await.text(), "true");
    assert_refused(&swap("c").await, 500, "Cas publish fail");
    let in_query = named("a", &[("content", "c"), ("casMd5", MD5_OF_A)]);
    assert_refused(&call(&server, "POST", CONFIGS, &in_query).await, 500, "Cas publish fail");
    assert_eq!(get(&server, "a").await.unwrap(), "b");
}

#[tokio::test]
async fn bad_input_is_named_and_changes_nothing() {
    let server = Server::start_with(&[("NACRE_MAX_CONFIG_SIZE", "100")]).await;
    publish(&server, "a", "a").await;
    let long = "x".repeat(129);
    for (field, value, cause) in [
        ("dataId", "", "'dataId' is required"),
        ("dataId", "a/b", "'dataId' holds '/'"),
        ("group", " ", "'group' is required"),
        ("tenant", "a.b", "'namespace' holds '.'"),
        ("content", " \n", "'content' is required"),
        ("content", &long, "the limit is 100"),
        ("desc", &long, "'desc' is longer"),
        ("config_tags", "1,2,3,4,5,6", "'config_tags' has more"),
    ] {
        let query = named("a", &[(field, value), ("content", "b")]);
        assert_refused(&call(&server, "POST", CONFIGS, &query).await, 400, cause);
    }
    let latin = Request::new("POST", "/v1/cs/configs?dataId=a&group=G&content=%E9");
    assert_refused(&latin.send(&server).await, 400, "'content' is not UTF-8");
    assert_eq!(get(&server, "a").await.unwrap(), "a");
}
