//! The uniform quantiser: 2^bits equal bins over a range, each sent as its centre.

use std::sync::Arc;

use crate::math::lane::Lane;
use crate::program::{Builder, Parameters, Unary, Value};

/// The interval that one component is quantised over.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Range {
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct Quantiser {
    /// Bits a component, from 1 to 32.
    pub bits: u32,
    pub ranges: Arc<[Range]>,
}

impl Quantiser {
    /// Whether packets of so many bits a component are quantised at all.
    pub fn is_needed(bits: u32) -> bool {
        bits < 32
    }

    fn bins(&self) -> u64 {
        1 << self.bits
    }

    /// The centre of the bin that holds each component. Values outside the range fall in the nearest bin. `of` finds
    /// the quantiser in the description of a job.
    pub fn quantise<'b, Source: 'static>(
        builder: &'b Builder,
        parameters: &mut Parameters<Source>,
        of: fn(&Source) -> &Self,
        components: &[Value<'b>],
    ) -> Vec<Value<'b>> {
        let last_bin = parameters.number(builder, move |source| (of(source).bins() - 1) as f32);
        let quantise = |(index, &value): (usize, &Value<'b>)| {
            let low = parameters.number(builder, move |source| of(source).ranges[index].low as f32);
            let width = parameters.number(builder, move |source| {
                let Range { low, high } = of(source).ranges[index];
                ((high - low) / of(source).bins() as f64) as f32
            });
            let bin = ((value - low) / width).max(builder.literal(0.0)).min(last_bin).apply(Unary::Floor);
            low + (bin + 0.5) * width
        };
        components.iter().enumerate().map(quantise).collect()
    }
}
