"""The faults. Each strikes while records flow and consumers are committing them."""

import os
import random
import signal
import threading
import time
from collections.abc import Callable

from ops.chaos.relay import Link
from ops.chaos.rig import SESSION_SECONDS, Consumer, Rig
from streamer.local.folder import Folder, is_listening

# Each fault's share of the stream goes out in this many slices, a tenth of a second apart.
_SLICES = 8


class Faults:
    def __init__(self, rig: Rig, seed: int) -> None:
        self._rig = rig
        self._random = random.Random(seed)
        self._thaws: dict[Consumer, threading.Timer] = {}
        self._slices: list[int] = []
        self._stopped: list[int] = []
        # With how many of each there are in a hundred.
        self._kinds: dict[str, tuple[int, Callable[[], None]]] = {
            "kill -9": (13, lambda: self._signal(signal.SIGKILL)),
            "kill -9 as COMMIT is sent": (8, self._kill_at_commit),
            "freeze": (13, self._freeze),
            "freeze before a write, until others take over": (6, self._freeze_until_replaced),
            "leave and rejoin the group": (15, lambda: self._signal(signal.SIGTERM)),
            "cut PostgreSQL connections": (14, self._cut_database),
            "cut between COMMIT and its reply": (12, self._cut_at_commit),
            "cut Kafka connections": (11, self._cut_broker),
            "restart PostgreSQL": (2, lambda: self._restart("postgres", signal.SIGINT)),
            "crash PostgreSQL": (3, lambda: self._restart("postgres", signal.SIGQUIT)),
            "restart the broker": (2, lambda: self._restart("kafka", signal.SIGTERM)),
            "kill -9 the broker": (1, lambda: self._restart("kafka", signal.SIGKILL)),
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
        for thaw in self._thaws.values():
            thaw.join()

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
        victim = self._random.choice(self._rig.consumers)
        if victim in self._thaws:
            self._thaws.pop(victim).join()
        return victim

    def _signal(self, number: signal.Signals) -> None:
        self._victim().send(number)

    def _freeze(self) -> None:
        """For less or more than the group's timeout. Other faults go on meanwhile."""
        victim = self._victim()
        victim.send(signal.SIGSTOP)
        seconds = self._random.uniform(0.2, 2) * SESSION_SECONDS
        self._thaws[victim] = threading.Timer(seconds, victim.send, [signal.SIGCONT])
        self._thaws[victim].start()

    def _cut_database(self) -> None:
        self._victim().relay.cut()

    def _cut_broker(self) -> None:
        self._await_work()
        self._rig.kafka_relay.cut()

    def _restart(self, server: str, number: signal.Signals) -> None:
        """The local stack starts it again. That is awaited only before its next restart."""
        folder = Folder(self._rig.home, server)
        self._rig.wait(
            f"{server} to come back",
            lambda: folder.pid() not in (0, *self._stopped) and is_listening(folder.port()),
        )
        self._await_work()
        self._stopped.append(folder.pid())
        os.kill(self._stopped[-1], number)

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
            consumer.on_write = trap_for(consumer)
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

        self.end()
        try:
            self._at("begin", freeze)
            self._rig.catch_up()
        finally:
            replaced.set()
