//! What the typed API does that no command shows.

use nacre::wire::typed::configs_client::ConfigsClient;
use nacre::wire::typed::gray::Rule;
use nacre::wire::typed::watch_configs_request::Watched;
use nacre::wire::typed::*;
use tonic::transport::Channel;
use tonic::{Code, Streaming};

use super::{Server, assert_fails, get, put, within};

async fn connect(server: &Server) -> ConfigsClient<Channel> {
    let channel = Channel::from_shared(format!("http://{}", server.grpc_address())).unwrap();
    ConfigsClient::new(channel.connect().await.unwrap())
}

fn key(data_id: &str) -> Option<ConfigKey> {
    Some(ConfigKey { data_id: data_id.into(), ..Default::default() })
}

fn publish(data_id: &str, content: &str) -> PublishRequest {
    PublishRequest { key: key(data_id), content: content.into(), ..Default::default() }
}

async fn next(watch: &mut Streaming<Config>) -> Config {
    within("a version", watch.message()).await.unwrap().unwrap()
}

#[tokio::test]
async fn one_failed_condition_stops_the_whole_step() {
    let server = Server::start().await;
    let mut client = connect(&server).await;
    put(&server, "old", "0").await;
    let step = |expected_revision| ApplyRequest {
        publish: vec![publish("a", "1"), publish("b", "2")],
        remove: vec![RemoveConfigRequest { key: key("old"), expected_revision }],
    };
    assert_eq!(client.apply(step(Some(99))).await.unwrap_err().code(), Code::Aborted);
    assert_fails(&server, "config get a", "does not exist").await;
    assert!(client.apply(step(None)).await.unwrap().get_ref().changed);
    assert_eq!([get(&server, "a").await, get(&server, "b").await], ["1", "2"]);
    assert_fails(&server, "config get old", "does not exist").await;
}

#[tokio::test]
async fn a_watch_ends_on_the_version_that_is_meant_for_it() {
    let server = Server::start().await;
    let mut client = connect(&server).await;
    client.publish(publish("app", "main")).await.unwrap();
    let labels = [("zone".to_owned(), "east".to_owned())].into();
    let audience = Some(Audience { tag: "blue".into(), labels, ..Default::default() });
    let request = |md5| WatchConfigsRequest {
        configs: vec![Watched { key: key("app"), md5 }],
        audience: audience.clone(),
        main: false,
    };
    let mut watch = client.watch(request(String::new())).await.unwrap().into_inner();
    let held = next(&mut watch).await.version.unwrap().md5;
    // It holds the main version already, so the first that it hears of is a gray one.
    let mut watch = client.watch(request(held)).await.unwrap().into_inner();

    for (name, rule) in [
        ("beta", Rule::Addresses("127.0.0.1".into())),
        ("tag_blue", Rule::Tag("blue".into())),
        ("label_zone", Rule::Label("zone=east,west".into())),
    ] {
        let gray = Some(Gray { name: String::new(), rule: Some(rule) });
        client.publish(PublishRequest { gray, ..publish("app", name) }).await.unwrap();
        assert_eq!(next(&mut watch).await.content(), name);
        client.stop_gray(GrayRequest { key: key("app"), name: name.into() }).await.unwrap();
        assert_eq!(next(&mut watch).await.content(), "main");
    }
    let ruleless = PublishRequest { gray: Some(Gray::default()), ..publish("app", "trial") };
    assert_eq!(client.publish(ruleless).await.unwrap_err().code(), Code::InvalidArgument);
}
