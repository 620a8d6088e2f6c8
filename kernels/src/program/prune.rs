//! The pass that drops what no result depends on.

use super::{Call, Node, NodeId, Program, Recurrence};

impl Program {
    /// The same program with only the nodes, calls and states that its results need.
    pub(super) fn pruned(&self) -> Self {
        let (needed_nodes, needed_states) = self.needed();
        let state_indices = new_indices(&needed_states);
        let node_indices = new_indices(&needed_nodes);
        let new_id = |id: NodeId| NodeId::new(node_indices[id.index()]);

        let mut pruned = Self {
            sums: self.sums.iter().copied().map(new_id).collect(),
            records: self.records.iter().copied().map(new_id).collect(),
            lasts: self.lasts.iter().map(|&state| state_indices[state]).collect(),
            running: self.running.map(|state| state_indices[state]),
            ..Self::default()
        };
        for (state, _) in self.states.iter().zip(needed_states).filter(|(_, needed)| *needed) {
            pruned.states.push(Recurrence { initial: new_id(state.initial), next: new_id(state.next) });
        }
        for (node, _) in self.nodes.iter().zip(needed_nodes).filter(|(_, needed)| *needed) {
            pruned.nodes.push(match node.map_operands(new_id) {
                Node::State(index) => Node::State(state_indices[index]),
                Node::Call { index, mask } => {
                    let call = &self.calls[index];
                    pruned.calls.push(Call { inputs: call.inputs.iter().copied().map(new_id).collect(), ..*call });
                    Node::Call { index: pruned.calls.len() - 1, mask }
                }
                other => other,
            });
        }
        pruned
    }

    /// For each node and for each state, whether a result depends on it.
    fn needed(&self) -> (Vec<bool>, Vec<bool>) {
        let mut nodes = vec![false; self.nodes.len()];
        let mut states = vec![false; self.states.len()];
        let mut open_nodes: Vec<NodeId> = self.sums.iter().chain(&self.records).copied().collect();
        let mut open_states: Vec<usize> = self.lasts.iter().copied().chain(self.running).collect();
        loop {
            if let Some(state) = open_states.pop() {
                if !std::mem::replace(&mut states[state], true) {
                    open_nodes.extend([self.states[state].initial, self.states[state].next]);
                }
            } else if let Some(id) = open_nodes.pop() {
                if !std::mem::replace(&mut nodes[id.index()], true) {
                    open_nodes.extend(self.operands(self.nodes[id.index()]));
                    if let Node::State(state) = self.nodes[id.index()] {
                        open_states.push(state);
                    }
                }
            } else {
                return (nodes, states);
            }
        }
    }
}

/// Where each item lies once those that are not kept are gone.
fn new_indices(kept: &[bool]) -> Vec<usize> {
    kept.iter().scan(0, |count, &kept| Some(std::mem::replace(count, *count + usize::from(kept)))).collect()
}
