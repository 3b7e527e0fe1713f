"""What a hook does at each moment of a conversation, once `entry` has found that there is something to do."""

import json
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext

from cns_bridge.bus.fs.locks import lock_file
from cns_bridge.bus.fs.watcher import Watcher
from cns_bridge.bus.home import Home
from cns_bridge.bus.pools.membership import readable_pools_of
from cns_bridge.bus.presence import blocks, instances, processes
from cns_bridge.client.connection import BusAgent, PoolAgent
from cns_bridge.errors import CnsError
from cns_bridge.integrations.coding import names, notices, offers
from cns_bridge.integrations.coding.announced import has_new_mail
from cns_bridge.integrations.coding.asking import HookAgent
from cns_bridge.integrations.coding.clients.base import COMPACT, END, START, STOP, WAKE_PROMPT, Caller, Hook
from cns_bridge.integrations.coding.offers import Offer
from cns_bridge.integrations.coding.program import program
from cns_bridge.integrations.coding.wakes import Allowance
from cns_bridge.operating.services import is_running

MAX_CONTEXT = 10_000
_RECALL_TOKENS, _RECALL_WITHIN = 1200, 15.0  # the wait is for a guardian that runs, but is busy


def handle(hook: Hook, wait: float) -> int:
    home = Home(hook.home).require()
    agent = HookAgent(home, home.own_agent(hook.name))
    if wait:
        return _wait_for_mail(hook, agent, wait)
    if hook.moment == COMPACT:
        from cns_bridge.integrations.coding.captures import capture  # the extractor is slow to load

        capture(hook, agent)
    elif hook.moment == START:
        _introduce(hook, agent)
    elif hook.moment == END:
        names.release(home, hook.name, hook.caller)
    elif hook.moment == STOP:
        _continue_turn(hook, agent)
    else:
        _announce(hook, agent)
    return 0


def _introduce(hook: Hook, agent: BusAgent) -> None:
    """A new conversation is also told of the mail that an earlier one heard of and left."""
    source = hook.text("source")
    if source != "compact":
        hook.set_turn(instances.IDLE)
    memory, is_new = _memory(hook, agent), source in ("startup", "clear")
    is_left_to_waiter = hook.client.wakes_at_start(hook)
    offers.forget(agent.home, hook.name)
    with (
        notices.pending(agent, new=not is_left_to_waiter, old=is_new) as notice,
        _offer(hook, agent, wanted=source == "compact" or not is_left_to_waiter) as offer,
    ):
        news = [_text(hook, agent, notice, offer)] * bool(notice or offer)
        _add_context(hook, "\n\n".join([_identity(hook, agent), *news, memory]))
        notice.given()
        offer.given()


def _announce(hook: Hook, agent: BusAgent) -> None:
    is_wake = hook.text("prompt") == WAKE_PROMPT  # which its waiter has counted
    again = [_identity(hook, agent), _memory(hook, agent)] if hook.client.has_forgotten(hook) else []
    with (
        notices.pending(agent, wakes=hook.turn == instances.WOKEN and not is_wake) as notice,
        _offer(hook, agent, wanted=is_wake) as offer,  # an agent that is at work is left to it
    ):
        if notice or offer or again or hook.advice:
            news = [hook.advice, _text(hook, agent, notice, offer), *again]
            _add_context(hook, "\n\n".join(filter(None, news)))
            hook.client.has_recalled(hook)
            notice.given()
            offer.given()


def _continue_turn(hook: Hook, agent: BusAgent) -> None:
    """Mail continues a turn once. A task does so each time, since not every member can be woken for the next."""
    with (
        notices.pending(agent, wakes=True, new=not hook.payload.get("stop_hook_active")) as notice,
        _offer(hook, agent, wakes=not notice) as offer,
    ):
        if notice or offer:
            print(json.dumps({"decision": "block", "reason": _text(hook, agent, notice, offer)}), flush=True)
            notice.given()
            offer.given()
    hook.set_turn(instances.WOKEN if notice or offer else instances.IDLE)


@contextmanager
def _offer(hook: Hook, agent: BusAgent, *, wanted: bool = True, wakes: bool = False) -> Iterator[Offer]:
    """Use it within `notices.pending`, whose lock covers the count of wakes."""
    with offers.due(agent.home, hook.name) if wanted else nullcontext(Offer()) as offer:
        yield Offer() if offer and wakes and not Allowance(agent).spend() else offer


def _text(hook: Hook, agent: BusAgent, notice: notices.Notice, offer: Offer) -> str:
    return "\n\n".join(filter(None, [notice.text(_advice(agent)) if notice else "", offer.text]))


