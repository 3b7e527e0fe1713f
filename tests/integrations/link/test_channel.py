"""One direction of a link, against a broker that loses, repeats, delays and reorders. No I/O."""

import random

import pytest

from cns_bridge.integrations.link import frames
from cns_bridge.integrations.link.channel import UNSETTLED_PACKETS, Receiver, Sender
from cns_bridge.integrations.link.frames import Ack, Crossing, Grant, Open, Parcel, Part
from cns_bridge.integrations.link.window import Window

SECRET, MAX_PAYLOAD = "k" * 64, 1 << 20


def grant(sender, grant, now):
    return sender.granted(grant._replace(max_payload=MAX_PAYLOAD), MAX_PAYLOAD, now)


def opened(far_ahead=0.0):
    sender, receiver = Sender(), Receiver()
    assert grant(sender, receiver.opened(sender.open(0), far_ahead)[0], 0)
    return sender, receiver


def parcel(sender, numbers, now):
    """Each packet's age is when it left."""
    return sender.parcel(numbers, [Crossing(b"%d" % number, now, None) for number in numbers], 10, now)


@pytest.mark.parametrize("seed", range(20))
def test_whatever_the_broker_does_nothing_is_lost_out_of_order_or_younger_than_it_is(seed):
    dice, far_ahead = random.Random(seed), random.Random(seed).uniform(-1e6, 1e6)
    sender, receiver = Sender(), Receiver()
    waiting, journal, settled, wire, history, now = list(range(200)), [], [], [], [], 0.0

    def post(frame):
        if frame:
            wire.append(frame)
            history.append(frame)

    while len(settled) < 200:
        now += dice.expovariate(20)
        assert now < 1e5
        if sender.has_stalled(now):
            waiting[:0] = sender.start_afresh()
        if sender.has_word(now):
            post(sender.news({}, now, is_idle=False) if sender.is_open else sender.open(now))
        if sender.has_room and waiting:
            taken, waiting = waiting[:5], waiting[5:]
            post(parcel(sender, taken, now))
        for _ in range(min(len(wire), dice.randrange(6))):
            luck = dice.random()
            frame = dice.choice(history) if luck < 0.05 else wire.pop(-1 if luck < 0.06 else 0)
            if luck > 0.98:
                continue
            if luck > 0.975:
                receiver = Receiver()
            if isinstance(frame, Open):
                post(receiver.opened(frame, now + far_ahead)[0])
            elif isinstance(frame, Grant) and sender.is_renewal(frame):
                waiting[:0] = sender.renew(frame._replace(max_payload=MAX_PAYLOAD), MAX_PAYLOAD, now)
            elif isinstance(frame, Grant):
                grant(sender, frame, now)
            elif isinstance(frame, Ack):
                for number, refusal in sender.acknowledged(frame, now):
                    assert number in journal
                    assert refusal == ("no" if number % 7 == 0 else None)
                    settled.append(number)
            elif receiver.follows_a_loss(frame):
                post(receiver.renew(now + far_ahead))
            elif receiver.admits(frame, now + far_ahead):
                if isinstance(frame, Parcel):
                    assert all(frame.left <= one.age + far_ahead + 1e-6 for one in frame.packets)
                    numbers = [int(one.payload) for one in frame.packets]
                    journal += [number for number in numbers if number not in journal]
                    receiver.settle([(at, "no") for at, number in enumerate(numbers) if number % 7 == 0])
                post(receiver.ack(now + far_ahead))
    assert journal == settled == list(range(200))


def test_a_parcel_says_when_it_left_whatever_the_far_clock_shows():
    sender, _ = opened(far_ahead=-86400)
    assert parcel(sender, [1], 10).left == pytest.approx(10 - 86400, abs=0.1)


def test_a_frame_counts_once_and_only_in_its_session():
    sender, receiver = opened()
    first = parcel(sender, [1], 0)
    assert receiver.admits(first, 0) and not receiver.admits(first, 0)
    receiver.settle([])
    ack = receiver.ack(0)

    assert sender.start_afresh() == [1]
    assert grant(sender, receiver.opened(sender.open(1), 1)[0], 1)
    parcel(sender, [2], 1)
    assert not receiver.admits(first, 1) and not Receiver().admits(first, 1)
    assert sender.acknowledged(ack, 1) == []


def test_a_renewed_ticket_is_taken_up_and_an_earlier_one_never_again():
    sender, receiver = opened()
    parcel(sender, [1], 0)
    first, second = receiver.renew(1), receiver.renew(2)
    assert sender.is_renewal(first) and sender.renew(first, MAX_PAYLOAD, 1) == [1]
    assert sender.is_renewal(second) and sender.renew(second, MAX_PAYLOAD, 2) == []
    assert not sender.is_renewal(first) and not sender.is_renewal(second)
    assert receiver.admits(parcel(sender, [1], 2), 2)


def test_only_so_much_waits_for_the_far_transport():
    sender, receiver = opened()
    for number in range(UNSETTLED_PACKETS):
        assert sender.has_room
        receiver.admits(parcel(sender, [number], 0), 0)
        sender.acknowledged(receiver.ack(0), 0)
    assert not sender.has_room


@pytest.mark.parametrize("rate", [1_000, 2_500, 20_000, 200_000])
@pytest.mark.parametrize(("there", "back"), [(0.001, 0.001), (0.6, 0.6), (0.3, 1.8)])
@pytest.mark.parametrize("slow_lines", [1, 2])
def test_the_window_fills_a_line_and_keeps_its_queue_short(rate, there, back, slow_lines):
    window, acks, now, free, carried, queues = Window(), [], 0.0, [0.0] * slow_lines, 0, []
    while now < 120:
        while window.has_room:
            before, arrives = window.in_flight, now
            number = window.add(window.piece if window.sent else 0, now, is_part=True)
            queues.append(max(free[0] - now, 0))
            for line in range(slow_lines):
                arrives = free[line] = max(free[line], arrives) + (window.in_flight - before) / rate
            acks.append((number + 1, arrives + there))
        received, arrived = acks.pop(0)
        now = arrived + back
        carried += sum(flight.size for flight in window.confirm(received, arrived + 1e6, now))
    assert carried > 0.8 * rate * now
    assert max(queues[10:]) < 2 + 2 * 1600 / rate


def test_a_frame_is_good_only_unchanged_under_its_key_and_subject():
    frame = Part(b"ticket", 0, 1.5, b"digest", 0, b"content")
    data = frames.seal(frame, "cns.pair.joiner", SECRET)
    assert frames.signer(data, "cns.pair.joiner", ["other", SECRET]) == SECRET
    assert frames.read(data) == frame
    assert frames.signer(data, "cns.pair.inviter", [SECRET]) is None
    assert frames.signer(data, "cns.pair.joiner", ["other"]) is None
    for at in range(len(data)):
        altered = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
        assert frames.signer(altered, "cns.pair.joiner", [SECRET]) is None
