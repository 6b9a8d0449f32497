//! Credentials by proxy: commands call a host as usual, and its secret is added where they cannot look.
//!
//! `proxy` ends a command's TLS on loopback, with a certificate from `authority`. A [`Binding`] then adds the secret
//! and calls the host. An Executor's daemon does both. A pod's daemon does the first, and the operator the second.

mod authority;
mod binding;
mod pod;
mod proxy;

pub use self::binding::{Binding, Terms, forwarded, refuse};
pub(crate) use self::pod::WithProxy;
pub(crate) use self::proxy::{Proxy, Route};