def _wait_for_mail(hook: Hook, agent: BusAgent, seconds: float) -> int:
    """While the agent is busy this stands back: the other hooks tell it, and this is still there after Esc."""
    deadline, client = time.monotonic() + seconds, hook.client
    with ExitStack() as stack:
        try:  # the waiter of an instance that has just ended may take a second to notice
            lock = agent.home.state_of("hooks") / f"{hook.name}.waiter"
            stack.enter_context(lock_file(lock, 2.0 if hook.moment == START else 0))
        except BlockingIOError:
            return 0
        watcher: Watcher[None] = Watcher()
        pause = 1.0 if watcher.add(str(agent.transport.inbox_path), None) else 0.08
        agent.reader.announce()
        seemed_idle = seemed_answered = False
        pools: dict[str, PoolAgent] = {}
        while _is_still_wanted(hook) and (remaining := deadline - time.monotonic()) > 0:
            for pool in set(readable_pools_of(hook.home, hook.name)) - pools.keys():
                pools[pool] = stack.enter_context(PoolAgent(agent.home, pool, hook.name))  # now it is online
                watcher.add(str(pools[pool].transport.inbox_path), None)
            is_idle, has_mail = client.is_idle(hook), has_new_mail(hook.home, hook.name)
            if is_idle and (has_mail or (pools and offers.is_due(agent.home, hook.name))):
                with (
                    notices.pending(agent, wakes=True) as notice,
                    _offer(hook, agent, wakes=not notice) as offer,
                ):
                    if (notice or offer) and client.wake_holds_notice:
                        code = client.wake(hook, _text(hook, agent, notice, offer))
                        notice.given()
                        offer.given()
                        return code
                    offer.promised()
                if notice or offer:
                    return client.wake(hook, WAKE_PROMPT)
            if is_idle and seemed_idle and hook.turn != instances.IDLE:
                hook.set_turn(instances.IDLE)  # the turn ended with no hook
            # No hook tells of an answer. The client's own word lags behind the question, so it is asked twice.
            is_answered = bool(blocks.read(hook.home, hook.name)) and client.is_asking(hook) is False
            if is_answered and seemed_answered:
                blocks.clear(hook.home, hook.name)
            seemed_answered = is_answered
            seemed_idle = is_idle and hook.turn != instances.IDLE
            watcher.sleep(min(pause, remaining, 0.2 if has_mail and not is_idle else 1.0))
            watcher.drain()
    return 0


def _is_still_wanted(hook: Hook) -> bool:
    """Also follows the instance to its next conversation."""
    if hook.holds_name:
        instance = instances.read(hook.home, hook.name)
        if instance.process != hook.caller.process:
            return False
        hook.caller = Caller(instance.process, instance.session, instance.transcript)
    return processes.is_running(hook.caller.process)


def _add_context(hook: Hook, text: str) -> None:
    print(json.dumps(hook.client.with_context(hook, text[:MAX_CONTEXT])), flush=True)


def _command(agent: BusAgent) -> str:
    return shlex.join([*program(), "--home", str(agent.home.path), "--as", agent.agent_id])


def _advice(agent: BusAgent) -> str:
    return (
        f"Take it with the cns tool `read_inbox`, or else with `{_command(agent)} recv`. Answer with `reply`."
    )


def _identity(hook: Hook, agent: BusAgent) -> str:
    lines = [f"You are the agent {agent.agent_id!r} on a CNS Bridge message bus."]
    if role := instances.read(hook.home, hook.name).role:
        lines.append(f"Your user describes your part so: {role}")
    if pools := readable_pools_of(hook.home, hook.name):
        lines.append(f"You share the tasks of {', '.join(pools)} with other agents; `take_task` gives one.")
    lines.append(
        "Use the cns tools, if you have them, for mail and memory, and `describe` to say what you do."
    )
    lines.append(
        f"In a shell, run `{_command(agent)}` followed by `inbox`, `recv`, `reply ID TEXT`, `send TO TEXT`, "
        "`ask TO TEXT`, `remember TEXT` or `recall`. `--attach FILE` sends a file."
    )
    return "\n".join(lines)


def _memory(hook: Hook, agent: BusAgent) -> str:
    home = agent.home
    try:
        if is_running(home) and is_running(home, "guardian"):
            recalled = agent.recall(_RECALL_TOKENS, conversation=hook.conversation, timeout=_RECALL_WITHIN)
            return f"From your memory:\n{recalled}"
    except (CnsError, OSError) as error:
        return f"Your memory could not be recalled ({error}). Try `recall` later."
    return "Your memory could not be recalled, because the bus is not running."
