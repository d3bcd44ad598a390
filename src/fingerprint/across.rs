//! Reading fingerprints in a cluster.
//!
//! A node's owner sends its `aligned` sum to each process that owns any of its neighbours, which answers with sums over
//! those. So a reading costs at most a few hundred bytes whatever the degree, and no process holds another's sums.

use bytemuck::{Zeroable, bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};
use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use super::profile;
use super::read::write_wide;
use super::sums::Sum;
use super::values::{self, Around};
use super::vector::{Halves, with_scratch};
use super::visits::{TASK_NODES, Visits};
use super::{Fingerprints, KEY_COLUMNS, Rows, Values, keys};
use crate::cluster::unaligned;
use crate::graph::{Graph, Node};
use crate::parallel;
use crate::table::{AHEAD, Block, fetched, fetching, prefetch};

/// The blocks of features in a question and its answer, and the blocks of profile in the answer.
#[derive(Clone, Copy)]
struct Widths {
    features: usize,
    profile: usize,
}

impl Widths {
    /// A node, and its `aligned`.
    fn question(self) -> usize {
        size_of::<Node>() + self.features * size_of::<Halves>()
    }

    /// An [`Around`], the sum of `plain`, and the sum of the profiles.
    fn answer(self) -> usize {
        size_of::<Around>() + self.features * size_of::<Halves>() + self.profile * size_of::<Block>()
    }

    fn answers_to(self, questions: &[u8]) -> usize {
        questions.len() / self.question() * self.answer()
    }
}

/// What one task asks about some of this process's nodes.
#[derive(Default)]
struct Inquiry {
    /// To their neighbours in this process, each standing for so many.
    visits: Visits,
    weights: Vec<f64>,
    /// For each node, a bit for each process that is asked. This one always is.
    asked: Vec<u64>,
    /// By process.
    questions: Vec<Vec<u8>>,
}

fn is_among(process: usize, processes: u64) -> bool {
    processes >> process & 1 == 1
}

impl Fingerprints {
    /// The values of some of this process's `nodes`, whose `rows` are appended too. All processes must ask at once.
    pub(super) fn read_across(&self, graph: &Graph, nodes: &[Node], mut rows: Option<&mut Rows>) -> Vec<Values> {
        let (own, has_profiles) = (graph.share().process(), self.is_wide && rows.is_some());
        let widths = Widths {
            features: self.centre.len(),
            profile: if has_profiles { self.shards[0].profiles.width() } else { 0 },
        };
        let mut inquiries: Vec<_> = nodes.chunks(TASK_NODES).map(|_| Inquiry::default()).collect();
        parallel::each(nodes.chunks(TASK_NODES).zip(&mut inquiries), nodes.len(), |(nodes, inquiry)| {
            *inquiry = self.inquire(graph, nodes, widths);
        });
        let questions = graph.peers().exchange(|process| {
            let asked = inquiries.iter().filter(|_| process != own).map(|inquiry| &inquiry.questions[process][..]);
            Vec::from_iter(asked).concat()
        });
        let answers = graph.peers().exchange(|process| self.answer(graph, &questions[process], widths));

        let mut unread: Vec<_> = answers.iter().map(Vec::as_slice).collect();
        let mut answers_to = |inquiry: &Inquiry| -> Vec<&[u8]> {
            let lengths = inquiry.questions.iter().map(|questions| widths.answers_to(questions));
            unread
                .iter_mut()
                .zip(lengths)
                .map(|(unread, length)| unread.split_off(..length).unwrap_or_default())
                .collect()
        };
        let mut values = vec![Values::default(); nodes.len()];
        let mut rows = rows.as_mut().map(|rows| rows.extend(nodes.len(), TASK_NODES));
        let outputs = values.chunks_mut(TASK_NODES).map(|values| (values, rows.as_mut().and_then(Iterator::next)));
        let tasks = nodes.chunks(TASK_NODES).zip(inquiries.iter().map(|it| (it, answers_to(it)))).zip(outputs);
        parallel::each(tasks, nodes.len(), |((nodes, (inquiry, answers)), (values, rows))| {
            // Its own answers come last, so that what they load is still in the cache.
            let Inquiry { visits, weights, asked, questions } = inquiry;
            let mut own_answers = vec![0; widths.answers_to(&questions[own])];
            dispatch!(Level::new(), simd => answer(simd, self, (visits, weights), widths, &questions[own], &mut own_answers));
            let (mut answers, rows) = (answers, rows.unwrap_or_default());
            answers[own] = &own_answers;
            dispatch!(Level::new(), simd => conclude(simd, self, graph, (nodes, asked), (answers, widths), values, rows));
        });
        values
    }

    fn inquire(&self, graph: &Graph, nodes: &[Node], widths: Widths) -> Inquiry {
        let mut visits = Visits::new(graph, nodes, self.most_visits());
        let (weights, mut asked) = (visits.weights(graph, nodes), visits.keep_within(graph.share()));
        let mut questions = vec![Vec::with_capacity(nodes.len() * widths.question()); graph.share().processes()];
        let nodes =
            fetching(nodes, |&node| self.sums(node, widths.features).iter().for_each(|sum| prefetch(&sum.aligned)));
        for ((&node, asked), &weight) in nodes.zip(&mut asked).zip(&weights) {
            // A sample may have passed over all of a process's neighbours.
            *asked |= if weight > 1.0 { u64::MAX } else { 0 };
            for (_, questions) in questions.iter_mut().enumerate().filter(|&(process, _)| is_among(process, *asked)) {
                questions.extend_from_slice(bytes_of(&node));
                self.sums(node, widths.features)
                    .iter()
                    .for_each(|sum| questions.extend_from_slice(bytes_of(&sum.aligned)));
            }
        }
        Inquiry { visits, weights, asked, questions }
    }

