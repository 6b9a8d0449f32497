//! The command line, and daemons in network namespaces of their own.

mod command_line;
mod gateway;
mod machines;
