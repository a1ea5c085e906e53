//! Lets concurrent callers share one commit, with no thread of its own.
//!
//! A caller that finds no commit in progress becomes the leader, and commits its own jobs and all that arrive before it
//! has stored the last one. The followers sleep until their results are ready, or until they become the leader.
//!
//! Callers that submit in a loop return just after their commit, so they would miss the next one, and only every second
//! commit would serve them. A leader therefore waits for them briefly. A lone caller never waits.

use std::{
    collections::VecDeque,
    sync::mpsc,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

/// The previous commit's callers are awaited for its duration divided by this, and for [`MAX_WAIT`] at most.
const WAIT_DIVISOR: u32 = 4;
const MAX_WAIT: Duration = Duration::from_millis(1);

pub(super) struct GroupCommit<Job, Output> {
    queue: Mutex<Queue<Job, Output>>,
    follower_arrived: Condvar,
}

struct Queue<Job, Output> {
    has_leader: bool,
    waiting: VecDeque<Follower<Job, Output>>,
    /// The callers of the previous commit, and those that were waiting at its end.
    expected_caller_count: usize,
    /// No leader waits for them after this time.
    wait_deadline: Instant,
}

struct Follower<Job, Output> {
    jobs: Vec<Job>,
    notifier: mpsc::SyncSender<Notification<Job, Output>>,
}

enum Notification<Job, Output> {
    Done(Vec<Output>),
    Lead(Vec<Job>),
}

/// The jobs of one commit. Dropping it promotes the next follower, so that a panic leaves none waiting.
pub(super) struct Group<'a, Job, Output> {
    owner: &'a GroupCommit<Job, Output>,
    jobs: Vec<Job>,
    /// Each follower's job count and notifier, in the order of `jobs`.
    followers: Vec<(usize, mpsc::SyncSender<Notification<Job, Output>>)>,
}

impl<Job, Output> Default for GroupCommit<Job, Output> {
    fn default() -> Self {
        let queue = Queue {
            has_leader: false,
            waiting: VecDeque::new(),
            expected_caller_count: 0,
            wait_deadline: Instant::now(),
        };
        Self { queue: Mutex::new(queue), follower_arrived: Condvar::new() }
    }
}

impl<Job, Output> GroupCommit<Job, Output> {
    /// Runs `jobs` through this caller's `commit` or the leader's, which must return one result for each job of the
    /// group, in order. Returns `None` if the leader panicked.
    pub(super) fn run(
        &self,
        jobs: Vec<Job>,
        commit: impl FnOnce(&mut Group<'_, Job, Output>) -> Vec<Output>,
    ) -> Option<Vec<Output>> {
        let jobs = match self.join(jobs)? {
            Notification::Done(results) => return Some(results),
            Notification::Lead(jobs) => jobs,
        };
        let (own_count, started_at) = (jobs.len(), Instant::now());
        let mut group = Group { owner: self, jobs, followers: Vec::new() };
        let mut results = commit(&mut group).into_iter();

        let (mut queue, now) = (self.queue.lock(), Instant::now());
        queue.expected_caller_count = 1 + group.followers.len() + queue.waiting.len();
        queue.wait_deadline = now + MAX_WAIT.min((now - started_at) / WAIT_DIVISOR);
        drop(queue);

        let own_results = results.by_ref().take(own_count).collect();
        for (job_count, notifier) in &group.followers {
            _ = notifier.send(Notification::Done(results.by_ref().take(*job_count).collect()));
        }
        Some(own_results)
    }

    fn join(&self, jobs: Vec<Job>) -> Option<Notification<Job, Output>> {
        let mut queue = self.queue.lock();
        if !queue.has_leader {
            queue.has_leader = true;
            return Some(Notification::Lead(jobs));
        }
        let (notifier, receiver) = mpsc::sync_channel(1);
        queue.waiting.push_back(Follower { jobs, notifier });
        drop(queue);
        self.follower_arrived.notify_one();
        receiver.recv().ok()
    }
}

impl<Job, Output> Group<'_, Job, Output> {
    pub(super) fn count_jobs(&self) -> usize {
        self.jobs.len()
    }

    /// The job at `index`. Asking for the one after the last admits the followers that have arrived.
    pub(super) fn get_job(&mut self, index: usize) -> Option<&Job> {
        if index == self.jobs.len() {
            self.admit_followers();
        }
        self.jobs.get(index)
    }

    fn admit_followers(&mut self) {
        let mut queue = self.owner.queue.lock();
        if 1 + self.followers.len() < queue.expected_caller_count {
            let deadline = queue.wait_deadline;
            self.owner.follower_arrived.wait_while_until(&mut queue, |queue| queue.waiting.is_empty(), deadline);
        }
        for follower in queue.waiting.drain(..) {
            self.followers.push((follower.jobs.len(), follower.notifier));
            self.jobs.extend(follower.jobs);
        }
    }
}

impl<Job, Output> Drop for Group<'_, Job, Output> {
    fn drop(&mut self) {
        let mut queue = self.owner.queue.lock();
        let next = queue.waiting.pop_front();
        queue.has_leader = next.is_some_and(|next| next.notifier.send(Notification::Lead(next.jobs)).is_ok());
    }
}

#[cfg(test)]
mod tests {
    use std::{
        panic::{AssertUnwindSafe, catch_unwind},
        thread,
    };

    use super::*;

    fn double_jobs(group: &mut Group<'_, u32, u32>) -> Vec<u32> {
        (0..).map_while(|index| group.get_job(index).map(|job| 2 * job)).collect()
    }

    fn wait_for_follower(group_commit: &GroupCommit<u32, u32>) {
        let mut queue = group_commit.queue.lock();
        group_commit.follower_arrived.wait_while(&mut queue, |queue| queue.waiting.is_empty());
    }

    #[test]
    fn run_admits_a_caller_that_arrives_during_the_transaction() {
        let group_commit = GroupCommit::default();
        thread::scope(|scope| {
            let mut follower = None;
            let results = group_commit.run(vec![1], |group| {
                follower = Some(scope.spawn(|| group_commit.run(vec![2, 3], |_| panic!("it is not the leader"))));
                wait_for_follower(&group_commit);
                double_jobs(group)
            });
            assert_eq!(results, Some(vec![2]));
            assert_eq!(follower.unwrap().join().unwrap(), Some(vec![4, 6]));
        });
    }

    #[test]
    fn run_promotes_a_waiting_caller_after_the_leader_panics() {
        let group_commit = GroupCommit::default();
        thread::scope(|scope| {
            let mut follower = None;
            let lead = || {
                group_commit.run(vec![1], |_| {
                    follower = Some(scope.spawn(|| group_commit.run(vec![2], double_jobs)));
                    wait_for_follower(&group_commit);
                    panic!("the commit failed")
                })
            };
            catch_unwind(AssertUnwindSafe(lead)).unwrap_err();
            assert_eq!(follower.unwrap().join().unwrap(), Some(vec![4]));
        });
    }
}
