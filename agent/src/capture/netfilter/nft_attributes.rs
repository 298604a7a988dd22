//! The numbers of nftables attributes, from `linux/netfilter/nf_tables.h`. Each module is one of
//! its enums, so `cmp::OP` is `NFTA_CMP_OP`.

/// Every message names its table in its first attribute.
pub const TABLE_NAME: u16 = 1;
pub const TABLE_FLAGS: u16 = 2;
pub const LIST_ELEM: u16 = 1;

/// A chain.
pub mod chain {
    pub const NAME: u16 = 3;
    pub const HOOK: u16 = 4;
    pub const TYPE: u16 = 7;
}

/// Where a chain runs.
pub mod hook {
    pub const HOOKNUM: u16 = 1;
    pub const PRIORITY: u16 = 2;
}

/// A rule.
pub mod rule {
    pub const CHAIN: u16 = 2;
    pub const EXPRESSIONS: u16 = 4;
}

/// A set.
pub mod set {
    pub const NAME: u16 = 2;
    pub const FLAGS: u16 = 3;
    pub const KEY_TYPE: u16 = 4;
    pub const KEY_LEN: u16 = 5;
    pub const DESC: u16 = 9;
    pub const ID: u16 = 10;
    pub const TIMEOUT: u16 = 11;
    pub const DESC_SIZE: u16 = 1;
}

/// Any expression.
pub mod expr {
    pub const NAME: u16 = 1;
    pub const DATA: u16 = 2;
}

/// A constant.
pub mod data {
    pub const VALUE: u16 = 1;
    pub const VERDICT: u16 = 2;
}

/// Where evaluation goes on.
pub mod verdict {
    pub const CODE: u16 = 1;
    pub const CHAIN: u16 = 2;
}

/// Loads bytes of the packet.
pub mod payload {
    pub const DREG: u16 = 1;
    pub const BASE: u16 = 2;
    pub const OFFSET: u16 = 3;
    pub const LEN: u16 = 4;
}

/// Loads something about the packet.
pub mod meta {
    pub const DREG: u16 = 1;
    pub const KEY: u16 = 2;
}

/// Compares a register.
pub mod cmp {
    pub const SREG: u16 = 1;
    pub const OP: u16 = 2;
    pub const DATA: u16 = 3;
}

/// Masks a register.
pub mod bitwise {
    pub const SREG: u16 = 1;
    pub const DREG: u16 = 2;
    pub const LEN: u16 = 3;
    pub const MASK: u16 = 4;
    pub const XOR: u16 = 5;
}

/// Loads a constant.
pub mod immediate {
    pub const DREG: u16 = 1;
    pub const DATA: u16 = 2;
}

/// Counts bytes.
pub mod quota {
    pub const BYTES: u16 = 1;
    pub const FLAGS: u16 = 2;
}

/// Changes a set.
pub mod dynset {
    pub const SET_NAME: u16 = 1;
    pub const OP: u16 = 3;
    pub const SREG_KEY: u16 = 4;
    pub const EXPR: u16 = 7;
}

/// Logs the packet.
pub mod log {
    pub const GROUP: u16 = 1;
    pub const SNAPLEN: u16 = 3;
}
