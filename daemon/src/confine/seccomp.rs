//! Closes the system calls that lead around Landlock.

use std::collections::BTreeMap;

use anyhow::Result;
use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_STREAM, c_int};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::Rules;
use super::landlock::WITH_UNIX_SOCKETS;

/// The rest of a socket's type is flags.
const TYPE_MASK: c_int = 0xf;

/// An argument's position, and what it is compared with.
type Test = (u8, SeccompCmpOp, c_int);

pub(super) fn restrict(rules: &Rules, landlock: i32) -> Result<()> {
    let mut denied = BTreeMap::new();
    for (call, cases) in denials(rules, landlock) {
        let mut compiled = Vec::new();
        for tests in cases {
            let condition = |(position, test, value): Test| {
                SeccompCondition::new(position, SeccompCmpArgLen::Dword, test, value.cast_unsigned().into())
            };
            compiled.push(SeccompRule::new(tests.into_iter().map(condition).collect::<Result<_, _>>()?)?);
        }
        denied.extend(numbers(call).into_iter().map(|number| (number, compiled.clone())));
    }
    let refuse = SeccompAction::Errno(libc::EACCES.cast_unsigned());
    let filter =
        SeccompFilter::new(denied, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

/// Each call is denied if all tests of any one case hold, or always if it has no case.
fn denials(rules: &Rules, landlock: i32) -> Vec<(i64, Vec<Vec<Test>>)> {
    use SeccompCmpOp::{Eq, MaskedEq, Ne};

    let none_of = |position, values: &[c_int]| -> Vec<Test> {
        values.iter().map(|value| (position, Ne, *value)).collect()
    };
    let other_types = |kept: &[c_int]| -> Vec<Test> {
        let others = (1..=10).filter(|kind| !kept.contains(kind));
        others.map(|kind| (1, MaskedEq(TYPE_MASK.cast_unsigned().into()), kind)).collect()
    };
    let (is_offline, guards_unix) = (rules.ports.is_empty(), landlock >= WITH_UNIX_SOCKETS);

    // Where Landlock cannot tell the ssh-agent's or Docker's socket from the sandbox's own, there are none at all.
    let families = [AF_INET, AF_INET6, AF_NETLINK, AF_UNIX];
    let mut socket = vec![none_of(0, if guards_unix { &families } else { &families[..3] })];
    for family in [AF_INET, AF_INET6] {
        // Landlock's ports hold for TCP, and not for its relatives such as MPTCP.
        socket.push([vec![(0, Eq, family)], none_of(2, &[0, libc::IPPROTO_TCP, libc::IPPROTO_UDP])].concat());
        let kinds = other_types(if is_offline { &[SOCK_STREAM] } else { &[SOCK_STREAM, SOCK_DGRAM] });
        socket.extend(kinds.into_iter().map(|kind| vec![(0, Eq, family), kind]));
    }
    let mut denials = vec![(libc::SYS_socket, socket)];
    if !guards_unix {
        // Half of a datagram pair can still send to any address.
        let kinds = other_types(&[SOCK_STREAM, SOCK_SEQPACKET]);
        denials.push((libc::SYS_socketpair, kinds.into_iter().map(|kind| vec![kind]).collect()));
    }
    if is_offline {
        denials.push((libc::SYS_listen, Vec::new()));
    }
    // TCP Fast Open connects without `connect`.
    for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
        let fast_open = (flags, MaskedEq(libc::MSG_FASTOPEN.cast_unsigned().into()), libc::MSG_FASTOPEN);
        denials.push((call, vec![vec![fast_open]]));
    }
    // io_uring makes sockets without a system call, and the keyring holds the owner's secrets.
    let always = [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    denials.extend(always.map(|call| (call, Vec::new())));
    denials
}

/// On x86-64 each call has a second number, for x32 programs.
fn numbers(call: i64) -> Vec<i64> {
    const X32: i64 = 0x4000_0000;
    match call {
        _ if !cfg!(target_arch = "x86_64") => vec![call],
        libc::SYS_sendmsg => vec![call, X32 | 518],
        libc::SYS_sendmmsg => vec![call, X32 | 538],
        _ => vec![call, X32 | call],
    }
}
