//! What the kernel programs and the agent agree on. `agent-ebpf` includes this file by path.

/// Bytes in the ring buffer. It is mapped twice, so it counts double in the resident size.
pub const RING_BYTES: usize = 2 << 20;
/// Bytes in the second ring, for what is frequent and never urgent: DNS answers and successes.
pub const QUIET_RING_BYTES: usize = 256 << 10;
/// The most proxy addresses that can be watched at once.
pub const MAX_ENDPOINTS: usize = 2048;
/// The longest start of a variable or argument that is compared with the wanted ones.
pub const PREFIX_BYTES: usize = 32;
/// Bit set in every byte of a prefix, on both sides, so that letter case does not matter.
pub const CASE_BIT: u8 = 0x20;
/// How many levels of a cgroup's path are read, from the leaf up.
pub const CGROUP_LEVELS: usize = 8;
/// The longest name of a cgroup, with its terminator.
pub const CGROUP_NAME_BYTES: usize = 256;

/// How many of a process's shared libraries are read, and how much of the path of each.
pub const LIBRARIES: usize = 32;
/// See [`LIBRARIES`].
pub const LIBRARY_PATH_BYTES: usize = 128;

/// What the table of ports says of a remote port. Zero means that no socket to it is followed.
pub mod port {
    /// Some sockets to it may be followed.
    pub const FOLLOWED: u8 = 1;
    /// A known proxy has it, so sockets that were opened earlier are adopted too.
    pub const WATCHED: u8 = 2;
}

/// What the table of prefixes says of a variable or an argument. The scan adds these up.
pub mod prefix {
    /// It stays in the kernel.
    pub const UNWANTED: u32 = 0;
    /// It is sent if its process is described.
    pub const WANTED: u32 = 1;
    /// Added to `WANTED` if it may name a proxy, which is a reason to describe the process.
    pub const NAMES_PROXY: u32 = 1 << 16;
    /// Added as well if its value starts with `https://`.
    pub const NAMES_TLS_PROXY: u32 = 1 << 24;
}

/// The values of [`Record::kind`].
pub mod kind {
    /// Bytes that the client sent.
    pub const CLIENT_BYTES: u8 = 1;
    /// Bytes that the proxy sent.
    pub const PROXY_BYTES: u8 = 2;
    /// The client will send no more; `offset` is how much it sent.
    pub const CLIENT_FINISHED: u8 = 3;
    /// The proxy will send no more; `offset` is how much the client sent.
    pub const CLOSED: u8 = 4;
    /// The connection to a proxy was never established; `offset` is how many nanoseconds it took.
    pub const FAILED: u8 = 5;
    /// The connection was already in use when the programs were attached.
    pub const PREEXISTING: u8 = 6;
    /// A piece of one wanted variable of a process image.
    pub const VARIABLE: u8 = 7;
    /// The start of a process's arguments.
    pub const ARGUMENTS: u8 = 8;
    /// An [`Image`](super::Image), which completes the records before it.
    pub const IMAGE: u8 = 9;
    /// A piece of one wanted argument of a process image.
    pub const OPTION: u8 = 10;
    /// The client began with the preface of HTTP/2.
    pub const HTTP2: u8 = 11;
    /// The paths of a process's shared libraries, each padded to the same size.
    pub const LIBRARIES: u8 = 12;
    /// As `FAILED`, for a server that is not known to be a proxy.
    pub const ATTEMPT_FAILED: u8 = 13;
    /// A connection to a public address on a web port was established.
    pub const REACHED: u8 = 14;
    /// The start of a DNS answer.
    pub const DNS_ANSWER: u8 = 15;
    /// Nothing but a reason to wake up, since the quiet ring is filling.
    pub const NUDGE: u8 = 16;
    /// A DNS question, sent again because no answer has come.
    pub const DNS_REPEAT: u8 = 17;
    /// The handshake in a tunnel has ended; `offset` is the number of a `TunnelEnd`.
    pub const TUNNEL_ENDED: u8 = 18;
}

/// The size of what the kernel remembers of a process image. The agent only ever removes it.
pub const DESCRIBED_BYTES: usize = 176;

