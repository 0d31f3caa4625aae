//! The `fedsa` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    fedsa::commands::main(std::env::args_os()).into()
}
