//! The hooks. Each one looks, and then lets the call or the packet pass.

#![no_std]
#![no_main]

#[path = "../../agent/src/capture/ebpf/abi.rs"]
mod abi;
mod attempts;
mod callers;
mod conversation;
mod dns;
mod environment;
mod finder;
#[path = "../../agent/crates/core/src/traffic/decode/handshake.rs"]
mod handshake;
mod images;
mod kernel;
mod libraries;
mod packet;
mod process;
mod proxies;
mod records;
mod ring;
mod socket;
#[path = "../../agent/src/capture/start.rs"]
mod start;
mod tracking;
mod tunnel;
mod verifier;

use aya_ebpf::macros::{cgroup_skb, sock_ops};
use aya_ebpf::programs::{SkBuffContext, SockOpsContext};

const PASS: i32 = 1;

#[sock_ops]
fn pw_sockets(ctx: SockOpsContext) -> u32 {
    tracking::socket_event::<true>(&ctx);
    PASS.cast_unsigned()
}

#[cgroup_skb(egress)]
fn pw_egress(ctx: SkBuffContext) -> i32 {
    tracking::packet_sent::<true>(&ctx);
    PASS
}

#[cgroup_skb(ingress)]
fn pw_ingress(ctx: SkBuffContext) -> i32 {
    tracking::packet_received(&ctx);
    PASS
}

// The plain programs stand in for the first two where the kernel refuses to let memory be read.
#[sock_ops]
fn pw_plain_socket(ctx: SockOpsContext) -> u32 {
    tracking::socket_event::<false>(&ctx);
    PASS.cast_unsigned()
}

#[cgroup_skb(egress)]
fn pw_plain_egress(ctx: SkBuffContext) -> i32 {
    tracking::packet_sent::<false>(&ctx);
    PASS
}

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The verifier rejects this loop, so a program that can panic cannot be loaded.
    loop {}
}
