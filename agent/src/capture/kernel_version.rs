//! Says which version of Linux the back ends are to reckon with.

use anyhow::{Result, anyhow};
use aya::util::KernelVersion;

/// The running kernel's version, or 2.6 under `setarch --uname-2.6`.
pub(super) fn kernel_version() -> Result<KernelVersion> {
    // Debian's and Ubuntu's kernels state their version in a second place, which aya prefers and
    // `setarch` leaves as it is.
    if rustix::system::uname().release().to_bytes().starts_with(b"2.6.") {
        return Ok(KernelVersion::new(2, 6, 0));
    }
    KernelVersion::current().map_err(|error| anyhow!("cannot read the kernel's version: {error}"))
}
