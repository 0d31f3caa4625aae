//! The table reader, through its public interface.

mod data;
mod decision;
mod forms;
mod labels;
mod mutations;
mod properties;

use fedsa_tables::*;
use proptest::test_runner::{Config, RngSeed};

fn input(text: impl AsRef<[u8]>) -> Input {
    Input::bytes("t.csv".into(), text.as_ref().to_vec().into())
}

fn list(labels: &Labels) -> Vec<&str> {
    labels.iter().collect()
}

fn decoded<'a>(labels: &'a Labels, codes: &[u32]) -> Vec<&'a str> {
    codes.iter().map(|&code| labels.get(code)).collect()
}

fn strings(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.into()).collect()
}

fn only<T>(parts: Result<Vec<Part<T>>>) -> Result<T> {
    let mut parts = parts?;
    assert!(parts.len() == 1 && parts[0].label.is_none());
    Ok(parts.remove(0).table)
}

fn split_by(column: &str) -> ReadOptions {
    ReadOptions { split_by: Some(column.into()), ..Default::default() }
}

fn learning(target: &str) -> DataOptions {
    DataOptions { target: Some(target.into()), ..Default::default() }
}

fn mdp(text: impl AsRef<[u8]>) -> Result<MdpTable> {
    only(read_mdp(&input(text), &ReadOptions::default()))
}

fn data(text: impl AsRef<[u8]>, options: &DataOptions) -> Result<DataTable> {
    only(read_data(&input(text), &ReadOptions::default(), options))
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, line: impl Into<Option<u64>>, cause: &str) -> TableError {
    let error = result.unwrap_err();
    assert!(error.line() == line.into() && error.to_string().contains(cause), "{error}");
    error
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
