//! Paths that are held as text.

/// What follows the last `/` of `path`, or all of it.
pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
