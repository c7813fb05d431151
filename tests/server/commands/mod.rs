//! The client commands, and the typed API beneath them.

mod accounts;
mod apply;
mod config;
mod elsewhere;
mod naming;
mod typed;

use std::io::{BufRead, BufReader};
use std::process::Child;

use serde_json::Value;
use tokio::sync::mpsc;

use crate::support::{Server, within};

fn write(server: &Server, path: &str, content: impl AsRef<[u8]>) {
    let path = server.dir.path().join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

async fn put(server: &Server, words: &str, content: &str) -> String {
    server.command_with_input(&format!("config put {words} - @"), content).await.ok()
}

async fn get(server: &Server, words: &str) -> String {
    server.command(&format!("config get {words} @")).await.ok()
}

async fn json(server: &Server, words: &str) -> Value {
    serde_json::from_str(&server.command(&format!("{words} --json @")).await.ok()).unwrap()
}

async fn assert_fails(server: &Server, words: &str, cause: &str) {
    assert_holds(&server.command(&format!("{words} @")).await.failed(), cause);
}

#[track_caller]
fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}

/// A command that runs until it is dropped.
pub struct Running {
    child: Child,
    lines: mpsc::UnboundedReceiver<String>,
}

impl Running {
    fn start(server: &Server, words: &str) -> Self {
        Self::of(server.start_command(words))
    }

    pub fn of(mut child: Child) -> Self {
        let (sender, lines) = mpsc::unbounded_channel();
        let out = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || out.lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { child, lines }
    }

    async fn line(&mut self) -> String {
        within("a line", self.lines.recv()).await.expect("the command ended")
    }

    pub async fn json(&mut self) -> Value {
        serde_json::from_str(&self.line().await).unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
