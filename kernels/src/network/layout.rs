//! Where each linear layer lies among a network's parameters, and what PyTorch calls it.

use std::ops::{Index, Range};

/// Names one layer of a [`Layout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LayerId(pub usize);

/// One linear layer: its (outputs, inputs) weights, and then its biases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Linear {
    pub name: &'static str,
    pub inputs: usize,
    pub outputs: usize,
    pub offset: usize,
    /// Two heads on the same input are one layer here. This is the second one's name and number of outputs.
    second_head: Option<(&'static str, usize)>,
}

/// One of the modules that a layer is in a file, with the places of its parameters.
pub(crate) struct Head {
    pub name: &'static str,
    pub weights: Range<usize>,
    pub biases: Range<usize>,
}

/// Layers whose parameters follow each other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub layers: Vec<Linear>,
}

impl Layout {
    pub fn add(&mut self, name: &'static str, inputs: usize, outputs: usize) -> LayerId {
        self.layers.push(Linear { name, inputs, outputs, offset: self.parameters(), second_head: None });
        LayerId(self.layers.len() - 1)
    }

    /// Gives the last layer further outputs, under a name of their own.
    pub fn add_head(&mut self, name: &'static str, outputs: usize) {
        let layer = self.layers.last_mut().expect("a layer to add a head to");
        layer.outputs += outputs;
        layer.second_head = Some((name, outputs));
    }

    /// The number of weights and biases.
    pub fn parameters(&self) -> usize {
        self.layers.last().map_or(0, |layer| layer.biases().end)
    }

    /// The multiply-adds of one pass through every layer.
    pub fn multiply_adds(&self) -> usize {
        self.layers.iter().map(|layer| layer.weights().len()).sum()
    }
}

impl Index<LayerId> for Layout {
    type Output = Linear;

    fn index(&self, layer: LayerId) -> &Linear {
        &self.layers[layer.0]
    }
}

impl Linear {
    pub fn heads(self) -> impl Iterator<Item = Head> {
        let split = self.outputs - self.second_head.map_or(0, |(_, outputs)| outputs);
        let second = self.second_head.map(|(name, _)| (name, split..self.outputs));
        [(self.name, 0..split)].into_iter().chain(second).map(move |(name, Range { start, end })| Head {
            name,
            weights: self.offset + start * self.inputs..self.offset + end * self.inputs,
            biases: self.biases().start + start..self.biases().start + end,
        })
    }

    pub fn weights(&self) -> Range<usize> {
        self.offset..self.offset + self.inputs * self.outputs
    }

    pub fn biases(&self) -> Range<usize> {
        self.weights().end..self.weights().end + self.outputs
    }
}
