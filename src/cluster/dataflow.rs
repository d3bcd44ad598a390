//! Rounds on timely dataflow. Each is a timestamp, and ends when the frontier has passed it.

use std::cell::RefCell;
use std::net::TcpStream;
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::Thread;
use std::time::Duration;

use serde_bytes::ByteBuf;
use timely::WorkerConfig;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{AllocatorBuilder, Hooks, WorkerGuards};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::{Input, Operator, Probe};
use timely::dataflow::{InputHandle, ProbeHandle};
use timely::worker::{ProgressMode, Worker};

use super::errands::{ByDuty, Courier, Duty};
use super::link::{Link, Traffic};
use super::{Error, Loss, Membership};
use crate::parallel::lock;

/// A message for each process, or from each.
type Messages = Vec<Vec<u8>>;
/// Who a message is for, who it is from, and its bytes.
type Letter = (usize, usize, ByteBuf);

/// What the worker is told to do.
pub(super) enum Order {
    /// Takes part in the next round, and gives back what that has brought.
    Round(Messages, Sender<Messages>),
    /// Sends an errand to a process, and gives back its answer.
    Ask(usize, Duty, Vec<u8>, Sender<Vec<u8>>),
    /// Answers the first process's last errand.
    Answer(Duty, Vec<u8>),
    Close,
}

/// A timely worker cannot move between threads as the engine does, so it has its own.
pub(super) struct Dataflow {
    orders: Sender<Order>,
    thread: Thread,
    /// These end with the dataflow.
    guards: Mutex<Option<WorkerGuards<()>>>,
    errands: ByDuty<Mutex<Receiver<Vec<u8>>>>,
    traffic: Arc<Traffic>,
}

impl Dataflow {
    /// `streams` has one for each process but this.
    pub fn start(
        streams: Vec<Option<TcpStream>>,
        membership: &Membership,
        on_loss: fn(Loss) -> !,
    ) -> Result<Self, Error> {
        let (traffic, mut hooks) = (Arc::new(Traffic::default()), Hooks::default());
        // Each link would otherwise keep all the buffers of its busiest moment.
        hooks.refill.limit = Some(1);
        let link = |(process, stream): (usize, Option<TcpStream>)| {
            Some(Link { stream: stream?, peer: membership.name(process).into(), traffic: traffic.clone(), on_loss })
        };
        let links = streams.into_iter().enumerate().map(link).collect();
        let local = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), None);
        let (builders, guard) = initialize_networking_from_sockets(local, links, membership.process, 1, hooks)
            .map_err(|cause| Error::Start(cause.to_string()))?;

        let ((orders, ordered), [(reading, to_read), (writing, to_write)]) = (channel(), [channel(), channel()]);
        let ends = Mutex::new(Some((ordered, [reading, writing])));
        let work = move |worker: &mut Worker| {
            let (orders, duties) = lock(&ends).take().expect("a process has one worker");
            run(worker, &orders, duties);
        };
        let builders = builders.into_iter().map(AllocatorBuilder::Tcp).collect();
        // A worker that spins while it waits takes a core from the engine.
        let config = WorkerConfig::default().progress_mode(ProgressMode::Eager).idle_spin(Duration::ZERO);
        let guards = timely::execute::execute_from(builders, Box::new(guard), config, work).map_err(Error::Start)?;
        let (thread, errands) = (guards.guards()[0].thread().clone(), [to_read, to_write].map(Mutex::new));
        Ok(Self { orders, thread, guards: Some(guards).into(), errands, traffic })
    }

    /// Once the dataflow is closed, orders are dropped.
    pub fn order(&self, order: Order) {
        drop(self.orders.send(order));
        self.thread.unpark();
    }

    pub fn round(&self, messages: Messages) -> Messages {
        let (asker, received) = channel();
        self.order(Order::Round(messages, asker));
        received.recv().expect("no round comes after the last")
    }

    /// Waits for an errand, unless the dataflow closes first.
    pub fn errand(&self, duty: Duty) -> Option<Vec<u8>> {
        lock(&self.errands[duty as usize]).recv().ok()
    }

    pub fn bytes_sent(&self) -> u64 {
        self.traffic.bytes_sent.load(Ordering::Relaxed)
    }

    /// No process can be through with the dataflow before all have come here.
    pub fn close(&self) {
        self.traffic.is_closing.store(true, Ordering::SeqCst);
        self.order(Order::Close);
        *lock(&self.guards) = None;
    }
}

impl Drop for Dataflow {
    /// A process that fails must not wait for the others, which learn of it when it ends.
    fn drop(&mut self) {
        std::mem::forget(lock(&self.guards).take());
    }
}

fn run(worker: &mut Worker, orders: &Receiver<Order>, duties: ByDuty<Sender<Vec<u8>>>) {
    let (own, mut input, probe) = (worker.index(), InputHandle::new(), ProbeHandle::new());
    let inbox = Rc::new(RefCell::new(Vec::<(u64, Letter)>::new()));
    worker.dataflow::<u64, _, _>(|scope| {
        let (letters, inbox) = (scope.input_from(&mut input).container::<Vec<Letter>>(), inbox.clone());
        let by_address = Exchange::new(|&(to, ..): &Letter| to as u64);
        let delivered =
            letters.unary::<CapacityContainerBuilder<Vec<()>>, _, _, _>(by_address, "Deliver", move |_, _| {
                move |letters, _| {
                    letters.for_each(|stamp, letters| {
                        let round = *stamp.least().expect("a letter is sent in a round");
                        inbox.borrow_mut().extend(letters.drain(..).map(|letter| (round, letter)));
                    });
                }
            });
        delivered.probe_with(&probe);
    });
    let (mut courier, mut open) = (Courier::new(worker, duties), None);
    loop {
        match orders.try_recv() {
            Ok(Order::Round(mut messages, asker)) => {
                let addressed = messages.iter_mut().enumerate();
                for (to, message) in addressed.filter(|(to, message)| *to != own && !message.is_empty()) {
                    input.send((to, own, ByteBuf::from(std::mem::take(message))));
                }
                let round = *input.time();
                input.advance_to(round + 1);
                open = Some((round, messages, asker));
            }
            Ok(Order::Ask(process, duty, errand, asker)) => courier.ask(process, duty, &errand, asker),
            Ok(Order::Answer(duty, answer)) => courier.send(0, duty, &answer),
            Ok(Order::Close) => return,
            Err(_) => drop(worker.step_or_park(None)),
        }
        courier.deliver();
        if let Some((round, mut messages, asker)) = open.take_if(|_| !probe.less_than(input.time())) {
            // A quicker process may have begun the next round.
            for (_, (_, from, message)) in inbox.borrow_mut().extract_if(.., |(sent_in, _)| *sent_in == round) {
                messages[from] = message.into_vec();
            }
            drop(asker.send(messages));
        }
    }
}
