"""The benchmark's three parts, at a small size."""

import asyncio

import pytest

pytest.importorskip("a2a")

from tests.bench.bench_a2a import call_times, memory_with_streams, through_kills


def test_each_task_finishes_once_though_a2a_is_killed_again_and_again(bus):
    kills, wrong = asyncio.run(through_kills(bus, tasks=30, kill_every=1.0, lasting=4))
    assert kills and wrong == {"inward": 0, "outward": 0}


def test_calls_can_be_timed(bus):
    assert all(asyncio.run(call_times(bus, rounds=1, count=2)))


def test_many_streams_are_open_at_once_and_all_end(bus):
    assert asyncio.run(memory_with_streams(bus, 30))
