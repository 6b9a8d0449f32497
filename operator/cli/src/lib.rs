//! The commands that people run from their own terminals, as `superagent` or as `kubectl superagent`.

mod ask;
mod chat;
mod connection;
mod executors;
mod memory;
mod output;
mod patch;
mod workers;

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::connection::{Connection, Target};
use crate::output::Format;
pub use crate::output::inert;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// How to print the result
    #[arg(short, long, global = true, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
}

#[derive(Subcommand)]
pub enum Command {
    /// Talk to the agent, as in a direct message
    Chat(chat::Chat),
    /// Ask the watchdog why something happened, or did not
    Ask(ask::Ask),
    /// Print what a Worker was told, and what it did
    Logs(workers::Logs),
    /// Give a Worker a message. One that has ended resumes
    Send(workers::Send),
    /// Stop a Worker, and kill its commands
    Stop { worker: String },
    /// List what the agent remembers, or delete some of it
    Memory(memory::Memory),
    /// Let a Worker onto your machine, someone steer it there, or it call a tool
    Approve(workers::Approve),
    /// Add machines
    #[command(subcommand)]
    Executor(executors::Executor),
    /// Prove that an account in a chat or on the forge is you
    Link(executors::Link),
}

pub async fn run(Options { target, output }: Options, command: Command) -> Result<()> {
    let operator = &mut Connection::open(target, matches!(command, Command::Ask(_))).await?;
    let done = match command {
        Command::Chat(options) => return chat::converse(operator, output, options).await,
        Command::Ask(options) => return ask::ask(operator, output, options).await,
        Command::Logs(options) => return workers::logs(operator, output, options).await,
        Command::Approve(options) => return workers::approve(operator, output, options).await,
        Command::Executor(command) => return executors::executor(operator, output, command).await,
        Command::Link(options) => return executors::link(operator, output, options).await,
        Command::Memory(options) => return memory::memory(operator, output, options).await,
        Command::Send(options) => workers::send(operator, options).await?,
        Command::Stop { worker } => workers::stop(operator, &worker).await?,
    };
    output.print(&done, &done.message)
}