/// A proxy's address, v4-mapped for IPv4 and all zero for "any", and its port.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RawEndpoint {
    pub address: [u32; 4],
    pub port: u32,
}

/// The process that opened a connection. It is all zero if kernel memory cannot be read.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct RawCaller {
    pub image: u64,
    pub name: [u8; 16],
    pub pid: u32,
    /// The sum of `NAMES_PROXY` and `NAMES_TLS_PROXY` over its settings.
    pub proxy_settings: u32,
}

/// Who opened a connection, and to where. What is not known is zero.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct SocketOrigin {
    pub cgroup: u64,
    pub caller: RawCaller,
    pub proxy: RawEndpoint,
    pub padding: u32,
}

/// The start of every entry in the ring buffer; `captured` bytes of data follow.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Record {
    /// The socket's cookie, or the id of a process image.
    pub subject: u64,
    /// Nanoseconds on the monotonic clock.
    pub time: u64,
    /// Where the data stands in its direction of the stream.
    pub offset: u64,
    pub origin: SocketOrigin,
    pub captured: u32,
    pub kind: u8,
    /// Non-zero when no record of this connection, or no piece of this string, follows.
    pub last: u8,
    /// Which of a process's wanted strings this is a piece of.
    pub slot: u8,
    /// The `errno` of a connection that failed. It is zero if the client gave up.
    pub error: u8,
}

/// What was learned about one process between two `exec` calls.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Image {
    /// The names of the cgroup and its ancestors, leaf first, ended by an empty one.
    pub cgroup: [[u8; CGROUP_NAME_BYTES]; CGROUP_LEVELS],
    /// The name of the oldest ancestor in the same cgroup.
    pub entry_name: [u8; 16],
    /// The name of the parent, if that is in the same cgroup.
    pub parent_name: [u8; 16],
    /// The name of the executable file.
    pub executable: [u8; 32],
    /// The size of the oldest ancestor's arguments. Another process's memory cannot be read.
    pub entry_argument_bytes: u32,
    /// How many wanted strings were found.
    pub variables: u32,
    /// Non-zero when the oldest ancestor is in a container's PID namespace, and is not its first process.
    pub entered: u32,
    /// Non-zero when variables and arguments were looked at.
    pub read: u16,
    /// Non-zero when every one of them was.
    pub reached_end: u8,
    /// Non-zero when some were overwritten, or too many were wanted.
    pub damaged: u8,
}

/// Byte offsets of the kernel's fields, which the loader takes from the kernel's BTF.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Offsets {
    pub task_group_leader: u32,
    pub task_tgid: u32,
    pub task_real_parent: u32,
    pub task_comm: u32,
    pub task_mm: u32,
    pub task_cgroups: u32,
    pub task_start_time: u32,
    pub task_self_exec_id: u32,
    pub task_thread_pid: u32,
    pub mm_arg_start: u32,
    pub mm_arg_end: u32,
    pub mm_env_start: u32,
    pub mm_env_end: u32,
    pub mm_exe_file: u32,
    pub mm_saved_auxv: u32,
    pub file_dentry: u32,
    pub dentry_name: u32,
    pub css_set_dfl_cgrp: u32,
    pub cgroup_kn: u32,
    pub kernfs_id: u32,
    pub kernfs_name: u32,
    pub kernfs_parent: u32,
    pub pid_level: u32,
    pub pid_numbers: u32,
    pub sock_lock_owned: u32,
    pub sock_error: u32,
    pub sock_error_queue: u32,
    /// Where a packet in that queue has its `errno`, or zero if that is not known.
    pub queued_error: u32,
    /// Non-zero when variables and arguments may be read.
    pub read_memory: u32,
}

const _: () = assert!(size_of::<RawEndpoint>() == 20);
const _: () = assert!(size_of::<SocketOrigin>() == 64);
const _: () = assert!(size_of::<Record>() == 96);
const _: () = assert!(size_of::<Image>() == 2128);
const _: () = assert!(size_of::<Offsets>() == 116);
