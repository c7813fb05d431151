//! TLS on both client ports, and to the addresses that an operator gives.

use std::fs;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::*;
use crate::commands::Running;
use crate::support::cli::Ran;
use crate::support::eventually;

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    /// Its certificate goes to `NAME.pem` in the server's folder.
    fn new(server: &Server, name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        fs::write(server.dir.path().join(format!("{name}.pem")), issuer.pem()).unwrap();
        Self(issuer)
    }

    /// Writes `NAME.pem` and `NAME.key`.
    fn issue(&self, server: &Server, name: &str) {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new([server.address.ip().to_string()]).unwrap();
        let pem = params.signed_by(&key, &self.0).unwrap().pem();
        let as_windows_saves_it = format!("\u{feff}{}", pem.replace('\n', "\r\n"));
        let pem = if name == "server" { as_windows_saves_it } else { pem };
        fs::write(server.dir.path().join(format!("{name}.pem")), pem).unwrap();
        fs::write(server.dir.path().join(format!("{name}.key")), key.serialize_pem()).unwrap();
    }

    /// Whether a client that trusts only this authority finds the server ready over HTTPS.
    async fn finds_ready(&self, server: &Server) -> Option<()> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        #[expect(deprecated, reason = "there is only one provider to pick")]
        let config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        let socket = TcpStream::connect(server.address).await.ok()?;
        let name = ServerName::from(server.address.ip());
        let mut socket = TlsConnector::from(Arc::new(config)).connect(name, socket).await.ok()?;
        let probe = b"GET /nacos/v1/console/health/readiness HTTP/1.0\r\n\r\n";
        socket.write_all(probe).await.ok()?;
        let mut reply = String::new();
        socket.read_to_string(&mut reply).await.ok()?;
        reply.ends_with("\r\n\r\nOK").then_some(())
    }
}

fn spawn(server: &mut Server, more: &Fields) {
    let files = [("NACRE_TLS_CERT", "server.pem"), ("NACRE_TLS_KEY", "server.key")];
    for (variable, file) in [&files, more].concat() {
        let path = server.dir.path().join(file).display().to_string();
        server.variables.push((variable.to_owned(), path));
    }
    server.spawn();
}

async fn logs(server: &Server, text: &str) {
    eventually(text, async || server.log().contains(text).then_some(())).await;
}

#[tokio::test]
async fn both_ports_speak_only_tls_and_follow_the_files() {
    let mut server = Server::new(&[]);
    let (old, new) = (Authority::new(&server, "old"), Authority::new(&server, "new"));
    old.issue(&server, "server");
    spawn(&mut server, &[]);
    eventually("HTTPS", async || old.finds_ready(&server).await).await;
    server.command("backup first @ --tls-ca old.pem").await.ok();
    server.command("backup plain @").await.failed();
    assert!(login("a", "b").try_send(server.address).await.is_err());

    fs::write(server.dir.path().join("server.key"), KeyPair::generate().unwrap().serialize_pem())
        .unwrap();
    logs(&server, "not a usable pair").await;
    old.finds_ready(&server).await.unwrap();

    new.issue(&server, "server");
    eventually("the new certificate", async || new.finds_ready(&server).await).await;
    server.command("backup second @ --tls-ca new.pem").await.ok();
    server.command("backup stale @ --tls-ca old.pem").await.failed();
}

#[tokio::test]
async fn commands_log_in_and_stream_over_tls() {
    let mut server = Server::new(&GUARDED);
    Authority::new(&server, "ca").issue(&server, "server");
    spawn(&mut server, &[]);
    logs(&server, "is ready").await;
    let start = |server: &Server, words: &str| {
        let mut command =
            server.prepare_command(&format!("{words} @ --tls-ca ca.pem --user nacos"));
        command.env("NACRE_PASSWORD", ADMIN_PASSWORD).spawn().unwrap()
    };
    let put = async |server: &Server, content: &str| {
        fs::write(server.dir.path().join("file"), content).unwrap();
        Ran::of("put", start(server, "config put app file")).await.ok();
    };
    // Many TLS records long.
    let large = "x".repeat(1 << 20);
    put(&server, &large).await;
    let mut watch = Running::of(start(&server, "config watch app --json"));
    assert!(watch.json().await["content"] == large);
    let mut holder =
        Running::of(start(&server, "instance add cart 127.0.0.1:80 --ephemeral --json"));
    holder.json().await;
    assert!(
        Ran::of("show", start(&server, "service show cart")).await.ok().contains("127.0.0.1:80")
    );
    assert!(server.command("config get app @ --tls-ca ca.pem").await.failed().contains("--user"));
    assert!(server.command("config get app @").await.failed().contains("--tls-ca"));

    server.spawn();
    let starts = async || (server.log().matches("is ready").count() == 2).then_some(());
    eventually("the second start", starts).await;
    put(&server, "after the restart").await;
    assert_eq!(watch.json().await["content"], "after the restart");
}

#[tokio::test]
async fn a_client_needs_a_certificate_from_the_named_authority() {
    let mut server = Server::new(&[]);
    let (ours, foreign) = (Authority::new(&server, "ca"), Authority::new(&server, "foreign"));
    ours.issue(&server, "server");
    ours.issue(&server, "friend");
    foreign.issue(&server, "stranger");
    spawn(&mut server, &[("NACRE_TLS_CLIENT_CA", "ca.pem")]);
    logs(&server, "is ready").await;
    let backup =
        |name| format!("backup file @ --tls-ca ca.pem --tls-cert {name}.pem --tls-key {name}.key");
    server.command("backup file @ --tls-ca ca.pem").await.failed();
    server.command(&backup("stranger")).await.failed();
    server.command(&backup("friend")).await.ok();
    assert_eq!(ours.finds_ready(&server).await, None);
}

#[tokio::test]
async fn a_bad_file_stops_the_start_and_is_named() {
    let mut server = Server::new(&[]);
    Authority::new(&server, "ca").issue(&server, "server");
    fs::write(server.dir.path().join("server.key"), "no key").unwrap();
    spawn(&mut server, &[]);
    assert!(!server.wait_for_exit().await.success());
    assert!(server.log().contains("server.key holds no unencrypted private key"));
}

#[tokio::test]
async fn a_migration_reads_only_from_a_source_that_it_trusts() {
    let (mut source, target) = (Server::new(&[]), Server::start().await);
    let authority = Authority::new(&target, "ca");
    authority.issue(&source, "server");
    Authority::new(&target, "other");
    fs::write(target.dir.path().join("none.pem"), "").unwrap();
    spawn(&mut source, &[]);
    eventually("HTTPS", async || authority.finds_ready(&source).await).await;
    let migrate = async |from: &str, trusted: &str| {
        let mut command = target.prepare_command(&format!("migrate @ --from {from}"));
        command.env_remove("SSL_CERT_DIR").env("SSL_CERT_FILE", trusted);
        Ran::of("migrate", command.spawn().unwrap()).await
    };

    let secure = format!("https://{}", source.address);
    migrate(&secure, "ca.pem").await.ok();
    for stranger in ["other.pem", "none.pem"] {
        assert!(migrate(&secure, stranger).await.failed().contains("UnknownIssuer"));
    }
    assert!(migrate(&secure, "absent.pem").await.failed().contains("absent.pem"));

    let plain = Server::start().await;
    migrate(&format!("http://{}", plain.address), "none.pem").await.ok();
}
