use superagent_crds::ExecutorStatus;
use superagent_domain::Reason;

use crate::cache::Key;
use crate::queue::Again;
use crate::status::Builder;
use crate::{Cluster, Result};

impl Cluster {
    /// An object alone gives nobody a machine: only a daemon that joins could.
    pub(crate) async fn reconcile_executor(&self, key: Key) -> Result<Again> {
        let Some(executor) = self.executors.get(&key) else { return Ok(None) };
        let problem =
            Reason::NotJoined.because("no daemon has joined as this Executor; Workers run in pods only");
        let before = executor.status.as_ref().map(|status| &status.conditions);
        let conditions = Builder::new(executor.metadata.generation, before).ready(Some(&problem), "", "");
        self.write_status(&*executor, &ExecutorStatus { conditions }, |status| &status.conditions).await
    }
}
