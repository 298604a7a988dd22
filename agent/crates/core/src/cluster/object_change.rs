//! How news of objects reaches the tables that hold them.

/// What a watch has seen.
pub enum ObjectChange<T> {
    /// Everything there is.
    Listed(Vec<T>),
    /// An object is new, or has changed.
    Applied(T),
    /// An object is gone.
    Deleted(T),
}
