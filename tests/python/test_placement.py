from pathlib import Path

from npuprof._placement import MAX_ATTEMPTS, Node, Placement, Task

A, B, HEAD = Node("a", "a", 2), Node("b", "b", 2), Node("head", "head", 0)


def tasks(*holders):
    return [Task(Path(str(rank)), rank, rank, 0, frozenset(nodes)) for rank, nodes in enumerate(holders)]


def started(placement):
    return sorted((task.rank, node.id) for task, node in placement.starts())


def test_a_few_tasks_spread_over_the_nodes():
    assert {node for _, node in started(Placement(tasks([A, B], [A, B])))} == {"a", "b"}


def test_a_node_first_does_what_no_other_can_and_no_more_than_its_cpus():
    work = tasks([A, B], [A], [A], [A])
    placement = Placement(work)
    assert started(placement) == [(0, "b"), (1, "a"), (2, "a")]
    placement.release(work[1])
    assert started(placement) == [(3, "a")]


def test_a_node_without_cpus_is_the_last_resort():
    work = tasks([HEAD, A], [HEAD, A], [HEAD, A])
    placement = Placement(work)
    assert started(placement) == [(0, "a"), (1, "a")]
    assert placement.retry(work[0], {"head"}) == []
    assert started(placement) == [(0, "head")]
    placement.release(work[0])
    assert started(placement) == [(2, "head")]


def test_retries_try_each_holder_and_end():
    (task,) = tasks([A, B])
    placement, given_up = Placement([task]), []
    while started(placement):
        placement.release(task)
        given_up += placement.retry(task, {"a", "b"})
    assert (given_up, len(task.tried), set(task.tried[:2])) == ([task], MAX_ATTEMPTS, {A, B})


def test_what_only_a_dead_node_holds_is_given_up():
    work = tasks([A], [A], [A], [B])
    placement = Placement(work)
    started(placement)
    placement.release(work[0])
    assert placement.retry(work[0], {"b"}) == [work[0], work[2]]
    assert started(placement) == []
