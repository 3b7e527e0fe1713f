"""One direction of a link, against a broker that loses, repeats, delays and reorders. No I/O."""

import random

import pytest

from cns_bridge.integrations.link import frames
from cns_bridge.integrations.link.channel import WINDOW_PARCELS, Receiver, Sender
from cns_bridge.integrations.link.frames import Ack, Grant, Open, Piece

SECRET = "k" * 64


def opened(far_ahead=0.0):
    sender, receiver = Sender(), Receiver()
    assert sender.granted(receiver.opened(sender.word({}, 0), far_ahead)[0], 0)
    return sender, receiver


@pytest.mark.parametrize("seed", range(20))
def test_whatever_the_broker_does_nothing_is_lost_out_of_order_or_younger_than_it_is(seed):
    dice, far_ahead = random.Random(seed), random.Random(seed).uniform(-1e6, 1e6)
    sender, receiver = Sender(), Receiver()
    waiting, journal, settled, wire, history, now = list(range(200)), [], [], [], [], 0.0

    def post(*sent):
        wire.extend(sent)
        history.extend(sent)

    while len(settled) < 200:
        now += dice.expovariate(20)
        assert now < 1e5
        if sender.has_stalled(now):
            waiting[:0] = sender.start_afresh()
        if sender.has_word(now):
            post(sender.word({}, now))
        if sender.room and waiting:
            taken, waiting = waiting[:5], waiting[5:]
            post(*sender.send(taken, [(number, now) for number in taken], now, 40))
        for _ in range(min(len(wire), dice.randrange(6))):
            luck = dice.random()
            frame = dice.choice(history) if luck < 0.05 else wire.pop(-1 if luck < 0.06 else 0)
            if luck > 0.99:
                continue
            if luck > 0.985:
                receiver = Receiver()
            if isinstance(frame, Open):
                post(receiver.opened(frame, now + far_ahead)[0])
            elif isinstance(frame, Grant):
                sender.granted(frame, now)
            elif isinstance(frame, Ack):
                for number, refusal in sender.acknowledged(frame, now):
                    assert number in journal
                    assert refusal == ("no" if number % 7 == 0 else None)
                    settled.append(number)
            elif receiver.admits(frame):
                if isinstance(frame, Piece) and (parcel := receiver.assemble(frame, now + far_ahead)):
                    assert all(parcel.transit >= now - left - 1e-6 for _, left in parcel.packets)
                    journal += [number for number, _ in parcel.packets if number not in journal]
                    receiver.settle([(at, "no") for at, one in enumerate(parcel.packets) if one[0] % 7 == 0])
                post(receiver.ack(now + far_ahead))
    assert journal == settled == list(range(200))


def test_time_in_the_broker_is_counted_whatever_the_far_clock_shows():
    sender, receiver = opened(far_ahead=-86400)
    (piece,) = sender.send(["a"], ["a"], 10, 1000)
    assert receiver.admits(piece)
    assert receiver.assemble(piece, 70 - 86400).transit == pytest.approx(60, abs=0.1)


def test_a_frame_counts_once_and_only_in_its_session():
    sender, receiver = opened()
    (piece,) = sender.send(["a"], ["a"], 0, 1000)
    assert receiver.admits(piece) and not receiver.admits(piece)
    receiver.settle([])
    ack = receiver.ack(0)

    assert sender.start_afresh() == ["a"]
    assert sender.granted(receiver.opened(sender.word({}, 1), 1)[0], 1)
    sender.send(["b"], ["b"], 1, 1000)
    assert not receiver.admits(piece) and not Receiver().admits(piece)
    assert sender.acknowledged(ack, 1) == []


def test_the_window_bounds_what_is_in_flight():
    sender, _ = opened()
    for _ in range(WINDOW_PARCELS):
        assert sender.room
        sender.send(["a"], ["a"], 0, 1000)
    assert not sender.room


def test_a_frame_is_good_only_unchanged_under_its_key_and_subject():
    frame = Piece(b"ticket", 0, True, b"content")
    data = frames.seal(frame, "cns.pair.joiner", SECRET)
    assert frames.signer(data, "cns.pair.joiner", ["other", SECRET]) == SECRET
    assert frames.read(data) == frame
    assert frames.signer(data, "cns.pair.inviter", [SECRET]) is None
    assert frames.signer(data, "cns.pair.joiner", ["other"]) is None
    for at in range(len(data)):
        altered = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
        assert frames.signer(altered, "cns.pair.joiner", [SECRET]) is None
