//! Reading cells' rows from the parts that an index found, each value from the oldest layer that has it.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::array::{ArrayRef, AsArray, ListArray, StructArray, UInt32Array, new_null_array};
use arrow::compute::{concat, interleave, take};
use arrow::datatypes::{DataType, Field};
use rayon::prelude::*;

use super::index::{Layer, Location};
use super::parts::{CHUNK, open, read_all, read_columns};
use super::{RESULTS, StoreIndex, files};
use crate::signals;

/// The stored rows of some cells in one table.
pub struct Gathered {
    /// A column for each field, with the rows of one cell after those of another.
    pub columns: Vec<ArrayRef>,
    /// How many rows each cell has.
    pub lengths: Vec<usize>,
    /// For each field, the cells that were stored without it, by their rising places among those asked for. Their
    /// values are null.
    pub lacking: Vec<Vec<usize>>,
}

/// What one layer holds of the cells that were asked for.
struct LayerRows<'a> {
    layer: &'a Layer,
    columns: Vec<ArrayRef>,
    /// Each cell's rows in `columns`, if the layer has the cell.
    spans: Vec<Option<Range<usize>>>,
}

impl StoreIndex {
    /// The stored `fields` of `cells` in `table`, in the order given.
    pub fn gather(&self, table: &str, fields: &[Field], cells: &[u32]) -> Result<Gathered> {
        let holding =
            self.layers(table).iter().filter(|layer| cells.iter().any(|&cell| layer.location(cell).is_some()));
        let mut layers: Vec<_> =
            holding.map(|layer| self.layer_rows(layer, table, fields, cells)).collect::<Result<_>>()?;
        let length = |place: usize| layers.iter().find_map(|rows| Some(rows.spans[place].as_ref()?.len()));
        let lengths: Vec<_> = (0..cells.len()).map(length).collect::<Option<_>>().context("a cell is not stored")?;
        if let [only] = &mut layers[..] {
            let lacking = |field| if only.layer.has_column(field) { Vec::new() } else { (0..cells.len()).collect() };
            let lacking = fields.iter().map(lacking).collect();
            return Ok(Gathered { columns: std::mem::take(&mut only.columns), lengths, lacking });
        }
        let merged = fields.par_iter().enumerate().map(|(index, field)| merge(&layers, index, field, &lengths));
        let (columns, lacking) = merged.collect::<Result<_>>()?;
        Ok(Gathered { columns, lengths, lacking })
    }

