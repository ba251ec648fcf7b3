//! Cuts an idle gap into pieces that each have one cause.
//!
//! ```text
//! asking thread   ├─ _prepare_inputs ─┤├ aten::mm ┤
//! queue thread                            ▲ asked   ├ aclnnMm ┤
//! device          ┤ ├ copy ┤                              ▲ submitted   ├ kernel
//! pieces          ├─┼device┼─ python ─┼ op ┼ launch ┼ call ┼── launch ───┤
//! ```

use npuprof_attribution::ThreadCursor;
use npuprof_base::order;
use npuprof_model::{Category, Interval, Intervals, Launched, Nanos, SpanId, SpanKindId, Sym, Task, TaskKind};

use super::IdleKind;
use crate::Scope;
use crate::summary::Derived;

/// Real clocks differ by tens of microseconds. Far more is a damaged record.
const MAX_SKEW: Nanos = 10_000_000;
/// A submitted task that waits longer than this is held up by something on the device that the profile lacks.
const LONGEST_LATENCY: Nanos = 1_000_000;
/// Where the asking thread is in no span, this many others are searched for what it waited for.
const MAX_OTHER_THREADS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Behind {
    Nothing,
    Span(SpanKindId),
    Task(Sym),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    pub kind: IdleKind,
    pub behind: Behind,
    /// The innermost span that the host was in.
    pub span: Option<SpanId>,
    /// By the device's clock.
    pub time: Interval,
}

/// What all gaps of a device are explained from.
pub(super) struct Surroundings<'a> {
    scope: &'a Scope<'a>,
    derived: &'a Derived<'a>,
    /// How far the host's clock is at least ahead of the device's, since no task starts before its launch.
    skew: Nanos,
    has_launches: bool,
    /// When the device copied, and the name of the copies' task.
    copies: (Intervals, Option<Sym>),
    /// The waits for events and notifies, in order of end.
    waits: Vec<&'a Task>,
    /// The threads that run the program, or else those that make calls. The busiest comes first.
    main_threads: Vec<u32>,
}

impl<'a> Surroundings<'a> {
    pub fn of(scope: &'a Scope, derived: &'a Derived) -> Self {
        let (device, host) = (scope.device, &scope.trace.host);
        let leads =
            device.work().filter(|(_, launched)| launched.at > 0).map(|(ran, launched)| launched.at - ran.start);
        let lead = leads.map(|lead| if lead <= MAX_SKEW { lead } else { 0 }).max();
        let of_kind = |kind| device.tasks.iter().filter(move |task| task.kind == kind);
        let mut waits: Vec<_> = of_kind(TaskKind::Wait).collect();
        waits.sort_by_key(|task| task.span.end);
        let runs_program = |kind: &&npuprof_model::SpanKind| kind.category <= Category::Operator;
        let mut main_threads: Vec<_> = host.kinds().iter().filter(runs_program).map(|kind| kind.thread).collect();
        if main_threads.is_empty() {
            main_threads.extend(host.threads().map(|(thread, _)| thread));
        }
        main_threads.sort_unstable();
        main_threads.dedup();
        main_threads.sort_by_key(|&thread| std::cmp::Reverse(host.spans_of(thread).len()));
        main_threads.truncate(MAX_OTHER_THREADS);
        let copies = (
            of_kind(TaskKind::Copy).map(|task| task.span).collect(),
            of_kind(TaskKind::Copy).next().map(|task| task.name),
        );
        Self {
            scope,
            derived,
            skew: lead.unwrap_or(0).max(0),
            has_launches: lead.is_some(),
            copies,
            waits,
            main_threads,
        }
    }
}

/// It is quickest for gaps in order.
pub(super) struct Cutter<'a> {
    around: &'a Surroundings<'a>,
    cursors: Vec<ThreadCursor<'a>>,
    /// The places of the next kernel, task, collective, wait and copy.
    next: [usize; 5],
    pub pieces: Vec<Piece>,
}

