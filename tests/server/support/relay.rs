//! A network between nodes that a test can cut. Nodes dial from their own addresses, so a relay in
//! front of each peer port knows both ends of every connection.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, SocketAddr};

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

/// The pairs of caller and callee between which nothing moves.
pub type Cuts = watch::Sender<BTreeSet<(IpAddr, IpAddr)>>;

/// Dropping it closes its port, as the end of its node would.
pub struct Relay {
    _accepting: AbortOnDropHandle<()>,
}

impl Relay {
    pub fn open(front: SocketAddr, back: SocketAddr, cuts: &Cuts) -> Self {
        // A relay that was just dropped may not have let go of the port yet.
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.set_reuseport(true).unwrap();
        socket.bind(front).unwrap();
        let accepting = accept(socket.listen(128).unwrap(), back, cuts.clone());
        Self { _accepting: AbortOnDropHandle::new(tokio::spawn(accepting)) }
    }
}

async fn accept(listener: TcpListener, back: SocketAddr, cuts: Cuts) {
    let mut connections = JoinSet::new();
    while let Ok((caller, _)) = listener.accept().await {
        connections.spawn(carry(caller, back, cuts.clone()));
    }
}

/// While the way is cut, bytes wait, as they do when a network drops packets.
async fn carry(mut caller: TcpStream, back: SocketAddr, cuts: Cuts) -> io::Result<()> {
    let way = (caller.peer_addr()?.ip(), back.ip());
    let mut cuts = cuts.subscribe();
    let mut callee = TcpStream::connect(back).await?;
    caller.set_nodelay(true)?;
    callee.set_nodelay(true)?;
    let mut copying = std::pin::pin!(tokio::io::copy_bidirectional(&mut caller, &mut callee));
    loop {
        cuts.wait_for(|cuts| !cuts.contains(&way)).await.map_err(io::Error::other)?;
        tokio::select! {
            biased;
            _ = cuts.changed() => {}
            copied = &mut copying => return copied.map(drop),
        }
    }
}
