//! Where a column's cells come from: pieces that can be decoded side by side.

use std::sync::Arc;

use arrow::array::ArrayRef;
use rayon::prelude::*;

use super::parquet::ParquetFile;
use crate::Result;

/// One column, in memory or still on disk.
#[derive(Clone)]
pub(super) enum Source {
    Arrays(Vec<ArrayRef>),
    Parquet(Arc<ParquetFile>, usize),
    /// The same column of several files, one after another.
    Chain(Arc<[Source]>),
    /// A joined column of so many rows, made only if it is used.
    Deferred(usize, Arc<dyn Fn() -> Result<ArrayRef> + Send + Sync>),
}

/// A stretch of a column that is decoded as a whole.
struct Piece<'a> {
    source: &'a Source,
    /// Which array or row group of the source it is.
    index: usize,
    rows: usize,
}

impl Piece<'_> {
    fn read(&self, take: &mut dyn FnMut(&ArrayRef) -> Result<()>) -> Result<()> {
        match self.source {
            Source::Arrays(arrays) => take(&arrays[self.index]),
            Source::Parquet(file, column) => file.read(*column, Some(self.index), self.rows, take),
            Source::Deferred(_, make) => take(&make()?),
            Source::Chain(_) => unreachable!("the pieces of a chain are those of its parts"),
        }
    }
}

impl Source {
    fn all_pieces(&self) -> Vec<Piece<'_>> {
        let lengths = match self {
            Self::Chain(parts) => return parts.iter().flat_map(Self::all_pieces).collect(),
            Self::Deferred(rows, _) => vec![*rows],
            Self::Arrays(arrays) => arrays.iter().map(|array| array.len()).collect(),
            Self::Parquet(file, _) => file.row_groups(),
        };
        lengths.into_iter().enumerate().map(|(index, rows)| Piece { source: self, index, rows }).collect()
    }

    /// Fills `out`, a slot a row. Each piece has a state of its own, which `fill` gets with each batch and its slots.
    /// Returns the states with the lengths of their pieces.
    pub fn decode<T: Send, S: Default + Send>(
        &self,
        out: &mut [T],
        fill: impl Fn(&mut S, &ArrayRef, &mut [T]) -> Result<()> + Sync,
    ) -> Result<Vec<(S, usize)>> {
        self.decode_from(out, |state, _, array, slots| fill(state, array, slots))
    }

    fn decode_from<T: Send, S: Default + Send>(
        &self,
        out: &mut [T],
        fill: impl Fn(&mut S, usize, &ArrayRef, &mut [T]) -> Result<()> + Sync,
    ) -> Result<Vec<(S, usize)>> {
        let pieces = self.all_pieces();
        let lengths: Vec<usize> = pieces.iter().map(|piece| piece.rows).collect();
        let ends: Vec<usize> = lengths
            .iter()
            .scan(0, |end, length| {
                *end += length;
                Some(*end)
            })
            .collect();
        let decode_piece = |(piece, mut slots): (usize, &mut [T])| {
            let mut state = S::default();
            let length = slots.len();
            let mut take = |array: &ArrayRef| {
                let first = ends[piece] - slots.len();
                let front = slots.split_off_mut(..array.len()).expect("a piece is no longer than it says");
                fill(&mut state, first, array, front)
            };
            pieces[piece].read(&mut take)?;
            Ok((state, length))
        };
        split(out, lengths).into_par_iter().enumerate().map(decode_piece).collect()
    }

    /// A state for each piece, which `add` gets with each batch and the number of that batch's first row.
    pub fn fold<S: Default + Send>(
        &self,
        add: impl Fn(&mut S, usize, &ArrayRef) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let states = self.decode_from(&mut vec![(); self.rows()], |state, first, array, _| add(state, first, array))?;
        Ok(states.into_iter().map(|(state, _)| state).collect())
    }

    pub fn pieces(&self) -> usize {
        self.all_pieces().len()
    }

    /// Up to `rows` cells from the top.
    pub fn head(&self, rows: usize) -> Result<Self> {
        let mut head = Vec::new();
        match self {
            Self::Deferred(_, make) => return Self::Arrays(vec![make()?]).head(rows),
            Self::Chain(parts) if !parts.is_empty() => return parts[0].head(rows),
            Self::Chain(_) => {}
            Self::Arrays(arrays) => head.extend(arrays.first().map(|array| array.slice(0, rows.min(array.len())))),
            Self::Parquet(file, column) => file.read(*column, None, rows, &mut |array| {
                head.push(array.clone());
                Ok(())
            })?,
        }
        Ok(Self::Arrays(head))
    }

    pub fn rows(&self) -> usize {
        self.all_pieces().iter().map(|piece| piece.rows).sum()
    }

    /// Whether all cells are known to be equal without reading them.
    pub fn is_known_constant(&self) -> bool {
        matches!(self, Self::Parquet(file, column) if file.is_constant(*column))
    }
}

/// Consecutive slices of the given lengths.
pub(super) fn split<T>(mut all: &mut [T], lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.into_iter().map_while(|length| all.split_off_mut(..length)).collect()
}
