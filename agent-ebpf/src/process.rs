//! Describes the calling process while it still exists: its name, cgroup and ancestry.

use aya_ebpf::bindings::{BPF_NOEXIST, bpf_sock};
use aya_ebpf::helpers::generated::bpf_get_current_task;

use crate::abi::{CGROUP_LEVELS, Image, Offsets, RawCaller, RawEndpoint, kind};
use crate::images::{PW_IMAGES, Scan, UNDESCRIBED, described, state};
use crate::kernel::{self, cgroup_id_of, cgroup_of, field};
use crate::socket::Socket;
use crate::verifier::unknown;
use crate::{environment, libraries, ring};

const MAX_ANCESTORS: usize = 8;
/// The size of the kernel's `struct upid`.
const UPID_BYTES: u32 = 16;

#[inline(always)]
pub fn mix(hash: u64, value: u64) -> u64 {
    (hash ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}

/// Stands for one process image together with one server.
#[inline(always)]
pub fn paired(image: u64, server: &RawEndpoint) -> u64 {
    server.address.iter().fold(mix(image, server.port.into()), |pair, &word| mix(pair, word.into()))
}

/// The first thread of the calling process. Others may have names such as `pool-1-thread-3`.
#[inline(always)]
fn leader(at: &Offsets) -> u64 {
    // SAFETY: the helper takes no arguments.
    field(unsafe { bpf_get_current_task() }, at.task_group_leader)
}

/// The id of the calling process's cgroup.
#[inline(always)]
pub fn current_cgroup(at: &Offsets) -> u64 {
    cgroup_id_of(leader(at), at)
}

/// Stands for one process between two `exec` calls, and in one cgroup.
#[inline(always)]
fn image_of(task: u64, pid: u32, at: &Offsets) -> u64 {
    let image = mix(mix(0, field(task, at.task_start_time)), pid.into());
    mix(mix(image, field(task, at.task_self_exec_id)), field(task, at.task_cgroups))
}

/// Fills in `caller` for the calling process, and describes it if it has a proxy or `is_wanted`.
#[inline(always)]
pub fn introduce(caller: &mut RawCaller, is_wanted: bool) -> Option<()> {
    let at = kernel::offsets()?;
    let task = leader(at);
    kernel::read_into(&mut caller.pid, task, at.task_tgid);
    kernel::read_into(&mut caller.name, task, at.task_comm);
    // Older kernels under lockdown load the program, and fail each read.
    if task != 0 {
        caller.image = image_of(task, caller.pid, at);
        caller.proxy_settings = pw_describe(caller.image, is_wanted.into());
    }
    None
}

/// The same for a socket that is sending, if the packet leaves in its sender's own system call.
///
/// A timer or an acknowledgement sends in whatever process it interrupts, and never holds the
/// socket's lock as its owner. A kernel thread that does is in another cgroup.
#[inline(always)]
pub fn introduce_sender(sk: *mut bpf_sock, socket: &mut Socket) -> Option<()> {
    let at = kernel::offsets()?;
    let is_owned = field::<u32>(unknown(sk as u64), at.sock_lock_owned) != 0;
    let task = leader(at);
    if !is_owned || cgroup_id_of(task, at) != socket.origin.cgroup {
        return None;
    }
    socket.introduced = true;
    // A socket that was inherited stays with the process that opened it.
    let opener = socket.origin.caller.pid;
    if opener == 0 || opener == field(task, at.task_tgid) {
        introduce(&mut socket.origin.caller, true);
    }
    None
}

/// Describes the calling process once, and returns what its settings say of proxies.
///
/// The verifier checks an exported function only once, however many paths lead to it. Each loop
/// below is in one too, or all that follows would be checked again for each way out of the loop.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn pw_describe(image: u64, is_wanted: u32) -> u32 {
    let mut was_dropped = false;
    if let Some(known) = described(image) {
        was_dropped = known.state == state::DROPPED;
        let is_due = known.state == state::NOT_NEEDED && is_wanted != 0;
        if !is_due && (!was_dropped || ring::is_crowded()) {
            return known.scan.proxy_settings();
        }
        let _ = PW_IMAGES.remove(image);
    }
    // Of two threads that connect at once, one describes the process.
    let is_first = PW_IMAGES.insert(image, &UNDESCRIBED, BPF_NOEXIST.into()).is_ok();
    let (true, Some(new), Some(at)) = (is_first, described(image), kernel::offsets()) else {
        return 0;
    };
    // SAFETY: the helper takes no arguments.
    let memory: u64 = field(unsafe { bpf_get_current_task() }, at.task_mm);
    if at.read_memory != 0 {
        environment::scan(image, &mut new.scan, memory, at);
    }
    if is_wanted == 0 && new.scan.proxy_settings() == 0 {
        new.state = state::NOT_NEEDED;
    } else if !send_description(image, &mut new.scan, at) {
        new.state = state::DROPPED;
        if !was_dropped {
            ring::count_loss();
        }
    }
    if at.read_memory != 0 {
        environment::wipe();
    }
    new.scan.proxy_settings()
}

