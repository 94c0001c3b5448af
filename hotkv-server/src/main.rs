//! The `hotkv-server` program.

use hotkv_server::cli::Counting;
use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: Counting<MiMalloc> = Counting(MiMalloc);

fn main() -> std::process::ExitCode {
    hotkv_server::cli::main()
}