    /// Answers another process. Of its nodes' neighbours, only those of this share are here.
    fn answer(&self, graph: &Graph, questions: &[u8], widths: Widths) -> Vec<u8> {
        let mut answers = vec![0; widths.answers_to(questions)];
        let tasks =
            questions.chunks(TASK_NODES * widths.question()).zip(answers.chunks_mut(TASK_NODES * widths.answer()));
        parallel::each(tasks, questions.len() / widths.question(), |(questions, answers)| {
            let node = |question: &[u8]| pod_read_unaligned(&question[..size_of::<Node>()]);
            let nodes: Vec<Node> = questions.chunks_exact(widths.question()).map(node).collect();
            let visits = Visits::new(graph, &nodes, self.most_visits().div_ceil(graph.share().processes()));
            let weights = visits.weights(graph, &nodes);
            dispatch!(Level::new(), simd => answer(simd, self, (&visits, &weights), widths, questions, answers));
        });
        answers
    }
}

#[simd]
fn answer<S: Simd>(
    simd: S,
    from: &Fingerprints,
    (visits, weights): (&Visits, &[f64]),
    widths: Widths,
    questions: &[u8],
    answers: &mut [u8],
) {
    let mut own = vec![Sum::zeroed(); widths.features];
    with_scratch!(two_hops: [Halves; widths.features], 1 => {
        let width = two_hops.len();
        let mut walk = visits.walk(#[inline(always)] |node| fetched(from.sums(node, width)));
        let pairs = questions.chunks_exact(widths.question()).zip(answers.chunks_exact_mut(widths.answer()));
        for ((question, answer), (&count, &weight)) in pairs.zip(visits.counts.iter().zip(weights)) {
            let aligned = unaligned(&question[size_of::<Node>()..]);
            own.iter_mut().zip(aligned).for_each(|(own, aligned)| own.aligned = aligned);
            walk.step();
            let around = [values::around(simd, &own, &mut walk, count, two_hops)];
            let (head, rest) = answer.split_at_mut(size_of::<Around>());
            write_weighted(cast_slice(&around), weight, head);
            write_weighted(cast_slice(two_hops), weight, rest);
        }
    });
    if widths.profile == 0 {
        return;
    }
    with_scratch!(sums: [Halves; widths.profile], 2 => {
        let width = sums.len();
        let mut walk = visits.walk(#[inline(always)] |node| fetched(from.profile(node, width)));
        for (answer, (&count, &weight)) in answers.chunks_exact_mut(widths.answer()).zip(visits.counts.iter().zip(weights)) {
            walk.step();
            sums.fill(Halves::zeroed());
            for _ in 0..count {
                profile::accumulate(simd, &walk.step()[..width], sums);
            }
            let (places, _) = answer[widths.answer() - width * size_of::<Block>()..].as_chunks_mut();
            for (place, sum) in places.iter_mut().zip(cast_slice::<_, f64>(sums)) {
                *place = ((sum * weight) as f32).to_ne_bytes();
            }
        }
    });
}

#[inline(always)]
fn write_weighted(sums: &[f64], weight: f64, bytes: &mut [u8]) {
    bytes.as_chunks_mut().0.iter_mut().zip(sums).for_each(|(place, sum)| *place = (sum * weight).to_ne_bytes());
}

/// Adds the numbers at the start of `bytes` to `sums`, and gives the rest.
#[inline(always)]
fn add_from<'a, const N: usize>(sums: &mut [f64], bytes: &'a [u8], read: impl Fn([u8; N]) -> f64) -> &'a [u8] {
    let (own, rest) = bytes.split_at(sums.len() * N);
    sums.iter_mut().zip(own.as_chunks().0).for_each(|(sum, &number)| *sum += read(number));
    rest
}

#[simd]
fn conclude<S: Simd>(
    simd: S,
    from: &Fingerprints,
    graph: &Graph,
    (nodes, asked): (&[Node], &[u64]),
    (mut answers, widths): (Vec<&[u8]>, Widths),
    output: &mut [Values],
    rows: &mut [f32],
) {
    let (mut two_hops, mut profiles) = (values::zeros(widths.features), values::zeros(widths.profile));
    let mut rows = rows.chunks_exact_mut(from.width());
    for (index, (&node, output)) in nodes.iter().zip(output).enumerate() {
        if let Some(&later) = nodes.get(index + AHEAD / 2) {
            prefetch(graph.vertex(later));
            from.published.prefetch(later);
        }
        let mut around = [Around::default()];
        two_hops.fill(Halves::zeroed());
        profiles.fill(Halves::zeroed());
        for (_, answers) in answers.iter_mut().enumerate().filter(|&(process, _)| is_among(process, asked[index])) {
            let rest = add_from(cast_slice_mut(&mut around), answers, f64::from_ne_bytes);
            let rest = add_from(cast_slice_mut(&mut two_hops), rest, f64::from_ne_bytes);
            *answers = add_from(cast_slice_mut(&mut profiles), rest, |bytes| f32::from_ne_bytes(bytes).into());
        }
        *output =
            values::values(simd, from, (graph.vertex(node), from.sums(node, widths.features)), around[0], &two_hops);
        let Some(row) = rows.next() else { continue };
        row[..KEY_COLUMNS].copy_from_slice(&keys(output));
        if from.is_wide {
            write_wide(simd, from, from.profile(node, widths.profile), &profiles, (around[0].count, graph, node), row);
        }
    }
}