    fn layer_rows<'a>(&self, layer: &'a Layer, table: &str, fields: &[Field], cells: &[u32]) -> Result<LayerRows<'a>> {
        let locations: Vec<_> = cells.iter().filter_map(|&cell| layer.location(cell)).collect();
        let (columns, lengths): (_, Vec<_>) = if table == RESULTS {
            (self.read_rows(&locations, fields)?, vec![1; locations.len()])
        } else {
            let item = Field::new_list_field(DataType::Struct(fields.to_vec().into()), false);
            let lists = self.read_rows(&locations, &[Field::new_list(table, item, true)])?.remove(0);
            let lists = lists.as_list::<i32>();
            (lists.values().as_struct().columns().to_vec(), lists.offsets().lengths().collect())
        };
        let mut lengths = lengths.into_iter();
        let mut end = 0;
        let span = |&cell: &u32| {
            layer.location(cell)?;
            let start = end;
            end += lengths.next()?;
            Some(start..end)
        };
        Ok(LayerRows { layer, columns, spans: cells.iter().map(span).collect() })
    }

    /// The rows of parts at `locations`, in that order.
    fn read_rows(&self, locations: &[Location], fields: &[Field]) -> Result<Vec<ArrayRef>> {
        let mut located: Vec<_> = locations.iter().copied().zip(0..).collect();
        located.sort_unstable();
        let mut sources = vec![0; locations.len()];
        (0u32..).zip(&located).for_each(|(source, &(_, place))| sources[place] = source);

        let join = |pieces: &[Vec<ArrayRef>]| -> Result<Vec<ArrayRef>> {
            let column = |index: usize| Ok(concat(&pieces.iter().map(|piece| &*piece[index]).collect::<Vec<_>>())?);
            (0..fields.len()).map(column).collect()
        };
        let parts: Vec<_> = located.chunk_by(|(a, _), (b, _)| a.part == b.part).collect();
        // Joined a chunk at a time, since the arrays of a part with few rows are mostly overhead.
        let chunks = parts.chunks(CHUNK).map(|chunk| {
            signals::check()?;
            join(&read_all(self.parts.len(), chunk, |rows| self.read_part(rows, fields))?)
        });
        let columns = join(&chunks.collect::<Result<Vec<_>>>()?)?;
        let sources = UInt32Array::from(sources);
        columns.into_par_iter().map(|column| Ok(take(&column, &sources, None)?)).collect()
    }

    /// Some rows of one part, whose bytes are checked again.
    fn read_part(&self, rows: &[(Location, usize)], fields: &[Field]) -> Result<Vec<ArrayRef>> {
        let part = &self.parts[rows[0].0.part as usize];
        let path = self.path_of(part);
        let bytes = files::read(&path)?.with_context(|| format!("{} has vanished", path.display()))?;
        let wanted = |name: &str| fields.iter().any(|field| field.name() == name);
        let batch = open(bytes, part.id).and_then(|part| read_columns(part, wanted));
        let batch = batch.with_context(|| format!("cannot read {}", path.display()))?;
        let rows = UInt32Array::from_iter_values(rows.iter().map(|(location, _)| location.row));
        let column = |field: &Field| {
            let stored = batch.column_by_name(field.name()).map(|column| take(column, &rows, None)).transpose()?;
            Ok(conform(stored.as_ref(), field, rows.len()))
        };
        fields.iter().map(column).collect()
    }
}

/// The column of `field`, which is at `index` in each layer, and the places of the cells that lack it in all.
fn merge(layers: &[LayerRows], index: usize, field: &Field, lengths: &[usize]) -> Result<(ArrayRef, Vec<usize>)> {
    let has_column: Vec<bool> = layers.iter().map(|rows| rows.layer.has_column(field)).collect();
    let mut sources = Vec::new();
    let mut lacking = Vec::new();
    for (place, &length) in lengths.iter().enumerate() {
        // A back end whose bits vary may give a cell another number of rows, and those cannot be matched up.
        let spans = layers.iter().enumerate().filter_map(|(layer, rows)| Some((layer, rows.spans[place].clone()?)));
        let mut spans = spans.filter(|(_, span)| span.len() == length);
        let source = spans.clone().find(|&(layer, _)| has_column[layer]).or_else(|| {
            lacking.push(place);
            spans.next()
        });
        sources.extend(source.into_iter().flat_map(|(layer, span)| span.map(move |row| (layer, row))));
    }
    let columns: Vec<_> = layers.iter().map(|rows| &*rows.columns[index]).collect();
    Ok((interleave(&columns, &sources)?, lacking))
}

/// A stored column as `field` has it. What the part lacks is null, among the columns of a further table too.
fn conform(stored: Option<&ArrayRef>, field: &Field, rows: usize) -> ArrayRef {
    match (stored, field.data_type()) {
        (None, data_type) => new_null_array(data_type, rows),
        (Some(stored), DataType::List(item)) => {
            let (_, offsets, values, nulls) = stored.as_list::<i32>().clone().into_parts();
            Arc::new(ListArray::new(Arc::clone(item), offsets, conform(Some(&values), item, values.len()), nulls))
        }
        (Some(stored), DataType::Struct(fields)) => {
            let column = |field: &Field| conform(stored.as_struct().column_by_name(field.name()), field, rows);
            Arc::new(StructArray::new(fields.clone(), fields.iter().map(|field| column(field)).collect(), None))
        }
        (Some(stored), _) => Arc::clone(stored),
    }
}
