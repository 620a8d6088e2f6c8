//! The `wmsweep` program.

use wmsweep_core::machine::LimitAware;

#[global_allocator]
static ALLOCATOR: LimitAware = LimitAware;

fn main() -> std::process::ExitCode {
    wmsweep::cli::main()
}
