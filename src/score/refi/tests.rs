use candle_core::Device::Cpu;
use fearless_simd::Simd;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::model::Memory;
use super::tasks::Task;
use super::*;
use crate::score::Accelerator;

/// Random weights, inputs, and the scores that PyTorch's stock encoder layers give them.
const CASE: &[u8] = include_bytes!("../../../tests/fixtures/scorer_case.safetensors");

fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let lesser = [best.as_avx2().map(Simd::level), best.as_sse4_2().map(Simd::level)];
    #[cfg(not(target_arch = "x86_64"))]
    let lesser = [best.as_neon().map(Simd::level)];
    lesser.into_iter().flatten().chain([best, Level::baseline()]).collect()
}

/// The model itself.
struct Candle {
    model: Model,
    fitted: Option<(Vec<Memory>, Vote)>,
}

impl Scorer for Candle {
    fn fit(&mut self, support: &[Ranks], normals: usize, background: &[Ranks]) -> Result<Fitting> {
        let (model, (support, memories)) = (&self.model, self.model.encode_support(support)?);
        let background = (!background.is_empty()).then(|| model.encode_queries(&memories, &model.upload(background)?));
        let vote = model.vote(&support, normals, background.transpose()?.as_ref())?;
        self.fitted = Some((memories, vote.clone()));
        Ok(Fitting { states: Vec::new(), vote })
    }

    fn score(&self, queries: &[Ranks], scores: &mut [f32]) -> Result<()> {
        let (memories, vote) = self.fitted.as_ref().ok_or(Error::NoSupport)?;
        let encoded = self.model.encode_queries(memories, &self.model.upload(queries)?)?;
        scores.copy_from_slice(&vote.scores(&encoded)?.to_vec1()?);
        Ok(())
    }
}

fn candle(weights: &Weights) -> Refi {
    Refi::with(Box::new(Candle { model: Model::load(weights, &Cpu).unwrap(), fitted: None }))
}

fn kernel(weights: &Weights, level: Level, precision: Precision) -> Refi {
    Refi::with(kernel::build(Model::load(weights, &Cpu).unwrap(), level, precision).unwrap())
}

fn scores(refi: &Refi, queries: &[Ranks]) -> Vec<f32> {
    let mut scores = vec![f32::NAN; queries.len()];
    refi.score(queries, &mut scores).unwrap();
    scores
}

fn random_ranks(count: usize, seed: u64) -> Vec<Ranks> {
    Xoshiro256PlusPlus::seed_from_u64(seed).random_iter().take(count).collect()
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
    }
}

#[track_caller]
fn assert_reproduces_the_case(build: impl Fn(&Weights) -> Refi, tolerance: f32) {
    let case = Weights::from_bytes(CASE).unwrap();
    let values = |name: &str| case.0[&format!("case.{name}")].flatten_all().unwrap().to_vec1::<f32>().unwrap();
    let ranks = |name| values(name).as_chunks().0.to_vec();
    let mut refi = build(&case);
    refi.fit(&ranks("normal"), &ranks("anomalous"), &ranks("query")).unwrap();
    assert_close(&scores(&refi, &ranks("query")), &values("scores"), tolerance);
}

fn mean_loss(weights: &Weights) -> f32 {
    let (model, mut rng) = (Model::load(weights, &Cpu).unwrap(), Xoshiro256PlusPlus::seed_from_u64(99));
    (0..40).map(|_| train::loss(&model, &Task::draw(&mut rng)).unwrap().to_scalar::<f32>().unwrap()).sum::<f32>() / 40.0
}

#[test]
fn the_model_reproduces_pytorch() {
    assert_reproduces_the_case(candle, 1e-5);
}

#[test]
fn the_kernel_reproduces_pytorch_with_every_instruction_set() {
    for level in levels() {
        assert_reproduces_the_case(|weights| kernel(weights, level, Precision::Full), 1e-5);
        assert_reproduces_the_case(|weights| kernel(weights, level, Precision::Fast), 1e-3);
    }
}

#[test]
fn the_kernel_follows_the_model_for_support_sets_of_any_size() {
    let (weights, queries) = (Weights::shipped(), random_ranks(150, 0));
    let mut model = candle(&weights);
    let mut kernels = [(Precision::Full, 5e-5), (Precision::Fast, 2e-3)]
        .map(|(precision, tolerance)| (kernel(&weights, Level::new(), precision), tolerance));
    for (normals, anomalies, background) in [(1, 1, 9), (50, 1, 0), (3, 29, 33), (24, 9, 256), (301, 170, 64)] {
        let (normal, anomalous) = (random_ranks(normals, 1), random_ranks(anomalies, 2));
        let background = random_ranks(background, 3);
        model.fit(&normal, &anomalous, &background).unwrap();
        for (kernel, tolerance) in &mut kernels {
            kernel.fit(&normal, &anomalous, &background).unwrap();
            assert_close(&scores(kernel, &queries), &scores(&model, &queries), *tolerance);
        }
    }
}

