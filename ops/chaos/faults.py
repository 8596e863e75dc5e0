"""The faults. Each strikes while records flow and consumers are committing them."""

import os
import random
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack

from ops.chaos.processes import WORKER_FROZEN_SECONDS, Consumer, Process
from ops.chaos.relay import Link
from ops.chaos.rig import SESSION_SECONDS, Rig
from streamer.database.connections import Database
from streamer.database.migrate import migrate_schema
from streamer.database.query import run_query
from streamer.errors import UnavailableError
from streamer.local.folder import Folder, is_listening
from tests.support.brokers import leaderless

# Each fault's share of the stream goes out in this many slices, a twentieth of a second apart.
_SLICES = 8


class Faults:
    def __init__(self, rig: Rig, seed: int) -> None:
        self._rig = rig
        self._random = random.Random(seed)
        self._thaws: dict[Process, threading.Timer] = {}
        self._tasks: list[Future[None]] = []
        # The tasks that give a partition its leader back. The broker must stay up for them.
        self._repairs: list[Future[None]] = []
        self._slices: list[int] = []
        self._stopped: list[int] = []
        # Each kind of fault, with how many in a hundred are of that kind.
        self._kinds: dict[str, tuple[int, Callable[[], None]]] = {
            "kill -9": (11, lambda: self._signal(signal.SIGKILL)),
            "kill -9 as COMMIT is sent": (8, self._kill_at_commit),
            "freeze": (11, self._freeze),
            "freeze before a write, until others take over": (6, self._freeze_until_replaced),
            "leave and rejoin the group": (12, lambda: self._signal(signal.SIGTERM)),
            "cut PostgreSQL connections": (12, self._cut_database),
            "cut between COMMIT and its reply": (11, self._cut_at_commit),
            "cut Kafka connections": (9, self._cut_broker),
            "restart PostgreSQL": (2, lambda: self._restart_database(signal.SIGINT)),
            "crash PostgreSQL": (3, lambda: self._restart_database(signal.SIGQUIT)),
            "restart the broker": (2, lambda: self._restart_broker(signal.SIGTERM)),
            "kill -9 the broker": (1, lambda: self._restart_broker(signal.SIGKILL)),
            "leave a partition with no leader": (1, self._lose_leader),
            "freeze the workers": (2, self._freeze_workers),
            "forget_user": (6, self._forget),
            "migrate": (3, self._migrate),
        }

    def plan(self, count: int) -> list[str]:
        """At least `count` faults in a seeded order, and each kind at least once."""
        deck = [name for name, (share, _) in self._kinds.items() for _ in range(share)]
        chosen = deck * (count // len(deck)) or list(self._kinds)
        chosen += self._random.sample(deck, max(0, count - len(chosen)))
        self._random.shuffle(chosen)
        return chosen

    def strike(self, name: str, events: int) -> None:
        """Send `events` more, with the fault somewhere among them."""
        self._slices = [len(range(start, events, _SLICES)) for start in range(_SLICES)]
        self._kinds[name][1]()
        while self._slices:
            self._feed()

    def end(self) -> None:
        """Wait for the faults that went on beside later ones."""
        self._await_thaws(self._rig.processes)
        self._rig.wait("tasks in the background", lambda: all(task.done() for task in self._tasks))
        for task in self._tasks:
            task.result()

    def _await_thaws(self, processes: Sequence[Process]) -> None:
        self._rig.wait("a thaw", lambda: not any(map(self._is_frozen, processes)))

    def _is_frozen(self, process: Process) -> bool:
        return process in self._thaws and self._thaws[process].is_alive()

    def _freeze_for(self, process: Process, seconds: float) -> None:
        """Other faults go on meanwhile."""
        process.send(signal.SIGSTOP)
        self._thaws[process] = threading.Timer(seconds, process.send, [signal.SIGCONT])
        self._thaws[process].start()

    def _in_background(self, job: Callable[[Database], object]) -> Future[None]:
        """Other faults go on meanwhile, and an outage makes the job start again."""
        task: Future[None] = Future()

        def run() -> None:
            while not task.done():
                try:
                    with Database(self._rig.stack.database_url) as database:
                        job(database)
                    task.set_result(None)
                except UnavailableError:
                    time.sleep(0.2)
                except Exception as error:
                    task.set_exception(error)

        self._tasks.append(task)
        threading.Thread(target=run, daemon=True).start()
        return task

    def _feed(self) -> None:
        if self._slices:
            self._rig.produce(self._slices.pop())

    def _feed_until(self, what: str, done: Callable[[], bool]) -> None:
        def step() -> bool:
            self._feed()
            return done()

        self._rig.wait(what, step)

    def _await_work(self) -> None:
        """Return a random instant after a commit, with more records on their way."""
        self._rig.wait("PostgreSQL", lambda: self._rig.position() >= 0)
        before = self._rig.position()
        self._feed_until("a commit", lambda: self._rig.position() > before)
        time.sleep(self._random.uniform(0, 0.15))

    def _victim(self) -> Consumer:
        self._await_work()
        # Some consumer has just committed, but it may have been frozen since.
        awake = [consumer for consumer in self._rig.consumers if not self._is_frozen(consumer)]
        victim = self._random.choice(awake or self._rig.consumers)
        self._await_thaws([victim])
        return victim

    def _signal(self, number: signal.Signals) -> None:
        self._victim().send(number)

    def _freeze(self) -> None:
        """For less or more than the group's timeout."""
        self._freeze_for(self._victim(), self._random.uniform(0.2, 2) * SESSION_SECONDS)

    def _freeze_workers(self) -> None:
        """One wherever it is in its cycle, and the next as it takes a lock. Then forget a user."""
        self._await_thaws(self._rig.workers)
        standby, active = sorted(self._rig.workers, key=lambda worker: worker.locked_at)
        sprung = threading.Event()

        def trap(*_: object) -> None:
            if not sprung.is_set():
                self._freeze_for(standby, WORKER_FROZEN_SECONDS + 1)
                sprung.set()

        self._freeze_for(active, WORKER_FROZEN_SECONDS + 1)
        standby.on_statement = trap
        self._rig.wait("the other worker to take over", sprung.is_set)
        self._forget()

    def _forget(self) -> None:
        self._await_work()
        statement = f"SELECT forget_user('{self._rig.stream.forget()}')"
        self._in_background(lambda database: run_query(database, statement))

    def _migrate(self) -> None:
        """Every view and function is locked and replaced, as in an upgrade."""
        self._await_work()
        self._in_background(lambda database: migrate_schema(database, lambda _: None, force=True))

    def _lose_leader(self) -> None:
        """The other partitions must go on."""
        self._await_return("kafka")
        with ExitStack() as outage:
            outage.enter_context(leaderless(self._rig.home, "interactions", 0))
            self._await_work()
            repair = outage.pop_all()
        self._repairs.append(self._in_background(lambda _: repair.close()))

    def _cut_database(self) -> None:
        self._victim().relay.cut()

    def _cut_broker(self) -> None:
        self._await_work()
        self._rig.kafka_relay.cut()

    def _restart_database(self, number: signal.Signals) -> None:
        """Its return is awaited only by a fault that needs it."""
        folder = self._await_return("postgres")
        self._await_work()
        self._stop(folder, number)

    def _restart_broker(self, number: signal.Signals) -> None:
        """The producer sits this out, as librdkafka can fail to find its only broker again."""
        folder = self._await_return("kafka")
        self._await_work()
        self._rig.flush()
        self._stop(folder, number)
        self._await_return("kafka")
        self._rig.new_producer()

    def _stop(self, folder: Folder, number: signal.Signals) -> None:
        """The local stack starts the server again."""
        self._stopped.append(folder.pid())
        os.kill(self._stopped[-1], number)

    def _await_return(self, server: str) -> Folder:
        folder = Folder(self._rig.home, server)
        if server == "kafka":
            self._rig.wait("a leader", lambda: all(task.done() for task in self._repairs))
        self._rig.wait(
            f"{server} to come back",
            lambda: folder.pid() not in (0, *self._stopped) and is_listening(folder.port()),
        )
        return folder

    def _at(self, moment: str, act: Callable[[Consumer, Link], None]) -> None:
        """Act on the first consumer whose write reaches `moment`, before PostgreSQL sees it."""
        first, sprung = threading.Lock(), threading.Event()

        def trap_for(consumer: Consumer) -> Callable[[str, Link], None]:
            def trap(reached: str, link: Link) -> None:
                if reached == moment and first.acquire(blocking=False):
                    sprung.set()
                    act(consumer, link)

            return trap

        for consumer in self._rig.consumers:
            consumer.on_statement = trap_for(consumer)
        self._feed_until(f"a write to {moment}", sprung.is_set)

    def _kill_at_commit(self) -> None:
        self._at("commit", lambda consumer, _: consumer.send(signal.SIGKILL))

    def _cut_at_commit(self) -> None:
        self._at("commit", lambda _, link: link.drop_client())

    def _freeze_until_replaced(self) -> None:
        """The sleeper wakes to write records that others have counted. Only the guard stops it."""
        replaced = threading.Event()

        def freeze(consumer: Consumer, _: Link) -> None:
            consumer.send(signal.SIGSTOP)
            replaced.wait()
            consumer.send(signal.SIGCONT)

        self._await_thaws(self._rig.consumers)
        try:
            self._at("begin", freeze)
            # The sleeper may hold the lock on products, which it wrote at the same time.
            rig = self._rig
            rig.wait("a takeover", lambda: rig.position("interactions") >= rig.stream.interactions)
        finally:
            replaced.set()