impl<'a> Cutter<'a> {
    pub fn new(around: &'a Surroundings) -> Self {
        Self { around, cursors: Vec::new(), next: [0; 5], pieces: Vec::new() }
    }

    /// The latest launch that the work after a gap had to wait for, and whether any work follows.
    ///
    /// Tasks that start inside the gap count too: the one that replays a graph tells when the host asked for that.
    pub fn awaited(&mut self, gap: Interval) -> (Option<&'a Launched>, bool) {
        let (device, [kernel, task, collective, ..]) = (self.around.scope.device, &mut self.next);
        *kernel = order::partition_near(&device.kernels, *kernel, |one| one.span.start < gap.end);
        *task = order::partition_near(&device.tasks, *task, |one| one.span.start < gap.start);
        *collective = order::partition_near(&device.collectives, *collective, |one| one.span.start < gap.end);
        let following = match (device.kernels.get(*kernel), device.collectives.get(*collective)) {
            (Some(kernel), Some(collective)) if collective.span.start < kernel.span.start => Some(&collective.launched),
            (Some(kernel), _) => Some(&kernel.launched),
            (None, collective) => collective.map(|collective| &collective.launched),
        };
        let mut latest = following;
        for Task { launched, .. } in device.tasks[*task..].iter().take_while(|one| one.span.start <= gap.end) {
            if (launched.cause.is_some() || following.is_none()) && latest.is_none_or(|latest| latest.at < launched.at)
            {
                latest = Some(launched);
            }
        }
        (latest.filter(|launched| launched.at > 0), following.is_some())
    }

    /// Replaces [`Self::pieces`] with those of a gap. They fill it, in no particular order.
    pub fn cut(&mut self, gap: Interval) {
        self.pieces.clear();
        let (around, (launched, is_followed)) = (self.around, self.awaited(gap));
        let host = &around.scope.trace.host;
        let on_device = |time: Nanos| (time - around.skew).clamp(gap.start, gap.end);
        let cause = launched.and_then(|launched| launched.cause);
        // After its last task, the device waits for the host until the end.
        let submitted = launched.filter(|_| is_followed).map_or(gap.end, |launched| on_device(launched.at));
        let released = self.releasing_wait(gap, submitted);
        // Most gaps of a busy device are like this one, and need nothing of the host.
        if submitted == gap.start && released.is_none() && !self.has_copy(gap) {
            return self.push_submitted(gap);
        }
        let enqueue = cause.and_then(|cause| host.enqueue_of(cause));
        let asked = enqueue.filter(|_| is_followed).map_or(submitted, |id| on_device(host.span(id).end).min(submitted));
        let [launching, asking] = [cause, enqueue.or(cause)].map(|span| span.map(|span| host.kind(span).thread));
        let mut reached = gap.start;
        for copy in around.copies.0.within(gap).chain([Interval { start: gap.end, end: gap.end }]) {
            let part = |start: Nanos, end: Nanos| Interval { start: start.max(reached), end: end.min(copy.start) };
            if launched.is_none() && (is_followed || !around.has_launches) {
                self.push(IdleKind::Unknown, Behind::Nothing, part(gap.start, gap.end));
            } else {
                self.push_host(asking, part(gap.start, asked), 0);
                self.push_queue(launching, part(asked, submitted));
                let waited_until = released.map_or(submitted, |wait| wait.span.end);
                self.push(
                    IdleKind::Device,
                    released.map_or(Behind::Nothing, |wait| Behind::Task(wait.name)),
                    part(submitted, waited_until),
                );
                self.push_submitted(part(waited_until, gap.end));
            }
            self.push(IdleKind::Device, around.copies.1.map_or(Behind::Nothing, Behind::Task), copy);
            reached = copy.end;
        }
    }

    fn has_copy(&mut self, gap: Interval) -> bool {
        let (copies, next) = (&self.around.copies.0, &mut self.next[4]);
        *next = order::partition_near(copies, *next, |copy| copy.end <= gap.start);
        copies.get(*next).is_some_and(|copy| copy.start < gap.end)
    }

