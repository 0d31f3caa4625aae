//! The product as users meet it. One binary, since each would cost a link.

mod analyze;
mod bad_input;
mod decisions;
mod epsilon_greedy;
mod examples;
mod experiments;
mod network;
mod no_tuning;
mod reference;
mod regression;
mod run_folder;
mod same_bits;
mod support;
mod sweeps;
mod user_code;
mod worlds;
