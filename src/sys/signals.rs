//! The signals that would end a hook with no answer, which most clients take for a pass.

use std::sync::OnceLock;

static ON_ABORT: OnceLock<fn() -> !> = OnceLock::new();

/// Makes a write past the file size limit fail as on a full disk, and an abort call `on_abort`.
/// Rust aborts when memory runs out.
#[allow(
    unsafe_code,
    reason = "the standard library cannot set a signal's handler"
)]
pub fn catch(on_abort: fn() -> !) {
    extern "C" fn handle(signal: libc::c_int) {
        if let (libc::SIGABRT, Some(on_abort)) = (signal, ON_ABORT.get()) {
            on_abort();
        }
    }
    ON_ABORT.get_or_init(|| on_abort);
    for signal in [libc::SIGXFSZ, libc::SIGABRT] {
        // SAFETY: the handler does nothing for the first. The second is raised by the failing thread itself, between
        // two calls of the allocator, and the handler never returns to it.
        unsafe { libc::signal(signal, handle as *const () as libc::sighandler_t) };
    }
}