    /// The last wait that ends in a gap after the next task was submitted. One that goes on holds up another stream.
    fn releasing_wait(&mut self, gap: Interval, submitted: Nanos) -> Option<&'a Task> {
        let (waits, ended) = (&self.around.waits, &mut self.next[3]);
        *ended = order::partition_near(waits, *ended, |wait| wait.span.end <= gap.end);
        waits[..*ended].last().copied().filter(|wait| wait.span.end > submitted)
    }

    fn push(&mut self, kind: IdleKind, behind: Behind, time: Interval) {
        if time.start < time.end {
            self.pieces.push(Piece { kind, behind, span: None, time });
        }
    }

    /// The time from a task's submission to its start.
    fn push_submitted(&mut self, time: Interval) {
        let kind = if time.duration() > LONGEST_LATENCY { IdleKind::Device } else { IdleKind::Launch };
        self.push(kind, Behind::Nothing, time);
    }

    /// Adds what a thread did in a window, and returns the stretches in which that is unknown.
    fn push_spans(
        &mut self,
        thread: u32,
        window: Interval,
        is_wanted: impl Fn(SpanId) -> bool,
    ) -> Vec<(Option<SpanId>, Interval)> {
        let Surroundings { scope, derived, skew, .. } = *self.around;
        let place = self.cursors.iter().position(|cursor| cursor.thread == thread).unwrap_or_else(|| {
            self.cursors.push(ThreadCursor::new(&scope.trace.host, thread));
            self.cursors.len() - 1
        });
        let (shifted, mut unknown) =
            (|Interval { start, end }, by| Interval { start: start + by, end: end + by }, Vec::new());
        self.cursors[place].stretches(shifted(window, skew), |span, stretch| {
            let time = shifted(stretch, -skew);
            match span.filter(|&span| is_wanted(span)).and_then(|span| derived.occupations.of_span(span)) {
                Some((occupation, kind)) => {
                    self.pieces.push(Piece { kind: occupation.into(), behind: Behind::Span(kind), span, time })
                }
                None => unknown.push((span, time)),
            }
        });
        unknown
    }

    /// Where the asking thread is in nothing, it waits for another: the autograd thread for the main one, or a
    /// launching thread for the one that fills its queue. `tried` counts the main threads that knew nothing either.
    fn push_host(&mut self, asking: Option<u32>, window: Interval, tried: usize) {
        if window.start >= window.end {
            return;
        }
        let (around, host) = (self.around, &self.around.scope.trace.host);
        let Some(thread) = asking.or_else(|| around.main_threads.get(tried).copied()) else {
            return self.push(IdleKind::Unrecorded, Behind::Nothing, window);
        };
        // A call on another thread that outlasts the window cannot be what the device waited for.
        let is_wanted = |span| {
            asking.is_some()
                || host.kind(span).category != Category::Call
                || host.span(span).end <= window.end + around.skew
        };
        for (span, time) in self.push_spans(thread, window, is_wanted) {
            match span.filter(|&span| host.kind(span).category != Category::Call) {
                Some(_) => self.pieces.push(Piece { kind: IdleKind::Unrecorded, behind: Behind::Nothing, span, time }),
                None => self.push_host(None, time, tried + usize::from(asking.is_none())),
            }
        }
    }

    /// Between the asking and the submitting, the queue's thread is in calls, or else the task lies in the queue.
    fn push_queue(&mut self, launching: Option<u32>, window: Interval) {
        let Some(thread) = launching.filter(|_| window.start < window.end) else { return };
        for (_, time) in self.push_spans(thread, window, |_| true) {
            self.push(IdleKind::Launch, Behind::Nothing, time);
        }
    }

    /// The synchronising call that a thread was still in when a gap began, by the gap's pieces.
    pub fn synchronising(&self, gap: Interval) -> Option<&Piece> {
        self.pieces.iter().find(|piece| piece.kind == IdleKind::Synchronisation && piece.time.start == gap.start)
    }
}
