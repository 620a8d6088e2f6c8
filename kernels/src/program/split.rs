//! The pass that sets apart what all jobs on one set of episodes have in common, such as the wind, or a whole replayed
//! episode. A back end can then compute that once for all of them.

use super::{Binary, Input, Node, NodeId, Program};

/// A program in two parts. Record i of `shared` is feed i of `own`, which has the results of the whole.
pub(crate) struct Split {
    pub shared: Program,
    pub own: Program,
}

impl Program {
    /// Splits off what changes with the step but depends on no parameter or table.
    pub fn split(&self) -> Split {
        let invariant = self.invariant_nodes();
        let conditions = self.condition_nodes();
        let of_job = self.job_nodes();
        let is_shared = |id: NodeId| {
            let index = id.index();
            !of_job[index] && !invariant[index] && self.nodes[index] != Node::Step && !has_outputs(self.nodes[index])
        };

        // Every shared node first becomes a feed of its own index. Pruning then shows which of them are read.
        let mut own = Self { nodes: vec![Node::Literal(0)], ..Self::default() };
        let zero = NodeId::new(0);
        let mut new_ids: Vec<NodeId> = Vec::with_capacity(self.nodes.len());
        for (index, node) in self.nodes.iter().enumerate() {
            if is_shared(NodeId::new(index)) {
                own.nodes.push(Node::Input(Input::Feed(index)));
                if conditions[index] {
                    own.nodes.push(Node::Binary(Binary::Lt, zero, NodeId::new(own.nodes.len() - 1)));
                }
            } else {
                own.nodes.push(node.map_operands(|operand| new_ids[operand.index()]));
            }
            new_ids.push(NodeId::new(own.nodes.len() - 1));
        }
        let mut own = Self { nodes: own.nodes, ..self.with_ids(&new_ids) }.pruned();

        let mut shared = Self { sums: vec![], records: vec![], lasts: vec![], running: None, ..self.clone() };
        for node in &mut own.nodes {
            if let Node::Input(Input::Feed(index)) = node {
                let source = NodeId::new(std::mem::replace(index, shared.records.len()));
                let record = if conditions[source.index()] { shared.add_number_of(source) } else { source };
                shared.records.push(record);
            }
        }
        Split { shared: shared.pruned(), own }
    }

    /// For each node, whether it depends on a parameter or a table, in this step or through a state.
    fn job_nodes(&self) -> Vec<bool> {
        let mut of_job = vec![false; self.nodes.len()];
        let mut readers: Vec<Vec<usize>> = vec![Vec::new(); self.nodes.len()];
        let mut open = Vec::new();
        for (index, &node) in self.nodes.iter().enumerate() {
            self.operands(node).for_each(|operand| readers[operand.index()].push(index));
            match node {
                Node::Input(Input::Parameter(_)) | Node::LookUp { .. } => open.push(index),
                Node::State(state) => {
                    readers[self.states[state].initial.index()].push(index);
                    readers[self.states[state].next.index()].push(index);
                }
                _ => {}
            }
        }
        while let Some(index) = open.pop() {
            if !std::mem::replace(&mut of_job[index], true) {
                open.extend(&readers[index]);
            }
        }
        of_job
    }

    /// All but the nodes, with the references to them renumbered.
    fn with_ids(&self, new_ids: &[NodeId]) -> Self {
        let mut program = Self { nodes: Vec::new(), ..self.clone() };
        let inputs = program.calls.iter_mut().flat_map(|call| &mut call.inputs);
        let states = program.states.iter_mut().flat_map(|state| [&mut state.initial, &mut state.next]);
        for id in inputs.chain(states).chain(&mut program.sums).chain(&mut program.records) {
            *id = new_ids[id.index()];
        }
        program
    }

    /// Adds a node that is 1 where `condition` holds and 0 elsewhere.
    fn add_number_of(&mut self, condition: NodeId) -> NodeId {
        let first = self.nodes.len();
        let select = Node::Select(condition, NodeId::new(first), NodeId::new(first + 1));
        self.nodes.extend([Node::Literal(1f32.to_bits()), Node::Literal(0), select]);
        NodeId::new(first + 2)
    }
}

fn has_outputs(node: Node) -> bool {
    matches!(node, Node::Uniform { .. } | Node::Normal(..) | Node::Call { .. })
}
