//! Laying the episodes of many jobs out in the lanes of one batch.

use std::ops::Range;

use crate::backend::{EpisodeSet, Job};

/// With several sets of parameters, lanes come in panels of at most this many, each with one of them.
const PANEL: usize = 1024;

/// Some of a job's episodes, in consecutive lanes.
pub(super) struct Piece<'a> {
    /// The caller's number for the job.
    pub index: usize,
    pub job: &'a Job<'a>,
    /// Their places in its set.
    pub episodes: Range<usize>,
    pub first_lane: usize,
}

/// One batch.
#[derive(Default)]
pub(super) struct Lanes<'a> {
    pub pieces: Vec<Piece<'a>>,
    /// For each panel, a set whose networks it uses.
    pub panels: Vec<&'a EpisodeSet>,
    /// The distinct episodes, which are the columns of the tables of starts, feeds and draws.
    pub sources: Vec<EpisodeSet>,
    /// For each lane: its piece, and its column in those tables. Lanes that only pad a panel repeat the first.
    pub piece: Vec<i64>,
    pub source: Vec<i64>,
}

impl<'a> Lanes<'a> {
    /// The episodes in `range`, counted through all of `jobs`. `calls` says whether the batch calls any network.
    pub fn new(jobs: &[(usize, &'a Job<'a>)], range: Range<usize>, calls: bool) -> Self {
        let mut before = 0;
        let pieces = jobs.iter().filter_map(|&(index, job)| {
            let clamp = |at: usize| at.saturating_sub(before).min(job.episodes);
            let episodes = clamp(range.start)..clamp(range.end);
            before += job.episodes;
            (!episodes.is_empty()).then_some(Piece { index, job, episodes, first_lane: 0 })
        });
        let mut pieces: Vec<Piece> = pieces.collect();
        let parameters = |piece: &Piece<'a>| piece.job.set.networks.iter().map(|network| network.parameters.as_ptr());
        let same_networks = |a: &Piece<'a>, b: &Piece<'a>| !calls || parameters(a).eq(parameters(b));
        let sizes: Vec<usize> = pieces
            .chunk_by(same_networks)
            .map(|pieces| pieces.iter().map(|piece| piece.episodes.len()).sum())
            .collect();
        let panel =
            if let [only] = sizes[..] { only } else { sizes.iter().fold(1, |most, &size| most.max(size)).min(PANEL) };

        let mut lanes = Self::default();
        let mut piece_count = 0;
        for of_networks in pieces.chunk_by_mut(same_networks) {
            for of_set in of_networks.chunk_by_mut(|a, b| std::ptr::eq(a.job.set, b.job.set)) {
                let ranges = of_set.iter().map(|piece| piece.episodes.clone());
                let hull = ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
                let first_column = lanes.columns();
                for piece in &mut *of_set {
                    piece.first_lane = lanes.len();
                    lanes
                        .source
                        .extend(piece.episodes.clone().map(|episode| (first_column + episode - hull.start) as i64));
                    lanes.piece.resize(lanes.source.len(), piece_count);
                    piece_count += 1;
                }
                lanes.sources.push(part_of(of_set[0].job.set, hull));
            }
            let padded = lanes.len().next_multiple_of(panel);
            lanes.piece.resize(padded, 0);
            lanes.source.resize(padded, 0);
            lanes.panels.resize(padded / panel, of_networks[0].job.set);
        }
        Self { pieces, ..lanes }
    }

    pub fn len(&self) -> usize {
        self.piece.len()
    }

    /// The number of distinct episodes.
    pub fn columns(&self) -> usize {
        self.sources.iter().map(|set| set.numbers.len()).sum()
    }
}

/// The episodes of a set at some places.
fn part_of(set: &EpisodeSet, places: Range<usize>) -> EpisodeSet {
    let part =
        |values: &Vec<f32>| values.chunks(set.numbers.len()).flat_map(|all| &all[places.clone()]).copied().collect();
    EpisodeSet {
        numbers: set.numbers[places.clone()].to_vec(),
        constants: set.constants.clone(),
        starts: set.starts.iter().map(part).collect(),
        feeds: set.feeds.iter().map(part).collect(),
        networks: set.networks.clone(),
        ..*set
    }
}
