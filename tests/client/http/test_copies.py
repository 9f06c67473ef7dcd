"""A client that is forked, copied, or used on several event loops."""

import asyncio
import copy
import multiprocessing
import pickle

import pytest

from gapweight.client import AsyncClient, Client, Retries

MODEL = {"kind": "bandit", "means": [0.1, 0.12, 0.07]}
ONCE = {"timeout": 30, "retries": Retries(attempts=1)}


def in_forks(work):
    """Run `work(number)` in four forks at once. Each must end without an error."""
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=work, args=(number,)) for number in range(1, 5)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0] * 4


def test_forks_get_their_own_replies_and_leave_the_parent_connected(server):
    def work(number):
        with client:
            assert {client.decide(MODEL, gamma=number).gamma for _ in range(50)} == {number}

    with Client(server, **ONCE) as client:
        client.decide(MODEL, gamma=9)
        in_forks(work)
        assert client.decide(MODEL, gamma=9).gamma == 9


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_an_async_client_works_on_each_new_loop_and_in_each_fork(server):
    async def gammas(number):
        return {(await client.decide(MODEL, gamma=number)).gamma for _ in range(30)}

    def work(number):
        assert asyncio.run(gammas(number)) == {number}

    client = AsyncClient(server, **ONCE)
    work(8)
    work(9)
    in_forks(work)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_used_client_decides_alike(server, duplicate):
    with Client(server) as client:
        decision = client.decide(MODEL, gamma=5)
        with duplicate(client) as other:
            assert other.decide(MODEL, gamma=5, key=decision.key) == decision
