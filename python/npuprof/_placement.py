"""Which node parses which folder next. It knows nothing of Ray."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

MAX_ATTEMPTS = 4
# Each task is a Python process, and has threads for the node's other cores.
MAX_TASKS_PER_NODE = 16


@dataclass(frozen=True, eq=False)
class Node:
    id: str
    address: str
    cpus: int


@dataclass(eq=False)
class Task:
    path: Path
    capture: int
    rank: int
    repeat: int
    holders: frozenset[Node]
    tried: list[Node] = field(default_factory=list)


class Placement:
    """A task waits for all its holders, and the first to have a free slot takes it."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._queues: dict[frozenset[Node], deque[Task]] = {}
        self._queues_of: dict[Node, list[deque[Task]]] = {}
        self._dead: set[Node] = set()
        held: Counter[Node] = Counter()
        for holders, count in Counter(task.holders for task in tasks).items():
            held.update(dict.fromkeys(holders, count))
        self.slots = {node: max(1, min(node.cpus, count, MAX_TASKS_PER_NODE)) for node, count in held.items()}
        # In turns, so that a few tasks spread over many nodes.
        self._free = deque(node for turn in range(MAX_TASKS_PER_NODE) for node in held if turn < self.slots[node])
        self._idle: list[Node] = []
        # Sets of holders are often the same, and large.
        candidates = {holders: _fittest(holders) for holders in {task.holders for task in tasks}}
        for task in tasks:
            self._put(task, candidates[task.holders])

    def starts(self) -> Iterator[tuple[Task, Node]]:
        """The tasks that can start now."""
        while self._free:
            node = self._free.popleft()
            queue = None if node in self._dead else next(filter(None, self._queues_of.get(node, ())), None)
            if queue is None:
                self._idle.append(node)
            else:
                task = queue.popleft()
                task.tried.append(node)
                yield task, node

    def release(self, task: Task) -> None:
        self._free.append(task.tried[-1])

    def retry(self, task: Task, alive: Collection[str]) -> list[Task]:
        """Queue a task whose worker was lost, given the ids of the living nodes. Returns the tasks to give up."""
        self._dead.update(node for node in self.slots if node.id not in alive)
        waiting = [task]
        for nodes, queue in self._queues.items():
            if nodes <= self._dead:
                waiting.extend(queue)
                queue.clear()
        hopeless = []
        for each in waiting:
            holders = each.holders - self._dead
            if holders and len(each.tried) < MAX_ATTEMPTS:
                # A node that has just died still looks alive for a while.
                self._put(each, _fittest(holders.difference(each.tried) or holders))
            else:
                hopeless.append(each)
        self._free.extend(self._idle)
        self._idle.clear()
        return hopeless

    def _put(self, task: Task, nodes: frozenset[Node]) -> None:
        if nodes not in self._queues:
            self._queues[nodes] = deque()
            for node in nodes:
                # What only this node can do comes first.
                queues = self._queues_of.setdefault(node, [])
                queues.insert(0 if len(nodes) == 1 else len(queues), self._queues[nodes])
        self._queues[nodes].append(task)


def _fittest(nodes: frozenset[Node]) -> frozenset[Node]:
    """A node that offers no CPUs, as many heads do, gets only what no other holds."""
    return frozenset(node for node in nodes if node.cpus) or nodes
