//! Runs up to a given number of tasks at once, and hands back each as it ends.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Scope;

type Ended<Task, Done> = (Task, std::thread::Result<Done>);

pub(crate) struct Jobs<'scope, 'env, Task, Done> {
    scope: &'scope Scope<'scope, 'env>,
    work: &'env (dyn Fn(&Task) -> Done + Sync),
    most: usize,
    running: usize,
    /// With one job there is no thread, since a subject may fork. Its task waits here.
    unstarted: VecDeque<Task>,
    sender: Sender<Ended<Task, Done>>,
    ended: Receiver<Ended<Task, Done>>,
}

/// Gives `body` up to `most` jobs that do `work`. Any that it leaves running are waited for.
pub(crate) fn with_jobs<Task: Send, Done: Send, Out>(
    most: usize,
    work: &(dyn Fn(&Task) -> Done + Sync),
    body: impl FnOnce(&mut Jobs<Task, Done>) -> Out,
) -> Out {
    let (sender, ended) = mpsc::channel();
    std::thread::scope(|scope| {
        body(&mut Jobs {
            scope,
            work,
            most: most.max(1),
            running: 0,
            unstarted: VecDeque::new(),
            sender,
            ended,
        })
    })
}

impl<'scope, Task: Send + 'scope, Done: Send + 'scope> Jobs<'scope, '_, Task, Done> {
    pub fn running(&self) -> usize {
        self.running
    }

    pub fn has_room(&self) -> bool {
        self.running < self.most
    }

    pub fn start(&mut self, task: Task) {
        self.running += 1;
        if self.most == 1 {
            return self.unstarted.push_back(task);
        }
        let (work, ended) = (self.work, self.sender.clone());
        self.scope.spawn(move || {
            let done = catch_unwind(AssertUnwindSafe(|| work(&task)));
            let _ = ended.send((task, done));
        });
    }

    /// Drops the task that has been given but has not begun, if there is one.
    pub fn cancel_unstarted(&mut self) {
        self.running -= self.unstarted.drain(..).count();
    }

    /// The next task to end, or `None` if none is running.
    pub fn wait(&mut self) -> Option<(Task, Done)> {
        self.running = self.running.checked_sub(1)?;
        if let Some(task) = self.unstarted.pop_front() {
            let done = (self.work)(&task);
            return Some((task, done));
        }
        let (task, done) = self.ended.recv().ok()?;
        Some((task, done.unwrap_or_else(|panic| resume_unwind(panic))))
    }
}
