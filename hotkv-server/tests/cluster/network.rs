//! The network between the nodes. Each announces the port of a proxy, which can hold traffic up.

use std::collections::{BTreeSet, HashMap};
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Network {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// By node: the port of its proxy, and that of its process.
    ports: Vec<(u16, u16)>,
    nodes_by_id: HashMap<String, usize>,
    /// Nothing passes between these nodes and the others.
    island: BTreeSet<usize>,
    /// Nothing passes over the links of these kinds that these nodes have opened.
    jammed: BTreeSet<(usize, Link)>,
    is_closed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    /// Leases, Raft and the other requests.
    Control,
    Replication,
}

impl Network {
    /// Opens a proxy for the next node, and returns its port.
    pub fn add_node(self: &Arc<Self>) -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, network) = (listener.local_addr().unwrap().port(), Arc::clone(self));
        let node = self.state.lock().ports.len();
        self.state.lock().ports.push((port, 0));
        thread::spawn(move || {
            for caller in listener.incoming().take_while(|_| !network.state.lock().is_closed) {
                network.connect(caller.unwrap(), node);
            }
        });
        port
    }

    /// Says where a node's process listens, or with 0 that it is gone.
    pub fn plug(&self, node: usize, port: u16) {
        self.state.lock().ports[node].1 = port;
    }

    pub fn name(&self, node: usize, id: String) {
        self.state.lock().nodes_by_id.insert(id, node);
    }

    pub fn announced_port(&self, node: usize) -> u16 {
        self.state.lock().ports[node].0
    }

    pub fn node_at(&self, announced_port: u16) -> usize {
        self.state.lock().ports.iter().position(|ports| ports.0 == announced_port).unwrap()
    }

    /// A connection that bypasses the proxy, as that of a client on the node's own side would.
    pub fn dial(&self, node: usize) -> Option<TcpStream> {
        let port = Some(self.state.lock().ports[node].1).filter(|&port| port != 0)?;
        let stream = TcpStream::connect(("127.0.0.1", port)).ok()?;
        stream.set_nodelay(true).ok().map(|()| stream)
    }

    /// Cuts these nodes off from the rest. As with TCP, what was held up arrives after the healing.
    pub fn isolate(&self, nodes: &[usize]) {
        self.state.lock().island = nodes.iter().copied().collect();
        self.changed.notify_all();
    }

    /// Holds up only one kind of the links that each of these nodes opens.
    pub fn jam(&self, links: &[(usize, Link)]) {
        self.state.lock().jammed = links.iter().copied().collect();
        self.changed.notify_all();
    }

    pub fn close(&self) {
        self.jam(&[]);
        self.isolate(&[]);
        self.state.lock().is_closed = true;
        let ports = self.state.lock().ports.clone();
        ports.iter().for_each(|ports| _ = TcpStream::connect(("127.0.0.1", ports.0)));
    }

    fn connect(self: &Arc<Self>, caller: TcpStream, to: usize) {
        let Some(callee) = self.dial(to) else { return };
        let _ = caller.set_nodelay(true);
        let (from, ends) = (Arc::new(Mutex::new(None)), Arc::new([caller, callee]));
        for side in 0..2 {
            let (network, from, ends) = (Arc::clone(self), Arc::clone(&from), Arc::clone(&ends));
            thread::spawn(move || {
                let mut buffer = vec![0; 16 * 1024];
                while let Ok(count @ 1..) = (&ends[side]).read(&mut buffer) {
                    let known = *from.lock();
                    let caller = known.or_else(|| network.caller_in(&buffer[..count]));
                    *from.lock() = caller;
                    network.await_path(caller.unwrap_or((to, Link::Control)), to);
                    if (&ends[1 - side]).write_all(&buffer[..count]).is_err() {
                        break;
                    }
                }
                ends.iter().for_each(|end| _ = end.shutdown(Shutdown::Both));
            });
        }
    }

    /// The second id in `CLUSTER LINK` is the caller's.
    fn caller_in(&self, bytes: &[u8]) -> Option<(usize, Link)> {
        let request = str::from_utf8(bytes).ok().filter(|request| request.contains("LINK"))?;
        let id = request.lines().filter(|word| word.len() == 40).nth(1)?;
        let kind = if request.contains("replica") { Link::Replication } else { Link::Control };
        Some((*self.state.lock().nodes_by_id.get(id)?, kind))
    }

    fn await_path(&self, link @ (from, _): (usize, Link), to: usize) {
        let is_cut = |state: &mut State| {
            state.island.contains(&from) != state.island.contains(&to)
                || state.jammed.contains(&link)
        };
        self.changed.wait_while(&mut self.state.lock(), is_cut);
    }
}
