//! Runs the binary's commands as an operator would.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use super::{Server, nacre};

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub async fn of(words: &str, child: Child) -> Self {
        let output = tokio::task::spawn_blocking(|| child.wait_with_output().unwrap());
        let output = super::within(words, output).await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    /// What it printed, having succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.out
    }

    /// Its error, having failed.
    #[track_caller]
    pub fn failed(self) -> String {
        assert_eq!(self.code, Some(1), "{self:?}");
        self.err
    }
}

impl Server {
    /// A command in this server's folder, where its data is `data`. The words are split at
    /// spaces, and `@` stands for `--server` and this server's address.
    pub fn prepare_command(&self, words: &str) -> Command {
        let words = words.replace(" @", &format!(" --server {}", self.address));
        let mut command = nacre();
        command.args(words.split(' ')).current_dir(self.dir.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn start_command(&self, words: &str) -> Child {
        self.prepare_command(words).spawn().unwrap()
    }

    pub async fn command(&self, words: &str) -> Ran {
        self.command_with_input(words, "").await
    }

    pub async fn command_with_input(&self, words: &str, input: &str) -> Ran {
        let mut child = self.start_command(words);
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        Ran::of(words, child).await
    }
}
