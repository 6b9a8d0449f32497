//! `chat`: each line is a message, and replies are printed as they come.

use std::io::IsTerminal;

use anyhow::Result;
use clap::Args;
use serde_json::to_value;
use superagent_domain::OutboxId;
use superagent_web::api::types::{ChatLine, Done, Replies, RepliesRequest};
use tokio::sync::mpsc;

use crate::connection::Connection;
use crate::output::{Format, indented};

#[derive(Args)]
pub struct Chat {
    /// Say this, print the replies, and end when the work rests. Without it, messages come from standard input
    text: Vec<String>,
    /// Needed only if the namespace has several
    #[arg(long)]
    router: Option<String>,
}

struct Conversation<'a> {
    operator: &'a mut Connection,
    router: Option<String>,
    /// Where the next line goes: the thread that was last active, in this run or as a reply to an earlier one.
    thread: Option<String>,
    shown: Vec<OutboxId>,
}

pub(crate) async fn converse(operator: &mut Connection, format: Format, options: Chat) -> Result<()> {
    let mut input = read(options.text);
    let mut conversation = Conversation { operator, router: options.router, thread: None, shown: Vec::new() };
    let is_typed = std::io::stdin().is_terminal();
    loop {
        tokio::select! {
            biased;
            line = input.recv() => match line.transpose()? {
                Some(line) => conversation.say(&line).await?,
                None => break,
            },
            listened = conversation.listen(format, true, is_typed) => drop(listened?),
        }
    }
    while conversation.listen(format, false, is_typed).await? {}
    Ok(())
}

/// At a terminal each line is a message. What is piped in is one.
fn read(given: Vec<String>) -> mpsc::UnboundedReceiver<std::io::Result<String>> {
    let (send, receive) = mpsc::unbounded_channel();
    std::thread::spawn(move || match (given.join(" "), std::io::stdin()) {
        (text, _) if !text.is_empty() => send.send(Ok(text)),
        (_, input) if !input.is_terminal() => send.send(std::io::read_to_string(input)),
        (_, input) => {
            eprintln!(
                "Type a message. /new starts another thread, and Ctrl-C leaves; replies wait for your return."
            );
            input.lines().try_for_each(|line| send.send(line))
        }
    });
    receive
}

impl Conversation<'_> {
    async fn say(&mut self, line: &str) -> Result<()> {
        match line.trim_start_matches('\u{feff}').trim() {
            "" => {}
            "/new" => self.thread = None,
            text => {
                let id = format!("{:016x}", rand::random::<u64>());
                let thread = self.thread.get_or_insert(id.clone()).clone();
                let line =
                    ChatLine { router: self.router.clone(), thread, id, text: text.replace("\r\n", "\n") };
                self.operator.patiently::<Done>("chat", Some(to_value(line)?)).await?;
            }
        }
        Ok(())
    }

    /// Returns whether more may come. Safe to cancel.
    async fn listen(&mut self, format: Format, wait_if_idle: bool, follows: bool) -> Result<bool> {
        let request = RepliesRequest { router: self.router.clone(), shown: self.shown.clone(), wait_if_idle };
        let Replies { replies, busy } =
            self.operator.patiently("chat/replies", Some(to_value(request)?)).await?;
        self.shown.clear();
        for reply in replies {
            let choices: String = reply.choices.iter().map(|choice| format!("\n  - {choice}")).collect();
            format.print(
                &reply,
                &reply
                    .text
                    .as_ref()
                    .map_or("(taken)".into(), |text| indented("< ", &format!("{text}{choices}"))),
            )?;
            self.thread = reply.thread.filter(|_| follows).or(self.thread.take());
            self.shown.push(reply.id);
        }
        Ok(busy || !self.shown.is_empty())
    }
}