#[test]
fn the_gpus_kernel_follows_the_model_for_support_sets_of_any_size() {
    // Random weights have biases and norms that matter, and the shipped ones are sharp.
    let (case, shipped) = (Weights::from_bytes(CASE).unwrap(), Weights::shipped());
    for (weights, normals, anomalies) in [(&case, 1, 1), (&case, 16, 32), (&shipped, 50, 51)] {
        let (normal, anomalous) = (random_ranks(normals, 1), random_ranks(anomalies, 2));
        let (background, queries, mut model) = (random_ranks(40, 3), random_ranks(19, 0), candle(weights));
        model.fit(&normal, &anomalous, &background).unwrap();
        for (precision, tolerance) in [(Precision::Full, 2e-5), (Precision::Half, 2e-3)] {
            let (mut refi, mut gpu) = (Refi::for_gpu(weights, precision).unwrap(), Accelerator::new(Cpu, precision));
            refi.fit(&normal, &anomalous, &background).unwrap();
            let (resident, mut found) = (gpu.load(refi.program().unwrap()).unwrap(), [0.0; 19]);
            gpu.score(&resident, queries.as_flattened(), &mut found).unwrap();
            assert_close(&found, &scores(&model, &queries), tolerance);
        }
    }
}

#[test]
fn identical_and_extreme_ranks_give_scores_between_zero_and_one() {
    let mut refi = Refi::new(&Weights::shipped(), Precision::Fast).unwrap();
    for (normal, anomalous) in [(0.0, 0.0), (0.5, 0.5), (0.0, 1.0)] {
        refi.fit(&[[normal; 5]; 3], &[[anomalous; 5]; 3], &[[normal; 5]; 8]).unwrap();
        assert!(scores(&refi, &[[0.0; 5], [0.5; 5], [1.0; 5]]).iter().all(|score| (0.0..=1.0).contains(score)));
    }
}

#[test]
fn a_score_depends_on_neither_its_batch_nor_the_threads() {
    let (weights, queries) = (Weights::shipped(), random_ranks(700, 0));
    for precision in [Precision::Full, Precision::Fast] {
        let run = |threads: usize, batch: usize| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let mut refi = kernel(&weights, Level::new(), precision);
                refi.fit(&random_ranks(200, 1), &random_ranks(50, 2), &random_ranks(256, 3)).unwrap();
                queries.chunks(batch).flat_map(|batch| scores(&refi, batch)).collect::<Vec<_>>()
            })
        };
        let whole = run(1, queries.len());
        for (threads, batch) in [(3, 700), (2, 333), (1, 31), (2, 1)] {
            assert_eq!(run(threads, batch), whole);
        }
    }
}

#[test]
fn scoring_needs_both_classes() {
    for mut refi in [Refi::new(&Weights::shipped(), Precision::Fast).unwrap(), candle(&Weights::shipped())] {
        assert!(matches!(refi.fit(&[[0.5; 5]], &[], &[]), Err(Error::NoSupport)));
        assert!(matches!(refi.score(&[[0.5; 5]], &mut [0.0]), Err(Error::NoSupport)));
    }
}

#[test]
fn training_is_seeded_and_its_weights_survive_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let trained_bytes = |seed| {
        let path = folder.path().join("weights.safetensors");
        train(TrainOptions { steps: 3, seed, ..Default::default() }, |_, _| ()).unwrap().save(&path).unwrap();
        std::fs::read(path).unwrap()
    };
    let bytes = trained_bytes(1);
    assert!(bytes == trained_bytes(1) && bytes != trained_bytes(2));
    Weights::from_bytes(&bytes).unwrap();
}

#[test]
fn training_lowers_the_loss_on_unseen_tasks() {
    let after = |steps| mean_loss(&train(TrainOptions { steps, seed: 0, ..Default::default() }, |_, _| ()).unwrap());
    let (untrained, briefly_trained, shipped) = (after(0), after(60), mean_loss(&Weights::shipped()));
    assert!(shipped < briefly_trained && briefly_trained < untrained, "{untrained}, {briefly_trained}, {shipped}");
}

#[test]
fn other_weights_are_refused_by_name() {
    let (mut weights, file) = (Weights::shipped(), tempfile::NamedTempFile::new().unwrap());
    weights.0.remove("snr_scale");
    weights.save(file.path()).unwrap();
    let error = Weights::from_bytes(&std::fs::read(file.path()).unwrap()).unwrap_err();
    assert!(error.to_string().contains("snr_scale"), "{error}");
    assert!(matches!(Weights::from_bytes(b"not a model"), Err(Error::Weights(_))));
}
