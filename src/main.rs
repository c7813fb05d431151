use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The allocator's own delay keeps what a burst has freed for seconds, which adds a tenth to the peak.
const GIVE_MEMORY_BACK_AFTER_MS: std::ffi::c_long = 20;

fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, GIVE_MEMORY_BACK_AFTER_MS);
    // Or whole pages would wait four times as long.
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_mult, 1);
    nacre::cli::run()
}