/// Returns whether there was room for all of it.
#[inline(always)]
fn send_description(image: u64, scan: &mut Scan, at: &Offsets) -> bool {
    let task = leader(at);
    let cgroup = cgroup_id_of(task, at);
    if !ring::admits_description(cgroup, size_of::<Image>()) {
        return false;
    }
    let all_sent = environment::pw_send_wanted(image, scan.count(), cgroup) != 0;
    let entry = pw_entry_process(task);
    let entered = entry != 0 && is_guest_of_a_container(entry, at);
    if at.read_memory != 0 {
        let memory = field(task, at.task_mm);
        environment::send_arguments(image, scan, field(memory, at.mm_arg_end));
        libraries::send(image, memory);
    }
    send_image(image, at, scan, task, if entered { entry } else { 0 }) && all_sent
}

/// The oldest ancestor in the same cgroup, or zero if it is too far up.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn pw_entry_process(mut task: u64) -> u64 {
    let Some(at) = kernel::offsets() else { return 0 };
    let own = cgroup_of(task, at);
    for _ in 0..MAX_ANCESTORS {
        let parent = field(field(task, at.task_real_parent), at.task_group_leader);
        if cgroup_of(parent, at) != own {
            return task;
        }
        task = parent;
    }
    0
}

/// Whether `task` is in a PID namespace of a container's, and is not its first process.
#[inline(always)]
fn is_guest_of_a_container(task: u64, at: &Offsets) -> bool {
    let pid: u64 = field(task, at.task_thread_pid);
    let level: u32 = field(pid, at.pid_level);
    level > 0 && field::<u32>(pid, at.pid_numbers + level * UPID_BYTES) != 1
}

#[inline(always)]
fn send_image(id: u64, at: &Offsets, scan: &Scan, task: u64, entry: u64) -> bool {
    ring::send(kind::IMAGE, id, |record, image: *mut Image| {
        // SAFETY: the room is reserved, and any bytes make a valid image.
        let image = unsafe { &mut *image };
        record.captured = size_of::<Image>() as u32;
        (record.origin.cgroup, record.origin.caller.image) = (cgroup_id_of(task, at), id);
        kernel::read_into(&mut record.origin.caller.pid, task, at.task_tgid);
        kernel::read_into(&mut record.origin.caller.name, task, at.task_comm);
        let memory: u64 = field(entry, at.task_mm);
        let size = field::<u64>(memory, at.mm_arg_end) - field::<u64>(memory, at.mm_arg_start);
        image.entry_argument_bytes = size as u32;
        kernel::read_into(&mut image.entry_name, entry, at.task_comm);
        image.entered = u32::from(entry != 0);
        image.variables = scan.count();
        image.read = at.read_memory as u16;
        (image.reached_end, image.damaged) = (scan.reached_end().into(), scan.damaged as u8);
        let parent = field(field(task, at.task_real_parent), at.task_group_leader);
        let parent = if cgroup_of(parent, at) == cgroup_of(task, at) { parent } else { 0 };
        kernel::read_into(&mut image.parent_name, parent, at.task_comm);
        let dentry = field(field(field(task, at.task_mm), at.mm_exe_file), at.file_dentry);
        kernel::read_name(&mut image.executable, field(dentry, at.dentry_name));
        let mut node: u64 = field(cgroup_of(task, at), at.cgroup_kn);
        for level in 0..CGROUP_LEVELS {
            kernel::read_name(&mut image.cgroup[level], field(node, at.kernfs_name));
            node = field(node, at.kernfs_parent);
        }
    })
}
