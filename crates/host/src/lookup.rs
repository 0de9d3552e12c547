//! Looking up users and hosts. A static glibc crashes when it loads one of the system's NSS modules.

use std::net::IpAddr;
use std::process::Command;

use super::{Deadline, process};

const IS_STATIC_GLIBC: bool = cfg!(all(
    target_os = "linux",
    target_env = "gnu",
    target_feature = "crt-static"
));

/// Keeps this process's own lookups to the files and DNS, which are built in. Call it before the first one.
#[allow(
    unsafe_code,
    reason = "only glibc's own function overrides nsswitch.conf"
)]
pub fn without_modules() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (database, sources) in [
        (c"passwd", c"files"),
        (c"hosts", c"files dns"),
        (c"services", c"files"),
    ] {
        unsafe extern "C" {
            fn __nss_configure_lookup(
                database: *const libc::c_char,
                sources: *const libc::c_char,
            ) -> libc::c_int;
        }
        if IS_STATIC_GLIBC {
            // SAFETY: both are C strings that last for ever.
            unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
        }
    }
}

/// A host's addresses by the system's own lookup, modules included. The list is empty where this process's own lookup
/// is as good.
pub fn addresses(host: &str, deadline: Deadline) -> Vec<IpAddr> {
    if !IS_STATIC_GLIBC || host == "localhost" || host.parse::<IpAddr>().is_ok() {
        return Vec::new();
    }
    let listing = process::stdout(
        Command::new("getent").args(["ahosts", "--", host]),
        b"",
        deadline,
    );
    let listing = String::from_utf8_lossy(&listing.unwrap_or_default()).into_owned();
    let mut addresses: Vec<IpAddr> = listing
        .lines()
        .filter_map(|line| line.split(' ').next()?.parse().ok())
        .collect();
    addresses.dedup();
    addresses
}
