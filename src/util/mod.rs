//! Small mechanisms that every layer shares. Nothing here knows about games.

pub mod dotenv;
pub mod error;
pub mod files;
pub mod hashing;
pub mod html;
pub mod http;
pub mod json;
pub mod key_shapes;
pub mod mask;
pub mod random;
pub mod text;

#[cfg(test)]
pub mod testing {
    use proptest::test_runner::{Config, RngSeed};

    /// Property tests that try the same cases on every run.
    pub fn seeded(cases: u32) -> Config {
        Config {
            cases,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        }
    }
}
