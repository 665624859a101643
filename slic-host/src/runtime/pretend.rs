//! A pretend GPU for tests. Each thread of a block is a coroutine, which stops at barriers and warp operations.
//!
//! Blocks, warps and lanes run in scrambled orders, and shared memory starts as rubbish, so that a kernel that relies
//! on either goes wrong. Threads that disagree about a barrier or a warp operation cause a panic.

use std::cell::RefCell;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use slic_kernels::Buf;
use slic_kernels::device::shared::Shared;
use slic_kernels::device::thread::Thread;
use slic_kernels::device::warp::{LANES, Warp};
use slic_kernels::device::words::Words;

use super::Launch;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stop {
    Barrier,
    Ballot,
    Shuffle,
    Same,
    Sum,
    Min,
    Max,
    Or,
    SyncWarp,
    End,
}

/// Why a thread stopped, its value, and the lane that it wants a value from.
type Call = (Stop, u32, u32);

pub(super) struct PretendThread<'a> {
    launch: Launch,
    block: u32,
    thread: u32,
    shared: Buf<u64>,
    scheduler: &'a Yielder<u32, Call>,
}

impl Thread for PretendThread<'_> {
    fn thread(&self) -> u32 {
        self.thread
    }

    fn block(&self) -> u32 {
        self.block
    }

    fn block_size(&self) -> u32 {
        self.launch.threads
    }

    fn blocks(&self) -> u32 {
        self.launch.blocks
    }

    fn sync_threads(&self) {
        self.scheduler.suspend((Stop::Barrier, 0, 0));
    }
}

impl Warp for PretendThread<'_> {
    fn ballot(&self, yes: bool) -> u32 {
        self.scheduler.suspend((Stop::Ballot, u32::from(yes) << self.lane(), 0))
    }

    fn shuffle(&self, value: u32, from: u32) -> u32 {
        self.scheduler.suspend((Stop::Shuffle, value, from))
    }

    fn same(&self, value: u32) -> u32 {
        self.scheduler.suspend((Stop::Same, value, 0))
    }

    fn warp_sum(&self, value: u32) -> u32 {
        self.scheduler.suspend((Stop::Sum, value, 0))
    }

    fn warp_min(&self, value: u32) -> u32 {
        self.scheduler.suspend((Stop::Min, value, 0))
    }

    fn warp_max(&self, value: u32) -> u32 {
        self.scheduler.suspend((Stop::Max, value, 0))
    }

    fn warp_or(&self, value: u32) -> u32 {
        self.scheduler.suspend((Stop::Or, value, 0))
    }

    fn sync_warp(&self) {
        self.scheduler.suspend((Stop::SyncWarp, 0, 0));
    }
}

impl Shared for PretendThread<'_> {
    fn shared(&self) -> Buf<u64> {
        self.shared
    }

    fn shared_words(&self) -> Words {
        Words(self.shared.cast())
    }
}

type Fibre = Coroutine<u32, Call, (), DefaultStack>;
type Body<'a> = dyn Fn(&PretendThread<'_>) + 'a;

thread_local! {
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// Each of `0..count` once, out of order.
fn scrambled(count: u32, seed: u32) -> impl Iterator<Item = u32> {
    const PRIME: u64 = 2_654_435_761;
    (0..count).map(move |place| ((u64::from(place) * PRIME + u64::from(seed)) % u64::from(count)) as u32)
}

/// Runs a warp up to its next barrier, or to its end.
fn run_warp(lanes: &mut [Fibre], seed: u32) -> Stop {
    let mut replies = [0; LANES as usize];
    loop {
        let mut calls = [(Stop::End, 0, 0); LANES as usize];
        for lane in (0..lanes.len()).map(|lane| lane ^ (seed % LANES) as usize) {
            if let CoroutineResult::Yield(call) = lanes[lane].resume(replies[lane]) {
                calls[lane] = call;
            }
        }
        let (stop, values) = (calls[0].0, calls.iter().map(|call| call.1));
        assert!(calls.iter().all(|call| call.0 == stop), "the lanes of a warp disagree: {calls:?}");
        replies = match stop {
            Stop::Barrier | Stop::End => return stop,
            Stop::Shuffle => calls.map(|call| calls[call.2 as usize].1),
            Stop::Same => {
                calls.map(|call| values.clone().zip(0..).map(|(value, lane)| u32::from(value == call.1) << lane).sum())
            }
            Stop::Ballot | Stop::Sum => [values.sum(); _],
            Stop::Min => [values.fold(u32::MAX, u32::min); _],
            Stop::Max => [values.fold(0, u32::max); _],
            Stop::Or | Stop::SyncWarp => [values.fold(0, |all, value| all | value); _],
        };
    }
}

fn run_block(launch: Launch, block: u32, body: &Body<'_>, stacks: &mut Vec<DefaultStack>) {
    let mut memory = vec![0xdead_beef_dead_beef_u64; launch.shared_words as usize];
    // SAFETY: the memory outlives the coroutines, which run one at a time.
    let shared = unsafe { Buf::from_raw(memory.as_mut_ptr(), memory.len()) };
    let mut threads: Vec<Fibre> = (0..launch.threads)
        .map(|thread| {
            let stack = stacks.pop().unwrap_or_else(|| DefaultStack::new(1 << 18).expect("no memory for a stack"));
            let start =
                move |scheduler: &Yielder<_, _>, _| body(&PretendThread { launch, block, thread, shared, scheduler });
            // SAFETY: the coroutine ends, or is dropped, before `body`'s borrow does.
            unsafe { Coroutine::with_stack_unchecked(stack, start) }
        })
        .collect();
    for round in block.. {
        let warp = |warp: u32| run_warp(&mut threads[(warp * LANES) as usize..][..LANES as usize], round);
        let stops: Vec<_> = scrambled(launch.threads / LANES, round).map(warp).collect();
        assert!(stops.iter().all(|&stop| stop == stops[0]), "some warps of {} miss a barrier", launch.name);
        if stops[0] == Stop::End {
            break;
        }
    }
    stacks.extend(threads.into_iter().map(Coroutine::into_stack));
}

pub(super) fn run(launch: Launch, body: &Body<'_>) {
    STACKS
        .with_borrow_mut(|stacks| scrambled(launch.blocks, 1).for_each(|block| run_block(launch, block, body, stacks)));
}
