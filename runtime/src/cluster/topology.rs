//! Which ranks share a node, and which a socket.

use crate::{Error, Result};
use std::collections::HashMap;
use std::hash::Hash;

/// What a rank tells the others about where it runs.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Whereabouts {
    pub host: String,
    /// The lowest rank on the same real machine.
    pub machine: usize,
    /// The pretended node, or 0.
    pub posed_node: usize,
    pub socket: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Topology {
    pub ranks: Vec<Whereabouts>,
    /// The ranks of each node. Nodes are in the user's order, or else by their lowest rank.
    pub nodes: Vec<Vec<usize>>,
    /// The ranks of each socket, by lowest rank.
    pub sockets: Vec<Vec<usize>>,
    pub node_of: Vec<usize>,
    pub socket_of: Vec<usize>,
}

impl Topology {
    pub fn new(ranks: Vec<Whereabouts>, node_order: &[String]) -> Result<Self> {
        let nodes = group(ranks.iter().map(|rank| (rank.machine, rank.posed_node)));
        let nodes = reorder(nodes, node_order, &ranks)?;
        let sockets = group(
            ranks
                .iter()
                .map(|rank| (rank.machine, rank.posed_node, rank.socket)),
        );
        Ok(Self {
            node_of: group_of(&nodes),
            socket_of: group_of(&sockets),
            ranks,
            nodes,
            sockets,
        })
    }

    /// The ranks on the same real machine, whatever they pose as. They share its cores and GPUs.
    pub fn machine_mates(&self, rank: usize) -> impl Iterator<Item = usize> {
        (0..self.ranks.len())
            .filter(move |&other| self.ranks[other].machine == self.ranks[rank].machine)
    }
}

/// The ranks with equal keys, by lowest rank.
pub(crate) fn group<Key: Eq + Hash>(keys: impl IntoIterator<Item = Key>) -> Vec<Vec<usize>> {
    let (mut numbers, mut groups) = (HashMap::new(), Vec::new());
    for (rank, key) in keys.into_iter().enumerate() {
        let number = *numbers.entry(key).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[number].push(rank);
    }
    groups
}

/// The number of each rank's group.
pub(crate) fn group_of(groups: &[Vec<usize>]) -> Vec<usize> {
    let mut numbers = vec![0; groups.iter().map(Vec::len).sum()];
    for (number, ranks) in groups.iter().enumerate() {
        ranks.iter().for_each(|&rank| numbers[rank] = number);
    }
    numbers
}

/// Names of hosts outside the job are passed over, so that one list can serve a whole cluster.
fn reorder(
    nodes: Vec<Vec<usize>>,
    order: &[String],
    ranks: &[Whereabouts],
) -> Result<Vec<Vec<usize>>> {
    if order.is_empty() {
        return Ok(nodes);
    }
    let positions: HashMap<&str, usize> = order.iter().map(String::as_str).zip(0..).collect();
    let mut placed = Vec::new();
    for (number, node) in nodes.into_iter().enumerate() {
        let host = ranks[node[0]].host.as_str();
        let names = [
            host,
            host.split('.').next().unwrap_or(host),
            &number.to_string(),
        ];
        let Some(&position) = names.iter().find_map(|&name| positions.get(name)) else {
            return Err(Error::Invalid(format!(
                "the node order leaves out node {number}, `{host}`"
            )));
        };
        placed.push((position, node));
    }
    placed.sort();
    Ok(placed.into_iter().map(|(_, node)| node).collect())
}

/// The processor package of the first core that this process may use, where the system tells.
pub(crate) fn socket() -> Option<usize> {
    let core = *crate::comm::allowed_cores().first()?;
    let package = format!("/sys/devices/system/cpu/cpu{core}/topology/physical_package_id");
    std::fs::read_to_string(package).ok()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round_robin(order: &[&str]) -> Result<Topology> {
        let rank = |rank: usize| Whereabouts {
            host: format!("n{}.example", rank % 2),
            machine: rank % 2,
            posed_node: 0,
            socket: rank / 4,
        };
        let order: Vec<_> = order.iter().map(|name| name.to_string()).collect();
        Topology::new((0..5).map(rank).collect(), &order)
    }

    #[test]
    fn nodes_and_sockets_need_be_neither_contiguous_nor_equal() {
        let topology = round_robin(&[]).unwrap();
        assert_eq!(topology.nodes, [vec![0, 2, 4], vec![1, 3]]);
        assert_eq!(topology.sockets, [vec![0, 2], vec![1, 3], vec![4]]);
        assert_eq!(topology.node_of, [0, 1, 0, 1, 0]);
        assert_eq!(topology.machine_mates(3).collect::<Vec<_>>(), [1, 3]);
    }

    #[test]
    fn the_user_orders_the_nodes_by_name_or_number() {
        for order in [&["n7", "n1", "n0.example"][..], &["1", "0"]] {
            assert_eq!(round_robin(order).unwrap().node_of, [1, 0, 1, 0, 1]);
        }
        assert!(
            round_robin(&["n0"])
                .unwrap_err()
                .to_string()
                .contains("`n1.example`")
        );
    }
}
